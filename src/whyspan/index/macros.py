"""The SQL macros `causes` and `effects`."""

import threading
from collections.abc import Callable
from functools import cache

import orjson
import pyarrow as pa
from duckdb.func import ARROW

from whyspan.graph.tables import END, START
from whyspan.index.lookup import Lookup, tuples
from whyspan.index.stretches import TooWideError
from whyspan.index.upstream_edges import DownstreamEdges, UpstreamEdges
from whyspan.otlp.span import SpanKey
from whyspan.store.database import Connection, define, sql_file

_CAUSES = {
    "macro": "causes",
    **UpstreamEdges.SIDES,
    "near_point": "effect_point",
    "far_point": "cause_point",
    "origin": END,
    "passes": "<=",
}
_EFFECTS = {
    "macro": "effects",
    **DownstreamEdges.SIDES,
    "near_point": "cause_point",
    "far_point": "effect_point",
    "origin": START,
    "passes": ">=",
}
_NODE_COLUMNS = ("trace_id", "span_id", "name", "missing", "start_ns")
# Beyond these for each target, SQL over the whole store walks sooner than Python, and in less memory.
_MOST_NODES = 100_000


def create_plain_macros(connection: Connection, *, portable: bool = False) -> None:
    """In SQL alone, so they can be exported. They read more as the store grows. DuckDB 1.x runs `portable` ones."""
    define(connection, sql_file("whyspan.index", "scanned_span"))
    define(connection, sql_file("whyspan.index", "target"))
    for direction in (_CAUSES, _EFFECTS):
        walk = sql_file("whyspan.index", "portable_walk" if portable else "walk").format(**direction)
        define(connection, sql_file("whyspan.index", "slice").format(**direction, walk=walk))


def create_indexed_macros(connection: Connection, lookup: Lookup, open_views: Callable[[], Connection]) -> None:
    """SQL cannot choose its files as it goes, so the slices are walked here.

    `open_views` opens a second database, since a function that held on to its own would never let it close.
    """
    connect, lock = cache(open_views), threading.Lock()

    def traces_of(span_ids: pa.Array) -> pa.Array:
        found = lookup.traces_of(set(ids := span_ids.to_pylist()))
        return pa.array([found.get(span_id, []) for span_id in ids], pa.list_(pa.string()))

    def create_macro(macro: str, walker: type[UpstreamEdges]) -> None:
        def slices_of(trace_ids: pa.Array, span_ids: pa.Array) -> pa.Array:
            with lock:
                targets = list(map(SpanKey, trace_ids.to_pylist(), span_ids.to_pylist()))
                try:
                    found = _slices(lookup, walker(lookup, connect, _MOST_NODES * len(targets)), targets)
                except TooWideError:
                    found = _wide_slices(connect(), macro, targets)
                return pa.array(found, pa.large_string())

        connection.create_function(f"_{macro}_of", slices_of, ["VARCHAR"] * 2, "VARCHAR", type=ARROW, side_effects=True)
        define(connection, sql_file("whyspan.index", "indexed_slice").format(macro=macro))

    connection.create_function("_traces_of", traces_of, ["VARCHAR"], "VARCHAR[]", type=ARROW, side_effects=True)
    for name in ("indexed_span", "target"):
        define(connection, sql_file("whyspan.index", name))
    create_macro("causes", UpstreamEdges)
    create_macro("effects", DownstreamEdges)


def _wide_slices(connection: Connection, macro: str, targets: list[SpanKey]) -> list[bytes]:
    create_plain_macros(connection)
    query = sql_file("whyspan.index", "indexed_wide_slice").format(macro=macro)
    return [connection.execute(query, target._asdict()).fetchall()[0][0].encode() for target in targets]


def _slices(lookup: Lookup, edges: UpstreamEdges, targets: list[SpanKey]) -> list[bytes]:
    """As JSON. A lateral join asks for many targets at once, and they share the reading."""
    rows = tuples(lookup.of_traces("nodes", edges.read_slices(targets), _NODE_COLUMNS))
    nodes = {row[:2]: dict(zip(_NODE_COLUMNS, row, strict=True)) for row in rows}
    return [
        orjson.dumps(
            [
                {"trace_id": key[0], "span_id": key[1], "depth": depth} | nodes.get(key, {})
                for key, depth in edges.depths([target]).items()
                if key != target
            ]
        )
        for target in targets
    ]
