from typing import Any, cast

import click

from whyspan.cli.options import finding_options, source_options


@click.command("mcp")
@source_options
@finding_options
def command(store: str | None, **options: Any) -> None:
    """Offer check, why and sql to a coding agent, over MCP."""
    from whyspan.api.connect import Options
    from whyspan.server.mcp import serve_mcp

    serve_mcp(store, cast(Options, options))
