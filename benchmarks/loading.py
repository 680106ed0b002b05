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


def load(server: servers.Server, bodies: Iterable[bytes], is_queryable: Stage, edges: Stage | None = None) -> Figures:
    """The figures until queryable and, under "edges", those from the same start until that stage.

    A server with two stages leaves the second to other processes, which may begin early. The first does not count them.
    """
    sent = {"spans": 0, "bytes": 0}

    def counted() -> Iterator[bytes]:
        for body in bodies:
            sent["spans"] += len(spans_of(body))
            sent["bytes"] += len(body)
            yield body

    def until(stage: Stage, *, alone: bool) -> Figures:
        readings = []

        def is_reached() -> bool:
            # Before the question, so that a server is not charged for the answer.
            readings.append(server.cpu_seconds(alone=alone))
            return stage(sent["spans"])

        servers.wait_until(is_reached, 3600)
        cpu = max(readings[-1] - cpu_before[alone], 0.001)
        sizes = [(4 * at / sent["spans"], own if alone else whole) for at, own, whole in samples]
        return {
            "cpu_seconds": cpu,
            "spans_per_cpu_second": sent["spans"] / cpu,
            "spans_per_second": sent["spans"] / (time.monotonic() - began),
            "cpu_ns_per_byte": cpu * 1e9 / sent["bytes"],
            "peak_mb": max(size for _, size in sizes),
            "peak_mb_by_quarter": [
                max((size for at, size in sizes if quarter <= at <= quarter + 1), default=None) for quarter in range(4)
            ],
        }

    with _memory_samples(server, lambda: sent["spans"]) as samples:
        began, cpu_before = time.monotonic(), {alone: server.cpu_seconds(alone=alone) for alone in (False, True)}
        server.post(counted())
        figures = until(is_queryable, alone=edges is not None)
        return sent | figures | ({"edges": until(edges, alone=False)} if edges else {})


@contextmanager
def _memory_samples(server: servers.Server, progress: Callable[[], int]) -> Iterator[list[tuple[int, float, float]]]:
    """The progress, and the megabytes of the first process and of all."""

    def sample() -> tuple[int, float, float]:
        return progress(), server.megabytes(alone=True), server.megabytes()

    def keep_sampling() -> None:
        while not done.wait(0.2):
            samples.append(sample())

    samples, done = [sample()], threading.Event()
    sampler = threading.Thread(target=keep_sampling)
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
