"""For `narrowed`: some traces, with the rows of all others that the views need to be right about them.

More rows never change what is said of those traces. What the views say of any other is to be ignored.
A rule in sql/rules/ that looks beyond its own trace needs its rows here.
"""

import pyarrow as pa
import pyarrow.compute as pc

from whyspan.graph import keys
from whyspan.index import scopes
from whyspan.index.lookup import Lookup, distinct, tuples
from whyspan.index.marks import mark_tables
from whyspan.index.stretches import RUNS, TooWideError, closure, one_trace_each, traces_having, values_of
from whyspan.store.database import Connection, sql_file

_LINKS_TO = [("crossings", "cause_trace_id")]


def run_tables(lookup: Lookup, trace_ids: set[str]) -> dict[str, pa.Table]:
    """For the steps of these traces, and the states of their runs."""
    nodes = lookup.of_traces("nodes", trace_ids)
    run_ids = distinct(nodes["run_id"]) | distinct(lookup.of_traces("phases", trace_ids, ["run_id"])[0])
    return {"nodes": nodes, "phases": scopes.phases_of_runs(lookup, run_ids)}


def finding_tables(connection: Connection, trace_ids: set[str]) -> dict[str, pa.Table]:
    """Also for their marks, and for each finding that stands on one of their spans or takes its time from one."""
    lookup = Lookup.of(connection)
    with connection.cursor() as cursor:
        [(has_own_rules, expected_sessions)] = cursor.execute(sql_file("whyspan.findings", "demands")).fetchall()
    if has_own_rules:
        raise TooWideError
    gaps = lookup.of_traces("gaps", trace_ids)
    causes, lacking = _causes(lookup, trace_ids)
    # A cycle through a trace lies downstream of it, and so does a message's consumer.
    downstream = closure(lookup, trace_ids, lambda new: traces_having(lookup, _LINKS_TO, new))
    # All the links to one absent span make one finding.
    linking = downstream | traces_having(lookup, _LINKS_TO, lacking)
    # An absent queued span is reported by the run that names it.
    naming = traces_having(lookup, [("phases", "queued_trace_id")], lacking | distinct(gaps["trace_id"]))
    runs = scopes.phases_of_runs(lookup, values_of(lookup, RUNS, trace_ids | naming))
    services = values_of(lookup, [("nodes", "service")], trace_ids) - distinct(runs["service"])
    sessions = distinct(runs["parent_session_id"]) | set(expected_sessions)
    with_phases = distinct(runs["trace_id"]) | distinct(runs["queued_trace_id"]) | causes
    hints = _hints(lookup, trace_ids)
    return mark_tables(connection, trace_ids) | {
        "nodes": lookup.of_traces("nodes", linking | causes | one_trace_each(lookup, "nodes", "session_id", sessions)),
        "phases": lookup.of_traces("phases", with_phases | one_trace_each(lookup, "phases", "service", services)),
        "traces": lookup.of_traces("traces", downstream),
        "links": lookup.of_traces("links", downstream),
        "crossings": lookup.of_traces("crossings", linking),
        "gaps": gaps,
        "hints": hints,
        "keys": scopes.offers_and_wants(lookup, distinct(_with(hints, "kind", keys.PUBLISHED)["trace_id"])),
        "accesses": scopes.accesses_of_resources(lookup, trace_ids),
        "notes": _notes(lookup, trace_ids, with_phases),
    }


def _causes(lookup: Lookup, trace_ids: set[str]) -> tuple[set[str], set[str]]:
    """The other traces that these link to, and those of them that lack the span."""
    named = set(tuples(lookup.of_traces("crossings", trace_ids, ["cause_trace_id", "cause_span_id"])))
    causes = {trace_id for trace_id, _ in named}
    nodes = lookup.of_traces("nodes", causes, ["trace_id", "span_id"])
    present = tuples(_with(nodes, "span_id", *(span_id for _, span_id in named)))
    return causes, {trace_id for trace_id, _ in named.difference(present)}


def _hints(lookup: Lookup, trace_ids: set[str]) -> pa.Table:
    own = lookup.of_traces("hints", trace_ids)
    alone, asked = _with(own, "kind", keys.ALONE), _with(own, "kind", keys.ASKED)
    calls = distinct(_with(own, "kind", keys.RAN)["key"]) | distinct(asked.filter(asked["detail"].is_valid())["key"])
    return pa.concat_tables(
        [
            _with(own, "kind", keys.ALONE, keys.PUBLISHED),
            lookup.having("hints", "key", distinct(alone["key"]), [keys.GIVEN, keys.RETURNED]),
            lookup.having("hints", "key", calls, [keys.ASKED, keys.RAN]),
        ]
    )


def _notes(lookup: Lookup, trace_ids: set[str], related: set[str]) -> pa.Table:
    """With the reports of spans dropped from these or the `related` traces. The rows that are added may repeat."""
    own = lookup.of_traces("notes", trace_ids)
    # Of a run's like faults only the first is reported. Those outside any run count as one run's.
    faults = _with(own, "code", "missing_attribute")
    others = lookup.of_traces("notes", traces_having(lookup, RUNS, distinct(faults["run_id"])) - trace_ids)
    outside = distinct(faults.filter(faults["run_id"].is_null())["message"])
    return pa.concat_tables(
        [
            own,
            _with(others, "code", "missing_attribute"),
            # Neither comes from content, so they need not wait for it.
            lookup.having_so_far("notes", "message", outside, ["missing_attribute"]),
            lookup.having_so_far("notes", "message", trace_ids | related, ["dropped_from"]),
        ]
    )


def _with(rows: pa.Table, column: str, *values: str) -> pa.Table:
    return rows.filter(pc.is_in(rows[column], pa.array(values, pa.string())))
