"""A span in one vocabulary, whatever instrumentation made it."""

from dataclasses import dataclass
from typing import Any

from whyspan.otlp.span import Span

# A step's kind.
MODEL, TOOL, AGENT, OTHER = "model", "tool", "agent", "other"
RUN, QUEUED, MARKER, BOOKKEEPING = "run", "queued", "marker", "bookkeeping"

# A step's outcome.
OK, FAILED, CANCELLED = "ok", "failed", "cancelled"


@dataclass(slots=True, eq=False)
class Step:
    span: Span
    kind: str = OTHER
    agent: str | None = None
    session_id: str | None = None
    run_id: str | None = None
    tool: str | None = None
    model: str | None = None
    """The model that ran, else the one that was asked for."""
    requested_model: str | None = None
    host: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    outcome: str = OK
    error: str | None = None
    arguments: Any = None
    result: Any = None
    call_id: str | None = None
    """The id under which a model asked for this tool call."""
    provider: str | None = None
    routing_reason: str | None = None
    cost_source: str | None = None
    """`reported` by the span, or `estimated` from a price list."""
    parent_never_exported: bool = False
    """The dialect knows that this span's parent is not exported, so its absence is only a warning."""


def text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def count(value: object) -> int | None:
    if isinstance(value, str) and value.isdecimal() and len(value) < 16:
        return int(value)
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**53 else None
