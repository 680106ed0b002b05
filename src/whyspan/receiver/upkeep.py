"""Indexes, compacts, prunes and diagnoses in the background. Readers never depend on it: they do what is left."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

from prometheus_client import CollectorRegistry, Counter

from whyspan.contract.errors import first_line
from whyspan.index.indexer import NotWorthwhileError, refresh_index
from whyspan.index.sharing import publishing_turn
from whyspan.maintenance.tasks import prune
from whyspan.receiver.content_workers import ContentWorkers
from whyspan.receiver.diagnoser import Diagnoser
from whyspan.sdk.safety import RateLimitedLog
from whyspan.store.compaction import compact
from whyspan.store.segments import GRACE_SECONDS, Store

# A pass has a fixed cost, so large ones are cheaper for each span.
REST_SECONDS = 10.0
COMPACT_INPUTS = 16
# A large trace that grows is indexed again once it has doubled, or as time allows: this takes about 1% of a core.
REDO_BYTES_A_SECOND = 200_000
# If the receiver uses more of a core than this, ingest needs the machine, and content and diagnosis wait.
BUSY_SHARE = 0.5
_SWEEP_SECONDS = 120.0
_MAX_PRUNE_SECONDS = 3600.0


class Upkeep:
    def __init__(
        self,
        store: Store,
        retention: float | None,
        registry: CollectorRegistry,
        rest: float = REST_SECONDS,
        timeout: float | None = None,
        diagnoser: Diagnoser | None = None,
    ) -> None:
        self._store = store
        self._retention = retention
        self._rest = rest
        self._timeout = timeout
        self._diagnoser = diagnoser
        self._workers = ContentWorkers(store)
        self._is_current = False
        self._indexed: set[str] = set()
        self._last_pass = time.monotonic()
        self._clocks = time.monotonic(), time.process_time()
        self._next_prune = 0.0
        self._stopped = threading.Event()
        self._notices = RateLimitedLog(most=1, prefix="")
        self._failures = Counter("whyspan_upkeep_failures", "Background passes that failed.", registry=registry)
        self._pruned = Counter("whyspan_spans_pruned", "Spans removed by --retention.", registry=registry)
        self.thread = threading.Thread(target=self._work, name="whyspan-upkeep", daemon=True)

    def stop(self) -> None:
        self._stopped.set()
        self._workers.stop()
        if self._diagnoser:
            self._diagnoser.stop()

    def _work(self) -> None:
        rest = self._rest / 5
        while not self._stopped.wait(rest):
            self._make_pass()
            rest = self._rest

    def _make_pass(self) -> None:
        self._attempt("prune", self._prune_if_due)
        self._attempt("index and compact", self._compact_if_due)
        (began, spent), self._clocks = self._clocks, (time.monotonic(), time.process_time())
        is_idle = self._is_current and self._clocks[1] - spent < BUSY_SHARE * (self._clocks[0] - began)
        self._attempt("derive the edges of", partial(self._workers.tend, may_start=is_idle))
        self._attempt("diagnose", partial(self._diagnose, may_start=is_idle and not self._workers.are_busy))

    def _attempt(self, what: str, task: Callable[[], None]) -> None:
        try:
            if not self._stopped.is_set():
                task()
        except Exception as error:  # The next pass tries again, and spans are taken meanwhile.
            self._failures.inc()
            self._notices.warn(what, f"could not {what} the store: {first_line(error)}")

    def _compact_if_due(self) -> None:
        self._is_current = False
        # The store itself is watched, since other processes may write to it too.
        names = {segment.name for segment in self._store.snapshot()}
        now = time.monotonic()
        if names == self._indexed and not (names and now >= self._last_pass + _SWEEP_SECONDS):
            self._is_current = True
            return
        if self._index(REDO_BYTES_A_SECOND * (now - self._last_pass)):
            with suppress(TimeoutError):  # Another process is at it.
                compact(self._store, min_inputs=COMPACT_INPUTS, wait=False)
            self._indexed, self._last_pass = names, time.monotonic()
            self._is_current = True

    def _index(self, redo_bytes: float) -> bool:
        """False if it is left for later, or to the receiver whose turn it is."""
        with publishing_turn(self._store) as mine, suppress(NotWorthwhileError):
            if mine:
                refresh_index(self._store, grace=GRACE_SECONDS, redo_bytes=redo_bytes)
                return True
        return False

    def _diagnose(self, *, may_start: bool) -> None:
        if self._diagnoser:
            self._diagnoser.collect_pass()
            if may_start and self._indexed:
                self._diagnoser.start_if_due(self._indexed)

    def _prune_if_due(self) -> None:
        if self._retention is not None and time.monotonic() >= self._next_prune:
            before = datetime.now(UTC) - timedelta(seconds=min(self._retention, time.time()))
            self._pruned.inc(prune(before, self._store.location, timeout=self._timeout).spans)
            self._next_prune = time.monotonic() + min(self._retention / 10, _MAX_PRUNE_SECONDS)
