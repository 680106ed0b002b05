"""A step in its place in a trace, and what the clocks say of it."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field

from whyspan.dialects.step import AGENT, BOOKKEEPING, FAILED, QUEUED, TOOL, Step
from whyspan.graph.tables import MAX_NS, NoteRow
from whyspan.otlp.span import CLIENT, CONSUMER, FLAG_KNOWS_REMOTE, FLAG_REMOTE, PRODUCER, SERVER, Span

# Some SDKs take start times in whole milliseconds.
CLOCK_TOLERANCE_NS = 2_000_000


@dataclass(slots=True, eq=False)
class Node:
    span: Span
    step: Step
    missing: bool = False
    parent: "Node | None" = None
    children: list["Node"] = field(default_factory=list)
    first: int = -1
    """Its place in the trace's depth-first order."""
    last: int = -1
    """The place of its last descendant."""
    parent_point: int = 0
    moments: Sequence[float] = ()
    """When its inputs arrived, in nanoseconds after its start."""
    cut_off: bool = False
    scope: "Node | None" = None
    """The nearest agent, run or tool above it, else its root."""
    recovery: str | None = None
    """How its run got over its failure, if it did."""

    @property
    def label(self) -> str:
        step = self.step
        return (step.agent if step.kind == AGENT else step.tool) or self.span.name

    def point_at(self, time_ns: int) -> int:
        """The last of its points that a child which began then comes after."""
        return bisect_right(self.moments, max(0, time_ns - self.span.start_ns))

    def ended_before(self, other: "Node") -> bool:
        """Whether time allows that `other` began with its result."""
        span, start = self.span, other.span.start_ns
        if span.end_ns > start + (0 if start % 1_000_000 else CLOCK_TOLERANCE_NS) or not span.end_ns:
            return False
        return (span.start_ns, self.first) < (start, other.first) and not self.contains(other)

    def contains(self, other: "Node") -> bool:
        """Whether it is an ancestor of `other`."""
        return self.first < other.first <= self.last and self.span.trace_id == other.span.trace_id

    @property
    def has_remote_parent(self) -> bool:
        span = self.span
        return bool(span.flags & FLAG_REMOTE) if span.flags & FLAG_KNOWS_REMOTE else span.kind in (SERVER, CONSUMER)

    @property
    def awaited(self) -> bool:
        """False where the parent cannot have waited for this span."""
        if self.parent is None or self.step.kind == BOOKKEEPING:
            return False
        span, above = self.span, self.parent.span
        if self.parent.step.kind == QUEUED or (above.kind == PRODUCER and span.kind == CONSUMER):
            return False
        if above.kind == CLIENT and span.kind == SERVER and self.parent.step.outcome != FAILED:
            return True  # A reply came, whatever the two clocks say.
        is_call = (
            span.kind == SERVER or above.kind == CLIENT or (self.parent.step.kind == TOOL and span.kind != CONSUMER)
        )
        if above.end_ns and is_call and not same_clock(self, self.parent):
            # Two clocks agree on how long a thing took, and not on when.
            return span.end_ns - span.start_ns <= above.end_ns - above.start_ns + CLOCK_TOLERANCE_NS
        return not above.end_ns or span.end_ns <= above.end_ns + CLOCK_TOLERANCE_NS

    def note(self, code: str, message: str, *, waits: bool = False) -> NoteRow:
        span, step = self.span, self.step
        time = min(span.end_ns or span.start_ns, MAX_NS)
        return NoteRow(*span.key, code, message, span.resource.service, step.run_id, step.session_id, time, waits)


def same_clock(one: Node, other: Node) -> bool:
    """Whether, for all that their resources show, one process timed both."""
    return one.span.resource is other.span.resource or one.span.resource.attributes == other.span.resource.attributes
