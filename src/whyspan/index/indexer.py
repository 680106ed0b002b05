"""Brings the index up to date with the segments. Only the traces that changed are read."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from whyspan.index.changes import find_stale_traces, is_fresh
from whyspan.index.manifest import Manifest, index_version
from whyspan.index.parts import PartWriter
from whyspan.index.private import private_index, scratch_directory
from whyspan.index.purging import pending_purge, purge_caches
from whyspan.index.reading import Visit, plan_visits
from whyspan.index.sharing import adopt_shared_index
from whyspan.store.compaction import bounded_groups
from whyspan.store.database import open_frugal_database
from whyspan.store.segment_file import extent_of
from whyspan.store.segments import Segment, Store

__all__ = ["NotWorthwhileError", "refresh_index", "scratch_directory"]

# For less, a second pass and the kernels' fixed cost outweigh what waiting saves.
ONE_PASS_BYTES = 4 << 20
_STAGE_BYTES = 512 << 20


class NotWorthwhileError(Exception):
    """Most of the work would be to index large traces again, for a few more spans of theirs."""


def refresh_index(
    store: Store,
    *,
    grace: float | None = None,
    redo_bytes: float = math.inf,
    content: bool = False,
    seen: list[Segment] | None = None,
) -> tuple[list[Segment], Manifest]:
    """A snapshot of the store, and an index that covers exactly that. With `grace`, unused files are swept too.

    The content of what it indexes is left for later, unless that is little, or `content` asks for it in the same pass.
    Raises NotWorthwhileError if the spans to be indexed again outweigh the new ones by more than `redo_bytes`.
    `seen` is a snapshot that the caller has just taken.
    """
    directory = store.directory / "index" / index_version()
    purge = pending_purge(store)  # Before the snapshot under the lock, which then lacks what was forgotten.
    manifest, segments = Manifest.load(directory), seen or store.snapshot()
    may_adopt = store.files.is_remote and manifest.unread  # Another machine may have read the content since.
    if _covers(manifest, segments) and grace is None and not (purge or may_adopt):
        return segments, manifest
    # Slow to load, and most readers find nothing to index.
    import duckdb
    from filelock import FileLock

    try:
        directory.mkdir(parents=True, exist_ok=True)
        with FileLock(directory.with_suffix(".lock")):
            adopt_shared_index(store, directory)
            manifest, segments = Manifest.load(directory), store.snapshot()
            for stage in _stages(manifest, segments):
                _update(store, manifest, stage, directory, redo_bytes, content)
                manifest.save()
            if purge:
                purge_caches(store, manifest, purge)
            elif grace is not None:
                manifest.save(grace)
    except (OSError, duckdb.IOException):
        with private_index(directory) as (manifest, scratch):
            segments = store.snapshot()
            for stage in _stages(manifest, segments):
                _update(store, manifest, stage, scratch, redo_bytes, content)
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


def _update(
    store: Store, manifest: Manifest, segments: Sequence[Segment], directory: Path, redo_bytes: float, content: bool
) -> None:
    if not segments:
        manifest.parts = []
    else:
        with open_frugal_database() as connection:
            candidates, arrivals = find_stale_traces(connection, store, manifest, segments)
            if candidates:
                visits = plan_visits(connection, candidates)
                read = sum(visit.bytes for visit in visits)
                new = sum(extent_of(segment.path).unpacked_bytes for segment in arrivals)
                if read - 2 * new > redo_bytes:
                    raise NotWorthwhileError
                # A trace that keeps growing would have its content read again and again.
                is_little = read <= ONE_PASS_BYTES and read - new <= ONE_PASS_BYTES // 8
                _index(visits, PartWriter(connection, manifest, directory), content or is_little)
    manifest.segments = {s.name: manifest.segments.get(s.name) or extent_of(s.path)[2:] for s in segments}


def _index(visits: Sequence[Visit], writer: PartWriter, content: bool) -> None:
    from whyspan.index import tiers  # Slow to load, and most readers find nothing to index.

    writer.remove_stale_traces()
    if content:
        tiers.add_one_by_one(visits, writer, content=True)
    else:
        tiers.add_structure(visits, writer)
    writer.flush()
    writer.merge_small_parts()
