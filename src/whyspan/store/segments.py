"""A store's truth: immutable Parquet segments, written by any number of processes without a lock.

A merged segment names the segments that it replaces, so publishing it swaps them all at once. Replaced files stay
for a grace period, for the readers whose snapshot still has them.
"""

import json
import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from whyspan.contract.errors import WhyspanError, first_line
from whyspan.otlp.span import Span
from whyspan.redaction.spans import redact_spans
from whyspan.store.durable import PARTIAL_SUFFIX, published, unique_name
from whyspan.store.schema import FORMAT_VERSION, SCHEMA, to_table

GRACE_SECONDS = 600.0
ROW_GROUP_SPANS = 8192
_MARKER = "store.json"
_SUFFIX = ".parquet"
_MERGED_SUFFIX = ".merged.parquet"
_FORMAT_KEY = b"whyspan.format"
_LINEAGE_KEY = b"whyspan.lineage"
_REPEATING_COLUMNS = [name for name in SCHEMA.names if name not in ("span_id", "start_ns", "end_ns", "attributes")]


@dataclass(frozen=True, slots=True)
class Segment:
    name: str
    path: str
    size: int
    replaces: frozenset[str] = frozenset()
    """Its inputs, and theirs while those files last."""
    inputs: frozenset[str] = frozenset()
    lossless: bool = True
    """It holds every span that its inputs held."""


class Store:
    """A directory of spans."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.location = os.fspath(location)
        self.directory = Path(location).expanduser().absolute()
        self._segments = self.directory / "segments"

    def create(self) -> "Store":
        """Make the store unless it is there. Raises OSError if it cannot."""
        if not (self.directory / _MARKER).exists():
            self._segments.mkdir(parents=True, exist_ok=True)
            with published(self.directory / _MARKER) as file:
                file.write(json.dumps({"format": FORMAT_VERSION}).encode())
        return self.verify()

    def verify(self) -> "Store":
        """Refuse what is not a store that this version can read. An empty directory is an empty store."""
        try:
            version = int(json.loads((self.directory / _MARKER).read_bytes())["format"])
        except (FileNotFoundError, NotADirectoryError):
            if self.directory.is_dir() and (self._segments.is_dir() or not any(self.directory.iterdir())):
                return self
            advice = "to read a trace file, use --from" if self.directory.is_file() else "name one with --store"
            raise WhyspanError(f"no store at {self.location}; {advice}, or make one with `whyspan import`") from None
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise WhyspanError(f"cannot read {self.directory / _MARKER}: {first_line(error)}") from error
        _require_known_format(version, f"the store at {self.location}")
        return self

    def append(self, spans: Sequence[Span], *, redact: bool = True) -> None:
        """Returns once the spans are on disk. Redaction changes them in place."""
        if spans:
            if redact:
                redact_spans(spans)
            self.create()
            self._write(unique_name() + _SUFFIX, [to_table(spans)], {})

    def replace(self, inputs: Sequence[Segment], tables: Iterable[pa.Table], *, lossless: bool) -> None:
        """Publish one segment in place of `inputs`."""
        earlier = {name for segment in inputs for name in segment.replaces if (self._segments / name).exists()}
        lineage = {"inputs": [segment.name for segment in inputs], "earlier": sorted(earlier), "lossless": lossless}
        self._write(unique_name() + _MERGED_SUFFIX, tables, {_LINEAGE_KEY: json.dumps(lineage).encode()})

    def snapshot(self) -> list[Segment]:
        """The segments that together hold everything acknowledged so far, oldest first."""
        segments = self._list()
        replaced = {name for segment in segments for name in segment.replaces}
        return [segment for segment in segments if segment.name not in replaced]

    def sweep(self, grace: float = GRACE_SECONDS) -> int:
        """Delete the files that were replaced over `grace` seconds ago, and what crashed writers left."""
        now = time.time()
        segments = self._list()
        expired = {name for s in segments if s.replaces and now - written_at(s.name) >= grace for name in s.replaces}
        # Oldest first, so that a crash here never removes a file before the ones that it hides.
        doomed = [Path(segment.path) for segment in segments if segment.name in expired]
        for partial in self._segments.glob(f".*{PARTIAL_SUFFIX}"):
            with suppress(FileNotFoundError):
                if now - partial.stat().st_mtime > GRACE_SECONDS:
                    doomed.append(partial)
        for path in doomed:
            path.unlink(missing_ok=True)
        return len(doomed)

    def _list(self) -> list[Segment]:
        segments = []
        with suppress(FileNotFoundError), os.scandir(self._segments) as entries:
            for entry in entries:
                if entry.name.endswith(_SUFFIX) and not entry.name.startswith("."):
                    # A file that vanishes here was replaced long ago.
                    with suppress(FileNotFoundError):
                        segments.append(_describe(entry.name, entry.path, entry.stat().st_size))
        return sorted(segments, key=lambda segment: segment.name)

    def _write(self, name: str, tables: Iterable[pa.Table], metadata: dict[bytes, bytes]) -> None:
        self._segments.mkdir(exist_ok=True)
        with (
            published(self._segments / name) as file,
            pq.ParquetWriter(
                file,
                SCHEMA,
                compression="zstd",
                use_dictionary=_REPEATING_COLUMNS,
                write_statistics=["trace_id", "span_id", "start_ns", "end_ns"],
                write_page_checksum=True,
                store_schema=False,
            ) as writer,
        ):
            writer.add_key_value_metadata({_FORMAT_KEY: str(FORMAT_VERSION).encode(), **metadata})
            for table in tables:
                writer.write_table(table.cast(SCHEMA), row_group_size=ROW_GROUP_SPANS)


def written_at(name: str) -> float:
    """When a file with a `unique_name` was begun."""
    return int(name.partition("-")[0]) / 1e9


def read_footer(path: str) -> pq.FileMetaData:
    try:
        footer = pq.read_metadata(path)
        version = int(footer.metadata[_FORMAT_KEY])
    except FileNotFoundError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise WhyspanError(f"cannot read the segment {path}: {first_line(error)}") from error
    _require_known_format(version, f"the segment {path}")
    return footer


@lru_cache(maxsize=16384)
def _describe(name: str, path: str, size: int) -> Segment:
    if not name.endswith(_MERGED_SUFFIX):
        return Segment(name, path, size)
    lineage = json.loads(read_footer(path).metadata[_LINEAGE_KEY])
    inputs = frozenset(lineage["inputs"])
    return Segment(name, path, size, inputs.union(lineage["earlier"]), inputs, lineage["lossless"])


def _require_known_format(version: int, what: str) -> None:
    if version > FORMAT_VERSION:
        raise WhyspanError(f"{what} has format {version}, and this whyspan reads up to {FORMAT_VERSION}; upgrade it")
