"""An explanation as text, read like a traceback: the earliest cause first, the target last."""

from typing import TYPE_CHECKING

import click

from whyspan.cli.terminal import counted, duration, plain

if TYPE_CHECKING:
    from whyspan.analysis.explanation import Explanation, SpanView

SHOWN_SPANS = 40
_UNSHOWN_KINDS = ("marker", "bookkeeping")


def print_explanation(explanation: "Explanation", *, everything: bool = False) -> None:
    click.secho(f"Why: {_describe(explanation.target)}\n", bold=True)
    _print_chain(explanation, everything)
    for cause in explanation.root_causes:
        click.echo(f"{click.style('Root cause:', fg='red', bold=True)} {plain(cause.name)}  {cause.span_id}")
        click.echo(f"  {plain(cause.reason)} ({cause.evidence})")
        if len(cause.path) > 1:
            click.echo("  " + " → ".join(plain(hop.name) for hop in cause.path[:SHOWN_SPANS]))
    if not explanation.root_causes:
        click.echo("No root cause: no failure reached this span.")
    for title, lines in (("Gaps", [gap.message for gap in explanation.gaps]), ("Limits", explanation.limitations)):
        if lines:
            click.secho(f"\n{title}", bold=True)
            click.echo("\n".join(f"  {plain(line)}" for line in lines))


def _print_chain(explanation: "Explanation", everything: bool) -> None:
    spans = [view for view in explanation.slice if view.kind not in _UNSHOWN_KINDS]
    shown = spans if everything else spans[:SHOWN_SPANS]
    traces = {view.trace_id for view in (explanation.target, *spans)}
    click.echo(f"Chain ({counted(len(spans), 'span')} upstream, in {counted(len(traces), 'trace')}; earliest first)")
    if len(shown) < len(spans):
        click.echo(f"  … {len(spans) - len(shown):,} further upstream (--all lists them)")
    for view in [*sorted(shown, key=lambda view: (view.start_ns or 0, -view.depth)), explanation.target]:
        click.echo(f"  {_describe(view)}")
        if detail := view.error or view.result:
            click.echo(f"      {plain(detail)}")
    click.echo()


def _describe(view: "SpanView") -> str:
    facts = filter(None, (view.service, view.outcome if view.outcome != "ok" else None, duration(view.duration_ms)))
    return f"{plain(view.name)} ({plain(', '.join(facts))})  {view.span_id}"
