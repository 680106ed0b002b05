"""Stock OpenTelemetry, with each variant of an example saved as an OTLP file. Nothing here imports whyspan."""

import sys
from pathlib import Path

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

variant = "healthy"
"""The fault that is planted in the run under way."""

exporter = InMemorySpanExporter()
provider = TracerProvider(resource=Resource.create({"service.name": Path(sys.argv[0]).stem}))
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)


def record(run, *faults):
    """Calls `run` once as it should go, and once with each fault. Writes healthy.pb, and FAULT.pb for each."""
    global variant
    for variant in ("healthy", *faults):
        try:
            print(f"{variant}.pb: {run()}")
        except Exception as error:
            print(f"{variant}.pb: {type(error).__name__}: {error}")
        Path(f"{variant}.pb").write_bytes(encode_spans(exporter.get_finished_spans()).SerializeToString())
        exporter.clear()
