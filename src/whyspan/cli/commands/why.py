import sys
from contextlib import redirect_stdout
from typing import Any, cast

import click

from whyspan.cli import engines
from whyspan.cli.opinions import ask_opinions, opinion_options, print_opinions
from whyspan.cli.options import json_option, source_options
from whyspan.cli.render_replay import load_option
from whyspan.cli.render_why import print_explanation
from whyspan.cli.terminal import plain, print_json
from whyspan.contract.plain_data import jsonable

_DRAWN = ("html", "markdown", "mermaid", "dot")
_FORMATS = ("text", "json", *_DRAWN, "retry-note")


@click.command("why")
@click.argument("id", required=False)
@click.option("--value", metavar="TEXT", help="Trace this text in the span's output back to where it entered.")
@source_options
@engines.clickhouse_options
@click.option("--all", "everything", is_flag=True, help="List the whole chain.")
@load_option
@opinion_options
@click.option("--format", "form", type=click.Choice(_FORMATS), default="text", show_default=True)
@json_option
def command(form: str, as_json: bool, everything: bool, narrate: bool, judge: bool, **options: Any) -> None:
    """Explain a span, trace or run.

    ID may be a unique prefix, or TRACE:SPAN. Without it, the latest failure is explained.
    """
    from whyspan.analysis.retry_note import retry_note
    from whyspan.api.questions import why

    if form not in ("text", "json") and (as_json or narrate or judge):
        raise click.UsageError(f"--format {form} cannot go with --json, --narrate or --judge")
    if narrate or judge:
        from whyspan.api.assist.client import required_endpoint

        required_endpoint()
    limitations = engines.fetch_for_why(options)
    # A decision that is replayed may print, and that must not end up in the answer.
    aside = redirect_stdout(sys.stderr)
    if form in _DRAWN:
        with aside:
            document = _drawn(form, limitations, **options)
        click.echo(document)
        return
    with aside:
        explanation = why(**options)
    explanation.limitations.extend(limitations)
    if form == "retry-note":
        click.echo("\n".join(map(plain, retry_note(explanation).splitlines())))
    elif as_json or form == "json":
        print_json(jsonable(explanation) | jsonable(ask_opinions(explanation, narrate=narrate, judge=judge)))
    else:
        print_explanation(explanation, everything=everything)
        for replay in explanation.replays:
            click.echo(f"\nReplay of {plain(replay.name)}: {plain(replay.diagnosis)}")
        print_opinions(ask_opinions(explanation, narrate=narrate, judge=judge))


def _drawn(
    form: str, limitations: list[str], id: str | None, value: str | None, store: str | None, **options: Any
) -> str:
    from whyspan.api.connect import Options, open_snapshot
    from whyspan.api.picture.scene import explain_scene
    from whyspan.cli.reports import diagrams, markdown

    load = options.pop("load")
    with open_snapshot(store, cast(Options, options), findings=False).connection as connection:
        scene = explain_scene(connection, id, value, load)
    scene.explanation.limitations.extend(limitations)
    if form == "html":
        from whyspan.cli.reports.page import page

        return page(scene, value)
    return {"markdown": markdown.markdown, "mermaid": diagrams.mermaid, "dot": diagrams.dot}[form](scene)
