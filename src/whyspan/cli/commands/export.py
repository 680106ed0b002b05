import os
from typing import Any

import click

from whyspan.cli.options import finding_options, source_options
from whyspan.cli.terminal import plain


@click.command("export")
@click.argument("file")
@source_options
@finding_options
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
def command(file: str, force: bool, **options: Any) -> None:
    """Write FILE.duckdb: the views and macros, for the stock DuckDB shell."""
    from whyspan.api.connect import connect
    from whyspan.api.exporting import export_database

    if not file.endswith((".duckdb", ".db")):
        raise click.UsageError(f"cannot tell the format of {file}; end its name with .duckdb")
    if os.path.exists(file) and not force:
        raise click.UsageError(f"{file} exists; --force replaces it")
    with connect(**options) as connection:
        export_database(connection, file)
    click.echo(f"Wrote {plain(file)}.")
