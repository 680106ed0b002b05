"""`why --narrate` and `why --judge`."""

from typing import TYPE_CHECKING, Any

import click

from whyspan.cli.options import stacked
from whyspan.cli.terminal import plain

if TYPE_CHECKING:
    from whyspan.analysis.explanation import Explanation

opinion_options = stacked(
    click.option("--narrate", is_flag=True, help="Add a model's account. Needs WHYSPAN_MODEL_URL and WHYSPAN_MODEL."),
    click.option("--judge", is_flag=True, help="Add that model's ranking of the steps, as opinion."),
)


def ask_opinions(explanation: "Explanation", *, narrate: bool, judge: bool) -> dict[str, Any]:
    """What was asked for, under the keys that `--json` adds."""
    if not narrate and not judge:
        return {}
    from whyspan.api.assist import client, opinions

    endpoint = client.required_endpoint()
    asked = {"narration": narrate and opinions.narrate, "judgement": judge and opinions.judge}
    return {key: ask(explanation, endpoint) for key, ask in asked.items() if callable(ask)}


def print_opinions(opinions: dict[str, Any]) -> None:
    for key, opinion in opinions.items():
        click.secho(f"\n{key.capitalize()} by the model {plain(opinion.model)} (opinion, not evidence)", bold=True)
        lines = (getattr(opinion, "text", None) or "").splitlines()
        for place, step in enumerate(getattr(opinion, "ranking", ()), 1):
            lines.append(f"{place}. {step.name}  {step.span_id}: {step.reason}")
        # The bar keeps the model's words from passing for whyspan's.
        for line in lines:
            click.echo(f"  | {plain(line)}")
        if opinion.note:
            click.echo(f"  {plain(opinion.note)}")
