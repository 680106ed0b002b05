"""Files that carry their CRC-32 in their name, and a record of those that were found whole."""

import os
import re
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import orjson

from whyspan.store.durable import published

_SEAL = re.compile(r"-crc([0-9a-f]{8})\.")


class DamagedFileError(Exception):
    """Its bytes are not the ones that were written."""


def sealed_name(name: str, checksum: int) -> str:
    return name.replace(".", f"-crc{checksum:08x}.", 1)


def file_checksum(path: str | Path) -> int:
    checksum = 0
    with open(path, "rb", buffering=0) as file:
        while block := file.read(1 << 18):
            checksum = zlib.crc32(block, checksum)
    return checksum


def is_sealed(path: str) -> bool:
    return bool(_SEAL.search(os.path.basename(path)))


def check_seal(path: str) -> None:
    seal = _SEAL.search(os.path.basename(path))
    if not seal or int(seal[1], 16) != file_checksum(path):
        raise DamagedFileError("its checksum is wrong")


def stamp_of(path: str) -> str:
    """Changes whenever the file is written to or replaced."""
    status = os.stat(path)
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


class Checked:
    """Spares a file a second reading for as long as its stamp holds. Losing this record costs only time."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._saved: dict[str, str] = {}
        with suppress(OSError, ValueError, TypeError):
            self._saved = dict(orjson.loads(path.read_bytes()))
        self._stamps = dict(self._saved)

    def require(self, path: str, stamp: str, check: Callable[[str], None]) -> None:
        name = os.path.basename(path)
        if self._stamps.get(name) != stamp:
            check(path)
            self._stamps[name] = stamp

    def save(self, names: Iterable[str]) -> None:
        stamps = {name: self._stamps[name] for name in names if name in self._stamps}
        if stamps.items() - self._saved.items():
            with suppress(OSError):
                self._path.parent.mkdir(exist_ok=True)
                with published(self._path, durable=False) as file:
                    file.write(orjson.dumps(stamps))
