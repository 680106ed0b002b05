"""Tells which parts of the index may have a value, without opening their tables.

A part's finder is a file of 32-bit numbers: where each section begins, and then the sections. A section has the sorted
marks of one column. Two values may share a mark, which only costs a needless reading.
"""

import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

Marks = npt.NDArray[np.uint32]

FINDER = "finder"
SPAN_ID_DIGITS = 16
# Besides span ids. Some columns are found together with a second, so that a search for writes meets no reads.
FINDABLE: dict[tuple[str, str], str | None] = {
    ("traces", "trace_id"): None,
    ("read", "trace_id"): None,
    ("nodes", "run_id"): None,
    ("nodes", "session_id"): None,
    ("crossings", "cause_trace_id"): None,
    ("phases", "run_id"): None,
    ("phases", "session_id"): None,
    ("phases", "parent_session_id"): None,
    ("phases", "service"): None,
    ("phases", "queued_trace_id"): None,
    ("phases", "follows_trace_id"): None,
    ("accesses", "uri"): "operation",
    ("keys", "key"): "wanted",
    ("hints", "key"): "kind",
    ("notes", "message"): "code",
    ("loose_feedback", "subject"): None,
    ("responses", "response_id"): None,
}
SPANS, PREFIXES = ("nodes", "span_id"), ("nodes", "prefix of span_id")
_SECTIONS = {column: place for place, column in enumerate((SPANS, PREFIXES, *FINDABLE))}
_MARK = np.dtype("<u4")


def write_finder(path: Path, tables: Mapping[str, Path]) -> None:
    found: dict[tuple[str, str], list[Marks]] = {column: [np.zeros(0, np.uint32)] for column in _SECTIONS}
    if "nodes" in tables:
        with pq.ParquetFile(tables["nodes"]) as nodes:
            for batch in nodes.iter_batches(columns=["span_id"], use_threads=False):
                found[SPANS].append(span_marks(batch.column(0)))
                found[PREFIXES].append(prefix_marks(batch.column(0)))
    for (table, column), qualifier in FINDABLE.items():
        if table in tables:
            with pq.ParquetFile(tables[table]) as file:
                rows = file.read([column, qualifier] if qualifier else [column], use_threads=False)
            for kind in rows[qualifier].unique().to_pylist() if qualifier else [None]:
                values = rows[column].filter(pc.equal(rows[qualifier], kind)) if qualifier else rows[column]
                found[table, column].append(marks_of(values, [kind]))
    sections = [_distinct(np.concatenate(marks)) for marks in found.values()]
    starts = np.cumsum([len(sections) + 1, *map(len, sections)])
    path.write_bytes(np.concatenate([starts, *sections]).astype(_MARK).tobytes())


def open_finder(path: str) -> Marks:
    with pa.memory_map(path) as file:
        return np.frombuffer(file.read_buffer(), _MARK)


def has_mark(finder: Marks, column: tuple[str, str], lowest: Marks, highest: Marks) -> bool:
    """Whether the column has one in any of these ranges."""
    place = _SECTIONS[column]
    if not len(marks := finder[finder[place] : finder[place + 1]]):
        return False
    nearest = marks.take(marks.searchsorted(lowest), mode="clip")
    return bool(((lowest <= nearest) & (nearest <= highest)).any())


def marks_of(values: pa.Array | pa.ChunkedArray, kinds: Sequence[Any]) -> Marks:
    """For each value with each value of its second column. Integers are hashes already."""
    if pa.types.is_integer(values.type):
        plain = values.to_numpy().astype(np.uint32)
    else:
        plain = np.fromiter(map(zlib.crc32, values.unique().drop_null().cast(pa.binary()).to_pylist()), np.uint32)
    # A search is quicker in order.
    return _distinct(np.concatenate([plain ^ np.uint32(zlib.crc32(str(kind).encode())) for kind in kinds]))


def span_marks(ids: pa.Array) -> Marks:
    """Of all the digits, since ids from a counter begin alike."""
    halves = _numbers(ids, "0")
    return halves[::2] ^ halves[1::2]


def prefix_marks(ids: pa.Array, padding: str = "0") -> Marks:
    """Of the first digits, so that a prefix of an id is a range of marks."""
    return _numbers(ids, padding)[::2]


def _numbers(ids: pa.Array, padding: str) -> Marks:
    """Two for each id."""
    padded = pc.binary_slice(pc.ascii_rpad(ids, SPAN_ID_DIGITS, padding).cast(pa.binary()), 0, SPAN_ID_DIGITS)
    characters = np.frombuffer(padded.buffers()[2], np.uint8, len(ids) * SPAN_ID_DIGITS)
    digits = (characters + 9 * (characters >> 6)) & 15
    return (digits[::2] << 4 | digits[1::2]).view(">u4").astype(np.uint32)


def _distinct(marks: Marks) -> Marks:
    """Sorted. `np.unique` would load numpy.ma."""
    marks = np.sort(marks)
    return np.append(marks[:1], marks[1:][marks[1:] != marks[:-1]])
