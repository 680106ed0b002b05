"""Where the cost of ingest goes: each stage alone, in one process and with no HTTP."""

import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.workloads import requests
from whyspan.index.indexer import refresh_index
from whyspan.receiver.content_workers import read_due_content
from whyspan.receiver.process import tune_for_ingest
from whyspan.store.columnar import protobuf_rows
from whyspan.store.compaction import compact
from whyspan.store.segments import Store

# Enough for both tiers to be loaded.
_WARM_UP_SPANS = 8000


def measure_stages(workload: str, spans: int) -> dict[str, float]:
    """Microseconds of CPU for a span."""
    _ingest(requests("steps", _WARM_UP_SPANS, seed=1))
    tune_for_ingest()
    return {stage: seconds * 1e6 / spans for stage, seconds in _ingest(requests(workload, spans)).items()}


def _ingest(bodies: Iterable[bytes]) -> dict[str, float]:
    spent: dict[str, float] = defaultdict(float)

    @contextmanager
    def timed(stage: str) -> Iterator[None]:
        began = time.process_time()
        yield
        spent[stage] += time.process_time() - began

    with tempfile.TemporaryDirectory() as scratch:
        store = Store(Path(scratch, "store"))
        for body in bodies:
            with timed("decoding and redaction"):
                rows = protobuf_rows([body], redact=True)
            if rows is None:
                raise RuntimeError("the stages are those of decoding by columns, which needs ptars")
            with timed("writing"):
                store.append_rows(rows.table)
        with timed("structure"):
            refresh_index(store)
        with timed("compaction"):
            compact(store)
            refresh_index(store)
        with timed("content"):
            read_due_content(store)
    return spent
