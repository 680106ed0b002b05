"""Writes the index's Parquet files."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from whyspan.graph.tables import MAX_NS, Rows, to_arrow
from whyspan.graph.tables import TABLES as GRAPH_TABLES
from whyspan.index.finder import FINDER, write_finder
from whyspan.index.manifest import Manifest, Part
from whyspan.index.records import RECORD_TABLES
from whyspan.store.checksums import file_checksum, sealed_name
from whyspan.store.database import Connection, create_views, define, literal, parquet_scan, sql_file
from whyspan.store.durable import unique_name


class ReadRow(NamedTuple):
    """A trace whose content is in this part."""

    trace_id: str
    spans: int


TABLES = GRAPH_TABLES | RECORD_TABLES | {"read": ReadRow}
# A part lists each of its traces in one of these. Log records may come before any span.
_ROSTERS = ("traces", "records", "read")
PART_NODES = 200_000
# Parts of a like size are merged once there are this many, so a row is rewritten only a few times.
MERGE_FACTOR = 8
_ROW_GROUP_ROWS = 16_384
_SQL_TYPES = {pa.string(): "VARCHAR", pa.int64(): "BIGINT", pa.float64(): "DOUBLE", pa.bool_(): "BOOLEAN"}


class _TraceRow(NamedTuple):
    trace_id: str
    first_start_ns: int
    last_start_ns: int


# Made from a part's nodes, each by the query of its name.
LOOKUPS: dict[str, type[Any]] = {"traces": _TraceRow}


def attach_index_table(connection: Connection, manifest: Manifest, table: str, suffix: str = "") -> None:
    if paths := manifest.paths(table):
        create_views(connection, f"CREATE VIEW _{table}{suffix} AS FROM {parquet_scan(paths)}")
    else:
        columns = (f'NULL::{_SQL_TYPES[column.type]} AS "{column.name}"' for column in empty_table(table).schema)
        define(connection, f"CREATE VIEW _{table}{suffix} AS SELECT {', '.join(columns)} WHERE false")


@cache
def empty_table(table: str) -> pa.Table:
    return to_arrow((TABLES | LOOKUPS)[table], [])


class PartWriter:
    def __init__(self, connection: Connection, manifest: Manifest, directory: Path) -> None:
        """New files go to `directory`, which is not the manifest's own when the store cannot be written."""
        self._connection = connection
        self._manifest = manifest
        self._directory = directory
        self._pending: dict[str, list[pa.Table]] = {}

    def add(self, rows: Rows) -> None:
        """Takes whole traces."""
        self.add_tables({table: to_arrow(TABLES[table], each) for table, each in rows.items() if each})

    def add_tables(self, tables: Mapping[str, pa.Table]) -> None:
        for table, rows in tables.items():
            if len(rows):
                self._pending.setdefault(table, []).append(rows)
        nodes = sum(len(piece) for table in ("nodes", "records") for piece in self._pending.get(table, ()))
        if nodes >= PART_NODES // 2:
            self.flush()

    def flush(self) -> None:
        pending, self._pending = self._pending, {}
        pa.default_memory_pool().release_unused()  # DuckDB's sort is the peak, and cannot use what Arrow has freed.
        for table, pieces in pending.items():
            self._connection.register(f"new_{table}", pa.concat_tables(pieces))
        self._write({table: f"new_{table}" for table in pending}, "true")
        for table in pending:
            self._connection.unregister(f"new_{table}")
        pending.clear()
        pa.default_memory_pool().release_unused()

    def remove_stale_traces(self) -> None:
        """Rewrite each part that holds a trace of the connection's `stale` table."""
        holders: list[Part] = []
        for table in _ROSTERS:
            if parts := [part for part in self._manifest.parts if table in part.files]:
                files = parquet_scan(self._manifest.paths(table))
                found = self._connection.execute(sql_file("whyspan.index", "index/holders").format(files=files))
                holders += [parts[position] for (position,) in found.fetchall() if parts[position] not in holders]
        for part in holders:
            self._rewrite([part], "trace_id NOT IN (FROM stale)")

    def copy_stale_traces(self, parts: Sequence[Part]) -> None:
        """A new part with what these have of the traces of the connection's `stale` table."""
        self._copy(parts, "trace_id IN (FROM stale)")

    def merge_small_parts(self) -> None:
        # Content is added to parts that have not changed, so it must not change them.
        self._merge(lambda part: part.is_content)
        self._merge(lambda part: not part.is_content)

    def _merge(self, is_of_kind: Callable[[Part], bool]) -> None:
        def smaller(limit: int, end: int | None = None) -> list[Part]:
            return [part for part in list(filter(is_of_kind, self._manifest.parts))[:end] if part.nodes < limit]

        for limit in (PART_NODES // MERGE_FACTOR**2, PART_NODES // MERGE_FACTOR):
            if len(small := smaller(limit)) >= MERGE_FACTOR:
                self._rewrite(small, "true")
        group: list[Part] = []
        # The newest part waits: its traces are the likeliest to grow, and it is then rewritten.
        for part in smaller(PART_NODES // 2, -1):
            group.append(part)
            if sum(member.nodes for member in group) >= PART_NODES // 2:
                self._rewrite(group, "true")
                group = []

    def _rewrite(self, parts: Sequence[Part], condition: str) -> None:
        self._copy(parts, condition)
        self._manifest.parts = [part for part in self._manifest.parts if part not in parts]

    def _copy(self, parts: Sequence[Part], condition: str) -> None:
        chosen = Manifest(self._manifest.directory, parts=list(parts))
        self._write({table: parquet_scan(paths) for table in TABLES if (paths := chosen.paths(table))}, condition)

    def _write(self, sources: dict[str, str], condition: str) -> None:
        if "nodes" in sources:
            sources = sources | dict.fromkeys(LOOKUPS, sources["nodes"])
        name = unique_name()
        paths = {}
        for table, source in sources.items():
            path = self._directory / f"{name}.{table}.parquet"
            query = sql_file("whyspan.index", f"index/{table if table in ('nodes', *LOOKUPS) else 'rows'}")
            statement = sql_file("whyspan.index", "index/write").format(
                query=query.format(source=source, condition=condition),
                path=literal(str(path)),
                row_group=_ROW_GROUP_ROWS,
            )
            [(written,)] = self._connection.execute(statement).fetchall()
            if written:
                paths[table] = path
            else:
                path.unlink()
        if not paths:
            return
        part = _describe(paths)
        write_finder(finder := self._directory / f"{name}.{FINDER}", paths)
        for table, path in (paths | {FINDER: finder}).items():
            sealed = path.rename(path.with_name(sealed_name(path.name, file_checksum(path))))
            part.files[table] = sealed.name if self._directory == self._manifest.directory else str(sealed)
        self._manifest.parts.append(part)


def _describe(paths: Mapping[str, Path]) -> Part:
    footers = {table: pq.read_metadata(paths[table]) for table in ("nodes", *_ROSTERS) if table in paths}
    rows = Counter({table: footer.num_rows for table, footer in footers.items()})
    bounds = [
        bound
        for table, column in (("nodes", "start_ns"), ("nodes", "end_ns"), ("records", "time_ns"))
        if (footer := footers.get(table))
        for group in map(footer.row_group, range(footer.num_row_groups))
        if (known := group.column(footer.schema.names.index(column)).statistics).has_min_max
        for bound in (known.min, known.max)
    ]
    nodes = rows["nodes"] + rows["records"]
    if not nodes:
        with pq.ParquetFile(paths["read"]) as file:
            nodes = int(file.read(["spans"], use_threads=False)[0].to_numpy().sum())
    return Part(nodes, {}, rows["traces"], rows["read"], min(bounds, default=MAX_NS), max(bounds, default=0))
