"""The spans and links that there are to draw."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

from whyspan.contract.loadable import Load
from whyspan.diagnosis.explanation import Explanation
from whyspan.diagnosis.why import Ids, WhyQuery
from whyspan.dialects.step import AGENT, MARKER, MODEL, QUEUED, RUN, TOOL
from whyspan.graph.tables import END, MATCHED, START
from whyspan.graph.trace import MISSING, MISSING_NAME
from whyspan.query.targets import find_target
from whyspan.store.database import Connection, create_list, sql_file

DOWNSTREAM_TRACES = 50
UNFINISHED_STATES = ("queued", "running", "never_started", "never_finished")


class Keyed(Protocol):
    @property
    def trace_id(self) -> str: ...
    @property
    def span_id(self) -> str: ...


def ref(span: Keyed) -> str:
    """`TRACE:SPAN`, which every command takes as an id."""
    return f"{span.trace_id}:{span.span_id}"


@dataclass(slots=True, eq=False)
class SpanNode:
    """A span, or the hole where one should be. The first fields are the columns of sql/spans.sql."""

    trace_id: str
    span_id: str
    parent_span_id: str | None = None
    name: str = MISSING_NAME
    kind: str = MISSING
    outcome: str = MISSING
    missing: bool = True
    service: str | None = None
    agent: str | None = None
    session_id: str | None = None
    run_id: str | None = None
    start_ns: int = 0
    end_ns: int | None = None
    error: str | None = None
    tool: str | None = None
    model: str | None = None
    requested_model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    parent_point: int = START
    awaited: bool = False
    result: str | None = None
    unfinished: str | None = None
    """The state of its run, where this span is all that there is of a run that has not ended."""
    upstream: bool = False
    """It is the target, or in the target's slice."""
    parent: "SpanNode | None" = field(default=None, repr=False)
    children: list["SpanNode"] = field(default_factory=list, repr=False)

    @property
    def state(self) -> str:
        return self.unfinished or self.outcome

    @property
    def label(self) -> str:
        """A span's name often says only what sort it is, or begins with that."""
        return {TOOL: self.tool, AGENT: self.agent, MODEL: self.requested_model}.get(self.kind) or self.name

    @property
    def performer(self) -> str | None:
        """Its agent. A run that is wholly one agent's work counts as that agent's."""
        agents = {child.agent for child in self.children if child.kind != MARKER} if self.kind == RUN else set()
        return agents.pop() if len(agents) == 1 else self.agent

    def is_within(self, other: "SpanNode") -> bool:
        node = self.parent
        while node and node is not other:
            node = node.parent
        return node is other

    @property
    def duration_ms(self) -> float | None:
        return (self.end_ns - self.start_ns) / 1e6 if self.end_ns else None


class Edge(NamedTuple):
    """An edge other than the two between a parent and its child."""

    cause: str
    effect: str
    type: str
    evidence: str
    detail: str | None = None
    cause_point: int = END
    effect_point: int = START


@dataclass(slots=True)
class SpanGraph:
    explanation: Explanation
    nodes: dict[str, SpanNode]
    """By `ref`, parents before their children and siblings by start."""
    edges: list[Edge]
    connection: Connection
    """What it was read from. It is open for as long as the caller keeps it so."""

    @property
    def trace_ids(self) -> list[str]:
        return sorted({node.trace_id for node in self.nodes.values()})


def explain_span_graph(
    connection: Connection,
    target: str | None,
    value: str | None,
    load: Load = (),
    *,
    expected: str | None = None,
    right: Ids = (),
    wrong: Ids = (),
) -> SpanGraph:
    query = WhyQuery(connection, find_target(connection, target), value, expected, load)
    return load_span_graph(connection, query.answer(query.read_answers(right, wrong)))


def load_span_graph(connection: Connection, explanation: Explanation) -> SpanGraph:
    """Every span of the slice's traces, and of the nearest traces that the target's led to."""
    views = [explanation.target, *explanation.slice]
    bounds = {"trace": explanation.target.trace_id, "limit": DOWNSTREAM_TRACES}
    traces = {view.trace_id for view in views}
    traces.update(trace for (trace,) in connection.execute(_sql("downstream"), bounds).fetchall())
    create_list(connection, "_pictured", "trace_id", sorted(traces))
    nodes = {ref(node): node for node in (SpanNode(*row) for row in connection.execute(_sql("spans")).fetchall())}
    for view in views:
        node = nodes.setdefault(ref(view), SpanNode(view.trace_id, view.span_id))
        node.upstream, node.result = True, view.result
    if any(node.kind in (QUEUED, RUN) for node in nodes.values()):
        for key, state in connection.execute(_sql("runs")).fetchall():
            if state in UNFINISHED_STATES and key in nodes:
                nodes[key].unfinished = state
    edges = [Edge(*row) for row in connection.execute(_sql("links")).fetchall()]
    for found in explanation.edges:
        if found.evidence == MATCHED:
            ends = f"{found.cause_trace_id}:{found.cause_span_id}", f"{found.effect_trace_id}:{found.effect_span_id}"
            edges.append(Edge(*ends, found.type, found.evidence, found.detail))
    edges = [edge for edge in edges if edge.cause in nodes and edge.effect in nodes]
    return SpanGraph(explanation, _as_tree(nodes), edges, connection)


def slice_only(graph: SpanGraph) -> SpanGraph:
    """The graph without the spans that are neither in the slice nor above one that is."""
    nodes = {ref(node): replace(node, parent=None, children=[]) for node in slice_with_ancestors(graph)}
    edges = [edge for edge in graph.edges if edge.cause in nodes and edge.effect in nodes]
    return replace(graph, nodes=_as_tree(nodes), edges=edges)


def slice_with_ancestors(graph: SpanGraph) -> list[SpanNode]:
    """If the slice has no call, then also the calls below the target: a reply may be sent before its agent ends."""
    wanted: set[SpanNode | None] = set()
    if not any(node.upstream and node.kind in (MODEL, TOOL) for node in graph.nodes.values()):
        wanted.update(node for node in below_target(graph) if node.kind in (MODEL, TOOL))
    for node in reversed(graph.nodes.values()):
        if node.upstream or node in wanted:
            wanted.update((node, node.parent))
    return [node for node in graph.nodes.values() if node in wanted]


def below_target(graph: SpanGraph) -> list[SpanNode]:
    """Parents before their children."""
    within = dict.fromkeys([graph.nodes[ref(graph.explanation.target)]])
    for node in graph.nodes.values():
        if node.parent in within:
            within[node] = None
    return list(within)[1:]


def _sql(name: str) -> str:
    return sql_file("whyspan.explorer.picture", name)


def _as_tree(nodes: dict[str, SpanNode]) -> dict[str, SpanNode]:
    below: dict[SpanNode | None, list[SpanNode]] = {}
    for node in nodes.values():
        below.setdefault(nodes.get(f"{node.trace_id}:{node.parent_span_id}"), []).append(node)
    ordered: dict[str, SpanNode] = {}
    # What the roots do not reach is a loop of parent ids, which is cut at its earliest span.
    for top in (*below.get(None, ()), *nodes.values()):
        pending: list[tuple[SpanNode, SpanNode | None]] = [(top, None)]
        while pending:
            node, parent = pending.pop()
            if (key := ref(node)) not in ordered:
                ordered[key], node.parent = node, parent
                if parent:
                    parent.children.append(node)
                pending += ((child, node) for child in reversed(below.get(node, ())))
    return ordered
