"""Merges small segments into large ones, sorted by trace and without re-sent spans."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import pyarrow as pa

from whyspan.contract.errors import WhyspanError
from whyspan.store.merging import merged_tables
from whyspan.store.segment_file import extent_of
from whyspan.store.segments import GRACE_SECONDS, Segment, Store

# These bound the memory of one merge.
MAX_INPUTS = 256
MAX_INPUT_BYTES = 48 << 20
# Below this size on disk, opening a file costs a query more than reading it.
TINY_BYTES = 1 << 20


@dataclass(slots=True)
class Compaction:
    merged: int = 0
    written: int = 0
    deleted: int = 0


def maintenance_lock(store: Store, *, wait: bool = True) -> AbstractContextManager[None]:
    """Held while segments are replaced, so that two processes do not rewrite the same ones."""
    return store.files.lock(wait=wait)


def compact(
    store: Store, *, grace: float = GRACE_SECONDS, min_inputs: int = 2, only_tiny: bool = False, wait: bool = True
) -> Compaction:
    """Merge until no `min_inputs` small segments are left, nor enough to fill one. Safe beside writers and readers."""
    result = Compaction()
    with maintenance_lock(store, wait=wait):
        while groups := _due(store.snapshot(), max(min_inputs, 2), only_tiny):
            for group in groups:
                # A merge would give decayed bytes a new, valid checksum.
                if store.recheck(group):
                    store.replace(group, merged_tables(group), lossless=True)
                    result.merged += len(group)
                    result.written += 1
            if sum(map(len, groups)) < MAX_INPUTS:
                break  # What is left arrived meanwhile, and chasing a busy writer would never end.
        if result.written:
            # Not after each merge: the next would have the system clear those pages for it again.
            pa.default_memory_pool().release_unused()
        result.deleted = store.sweep(grace)
    return result


def drop_rows(store: Store, holders: Sequence[Segment], dropped: Sequence[str]) -> None:
    """Replace all the segments that hold these traces or rows in one step, so that no reader sees half a trace."""
    if not store.recheck(holders):
        raise WhyspanError("a segment turned out to be damaged, so nothing was removed; try again")
    store.replace(
        holders,
        (table for group in bounded_groups(holders) for table in merged_tables(group, dropped)),
        lossless=False,
    )


def bounded_groups(segments: Iterable[Segment], max_bytes: int = MAX_INPUT_BYTES) -> Iterator[list[Segment]]:
    """Consecutive segments that fit in memory together."""
    group: list[Segment] = []
    total = 0
    for segment in segments:
        size = _unpacked_size(segment)
        if group and (len(group) == MAX_INPUTS or total + size > max_bytes):
            yield group
            group, total = [], 0
        group.append(segment)
        total += size
    if group:
        yield group


def tiny_segments(segments: Iterable[Segment]) -> list[Segment]:
    return [segment for segment in segments if segment.size < TINY_BYTES]


def _due(segments: Sequence[Segment], min_inputs: int, only_tiny: bool) -> list[list[Segment]]:
    candidates = tiny_segments(segments) if only_tiny else segments
    groups = list(bounded_groups(s for s in candidates if _unpacked_size(s) <= MAX_INPUT_BYTES // 2))
    if groups and min_inputs > 2:
        # The last group is not full. Its large members wait until it is, or every merge would rewrite them.
        last = tiny_segments(groups.pop())
        groups += [last] if len(last) >= min_inputs else []
    return [group for group in groups if len(group) > 1]


def _unpacked_size(segment: Segment) -> int:
    return extent_of(segment.path).unpacked_bytes
