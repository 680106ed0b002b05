"""Finds the traces in which spans are each other's causes."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyspan.graph.cycles import knotted_points
from whyspan.graph.tables import END, MAX_NS, START
from whyspan.index.columnar.forest import NONE, codes, joined_keys


def traces_with_cycles(nodes: pa.Table, links: pa.Table) -> set[str]:
    """A span's start is the point 2 * row, and its end the next."""
    nodes = nodes.select(["trace_id", "span_id", "parent_span_id", "start_ns", "end_ns", "awaited", "same_clock"])
    ends = ((nodes, "parent_span_id"), (links, "cause_span_id"), (links, "span_id"))
    keys = pa.concat_arrays([joined_keys(table["trace_id"], table[name]) for table, name in ends])
    rows = pc.index_in(keys, joined_keys(nodes["trace_id"], nodes["span_id"])).fill_null(NONE).to_numpy()
    parent, cause, effect = np.split(rows, [len(nodes), len(nodes) + len(links)])
    every, children = np.arange(len(nodes)), np.flatnonzero(parent != NONE)
    start, end = nodes["start_ns"].to_numpy(), nodes["end_ns"].fill_null(0).to_numpy()
    awaited = np.flatnonzero(nodes["awaited"].to_numpy() & nodes["same_clock"].to_numpy())
    arcs = np.concatenate(
        [
            [2 * every, 2 * every + 1],
            [2 * parent[children], 2 * children],
            [2 * awaited + 1, 2 * parent[awaited] + 1],
            [
                2 * cause + (links["cause_point"].to_numpy() == END),
                2 * effect + (links["effect_point"].to_numpy() != START),
            ],
        ],
        axis=1,
    )
    # Where time puts every arc in order, and the links strictly so, there is no cycle.
    times = np.stack([start, np.where(end, end, MAX_NS)], axis=1).ravel()
    is_link = np.arange(arcs.shape[1]) >= arcs.shape[1] - len(links)
    trace = codes(nodes["trace_id"])[arcs[0] // 2]
    doubtful = np.intersect1d(trace[times[arcs[0]] + is_link > times[arcs[1]]], trace[is_link])
    knots = knotted_points(list(zip(*arcs[:, np.isin(trace, doubtful)].tolist(), strict=True))) if len(doubtful) else []
    return {nodes["trace_id"][knot[0] // 2].as_py() for knot in knots}
