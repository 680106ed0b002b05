"""What a slice lacks, in words."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime

from whyspan.contract import names
from whyspan.diagnosis.exchanges import Exchanges
from whyspan.diagnosis.explanation import Gap, SpanView
from whyspan.dialects.step import MARKER, MODEL, OTHER, RUN, TOOL
from whyspan.dialects.unknown import Unread
from whyspan.graph.node import Node
from whyspan.graph.tables import MAX_NS
from whyspan.index.lookup import Lookup, narrowed
from whyspan.index.scopes import phases_of_runs
from whyspan.otlp.span import SpanKey
from whyspan.store.database import Connection, sql_file
from whyspan.values.content import shortened


def run_states(connection: Connection, nodes: Sequence[Node]) -> dict[str | None, str]:
    """The state of each run whose run span is absent."""
    run_ids = [node.step.run_id for node in nodes if node.missing and node.step.kind == RUN and node.step.run_id]
    if not run_ids:
        return {}
    with narrowed(connection, {"phases": phases_of_runs(Lookup.of(connection), run_ids)}) as cursor:
        return dict(cursor.execute(sql_file("whyspan.diagnosis", "run_states"), {"run_ids": run_ids}).fetchall())


def unrecorded_content(nodes: Sequence[Node]) -> Iterator[str]:
    """What cannot be known because calls were recorded without their content."""
    silent: dict[str | None, list[Node]] = {}
    for node in nodes:
        step = node.step
        if (step.kind == TOOL and step.arguments is None and step.result is None) or (
            step.kind == MODEL and not any(step.conversation)
        ):
            silent.setdefault(step.capture_setting, []).append(node)
    for setting, calls in silent.items():
        subject = f"'{calls[0].span.name}'" + (f" and {len(calls) - 1:,} more" if len(calls) > 1 else "")
        remedy = f"Set {setting}." if setting else "Record `whyspan.step.input` and `whyspan.step.output`."
        yield f"No content was captured for {subject}, so no value can be followed through there. {remedy}"
    if cut := [node for node in nodes if node.step.kind == MODEL and node.span.dropped_attributes]:
        yield f"'{cut[0].span.name}' lost attributes to the SDK's limit. Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT."


def unknown_dialect(nodes: Iterable[Node]) -> str | None:
    return Unread().add(node.span for node in nodes if node.step.kind == OTHER).warning


def last_activity(exchanges: Exchanges, states: Mapping[str | None, str]) -> str | None:
    """For work that never ended, as when its process was killed: what it did last, and when."""
    graph = exchanges.graph
    unended = [node for node in graph.upstream() if node.missing and states.get(node.step.run_id) != "running"]
    below = [each for node in unended for each in graph.subtree(node) if not each.missing]
    # A parent that is absent because another service or a sampler left it out ended like any other.
    is_cut = any(node.step.kind == RUN for node in unended) or any(
        request.tool is None
        and request.model in below
        and request.model is graph.flow(request.model).last_calls.get(request.model.scope)
        for flow in set(graph.flows.values())
        for request in flow.requests.all
    )
    if not below or not is_cut:
        return None
    last = max(below, key=lambda node: (node.span.end_ns, node.step.kind in (MODEL, TOOL)))
    calls = ", ".join(f"{made.tool}({shortened(made.content.text, 80)})" for made in exchanges[last].made if made.tool)
    doing = (
        "its start"
        if last.step.kind == MARKER
        else exchanges[last].label + (f", which asked for {calls}" if calls else "")
    )
    since = datetime.fromtimestamp(min(last.span.end_ns, MAX_NS) / 1e9, UTC)
    return f"The work has been silent since {since:%Y-%m-%d %H:%M:%S} UTC. The last thing recorded is {doing}."


def find_gaps(
    connection: Connection,
    views: Mapping[SpanKey, SpanView],
    nodes: Mapping[SpanKey, Node],
    states: Mapping[str | None, str],
) -> Iterator[Gap]:
    is_whole = not any(view.missing for view in views.values())
    pruned = set() if is_whole else set(connection.table("_tombstones").select("trace_id", "span_id").fetchall())
    present = [nodes[key] for key in views if key in nodes]
    links = [link for node in present for link in node.span.links]
    unsampled = {(link.trace_id, link.span_id) for link in links if link.attributes.get(names.LINK_SAMPLED) is False}
    for key, view in views.items():
        if view.missing and view.kind == RUN:
            ending = "is still running" if states.get(view.run_id) == "running" else "began and never finished"
            message = f"'{view.name}' {ending}; its own span is missing, and only its start is known"
        elif view.missing:
            cause = "was pruned" if key in pruned else "was not sampled" if key in unsampled else "never arrived"
            message = f"span {key.span_id} {cause}, so what led to it is unknown"
        elif dropped := nodes[key].span.dropped_links:
            message = f"'{view.name}' lost {dropped} link(s) to the SDK's limit"
        else:
            continue
        yield Gap(trace_id=key.trace_id, span_id=key.span_id, message=message)
