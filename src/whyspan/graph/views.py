"""A DuckDB connection over one snapshot of a store."""

from collections.abc import Sequence
from dataclasses import astuple
from typing import NamedTuple

from whyspan.graph.indexer import attach_index_table, refresh_index
from whyspan.graph.tables import END, START, TABLES, to_arrow
from whyspan.store.database import Connection, create_table, open_database, parquet_scan, sql_file
from whyspan.store.schema import SCHEMA
from whyspan.store.segments import Segment, Store
from whyspan.store.tombstones import Tombstone, read_tombstones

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
    segments, manifest = refresh_index(store.verify())
    connection = open_database()
    for table in TABLES:
        attach_index_table(connection, manifest, table)
    _attach_segments(connection, segments, has_resent=bool(manifest.paths("resent")))
    create_table(connection, "_tombstones", to_arrow(Tombstone, list(map(astuple, read_tombstones(store)))))
    for name in _VIEW_FILES:
        connection.execute(sql_file("whyspan.graph", name))
    create_slice_macros(connection)
    return Snapshot(connection, segments)


def create_slice_macros(connection: Connection) -> None:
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
    connection.execute(f"CREATE VIEW _segments AS {' UNION ALL '.join(sources)}")
