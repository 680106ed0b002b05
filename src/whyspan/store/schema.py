"""The segment format: spans as Parquet rows, without loss."""

import io
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from whyspan.otlp.span import Event, Link, Resource, Scope, Span

SPANS_FORMAT = 1
"""Of a store, and of a segment that holds only spans, so that older releases go on reading and writing these."""
RECORDS_FORMAT = 2
"""Of a segment with log records, which a release that reads only format 1 would take for spans."""
NEWEST_FORMAT = RECORDS_FORMAT

# In the order of Span's fields.
SCHEMA = pa.schema(
    [
        ("trace_id", pa.string()),
        ("span_id", pa.string()),
        ("parent_span_id", pa.string()),
        ("name", pa.string()),
        ("kind", pa.int32()),
        ("start_ns", pa.uint64()),
        ("end_ns", pa.uint64()),
        ("status", pa.int32()),
        ("status_message", pa.string()),
        ("attributes", pa.large_string()),
        ("events", pa.large_string()),
        ("links", pa.large_string()),
        ("flags", pa.uint32()),
        ("trace_state", pa.string()),
        ("dropped_attributes", pa.uint32()),
        ("dropped_events", pa.uint32()),
        ("dropped_links", pa.uint32()),
        ("resource", pa.large_string()),
        ("scope", pa.large_string()),
    ]
)
_JSON_COLUMNS = ("attributes", "events", "links")
SHARED_COLUMNS = {"resource": Resource, "scope": Scope}
_LINE_BREAK = orjson.Fragment(b"\n")


def to_table(spans: Sequence[Span]) -> pa.Table:
    columns = []
    for column in SCHEMA:
        cells = list(map(attrgetter(column.name), spans))
        if column.name in _JSON_COLUMNS:
            columns.append(json_column(cells))
        elif column.name in SHARED_COLUMNS:
            encoded = {item: orjson.dumps(item) for item in set(cells)}
            columns.append(pa.array([encoded[item] for item in cells], column.type))
        else:
            columns.append(pa.array(cells, column.type))
    return pa.Table.from_arrays(columns, schema=SCHEMA)


def json_column(values: Sequence[Any]) -> pa.Array:
    return json_pieces(values, np.arange(len(values)))


def json_pieces(values: Sequence[Any], picks: np.ndarray) -> pa.Array:
    """The JSON of the values at these places.

    One call of the encoder for all is several times cheaper. Line breaks, which JSON escapes, keep them apart.
    """
    separated: list[Any] = [_LINE_BREAK] * (2 * len(values) + 1)
    separated[1::2] = values
    text = orjson.dumps(separated)
    # Each line but the first and the last is a comma, a value, a comma and the break.
    starts = np.cumsum(np.fromiter(map(len, io.BytesIO(text)), np.int64, len(values) + 1))
    bounds = np.add.outer(starts, [-len(",\n"), len(",")]).ravel()[1:]
    values_and_gaps = pa.Array.from_buffers(
        pa.large_string(), len(bounds) - 1, [None, pa.py_buffer(bounds), pa.py_buffer(text)]
    )
    return values_and_gaps.take(2 * picks)


def from_table(table: pa.Table | pa.RecordBatch, shared: dict[str, Any] | None = None) -> list[Span]:
    """Spans with equal resources get the same `Resource`, also across calls that pass the same `shared`."""
    shared = {} if shared is None else shared
    columns = {
        name: _parsed(table.column(name)) if name == "attributes" else table.column(name).to_pylist()
        for name in SCHEMA.names
        if name not in SHARED_COLUMNS
    }
    for name, part in (("events", Event), ("links", Link)):
        columns[name] = [
            [] if text == "[]" else [part(**item) for item in orjson.loads(text)] for text in columns[name]
        ]
    for name, kind in SHARED_COLUMNS.items():
        columns[name] = _shared_objects(table.column(name), kind, shared)
    return list(map(Span, *columns.values()))


def _parsed(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    """The JSON is parsed where it lies, without a copy."""
    parsed: list[Any] = []
    column = column.cast(pa.large_string())
    for chunk in filter(len, column.chunks if isinstance(column, pa.ChunkedArray) else [column]):
        _, offsets, text = chunk.buffers()
        bounds = np.frombuffer(offsets, np.int64, len(chunk) + 1, 8 * chunk.offset).tolist()
        parsed += map(orjson.loads, map(memoryview(text).__getitem__, map(slice, bounds, bounds[1:])))
    return parsed


def _shared_objects(column: pa.Array | pa.ChunkedArray, kind: type, shared: dict[str, Any]) -> list[Any]:
    encoded = pc.dictionary_encode(column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column)
    codes = encoded.indices.to_pylist()
    objects = {}
    for code in set(codes):
        if (text := encoded.dictionary[code].as_py()) not in shared:
            shared[text] = kind(**orjson.loads(text))
        objects[code] = shared[text]
    return list(map(objects.__getitem__, codes))
