"""Follows edges from trace to trace, and reads only the traces that it comes to."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

import pyarrow as pa

from whyspan.graph.tables import DECLARED, END, START, EdgeRow
from whyspan.index import scopes
from whyspan.index.lookup import Lookup, narrowed, tuples
from whyspan.index.manifest import Manifest
from whyspan.index.stretches import TooWideError, require_few
from whyspan.otlp.span import SpanKey
from whyspan.store.database import Connection, create_list, sql_file

_Key = tuple[str, str]
_Scope = Callable[[Lookup, Collection[str]], pa.Table]

# A slice that goes on for more steps than these is likely to run through a session, a turn at a time.
_SINGLE_STEPS = 3
_MAX_SESSION_TRACES = 256
_EDGE_COLUMNS = EdgeRow._fields[: EdgeRow._fields.index("detail") + 1]
_NODE_COLUMNS = ("trace_id", "span_id", "parent_span_id", "missing", "parent_point", "awaited")


class UpstreamEdges:
    SIDES: Mapping[str, str] = {"near": "", "far": "cause_"}
    """How an edge's columns begin on the side that a walk comes from, and on the side that it goes to."""
    _JOINED: Sequence[tuple[str, str, _Scope]] = (
        ("_delegations", "phases", scopes.sub_agents_and_parents),
        ("_key_edges", "keys", scopes.wants_and_offers),
        ("_state_edges", "accesses", scopes.reads_and_writes),
    )

    def __init__(self, lookup: Lookup, connect: Callable[[], Connection], most_nodes: float = math.inf) -> None:
        """`connect` is called only where SQL has to join something. At about `most_nodes`, it raises TooWideError."""
        self._most_nodes = most_nodes
        self._lookup = lookup
        self._connect = connect
        self._steps = 0
        self._by_trace: dict[str, list[EdgeRow]] = {}
        self._into: dict[_Key, list[EdgeRow]] = {}

    @classmethod
    def on(cls, connection: Connection) -> "UpstreamEdges":
        return cls(Lookup.of(connection), lambda: connection)

    def of_traces(self, trace_ids: Iterable[str]) -> list[EdgeRow]:
        """The edges of these traces, and of every trace that leads to them."""
        reached: set[str] = set()
        pending = set(trace_ids)
        while pending:
            self._read(pending)
            reached |= pending
            pending = {edge.cause_trace_id for trace_id in pending for edge in self._by_trace[trace_id]} - reached
        return self.into(reached)

    def read_slices(self, targets: Collection[SpanKey]) -> set[str]:
        """Returns the traces that have a span in the slice of any target."""
        while True:
            reached = {trace_id for trace_id, _ in self.depths(targets)}
            if not self._read(reached):
                return reached

    def depths(self, targets: Iterable[SpanKey]) -> dict[_Key, int]:
        """Hops from the nearest target, along the edges that have been read."""
        return walk_upstream(targets, self._into)[0]

    def into(self, trace_ids: Iterable[str]) -> list[EdgeRow]:
        """The edges of traces that have been read, sorted."""
        edges = (edge for trace_id in trace_ids for edge in self._by_trace[trace_id])
        return sorted(edges, key=lambda edge: (edge[:8], edge.detail is None, edge.detail))

    def _read(self, trace_ids: set[str]) -> bool:
        """Whether any was new."""
        if not (new := {trace_id for trace_id in trace_ids if trace_id not in self._by_trace}):
            return False
        if self._by_trace:
            require_few(self._lookup, len(self._by_trace) + len(new), self._most_nodes)
        self._steps += 1
        is_far = self._steps > _most_steps(self._lookup.manifest)
        if self._steps > _SINGLE_STEPS and not is_far:
            turns = self._lookup.traces_beside(new)
            new |= turns - self._by_trace.keys() if len(turns) <= _MAX_SESSION_TRACES else set()
        found: dict[str, list[EdgeRow]] = {trace_id: [] for trace_id in new}
        for edge in self._facing(self._all_reachable(new) if is_far else self._edges_at(new)):
            if edge.trace_id in new or (is_far and edge.trace_id not in self._by_trace):
                found.setdefault(edge.trace_id, []).append(edge)
                self._into.setdefault((edge.trace_id, edge.span_id), []).append(edge)
                if is_far and edge.cause_trace_id not in self._by_trace:
                    found.setdefault(edge.cause_trace_id, [])
        self._by_trace |= found
        return True

    def _facing(self, edges: Iterable[EdgeRow]) -> Iterable[EdgeRow]:
        return edges

    def _crossings(self, trace_ids: set[str]) -> pa.Table:
        return self._lookup.of_traces("crossings", trace_ids, _EDGE_COLUMNS)

    def _all_reachable(self, trace_ids: set[str]) -> list[EdgeRow]:
        connection = self._connect()
        create_list(connection, "wanted", "trace_id", sorted(trace_ids))
        query = sql_file("whyspan.index", "reachable").format(**self.SIDES)
        edges = connection.sql(query).to_arrow_table()
        if len(edges) > 2 * self._most_nodes:  # Most spans have an edge from their parent, and one back.
            raise TooWideError
        return [EdgeRow(*row) for row in tuples(edges)]

    def _edges_at(self, trace_ids: set[str]) -> Iterator[EdgeRow]:
        """What the view `edges` has with its near side in these traces. Its rows for other traces may be wrong."""
        lookup = self._lookup
        for trace, span, parent, missing, point, awaited in tuples(lookup.of_traces("nodes", trace_ids, _NODE_COLUMNS)):
            if parent is not None:
                yield EdgeRow(trace, span, trace, parent, "within" if missing else "parent", DECLARED, point, START)
            if awaited:
                yield EdgeRow(trace, parent, trace, span, "return", DECLARED, END, END)
        for stored in (lookup.of_traces("links", trace_ids, _EDGE_COLUMNS), self._crossings(trace_ids)):
            yield from (EdgeRow(*row) for row in tuples(stored))
        for view, table, scope in self._JOINED:
            if rows := scope(lookup, trace_ids):
                with narrowed(self._connect(), {table: rows}) as cursor:
                    joined = cursor.execute(f"FROM {view}").fetchall()
                yield from (EdgeRow(*row) for row in joined)


