"""Whole traces as arrays, with a row for each span."""

from itertools import chain, compress
from typing import Any

import numpy as np
import numpy.typing as npt
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from whyspan.dialects.batch import Column, Numbers
from whyspan.graph.links import points_somewhere
from whyspan.graph.probes import is_probe
from whyspan.graph.tables import MAX_NS
from whyspan.otlp.records import RECORD_KIND
from whyspan.otlp.span import Link, Resource, Span
from whyspan.store.schema import from_table

Mask = npt.NDArray[np.bool_]

NONE = -1
_ORDER = [(name, "ascending") for name in ("trace_id", "start_ns", "span_id")]


class Forest:
    """The spans come first, by trace and start. After them comes a row for each absent span that one refers to."""

    def __init__(self, spans: pa.Table) -> None:
        self.stored = spans
        light = spans.drop_columns("attributes").unify_dictionaries().combine_chunks()
        order = pc.sort_indices(light, _ORDER).to_numpy()
        self.places = np.argsort(order)
        """For each stored span, its row."""
        self.spans = spans = light.take(order)
        """Without their attributes, which are too large to copy."""
        self.count = len(spans)
        self.trace = codes(spans["trace_id"])
        self.start, self.end = (spans[name].to_numpy().astype(np.int64) for name in ("start_ns", "end_ns"))
        self.resource = codes(spans["resource"])
        linking = np.flatnonzero(pc.binary_length(spans["links"]).to_numpy() > len("[]"))
        lists = list(map(orjson.loads, spans["links"].take(linking).to_numpy()))
        links = [Link(**item) for item in chain.from_iterable(lists)]
        is_valid = list(map(points_somewhere, links))
        self.links = list(compress(links, is_valid))
        self.effect = np.repeat(linking, np.fromiter(map(len, lists), np.int64))[np.array(is_valid, bool)]
        """For each link, the span that has it."""

        own, parents = (joined_keys(spans["trace_id"], spans[name]) for name in ("span_id", "parent_span_id"))
        causes = pa.array([link.trace_id + link.span_id for link in self.links], pa.string())
        encoded = pa.concat_arrays([own, parents, causes]).dictionary_encode()
        rows = encoded.indices.fill_null(NONE).to_numpy().astype(np.int64)
        self.keys = encoded.dictionary
        """For each row, its trace's id and its own, joined."""
        self._own, parent, self.cause = np.split(rows, [self.count, 2 * self.count])
        self.size = max(len(self.keys), self.count)
        self.parent = self.padded(parent, NONE)
        self.depth, self._is_rooted = _depths(self.parent)

    def irregular(self) -> Mask:
        """The spans of traces that arrays cannot describe. If there is any, the rest needs a new Forest."""
        repeated = np.bincount(self._own)[self._own] > 1
        times = (self.start < 0) | (self.start > MAX_NS) | (self.end < 0) | (self.end > MAX_NS)
        resources = self.spans["resource"].take(np.unique(self.resource, return_index=True)[1]).to_pylist()
        probes = [is_probe(Span("", "", resource=Resource(**orjson.loads(text)))) for text in resources]
        odd = repeated | times | np.isin(self.resource, np.unique(self.resource)[probes])
        odd |= self.spans["kind"].to_numpy() == RECORD_KIND
        # Rows are numbered rightly only where no span is repeated.
        return self.in_traces_of(odd if repeated.any() else odd | ~self._is_rooted[: self.count])

    def objects(self, mask: Mask) -> list[Span]:
        """These spans, in the order of their rows."""
        spans = from_table(self.stored.filter(wanted := mask[self.places]))
        return [spans[place] for place in np.argsort(self.places[wanted]).tolist()]

    def padded(self, values: npt.NDArray[Any], filling: object) -> npt.NDArray[Any]:
        """With a value for the absent spans too."""
        return np.concatenate([values, np.full(self.size - len(values), filling, values.dtype)])

    def at(self, rows: Numbers) -> Mask:
        """The spans among these rows."""
        mask = np.zeros(self.count, bool)
        mask[rows[(rows >= 0) & (rows < self.count)]] = True
        return mask

    def in_traces_of(self, mask: Mask) -> Mask:
        return np.isin(self.trace, self.trace[mask])

    def above(self, mask: Mask) -> Mask:
        """The ancestors of these spans, absent ones too."""
        found = np.zeros(self.size, bool)
        rows = np.flatnonzero(mask)
        while len(rows):
            rows = self.parent[rows]
            rows = np.unique(rows[(rows != NONE) & ~found[rows]])
            found[rows] = True
        return found

    def nearest(self, mask: Mask) -> Numbers:
        """For each span, its nearest ancestor among these, if it has one."""
        stops, above = self.padded(mask, False), self.parent.copy()
        while len(moving := np.flatnonzero((above != NONE) & ~stops[above])):
            above[moving] = above[above[moving]]
        return above[: self.count]

    def contains(self, outer: Numbers, inner: Numbers) -> Mask:
        """For each pair, whether the first is an ancestor of the second."""
        rise = self.depth[inner] - self.depth[outer]
        reached, left, leap = inner.copy(), np.maximum(rise, 0), self.parent
        while left.any():
            reached = np.where(left & 1, leap[reached], reached)
            left, leap = left >> 1, np.where(leap == NONE, NONE, leap[leap])
        return np.asarray((rise > 0) & (reached == outer))

    def levels(self, rows: Numbers) -> list[Numbers]:
        """These rows by depth, the highest first."""
        rows = rows[np.argsort(self.depth[rows], kind="stable")]
        return np.split(rows, np.flatnonzero(np.diff(self.depth[rows])) + 1)


def codes(values: pa.ChunkedArray | Column) -> Numbers:
    """Equal for equal texts, and NONE for none."""
    column = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else pa.array(values, pa.string())
    return np.asarray(column.dictionary_encode().indices.fill_null(NONE), np.int64)


def numbered(*columns: Numbers) -> Numbers:
    """Equal where all the columns are."""
    numbers = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        numbers = np.unique(numbers * (column.max(initial=0) + 2) + column, return_inverse=True)[1]
    return numbers


def joined_keys(trace_ids: pa.ChunkedArray, span_ids: pa.ChunkedArray) -> pa.Array:
    return pc.binary_join_element_wise(trace_ids, span_ids, pa.scalar("", pa.string())).combine_chunks()


def _depths(parent: Numbers) -> tuple[Numbers, Mask]:
    """Each pass leaps twice as far. A span in a loop of parents never comes to a root."""
    depth, above = (parent != NONE).astype(np.int64), parent.copy()
    for _ in range(len(parent).bit_length()):
        if not len(moving := np.flatnonzero(above != NONE)):
            break
        depth[moving] += depth[above[moving]]
        above[moving] = above[above[moving]]
    return depth, above == NONE
