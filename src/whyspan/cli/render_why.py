"""An explanation as text, read like a traceback: the earliest cause first, the target last, then the diagnosis."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from whyspan.cli.terminal import counted, duration, plain, shorten

if TYPE_CHECKING:
    from whyspan.analysis.explanation import Explanation, Hop, RootCause, SpanView

SHOWN_SPANS = 20
SHOWN_NOTES = 5
_WIDTH = 110
_UNSHOWN_KINDS = ("marker", "bookkeeping")


def print_explanation(explanation: "Explanation", *, everything: bool = False) -> None:
    target, causes = explanation.target, explanation.root_causes
    click.secho(f"Why: {_describe(target)}", bold=True)
    if target.error:
        click.echo(f"  {plain(target.error)}")
    if everything or not causes:
        _print_slice(explanation, everything)
    if causes and len(causes[0].path) > 1:
        _print_path(causes[0].path, explanation, everything)
    click.echo()
    for place, cause in enumerate(causes if everything else causes[:SHOWN_NOTES]):
        _print_cause(cause, "Root cause:" if place == 0 else "Equally likely:" if _ties(causes[: place + 1]) else "Or:")
    if not causes:
        click.echo("No root cause: no failure reached this span.")
    ruled_out = [f"{each.name}  {each.span_id}: {each.reason}" for each in explanation.ruled_out]
    _print_notes("Ruled out", [shorten(line, 2 * _WIDTH) for line in ruled_out], everything)
    _print_notes("Gaps", [gap.message for gap in explanation.gaps], everything)
    _print_notes("Time and cost", _time_and_cost(explanation), everything=True)
    _print_notes("Limits", explanation.limitations, everything=True)


def _ties(causes: Sequence["RootCause"]) -> bool:
    return all(cause.tied for cause in causes)


def _print_cause(cause: "RootCause", title: str) -> None:
    colour = "red" if title != "Or:" else "yellow"
    click.echo(f"{click.style(title, fg=colour, bold=True)} {plain(cause.name)}  {cause.span_id}")
    click.echo(f"  {plain(cause.reason)} ({cause.evidence}{', weak' * (cause.confidence == 'weak')})")
    if title == "Root cause:":
        for label, advice in (("Class", cause.failure_class), ("Try", cause.suggestion)):
            if advice:
                click.echo(f"  {label}: {plain(advice)}")


def _print_path(path: Sequence["Hop"], explanation: "Explanation", everything: bool) -> None:
    traces = counted(len({hop.trace_id for hop in path}), "trace")
    click.secho(
        f"\nPath ({len(path):,} of {len(explanation.slice) + 1:,} spans, in {traces}; earliest first)", bold=True
    )
    half = SHOWN_SPANS // 2
    shown = None
    for place, hop in enumerate(path):
        if not everything and half <= place < len(path) - half:
            if place == half:
                click.echo(f"  … {len(path) - 2 * half:,} more (--all lists them)")
            continue
        facts = ", ".join(filter(None, (duration(hop.duration_ms), _money(hop.cost))))
        edge = click.style(f"  ← {hop.via}, {hop.evidence}", dim=True) if hop.via else ""
        click.echo(f"  {plain(hop.name)}{f' ({facts})' if facts else ''}  {hop.span_id}{edge}")
        if hop.value and hop.value != shown:
            click.echo(f"      {shorten(hop.value, _WIDTH)}")
            shown = hop.value


def _print_slice(explanation: "Explanation", everything: bool) -> None:
    spans = [view for view in explanation.slice if view.kind not in _UNSHOWN_KINDS]
    telling = [view for view in spans if view.kind != "other" or view.result or view.error]
    shown = spans if everything or len(spans) <= SHOWN_SPANS else (telling or spans)[:SHOWN_SPANS]
    traces = counted(len({view.trace_id for view in (explanation.target, *spans)}), "trace")
    click.secho(f"\nChain ({counted(len(spans), 'span')} upstream, in {traces}; earliest first)", bold=True)
    if len(shown) < len(spans):
        click.echo(f"  … {len(spans) - len(shown):,} more (--all lists them)")
    for view in [*sorted(shown, key=lambda view: (view.start_ns or 0, -view.depth)), explanation.target]:
        click.echo(f"  {_describe(view)}")
        if detail := view.error or view.result:
            click.echo(f"      {shorten(detail, _WIDTH)}")


def _print_notes(title: str, lines: Sequence[str], everything: bool) -> None:
    if lines:
        click.secho(f"\n{title}", bold=True)
        click.echo("\n".join(f"  {plain(line)}" for line in (lines if everything else lines[:SHOWN_NOTES])))
        if not everything and len(lines) > SHOWN_NOTES:
            click.echo(f"  … {len(lines) - SHOWN_NOTES:,} more (--all lists them)")


def _time_and_cost(explanation: "Explanation") -> list[str]:
    totals = explanation.totals
    tokens = (totals.input_tokens or 0) + (totals.output_tokens or 0)
    is_estimate = any(view.cost_source == "estimated" for view in (explanation.target, *explanation.slice))
    facts = (
        duration(totals.elapsed_ms),
        tokens and counted(tokens, "token"),
        _money(totals.cost) + " (estimated)" * is_estimate,
        totals.unpriced_calls and f"{counted(totals.unpriced_calls, 'model call')} of unknown cost",
    )
    slowest = sorted(explanation.critical_path, key=lambda span: -span.own_ms)[:3]
    waits = ", ".join(f"{shorten(span.name, 40)} {duration(span.own_ms)}" for span in slowest if span.own_ms >= 1)
    lines = (", ".join(str(fact) for fact in facts if fact), waits and f"Longest on the critical path: {waits}")
    return [line for line in lines if line]


def _money(cost: float | None) -> str:
    return "" if cost is None else f"${cost:,.2f}" if cost >= 0.1 else f"${cost:.5f}"


def _describe(view: "SpanView") -> str:
    outcome = view.outcome if view.outcome != "ok" else None
    facts = filter(None, (view.service, outcome, duration(view.duration_ms), _money(view.cost)))
    return f"{plain(view.name)} ({plain(', '.join(facts))})  {view.span_id}"
