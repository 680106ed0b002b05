"""The API's answers about the whole store."""

import json
import math
from collections import Counter
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from whyspan.checking.report import Coverage, CoverageGroup
from whyspan.dialects.content import words
from whyspan.explorer.delegation import agents_of_sessions, total
from whyspan.explorer.parameters import Parameters
from whyspan.explorer.snapshots import MAX_CELL_CHARACTERS, CachedSnapshot, Excerpt, explorer_sql
from whyspan.index.stretches import (
    SESSIONS,
    TRACES,
    TooWideError,
    newest,
    traces_having,
    with_their_runs,
    with_their_sessions,
)
from whyspan.query.runs import runs_with
from whyspan.query.worked_queries import worked_queries
from whyspan.store.database import Connection, Row, sql_file

MAX_PAGE = 1000
_NOTHING = "SELECT NULL::VARCHAR WHERE false"
_MAX_TREES = 500
_TOTALS = ("total", "states", "complaints", "sources", "cost", "unpriced_calls")
_SAFE_INTEGERS = range(-(2**53), 2**53)


def runs(snapshot: CachedSnapshot, given: Parameters) -> Row:
    filters: Row = {name: given.text(name) for name in ("state", "source", "session", "finding", "user")}
    filters |= {"since": given.time("since"), "until": given.time("until"), "complained": given.flag("complained")}
    text, limit, offset = given.text("q"), given.number("limit", 50, MAX_PAGE), given.number("offset", 0, 10**9)
    with_findings = bool(filters["finding"]) or given.flag("findings")
    with_states = with_findings or filters["state"] or filters["complained"] or not given.flag("quick")
    asked: Row = filters | {"q": text, "found": [], "limit": limit, "offset": offset}
    needed = "states" if with_states else "work"
    if given.flag("early") and not (text or any(filters.values()) or snapshot.has(needed)):
        with suppress(TooWideError):
            return _newest_runs(snapshot, asked, with_states=with_states, with_findings=with_findings)
    snapshot.need(needed)
    known_states = explorer_sql("known_states" if with_states else "unknown_states")
    chosen = explorer_sql("chosen").format(
        states=known_states,
        flagged=explorer_sql("flagged") if filters["finding"] else _NOTHING,
        in_session=explorer_sql("in_session") if filters["session"] else _NOTHING,
    )
    # One more than the page needs tells whether there is a next one.
    with_text = _with_text(snapshot, text, chosen, filters, offset + limit + 1) if text and words(text) else {}
    query = explorer_sql("page").format(chosen=chosen, mentioned=explorer_sql("mentioned") if text else _NOTHING)
    rows = {row["id"]: row for row in snapshot.rows(query, asked | {"found": [*with_text]})}
    if with_findings:
        _add_findings(snapshot, rows)
    facets = snapshot.rows(explorer_sql("facets").format(states=known_states))
    states: Counter[str] = Counter()
    for facet in facets:
        states[facet["state"]] += facet["count"]
    return _page_of_runs(snapshot, rows, with_text) | {
        "total": states.total(),
        "more_matches": len(with_text) > offset + limit,
        "states": dict(states) if with_states else None,
        "complaints": sum(facet["complaints"] for facet in facets) if with_states else None,
        "sources": sorted({facet["source"] for facet in facets} - {None}),
        "cost": total(facet["cost"] for facet in facets),
        "unpriced_calls": total(facet["unpriced_calls"] for facet in facets) or 0,
    }


