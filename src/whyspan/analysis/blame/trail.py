"""The steps of a walk upstream, and where one ends."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from whyspan.analysis.blame.scene import PARENT, RETURN, Scene, ancestors
from whyspan.analysis.blame.values import Needle
from whyspan.analysis.explanation import Hop, preview
from whyspan.dialects.step import MODEL
from whyspan.graph.flow import HISTORY, TOOL_RESULT
from whyspan.graph.tables import DECLARED, DERIVED, END
from whyspan.graph.trace import Node

VALUE = "value"
_NEAR = 6


@dataclass(slots=True, eq=False)
class Visit:
    node: Node
    needle: Needle | None = None
    """What is being followed. None stands for the span's error."""
    onward: "Visit | None" = None
    """The visit that led here, which is one step nearer the target."""
    made: bool = True
    """The value is in what the span made, and not in what it was given."""
    change: str | None = None
    """The nearest place downstream at which the value was changed."""

    def to(self, node: Node, needle: Needle | None = None, *, made: bool = True, change: str | None = None) -> "Visit":
        return Visit(node, needle or self.needle, self, made, change or self.change)


@dataclass(slots=True, eq=False)
class Suspect:
    visit: Visit
    mechanism: str
    reason: str
    score: int = 0
    weak: bool = False


Found = Iterator[Visit | Suspect]


def hops(scene: Scene, visit: Visit) -> list[Hop]:
    """From this visit to the target. Where only the value joins two spans, the scene gets a matched edge."""
    path: list[Hop] = []
    before: Visit | None = None
    for current in _onward(visit):
        node, span = current.node, current.node.span
        value = preview(current.needle.text if current.needle else node.step.error)
        if before is None or before.node is not node:
            via, evidence = _edge(scene, before, node) if before else (None, None)
            duration = (span.end_ns - span.start_ns) / 1e6 if span.end_ns else None
            hop = Hop(**span.key._asdict(), name=span.name, via=via, evidence=evidence, duration_ms=duration)
            hop.cost = node.step.cost
            path.append(hop)
        if current.needle or not path[-1].value:
            path[-1].value = value
        before = current
    return path


def _onward(visit: Visit | None) -> Iterator[Visit]:
    while visit:
        yield visit
        visit = visit.onward


def _edge(scene: Scene, before: Visit, effect: Node) -> tuple[str | None, str | None]:
    cause = before.node
    if edge := scene.edge(cause, effect):
        return edge.type, edge.evidence
    if cause.contains(effect) or effect.contains(cause):
        return PARENT if cause.contains(effect) else RETURN, DECLARED
    # An edge from a span that returned the cause's result, or into one that passed it down, says as much.
    for receiver in (effect, *islice(ancestors(effect), _NEAR)):
        for sender in (cause, *islice(ancestors(cause), _NEAR)):
            edge = scene.edge(sender, receiver)
            if edge and edge.cause_point == END and edge.type not in (RETURN, "retry") and not sender.contains(effect):
                return edge.type, edge.evidence
    is_local = cause.span.trace_id == effect.span.trace_id
    if is_local and any(cause in makers for makers in scene.flow(effect).sources.get(effect, ())):
        return HISTORY if cause.step.kind == MODEL else TOOL_RESULT, DERIVED
    if before.needle is None:  # It is upstream, by a way that is too long to show.
        return "upstream", DERIVED
    edge = scene.add_match(cause, effect, VALUE, preview(before.needle.text))
    return edge.type, edge.evidence
