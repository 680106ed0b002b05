from typing import Any, cast

import click

from whyspan.cli.options import json_option, source_options
from whyspan.cli.render_why import print_explanation
from whyspan.cli.terminal import print_json

DRAWN_FORMATS = ("html", "markdown", "mermaid", "dot")


@click.command("why")
@click.argument("id", required=False)
@click.option("--value", metavar="TEXT", help="Trace this text in the span's output back to where it entered.")
@source_options
@click.option("--all", "everything", is_flag=True, help="List the whole chain.")
@click.option(
    "--format", "form", type=click.Choice(["text", "json", *DRAWN_FORMATS]), default="text", show_default=True
)
@json_option
def command(form: str, as_json: bool, everything: bool, **options: Any) -> None:
    """Explain a span, trace or run.

    ID may be a unique prefix, or TRACE:SPAN. Without it, the latest failure is explained.
    """
    from whyspan.api.questions import why

    if as_json and form not in ("text", "json"):
        raise click.UsageError(f"--json and --format {form} exclude each other")
    if form in DRAWN_FORMATS:
        click.echo(_drawn(form, **options))
        return
    explanation = why(**options)
    if as_json or form == "json":
        print_json(explanation)
    else:
        print_explanation(explanation, everything=everything)


def _drawn(form: str, id: str | None, value: str | None, store: str | None, **options: Any) -> str:
    from whyspan.api.connect import Options, open_snapshot
    from whyspan.api.picture.scene import explain_scene
    from whyspan.cli.reports import diagrams, markdown

    with open_snapshot(store, cast(Options, options), findings=False).connection as connection:
        scene = explain_scene(connection, id, value)
    if form == "html":
        from whyspan.cli.reports.page import page

        return page(scene, value)
    return {"markdown": markdown.markdown, "mermaid": diagrams.mermaid, "dot": diagrams.dot}[form](scene)
