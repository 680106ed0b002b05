"""The rows of a merged segment."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyspan.store.schema import SCHEMA
from whyspan.store.segment_file import ROW_GROUP_SPANS, Segment, open_segment

_KEY = ("trace_id", "span_id")
# Most of the bytes. They are not copied if the rows stay together in long enough stretches.
_BULKY = "attributes"
# A slice costs about as much as copying this many bytes.
_SLICE_BYTES = 6000


def merged_tables(inputs: Sequence[Segment], dropped: Sequence[str] = ()) -> Iterator[pa.Table]:
    """Sorted by trace, and without re-sent spans. A lone input is only filtered, as it may not fit in memory.

    Each of `dropped` is a trace's id, or TRACE:SPAN for one row of it.
    """
    pieces = _row_groups(inputs, pa.array(dropped, pa.string()))
    if len(inputs) == 1:
        yield from pieces
    elif tables := list(pieces):
        yield from _sorted(tables)


def _row_groups(inputs: Sequence[Segment], dropped: pa.Array) -> Iterator[pa.Table]:
    for segment in inputs:
        with open_segment(segment.path) as file:
            for group in range(file.num_row_groups):
                table = file.read_row_group(group, SCHEMA.names, use_threads=False)
                if len(dropped):
                    keys = pc.binary_join_element_wise(table["trace_id"], table["span_id"], ":")
                    unwanted = pc.or_(pc.is_in(table["trace_id"], dropped), pc.is_in(keys, dropped))
                    table = table.filter(pc.invert(unwanted))
                if len(table):
                    yield table


def _sorted(tables: list[pa.Table]) -> Iterator[pa.Table]:
    """Empties the list, so that no table outlives its use."""
    bulky = [chunk for table in tables for chunk in table[_BULKY].chunks]
    # In one chunk, or each `take` would copy it all.
    others = pa.concat_tables(table.drop_columns(_BULKY) for table in tables).combine_chunks()
    tables.clear()
    order = _kept_rows(others.select([*_KEY, "start_ns", "end_ns"])).to_numpy().astype(np.int64)
    copies = np.count_nonzero(np.diff(order) != 1) * _SLICE_BYTES > sum(chunk.nbytes for chunk in bulky)
    if copies:
        bulky = [pa.concat_arrays(bulky)]
    for first in range(0, len(order), ROW_GROUP_SPANS):
        rows = order[first : first + ROW_GROUP_SPANS]
        taken = bulky[0].take(rows) if copies else _stretches(bulky, rows)
        yield others.take(rows).add_column(SCHEMA.get_field_index(_BULKY), _BULKY, taken)


def _stretches(chunks: Sequence[pa.Array], rows: np.ndarray) -> pa.ChunkedArray:
    """These rows, as a slice for each stretch of them that lies together in one chunk."""
    starts = np.cumsum([0, *map(len, chunks)])
    holders = np.searchsorted(starts, rows, "right") - 1
    firsts = np.flatnonzero(np.append(True, (np.diff(rows) != 1) | (np.diff(holders) != 0)))
    slices = holders[firsts], (rows - starts[holders])[firsts], np.diff(firsts, append=len(rows))
    return pa.chunked_array([chunks[chunk].slice(row, size) for chunk, row, size in np.transpose(slices).tolist()])


def _kept_rows(keys: pa.Table) -> pa.Array:
    """Of a span sent twice, the copy that ended last is kept, then the first to arrive. The index chooses likewise."""
    ranked = pc.sort_indices(keys, [*((name, "ascending") for name in _KEY), ("end_ns", "descending")])
    traces, spans = (keys[name].take(ranked) for name in _KEY)
    differs = pc.or_(pc.not_equal(traces[1:], traces[:-1]), pc.not_equal(spans[1:], spans[:-1]))
    kept = ranked.filter(np.append(True, differs.to_numpy()))
    return kept.take(pc.sort_indices(keys.take(kept), [("trace_id", "ascending"), ("start_ns", "ascending")]))
