"""Keeps one snapshot of the store open, with what has been worked out from it."""

import threading
import time
import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import pyarrow as pa

from whyspan.contract.loadable import Load
from whyspan.explorer.problems import ProblemFinder
from whyspan.findings.surroundings import finding_tables, run_tables
from whyspan.index.lookup import Lookup, cursor_on, narrowed
from whyspan.index.stretches import TooWideError, with_their_runs
from whyspan.query.connect import Options, open_snapshot
from whyspan.query.console import Console
from whyspan.query.readonly import QueryResult
from whyspan.store.database import Connection, Row, fetch_rows, sql_file
from whyspan.store.segments import Store

# Deadlines run against the clock, so findings change even when the store does not.
MAX_AGE_SECONDS = 30.0
MAX_CELL_CHARACTERS = 4000
_REMEMBERED = 12
_MADE_FROM = {"states": ("work", "findings", "complaints")}
_TABLES = ("attempts", "work", "findings", "complaints", "states", "trees")

Result = TypeVar("Result")


def explorer_sql(name: str) -> str:
    return sql_file("whyspan.explorer", name)


class Excerpt:
    """Answers as a snapshot does, from the rows about some traces. For one thread."""

    def __init__(self, cursor: Connection) -> None:
        self._cursor = cursor
        self._tables: set[str] = set()
        cursor.execute(sql_file("whyspan.query", "hold_attempts"))

    def rows(self, query: str, parameters: Row | None = None) -> list[Row]:
        return fetch_rows(self._cursor, query, parameters)

    def need(self, table: str) -> None:
        for name in (*_MADE_FROM.get(table, ()), table):
            if name not in self._tables:
                self._cursor.execute(explorer_sql(name).format(temp="TEMP"))
                self._tables.add(name)


class CachedSnapshot:
    """One snapshot, shared by threads."""

    def __init__(self, cache: "SnapshotCache", version: str) -> None:
        self.store, self.load, self.read_only, self.problems = cache.store, cache.load, cache.read_only, cache.problems
        self.version = version
        self._connection = open_snapshot(cache.store, cache.options).connection
        self._connection.execute(explorer_sql("macros"))
        self.lookup = Lookup.of(self._connection)
        self._opened = time.monotonic()
        self._console = cache.console
        self._tables: set[str] = set()
        self._remembered: dict[Hashable, Any] = {}
        self._locks = {name: threading.Lock() for name in (*_TABLES, "analysis")}

    @property
    def is_fresh(self) -> bool:
        return time.monotonic() - self._opened < MAX_AGE_SECONDS

    def rows(self, query: str, parameters: Row | None = None) -> list[Row]:
        with self._connection.cursor() as cursor:
            return fetch_rows(cursor, query, parameters)

    def need(self, table: str) -> None:
        """Makes the table of sql/TABLE.sql, once."""
        for other in _MADE_FROM.get(table, ()):
            self.need(other)
        with self._locks[table]:
            if table not in self._tables:
                with self._connection.cursor() as cursor:
                    with self._locks["attempts"]:
                        cursor.execute(explorer_sql("attempts"))
                    cursor.execute(explorer_sql(table).format(temp=""))
                self._tables.add(table)

    def has(self, table: str) -> bool:
        return table in self._tables

    @contextmanager
    def listing(self, trace_ids: set[str]) -> Iterator[Excerpt]:
        """For all that is said of these traces without their findings."""
        with narrowed(self._connection, run_tables(self.lookup, trace_ids)) as cursor:
            yield Excerpt(cursor)

    @contextmanager
    def judging(self, trace_ids: Iterable[str]) -> Iterator["Excerpt | CachedSnapshot"]:
        """For the findings and states of these traces and their runs, from whichever has them sooner."""
        tables: Mapping[str, pa.Table] = {}
        if not self.has("states"):
            with suppress(TooWideError):
                tables = finding_tables(self._connection, with_their_runs(self.lookup, set(trace_ids)))
        if tables:
            with narrowed(self._connection, tables) as cursor:
                yield Excerpt(cursor)
        else:
            yield self

    def analyse(self, key: Hashable, work: Callable[[Connection], Result]) -> Result:
        """Analyses keep scratch tables on the connection, so they take turns. The last few results are kept."""
        result: Result | None = self._remembered.get(key)
        if result is not None:
            return result
        with self._locks["analysis"]:
            if (result := self._remembered.get(key)) is None:
                with cursor_on(self._connection) as cursor:
                    result = self._remembered[key] = work(cursor)
                if len(self._remembered) > _REMEMBERED:
                    del self._remembered[next(iter(self._remembered))]
            return result

    def select(self, query: str) -> QueryResult:
        """The reader's own SQL."""
        return self._console.select(query, snapshot=(self.version, self._opened))


class SnapshotCache:
    def __init__(self, store: str, options: Options, load: Load, *, read_only: bool = True) -> None:
        self.store, self.options, self.load, self.read_only = store, options, load, read_only
        self.problems = ProblemFinder(store, options, MAX_AGE_SECONDS)
        self._lock = threading.Lock()
        self.console = Console(store, options, cell_characters=MAX_CELL_CHARACTERS)
        self._recent: list[CachedSnapshot] = []

    def version(self) -> str:
        """Changes when the store's segments do. It opens no snapshot, so it is cheap to ask for often."""
        return self.version_and_size()[0]

    def version_and_size(self) -> tuple[str, int]:
        segments = Store(self.store).verify().snapshot()
        names = "".join(segment.name for segment in segments)
        return f"{zlib.crc32(names.encode()):08x}", sum(segment.size for segment in segments)

    def current(self, wanted: str | None = None) -> CachedSnapshot:
        """The snapshot with the `wanted` version while it lasts, so that a view's parts agree. Else the newest."""
        if wanted and (snapshot := self._find(wanted)):
            return snapshot
        with self._lock:
            version = self.version()
            if not (snapshot := self._find(version)):
                snapshot = CachedSnapshot(self, version)
                # One that is dropped closes when the requests that still use it are over.
                self._recent = [snapshot, *(kept for kept in self._recent[:1] if kept.is_fresh)]
            return snapshot

    def _find(self, version: str) -> CachedSnapshot | None:
        return next((snapshot for snapshot in self._recent if snapshot.version == version and snapshot.is_fresh), None)
