"""Processes that work out the content of indexed traces, so that no question has to wait for it."""

import gc
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from whyspan.contract.errors import WhyspanError
from whyspan.index.content import ContentReader
from whyspan.index.lookup import Lookup
from whyspan.index.manifest import Manifest, Part, index_version
from whyspan.index.progress import ProgressBar
from whyspan.index.sharing import content_turn, publishing_turn
from whyspan.receiver.child import Child, serve_the_receiver
from whyspan.store.receipts import SEGMENTS
from whyspan.store.segments import Segment, Store, written_at

MOST_WORKERS = 4
# A large trace may still be growing, and is then read again whole. With this wait, that takes about 2% of a core.
SECONDS_A_SPAN = 0.005
_LARGE_SPANS = 1000
_SECONDS_AFTER_FAILURE = 300.0


class ContentWorkers:
    """Neither method waits for the work."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._children: list[Child] = []
        self._not_before = 0.0
        self._lock = threading.Lock()

    @property
    def are_busy(self) -> bool:
        return bool(self._children)

    def tend(self, *, may_start: bool) -> None:
        """Raises WhyspanError if one has failed."""
        with self._lock:
            statuses = [child.process.poll() for child in self._children]
            if None in statuses:
                return
            self._close()
            if any(statuses):
                self._not_before = time.monotonic() + _SECONDS_AFTER_FAILURE
                raise WhyspanError(f"a process that derives edges ended with status {max(statuses, key=bool)}")
            if may_start and time.monotonic() >= self._not_before:
                # One core is left to the receiver.
                most = min(MOST_WORKERS, max(1, (os.cpu_count() or 1) - 1))
                due = zip(range(most), due_traces(_indexed(self._store)), strict=False)
                self._children = [Child().start(__name__, self._store.location) for _ in due]

    def stop(self) -> None:
        with self._lock:
            self._not_before = float("inf")
            self._close()

    def _close(self) -> None:
        while self._children:
            self._children.pop().close()


def due_traces(manifest: Manifest) -> Iterator[tuple[Part, set[str]]]:
    """The unread traces by the part that has their structure, the newest first."""
    lookup = Lookup(manifest, [])
    for holder, trace_ids in lookup.unread():
        age = time.time() - written_at(holder.files["nodes"])
        if (most := max(age / SECONDS_A_SPAN, _LARGE_SPANS)) < holder.nodes:
            counts = lookup.of_traces("nodes", trace_ids, ["trace_id"])[0].value_counts().to_pylist()
            trace_ids = {each["values"] for each in counts if each["counts"] <= most}
        if trace_ids:
            yield holder, trace_ids


def read_due_content(store: Store) -> None:
    """Until none is left that another process is not at."""
    with suppress(TimeoutError), content_turn(store):
        while _read_one_part(store):
            pass


def _read_one_part(store: Store) -> bool:
    manifest = _indexed(store)
    # A segment that was merged since stays for the grace period.
    store.files.fetch(SEGMENTS, manifest.segments)
    segments = [Segment(name, os.path.join(store.directory, SEGMENTS, name), 0) for name in manifest.segments]
    reader = ContentReader(manifest, segments)
    for holder, trace_ids in due_traces(manifest):
        with ExitStack() as claim:
            try:
                claim.enter_context(reader.claim(holder, wait=False))
            except TimeoutError:
                continue
            parts = reader.derive(holder, trace_ids, ProgressBar("", None))
            with publishing_turn(store, wait=True):
                # If the index has moved on, the receiver is at work, and will start another when it has time.
                return reader.keep(holder, trace_ids, parts) is not parts
    return False


def _indexed(store: Store) -> Manifest:
    return Manifest.load(store.directory / "index" / index_version())


if __name__ == "__main__":
    serve_the_receiver(Path(sys.argv[1]))
    # Reading makes many objects and few cycles.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    read_due_content(Store(sys.argv[2]))
