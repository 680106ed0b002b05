"""What was said against the spans of a few traces, without reading the rest of the store."""

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from whyspan.index.lookup import Lookup, distinct, narrowed
from whyspan.index.parts import empty_table
from whyspan.index.stretches import values_of
from whyspan.store.database import Connection

# What feedback from another trace may call a span by.
_NAMES = (("nodes", "span_id"), ("phases", "run_id"), ("responses", "response_id"))


def mark_tables(connection: Connection, trace_ids: Collection[str]) -> dict[str, pa.Table]:
    """For `narrowed`: the rows from which the views `marks` and `feedback` answer for these traces."""
    lookup = Lookup.of(connection)
    return {
        "facts": lookup.of_traces("facts", trace_ids),
        "feedback": lookup.of_traces("feedback", trace_ids),
        "found_feedback": _found_feedback(connection, trace_ids),
    }


def _found_feedback(connection: Connection, trace_ids: Collection[str]) -> pa.Table:
    lookup = Lookup.of(connection)
    names = values_of(lookup, _NAMES, trace_ids) if lookup.manifest.paths("loose_feedback") else set()
    if not (loose := lookup.having("loose_feedback", "subject", names)):
        return empty_table("feedback").append_column("joined", pa.array([], pa.bool_()))
    # The same name may mean a span of another trace.
    subjects = distinct(loose["subject"])
    holders = {trace_id for found in lookup.traces_of(subjects).values() for trace_id in found}
    tables = {
        "loose_feedback": loose,
        "nodes": lookup.of_traces("nodes", holders),
        "phases": lookup.having("phases", "run_id", subjects),
        "responses": lookup.having("responses", "response_id", subjects),
    }
    with narrowed(connection, tables) as cursor:
        found = cursor.table("_found_feedback").filter("joined").to_arrow_table()
    return found.filter(pc.is_in(found["trace_id"], pa.array(trace_ids, pa.string())))
