"""Brings the index up to date with the segments. Only the traces that changed are read."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import duckdb
from filelock import FileLock

from whyspan.graph.changes import find_stale_traces, is_fresh, over
from whyspan.graph.manifest import Manifest, index_version
from whyspan.graph.parts import PartWriter
from whyspan.graph.private import private_index, scratch_directory
from whyspan.graph.rows import add_trace
from whyspan.graph.tables import MAX_NS, ResentRow, empty_rows
from whyspan.otlp.span import Span
from whyspan.store.compaction import bounded_groups
from whyspan.store.database import Connection, open_frugal_database, sql_file
from whyspan.store.schema import from_table
from whyspan.store.segment_file import extent_of
from whyspan.store.segments import Segment, Store

__all__ = ["refresh_index", "scratch_directory"]

# Both are small, so that the Python objects of a batch die young and stay in the processor's cache.
_READ_BATCH_SPANS = 512
_PENDING_NODES = 2048
# DuckDB sorts this much at a time, in about three times the memory.
_GROUP_BYTES = 24 << 20
_STAGE_BYTES = 512 << 20


def refresh_index(store: Store, *, grace: float | None = None) -> tuple[list[Segment], Manifest]:
    """A snapshot of the store, and an index that covers exactly that. With `grace`, unused files are swept too."""
    directory = store.directory / "index" / index_version()
    manifest, segments = Manifest.load(directory), store.snapshot()
    if _covers(manifest, segments) and grace is None:
        return segments, manifest
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with FileLock(directory.with_suffix(".lock")):
            manifest, segments = Manifest.load(directory), store.snapshot()
            for stage in _stages(manifest, segments):
                _update(store, manifest, stage, directory)
                manifest.save()
            if grace is not None:
                manifest.save(grace)
    except (OSError, duckdb.IOException):
        with private_index(directory) as (manifest, scratch):
            segments = store.snapshot()
            for stage in _stages(manifest, segments):
                _update(store, manifest, stage, scratch)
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


def _update(store: Store, manifest: Manifest, segments: Sequence[Segment], directory: Path) -> None:
    if not segments:
        manifest.parts = []
    else:
        with open_frugal_database() as connection:
            if candidates := find_stale_traces(connection, store, manifest, segments):
                writer = PartWriter(connection, manifest, directory)
                writer.remove_stale_traces()
                _index_stale_traces(connection, candidates, writer)
                writer.merge_small_parts()
    manifest.segments = {s.name: manifest.segments.get(s.name) or extent_of(s.path)[2:] for s in segments}


def _index_stale_traces(connection: Connection, segments: Sequence[Segment], writer: PartWriter) -> None:
    rows = empty_rows()
    for _, copies in groupby(_stale_spans(connection, segments), key=lambda copy: copy[0].trace_id):
        spans: dict[str, Span] = {}
        for span, segment, row in copies:
            if spans.setdefault(span.span_id, span) is not span:
                rows["resent"].append(ResentRow(*span.key, min(span.end_ns, MAX_NS), segment, row))
        add_trace(list(spans.values()), rows)
        if len(rows["nodes"]) >= _PENDING_NODES:
            writer.add(rows)
            rows = empty_rows()
    writer.add(rows)
    writer.flush()


def _stale_spans(connection: Connection, segments: Sequence[Segment]) -> Iterator[tuple[Span, str, int]]:
    """Each stale trace whole and once, a memory-sized group at a time, with each span's segment and row."""
    holders = [segments[position] for (position,) in connection.execute(over(segments, "locate")).fetchall()]
    positions = {segment: position for position, segment in enumerate(segments)}
    reader = connection.cursor()
    for group in bounded_groups(holders, _GROUP_BYTES):
        bounds = {"first": positions[group[0]], "last": positions[group[-1]]}
        reader.execute(sql_file("whyspan.graph", "index/choose"), bounds)
        files = [
            segments[position]
            for (position,) in reader.execute(sql_file("whyspan.graph", "index/chosen_files")).fetchall()
        ]
        if not files:
            continue
        shared: dict[str, Any] = {}
        for batch in reader.sql(over(files, "read")).to_arrow_reader(_READ_BATCH_SPANS):
            names = (files[position].name for position in batch.column("source_file").to_pylist())
            yield from zip(from_table(batch, shared), names, batch.column("source_row").to_pylist(), strict=True)
