"""Reads the rows of a few traces, or of a few keys, at a cost that does not grow with the store."""

import os
import threading
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from whyspan.graph.tables import CONTENT_TABLES, MAX_NS
from whyspan.index.finder import (
    FINDABLE,
    FINDER,
    PREFIXES,
    SPAN_ID_DIGITS,
    SPANS,
    Marks,
    has_mark,
    marks_of,
    open_finder,
    prefix_marks,
    span_marks,
)
from whyspan.index.manifest import Manifest, Part
from whyspan.index.parts import empty_table
from whyspan.index.progress import ProgressBar
from whyspan.store.database import Connection, parquet_scan
from whyspan.store.schema import SCHEMA
from whyspan.store.segments import Segment

if TYPE_CHECKING:
    from whyspan.index.content import ContentReader

_Places = npt.NDArray[np.intp]

_KEY = ("trace_id", "span_id")
# A connection takes no attributes of ours.
_attached: WeakKeyDictionary[Connection, "Lookup"] = WeakKeyDictionary()


class Lookup:
    """Over one snapshot. Threads may share it."""

    def __init__(self, manifest: Manifest, segments: Sequence[Segment]) -> None:
        self.manifest = replace(manifest)
        """It gains the parts of the content that is read for this snapshot."""
        self._segments = segments
        self._finders: dict[str, Marks] = {}
        self._recent: dict[str, tuple[list[str], int, list[Part]]] = {}
        self._content: ContentReader | None = None
        self._reading = threading.Lock()
        self._footers: dict[str, pq.FileMetaData] = {}

    def attach(self, connection: Connection) -> None:
        _attached[connection] = self

    @staticmethod
    def of(connection: Connection) -> "Lookup":
        """For a snapshot's connection, or a cursor that `cursor_on` gave."""
        return _attached[connection]

    def of_traces(self, table: str, trace_ids: Collection[str], columns: Sequence[str] | None = None) -> pa.Table:
        if table in CONTENT_TABLES:
            self.read_content(trace_ids)
        ids, rosters = sorted(trace_ids), ("traces", "read") if table in (*CONTENT_TABLES, "read") else ("traces",)
        paths = dict.fromkeys(path for roster in rosters for path in self.files(table, self._listing(roster, ids)))
        return _joined(table, (rows for path in paths for rows in self._read(path, ids, columns)), columns)

    def read_content(self, trace_ids: Collection[str] | None = None) -> None:
        """Works out the content of these traces, or of all, as far as the index lacks it."""
        if not self.manifest.unread:
            return
        from whyspan.index.content import ContentReader  # Slow to load.

        with self._reading:
            unread = list(self.unread(trace_ids))
            with ProgressBar("Deriving edges", sum(len(ids) for _, ids in unread)) as progress:
                for holder, ids in unread:
                    self._content = self._content or ContentReader(self.manifest, self._segments)
                    self.manifest.parts = [*self.manifest.parts, *self._content.read(holder, ids, progress)]

    def read_content_between(self, since_ns: int, until_ns: int) -> None:
        """For the traces that may have a span that began then."""
        if unread := {trace_id for _, trace_ids in self.unread() for trace_id in trace_ids}:
            extents = tuples(self.of_traces("traces", unread))
            self.read_content([trace_id for trace_id, first, last in extents if first <= until_ns and last >= since_ns])

    def unread(self, trace_ids: Collection[str] | None = None) -> Iterator[tuple[Part, set[str]]]:
        """Those of these traces, or of all, whose content is not worked out, by the part that has their structure.

        The newest come first. They are the likeliest, so the search ends early however large the store is.
        """
        left = self.manifest.unread
        parts = self.manifest.parts if trace_ids is None else self.parts_with("traces", "trace_id", trace_ids)
        for part in [part for part in reversed(parts) if part.read < part.traces]:
            if left <= 0:
                return
            ids = distinct(self._open(*self.files("traces", [part])).read(["trace_id"], use_threads=False)[0])
            ids = ids if trace_ids is None else ids.intersection(trace_ids)
            if ids := ids - distinct(self.of_traces("read", ids, ["trace_id"])[0]):
                left -= len(ids)
                yield part, ids

    def having(self, table: str, column: str, values: Collection[Any], kinds: Sequence[Any] = (None,)) -> pa.Table:
        """The rows with one of these values in a FINDABLE column, and one of `kinds` in its second column."""
        if table in CONTENT_TABLES and len(values):
            self.read_content()
        return self.having_so_far(table, column, values, kinds)

    def having_so_far(self, table: str, column: str, values: Collection[Any], kinds: Sequence[Any]) -> pa.Table:
        """`having`, among the rows that are worked out."""
        found = self._scan(table, self.parts_with(table, column, values, kinds), column, values)
        return found.filter(_among(found[second], kinds)) if (second := FINDABLE[table, column]) else found

    def traces_of(self, span_ids: Collection[str]) -> dict[str, list[str]]:
        """For each of these ids, the traces that have a span or a placeholder with it."""
        marks = span_marks(pa.array(span_ids, pa.string()))
        found: dict[str, list[str]] = {}
        for trace_id, span_id in tuples(
            self._scan("nodes", self._parts_between(SPANS, marks, marks), "span_id", span_ids, _KEY)
        ):
            found.setdefault(span_id, []).append(trace_id)
        return found

    def traces_beside(self, trace_ids: Collection[str]) -> set[str]:
        """Those that share a session and a part with one of these."""
        sessions = distinct(self.of_traces("nodes", trace_ids, ["session_id"])[0])
        parts = self.parts_with("traces", "trace_id", trace_ids) if sessions else []
        return distinct(self._scan("nodes", parts, "session_id", sessions, ["trace_id"])[0])

    def spans(self, trace_ids: Collection[str]) -> pa.Table:
        """The stored spans and log records of these traces, each once, sorted by trace."""
        # Each segment has traces from the whole range of ids, but from a short time.
        times: dict[str, list[int]] = {}
        for trace_id, time_ns in tuples(self.of_traces("records", trace_ids, ["trace_id", "time_ns"])):
            times.setdefault(trace_id, []).append(time_ns)
        extents = [*tuples(self.of_traces("traces", trace_ids))]
        extents += ((trace_id, min(each), max(each)) for trace_id, each in times.items())
        resent: dict[str, list[int]] = {}
        for name, row in tuples(self.of_traces("resent", trace_ids, ["segment", "row"])):
            resent.setdefault(name, []).append(row)
        pieces = [SCHEMA.empty_table()]
        for segment in self._segments:
            earliest, latest = self.manifest.segments[segment.name]
            earliest = min(earliest, MAX_NS)  # The index caps its times.
            if ids := sorted({trace_id for trace_id, first, last in extents if first <= latest and last >= earliest}):
                found = self._read(segment.path, ids, SCHEMA.names, resent.get(segment.name, ()))
                pieces += (rows.cast(SCHEMA) for rows in found)
        return pa.concat_tables(pieces).sort_by("trace_id")

    def parts_with(
        self, table: str, column: str, values: Collection[Any], kinds: Sequence[Any] = (None,)
    ) -> list[Part]:
        """At least those that have one of these values in a FINDABLE column."""
        marks = marks_of(pa.array(values, empty_table(table).schema.field(column).type), kinds)
        return self._parts_between((table, column), marks, marks)

    def parts_with_span(self, prefix: str) -> list[Part]:
        """At least those that have a span whose id begins so."""
        given = pa.array([prefix])
        if len(prefix) == SPAN_ID_DIGITS:
            return self._parts_between(SPANS, span_marks(given), span_marks(given))
        return self._parts_between(PREFIXES, prefix_marks(given), prefix_marks(given, "f"))

    def files(self, table: str, parts: Sequence[Part]) -> list[str]:
        return Manifest(self.manifest.directory, parts=list(parts)).paths(table)

    def _listing(self, roster: str, trace_ids: list[str]) -> list[Part]:
        """The last answer is kept, since a question reads table after table of the same traces."""
        asked = trace_ids, len(self.manifest.parts)
        if not (recent := self._recent.get(roster)) or recent[:2] != asked:
            recent = self._recent[roster] = *asked, self.parts_with(roster, "trace_id", trace_ids)
        return recent[2]

    def _parts_between(self, column: tuple[str, str], lowest: Marks, highest: Marks) -> list[Part]:
        parts = [part for part in self.manifest.parts if column[0] in part.files] if len(lowest) else []
        return [part for part in parts if has_mark(self._finder(part.files[FINDER]), column, lowest, highest)]

    def _finder(self, name: str) -> Marks:
        if name not in self._finders:
            self._finders[name] = open_finder(os.path.join(self.manifest.directory, name))
        return self._finders[name]

    def _open(self, path: str) -> pq.ParquetFile:
        file = pq.ParquetFile(pa.OSFile(path), metadata=self._footers.get(path), pre_buffer=False)
        self._footers[path] = file.metadata
        return file

    def _scan(
        self,
        table: str,
        parts: Sequence[Part],
        column: str,
        values: Collection[Any],
        columns: Sequence[str] | None = None,
    ) -> pa.Table:
        pieces = []
        for path in self.files(table, parts):
            with self._open(path) as file:
                for number in range(file.num_row_groups):
                    pieces += _taken(file, number, _places(file, number, column, values), columns)
        return _joined(table, pieces, columns)

    def _read(
        self, path: str, trace_ids: Sequence[str], columns: Sequence[str] | None, skipped: Sequence[int] = ()
    ) -> Iterator[pa.Table]:
        """The rows with one of these sorted ids, except those with the `skipped` numbers."""
        with self._open(path) as file:
            end, column = 0, file.schema.names.index("trace_id")
            for number in range(file.num_row_groups):
                group = file.metadata.row_group(number)
                first, end = end, end + group.num_rows
                if _may_have(group.column(column).statistics, trace_ids):
                    rows = _places(file, number, "trace_id", trace_ids) + first
                    yield from _taken(file, number, np.setdiff1d(rows, skipped, assume_unique=True) - first, columns)


