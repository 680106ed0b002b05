"""Fills stores, and looks inside them."""

import os
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tests.support.spans import Spans
from whyspan.index.views import open_graph
from whyspan.store.segments import Store


def traces(seed, count=1, size=3):
    spans = Spans(seed)
    for _ in range(count):
        root = spans.add(f"root {seed}", start=seed, end=seed + 1)
        for child in range(size - 1):
            spans.add(f"child {child}", root, {"text": spans.new_id(64)})
    return spans


def stored_ids(location=".whyspan"):
    """The spans that a reader sees. The segments and the index must agree on them."""
    with open_graph(Store(location)).connection as connection:
        spans, steps = (sorted(connection.table(view).select("span_id").fetchall()) for view in ("spans", "steps"))
    assert spans == steps
    return [span_id for (span_id,) in spans]


def ids_of(*batches):
    return sorted(span.span_id for spans in batches for span in spans)


def flip_byte(path, position=None):
    content = bytearray(Path(path).read_bytes())
    content[len(content) // 8 if position is None else position] ^= 0x10
    Path(path).write_bytes(content)


def segment_files(location=".whyspan"):
    return sorted(os.listdir(Path(location, "segments")))


def _packed_values(content):
    """A dictionary counts whole, since it can have values that no row uses."""
    footer = pq.read_metadata(pa.BufferReader(content))
    for number in range(footer.num_row_groups):
        columns = map(footer.row_group(number).column, range(footer.num_columns))
        encoded = [column.path_in_schema for column in columns if column.has_dictionary_page]
        for column in pq.ParquetFile(pa.BufferReader(content), read_dictionary=encoded).read_row_group(number).columns:
            yield from (getattr(chunk, "dictionary", chunk).to_pylist() for chunk in column.chunks)


def files_with(text, location=".whyspan"):
    """The names of the files that hold this text, as it is or packed in Parquet."""
    found = []
    for path in Path(location).rglob("*"):
        with suppress(FileNotFoundError, IsADirectoryError):
            content = path.read_bytes()
            if content.startswith(b"PAR1") and content[4:].endswith(b"PAR1"):
                content += str(list(_packed_values(content))).encode()
            if text.encode() in content:
                found.append(path.name)
    return sorted(found)
