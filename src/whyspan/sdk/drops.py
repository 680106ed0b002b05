"""Every span that is lost is counted and logged."""

import threading

from opentelemetry import metrics

from whyspan.contract import names
from whyspan.sdk.safety import RateLimitedLog, after_fork


class Drops:
    def __init__(self) -> None:
        meter = metrics.get_meter("whyspan")
        self._counter = meter.create_counter(names.METRIC_SPANS_DROPPED, "{span}", "Spans that were not stored or sent")
        self._log = RateLimitedLog()
        self._reset()
        after_fork(self._reset)

    def _reset(self) -> None:
        self._lock = threading.RLock()
        self.total = 0

    def add(self, count: int, reason: str) -> None:
        with self._lock:
            self.total += count
        self._counter.add(count)
        self._log.warn("dropped", f"dropped {count} span(s), {self.total} in all: {reason}")