def _newest_runs(snapshot: CachedSnapshot, asked: Row, *, with_states: bool, with_findings: bool) -> Row:
    """The same rows from the newest traces alone, and so with no totals."""
    chosen = explorer_sql("chosen").format(states=explorer_sql("unknown_states"), flagged=_NOTHING, in_session=_NOTHING)
    query = explorer_sql("page").format(chosen=chosen, mentioned=_NOTHING)
    for since_ns, trace_ids in newest(snapshot.lookup):
        # A row's time is cut to the microsecond, which an older trace may share.
        since = datetime(1970, 1, 1) + timedelta(microseconds=since_ns // 1000 + 1)
        with snapshot.listing(with_their_runs(snapshot.lookup, trace_ids)) as excerpt:
            excerpt.need("work")
            if _is_full(page := excerpt.rows(query, asked | {"since": since}), asked):
                break
    rows = {row["id"]: row for row in page}
    if with_states:
        with snapshot.judging(row["trace_id"] for row in page) as judged:
            judged.need("states")
            for state in judged.rows(explorer_sql("state_of_work"), {"ids": list(rows)}):
                rows[state["id"]] |= state
            if with_findings:
                _add_findings(judged, rows)
    return _page_of_runs(snapshot, rows, {}) | dict.fromkeys(_TOTALS) | {"more_matches": True}


def _is_full(page: list[Row], asked: Row) -> bool:
    """With one more match than the page needs, there is a next one."""
    return bool(page and page[0]["matches"] > asked["offset"] + asked["limit"])


def _add_findings(judged: CachedSnapshot | Excerpt, rows: dict[str, Row]) -> None:
    for row in rows.values():
        row["findings"] = []
    for found in judged.rows(explorer_sql("findings_of_work"), {"ids": list(rows)}):
        rows[found.pop("work_id")]["findings"].append(found)


def _page_of_runs(snapshot: CachedSnapshot, rows: dict[str, Row], with_text: dict[str, Row]) -> Row:
    for id, row in rows.items():
        row |= {"findings": row.get("findings"), "match": with_text.get(id)}
        row["problem"] = snapshot.problems.of_trace(row["trace_id"], row.pop("trace_state"))
    matches = max([row.pop("matches") for row in rows.values()], default=0)
    return {"version": snapshot.version, "matches": matches, "runs": list(rows.values())}


def _with_text(snapshot: CachedSnapshot, text: str, chosen: str, filters: Row, most: int) -> dict[str, Row]:
    """The newest rows whose content has the text. Reading content is slow, so it stops at `most`."""

    def among(ids: list[str]) -> list[Row]:
        return snapshot.rows(explorer_sql("searched").format(chosen=chosen), filters | {"ids": ids})

    def search(connection: Connection) -> dict[str, Row]:
        found = islice(runs_with(connection, text, among), most)
        return {run["run_id"]: {"span_id": run["matched_span_id"], "excerpt": run["excerpt"]} for run in found}

    return snapshot.analyse(("search", text, most, *filters.values()), search)


def findings(snapshot: CachedSnapshot, _: Parameters) -> Row:
    snapshot.need("findings")
    groups = [CoverageGroup(**row) for row in snapshot.rows(sql_file("whyspan.checking", "coverage"), {"since_ns": 0})]
    return {
        "groups": snapshot.rows(explorer_sql("finding_groups")),
        "coverage": Coverage.of(groups),
    }


def sessions(snapshot: CachedSnapshot, given: Parameters) -> Row:
    asked: Row = {"limit": given.number("limit", 100, _MAX_TREES), "offset": given.number("offset", 0, 10**9)}
    asked |= {"q": given.text("q"), "since_ns": 0}
    if given.flag("early") and not (asked["q"] or (snapshot.has("trees") and snapshot.has("findings"))):
        with suppress(TooWideError):
            return _newest_sessions(snapshot, asked)
    snapshot.need("trees")
    return _page_of_sessions(snapshot, snapshot.rows(explorer_sql("page_of_trees"), asked))


def _newest_sessions(snapshot: CachedSnapshot, asked: Row) -> Row:
    """The same rows from the newest traces alone, and so with no total."""
    for since_ns, trace_ids in newest(snapshot.lookup):
        with snapshot.listing(with_their_sessions(snapshot.lookup, trace_ids)) as excerpt:
            excerpt.need("trees")
            if _is_full(trees := excerpt.rows(explorer_sql("page_of_trees"), asked | {"since_ns": since_ns}), asked):
                break
    scopes = {scope for tree in trees for scope in tree["scopes"]}
    with snapshot.judging(traces_having(snapshot.lookup, (*SESSIONS, *TRACES), scopes)) as judged:
        return _page_of_sessions(judged, trees) | {"total": None}


def _page_of_sessions(judged: CachedSnapshot | Excerpt, trees: list[Row]) -> Row:
    judged.need("findings")
    scopes = [scope for tree in trees for scope in tree["scopes"]]
    agents = agents_of_sessions(judged.rows, scopes)
    known = {row["session_id"]: row for row in judged.rows(explorer_sql("sessions"), {"ids": scopes})}
    members: dict[str, list[Row]] = {}
    for agent in agents:
        members.setdefault(agent["session_id"], []).append(agent)
    return {
        "total": trees[0]["total"] if trees else 0,
        "matches": trees[0]["matches"] if trees else 0,
        "trees": len(trees),
        "agents": agents,
        "sessions": [known[id] | _about_session(rows) for id, rows in members.items() if id in known],
    }


def _about_session(agents: list[Row]) -> Row:
    first = agents[0]
    return {
        **{name: first[name] for name in ("depth", "label", "target")},
        "last_state": first["state"],
        "agent": next(filter(None, (row["agent"] for row in agents)), None),
        "tool_calls": sum(row["tool_calls"] for row in agents),
        "models": [model for row in agents for model in row["models"]],
    }


def queries(_: CachedSnapshot, __: Parameters) -> Row:
    return {"queries": [{"name": name, **worked._asdict()} for name, worked in worked_queries().items()]}


def sql(snapshot: CachedSnapshot, given: Parameters) -> Row:
    result = snapshot.select(given.required("query"))
    return {
        "columns": result.columns,
        "types": result.types,
        "rows": [list(map(_cell, row)) for row in result.rows],
        "truncated": result.truncated,
    }


def _cell(value: Any) -> Any:
    """What JavaScript cannot hold exactly becomes text, and long text is cut."""
    if value is None or (isinstance(value, int) and int(value) in _SAFE_INTEGERS):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    text = json.dumps(value, default=str, ensure_ascii=False) if isinstance(value, list | tuple) else str(value)
    return text if len(text) <= MAX_CELL_CHARACTERS else text[:MAX_CELL_CHARACTERS] + "…"
