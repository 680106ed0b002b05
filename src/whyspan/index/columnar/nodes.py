"""The nodes of ordinary spans. Each takes from its parent what `Trace` would give it."""

from collections.abc import Container

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyspan.contract import names
from whyspan.dialects.batch import Column, Numbers, Steps
from whyspan.dialects.prices import PRICED_BY, price
from whyspan.dialects.step import ESTIMATED
from whyspan.graph.node import CLOCK_TOLERANCE_NS, Node
from whyspan.graph.tables import NodeRow, from_columns
from whyspan.index.columnar.forest import Forest, Mask

_INHERITED = ("user_id", "release", "prompt_name", "prompt_version", "run_id", "agent", "session_id")
_OWN = ("kind", "outcome", "error", "tool", "model", "requested_model", "host", "routing_reason")
_USAGE = ("input_tokens", "output_tokens", "cost", "cost_source")
NODE_FIELDS = (*_INHERITED, *_OWN, *_USAGE)


class OrdinaryNodes:
    """Show it each node of the skeleton: first to `count_once`, and to `hand_down` once its trace is complete."""

    def __init__(self, forest: Forest, steps: Steps, ordinary: Mask) -> None:
        self._forest, self._steps, self._rows = forest, steps, np.flatnonzero(ordinary)
        has_tokens = np.not_equal(steps["input_tokens"], _NONE) | np.not_equal(steps["output_tokens"], _NONE)
        self._tokens_below = forest.above(ordinary & has_tokens)
        self._cost_below = forest.above(ordinary & np.not_equal(steps["cost"], _NONE))
        self.children = np.bincount(forest.parent[self._rows], minlength=forest.size)
        """For each row, how many ordinary children it has."""
        self._inherited = {field: forest.padded(steps[field], None) for field in _INHERITED}
        self._cuts_off, self._is_reported = np.zeros((2, forest.size), bool)
        self._fed: dict[int, Node] = {}

    def count_once(self, row: int, node: Node) -> None:
        if self._tokens_below[row]:
            node.step.input_tokens = node.step.output_tokens = None
        if self._cost_below[row]:
            node.step.cost = node.step.cost_source = None

    def hand_down(self, row: int, node: Node, reported: Container[Node | None]) -> None:
        if self.children[row]:
            for field, column in self._inherited.items():
                column[row] = getattr(node.step, field)
            self._cuts_off[row], self._is_reported[row] = node.cut_off or node.missing, node in reported
            if node.moments:
                self._fed[row] = node

    def table(self, services: Column) -> pa.Table:
        """`services` has one for each resource."""
        forest, steps, rows = self._forest, self._steps, self._rows
        for below, fields in ((self._tokens_below, _USAGE[:2]), (self._cost_below, _USAGE[2:])):
            for field in fields:
                steps[field][below[: forest.count]] = None
        states_session = steps.has_any([names.SESSION_ID])
        for level in forest.levels(rows):
            self._inherit(level, states_session[level])
        self._estimate_costs(rows[~self._is_reported[rows] & steps["model"][rows].astype(bool)])
        parent, start, end = forest.parent[rows], forest.start[rows], forest.end[rows]
        parent_end = forest.padded(forest.end, 0)[parent]
        points = np.zeros(len(rows), np.int64)
        for place in np.flatnonzero(np.isin(parent, list(self._fed))).tolist():
            points[place] = self._fed[parent[place]].point_at(int(start[place]))
        columns = {
            **{name: forest.spans[name].take(rows) for name in ("trace_id", "span_id", "parent_span_id", "name")},
            **{field: steps[field][rows] for field in (*_OWN, *_USAGE)},
            **{field: column[rows] for field, column in self._inherited.items()},
            **dict.fromkeys(("missing", "recovered"), np.zeros(len(rows), bool)),
            "service": pc.take(pa.array(services, pa.string()), forest.resource[rows]),
            "start_ns": start,
            "end_ns": pa.array(end, mask=end == 0),
            "parent_point": points,
            "awaited": (parent_end == 0) | (end <= parent_end + CLOCK_TOLERANCE_NS),
            "same_clock": np.ones(len(rows), bool),
            "cut_off": self._cuts_off[rows],
        }
        return from_columns(NodeRow, columns)

    def _inherit(self, rows: Numbers, states_session: Mask) -> None:
        parent = self._forest.parent[rows]
        own, above = ({field: column[each] for field, column in self._inherited.items()} for each in (rows, parent))
        taken = {field: _either(own[field], above[field]) for field in ("user_id", "release", "prompt_name", "agent")}
        same_prompt = np.equal(above["prompt_name"], _NONE) | (above["prompt_name"] == taken["prompt_name"])
        version = _either(own["prompt_version"], above["prompt_version"])
        taken["prompt_version"] = np.where(same_prompt, version, own["prompt_version"])
        taken["run_id"] = _either(above["run_id"], own["run_id"])
        yields = np.equal(own["session_id"], _NONE) | (above["run_id"].astype(bool) & ~states_session)
        taken["session_id"] = np.where(yields, _either(above["session_id"], own["session_id"]), own["session_id"])
        for field, values in taken.items():
            self._inherited[field][rows] = values
        self._cuts_off[rows] = self._cuts_off[parent]
        self._is_reported[rows] = self._is_reported[parent] | np.not_equal(self._steps["cost"][rows], _NONE)

    def _estimate_costs(self, rows: Numbers) -> None:
        steps = self._steps
        given = (self._forest.start[rows].tolist(), *(steps[field][rows] for field in PRICED_BY))
        steps["cost"][rows] = costs = np.fromiter(map(price, *given), object, len(rows))
        steps["cost_source"][rows[np.not_equal(costs, _NONE)]] = ESTIMATED


_NONE = np.array(None)


def _either(first: Column, second: Column) -> Column:
    return np.where(first.astype(bool), first, second)
