"""What a slice lacks, in words."""

from collections.abc import Iterator, Mapping

from whyspan.analysis.explanation import Gap, SpanView
from whyspan.contract import names
from whyspan.dialects.step import RUN
from whyspan.graph.trace import Node
from whyspan.otlp.span import SpanKey
from whyspan.store.database import Connection, sql_file


def run_states(connection: Connection, views: Mapping[SpanKey, SpanView]) -> dict[str | None, str]:
    """The state of each run whose run span is absent."""
    run_ids = [view.run_id for view in views.values() if view.missing and view.kind == RUN]
    return (
        dict(connection.execute(sql_file("whyspan.analysis", "run_states"), {"run_ids": run_ids}).fetchall())
        if run_ids
        else {}
    )


def find_gaps(
    connection: Connection, views: Mapping[SpanKey, SpanView], nodes: Mapping[SpanKey, Node]
) -> Iterator[Gap]:
    states = run_states(connection, views)
    pruned = set(connection.table("_tombstones").select("trace_id", "span_id").fetchall())
    present = [nodes[key] for key in views if key in nodes]
    links = [link for node in present for link in node.span.links]
    unsampled = {(link.trace_id, link.span_id) for link in links if link.attributes.get(names.LINK_SAMPLED) is False}
    for key, view in views.items():
        if view.missing and view.kind == RUN:
            ending = "is still running" if states.get(view.run_id) == "running" else "began and never finished"
            message = f"'{view.name}' {ending}; it is drawn from its marker"
        elif view.missing:
            cause = "was pruned" if key in pruned else "was not sampled" if key in unsampled else "never arrived"
            message = f"span {key.span_id} {cause}, so what led to it is unknown"
        elif dropped := nodes[key].span.dropped_links:
            message = f"'{view.name}' lost {dropped} link(s) to the SDK's limit"
        else:
            continue
        yield Gap(trace_id=key.trace_id, span_id=key.span_id, message=message)
