"""The attributes of many spans, events or links, from the columns that ptars gives to mappings or to JSON."""

from collections.abc import Callable
from itertools import islice, repeat
from typing import Any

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


class Pairs:
    """The distinct pairs of a key and a value. Raises ValueError for those that only the careful way can read."""

    def __init__(self, pairs: pa.RecordBatch, strings: list[str], redact: bool) -> None:
        """`strings` are the values of the pairs that hold one, already redacted."""
        self._redact = redact
        keys = pairs["key"].dictionary_encode()
        self._keys: list[str] = keys.dictionary.to_pylist()
        self._key_places = keys.indices.to_numpy()
        self._values = np.full(len(pairs), None)
        nested = self._read(pairs["value"], strings)
        if redact:
            self._redact_by_keys(nested)

    def mappings(self, lists: pa.ListArray) -> list[Attributes]:
        """One for each list of the pairs' places."""
        places = lists.values.to_numpy()
        keys = list(map(self._keys.__getitem__, self._key_places[places].tolist()))
        items = zip(keys, self._values[places].tolist(), strict=True)
        mappings = list(map(dict, map(islice, repeat(items), np.diff(lists.offsets).tolist())))
        return redact_paired(mappings, set(keys)) if self._redact else mappings

    def json(self, lists: pa.ListArray) -> pa.Array:
        """That of the mappings, put together from the JSON of each distinct key and value."""
        offsets, places = lists.offsets.to_numpy(), lists.values.to_numpy()
        sizes, keys = np.diff(offsets), self._key_places[places]
        rows = np.repeat(np.arange(len(sizes)), sizes)
        if not np.diff(np.sort(rows * len(self._keys) + keys)).all() or pairs_among(set(self._keys)):
            return json_column(self.mappings(lists))  # A key is there twice, or one pair may make a secret of another.
        marks = [b"}", b"{}", *(lead + orjson.dumps(key) + b":" for key in self._keys for lead in (b"{", b","))]
        # A row's pieces are a key and a value for each pair, and then its end.
        starts = 2 * offsets.astype(np.int64) + np.arange(len(offsets))
        of_keys = 2 * np.arange(len(rows)) + rows
        picks = np.empty(starts[-1], np.int64)
        picks[of_keys] = 2 + 2 * keys + (of_keys != starts[rows])
        picks[of_keys + 1] = len(marks) + places
        picks[starts[1:] - 1] = sizes == 0
        used = self._values[: places.max(initial=0) + 1].tolist()
        _, bounds, text = json_pieces([*map(orjson.Fragment, marks), *used], picks).buffers()
        row_bounds = pa.py_buffer(np.frombuffer(bounds, np.int64, len(picks) + 1)[starts])
        return pa.Array.from_buffers(pa.large_string(), len(sizes), [None, row_bounds, text])

    def _read(self, value: pa.StructArray, strings: list[str]) -> np.ndarray:
        """Returns which values are nested."""
        filled, nested = _present(value.field("string_value")), np.zeros(len(value), bool)
        self._values[filled] = np.fromiter(strings, object, len(strings))
        for field, read in _READERS.items():
            if (column := value.field(field)).null_count < len(column):
                if ((present := _present(column)) & filled).any():
                    raise ValueError("a value has two types, and ptars does not tell which came last")
                filled = filled | present
                self._values[present] = np.fromiter(map(read, column.drop_null().to_pylist()), object)
                nested[present] = field in _NESTED
        return nested

    def _redact_by_keys(self, nested: np.ndarray) -> None:
        if any(redact_text(key) != key for key in filter(needs_care, self._keys)):
            raise ValueError("a secret is in a key")
        doubtful = np.flatnonzero(nested | np.fromiter(map(needs_care, self._keys), bool)[self._key_places])
        if len(doubtful):
            redacted = redact_mappings([{self._keys[self._key_places[at]]: self._values[at]} for at in doubtful])
            self._values[doubtful] = np.fromiter((cell for mapping in redacted for cell in mapping.values()), object)


def _present(column: pa.Array) -> np.ndarray:
    return np.asarray(column.is_valid())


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
