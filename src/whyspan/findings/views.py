"""The views that judge a snapshot: runs, sessions, findings and traces.

A rule is a query in sql/rules/ with the columns code, trace_id, span_id, run_id, session_id, service, time_ns and
message. It may also give level, and sampling_explains: true where losing a whole trace could cause the finding,
and absent_trace_id: the trace that lacks a span, if that is not the finding's own.
The rows of other traces that a rule reads must be among those that surroundings.py gathers.
"""

import time
from collections.abc import Sequence
from importlib import resources
from typing import NamedTuple
from urllib.parse import urlsplit

import orjson

from whyspan.contract.errors import WhyspanError
from whyspan.contract.findings import CATALOGUE, is_content_check
from whyspan.findings.policy import Policy, nanoseconds
from whyspan.findings.user_rules import load_rule
from whyspan.graph.cycles import find_cycles, link_arc
from whyspan.graph.tables import to_arrow
from whyspan.otlp.span import SpanKey
from whyspan.store.database import Connection, create_list, create_table, create_views, define, sql_file

_LIFECYCLE_RULES = ("calls", "damage", "lifecycle", "missing_spans", "notes", "sessions")


class _Settings(NamedTuple):
    as_of_ns: int
    final: bool
    timeout: float
    grace: float
    require_contract: bool
    sampled: bool
    has_own_rules: bool
    """Rules that may read any row of the store."""


class _CatalogueRow(NamedTuple):
    code: str
    level: str
    meaning: str
    fix: str


def create_run_views(connection: Connection, policy: Policy) -> None:
    as_of = nanoseconds(policy.as_of) if policy.as_of else time.time_ns()
    judged_by = (policy.require_contract, policy.sampled, bool(policy.rules) or policy.drift)
    settings = _Settings(as_of, policy.final, policy.timeout, policy.grace, *judged_by)
    create_table(connection, "_settings", to_arrow(_Settings, [settings]))
    define(connection, sql_file("whyspan.findings", "runs"))


def create_findings_view(connection: Connection, policy: Policy) -> None:
    own = [load_rule(connection, path, number) for number, path in enumerate(policy.rules)]
    catalogue = CATALOGUE | {rule.code: rule.entry for rule in own}
    if unknown := [code for code in policy.ignore if code not in catalogue and not is_content_check(code)]:
        raise WhyspanError(f"{unknown[0]!r} is not a finding's code; the codes are {', '.join(catalogue)}")
    rows = [(code, *entry) for code, entry in catalogue.items()]
    create_table(connection, "_catalogue", to_arrow(_CatalogueRow, rows))
    create_list(connection, "_ignored", "code", policy.ignore)
    create_list(connection, "_expected_sessions", "session_id", sorted(set(policy.expect_sessions)))
    create_list(connection, "_proxy_hosts", "host", list(map(_host, policy.proxy_hosts)))
    connection.create_function("_crossing_cycles", _crossing_cycles, ["VARCHAR"], "VARCHAR")
    files = sorted((resources.files("whyspan.findings") / "sql" / "rules").iterdir(), key=lambda file: file.name)
    queries = [file.read_text("utf-8") for file in files if file.name.endswith(".sql")] + [rule.query for rule in own]
    if policy.drift:
        from whyspan.findings.drift import drift_rule

        queries.append(drift_rule(connection))
    lifecycle = findings_of([sql_file("whyspan.findings", f"rules/{name}") for name in _LIFECYCLE_RULES])
    views = sql_file("whyspan.findings", "finding_views").format(findings=findings_of(queries), lifecycle=lifecycle)
    (create_views if own or policy.drift else define)(connection, views)
    define(connection, sql_file("whyspan.findings", "traces"))


def findings_of(rules: Sequence[str]) -> str:
    """A query with the columns of `findings`."""
    united = " UNION ALL BY NAME ".join(f"(\n{query}\n)" for query in rules)
    return sql_file("whyspan.findings", "findings").format(rules=united)


def _host(given: str) -> str:
    """People give a proxy as a host, a host and port, or a base URL."""
    try:
        parts = urlsplit(given if "//" in given else f"//{given}")
        return f"{parts.hostname}:{parts.port}" if parts.port else str(parts.hostname)
    except ValueError as error:
        raise WhyspanError(f"{given!r} is not a proxy host: {error}") from error


def _crossing_cycles(arcs: str) -> str:
    knots = find_cycles(
        link_arc(
            SpanKey(arc["cause_trace_id"], arc["cause_span_id"]),
            arc["cause_point"],
            SpanKey(arc["trace_id"], arc["span_id"]),
            arc["effect_point"],
        )
        for arc in orjson.loads(arcs)
    )
    found = [{**knot[0]._asdict(), "spans": len(knot), "traces": len({key.trace_id for key in knot})} for knot in knots]
    return orjson.dumps([knot for knot in found if knot["traces"] != 1]).decode()
