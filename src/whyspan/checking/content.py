"""`check --content`: the precise checks over whole runs, with no symptom given."""

from collections.abc import Collection, Iterator
from datetime import datetime

from whyspan.contract.findings import ERROR, Finding
from whyspan.diagnosis.causes import excerpts_of
from whyspan.diagnosis.checks import examine
from whyspan.diagnosis.exchanges import Exchanges
from whyspan.diagnosis.subgraph import Subgraph
from whyspan.findings.policy import nanoseconds
from whyspan.index.lookup import Lookup, narrowed
from whyspan.index.slices import load_traces
from whyspan.store.database import Connection, sql_file

_TRACES_AT_ONCE = 100


def check_content(connection: Connection, since: datetime | None = None, ignore: Collection[str] = ()) -> list[Finding]:
    """A finding's code is the name of its check."""
    lookup, since_ns = Lookup.of(connection), nanoseconds(since) if since else 0
    files = lookup.files("nodes", [part for part in lookup.manifest.parts if part.last_ns >= since_ns])
    with narrowed(connection, {"nodes": files}) as cursor:
        found = cursor.execute(sql_file("whyspan.checking", "traces_since"), {"since_ns": since_ns}).fetchall()
    trace_ids = [each for (each,) in found]
    findings: list[Finding] = []
    for start in range(0, len(trace_ids), _TRACES_AT_ONCE):
        for trace in load_traces(connection, trace_ids[start : start + _TRACES_AT_ONCE]):
            findings += _findings(Exchanges(Subgraph(connection, trace.order[0].span.key, trace)))
    return sorted((each for each in findings if each.code not in ignore), key=lambda each: each.code)


def _findings(exchanges: Exchanges) -> Iterator[Finding]:
    for node in exchanges.graph.nodes.values():
        step = exchanges[node]
        # One slip may trip several checks. The first says it best.
        for evidence in examine(step, only_precise=True)[:1]:
            excerpts = (f"{each.label}: {each.text} {each.place}".strip() for each in excerpts_of(node, evidence))
            yield Finding(
                code=evidence.check.name,
                level=ERROR,
                trace_id=node.span.trace_id,
                span_id=node.span.span_id,
                run_id=node.step.run_id,
                message=f"{step.label} {evidence.mismatch.reason} ({'; '.join(excerpts)})",
                fix="Compare the two excerpts. `whyspan why` with this span's id shows what the step was given.",
                session_id=node.step.session_id,
                service=node.span.resource.service,
            )
