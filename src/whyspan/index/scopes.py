"""The rows that a view needs to be right about a few traces or runs. Its rows about any others are to be ignored."""

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from whyspan.contract import names
from whyspan.index.lookup import Lookup, distinct

_WRITING = (names.RESOURCE_OPERATION_WRITE, names.RESOURCE_OPERATION_DELETE)
_OPERATIONS = (names.RESOURCE_OPERATION_READ, *_WRITING)


def reads_and_writes(lookup: Lookup, trace_ids: Collection[str]) -> pa.Table:
    """For sql/state.sql: these traces' reads, every write of what they read, and the causes of their `state` links."""
    own = lookup.of_traces("accesses", trace_ids)
    reads = own.filter(pc.equal(own["operation"], names.RESOURCE_OPERATION_READ))
    if not reads:
        return reads
    return _union(reads, lookup.having("accesses", "uri", distinct(reads["uri"]), _WRITING), _linked(lookup, reads))


def accesses_of_resources(lookup: Lookup, trace_ids: Collection[str]) -> pa.Table:
    """For their stale reads and lost updates. Another's write counts with the read that it rests on."""
    if not (own := lookup.of_traces("accesses", trace_ids)):
        return own
    return _union(lookup.having("accesses", "uri", distinct(own["uri"]), _OPERATIONS), _linked(lookup, own))


def wants_and_offers(lookup: Lookup, trace_ids: Collection[str]) -> pa.Table:
    """For `_key_edges`."""
    own = lookup.of_traces("keys", trace_ids)
    wants = own.filter(own["wanted"])
    offers = _keys_like(lookup, wants, wanted=False)
    return pa.concat_tables([wants, offers]) if offers else offers


def sub_agents_and_parents(lookup: Lookup, trace_ids: Collection[str]) -> pa.Table:
    """For `_delegations`."""
    own = lookup.of_traces("phases", trace_ids, ["rootless", "parent_session_id"])
    parents = lookup.having("phases", "session_id", distinct(own["parent_session_id"].filter(own["rootless"])))
    return _union(lookup.of_traces("phases", trace_ids), parents) if parents else parents


def writes_and_reads(lookup: Lookup, trace_ids: Collection[str]) -> pa.Table:
    """For the `_state_edges` that leave these traces."""
    own = lookup.of_traces("accesses", trace_ids, ["operation", "uri"])
    uris = distinct(own["uri"].filter(pc.not_equal(own["operation"], names.RESOURCE_OPERATION_READ)))
    return lookup.having("accesses", "uri", uris, _OPERATIONS)


def offers_and_wants(lookup: Lookup, trace_ids: Collection[str]) -> pa.Table:
    """For the `_key_edges` that leave these traces."""
    own = lookup.of_traces("keys", trace_ids)
    wants = _keys_like(lookup, own.filter(pc.invert(own["wanted"])), wanted=True)
    return pa.concat_tables([wants, _keys_like(lookup, wants, wanted=False)])


def parents_and_sub_agents(lookup: Lookup, trace_ids: Collection[str]) -> pa.Table:
    """For the `_delegations` that leave these traces."""
    sessions = distinct(lookup.of_traces("phases", trace_ids, ["session_id"])[0])
    named = lookup.having("phases", "parent_session_id", sessions)
    if not (children := named.filter(named["rootless"])):
        return children
    return _union(children, lookup.having("phases", "session_id", distinct(children["parent_session_id"])))


def phases_of_runs(lookup: Lookup, run_ids: Collection[str]) -> pa.Table:
    """For the state of these runs: their traces, and those in which an attempt takes up or follows a span of theirs."""
    own = distinct(lookup.having("phases", "run_id", run_ids)["trace_id"])
    later = (lookup.having("phases", column, own)["trace_id"] for column in ("queued_trace_id", "follows_trace_id"))
    return lookup.of_traces("phases", own.union(*map(distinct, later)))


def _keys_like(lookup: Lookup, keys: pa.Table, *, wanted: bool) -> pa.Table:
    """Keys come from content. One that is bound to a session waits only for the content of that session."""
    if keys and lookup.manifest.unread:
        sessions = keys["session_id"]
        within = None if sessions.null_count else lookup.having("nodes", "session_id", distinct(sessions))
        lookup.read_content(None if within is None else distinct(within["trace_id"]))
    return lookup.having_so_far("keys", "key", distinct(keys["key"]), [wanted])


def _linked(lookup: Lookup, accesses: pa.Table) -> pa.Table:
    linked = lookup.of_traces("accesses", distinct(accesses["writer_trace_id"]))
    return linked.filter(pc.is_in(linked["span_id"], accesses["writer_span_id"].combine_chunks()))


def _union(*tables: pa.Table) -> pa.Table:
    """Of tables with one row for a span."""
    rows = pa.concat_tables(tables)
    keys = pc.binary_join_element_wise(rows["trace_id"], rows["span_id"], ":")
    return rows.take(pc.index_in(keys.unique(), keys.combine_chunks()))
