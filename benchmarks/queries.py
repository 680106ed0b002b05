"""Questions to a store of the "steps" workload. Times are medians by the wall clock, with a warm page cache."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import whyspan
from benchmarks.servers import WHYSPAN

_TARGETS = 7
_CHECKS = 3


def measure_queries(store: Path) -> dict[str, float]:
    with whyspan.connect(store) as connection:
        failed = connection.sql("SELECT span_id, run_id FROM steps WHERE kind = 'run' AND outcome = 'failed'")
        spans, runs = zip(*failed.order("hash(span_id)").limit(_TARGETS).fetchall(), strict=True)
        whyspan.why(spans[0], store)
        figures = {
            "causes": _median(lambda span: connection.execute("FROM causes(?)", [span]).fetchall(), spans),
            "connect": _median(lambda _: whyspan.connect(store).close(), spans),
            "why": _median(lambda span: whyspan.why(span, store), spans),
            "why_by_run": _median(lambda run: whyspan.why(run, store), runs),
        }
    peaks: list[float] = []
    return figures | {
        "why_command": _median(lambda span: _command("why", span, "--store", str(store)), spans),
        "why_latest_command": _median(lambda _: _command("why", "--store", str(store)), range(_CHECKS)),
        "check_command": _median(lambda _: peaks.append(_command("check", "--store", str(store))), range(_CHECKS)),
        "check_mb": max(peaks),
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
