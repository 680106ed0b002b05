"""Is any chain broken, and how much of the work is under the contract?"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from whyspan.contract.findings import ERROR, Finding
from whyspan.findings.policy import nanoseconds
from whyspan.findings.surroundings import finding_tables
from whyspan.index.lookup import Lookup, narrowed
from whyspan.index.stretches import TooWideError, traces_since
from whyspan.store.database import Connection, fetch_rows, sql_file


@dataclass(frozen=True, slots=True)
class CoverageGroup:
    service: str
    source: str | None
    """None for the calls that are under no run."""
    calls: int
    in_runs: int
    without_queue: int
    """Calls in runs whose runtime has no queue for their source."""


@dataclass(frozen=True, slots=True)
class Coverage:
    """The model and tool calls that belong to a run."""

    calls: int
    in_runs: int
    share: float | None
    groups: list[CoverageGroup]

    @classmethod
    def of(cls, groups: list[CoverageGroup]) -> "Coverage":
        calls, in_runs = sum(group.calls for group in groups), sum(group.in_runs for group in groups)
        return cls(calls, in_runs, in_runs / calls if calls else None, groups)


@dataclass(frozen=True, slots=True)
class Report:
    findings: list[Finding]
    coverage: Coverage

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.level == ERROR]


def check_since(connection: Connection, since: datetime) -> Report:
    """What `run_check` says. A finding takes its time from a span, so only the traces with one so late are judged."""
    with suppress(TooWideError):
        recent = traces_since(Lookup.of(connection), nanoseconds(since))
        with narrowed(connection, finding_tables(connection, recent)) as cursor:
            return run_check(cursor, since)
    return run_check(connection, since)


def run_check(connection: Connection, since: datetime | None = None) -> Report:
    connection.execute(sql_file("whyspan.query", "hold_attempts"))
    window = {"since_ns": nanoseconds(since) if since else 0}
    findings = [Finding(**row) for row in fetch_rows(connection, sql_file("whyspan.checking", "check"), window)]
    groups = [CoverageGroup(**row) for row in fetch_rows(connection, sql_file("whyspan.checking", "coverage"), window)]
    return Report(findings, Coverage.of(groups))
