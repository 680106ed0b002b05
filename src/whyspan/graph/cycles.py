"""Finds spans that are each other's causes."""

from collections.abc import Iterable
from typing import NamedTuple

import rustworkx as rx

from whyspan.graph.tables import END, START
from whyspan.otlp.span import SpanKey


class Arc(NamedTuple):
    """An edge that no comparison of two clocks decided."""

    cause: SpanKey
    from_end: bool
    effect: SpanKey
    to_end: bool


def find_cycles(arcs: Iterable[Arc]) -> list[list[SpanKey]]:
    """The spans of each knot, sorted."""
    places: dict[SpanKey, int] = {}
    pairs = [
        (2 * places.setdefault(cause, len(places)) + from_end, 2 * places.setdefault(effect, len(places)) + to_end)
        for cause, from_end, effect, to_end in arcs
    ]
    knots = knotted_points([*pairs, *((2 * place, 2 * place + 1) for place in places.values())])
    keys = list(places)
    return sorted(map(list, {tuple(sorted({keys[point // 2] for point in knot})) for knot in knots}))


def knotted_points(pairs: list[tuple[int, int]]) -> list[list[int]]:
    """Each set of points that lead to one another."""
    graph: rx.PyDiGraph[None, None] = rx.PyDiGraph()
    graph.extend_from_edge_list(pairs)
    if rx.is_directed_acyclic_graph(graph):
        return []
    parts = rx.strongly_connected_components(graph)
    return [part for part in parts if len(part) > 1 or graph.has_edge(part[0], part[0])]


def link_arc(cause: SpanKey, cause_point: int, effect: SpanKey, effect_point: int) -> Arc:
    return Arc(cause, cause_point == END, effect, effect_point != START)
