"""One trace that grows: its cost in many batches, against its cost all at once."""

import tempfile
import time
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from benchmarks.ingest import measure_receiver
from benchmarks.loading import WARM_UP_SPANS, Figures
from benchmarks.workloads import Agents
from whyspan.index.indexer import refresh_index
from whyspan.otlp.encoding import encode_protobuf
from whyspan.otlp.span import Span
from whyspan.receiver.decoding import from_protobuf
from whyspan.receiver.limits import Limits
from whyspan.receiver.writer import Writer
from whyspan.store.segments import Store

BATCHES = 200
_ROUNDS_AT_ONCE = 3


def measure_growing(spans: int, seconds: float) -> Figures:
    """CPU-seconds. The receiver gets the batches spread over `seconds`."""
    session = list((agents := Agents()).session(spans))
    batches = _split(session, BATCHES)
    bodies = list(map(encode_protobuf, batches))
    _index([list(Agents(1).session(WARM_UP_SPANS))])
    return {
        "spans": spans,
        "batches": BATCHES,
        "seconds": seconds,
        "requests_at_once": len(fewest := _fewest_requests(session)),
        "at_once": _receive(fewest, 0)
        | {"indexing": sorted(_index([session]) for _ in range(_ROUNDS_AT_ONCE))[_ROUNDS_AT_ONCE // 2]},
        "growing": _receive(bodies, seconds) | {"indexing": _index(batches)},
        # What so many batches cost even if nothing is done twice.
        "storing": _store(bodies),
        "indexing_apart": _index([list(agents.session(len(batch))) for batch in batches]),
    }


def _split(spans: list[Span], parts: int) -> list[list[Span]]:
    return [spans[start:end] for start, end in pairwise(len(spans) * part // parts for part in range(parts + 1))]


def _fewest_requests(spans: list[Span], parts: int = 1) -> list[bytes]:
    bodies = list(map(encode_protobuf, _split(spans, parts)))
    return bodies if max(map(len, bodies)) <= Limits().body_bytes else _fewest_requests(spans, parts + 1)


def _receive(bodies: Sequence[bytes], seconds: float) -> Figures:
    def paced() -> Iterator[bytes]:
        for body in bodies:
            time.sleep(seconds / len(bodies))
            yield body

    with tempfile.TemporaryDirectory() as scratch:
        figures = measure_receiver(paced(), Path(scratch, "store"))
    return {"queryable": figures["cpu_seconds"], "edges": figures["edges"]["cpu_seconds"]}


def _store(bodies: Sequence[bytes]) -> float:
    """Of the receiver's writer alone, which has each batch on disk before it takes the next."""
    with tempfile.TemporaryDirectory() as scratch:
        writer = Writer(Store(Path(scratch, "store")), redact=True, limits=Limits())
        writer.thread.start()
        began = time.process_time()
        for body in bodies:
            writer.submit(body, None, from_protobuf).result()
        writer.stop()
        return time.process_time() - began


def _index(batches: Sequence[list[Span]]) -> float:
    """Of `refresh_index` alone, after each batch: what a reader pays who asks that often."""
    spent = 0.0
    with tempfile.TemporaryDirectory() as scratch:
        store = Store(Path(scratch, "store"))
        for batch in batches:
            store.append(batch, redact=False)
            began = time.process_time()
            refresh_index(store)
            spent += time.process_time() - began
    return spent
