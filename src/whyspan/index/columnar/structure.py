"""Puts together the rows of the skeletons, which `graph.rows` makes, and those of the ordinary spans."""

from itertools import groupby
from typing import NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from whyspan.dialects.batch import Steps
from whyspan.dialects.prices import PRICED_BY
from whyspan.dialects.reader import has_added_dialects
from whyspan.graph.rows import add_structure, node_row
from whyspan.graph.tables import Rows, from_columns, to_arrow
from whyspan.graph.trace import Trace
from whyspan.index.columnar.cycles import traces_with_cycles
from whyspan.index.columnar.forest import Forest, Mask
from whyspan.index.columnar.links import edge_table, within_trace
from whyspan.index.columnar.nodes import NODE_FIELDS, OrdinaryNodes
from whyspan.index.columnar.skeleton import choose_skeleton
from whyspan.index.parts import TABLES
from whyspan.index.records import RESPONSE_ID, ResponseRow, add_records
from whyspan.otlp.span import Resource

_FIELDS = tuple(dict.fromkeys((*NODE_FIELDS, *PRICED_BY, "call_id", "response_id", "parent_never_exported")))


class Structure(NamedTuple):
    tables: dict[str, pa.Table]
    left: set[str]
    """The traces that have no rows in them, and must be read span by span."""


def structure_of(spans: pa.Table) -> Structure:
    """`spans` are the stored rows of whole traces."""
    # An added dialect may read anything of a span.
    if has_added_dialects() or not len(spans):
        return Structure({}, set(spans["trace_id"].unique().to_pylist()))
    forest = Forest(spans)
    if (irregular := forest.irregular()).any():
        tables, left = structure_of(spans.filter(~irregular[forest.places]))
        return Structure(tables, left.union(forest.spans["trace_id"].filter(irregular).unique().to_pylist()))
    tables = _tables(forest)
    if left := traces_with_cycles(tables["nodes"], tables["links"]):
        cyclic = pa.array(left, pa.string())
        tables = {name: rows.filter(pc.invert(pc.is_in(rows["trace_id"], cyclic))) for name, rows in tables.items()}
    return Structure(tables, left)


def _tables(forest: Forest) -> dict[str, pa.Table]:
    steps, is_within = Steps(forest.stored, _FIELDS, [RESPONSE_ID], forest.places), within_trace(forest)
    skeleton, linking = choose_skeleton(forest, steps, is_within)
    ordinary = OrdinaryNodes(forest, steps, ~skeleton)
    rows = _skeleton_rows(forest, skeleton, linking, ordinary)
    pieces = {table: [to_arrow(TABLES[table], each)] for table, each in rows.items()}
    resources = forest.spans["resource"].chunk(0).dictionary_encode().dictionary.to_pylist()
    pieces["nodes"].append(ordinary.table(np.array([Resource(**orjson.loads(r)).service for r in resources], object)))
    edges = edge_table(forest, np.flatnonzero(~linking[forest.effect]), is_within)
    within = pc.equal(edges["trace_id"], edges["cause_trace_id"])
    pieces["links"].append(edges.filter(within))
    pieces["crossings"].append(edges.filter(pc.invert(within)))
    answers = np.flatnonzero(~skeleton & np.array([type(each) is str for each in steps[RESPONSE_ID]], bool))
    ids = {name: forest.spans[name].take(answers) for name in ("trace_id", "span_id")}
    pieces["responses"].append(from_columns(ResponseRow, ids | {"response_id": steps[RESPONSE_ID][answers]}))
    return {table: pa.concat_tables(each) for table, each in pieces.items()}


def _skeleton_rows(forest: Forest, skeleton: Mask, linking: Mask, ordinary: OrdinaryNodes) -> Rows:
    rows: Rows = {table: [] for table in TABLES}
    places = np.flatnonzero(skeleton)
    spans = forest.objects(skeleton)
    for place in np.flatnonzero(~linking[places]).tolist():
        spans[place].links = []
    known = np.concatenate([places, np.arange(forest.count, forest.size)])
    row_of = dict(zip(forest.keys.take(known).to_pylist(), known.tolist(), strict=True))
    for trace_id, members in groupby(spans, lambda span: span.trace_id):
        trace, gaps = Trace(add_records(list(members), rows)), len(rows["gaps"])
        nodes = [(row_of[trace_id + node.span.span_id], node) for node in trace.order]
        for row, node in nodes:
            ordinary.count_once(row, node)
        reported = trace.estimate_costs()
        add_structure(trace, rows)
        rows["nodes"] += map(node_row, trace.nodes.values())
        for row, node in nodes:
            ordinary.hand_down(row, node, reported)
        rows["gaps"][gaps:] = (
            gap._replace(witnesses=gap.witnesses + int(ordinary.children[row_of[trace_id + gap.span_id]]))
            for gap in rows["gaps"][gaps:]
        )
        trace.release()
    return rows
