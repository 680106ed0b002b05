"""A DuckDB connection over one snapshot of a store."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple
from typing import NamedTuple

from whyspan.graph.indexer import refresh_index
from whyspan.graph.manifest import Manifest
from whyspan.graph.parts import LOOKUPS, attach_index_table
from whyspan.graph.step_content import register_step_content
from whyspan.graph.tables import END, START, TABLES, to_arrow
from whyspan.store.compaction import compact, tiny_segments
from whyspan.store.database import (
    Connection,
    create_list,
    create_table,
    create_views,
    open_database,
    parquet_scan,
    sql_file,
)
from whyspan.store.schema import SCHEMA
from whyspan.store.segments import Segment, Store
from whyspan.store.tombstones import Tombstone, read_tombstones

MAX_TINY_SEGMENTS = 64
_VIEW_FILES = ("spans", "steps", "state", "crossings", "edges")
_DIRECTIONS = (
    {"macro": "causes", "near": "", "far": "cause_", "near_point": "effect_point", "far_point": "cause_point"}
    | {"origin": str(END), "passes": "<="},
    {"macro": "effects", "near": "cause_", "far": "", "near_point": "cause_point", "far_point": "effect_point"}
    | {"origin": str(START), "passes": ">="},
)


class Snapshot(NamedTuple):
    """All that a store had acknowledged when it was opened. It stays readable for the store's grace period."""

    connection: Connection
    segments: list[Segment]


def open_graph(store: Store) -> Snapshot:
    segments, manifest = _tidy_snapshot(store.verify())
    connection = open_database()
    for table in TABLES | LOOKUPS:
        attach_index_table(connection, manifest, table)
    _attach_segments(connection, segments, has_resent=bool(manifest.paths("resent")))
    create_table(connection, "_tombstones", to_arrow(Tombstone, list(map(astuple, read_tombstones(store)))))
    create_list(connection, "_damaged", "file", store.damaged)
    register_step_content(connection)
    for name in _VIEW_FILES:
        create_views(connection, sql_file("whyspan.graph", name))
    create_slice_macros(connection)
    return Snapshot(connection, segments)


def _tidy_snapshot(store: Store) -> tuple[list[Segment], Manifest]:
    """An exporter only ever adds segments, so where no receiver runs, it falls to the readers to merge them."""
    if len(tiny_segments(store.snapshot())) >= MAX_TINY_SEGMENTS:
        # The store may be read-only, or another process may be at it already.
        with suppress(OSError):
            compact(store, only_tiny=True, wait=False)
    return refresh_index(store)


def create_slice_macros(connection: Connection) -> None:
    connection.execute(sql_file("whyspan.graph", "ids"))
    for direction in _DIRECTIONS:
        connection.execute(sql_file("whyspan.graph", "slice").format(**direction))


def _attach_segments(connection: Connection, segments: Sequence[Segment], *, has_resent: bool) -> None:
    if not segments:
        create_table(connection, "_segments", SCHEMA.empty_table())
        return
    # Only the few segments that repeat a span pay for the filter.
    repeating = (
        {name for (name,) in connection.table("_resent").select("segment").distinct().fetchall()}
        if has_resent
        else set()
    )
    sources = []
    if clean := [segment.path for segment in segments if segment.name not in repeating]:
        sources.append(f"FROM {parquet_scan(clean)}")
    if filtered := [segment.path for segment in segments if segment.name in repeating]:
        sources.append(sql_file("whyspan.graph", "without_resent").format(segments=parquet_scan(filtered)))
    create_views(connection, f"CREATE VIEW _segments AS {' UNION ALL '.join(sources)}")
