"""Sends spans to a server, and counts its CPU and memory until they have gone as far as is asked."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span, TracesData

from benchmarks import servers

Figures = dict[str, Any]
Stage = Callable[[int], bool]
"""Given the number of spans that were sent."""

WARM_UP_SPANS = 200


def load(server: servers.Server, bodies: Iterable[bytes], is_queryable: Stage, **later: Stage) -> Figures:
    """The figures until queryable and, under its name, those from the same start until each later stage."""
    sent = {"spans": 0, "bytes": 0}

    def counted() -> Iterator[bytes]:
        for body in bodies:
            sent["spans"] += len(spans_of(body))
            sent["bytes"] += len(body)
            yield body

    def until(stage: Stage) -> Figures:
        readings = []

        def is_reached() -> bool:
            # Before the question, so that a server is not charged for the answer.
            readings.append(server.cpu_seconds())
            return stage(sent["spans"])

        servers.wait_until(is_reached, 3600)
        cpu = max(readings[-1] - cpu_before, 0.001)
        return {
            "cpu_seconds": cpu,
            "spans_per_cpu_second": sent["spans"] / cpu,
            "spans_per_second": sent["spans"] / (time.monotonic() - began),
            "cpu_ns_per_byte": cpu * 1e9 / sent["bytes"],
            "peak_mb": max(size for _, size in samples),
        }

    with _memory_samples(server, lambda: sent["spans"]) as samples:
        began, cpu_before = time.monotonic(), server.cpu_seconds()
        server.post(counted())
        figures = until(is_queryable)
        figures["peak_mb_by_quarter"] = [
            max((size for at, size in samples if quarter <= 4 * at / sent["spans"] <= quarter + 1), default=None)
            for quarter in range(4)
        ]
        return sent | figures | {name: until(stage) for name, stage in later.items()}


@contextmanager
def _memory_samples(server: servers.Server, progress: Callable[[], int]) -> Iterator[list[tuple[int, float]]]:
    samples = [(0, server.megabytes())]
    done = threading.Event()

    def sample() -> None:
        while not done.wait(0.2):
            samples.append((progress(), server.megabytes()))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield samples
    finally:
        done.set()
        sampler.join()


def spans_of(body: bytes) -> list[Span]:
    groups = TracesData.FromString(body).resource_spans
    return [span for group in groups for scoped in group.scope_spans for span in scoped.spans]


def size_of(directory: Path) -> int:
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())
