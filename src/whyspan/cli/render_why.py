"""An explanation as text: the verdict first, then the way from the cause to the symptom."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from whyspan.reports.terminal import counted, duration, plain, shorten

if TYPE_CHECKING:
    from whyspan.diagnosis.explanation import Explanation, Question, RootCause, SpanView
    from whyspan.graph.hop import Hop

SHOWN_SPANS = 20
SHOWN_NOTES = 5
_WIDTH = 110
_UNSHOWN_KINDS = ("marker", "bookkeeping")
# How a step of the path came from the one above it. Any other type of edge is shown by its name.
_EDGES = {
    "carried": "was given that output",
    "history": "had that in its prompt",
    "input": "took that as input",
    "parent": "ran inside that",
    "request": "was asked for by that",
    "result": "was given that result",
    "retry": "retried that",
    "return": "called that",
    "state": "read what that wrote",
    "trigger": "was started by that",
    "upstream": "came after that",
    "value": "holds the same value",
}
_EVIDENCE = {
    "declared": "a parent id or a link says so",
    "derived": "an id or a whole text is the same in both",
    "matched": "a value appears in both, which is no proof",
    "assumed": "the trace does not show it",
    "tested": "a replay showed it",
}


def print_explanation(explanation: "Explanation", *, everything: bool = False) -> None:
    target, causes = explanation.target, explanation.root_causes
    _print_verdict(explanation, everything)
    if question := explanation.ask_next:
        click.echo("\n" + "\n".join(question_lines(question)))
        click.echo(f"  To answer, add --right {question.span_id} or --wrong {question.span_id}. Or add --ask.")
    answers = [
        f"{each.label}  {each.span_id}: {'right' if each.right else 'wrong'}, says the {each.by}"
        for each in explanation.answers
    ]
    _print_notes("Answers", answers, everything=True)
    click.secho(f"\nAsked about: {_describe(target)}", bold=True)
    if target.error:
        click.echo(f"  {plain(target.error)}")
    if everything or not causes:
        _print_slice(explanation, everything)
    if causes and len(causes[0].path) > 1:
        _print_path(causes[0].path, explanation, everything)
    ruled_out = [f"{each.name}  {each.span_id}: {each.reason}" for each in explanation.ruled_out]
    _print_notes("Ruled out", [shorten(line, 2 * _WIDTH) for line in ruled_out], everything)
    _print_notes("Gaps in the trace", [gap.message for gap in explanation.gaps], everything)
    _print_notes("Time and cost", _time_and_cost(explanation), everything=True)
    limits = [line for line in explanation.limitations if line != explanation.summary]
    _print_notes("Limits of this answer", limits, everything=True)


def question_lines(question: "Question") -> list[str]:
    texts = [*(("it was given", text) for text in question.given), *(("it put out", text) for text in question.made)]
    title = click.style(f"Is the output of {plain(question.label)} right?", bold=True)
    focus = [("check these", ", ".join(question.values))] if question.values else []
    return [f"{title}  {question.span_id}", *(f"  {label:<14}{plain(text)}" for label, text in (*texts, *focus))]


def _print_verdict(explanation: "Explanation", everything: bool) -> None:
    causes = explanation.root_causes
    if explanation.verdict == "found":
        first, *causes = causes
        click.echo(f"{click.style('Root cause:', fg='red', bold=True)} {plain(first.headline)}  {first.span_id}")
        led_to = _consequences(first, explanation)
        _print_details(
            first, "  ", ("That led to", led_to), ("Kind of fault", first.failure_class), ("Try", first.suggestion)
        )
        title = "\nOther steps that may be at fault:"
    elif explanation.verdict == "candidates":
        title = "Cannot tell from the trace. It is one of these, the likeliest first:"
    else:
        lead = "Cannot tell." if explanation.verdict == "unknown" else "Nothing wrong was found."
        click.echo(f"{click.style(lead, bold=True)} {plain(explanation.summary)}")
        if explanation.verdict == "nothing_wrong":
            hint = f"--wrong {explanation.target.span_id}"
            click.echo(f"If the output is wrong, give the wrong part with --value TEXT, or say so with {hint}.")
        title = "\nFrom what was recorded, it may be one of these:"
    if causes:
        click.secho(title, fg="yellow", bold=True)
    for place, cause in enumerate(causes if everything else causes[:SHOWN_NOTES], 1):
        click.echo(f"  {place}. {plain(cause.headline)}  {cause.span_id}")
        _print_details(cause, "     ")
    if not everything and len(causes) > SHOWN_NOTES:
        click.echo(f"  … {len(causes) - SHOWN_NOTES:,} more (--all lists them)")


def _print_details(cause: "RootCause", indent: str, *notes: tuple[str, str]) -> None:
    width = max((len(each.label) for each in cause.excerpts), default=0)
    for each in cause.excerpts:
        click.echo(
            f"{indent}{each.label:<{width}}  {plain(each.text)}  {click.style(plain(each.place), dim=True)}".rstrip()
        )
    for label, text in notes:
        if text:
            click.echo(f"{indent}{label}: {plain(text)}")


def _consequences(cause: "RootCause", explanation: "Explanation") -> str:
    """The tools that the fault went through, and each value that came of it."""
    from whyspan.values.content import value_of

    views = {view.span_id: view for view in (explanation.target, *explanation.slice)}
    tools = {view.span_id for view in views.values() if view.kind == "tool"}
    pieces: list[str] = []
    seen = {value_of(cause.value).key}
    for hop in cause.path[1:]:
        pieces += [hop.label] if hop.span_id in tools and hop.label not in pieces[-1:] else []
        key = value_of(hop.value).key
        pieces += [shorten(hop.value, 60)] if hop.value and key not in seen else []
        seen.add(key)
    outputs = [view.result for hop in cause.path[1:] if (view := views.get(hop.span_id)) and view.result]
    if (
        outputs
        and not explanation.target.error
        and value_of(outputs[-1]).key not in seen
        and outputs[-1][0] not in "{["
    ):
        pieces.append(f'"{shorten(outputs[-1], 80)}"')
    return " → ".join(pieces if len(pieces) <= 7 else [*pieces[:3], "…", *pieces[-3:]])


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
        edge = click.style(f"  ← {_EDGES.get(hop.via, hop.via)} ({hop.evidence})", dim=True) if hop.via else ""
        click.echo(f"  {plain(hop.label or hop.name)}{f' ({facts})' if facts else ''}  {hop.span_id}{edge}")
        if hop.value and hop.value != shown:
            click.echo(f"      {shorten(hop.value, _WIDTH)}")
            shown = hop.value
    used = {hop.evidence for hop in path if hop.via}
    if key := "; ".join(f"{word}: {meaning}" for word, meaning in _EVIDENCE.items() if word in used):
        click.secho(f"  ({key})", dim=True)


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
    outcome = {"ok": None, "missing": "its span is missing"}.get(view.outcome, view.outcome)
    facts = filter(None, (view.service, outcome, duration(view.duration_ms), _money(view.cost)))
    return f"{plain(view.tool or view.name)} ({plain(', '.join(facts))})  {view.span_id}"
