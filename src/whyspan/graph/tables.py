"""The index's tables. Each row belongs to one trace."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple, get_args, get_type_hints

import pyarrow as pa

# A span is a line of points: its start, one point for each moment at which an input reached it, and its end.
START, END = 0, 2**31 - 1
MAX_NS = 2**62

DECLARED, DERIVED, MATCHED, ASSUMED = "declared", "derived", "matched", "assumed"


class FactRow(NamedTuple):
    """Something that is known of a span. A mark or a compensation is a fact of its parent."""

    trace_id: str
    span_id: str
    fact: str
    """`wrong`, `cleared`, `decision`, `effect` or `compensation`."""
    detail: str
    """A mark's reason, a decision's function, an effect's compensation, or a compensation's state."""
    time_ns: int
    """When it was added afterwards; 0 for what the span says of itself."""


class AccessRow(NamedTuple):
    trace_id: str
    span_id: str
    operation: str
    uri: str
    version: str | None
    counter: int | None
    by_content: bool
    clock: str
    start_ns: int
    end_ns: int
    actor_span_id: str
    """The agent or run that it is in, else its root."""
    writer_trace_id: str | None
    writer_span_id: str | None
    """The cause of a read's `state` link."""
    basis_span_id: str | None
    """The read that a write rests on."""


class NodeRow(NamedTuple):
    """A step, or the placeholder for an absent span."""

    trace_id: str
    span_id: str
    parent_span_id: str | None
    name: str
    service: str
    start_ns: int
    end_ns: int | None
    missing: bool
    parent_point: int
    """The last point of the parent that reaches this span's start."""
    awaited: bool
    same_clock: bool
    """It has its parent's resource."""
    cut_off: bool
    """An ancestor in its own process is absent, so nothing can be said of what it was under."""
    kind: str
    outcome: str
    error: str | None
    agent: str | None
    session_id: str | None
    run_id: str | None
    tool: str | None
    model: str | None
    requested_model: str | None
    host: str | None
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    cost_source: str | None
    routing_reason: str | None
    recovered: bool
    """It failed, and its run got over that."""
    user_id: str | None
    release: str | None
    prompt_name: str | None
    prompt_version: str | None


class EdgeRow(NamedTuple):
    """An edge other than the two between a parent and its child. `trace_id` and `span_id` are the effect's."""

    trace_id: str
    span_id: str
    cause_trace_id: str
    cause_span_id: str
    type: str
    evidence: str
    cause_point: int
    effect_point: int
    detail: str | None = None
    """The port, or the key that the edge was derived from."""
    remote: bool = False
    sampled: bool = True
    open: bool = False


class PhaseRow(NamedTuple):
    trace_id: str
    span_id: str
    phase: str
    attempt_span_id: str | None
    run_id: str
    session_id: str | None
    parent_session_id: str | None
    source: str | None
    label: str | None
    service: str
    outcome: str | None
    timeout: float | None
    queued_signal: bool
    ticket_error: str | None
    start_ns: int
    end_ns: int
    queued_trace_id: str | None
    queued_span_id: str | None
    queued_sampled: bool
    follows_trace_id: str | None
    follows_span_id: str | None
    rootless: bool
    """It has no parent and no link."""


class GapRow(NamedTuple):
    """An absent span that its own trace refers to."""

    trace_id: str
    span_id: str
    is_parent: bool
    witness_span_id: str
    witness_name: str
    witnesses: int
    service: str
    run_id: str | None
    session_id: str | None
    last_seen_ns: int
    excused: bool
    """It may report elsewhere, or is never exported."""
    folded: bool
    """An open or dead run explains it."""


class NoteRow(NamedTuple):
    """A finding that one trace is enough to make."""

    trace_id: str
    span_id: str
    code: str
    message: str
    service: str
    run_id: str | None
    session_id: str | None
    time_ns: int
    waits: bool = False
    """It rests on an absence, so it waits for the grace period."""


class KeyRow(NamedTuple):
    """One end of an edge that may cross traces."""

    trace_id: str
    span_id: str
    type: str
    wanted: bool
    """It is the effect's end."""
    key: int
    time_ns: int
    session_id: str | None
    """The session that the other end must be in, if any."""


class HintRow(NamedTuple):
    """The hash of something that a span was given or made. It leads a search, and is no edge."""

    trace_id: str
    span_id: str
    kind: str
    key: int
    start_ns: int
    end_ns: int
    detail: str | None


class ResentRow(NamedTuple):
    """A segment's row that repeats a span, and that readers skip."""

    trace_id: str
    span_id: str
    end_ns: int
    segment: str
    row: int


TABLES: dict[str, type[Any]] = {
    "nodes": NodeRow,
    "links": EdgeRow,
    "crossings": EdgeRow,  # Kept apart, so that a slice can find its traces before it reads their edges.
    "phases": PhaseRow,
    "gaps": GapRow,
    "notes": NoteRow,
    "accesses": AccessRow,
    "facts": FactRow,
    "keys": KeyRow,
    "hints": HintRow,
    "resent": ResentRow,
}
CONTENT_TABLES = ("links", "notes", "keys", "hints")
"""Those with rows that come from reading a trace's content."""
Rows = dict[str, list[Any]]

_ARROW_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}


def empty_rows() -> Rows:
    return {name: [] for name in TABLES}


def to_arrow(row_type: type, rows: list[Any]) -> pa.Table:
    """A table with a column for each field of a named tuple."""
    names = _schema_of(row_type).names
    return from_columns(row_type, dict(zip(names, list(zip(*rows, strict=True)) or [()] * len(names), strict=True)))


def from_columns(row_type: type, columns: Mapping[str, Any]) -> pa.Table:
    schema = _schema_of(row_type)
    return pa.table([_column(columns[field.name], field.type) for field in schema], schema=schema)


def _column(cells: Any, kind: pa.DataType) -> pa.Array | pa.ChunkedArray:
    return cells if isinstance(cells, pa.Array | pa.ChunkedArray) else pa.array(cells, kind)


@cache
def _schema_of(row_type: type) -> pa.Schema:
    hints = get_type_hints(row_type)
    return pa.schema([(name, _ARROW_TYPES[(get_args(hint) or (hint,))[0]]) for name, hint in hints.items()])
