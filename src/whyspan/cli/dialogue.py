"""`why --ask`. The dialogue is on standard error, so that the answer can go to a file."""

from typing import TYPE_CHECKING

import click

from whyspan.cli.render_why import question_lines

if TYPE_CHECKING:
    from whyspan.diagnosis.explain import Answers
    from whyspan.diagnosis.tested import TestedExplanation
    from whyspan.diagnosis.why import WhyQuery

_REPLIES = {"y": True, "yes": True, "n": False, "no": False, "s": None, "skip": None}


def ask_user(
    query: "WhyQuery", explanation: "TestedExplanation", answers: "Answers"
) -> tuple["TestedExplanation", "Answers"]:
    from whyspan.otlp.span import SpanKey

    while question := explanation.ask_next:
        click.echo("\n".join(question_lines(question)), err=True)
        choices = click.Choice([*_REPLIES, "q", "quit"], case_sensitive=False)
        try:
            reply = click.prompt("[y]es, [n]o, [s]kip or [q]uit", type=choices, show_choices=False, err=True)
        except click.Abort:  # The answers so far still count.
            reply = "quit"
        click.echo(err=True)
        if reply not in _REPLIES:
            break
        answers = {**answers, SpanKey(question.trace_id, question.span_id): _REPLIES[reply]}
        explanation = query.answer(answers)
    return explanation, answers
