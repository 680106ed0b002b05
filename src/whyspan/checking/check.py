"""Is any chain broken?"""

from dataclasses import replace
from datetime import datetime
from typing import Unpack

from whyspan.checking.content import check_content
from whyspan.checking.report import Report, check_since, run_check
from whyspan.query.connect import Location, Options, connect


def check(
    store: Location | None = None, *, since: datetime | None = None, content: bool = False, **options: Unpack[Options]
) -> Report:
    """Report broken chains, and how many model and tool calls belong to a run.

    `store` and `options` are as for `connect`. `since` leaves out what came before that time.
    With `content`, each step's output is compared with its input too, to find faults that raise no error.

    >>> for finding in whyspan.check(final=True, content=True).errors:
    ...     print(finding.message)
    """
    with connect(store, **options) as connection:
        report = check_since(connection, since) if since else run_check(connection)
        silent = check_content(connection, since, options.get("ignore", ())) if content else []
        return replace(report, findings=[*silent, *report.findings])
