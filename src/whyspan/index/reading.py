"""Reads the stale traces from their segments, each whole and once, with few in memory at a time."""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby, repeat
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyspan.index.changes import over
from whyspan.otlp.span import Span
from whyspan.store.database import Connection
from whyspan.store.schema import from_table
from whyspan.store.segment_file import extent_of, read_rows
from whyspan.store.segments import Segment

# The traces of a round may all be open at once, and as Python objects they take up to three times this.
ROUND_BYTES = 32 << 20
# What a span takes in memory beside its stored bytes, in the columns that are worked out for it.
_WORKING_BYTES = 1500
# Small, so that a batch's objects are used while they are still in the processor's cache.
_BATCH_SPANS = 256

Copy = tuple[Span, str, int]
"""A span, with its segment's name and its row there."""


class Visit(NamedTuple):
    """What one round reads of one segment."""

    round: int
    segment: Segment
    rows: np.ndarray
    trace_spans: np.ndarray
    """For each row, how many rows its trace has in all segments."""

    @property
    def bytes(self) -> int:
        return len(self.rows) * _span_bytes(self.segment)


class Round(NamedTuple):
    """Whole traces, as they are stored."""

    spans: pa.Table
    visits: list[Visit]

    def visits_of(self, trace_ids: Collection[str]) -> list[Visit]:
        wanted = pc.is_in(self.spans["trace_id"], pa.array(trace_ids, pa.string())).to_numpy()
        masks = np.split(wanted, np.cumsum([len(visit.rows) for visit in self.visits])[:-1])
        return [
            visit._replace(rows=visit.rows[mask], trace_spans=visit.trace_spans[mask])
            for visit, mask in zip(self.visits, masks, strict=True)
            if mask.any()
        ]


def plan_visits(connection: Connection, segments: Sequence[Segment]) -> list[Visit]:
    """For the traces in the connection's table `stale`."""
    sizes = {"span_bytes": [_span_bytes(each) + _WORKING_BYTES for each in segments], "round_bytes": ROUND_BYTES}
    plan = connection.sql(over(segments, "locate"), params=sizes).to_arrow_table()
    return [
        Visit(number.as_py(), segments[position.as_py()], rows.values.to_numpy(), spans.values.to_numpy())
        for number, position, rows, spans in zip(*plan.columns, strict=True)
    ]


def read_rounds(visits: Sequence[Visit]) -> Iterator[Round]:
    for members in [list(members) for _, members in groupby(visits, attrgetter("round"))]:
        tables = (table for visit in members for table in read_rows(visit.segment.path, visit.rows))
        yield Round(pa.concat_tables(tables), members)


def read_traces(visits: Sequence[Visit]) -> Iterator[list[Copy]]:
    """Each trace as soon as its last row is read, in the order of arrival."""
    for _, members in groupby(visits, attrgetter("round")):
        shared: dict[str, Any] = {}
        open_traces: dict[str, list[Copy]] = {}
        for visit in members:
            spans = (
                span
                for table in read_rows(visit.segment.path, visit.rows)
                for batch in table.to_batches(_BATCH_SPANS)
                for span in from_table(batch, shared)
            )
            copies = zip(spans, repeat(visit.segment.name), visit.rows.tolist())
            for copy, expected in zip(copies, visit.trace_spans.tolist(), strict=True):
                held = open_traces.setdefault(copy[0].trace_id, [])
                held.append(copy)
                if len(held) == expected:
                    yield open_traces.pop(copy[0].trace_id)


def _span_bytes(segment: Segment) -> int:
    extent = extent_of(segment.path)
    return extent.unpacked_bytes // max(extent.spans, 1)
