"""A report as text."""

from itertools import groupby
from typing import TYPE_CHECKING

import click

from whyspan.contract.findings import ERROR, Finding
from whyspan.reports.terminal import counted, plain, print_table, shorten

if TYPE_CHECKING:
    from whyspan.checking.report import Coverage, Report

SHOWN_PER_CODE = 5


def print_report(report: "Report", *, everything: bool = False) -> None:
    for _, group in groupby(report.findings, key=lambda finding: (finding.level, finding.code)):
        _print_group(list(group), everything)
    _print_coverage(report.coverage)
    errors = len(report.errors)
    summary = f"{counted(errors, 'error')}, {counted(len(report.findings) - errors, 'warning')}."
    click.secho(summary if report.findings else "No findings.", bold=True)
    if not_run := getattr(report, "not_run", None):
        click.secho(f"Rules that were not run: {plain('; '.join(map(str, not_run)))}.", bold=True)


def _print_group(findings: list[Finding], everything: bool) -> None:
    first = findings[0]
    sessions = {finding.session_id for finding in findings} - {None}
    extent = f"{len(findings):,}" + (f" in {len(sessions):,} sessions" if len(sessions) > 1 else "")
    level = click.style(first.level, fg="red" if first.level == ERROR else "yellow", bold=True)
    click.echo(f"{level} {click.style(plain(first.code), bold=True)} ({extent})")
    shown = findings if everything else findings[:SHOWN_PER_CODE]
    for finding in shown:
        click.echo(
            f"  {shorten(finding.message, 300)}"
            + (click.style(f"  {plain(finding.span_id)}", dim=True) if finding.span_id else "")
        )
    if len(shown) < len(findings):
        click.echo(f"  and {len(findings) - len(shown):,} more (--all lists them)")
    click.echo(f"  fix: {plain(first.fix)}\n")


def _print_coverage(coverage: "Coverage") -> None:
    if coverage.share is None:
        click.echo("Coverage: there are no model or tool calls.\n")
        return
    # Rounded down, so that 100% means all.
    share = 100 * coverage.in_runs // coverage.calls
    click.echo(f"Coverage: {coverage.in_runs:,} of {coverage.calls:,} model and tool calls belong to a run ({share}%).")
    rows = [
        (
            group.service,
            (group.source or ("(unknown)" if group.in_runs else "(no run)"))
            + (" (no queue)" if group.without_queue else ""),
            group.calls,
            group.in_runs,
        )
        for group in coverage.groups
    ]
    print_table(("service", "source", "calls", "in runs"), rows, indent="  ")
    click.echo()
