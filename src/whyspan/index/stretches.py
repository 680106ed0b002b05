"""Finds the traces of a stretch of time, and those that belong with them, without opening the other parts."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from whyspan.index.lookup import Lookup, distinct

# Reading by trace costs several times as much a span as a query of the whole store does, and holds it all in memory.
MAX_SHARE = 0.25
MAX_NODES = 500_000
FIRST_NODES = 16_000
_GROWTH = 4
_MAX_STEPS = 24

Column = tuple[str, str]
"""A FINDABLE column, with its table first."""
TRACES = (("traces", "trace_id"),)
RUNS = (("nodes", "run_id"), ("phases", "run_id"))
SESSIONS = (("nodes", "session_id"), ("phases", "session_id"), ("phases", "parent_session_id"))


class TooWideError(Exception):
    """The question is to be put to the whole store."""


class Stretch(NamedTuple):
    since_ns: int
    trace_ids: set[str]
    """Every trace with a span that starts or ends at that time or later."""


class _Extents(NamedTuple):
    """Of each trace in a part."""

    trace_ids: pa.Array
    nodes: npt.NDArray[np.int64]
    first_start_ns: npt.NDArray[np.int64]
    last_ns: npt.NDArray[np.int64]


def newest(lookup: Lookup) -> Iterator[Stretch]:
    """Ever longer stretches that reach to the present. It ends with TooWideError."""
    unread = sorted((part for part in lookup.manifest.parts if part.traces), key=lambda part: part.last_ns)
    read: list[_Extents] = []
    size = FIRST_NODES
    while size <= _most_nodes(lookup):
        since_ns = _time_of(read, size)
        if unread and unread[-1].last_ns >= since_ns:
            read += map(_extents, lookup.files("nodes", [unread.pop()]))
            continue
        yield Stretch(since_ns, _chosen(lookup, read, [each.last_ns >= since_ns for each in read]))
        size *= _GROWTH
    raise TooWideError


def traces_since(lookup: Lookup, since_ns: int) -> set[str]:
    """Those with a span that starts or ends at that time or later, or that has no time."""
    parts = [part for part in lookup.manifest.parts if part.last_ns >= since_ns or not part.first_ns]
    if sum(part.nodes for part in parts if part.first_ns >= since_ns) > _most_nodes(lookup):
        raise TooWideError
    read = list(map(_extents, lookup.files("nodes", parts)))
    return _chosen(lookup, read, [(each.last_ns >= since_ns) | (each.first_start_ns == 0) for each in read])


def traces_having(lookup: Lookup, columns: Sequence[Column], values: Collection[str]) -> set[str]:
    """Those that have one of these values in one of these columns."""
    found: set[str] = set()
    for table, column in columns:
        for rows in _rows_having(lookup, table, column, values):
            found |= distinct(rows["trace_id"])
            require_few(lookup, len(found), _most_nodes(lookup))
    return found


def one_trace_each(lookup: Lookup, table: str, column: str, values: Collection[str]) -> set[str]:
    """For each value that the column has, a trace that has it."""
    found: dict[str, str] = {}
    for rows in _rows_having(lookup, table, column, values):
        present = rows[column].unique()
        first = rows["trace_id"].take(pc.index_in(present, rows[column].combine_chunks()))
        found |= zip(present.to_pylist(), first.to_pylist(), strict=True)
        if len(found) == len(values):
            break
    return set(found.values())


def values_of(lookup: Lookup, columns: Sequence[Column], trace_ids: Collection[str]) -> set[str]:
    return {value for table, column in columns for value in distinct(lookup.of_traces(table, trace_ids, [column])[0])}


def with_their_runs(lookup: Lookup, trace_ids: set[str]) -> set[str]:
    """With every trace that has a span of one of their runs."""
    return trace_ids | _sharing(lookup, RUNS, trace_ids)


def with_their_sessions(lookup: Lookup, trace_ids: set[str]) -> set[str]:
    """With every trace that is tied to them by runs, sessions and delegations, at any remove."""
    return closure(lookup, trace_ids, lambda new: _sharing(lookup, (*RUNS, *SESSIONS), new))


def closure(lookup: Lookup, trace_ids: set[str], step: Callable[[set[str]], set[str]]) -> set[str]:
    """These traces, and all that `step` leads to."""
    reached, new = set(trace_ids), trace_ids
    for _ in range(_MAX_STEPS):
        if not (new := step(new) - reached):
            return reached
        reached |= new
        require_few(lookup, len(reached), _most_nodes(lookup))
    raise TooWideError


def require_few(lookup: Lookup, traces: int, most_nodes: float) -> None:
    """Raises TooWideError if so many traces of the usual size have more nodes."""
    parts = [part for part in lookup.manifest.parts if part.traces]
    if traces * sum(part.nodes for part in parts) > most_nodes * sum(part.traces for part in parts):
        raise TooWideError


def _sharing(lookup: Lookup, columns: Sequence[Column], trace_ids: set[str]) -> set[str]:
    # Where a span has no run or no session, its trace's id stands for one.
    values = values_of(lookup, columns, trace_ids) | trace_ids
    return traces_having(lookup, (*columns, *TRACES), values)


def _rows_having(lookup: Lookup, table: str, column: str, values: Collection[str]) -> Iterator[pa.Table]:
    """A part at a time, since a value may be in every span of the store."""
    wanted = pa.array(values, pa.string())
    for path in reversed(lookup.files(table, lookup.parts_with(table, column, values))):
        with pa.OSFile(path) as source, pq.ParquetFile(source) as file:
            rows = file.read(list({"trace_id", column}), use_threads=False)
        yield rows.filter(pc.is_in(rows[column], wanted))


def _most_nodes(lookup: Lookup) -> float:
    share = MAX_SHARE * sum(part.nodes for part in lookup.manifest.parts if part.traces)
    return min(share, MAX_NODES) if share >= FIRST_NODES else 0  # A small store is read sooner whole.


def _chosen(lookup: Lookup, read: Sequence[_Extents], masks: Sequence[npt.NDArray[np.bool_]]) -> set[str]:
    pairs = list(zip(read, masks, strict=True))
    if sum(each.nodes[mask].sum() for each, mask in pairs) > _most_nodes(lookup):
        raise TooWideError
    return {trace_id for each, mask in pairs for trace_id in each.trace_ids.filter(mask).to_pylist()}


def _time_of(read: Sequence[_Extents], nodes: int) -> int:
    """The latest time since which the traces have this many nodes, or 0."""
    if not read:
        return 0
    times, sizes = np.concatenate([each.last_ns for each in read]), np.concatenate([each.nodes for each in read])
    order = np.argsort(-times)
    place = np.searchsorted(sizes[order].cumsum(), nodes)
    return int(times[order[place]]) if place < len(order) else 0


@lru_cache(maxsize=16)
def _extents(path: str) -> _Extents:
    """A file of the index never changes, and is sorted by trace."""
    with pa.OSFile(path) as source, pq.ParquetFile(source) as file:
        rows = file.read(["trace_id", "start_ns", "end_ns"], use_threads=False)
    traces = pc.run_end_encode(rows["trace_id"].combine_chunks())
    ends = traces.run_ends.to_numpy().astype(np.int64)
    firsts, starts = np.append(0, ends[:-1]), rows["start_ns"].to_numpy()
    lasts = np.maximum(starts, rows["end_ns"].fill_null(0).to_numpy())
    return _Extents(
        traces.values, ends - firsts, np.minimum.reduceat(starts, firsts), np.maximum.reduceat(lasts, firsts)
    )
