"""The `whyspan` command."""

import logging
import sys
from importlib import import_module
from pkgutil import iter_modules

import click

from whyspan.cli import commands, process
from whyspan.contract.errors import WhyspanError, first_line
from whyspan.contract.settings import SETTINGS_FILE, read_settings_file
from whyspan.reports.terminal import plain

# Each is `command` in its module of whyspan.cli.commands, which imports what is heavy only when it runs.
COMMANDS = {module.name.replace("importing", "import"): module.name for module in iter_modules(commands.__path__)}
TASKS = {
    "Get traces in": ("demo", "serve", "import", "install", "doctor"),
    "Find what went wrong": ("problems", "runs", "check", "mark"),
    "Explain it": ("why", "provenance", "compare", "replay", "state"),
    "Put it right": ("impact", "rollback", "lessons"),
    "Use the data elsewhere": ("sql", "mcp", "export"),
    "Keep the store": ("compact", "prune", "forget"),
}
USAGE_ERROR = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"whyspan.cli.commands.{COMMANDS[cmd_name]}").command if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for task, names in TASKS.items():
            found = ((name, command) for name in names if (command := self.get_command(ctx, name)))
            with formatter.section(task):
                formatter.write_dl([(name.ljust(width), command.get_short_help_str(80)) for name, command in found])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="whyspan", prog_name="whyspan")
@click.pass_context
def whyspan(context: click.Context) -> None:
    """Find out why an agent did what it did, and where the chain is broken."""
    name = context.invoked_subcommand or ""
    if (settings := read_settings_file()) and (command := whyspan.get_command(context, name)):
        context.default_map = {name: _defaults(command, settings)}


def _defaults(command: click.Command, settings: dict[str, object]) -> dict[str | None, object]:
    """An option is a setting if it has a `WHYSPAN_*` variable. The file uses the same name in lower case."""
    defaults: dict[str | None, object] = {}
    for option in command.params:
        key = str(option.envvar).removeprefix("WHYSPAN_").lower()
        if option.envvar and key in settings:
            value = settings[key]
            if isinstance(value, dict) or (isinstance(value, list) and not option.multiple):
                raise WhyspanError(f"{key} in {SETTINGS_FILE} must be a single value")
            defaults[option.name] = [value] if option.multiple and not isinstance(value, list) else value
    return defaults


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(f"whyspan: {plain(record.getMessage().removeprefix('whyspan: '))}", err=True)


def run_command(arguments: list[str] | None = None) -> int:
    """Run one command line, and return its exit status."""
    logger, handler = logging.getLogger("whyspan"), _Warnings(logging.WARNING)
    logger.addHandler(handler)
    try:
        return int(whyspan.main(arguments, prog_name="whyspan", standalone_mode=False) or 0)
    except click.ClickException as error:
        message = error.format_message()
        click.echo(message if message.startswith("Usage:") else f"whyspan: {plain(message)}", err=True)
    except click.Abort:
        return 130
    except Exception as error:
        if not _is_bad_input(error):
            raise
        click.echo(f"whyspan: {plain(first_line(error))}", err=True)
    finally:
        logger.removeHandler(handler)
    return USAGE_ERROR


def _is_bad_input(error: Exception) -> bool:
    duckdb = sys.modules.get("duckdb")
    return isinstance(error, WhyspanError | OSError | UnicodeError) or bool(duckdb and isinstance(error, duckdb.Error))


def main() -> None:
    process.prepare()
    process.leave(run_command())
