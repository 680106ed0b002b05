from typing import Any

import click

from whyspan.cli.options import json_option, source_options
from whyspan.cli.render_why import print_explanation
from whyspan.cli.terminal import print_json


@click.command("why")
@click.argument("id", required=False)
@click.option("--value", metavar="TEXT", help="Trace this text in the span's output back to where it entered.")
@source_options
@click.option("--all", "everything", is_flag=True, help="List the whole chain.")
@json_option
def command(as_json: bool, everything: bool, **options: Any) -> None:
    """Explain a span, trace or run.

    ID may be a unique prefix, or TRACE:SPAN. Without it, the latest failure is explained.
    """
    from whyspan.api.questions import why

    explanation = why(**options)
    if as_json:
        print_json(explanation)
    else:
        print_explanation(explanation, everything=everything)
