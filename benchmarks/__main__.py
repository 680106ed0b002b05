"""`python -m benchmarks`: measures whyspan against its targets and its peers, and prints a table."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click

from benchmarks import application, growing, ingest, queries, stages, teams
from benchmarks.report import table
from benchmarks.workloads import requests


class Size(NamedTuple):
    small: int
    """Spans in the store that the targets call 1M."""
    large: int
    chats: int
    turns: int
    peer_steps: int
    """For MLflow. Phoenix, which is far slower, gets a fifth."""
    jaeger_steps: int
    """Enough for Badger to merge its tables along the way. It gets an eighth as many of chats."""
    session: int
    """Spans in the trace that grows."""
    session_seconds: float
    sdk_spans: int
    runs: int


SIZES = {
    "quick": Size(25_600, 102_400, 2400, 100, 2560, 25_600, 2000, 15, 1024, 10_000),
    "full": Size(1_024_000, 10_240_000, 48_000, 500, 10_240, 128_000, 20_000, 60, 10_240, 1_000_000),
}
# Each prints its own figures.
_PROGRAMS = ("accuracy", "diagnosis", "drift", "explorer", "files")


def _parts(size: Size, work: Path) -> dict[str, Callable[[], Any]]:
    def received(name: str, workload: str, spans: int) -> dict[str, Any]:
        shutil.rmtree(work / name, ignore_errors=True)
        return ingest.measure_receiver(requests(workload, spans), work / name)

    def asked(name: str) -> dict[str, float]:
        if not (work / name).exists():
            raise click.UsageError(f"queries-{name} needs the store that ingest-{name} makes; name both, or use --work")
        return queries.measure_queries(work / name)

    peers = {
        "phoenix": lambda: ingest.measure_peer("phoenix", size.peer_steps // 5, size.peer_steps // 25),
        "mlflow": lambda: ingest.measure_peer("mlflow", size.peer_steps, size.peer_steps // 5),
        "jaeger": lambda: ingest.measure_peer("jaeger", size.jaeger_steps, size.jaeger_steps // 8),
    }
    return {
        "start": application.measure_start,
        "spans": lambda: application.measure_spans(size.sdk_spans),
        "runs": lambda: application.measure_runs(size.runs),
        "parsing": lambda: {name: ingest.measure_parsing(name, size.peer_steps) for name in ("steps", "chats")},
        **peers,
        "ingest-chats": lambda: received("chats", "chats", size.chats),
        "ingest-long": lambda: received("long", str(size.turns), 4 * (2 * size.turns + 2)) | {"turns": size.turns},
        "ingest-small": lambda: received("small", "steps", size.small),
        # A shared machine's speed drifts, so the peers are measured on both sides.
        **{f"{name}-again": measure for name, measure in peers.items()},
        "ingest-growing": lambda: growing.measure_growing(size.session, size.session_seconds),
        "ingest-large": lambda: received("large", "steps", size.large),
        "queries-teams": lambda: teams.measure_teams(work / "teams", size.small),
        "queries-small": lambda: asked("small"),
        "queries-large": lambda: asked("large"),
        # Last, since it tunes this process as the receiver does its own.
        "stages": lambda: {
            name: stages.measure_stages(name, spans)
            for name, spans in (("steps", size.small // 4), ("chats", size.chats))
        },
    }


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice([*_parts(SIZES["quick"], Path()), *_PROGRAMS, "report"]))
@click.option("--size", type=click.Choice(list(SIZES)), default="full", show_default=True)
@click.option("--large", type=click.IntRange(512), metavar="SPANS", help="Another size for the large store.")
@click.option("--work", type=click.Path(path_type=Path), help="Keep stores and figures here, to add to them later.")
def main(parts: tuple[str, ...], size: str, large: int | None, work: Path | None) -> None:
    """Run the named parts, or all. `report` runs none."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each command would be timed with compiling its modules.
    with tempfile.TemporaryDirectory(prefix="whyspan-bench-") as scratch:
        directory = (work or Path(scratch)).absolute()
        directory.mkdir(parents=True, exist_ok=True)
        for name, measure in _parts(SIZES[size]._replace(large=large or SIZES[size].large), directory).items():
            if name in parts or not parts:
                click.echo(f"measuring {name}", err=True)
                (directory / f"{name}.json").write_text(json.dumps(measure()))
        click.echo(table({path.stem: json.loads(path.read_text()) for path in directory.glob("*.json")}))
        for name in _PROGRAMS:
            if name in parts or (not parts and size == "full"):
                click.echo(f"\n{name}")
                store = [str(directory / "small")] if name == "explorer" and (directory / "small").exists() else []
                if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *store]).returncode:
                    click.echo(f"{name} could not run; docs/performance.md says what it needs", err=True)


main()
