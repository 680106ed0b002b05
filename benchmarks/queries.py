"""Questions to a store of the "steps" workload. Times are medians by the wall clock, with a warm page cache."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import whyspan
from benchmarks.servers import WHYSPAN
from whyspan.explorer import listings
from whyspan.explorer.parameters import Parameters
from whyspan.explorer.snapshots import MAX_CELL_CHARACTERS, SnapshotCache
from whyspan.query.console import Console

_TARGETS = 7
_CHECKS = 3
# `--since` goes back so far in a store of any size.
_RECENT_RUNS = 200


def measure_queries(store: Path) -> dict[str, float]:
    with whyspan.connect(store) as connection:
        failed = connection.sql("SELECT span_id, run_id FROM steps WHERE kind = 'run' AND outcome = 'failed'")
        spans, runs = zip(*failed.order("hash(span_id)").limit(_TARGETS).fetchall(), strict=True)
        # A slice downstream begins at the first step of each failed run.
        first = "SELECT arg_min(span_id, start_time) FROM steps WHERE list_contains(?, run_id) GROUP BY run_id"
        sources = [span for (span,) in connection.execute(first, [runs]).fetchall()]
        starts = connection.sql("SELECT start_time FROM steps WHERE kind = 'run'").order("start_time DESC")
        [*_, (since,)] = starts.limit(_RECENT_RUNS).fetchall()
        whyspan.why(spans[0], store)
        figures = {
            "causes": _median(lambda span: connection.execute("FROM causes(?)", [span]).fetchall(), spans),
            "effects": _median(lambda span: connection.execute("FROM effects(?)", [span]).fetchall(), sources),
            "connect": _median(lambda _: whyspan.connect(store).close(), spans),
            "why": _median(lambda span: whyspan.why(span, store), spans),
            "why_by_run": _median(lambda run: whyspan.why(run, store), runs),
            "why_latest": _median(lambda _: whyspan.why(None, store), spans),
            "check_since": _median(lambda _: whyspan.check(store, since=since), spans),
        }
    figures |= _measure_console(store, causes=spans, effects=sources) | _measure_lists(store)
    recent = ("--since", since.isoformat() + "Z", "--store", str(store))
    peaks: list[float] = []
    return figures | {
        "why_command": _median(lambda span: _command("why", span, "--store", str(store)), spans),
        "why_latest_command": _median(lambda _: _command("why", "--store", str(store)), range(_CHECKS)),
        "check_command": _median(lambda _: peaks.append(_command("check", "--store", str(store))), range(_CHECKS)),
        "check_since_command": _median(lambda _: _command("check", *recent), range(_CHECKS)),
        "check_mb": max(peaks),
    }


def _measure_console(store: Path, **spans: Iterable[str]) -> dict[str, float]:
    """In a process that has the snapshot open, as for the explorer's console and for MCP."""
    with closing(Console(store, {}, cell_characters=MAX_CELL_CHARACTERS)) as console:

        def select(query: str) -> object:
            return console.select(query, snapshot="the same")

        select("SELECT 1")
        return {
            f"console_{macro}": _median(select, [f"FROM {macro}('{span}')" for span in ids])
            for macro, ids in spans.items()
        }


def _measure_lists(store: Path) -> dict[str, float]:
    """The server's time for the first pages, as the explorer asks for them. Each opens a new snapshot."""

    def page(listing: Callable[[Any, Parameters], object], **flags: str) -> float:
        given = Parameters({"early": "1", "limit": "50", **flags})
        return _median(lambda _: listing(SnapshotCache(str(store), {}, ()).current(), given), range(_TARGETS))

    return {
        "list_runs": page(listings.runs, quick="1"),
        "list_runs_with_states": page(listings.runs, findings="1"),
        "list_sessions": page(listings.sessions),
    }


def _median(action: Callable[[Any], object], inputs: Iterable[Any]) -> float:
    times = []
    for given in inputs:
        began = time.perf_counter()
        action(given)
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def _command(*arguments: str) -> float:
    """Its peak memory in MB."""
    with subprocess.Popen([WHYSPAN, *arguments], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        raise RuntimeError(f"whyspan {' '.join(arguments)} failed")
    return usage.ru_maxrss * 1024 / 1e6
