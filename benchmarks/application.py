"""What whyspan costs the application that it watches."""

import http.server
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import whyspan
from benchmarks.servers import WHYSPAN
from benchmarks.workloads import Agents
from whyspan.contract import names

_ROUNDS = 7
_IMPORT = """
import time, opentelemetry.sdk.trace, opentelemetry.sdk.trace.export
began = time.perf_counter()
import whyspan
{use}
print(time.perf_counter() - began)
"""


def measure_spans(spans: int) -> dict[str, float]:
    """Microseconds of CPU for a span with 10 attributes inside a run, export threads included."""
    calls = [span for span in islice(Agents().steps(), 2000) if names.RUN_PHASE not in span.attributes]
    stamps = (names.RUN_ID, names.SESSION_ID)
    work = [(call.name, {k: v for k, v in call.attributes.items() if k not in stamps}) for call in calls]
    with tempfile.TemporaryDirectory() as store, _sink() as endpoint:
        setups = {
            "bare": list,
            "processor": lambda: [whyspan.CausalityProcessor()],
            "store_exporter": lambda: [
                whyspan.CausalityProcessor(),
                BatchSpanProcessor(whyspan.StoreExporter(store), max_queue_size=spans + 512),
            ],
            "otlp_exporter": lambda: [BatchSpanProcessor(OTLPSpanExporter(endpoint), max_queue_size=spans + 512)],
        }
        # In turns, so that a change in the machine's speed falls on all alike.
        rounds = [{name: _span_cost(setup(), work, spans) for name, setup in setups.items()} for _ in range(_ROUNDS)]
    return {name: statistics.median(costs[name] for costs in rounds) for name in setups}


def measure_runs(runs: int) -> dict[str, Any]:
    """Resident memory after each fifth of the runs."""
    provider = TracerProvider()
    provider.add_span_processor(whyspan.CausalityProcessor())
    sizes = []
    for fifth in range(5):
        for number in range(runs // 5):
            with whyspan.run("reply", source="chat", session=f"{fifth}-{number}", tracer_provider=provider):
                pass
        sizes.append(int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6)
    provider.shutdown()
    return {"runs": runs, "mb_by_fifth": sizes}


def measure_start() -> dict[str, float]:
    def imported(use: str) -> float:
        return float(subprocess.check_output([sys.executable, "-c", _IMPORT.format(use=use)]))

    def helped() -> float:
        began = time.perf_counter()
        subprocess.run([WHYSPAN, "--help"], check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - began

    return {
        "import": statistics.median(imported("") for _ in range(_ROUNDS)),
        "import_and_use": statistics.median(
            imported("whyspan.CausalityProcessor, whyspan.run") for _ in range(_ROUNDS)
        ),
        "help": statistics.median(helped() for _ in range(_ROUNDS)),
    }


def _span_cost(processors: Sequence[SpanProcessor], work: Sequence[tuple[str, dict[str, Any]]], spans: int) -> float:
    provider = TracerProvider()
    for processor in processors:
        provider.add_span_processor(processor)
    tracer = provider.get_tracer("bench")
    began = time.process_time()
    with whyspan.run("bench", source="chat", session="s", tracer_provider=provider):
        for name, attributes in islice(cycle(work), spans):
            with tracer.start_as_current_span(name, attributes=attributes):
                pass
    provider.shutdown()
    return (time.process_time() - began) / spans * 1e6


class _Discard(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def _sink() -> Iterator[str]:
    """An OTLP endpoint in another process, so that its CPU is not counted."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Discard) as server:
        process = multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True)
        process.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1/traces"
        finally:
            process.terminate()
            process.join()
