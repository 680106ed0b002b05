"""The attributes of many spans, events or links, from the columns that ptars gives to mappings or to JSON."""

from collections.abc import Callable, Iterable
from itertools import islice, repeat
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValueList

from whyspan.otlp import values
from whyspan.otlp.protobuf import decode_value
from whyspan.otlp.span import Attributes
from whyspan.redaction.batches import redact_mappings
from whyspan.redaction.secrets import redact_text
from whyspan.redaction.spans import needs_care, pairs_among, redact_paired
from whyspan.store.schema import json_column, json_pieces

_ABSENT = pa.scalar(-1, pa.int32())


class Texts(NamedTuple):
    """A column of strings, with each distinct one once."""

    distinct: list[str]
    places: pa.Array

    def column(self) -> pa.Array:
        return pa.array(self.distinct, pa.string()).take(self.places)


class Pairs:
    """Lists of keys and values. Raises ValueError for those that only the careful way can read."""

    def __init__(self, lists: pa.ListArray, strings: Texts, redact: bool) -> None:
        """`strings` are the pairs' string values, already redacted."""
        self._lists, self._redact = lists, redact
        keys = lists.values.field("key").dictionary_encode()
        self._keys: list[str] = keys.dictionary.to_pylist()
        self._key_places = keys.indices.to_numpy()
        # A pair with no value takes the first.
        self._values: list[Any] = [None, *strings.distinct]
        self._value_places = strings.places.fill_null(_ABSENT).to_numpy() + 1
        if self._keys:
            nested = self._read_other_types(lists.values.field("value"))
            if redact:
                self._redact_by_keys(nested)

    def mappings(self) -> list[Attributes]:
        keys = map(self._keys.__getitem__, self._key_places.tolist())
        cells = map(self._values.__getitem__, self._value_places.tolist())
        stretches = map(islice, repeat(zip(keys, cells, strict=True)), np.diff(self._lists.offsets).tolist())
        mappings = list(map(dict, stretches))
        return redact_paired(mappings, set(self._keys)) if self._redact else mappings

    def json(self) -> pa.Array:
        """That of the mappings, put together from the JSON of each distinct key and value."""
        offsets = self._lists.offsets.to_numpy()
        sizes = np.diff(offsets)
        rows = np.repeat(np.arange(len(sizes)), sizes)
        if not np.diff(np.sort(rows * len(self._keys) + self._key_places)).all() or pairs_among(set(self._keys)):
            return json_column(self.mappings())  # A key is there twice, or one pair may make a secret of another.
        marks = [b"}", b"{}", *(lead + orjson.dumps(key) + b":" for key in self._keys for lead in (b"{", b","))]
        # A row's pieces are a key and a value for each pair, and then its end.
        starts = 2 * offsets.astype(np.int64) + np.arange(len(offsets))
        of_keys = 2 * np.arange(len(rows)) + rows
        picks = np.empty(starts[-1], np.int64)
        picks[of_keys] = 2 + 2 * self._key_places + (of_keys != starts[rows])
        picks[of_keys + 1] = len(marks) + self._value_places
        picks[starts[1:] - 1] = sizes == 0
        _, bounds, text = json_pieces([*map(orjson.Fragment, marks), *self._values], picks).buffers()
        row_bounds = pa.py_buffer(np.frombuffer(bounds, np.int64, len(picks) + 1)[starts])
        return pa.Array.from_buffers(pa.large_string(), len(sizes), [None, row_bounds, text])

    def _read_other_types(self, value: pa.StructArray) -> np.ndarray:
        """Returns which values are nested."""
        nested = np.zeros(len(value), bool)
        for field, read in _READERS.items():
            if (column := value.field(field)).null_count < len(column):
                present = np.flatnonzero(column.is_valid().to_numpy(zero_copy_only=False))
                if self._value_places[present].any():
                    raise ValueError("a value has two types, and ptars does not tell which came last")
                self._set(present, map(read, column.drop_null().to_pylist()))
                nested[present] = field in _NESTED
        return nested

    def _redact_by_keys(self, nested: np.ndarray) -> None:
        if any(redact_text(key) != key for key in filter(needs_care, self._keys)):
            raise ValueError("a secret is in a key")
        doubtful = np.flatnonzero(nested | np.fromiter(map(needs_care, self._keys), bool)[self._key_places])
        if len(doubtful):
            places = zip(self._key_places[doubtful].tolist(), self._value_places[doubtful].tolist(), strict=True)
            redacted = redact_mappings([{self._keys[key]: self._values[value]} for key, value in places])
            self._set(doubtful, (cell for mapping in redacted for cell in mapping.values()))

    def _set(self, pairs: np.ndarray, cells: Iterable[Any]) -> None:
        self._value_places[pairs] = len(self._values) + np.arange(len(pairs))
        self._values += cells


def _array(array: dict[str, list[bytes]]) -> Any:
    """ptars leaves the members of a recursive message as bytes."""
    return [decode_value(AnyValue.FromString(member)) for member in array["values"]]


def _map(pairs: dict[str, list[bytes]]) -> Any:
    value = AnyValue(kvlist_value=KeyValueList())
    for pair in pairs["values"]:
        value.kvlist_value.values.add().MergeFromString(pair)
    return decode_value(value)


_NESTED: dict[str, Callable[[Any], Any]] = {
    "array_value": _array,
    "kvlist_value": _map,
    "bytes_value": values.tag_bytes,
}
_READERS = {"int_value": int, "bool_value": bool, "double_value": values.tag_double, **_NESTED}
