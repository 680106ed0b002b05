"""The stock batch processor, sized for bursts and quick to write, with its drops counted."""

import threading
from collections.abc import Sequence

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

from whyspan.sdk.drops import Drops
from whyspan.sdk.safety import after_fork

QUEUE_SIZE = 65_536
BATCH_SIZE = 2_048
DELAY_MILLIS = 250


class _Backlog(SpanExporter):
    """Counts the spans that wait for the exporter that it wraps."""

    def __init__(self, exporter: SpanExporter, size: int) -> None:
        self._exporter = exporter
        self._size = size
        self._reset()
        after_fork(self._reset)

    def _reset(self) -> None:
        self._lock = threading.RLock()
        self._waiting = 0

    def admit(self) -> bool:
        with self._lock:
            has_room = self._waiting < self._size
            self._waiting += has_room
        return has_room

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        with self._lock:
            self._waiting -= len(spans)
        return self._exporter.export(spans)

    def shutdown(self) -> None:
        self._exporter.shutdown()


class PromptBatchProcessor(BatchSpanProcessor):
    """A full queue drops the newest span, so a marker that is already waiting still arrives."""

    def __init__(self, exporter: SpanExporter, *, batch_size: int = BATCH_SIZE, queue_size: int = QUEUE_SIZE) -> None:
        self._backlog = _Backlog(exporter, queue_size)
        self.drops = Drops()
        super().__init__(self._backlog, queue_size, DELAY_MILLIS, batch_size)

    def on_end(self, span: ReadableSpan) -> None:
        if not (span.context and span.context.trace_flags.sampled):
            return
        if self._backlog.admit():
            super().on_end(span)
        else:
            self.drops.add(1, "the export queue is full")
