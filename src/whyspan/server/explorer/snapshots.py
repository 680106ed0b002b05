"""Keeps one snapshot of the store open, with what has been worked out from it."""

import threading
import time
import zlib
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from whyspan.analysis.replay.loading import Load
from whyspan.api.connect import Options, open_snapshot
from whyspan.api.readonly import open_readonly
from whyspan.store.database import Connection, Row, fetch_rows, sql_file
from whyspan.store.segments import Store

# Deadlines run against the clock, so findings change even when the store does not.
MAX_AGE_SECONDS = 30.0
_REMEMBERED = 8

Result = TypeVar("Result")


def explorer_sql(name: str) -> str:
    return sql_file("whyspan.server.explorer", name)


class Reading:
    """One snapshot, shared by threads."""

    def __init__(self, store: str, options: Options, load: Load, version: str) -> None:
        self.store, self.options, self.load, self.version = store, options, load, version
        self._connection = open_snapshot(store, options).connection
        self._console: Connection | None = None
        self._tables: set[str] = set()
        self._remembered: OrderedDict[Hashable, Any] = OrderedDict()
        self._locks = {name: threading.Lock() for name in ("work", "findings", "console", "analysis")}

    def rows(self, query: str, parameters: Row | None = None) -> list[Row]:
        with self._connection.cursor() as cursor:
            return fetch_rows(cursor, query, parameters)

    def need(self, table: str) -> None:
        """Makes the table of sql/TABLE.sql, once."""
        with self._locks[table]:
            if table not in self._tables:
                self.rows(explorer_sql(table))
                self._tables.add(table)

    def analyse(self, key: Hashable, work: Callable[[Connection], Result]) -> Result:
        """Analyses keep scratch tables on the connection, so they take turns. The last few results are kept."""
        with self._locks["analysis"]:
            if key not in self._remembered:
                with self._connection.cursor() as cursor:
                    self._remembered[key] = work(cursor)
                if len(self._remembered) > _REMEMBERED:
                    self._remembered.popitem(last=False)
            self._remembered.move_to_end(key)
            result: Result = self._remembered[key]
            return result

    def console(self) -> Connection:
        """A database of its own for the reader's SQL, since locking one down cannot be undone."""
        with self._locks["console"]:
            self._console = self._console or open_readonly(self.store, self.options).connection
            return self._console


class Readings:
    def __init__(self, store: str, options: Options, load: Load) -> None:
        self.store, self._options, self._load = store, options, load
        self._lock = threading.Lock()
        self._reading: Reading | None = None
        self._opened = 0.0

    def version(self) -> str:
        """Changes when the store's segments do. It opens no snapshot, so it is cheap to ask for often."""
        names = "".join(segment.name for segment in Store(self.store).verify().snapshot())
        return f"{zlib.crc32(names.encode()):08x}"

    def current(self) -> Reading:
        with self._lock:
            version = self.version()
            expired = time.monotonic() - self._opened > MAX_AGE_SECONDS
            if self._reading is None or self._reading.version != version or expired:
                # The last one closes when the requests that still use it are over.
                self._reading = Reading(self.store, self._options, self._load, version)
                self._opened = time.monotonic()
            return self._reading
