"""Everything that the index keeps about one trace."""

from collections.abc import Iterator, Sequence

from whyspan.contract import names
from whyspan.dialects.step import Step
from whyspan.graph.behaviour import Behaviour
from whyspan.graph.cycles import Arc, find_cycles, link_arc
from whyspan.graph.facts import fact_rows
from whyspan.graph.gaps import gap_rows
from whyspan.graph.keys import hint_rows, key_rows
from whyspan.graph.links import declared_edges, declared_pairs
from whyspan.graph.node import Node
from whyspan.graph.phases import attribute_notes, phase_row
from whyspan.graph.probes import PROBE, is_probe
from whyspan.graph.recovery import mark_recovered
from whyspan.graph.state import access_rows
from whyspan.graph.tables import END, MAX_NS, EdgeRow, NodeRow, NoteRow, Rows
from whyspan.graph.trace import Trace
from whyspan.otlp.span import Span, SpanKey

MAX_ERROR_CHARACTERS = 300


def add_trace(spans: Sequence[Span], rows: Rows, *, structure: bool = True, content: bool = True) -> None:
    """The rows of `content` come from reading what was said. Those of `structure` are all the others."""
    if is_probe(spans[0]):
        rows["nodes"] += (node_row(Node(span, Step(span, PROBE))) for span in spans if structure)
        return
    trace = Trace(spans)
    if content:
        _add_content(trace, rows)
    if structure:
        trace.estimate_costs()
        add_structure(trace, rows)
        rows["nodes"] += map(node_row, trace.nodes.values())
    trace.release()


def add_structure(trace: Trace, rows: Rows) -> None:
    """All but the rows of its nodes, which are complete only after this."""
    edges = declared_edges(trace)
    links = [edge for edge in edges if edge.cause_trace_id == trace.id]
    mark_recovered(trace)
    rows["links"] += links
    rows["facts"] += fact_rows(trace)
    rows["crossings"] += [edge for edge in edges if edge.cause_trace_id != trace.id]
    rows["gaps"] += gap_rows(trace, links)
    rows["accesses"] += access_rows(trace)
    rows["phases"] += map(phase_row, trace.phases)
    rows["notes"] += [
        *attribute_notes(trace),
        *_truncation_notes(trace),
        *_drop_notes(trace),
        *_cycle_notes(trace, links),
    ]


def _add_content(trace: Trace, rows: Rows) -> None:
    behaviour = Behaviour(trace)
    declared = declared_pairs(trace)
    rows["links"] += (edge for edge in behaviour.edges() if (edge.cause_span_id, edge.span_id) not in declared)
    rows["keys"] += key_rows(trace, behaviour.flow)
    rows["hints"] += hint_rows(trace, behaviour.flow, {cause for cause, _ in declared})
    rows["notes"] += behaviour.notes()


def node_row(node: Node) -> NodeRow:
    span, step, parent = node.span, node.step, node.parent
    return NodeRow(
        span.trace_id,
        span.span_id,
        parent.span.span_id if parent else None,
        span.name,
        span.resource.service,
        span.start_ns if span.start_ns < MAX_NS else MAX_NS,
        (span.end_ns if span.end_ns < MAX_NS else MAX_NS) or None,
        node.missing,
        node.parent_point,
        node.awaited,
        parent is not None and parent.span.resource is span.resource,
        node.cut_off,
        step.kind,
        step.outcome,
        step.error and step.error[:MAX_ERROR_CHARACTERS],
        step.agent,
        step.session_id,
        step.run_id,
        step.tool,
        step.model,
        step.requested_model,
        step.host,
        step.input_tokens,
        step.output_tokens,
        step.cost,
        step.cost_source,
        step.routing_reason,
        node.recovery is not None,
        step.user_id,
        step.release,
        step.prompt_name,
        step.prompt_version,
    )


def _truncation_notes(trace: Trace) -> Iterator[NoteRow]:
    for node in trace.order:
        if node.span.dropped_links:
            yield node.note(
                "truncated", f"'{node.span.name}' lost {node.span.dropped_links} link(s) to the SDK's limit"
            )


def _drop_notes(trace: Trace) -> Iterator[NoteRow]:
    for node in trace.order:
        get = node.span.attributes.get
        if (count := get(names.DROPPED_COUNT)) is None:
            continue
        if count:
            reason = get(names.DROPPED_REASON) or "no reason was given"
            yield node.note("spans_dropped", f"{node.span.resource.service} dropped {count} span(s): {reason}")
        # These are no findings: findings.sql reads them.
        if isinstance(trace_ids := get(names.DROPPED_TRACE_IDS), list):
            yield from (node.note("dropped_from", str(trace_id)) for trace_id in trace_ids)


def _runs_forward(trace: Trace, links: Sequence[EdgeRow]) -> bool:
    """If the times put every edge in order, there is no cycle. If they do not, they decide nothing."""
    for node in trace.order:
        span, above = node.span, (node.parent or node).span
        if not above.start_ns <= span.start_ns <= span.end_ns or (span.end_ns > above.end_ns and node.awaited):
            return False
    for edge in links:
        cause, effect = trace.nodes[edge.cause_span_id].span, trace.nodes[edge.span_id].span
        leaves = cause.end_ns if edge.cause_point == END else cause.start_ns
        if leaves >= (effect.end_ns if edge.effect_point else effect.start_ns):
            return False
    return True


def _cycle_notes(trace: Trace, links: Sequence[EdgeRow]) -> Iterator[NoteRow]:
    if not trace.has_parent_loop and (not links or _runs_forward(trace, links)):
        return
    arcs = [
        link_arc(SpanKey(trace.id, e.cause_span_id), e.cause_point, SpanKey(trace.id, e.span_id), e.effect_point)
        for e in links
    ]
    for node in trace.order:
        if parent := node.parent:
            arcs.append(Arc(parent.span.key, False, node.span.key, False))
            if node.awaited and not parent.missing and parent.span.resource is node.span.resource:
                arcs.append(Arc(node.span.key, True, parent.span.key, True))
    for knot in find_cycles(arcs):
        members = [trace.nodes[key.span_id] for key in knot]
        shown = ", ".join(f"'{member.span.name}'" for member in members[:5])
        yield members[0].note("causal_cycle", f"{len(members)} span(s) are each other's causes: {shown}")
