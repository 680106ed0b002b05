"""Explains one span: its slice, the failures that reached it, and what cannot be known."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping

from whyspan.analysis.absences import find_gaps, run_states
from whyspan.analysis.explanation import Explanation, Hop, RootCause, SpanView, edge_view, span_view
from whyspan.dialects.step import FAILED, RUN
from whyspan.graph.slices import Slice, cause_of, effect_of, load_nodes, load_upstream_edges
from whyspan.graph.tables import DECLARED, END, EdgeRow
from whyspan.otlp.span import SpanKey
from whyspan.store.database import Connection


def explain(connection: Connection, target: SpanKey, value: str | None = None) -> Explanation:
    upstream = Slice(target, load_upstream_edges(connection, [target.trace_id]))
    nodes = load_nodes(connection, {key.trace_id for key in upstream.depths})
    views = {key: span_view(key, nodes.get(key), depth) for key, depth in upstream.depths.items()}
    return Explanation(
        target=views[target],
        root_causes=list(_failures_reaching(upstream, views, run_states(connection, views))),
        slice=[view for key, view in views.items() if key != target],
        edges=list(map(edge_view, upstream.edges)),
        gaps=list(find_gaps(connection, views, nodes)),
        limitations=["Only parent ids and links were followed. Being upstream does not prove that a span mattered."],
    )


def _failures_reaching(
    upstream: Slice, views: Mapping[SpanKey, SpanView], states: Mapping[str | None, str]
) -> Iterator[RootCause]:
    def failed(view: SpanView) -> bool:
        return view.outcome == FAILED or (view.missing and view.kind == RUN and states.get(view.run_id) != "running")

    failed_causes: dict[SpanKey, list[EdgeRow]] = defaultdict(list)
    for edge in upstream.edges:
        if edge.cause_point == END and edge.type != "retry" and failed(views[cause_of(edge)]):
            failed_causes[effect_of(edge)].append(edge)
    onward: dict[SpanKey, EdgeRow | None] = {upstream.target: None}
    pending = deque([upstream.target] if failed(views[upstream.target]) else [])
    while pending:
        view = views[pending.popleft()]
        if not failed_causes[view.key]:
            reason = "it began and never finished" if view.missing else f"it failed: {view.error or 'no message'}"
            path = list(_path(view.key, onward, views))
            yield RootCause(**view.key._asdict(), name=view.name, reason=reason, evidence=DECLARED, path=path)
        for edge in failed_causes[view.key]:
            if onward.setdefault(cause_of(edge), edge) is edge:
                pending.append(cause_of(edge))


def _path(key: SpanKey, onward: Mapping[SpanKey, EdgeRow | None], views: Mapping[SpanKey, SpanView]) -> Iterator[Hop]:
    yield Hop(**key._asdict(), name=views[key].name, value=views[key].error)
    while edge := onward[key]:
        key = effect_of(edge)
        yield Hop(**key._asdict(), name=views[key].name, via=edge.type, evidence=edge.evidence, value=views[key].error)
