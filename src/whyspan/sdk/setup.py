"""`init`: the processor and an exporter on the global provider, in one call."""

import os
from collections.abc import Callable
from weakref import WeakSet

from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import SpanExporter

from whyspan.contract.findings import Finding
from whyspan.sdk.batching import PromptBatchProcessor
from whyspan.sdk.exporter import StoreExporter
from whyspan.sdk.processor import CausalityProcessor
from whyspan.sdk.redacting import RedactingExporter
from whyspan.sdk.safety import guard, log

# Keeps a request under gRPC's usual 4 MiB.
_OTLP_BATCH_SIZE = 512
_initialised: "WeakSet[TracerProvider]" = WeakSet()


def init(
    store: str | os.PathLike[str] | None = None,
    *,
    service: str | None = None,
    on_violation: Callable[[Finding], object] | None = None,
    redact: bool = True,
) -> trace.TracerProvider:
    """Validate runs and write spans to `store`. A provider that is already set is kept. A second call does nothing.

    Spans also go out as OTLP when `OTEL_EXPORTER_OTLP_ENDPOINT` or `OTEL_EXPORTER_OTLP_TRACES_ENDPOINT` is set,
    unless the provider sends OTLP already.
    """
    with guard:
        if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
            trace.set_tracer_provider(
                TracerProvider(resource=Resource.create({"service.name": service} if service else {}))
            )
        provider = trace.get_tracer_provider()
        if not hasattr(provider, "add_span_processor"):
            log.warn("init", f"the global {type(provider).__name__} takes no span processors, so nothing is recorded")
        elif provider not in _initialised:
            _equip(provider, store, on_violation, redact)  # type: ignore[arg-type]
    return trace.get_tracer_provider()


def _equip(
    provider: TracerProvider,
    store: str | os.PathLike[str] | None,
    on_violation: Callable[[Finding], object] | None,
    redact: bool,
) -> None:
    _initialised.add(provider)
    exporters = _exporters(provider)
    add_processor_once(provider, on_violation)
    if store or not any(isinstance(exporter, StoreExporter) for exporter in exporters):
        provider.add_span_processor(PromptBatchProcessor(StoreExporter(store, redact=redact)))
    if not any("OTLP" in type(exporter).__name__ for exporter in exporters) and (otlp := otlp_exporter()):
        provider.add_span_processor(
            PromptBatchProcessor(RedactingExporter(otlp) if redact else otlp, batch_size=_OTLP_BATCH_SIZE)
        )


def add_processor_once(provider: TracerProvider, on_violation: Callable[[Finding], object] | None = None) -> None:
    present = [processor for processor in _processors(provider) if isinstance(processor, CausalityProcessor)]
    if not present:
        provider.add_span_processor(CausalityProcessor(on_violation))
    elif on_violation:
        present[0].subscribe(on_violation)


def _processors(provider: TracerProvider) -> tuple[SpanProcessor, ...]:
    # The SDK has no public way to list them.
    return tuple(getattr(getattr(provider, "_active_span_processor", None), "_span_processors", ()))


def _exporters(provider: TracerProvider) -> list[object]:
    found = []
    for processor in _processors(provider):
        exporter = getattr(getattr(processor, "_batch_processor", None), "_exporter", None)
        exporter = exporter or getattr(processor, "span_exporter", None)
        found.append(exporter.wrapped if isinstance(exporter, RedactingExporter) else exporter)
    return found


def otlp_setting(name: str) -> str | None:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}")


def otlp_exporter() -> SpanExporter | None:
    """The stock exporter that the standard variables ask for, if they name an endpoint."""
    if not otlp_setting("ENDPOINT") or os.environ.get("OTEL_TRACES_EXPORTER") == "none":
        return None
    if otlp_setting("PROTOCOL") != "grpc":
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

        return OTLPSpanExporter()
    from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcSpanExporter

    return GrpcSpanExporter()
