"""Redaction in front of any other exporter."""

from collections.abc import Mapping, Sequence
from typing import Any

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, Status

from whyspan.contract.errors import first_line
from whyspan.otlp.values import clean_text
from whyspan.redaction.secrets import redact_text
from whyspan.redaction.spans import redact_attributes
from whyspan.sdk.drops import Drops


class RedactingExporter(SpanExporter):
    """Hands `exporter` redacted copies. Other exporters on the same provider see the originals."""

    def __init__(self, exporter: SpanExporter) -> None:
        self.wrapped = exporter
        self._drops = Drops()

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        resources: dict[int, Resource] = {}
        copies = []
        for span in spans:
            try:
                if id(span.resource) not in resources:
                    resources[id(span.resource)] = Resource(
                        _redacted(span.resource.attributes), span.resource.schema_url
                    )
                copies.append(_RedactedSpan(span, resources[id(span.resource)]))
            except Exception as error:
                self._drops.add(1, f"it could not be redacted: {first_line(error)}")
        return self.wrapped.export(copies)

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return self.wrapped.force_flush(timeout_millis)

    def shutdown(self) -> None:
        self.wrapped.shutdown()


def _text(text: object) -> str:
    # Half a surrogate pair would make the stock encoder lose the whole batch.
    return redact_text(clean_text(str(text)))


def _redacted(attributes: Mapping[str, Any] | None) -> dict[str, Any]:
    return {
        key: clean_text(value) if isinstance(value, str) else value
        for key, value in redact_attributes(attributes).items()
    }


class _RedactedSpan(ReadableSpan):
    def __init__(self, span: ReadableSpan, resource: Resource) -> None:
        scope = span.instrumentation_scope
        if scope and scope.attributes:
            scope = InstrumentationScope(scope.name, scope.version, scope.schema_url, _redacted(scope.attributes))
        status = span.status
        super().__init__(
            name=_text(span.name),
            context=span.context,
            parent=span.parent,
            resource=resource,
            attributes=_redacted(span.attributes),
            events=[Event(_text(event.name), _redacted(event.attributes), event.timestamp) for event in span.events],
            links=[Link(link.context, _redacted(link.attributes)) for link in span.links],
            kind=span.kind,
            status=Status(status.status_code, _text(status.description)) if status.description else status,
            start_time=span.start_time,
            end_time=span.end_time,
            instrumentation_scope=scope,
        )
        self._original = span

    @property
    def dropped_attributes(self) -> int:
        return self._original.dropped_attributes

    @property
    def dropped_events(self) -> int:
        return self._original.dropped_events

    @property
    def dropped_links(self) -> int:
        return self._original.dropped_links
