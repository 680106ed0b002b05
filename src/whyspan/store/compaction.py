"""Merges small segments into large ones, sorted by trace and without re-sent spans."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import pyarrow as pa
from filelock import FileLock

from whyspan.store.database import create_list, open_database, parquet_scan, sql_file
from whyspan.store.segments import GRACE_SECONDS, ROW_GROUP_SPANS, Segment, Store, read_footer

# These bound the memory of one merge.
MAX_INPUTS = 256
MAX_INPUT_BYTES = 128 << 20


@dataclass(slots=True)
class Compaction:
    merged: int = 0
    written: int = 0
    deleted: int = 0


def maintenance_lock(store: Store) -> FileLock:
    """Held while segments are replaced, so that two processes do not rewrite the same ones."""
    return FileLock(store.directory / "maintenance.lock")


def compact(store: Store, *, grace: float = GRACE_SECONDS, min_inputs: int = 2) -> Compaction:
    """Merge until no `min_inputs` small segments fit one merge. Safe beside writers and readers."""
    result = Compaction()
    with maintenance_lock(store):
        while groups := [group for group in bounded_groups(small_segments(store)) if len(group) >= max(min_inputs, 2)]:
            for group in groups:
                store.replace(group, _merged(group), lossless=True)
                result.merged += len(group)
                result.written += 1
        result.deleted = store.sweep(grace)
    return result


def drop_traces(store: Store, holders: Sequence[Segment], trace_ids: Sequence[str]) -> None:
    """Replace all the segments that hold these traces in one step, so that no reader sees half a trace."""
    store.replace(
        holders, (table for group in bounded_groups(holders) for table in _merged(group, trace_ids)), lossless=False
    )


def bounded_groups(segments: Iterable[Segment]) -> Iterator[list[Segment]]:
    """Consecutive segments that fit in memory together."""
    group: list[Segment] = []
    total = 0
    for segment in segments:
        size = _unpacked_size(segment)
        if group and (len(group) == MAX_INPUTS or total + size > MAX_INPUT_BYTES):
            yield group
            group, total = [], 0
        group.append(segment)
        total += size
    if group:
        yield group


def small_segments(store: Store) -> list[Segment]:
    return [segment for segment in store.snapshot() if _unpacked_size(segment) <= MAX_INPUT_BYTES // 2]


def _merged(inputs: Sequence[Segment], dropped_traces: Sequence[str] = ()) -> Iterator[pa.Table]:
    with open_database() as connection:
        create_list(connection, "dropped_traces", "trace_id", dropped_traces)
        query = sql_file("whyspan.store", "merge").format(segments=parquet_scan([segment.path for segment in inputs]))
        for batch in connection.sql(query).to_arrow_reader(ROW_GROUP_SPANS):
            yield pa.Table.from_batches([batch])


@lru_cache(maxsize=16384)
def _unpacked_size(segment: Segment) -> int:
    footer = read_footer(segment.path)
    return sum(footer.row_group(group).total_byte_size for group in range(footer.num_row_groups))
