"""Brings the index up to date with the segments. Only the traces that changed are read."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import duckdb
from filelock import FileLock

from whyspan.graph.rows import add_trace
from whyspan.graph.tables import MAX_NS, ResentRow, Rows
from whyspan.index.changes import find_stale_traces, is_fresh
from whyspan.index.manifest import Manifest, index_version
from whyspan.index.parts import TABLES, PartWriter, ReadRow
from whyspan.index.private import private_index, scratch_directory
from whyspan.index.purging import pending_purge, purge_caches
from whyspan.index.reading import Copy, Visit, plan_visits, read_traces
from whyspan.index.records import add_records
from whyspan.index.sharing import adopt_shared_index
from whyspan.otlp.span import Span
from whyspan.store.compaction import bounded_groups
from whyspan.store.database import open_frugal_database
from whyspan.store.segment_file import extent_of
from whyspan.store.segments import Segment, Store

__all__ = ["NotWorthwhileError", "refresh_index", "scratch_directory"]

# Small, so that the rows become columns while they are still in the processor's cache.
_PENDING_NODES = 1024
_STAGE_BYTES = 512 << 20
CHEAP_REDO_BYTES = 4 << 20


class NotWorthwhileError(Exception):
    """Most of the work would be to index large traces again, for a few more spans of theirs."""


def refresh_index(store: Store, *, grace: float | None = None, patient: bool = False) -> tuple[list[Segment], Manifest]:
    """A snapshot of the store, and an index that covers exactly that. With `grace`, unused files are swept too.

    A `patient` caller gets NotWorthwhileError until a large trace has grown by half, so its cost stays linear.
    """
    directory = store.directory / "index" / index_version()
    purge = pending_purge(store)  # Before the snapshot, which then lacks what was forgotten.
    manifest, segments = Manifest.load(directory), store.snapshot()
    if _covers(manifest, segments) and grace is None and not purge:
        return segments, manifest
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with FileLock(directory.with_suffix(".lock")):
            adopt_shared_index(store, directory)
            manifest, segments = Manifest.load(directory), store.snapshot()
            for stage in _stages(manifest, segments):
                _update(store, manifest, stage, directory, patient)
                manifest.save()
            if purge:
                purge_caches(store, manifest, purge)
            elif grace is not None:
                manifest.save(grace)
    except (OSError, duckdb.IOException):
        with private_index(directory) as (manifest, scratch):
            segments = store.snapshot()
            for stage in _stages(manifest, segments):
                _update(store, manifest, stage, scratch, patient)
    return segments, manifest


def _covers(manifest: Manifest, segments: Sequence[Segment]) -> bool:
    return manifest.segments.keys() == {segment.name for segment in segments}


def _stages(manifest: Manifest, segments: Sequence[Segment]) -> Iterator[list[Segment]]:
    """Ever more of the segments, so that a backlog takes bounded memory and an interruption loses little."""
    if _covers(manifest, segments):
        return
    fresh = [segment for segment in segments if is_fresh(segment, manifest)]
    waiting = set(fresh)
    for group in list(bounded_groups(fresh, _STAGE_BYTES)) or [[]]:
        waiting.difference_update(group)
        yield [segment for segment in segments if segment not in waiting]


def _update(store: Store, manifest: Manifest, segments: Sequence[Segment], directory: Path, patient: bool) -> None:
    if not segments:
        manifest.parts = []
    else:
        with open_frugal_database() as connection:
            candidates, arrivals = find_stale_traces(connection, store, manifest, segments)
            if candidates:
                visits = plan_visits(connection, candidates)
                if patient and _is_mostly_redone(visits, arrivals):
                    raise NotWorthwhileError
                writer = PartWriter(connection, manifest, directory)
                writer.remove_stale_traces()
                _index_traces(visits, writer)
                writer.merge_small_parts()
    manifest.segments = {s.name: manifest.segments.get(s.name) or extent_of(s.path)[2:] for s in segments}


def _is_mostly_redone(visits: Sequence[Visit], arrivals: Sequence[Segment]) -> bool:
    new = sum(extent_of(segment.path).unpacked_bytes for segment in arrivals)
    return sum(visit.bytes for visit in visits) - new > max(2 * new, CHEAP_REDO_BYTES)


def _index_traces(visits: Sequence[Visit], writer: PartWriter) -> None:
    rows = _empty_rows()
    for copies in read_traces(visits):
        _index_trace(copies, rows)
        copies.clear()  # Or a huge trace would still be held while the next is read.
        if len(rows["nodes"]) + len(rows["records"]) >= _PENDING_NODES:
            writer.add(rows)
            rows = _empty_rows()
    writer.add(rows)
    writer.flush()


def _empty_rows() -> Rows:
    return {table: [] for table in TABLES}


def _index_trace(copies: list[Copy], rows: Rows) -> None:
    if spans := add_records(_without_resent(copies, rows["resent"]), rows):
        add_trace(spans, rows)
        rows["read"].append(ReadRow(spans[0].trace_id, len(spans)))


def _without_resent(copies: list[Copy], resent: list[ResentRow]) -> list[Span]:
    """Of a span sent twice, the copy that ended last is kept, then the first to arrive. Compaction chooses likewise."""
    spans = {span.span_id: span for span, _, _ in copies}
    if len(spans) < len(copies):
        spans.clear()
        for span, segment, row in sorted(copies, key=lambda copy: -copy[0].end_ns):
            if spans.setdefault(span.span_id, span) is not span:
                resent.append(ResentRow(*span.key, min(span.end_ns, MAX_NS), segment, row))
    return list(spans.values())
