"""A replay as text: the diagnosis first, then what it rests on."""

from typing import TYPE_CHECKING

import click

from whyspan.contract.company import expect_company
from whyspan.reports.terminal import plain, print_table, shorten

if TYPE_CHECKING:
    from whyspan.replaying.report import Port, Replay

SHOWN_PORTS = 20


def _to_load(_: click.Context, __: click.Parameter, modules: tuple[str, ...]) -> tuple[str, ...]:
    if modules:
        expect_company()
    return modules


load_option = click.option(
    "--load",
    multiple=True,
    metavar="MODULE",
    callback=_to_load,
    help="A module or .py file whose code may be imported and run.",
)


def print_replay(replay: "Replay", indent: str = "") -> None:
    click.secho(f"{indent}Replay: {plain(replay.name)} gave {plain(replay.outcome)}  {replay.span_id}", bold=True)
    click.echo(f"{indent}  {plain(replay.diagnosis)}\n")
    if replay.reproduced and replay.ports:
        ports = sorted(replay.ports, key=lambda port: -abs(port.shapley or 0))
        columns = ("port", "value", "baseline", "baseline from", "needed", "unlike passing", "Shapley")
        print_table(columns, list(map(_row, ports[:SHOWN_PORTS])), indent=f"{indent}  ")
        if len(ports) > SHOWN_PORTS:
            click.echo(f"{indent}  … {len(ports) - SHOWN_PORTS} more (--json lists them)")
        click.echo()
    causes = [f"{cause.name}  {cause.span_id}: {cause.reason} ({cause.evidence})" for cause in replay.causes]
    sections = {"Evidence": replay.evidence, "Causes": [] if indent else causes, "Limitations": replay.limitations}
    for title, lines in sections.items():
        if lines:
            click.secho(f"{indent}{title}", bold=True)
            click.echo("".join(f"{indent}  {plain(line)}\n" for line in lines))
    for earlier in replay.upstream:
        print_replay(earlier, f"{indent}  ")


def _row(port: "Port") -> list[str]:
    shapley = "" if port.shapley is None else f"{port.shapley:.3f}"
    if port.interval:
        shapley += f" ± {(port.interval[1] - port.interval[0]) / 2:.3f}"
    needed, unlike = ({True: "yes", False: "no", None: ""}[flag] for flag in (port.needed, port.unlike_passing))
    values = (shorten(text or "", 28) for text in (port.value, port.baseline))
    return [port.name, *values, port.baseline_from or "", needed, unlike, shapley]
