"""A DuckDB connection over one snapshot of a store."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import astuple
from functools import cache
from typing import NamedTuple

import pyarrow.parquet as pq

from whyspan.graph.tables import CONTENT_TABLES, to_arrow
from whyspan.index.indexer import refresh_index, scratch_directory
from whyspan.index.lookup import Lookup
from whyspan.index.manifest import Manifest
from whyspan.index.parts import LOOKUPS, TABLES, attach_index_table, empty_table
from whyspan.index.step_content import register_step_content
from whyspan.store.compaction import compact, tiny_segments
from whyspan.store.database import (
    Connection,
    create_list,
    create_table,
    create_views,
    define,
    exact_path,
    open_database,
    open_on_first_use,
    parquet_scan,
    sql_file,
)
from whyspan.store.schema import SCHEMA
from whyspan.store.segments import Segment, Store
from whyspan.store.tombstones import Tombstone, read_tombstones

MAX_TINY_SEGMENTS = 64


class Snapshot(NamedTuple):
    """All that a store had acknowledged when it was opened. It stays readable for the store's grace period."""

    connection: Connection
    segments: list[Segment]


def open_graph(store: Store, *, content: bool = False) -> Snapshot:
    """With `content`, every derived edge is worked out now. Otherwise the first query that needs one waits for it."""
    segments, manifest = _tidy_snapshot(store.verify(), content)
    lookup = Lookup(manifest, segments)
    if content:
        lookup.read_content()
    return Snapshot(_open_views(store, lookup, segments, read_tombstones(store)), segments)


def open_graph_lazily(store: Store, prepare: Callable[[Connection], None]) -> Connection:
    """The snapshot is of now. Its database is opened, and given to `prepare`, only if a `Lookup` is not enough."""
    segments, manifest = _tidy_snapshot(store.verify(), content=False)
    lookup, tombstones = Lookup(manifest, segments), read_tombstones(store)

    def opening() -> Connection:
        prepare(opened := _open_views(store, lookup, segments, tombstones))
        return opened

    lookup.attach(connection := open_on_first_use(opening))
    return connection


def _open_views(store: Store, lookup: Lookup, segments: list[Segment], tombstones: Sequence[Tombstone]) -> Connection:
    from whyspan.index.macros import create_indexed_macros  # It loads DuckDB.

    connection = _open_edges(lookup)
    _attach_segments(connection, segments, has_resent=bool(lookup.manifest.paths("resent")))
    create_table(connection, "_tombstones", to_arrow(Tombstone, list(map(astuple, tombstones))))
    create_list(connection, "_damaged", "file", store.damaged)
    register_step_content(connection)
    for name in ("log_records", "steps", "feedback"):
        define(connection, sql_file("whyspan.index", name))
    lookup.attach(connection)
    create_indexed_macros(connection, lookup, lambda: _open_edges(lookup))
    return connection


def _open_edges(lookup: Lookup) -> Connection:
    """A database with the index's tables, and the views that join them into edges."""
    connection, manifest = open_database(), lookup.manifest
    waiting = CONTENT_TABLES if manifest.unread else ()
    for table in (TABLES | LOOKUPS).keys() - waiting:
        attach_index_table(connection, manifest, table)
    for table in ("links", "notes"):
        attach_index_table(connection, manifest, table, "_so_far")
    if waiting:
        _attach_content(connection, lookup)
    for name in ("spans", "state", "crossings", "edges"):
        define(connection, sql_file("whyspan.index", name))
    return connection


def _attach_content(connection: Connection, lookup: Lookup) -> None:
    """DuckDB asks for a view's files when a query first names the view."""

    def files(table: str) -> list[str]:
        lookup.read_content()
        return list(map(exact_path, lookup.manifest.paths(table) or [_empty_file(table)]))

    connection.create_function("_content_files", files, ["VARCHAR"], "VARCHAR[]")
    for table in CONTENT_TABLES:
        define(connection, sql_file("whyspan.index", "content_table").format(table=table))


@cache
def _empty_file(table: str) -> str:
    pq.write_table(empty_table(table), path := str(scratch_directory() / f"{table}.parquet"))
    return path


def _tidy_snapshot(store: Store, content: bool) -> tuple[list[Segment], Manifest]:
    """An exporter only ever adds segments, so where no receiver runs, it falls to the readers to merge them."""
    if len(tiny_segments(segments := store.snapshot())) < MAX_TINY_SEGMENTS:
        return refresh_index(store, content=content, seen=segments)
    # The store may be read-only, or another process may be at it already.
    with suppress(OSError):
        compact(store, only_tiny=True, wait=False)
    return refresh_index(store, content=content)


def _attach_segments(connection: Connection, segments: Sequence[Segment], *, has_resent: bool) -> None:
    if not segments:
        create_table(connection, "_stored", SCHEMA.empty_table())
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
        sources.append(sql_file("whyspan.index", "without_resent").format(segments=parquet_scan(filtered)))
    create_views(connection, f"CREATE VIEW _stored AS {' UNION ALL '.join(sources)}")