def cursor_on(connection: Connection) -> Connection:
    """For another thread. It shares the connection's Lookup."""
    Lookup.of(connection).attach(cursor := connection.cursor())
    return cursor


@contextmanager
def narrowed(connection: Connection, tables: Mapping[str, pa.Table | Sequence[str]]) -> Iterator[Connection]:
    """A cursor on which the views see only these rows, or these files, of the index's tables."""
    with connection.cursor() as cursor:
        for table, source in tables.items():
            if isinstance(source, pa.Table) or not source:
                cursor.register(f"_{table}", source if isinstance(source, pa.Table) else empty_table(table))
            else:
                cursor.execute(f"CREATE TEMP VIEW _{table} WITH (DEFER_BINDING) AS FROM {parquet_scan(source)}")
        yield cursor


def tuples(table: pa.Table) -> Iterator[tuple[Any, ...]]:
    return zip(*(column.to_pylist() for column in table.columns), strict=True)


def distinct(column: pa.ChunkedArray) -> set[Any]:
    return set(column.unique().drop_null().to_pylist())


def _places(file: pq.ParquetFile, group: int, column: str, values: Collection[Any]) -> _Places:
    return np.flatnonzero(_among(file.read_row_group(group, [column], use_threads=False)[0], values))


def _taken(file: pq.ParquetFile, group: int, places: _Places, columns: Sequence[str] | None) -> list[pa.Table]:
    if not len(places):
        return []
    # Decoding stops at the last row that is wanted.
    batches = file.iter_batches(places[-1] + 1, [group], columns, use_threads=False)
    # Given NumPy's array itself, Arrow would load numpy.ma.
    rows = pa.Array.from_buffers(pa.int64(), len(places), [None, pa.py_buffer(places.astype(np.int64))])
    return [pa.Table.from_batches([next(batches).take(rows)])]


def _may_have(known: pq.Statistics | None, ordered: Sequence[str]) -> bool:
    if known is None or not known.has_min_max:
        return True
    place = bisect_left(ordered, known.min)
    return place < len(ordered) and bool(ordered[place] <= known.max)


def _among(column: pa.Array | pa.ChunkedArray, values: Collection[Any]) -> pa.Array | pa.ChunkedArray:
    return pc.is_in(column, pa.array(values, column.type))


def _joined(table: str, pieces: Iterable[pa.Table], columns: Sequence[str] | None = None) -> pa.Table:
    empty = empty_table(table).select(columns) if columns else empty_table(table)
    # DuckDB writes some columns as NOT NULL in one file and not in another.
    return pa.concat_tables([empty, *pieces], promote_options="default")
