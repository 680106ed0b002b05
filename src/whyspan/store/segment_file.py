"""One segment's Parquet file: how it is written, described and checked."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from whyspan.contract.errors import WhyspanError, first_line
from whyspan.otlp.records import RECORD_KIND
from whyspan.store.checksums import DamagedFileError, check_seal, is_sealed
from whyspan.store.durable import Draft
from whyspan.store.schema import NEWEST_FORMAT, RECORDS_FORMAT, SCHEMA, SHARED_COLUMNS, SPANS_FORMAT

SUFFIX = ".parquet"
MERGED_SUFFIX = ".merged.parquet"
# A reader unpacks a whole row group for one trace.
ROW_GROUP_SPANS = 8192
ROW_GROUP_BYTES = 3 << 20

_FORMAT_KEY = b"whyspan.format"
_LINEAGE_KEY = b"whyspan.lineage"
_REPEATING_COLUMNS = [name for name in SCHEMA.names if name not in ("span_id", "start_ns", "end_ns", "attributes")]
_START_COLUMN = SCHEMA.get_field_index("start_ns")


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


class Extent(NamedTuple):
    spans: int
    unpacked_bytes: int
    first_start_ns: int
    last_start_ns: int


def write_segment(
    file: Draft | pa.NativeFile, tables: Iterable[pa.Table], lineage: dict[str, object] | None = None
) -> None:
    with pq.ParquetWriter(
        file,
        SCHEMA,
        compression="zstd",
        data_page_size=2 * ROW_GROUP_BYTES,  # Each page is compressed alone.
        use_dictionary=_REPEATING_COLUMNS,
        write_statistics=["trace_id", "start_ns"],
        write_page_checksum=True,
        store_schema=False,
    ) as writer:
        version = SPANS_FORMAT
        for table in tables:
            if RECORD_KIND in table["kind"].to_numpy():
                version = RECORDS_FORMAT
            groups = 1 + table.nbytes // ROW_GROUP_BYTES
            rows = min(ROW_GROUP_SPANS, 1 + len(table) // groups)
            writer.write_table(table if table.schema == SCHEMA else table.cast(SCHEMA), row_group_size=rows)
        metadata = {_FORMAT_KEY: str(version)} | ({_LINEAGE_KEY: json.dumps(lineage)} if lineage else {})
        writer.add_key_value_metadata(metadata)


def open_segment(path: str) -> pq.ParquetFile:
    """Resources and scopes stay dictionaries, as one can be larger than all the spans that share it."""
    return pq.ParquetFile(path, read_dictionary=list(SHARED_COLUMNS))


def read_rows(path: str, rows: np.ndarray) -> Iterator[pa.Table]:
    """The rows with these ascending numbers, a row group at a time."""
    with open_segment(path) as file:
        first = 0
        for group in range(file.num_row_groups):
            size = file.metadata.row_group(group).num_rows
            if len(wanted := rows[slice(*np.searchsorted(rows, [first, first + size]))] - first):
                table = file.read_row_group(group, SCHEMA.names, use_threads=False)
                yield table if len(wanted) == size else table.take(wanted)
            first += size


def check_segment(path: str) -> None:
    """Raises DamagedFileError, or WhyspanError for a newer format. Other trouble, such as a permission, is OSError."""
    _read_footer(path)
    if is_sealed(path):
        check_seal(path)
        return
    # A file that was renamed has only its pages' checksums.
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            for batch in file.iter_batches(ROW_GROUP_SPANS):
                batch.cast(SCHEMA).validate(full=True)
    except (OSError, ValueError, pa.ArrowException) as error:
        raise _damage(error) from error


@lru_cache(maxsize=1024)
def describe_merged(name: str, path: str, size: int) -> Segment:
    try:
        lineage = json.loads(_read_footer(path).metadata[_LINEAGE_KEY])
        inputs = frozenset(lineage["inputs"])
        return Segment(name, path, size, inputs.union(lineage["earlier"]), inputs, lineage["lossless"])
    except (ValueError, KeyError, TypeError) as error:
        raise _damage(error) from error


@lru_cache(maxsize=8192)
def extent_of(path: str) -> Extent:
    footer = _read_footer(path)
    groups = [group for group in map(footer.row_group, range(footer.num_row_groups)) if group.num_rows]
    starts = [group.column(_START_COLUMN).statistics for group in groups]
    return Extent(
        footer.num_rows,
        sum(group.total_byte_size for group in groups),
        min((known.min if known else 0 for known in starts), default=0),
        max((known.max if known else 2**64 - 1 for known in starts), default=0),
    )


def require_known_format(version: int, what: str) -> None:
    if version > NEWEST_FORMAT:
        raise WhyspanError(f"{what} has format {version}, and this whyspan reads up to {NEWEST_FORMAT}; upgrade it")


def _read_footer(path: str) -> pq.FileMetaData:
    try:
        with pa.OSFile(path) as file:
            footer = pq.read_metadata(file)
        version = int(footer.metadata[_FORMAT_KEY])
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException) as error:
        raise _damage(error) from error
    require_known_format(version, f"the segment {path}")
    return footer


def _damage(error: Exception) -> Exception:
    """Arrow raises OSError for bad bytes too, but then without an errno."""
    if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno):
        return error
    return DamagedFileError(first_line(error))
