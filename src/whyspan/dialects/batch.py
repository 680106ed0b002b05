"""Reads many spans as steps, a column at a time.

Most spans differ from many others only in their plain fields, and in attributes that no dialect asks for. The
dialects read one span of each such group, and the plain fields are copied as columns.
"""

from collections.abc import Collection, Hashable, Iterable, Iterator, KeysView, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter, itemgetter
from typing import Any, cast

import numpy as np
import numpy.typing as npt
import orjson
import pyarrow as pa

from whyspan.dialects.fields import COUNTS, are_ordinary
from whyspan.dialects.reader import plain_attributes, read_step
from whyspan.dialects.step import Step
from whyspan.otlp.span import Attributes, Event, Scope, Span

Column = npt.NDArray[np.object_]
Numbers = npt.NDArray[np.int64]

# With the names of its attributes, all that a built-in dialect sees of a span.
_SHAPE = ("name", "kind", "status", "status_message", "dropped_attributes", "events", "scope")
# Few enough that the attributes are still in the processor's cache when they are used.
_AT_ONCE, _AT_ONCE_BYTES = 2048, 12 << 20
# Smaller groups are read span by span.
_LEAST_GROUP = 8


class Steps:
    def __init__(self, spans: pa.Table, fields: Sequence[str], attributes: Sequence[str], places: Numbers) -> None:
        """`spans` are a segment's rows, and each goes to its place in the columns, which are `fields` and `attributes`.

        The text of a step that did not end well is not to be relied on, and neither are arguments and results.
        """
        self._fields, self._cells_of = fields, attrgetter(*fields)
        self._cells = np.empty((len(spans), len(fields) + len(attributes)), object, order="F")
        self._numbers = {name: place for place, name in enumerate((*fields, *attributes))}
        self._rows_by_names: dict[tuple[str, ...], list[int]] = {}
        scopes: dict[str, Scope] = {}
        at_once = min(_AT_ONCE, 1 + _AT_ONCE_BYTES * len(spans) // spans["attributes"].nbytes)
        for first in range(0, len(spans), at_once):
            batch, own = spans.slice(first, at_once), places[first : first + at_once].tolist()
            held = dict(zip(own, map(orjson.loads, _listed(batch["attributes"].cast(pa.large_binary()))), strict=True))
            shapes = zip(map(tuple, held.values()), *(_listed(batch[name]) for name in _SHAPE), strict=True)
            for (names, name, kind, status, message, dropped, events, scope), rows in _grouped(shapes, held).items():
                if scope not in scopes:
                    scopes[scope] = Scope(**orjson.loads(scope))
                span = Span("", "", None, name, kind, 0, 0, status, message, held[rows[0]], scope=scopes[scope])
                span.dropped_attributes, span.events = dropped, [Event(**event) for event in orjson.loads(events)]
                self._rows_by_names.setdefault(names, []).extend(rows)
                self._read(span, rows, held)
                for each in set(attributes).intersection(names):
                    self[each][rows] = _column(held[row][each] for row in rows)

    def __getitem__(self, name: str) -> Column:
        return self._cells[:, self._numbers[name]]

    def has_any(self, attributes: Collection[str]) -> npt.NDArray[np.bool_]:
        found = np.zeros(len(self._cells), bool)
        for names, rows in self._rows_by_names.items():
            if any(name in attributes for name in names):
                found[rows] = True
        return found

    def _read(self, span: Span, alike: list[int], held: Mapping[int, Attributes]) -> None:
        """Splits the spans by each value that the dialects ask for, until they ask for no other."""
        plain = plain_attributes(span) if len(alike) >= _LEAST_GROUP else {}
        pending: list[tuple[list[int], set[str]]] = [(alike, set())]
        while pending:
            rows, settled = pending.pop()
            if len(rows) >= _LEAST_GROUP:
                members = list(map(held.__getitem__, rows))
                watched = _Watched(members[0], plain)
                step = read_step(replace(span, attributes=cast(Attributes, watched)))
                if asked := watched.asked - settled:
                    columns = [marks for name in asked if (marks := _marks(members, name, plain.get(name)))]
                    groups = _grouped(zip(*columns, strict=True), rows).values() if columns else [rows]
                    pending += ((group, settled | asked) for group in groups)
                    continue
                # Whether cached tokens are counted apart depends on the other counts.
                if not (step.cache_read_tokens or step.cache_write_tokens):
                    self._share(step, watched, rows, members)
                    continue
            for row in rows:
                span.attributes = held[row]
                self._cells[row, : len(self._fields)] = self._cells_of(read_step(span))

    def _share(self, step: Step, watched: "_Watched", rows: list[int], members: list[Attributes]) -> None:
        places = np.array(rows)
        for field, cell in zip(self._fields, self._cells_of(step), strict=True):
            if name := watched.stand_ins.get(cell):
                self[field][places] = _column(map(itemgetter(name), members))
            elif cell is not None:
                self[field][places] = cell


class _Watched(Mapping[str, Any]):
    """Attributes that note which values are asked for. A plain one is a stand-in, which shows where it goes."""

    def __init__(self, attributes: Attributes, plain: Mapping[str, str]) -> None:
        self.asked: set[str] = set()
        self.stand_ins: dict[Hashable, str] = {
            2**52 + number if field in COUNTS else f"stand-in-{2**52 + number}": name
            for number, (name, field) in enumerate(plain.items())
            if are_ordinary(field, [attributes[name]])
        }
        self._held = attributes | {name: value for value, name in self.stand_ins.items()}

    def __getitem__(self, name: str) -> Any:
        value = self._held[name]
        self.asked.add(name)
        return value

    def __contains__(self, name: object) -> bool:
        return name in self._held

    def __iter__(self) -> Iterator[str]:
        return iter(self._held)

    def __len__(self) -> int:
        return len(self._held)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self._held else default

    def keys(self) -> KeysView[str]:
        return self._held.keys()


def _marks(members: list[Attributes], name: str, field: str | None) -> list[Any] | None:
    """Equal where the dialects cannot tell two values apart. None if they can tell none apart."""
    values = list(map(itemgetter(name), members))
    if field:
        return None if are_ordinary(field, values) else [are_ordinary(field, [each]) or repr(each) for each in values]
    # As Python has it, 1 equals 1.0 and True.
    marks = values if set(map(type, values)) == {str} else list(map(repr, values))
    return marks if marks.count(marks[0]) < len(marks) else None


def _grouped(keys: Iterable[Any], rows: Iterable[int]) -> dict[Any, list[int]]:
    groups: dict[Any, list[int]] = {}
    for key, row in zip(keys, rows, strict=True):
        groups.setdefault(key, []).append(row)
    return groups


def _listed(column: pa.ChunkedArray) -> list[Any]:
    """Several times quicker than `to_pylist`."""
    return cast(list[Any], column.to_numpy().tolist())


def _column(values: Iterable[Any]) -> Column:
    return np.fromiter(values, object)
