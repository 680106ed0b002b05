"""The two questions: is any chain broken, and why did this happen?"""

from datetime import datetime
from typing import Unpack

from whyspan.analysis.check import Report, run_check
from whyspan.analysis.explanation import Explanation
from whyspan.analysis.targets import find_target
from whyspan.analysis.why import explain
from whyspan.api.connect import Location, Options, connect, open_snapshot


def check(store: Location | None = None, *, since: datetime | None = None, **options: Unpack[Options]) -> Report:
    """Findings and coverage. Takes the options of `connect`."""
    with connect(store, **options) as connection:
        return run_check(connection, since)


def why(
    id: str | None = None, store: Location | None = None, *, value: str | None = None, **options: Unpack[Options]
) -> Explanation:
    """Explain a span, trace or run; by default, the latest failure. Takes the options of `connect`."""
    with open_snapshot(store, options, findings=False).connection as connection:
        return explain(connection, find_target(connection, id), value)
