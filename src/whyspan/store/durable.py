"""Files that appear whole or not at all, and survive a crash."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

PARTIAL_SUFFIX = ".partial"


def unique_name() -> str:
    """Sorts by time. The random part is the system's, so a forked process does not repeat it."""
    return f"{time.time_ns():020d}-{os.urandom(6).hex()}"


@contextmanager
def published(path: Path) -> Iterator[BinaryIO]:
    partial = path.with_name(f".{unique_name()}{PARTIAL_SUFFIX}")
    try:
        # Unbuffered, so that a child forked meanwhile has nothing to flush into this file.
        with open(partial, "xb", buffering=0) as file:
            yield _WholeWrites(file)  # type: ignore[misc]
            os.fsync(file.fileno())
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)
    _sync_directory(path.parent)


class _WholeWrites:
    """An unbuffered write may stop short, as on a disk that is filling up."""

    closed = False

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def write(self, data: bytes) -> int:
        rest = memoryview(data)
        while rest:
            rest = rest[self._file.write(rest) :]
        return len(data)


def _sync_directory(directory: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
