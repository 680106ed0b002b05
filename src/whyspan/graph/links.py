"""Span links as edges between the points of spans."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace

from whyspan.contract import names
from whyspan.dialects.convention import is_pending
from whyspan.dialects.step import QUEUED, text
from whyspan.graph.node import Node
from whyspan.graph.tables import DECLARED, END, START, EdgeRow
from whyspan.graph.trace import Trace
from whyspan.otlp.span import FLAG_REMOTE, Link

UNTYPED = "link"
FEEDING = (names.LINK_TYPE_INPUT, names.LINK_TYPE_STATE)
_ATTRIBUTION_TYPES = {
    "CAUSED_BY_GENERATION": UNTYPED,
    "RETRY_OF": names.LINK_TYPE_RETRY,
    "INFORMED_BY": names.LINK_TYPE_INPUT,
}


def link_type(link: Link) -> str:
    get = link.attributes.get
    if (stated := get(names.LINK_TYPE)) in names.LINK_TYPE_VALUES:
        return str(stated)
    if get("link.type") == "parent_agent_turn" or get("opentracing.ref_type") == "child_of":
        return names.LINK_TYPE_TRIGGER
    return _ATTRIBUTION_TYPES.get(str(get("gen_ai.attribution.link_type")), UNTYPED)


def points_somewhere(link: Link) -> bool:
    return (
        len(link.trace_id) == 32
        and len(link.span_id) == 16
        and bool(link.trace_id.strip("0") and link.span_id.strip("0"))
    )


def declared_edges(trace: Trace) -> list[EdgeRow]:
    """Also sets each child's `parent_point`, by the inputs that had reached its parent when it began."""
    edges = [edge for effect, links in _links_by_effect(trace).items() for edge in _edges_into(effect, links, trace)]
    return list(dict.fromkeys(edges))


def declared_pairs(trace: Trace) -> set[tuple[str, str]]:
    """The ids of cause and effect, for the declared edges within the trace."""
    pairs = set()
    for effect, links in _links_by_effect(trace).items():
        within = [link for link in links if link.trace_id == trace.id]
        pairs |= {(link.span_id, effect.span.span_id) for link in within}
        # Only a link to a ticket makes edges from other spans than the one that it names.
        if tickets := [each for each in within if (c := trace.nodes.get(each.span_id)) and c.step.kind == QUEUED]:
            pairs |= {(link.span_id, effect.span.span_id) for _, link, _, _ in _inputs(effect, tickets, trace)}
    return pairs


def _links_by_effect(trace: Trace) -> dict[Node, list[Link]]:
    held: dict[Node, list[Link]] = {}
    for node in trace.order:
        if node.span.links and not is_pending(node.span):
            owner = node.parent if node.parent and node.span.attributes.get(names.LINK_OVERFLOW) else node
            held.setdefault(owner, []).extend(filter(points_somewhere, node.span.links))
    return held


def _edges_into(effect: Node, links: list[Link], trace: Trace) -> Iterator[EdgeRow]:
    for link in links:
        if (kind := link_type(link)) not in FEEDING:
            yield _edge(effect, link, kind, _cause_point(effect, link, kind, trace), START)
    if inputs := list(_inputs(effect, links, trace)):
        moments = effect.moments = sorted({fed[0] for fed in inputs})
        for child in effect.children:
            child.parent_point = effect.point_at(child.span.start_ns)
        for moment, link, kind, leaves in inputs:
            yield _edge(effect, link, kind, leaves, bisect_right(moments, moment))


def _inputs(effect: Node, links: list[Link], trace: Trace) -> Iterator[tuple[float, Link, str, int]]:
    """Each with the moment at which it arrived, its type, and the point at which it left its cause."""
    for link in links:
        if (kind := link_type(link)) not in FEEDING:
            continue
        leaves = _cause_point(effect, link, kind, trace)
        ended = trace.nodes.get(link.span_id) if link.trace_id == trace.id and leaves == END else None
        yield _arrival(effect, link, ended), link, kind, leaves
        if ended and ended.step.kind == QUEUED:
            # A caller in another process holds only the ticket. What it waited for is the run.
            for attempt in trace.attempts.get(ended.step.run_id, ()):
                if attempt is not effect and not attempt.contains(effect):
                    yield _arrival(effect, link, attempt), replace(link, span_id=attempt.span.span_id), kind, leaves


def _cause_point(effect: Node, link: Link, kind: str, trace: Trace) -> int:
    if kind == names.LINK_TYPE_TRIGGER or link.attributes.get(names.LINK_OPEN) is True:
        return START
    cause = trace.nodes.get(link.span_id) if link.trace_id == trace.id else None
    return START if cause and cause.contains(effect) else END


def _edge(effect: Node, link: Link, kind: str, cause_point: int, effect_point: int) -> EdgeRow:
    get = link.attributes.get
    return EdgeRow(
        effect.span.trace_id,
        effect.span.span_id,
        link.trace_id,
        link.span_id,
        kind,
        DECLARED,
        cause_point,
        effect_point,
        text(get(names.LINK_PORT)),
        bool(link.flags & FLAG_REMOTE),
        get(names.LINK_SAMPLED) is not False,
        get(names.LINK_OPEN) is True,
    )


def _arrival(effect: Node, link: Link, ended: Node | None) -> float:
    """Nanoseconds after the effect's start. No child that began before the cause ended can have used its result."""
    moment = offset_of(link)
    if ended and ended.span.resource is effect.span.resource and not link.flags & FLAG_REMOTE:
        moment = max(moment, ended.span.end_ns - effect.span.start_ns)
    if ended and effect.contains(ended):
        branch = effect.children[bisect_right(effect.children, ended.first, key=lambda child: child.first) - 1]
        moment = max(moment, branch.span.start_ns - effect.span.start_ns + 1, 1)
    return moment


def offset_of(link: Link) -> int:
    """The nanoseconds after its span's start at which the link says that it was added."""
    offset = link.attributes.get(names.LINK_OFFSET)
    return round(min(offset, 1e9) * 1e9) if isinstance(offset, int | float) and offset > 0 else 0
