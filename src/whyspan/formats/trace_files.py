"""The spans in files, directories and standard input, in batches of bounded size."""

import errno
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from whyspan.contract.errors import WhyspanError, first_line
from whyspan.formats.files import read_spans
from whyspan.formats.foreign import NotTracesError
from whyspan.index.progress import ProgressBar
from whyspan.otlp.span import Span
from whyspan.otlp.streams import CHUNK_BYTES

logger = logging.getLogger("whyspan")

STANDARD_INPUT = "-"
BATCH_SPANS = 20_000
BATCH_CHARACTERS = 32 << 20
_WARNINGS_SHOWN = 10


class _File(NamedTuple):
    path: str
    size: int | None
    """Unknown for a pipe."""


class TraceFiles:
    """A file that was named must be usable. In a directory, files of other kinds are passed over."""

    def __init__(self, paths: Iterable[str | os.PathLike[str]]) -> None:
        self.rejected = 0
        # Listed now, so that a mistyped name is refused before anything is stored.
        self._sources = {os.fspath(path): _list(os.fspath(path)) for path in paths}
        sizes = [file.size for files in self._sources.values() for file in files]
        self._progress = ProgressBar("Reading", None if None in sizes else sum(filter(None, sizes)), in_bytes=True)

    def batches(self) -> Iterator[list[Span]]:
        """What was read before an unusable file is yielded before the error is raised."""
        batch: list[Span] = []
        weight = 0
        try:
            with self._progress:
                for span in self._spans():
                    batch.append(span)
                    weight += _weight(span)
                    self._progress.spans += 1
                    if len(batch) >= BATCH_SPANS or weight >= BATCH_CHARACTERS:
                        yield batch
                        batch, weight = [], 0
        except WhyspanError:
            yield from filter(None, [batch])
            raise
        yield from filter(None, [batch])
        if self.rejected > _WARNINGS_SHOWN:
            logger.warning("%s more were rejected", f"{self.rejected - _WARNINGS_SHOWN:,}")

    def _spans(self) -> Iterator[Span]:
        for source, files in self._sources.items():
            if [file.path for file in files] != [source]:
                yield from self._directory(source, files)
                continue
            try:
                yield from self._file(source)
            except WhyspanError as error:
                raise WhyspanError(f"cannot read {_shown(source)}: {error}") from error

    def _directory(self, directory: str, files: list[_File]) -> Iterator[Span]:
        passed: list[str] = []
        damaged: list[tuple[str, str]] = []
        for path, size in files:
            try:
                yield from self._file(path)
            except WhyspanError as error:
                if isinstance(error, NotTracesError) or not size:
                    passed.append(f"{path}: {str(error).partition(';')[0]}")
                else:
                    damaged.append((path, str(error)))
        if len(passed) + len(damaged) == len(files):
            examples = [f" ({example})" for example in (*map(": ".join, damaged), *passed)]
            raise WhyspanError(f"no usable trace file in {directory}{''.join(examples[:1])}")
        for path, reason in damaged:
            self._reject(path, f"the whole file: {reason}")
        for reason in passed[:_WARNINGS_SHOWN]:
            logger.warning("passed over %s", reason)
        if len(passed) > _WARNINGS_SHOWN:
            logger.warning("passed over %d more files in %s", len(passed) - _WARNINGS_SHOWN, directory)

    def _file(self, path: str) -> Iterator[Span]:

        for item in read_spans(self._chunks(path)):
            if isinstance(item, Span):
                yield item
            else:
                self._reject(path, item)

    def _chunks(self, path: str) -> Iterator[bytes]:
        try:
            with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else open(path, "rb") as file:
                while chunk := file.read(CHUNK_BYTES):
                    self._progress.advance(len(chunk))
                    yield chunk
        except OSError as error:
            raise WhyspanError(error.strerror or first_line(error)) from error

    def _reject(self, path: str, reason: str) -> None:
        self.rejected += 1
        if self.rejected <= _WARNINGS_SHOWN:
            logger.warning("%s: rejected %s", _shown(path), reason)


def _shown(path: str) -> str:
    return "standard input" if path == STANDARD_INPUT else path


def _list(path: str) -> list[_File]:
    if path == STANDARD_INPUT:
        return [_File(path, None)]
    try:
        if not os.path.isdir(path):
            size = os.stat(path).st_size
            return [_File(path, size if os.path.isfile(path) else None)]
        if _is_store(path):
            raise OSError(errno.EISDIR, "it is a store; name it with --store")
        return [_File(found, os.path.getsize(found)) for found in _walk(path)]
    except OSError as error:
        raise WhyspanError(f"cannot read {error.filename or path}: {error.strerror}") from error


def _walk(directory: str) -> Iterator[str]:
    for name in sorted(name for name in os.listdir(directory) if not name.startswith(".")):
        path = os.path.join(directory, name)
        if os.path.isfile(path):
            yield path
        elif os.path.isdir(path) and not os.path.islink(path) and not _is_store(path):
            yield from _walk(path)


def _is_store(directory: str) -> bool:
    return Path(directory, "store.json").is_file() and Path(directory, "segments").is_dir()


def _weight(span: Span) -> int:
    """Roughly its characters."""
    weight = 0
    for attributes in (span.attributes, *(event.attributes for event in span.events)):
        for value in attributes.values():
            weight += len(value if isinstance(value, str) else repr(value))
    return weight
