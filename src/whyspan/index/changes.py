"""Which traces an index has out of date, and which segments may hold them."""

from collections.abc import Sequence
from typing import NamedTuple

from whyspan.graph.tables import MAX_NS
from whyspan.index.manifest import Manifest
from whyspan.index.parts import attach_index_table
from whyspan.store.database import Connection, create_list, parquet_scan, sql_file
from whyspan.store.segments import Segment, Store


def over(segments: Sequence[Segment], name: str) -> str:
    """An index query that reads these segments."""
    scan = parquet_scan([segment.path for segment in segments])
    return sql_file("whyspan.index", f"index/{name}").format(segments=scan)


def is_fresh(segment: Segment, manifest: Manifest) -> bool:
    """Neither it nor anything that it replaces is indexed."""
    return segment.name not in manifest.segments and manifest.segments.keys().isdisjoint(segment.replaces)


class Changes(NamedTuple):
    candidates: Sequence[Segment]
    """The segments that may have spans of the stale traces."""
    arrivals: Sequence[Segment]
    """Those that brought new spans, or all if that is not known."""


def find_stale_traces(connection: Connection, store: Store, manifest: Manifest, segments: Sequence[Segment]) -> Changes:
    """Fills the table `stale`."""
    new = [segment for segment in segments if segment.name not in manifest.segments]
    gone = manifest.segments.keys() - {segment.name for segment in segments}
    attach_rosters(connection, manifest)
    create_list(connection, "gone", "segment", sorted(gone))
    connection.execute(sql_file("whyspan.index", "index/stale_resent"))
    arrivals = _arrivals(store, manifest, new, gone) if gone else new
    if arrivals is None:
        attach_index_table(connection, manifest, "nodes")
        connection.execute(over(segments, "stale_changed"))
        return Changes(segments, segments)
    if arrivals:
        connection.execute(over(arrivals, "stale_new"))
    return Changes(segments_holding(connection, manifest, segments), arrivals)


def attach_rosters(connection: Connection, manifest: Manifest) -> None:
    for table in ("resent", "traces", "records"):
        attach_index_table(connection, manifest, table)


def segments_holding(connection: Connection, manifest: Manifest, segments: Sequence[Segment]) -> list[Segment]:
    """Those that may have spans of the traces in the table `stale`. It needs `attach_rosters`."""
    [(count, first, last, repeating)] = connection.execute(sql_file("whyspan.index", "index/stale_extent")).fetchall()

    def may_hold(segment: Segment) -> bool:
        if segment.name not in manifest.segments or segment.name in (repeating or ()):
            return True
        earliest, latest = manifest.segments[segment.name]
        return first is not None and min(earliest, MAX_NS) <= last and latest >= first

    return list(filter(may_hold, segments)) if count else []


def _arrivals(store: Store, manifest: Manifest, new: Sequence[Segment], gone: set[str]) -> list[Segment] | None:
    """The segments whose spans the index lacks, if compaction alone accounts for those that are gone.

    Merging what is already indexed changes no trace, so a merged segment is followed back to its inputs.
    """
    arrivals, pending, unexplained = [], list(new), set(gone)
    while pending:
        segment = pending.pop()
        if is_fresh(segment, manifest):
            arrivals.append(segment)
            continue
        if not segment.lossless:
            return None
        for name in segment.inputs:
            if name in unexplained:
                unexplained.remove(name)
            elif name not in manifest.segments and (earlier := store.load(name)):
                pending.append(earlier)
            else:
                return None  # It was swept, or merged twice.
    return None if unexplained else arrivals