class DownstreamEdges(UpstreamEdges):
    """Its edges are turned round, and so are the points of each span. What is upstream along them is downstream."""

    SIDES: Mapping[str, str] = {"near": "cause_", "far": ""}
    _JOINED = (
        ("_delegations", "phases", scopes.parents_and_sub_agents),
        ("_key_edges", "keys", scopes.offers_and_wants),
        ("_state_edges", "accesses", scopes.writes_and_reads),
    )

    def _facing(self, edges: Iterable[EdgeRow]) -> Iterable[EdgeRow]:
        return (
            EdgeRow(*edge[2:4], *edge[:2], edge.type, edge.evidence, END - edge.effect_point, END - edge.cause_point)
            for edge in edges
        )

    def _crossings(self, trace_ids: set[str]) -> pa.Table:
        return self._lookup.having("crossings", "cause_trace_id", trace_ids).select(_EDGE_COLUMNS)


def walk_upstream(
    targets: Iterable[SpanKey], into: Mapping[_Key, Sequence[EdgeRow]]
) -> tuple[dict[_Key, int], dict[_Key, int]]:
    """For each span that leads to a target's end: its hops from the nearest, and the last of its points that does."""
    depths: dict[_Key, int] = {}
    passed: dict[_Key, int] = {}
    level: list[tuple[_Key, int]] = [(target, END) for target in targets]
    depth = 0
    while level:
        causes = []
        # A span's last point comes first, so its edges are scanned once a level.
        for key, point in sorted(level, reverse=True):
            depths.setdefault(key, depth)
            if (before := passed.get(key, START - 1)) < point:
                passed[key] = point
                edges = (edge for edge in into.get(key, ()) if before < edge.effect_point <= point)
                causes += [((edge.cause_trace_id, edge.cause_span_id), edge.cause_point) for edge in edges]
        level, depth = causes, depth + 1
    return depths, passed


def _most_steps(manifest: Manifest) -> int:
    """Each step to further traces has a fixed cost, so after these one query of the whole store is cheaper."""
    return min(2 + sum(part.nodes for part in manifest.parts) // 5000, 8 + len(manifest.parts))
