"""Jaeger with its Badger store. Spans are sought by their trace's id, which knows no look-back."""

import os
import signal
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import orjson

from benchmarks import servers
from benchmarks.loading import WARM_UP_SPANS, Figures, load, size_of, spans_of
from benchmarks.workloads import REQUEST_SPANS, requests


def measure_jaeger(steps: int, chats: int) -> Figures:
    return {"steps": _measure("steps", steps), "chats": _measure("chats", chats), "killed": _kill_after_a_request()}


def _measure(workload: str, spans: int) -> Figures:
    """In a store of its own, whose size counts once Jaeger has closed it."""
    warm_up, bodies = list(requests("steps", WARM_UP_SPANS, seed=1)), list(requests(workload, spans))
    with tempfile.TemporaryDirectory() as scratch:
        with servers.running(servers.jaeger(Path(scratch)), Path(scratch)) as server:
            _load(server, warm_up)
            figures = _load(server, bodies)
            if absent := _count_absent(server, bodies):
                raise RuntimeError(f"Jaeger acknowledged {figures['spans']} spans, and lacks {absent}")
        return figures | {"disk_bytes": size_of(Path(scratch, "badger")) / (figures["spans"] + WARM_UP_SPANS)}


def _load(server: servers.Server, bodies: list[bytes]) -> Figures:
    """With one sender, it stores spans in the order in which they were sent."""
    last = spans_of(bodies[-1])[-1]
    return load(server, bodies, lambda _: last.span_id.hex() in _stored(server, last.trace_id.hex()))


def _kill_after_a_request() -> Figures:
    """Whether an acknowledged span is on disk."""
    bodies = list(requests("steps", REQUEST_SPANS))
    with tempfile.TemporaryDirectory() as scratch:
        started = partial(servers.running, servers.jaeger(Path(scratch)), Path(scratch))
        with started() as server:
            server.post(bodies)
            os.kill(server.pid, signal.SIGKILL)
        with started() as server:
            return {"acknowledged": REQUEST_SPANS, "lost": _count_absent(server, bodies)}


def _count_absent(server: servers.Server, bodies: Iterable[bytes]) -> int:
    sent: dict[str, set[str]] = {}
    for body in bodies:
        for span in spans_of(body):
            sent.setdefault(span.trace_id.hex(), set()).add(span.span_id.hex())
    return sum(len(span_ids - _stored(server, trace_id)) for trace_id, span_ids in sent.items())


def _stored(server: servers.Server, trace_id: str) -> set[str]:
    status, answer = servers.request(server.query_port, f"/api/v3/traces/{trace_id}?raw_traces=true")
    if status == 404:
        return set()
    if status != 200:
        raise RuntimeError(f"Jaeger answered {status}")
    groups = orjson.loads(answer)["result"]["resourceSpans"]
    return {span["spanId"] for group in groups for scoped in group["scopeSpans"] for span in scoped["spans"]}
