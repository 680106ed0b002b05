"""Tells which parts of the index may have a value, without opening their tables.

A part's finder is a sorted file of 32-bit marks. Two values may share a mark, which only costs a needless reading.
Ids are sought by the thousand, so each has two marks, and a part must have both.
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
_MARK = np.dtype("<u4")


def write_finder(path: Path, tables: Mapping[str, Path]) -> None:
    found = [np.zeros(1, np.uint32)]  # An empty file cannot be mapped, and a part may have only log records.
    if "nodes" in tables:
        with pq.ParquetFile(tables["nodes"]) as nodes:
            batches = nodes.iter_batches(columns=["span_id"], use_threads=False)
            found += [mark(batch.column(0)) for batch in batches for mark in (span_marks, prefix_marks)]
    for (table, column), qualifier in FINDABLE.items():
        if table in tables:
            with pq.ParquetFile(tables[table]) as file:
                rows = file.read([column, qualifier] if qualifier else [column], use_threads=False)
            if not qualifier:
                found.append(marks_of(rows[column], [None]).ravel())
                continue
            for kind in rows[qualifier].unique():
                found.append(marks_of(rows[column].filter(pc.equal(rows[qualifier], kind)), [kind.as_py()]).ravel())
    marks = np.sort(np.concatenate(found))
    # An id has the same mark in every column.
    path.write_bytes(marks[np.append(True, marks[1:] != marks[:-1])].astype(_MARK).tobytes())


def open_finder(path: str) -> Marks:
    with pa.memory_map(path) as file:
        return np.frombuffer(file.read_buffer(), _MARK)


def has_mark(finder: Marks, lowest: Marks, highest: Marks) -> bool:
    """Whether it has one in any of these ranges; or, given rows of ranges, in every range of some row."""
    lowest, highest = lowest.reshape(len(lowest), -1), highest.reshape(len(highest), -1)
    for column in range(lowest.shape[1]):
        nearest = finder.take(finder.searchsorted(lowest[:, column]), mode="clip")
        if not (within := (lowest[:, column] <= nearest) & (nearest <= highest[:, column])).any():
            return False
        lowest, highest = lowest[within], highest[within]
    return True


def marks_of(values: pa.Array | pa.ChunkedArray, kinds: Sequence[Any]) -> Marks:
    """A row for each value with each value of its second column. Integers are hashes already."""
    if pa.types.is_integer(values.type):
        plain = values.to_numpy().astype(np.uint32)[:, None]
    else:
        texts = values.unique().drop_null().cast(pa.binary()).to_pylist()
        spellings = [texts, [text[::-1] for text in texts]] if None in kinds else [texts]
        plain = np.stack([np.fromiter(map(zlib.crc32, each), np.uint32, len(texts)) for each in spellings], axis=1)
    marks = np.concatenate([plain ^ np.uint32(zlib.crc32(str(kind).encode())) for kind in kinds])
    return marks[marks[:, 0].argsort()]  # A search is quicker in order.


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
