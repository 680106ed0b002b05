"""The API's answers about one target."""

from contextlib import suppress

from whyspan.assist.client import configured_endpoint, required_endpoint
from whyspan.assist.narration import Narration, narrate
from whyspan.contract.errors import WhyspanError
from whyspan.explorer.conversation import conversation as read_conversation
from whyspan.explorer.delegation import agents_of_spans
from whyspan.explorer.parameters import Parameters
from whyspan.explorer.picture import timeline as timelines
from whyspan.explorer.picture.contents import SpanGraph, explain_span_graph, ref
from whyspan.explorer.picture.drawing import draw
from whyspan.explorer.picture.payloads import diagnosis_json, graph_json
from whyspan.explorer.snapshots import CachedSnapshot, explorer_sql
from whyspan.index.slices import load_nodes
from whyspan.store.database import Connection, Row

CONVERSATION_PAGE = 200


def span_graph(snapshot: CachedSnapshot, given: Parameters) -> SpanGraph:
    named, value, expected = given.text("id"), given.text("value"), given.text("expected")
    right, wrong = tuple(given.items("right")), tuple(given.items("wrong"))
    asked = (value, expected, right, wrong)

    def explain(connection: Connection) -> SpanGraph:
        return explain_span_graph(connection, named, value, snapshot.load, expected=expected, right=right, wrong=wrong)

    graph = snapshot.analyse(("graph", named, *asked), explain)
    # The page goes on to ask by the target's own id.
    return snapshot.analyse(("graph", ref(graph.explanation.target), *asked), lambda _: graph)


def why(snapshot: CachedSnapshot, given: Parameters) -> Row:
    return diagnosis_json(span_graph(snapshot, given)) | {"version": snapshot.version, "narrator": _narrator()}


def _narrator() -> str | None:
    with suppress(WhyspanError):  # A wrong setting for the model must not cost the diagnosis.
        if endpoint := configured_endpoint():
            return endpoint.model
    return None


def narration(snapshot: CachedSnapshot, given: Parameters) -> Narration:
    endpoint = required_endpoint()
    return narrate(span_graph(snapshot, given).explanation, endpoint)


def graph(snapshot: CachedSnapshot, given: Parameters) -> Row:
    drawing = draw(
        span_graph(snapshot, given),
        whole=given.flag("whole"),
        cause=given.number("cause", 0, 10**6),
        plumbing=given.flag("plumbing"),
        opened=set(given.items("open")),
    )
    return graph_json(drawing)


def timeline(snapshot: CachedSnapshot, given: Parameters) -> Row:
    return timelines.timeline(span_graph(snapshot, given), plumbing=given.flag("plumbing"))


def delegation(snapshot: CachedSnapshot, given: Parameters) -> Row:
    refs = span_graph(snapshot, given).nodes
    with snapshot.judging(each.partition(":")[0] for each in refs) as judged:
        judged.need("findings")
        return {"sessions": agents_of_spans(judged.rows, refs)}


def conversation(snapshot: CachedSnapshot, given: Parameters) -> Row:
    graph = span_graph(snapshot, given)
    traces = tuple(graph.trace_ids)
    entries = snapshot.analyse(
        ("conversation", traces), lambda connection: read_conversation(load_nodes(connection, traces).values())
    )
    causes = [ref(cause) for cause in graph.explanation.root_causes[:1]]
    at_cause = next((place for place, entry in enumerate(entries) if ref(entry.node.span) in causes), 0)
    offset = given.number("offset", at_cause - at_cause % CONVERSATION_PAGE, 10**9)
    shown = [entry.as_json() for entry in entries[offset : offset + CONVERSATION_PAGE]]
    return {"total": len(entries), "offset": offset, "limit": CONVERSATION_PAGE, "entries": shown}


def breaks(snapshot: CachedSnapshot, given: Parameters) -> Row:
    graph = span_graph(snapshot, given)
    target = graph.explanation.target
    with snapshot.judging([target.trace_id, *graph.trace_ids]) as judged:
        judged.need("states")
        states = judged.rows(explorer_sql("state_of_work"), {"ids": [target.run_id or target.trace_id]})
        findings = judged.rows(explorer_sql("findings_of_traces"), {"ids": graph.trace_ids})
    state = states[0] if states else {}
    return {
        "findings": findings,
        "problem": snapshot.problems.of_trace(target.trace_id, state.get("trace_state")),
        "state": state.get("state"),
        "complaint": state.get("complaint"),
    }
