import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.support.needs import ROOT
from tests.support.stores import ids_of, segment_files, stored_ids, traces
from whyspan.index.views import MAX_TINY_SEGMENTS, open_graph
from whyspan.store import compaction
from whyspan.store.compaction import compact, maintenance_lock
from whyspan.store.schema import to_table
from whyspan.store.segments import Store


def filled(count):
    store = Store(".whyspan")
    for seed in range(count):
        store.append(traces(seed))
    return store


def test_resent_spans_count_once_before_and_after_a_merge():
    store, spans = Store(".whyspan"), traces(0, count=3)
    store.append([replace(spans[0], end_ns=0, name="unfinished"), *spans[1:]])
    store.append(spans)
    store.append([replace(span, name="sent again") for span in spans[:4]] * 2)

    def names():
        with open_graph(store).connection as connection:
            return sorted(connection.sql("SELECT span_id, name FROM spans").fetchall())

    expected = sorted((span.span_id, span.name) for span in spans)
    assert names() == expected
    result = compact(store, grace=0)
    assert (result.merged, result.written, result.deleted) == (3, 1, 3)
    assert names() == expected
    [merged] = store.snapshot()
    assert pq.read_table(merged.path)["trace_id"].to_pylist() == sorted(span.trace_id for span in spans)


def test_an_open_snapshot_outlives_a_merge_by_the_grace_period():
    store = filled(3)
    with open_graph(store).connection as connection:
        assert compact(store).deleted == 0
        store.append(traces(3))
        assert stored_ids() == ids_of(*map(traces, range(4)))
        assert connection.sql("SELECT count(*) FROM spans JOIN steps USING (span_id)").fetchall() == [(9,)]
    assert store.sweep(0) == 3


def test_a_merge_of_merges_hides_every_earlier_file(monkeypatch):
    monkeypatch.setattr(compaction, "MAX_INPUTS", 3)
    store = filled(9)
    assert compact(store).written == 4
    first_merges = [name for name in segment_files() if "merged" in name][:3]
    for name in first_merges:
        os.remove(f".whyspan/segments/{name}")
    assert stored_ids() == ids_of(*map(traces, range(9)))


def test_two_merges_of_the_same_inputs_count_each_span_once():
    store = filled(2)
    inputs = store.snapshot()
    assert stored_ids() == ids_of(traces(0), traces(1))
    for _ in range(2):
        store.replace(inputs, [pq.read_table(segment.path) for segment in inputs], lossless=True)
    assert stored_ids() == ids_of(traces(0), traces(1))


def test_background_merges_leave_large_segments_until_they_fill_one(monkeypatch):
    store = Store(".whyspan")
    store.append(traces(100, count=100))
    [large] = store.snapshot()
    monkeypatch.setattr(compaction, "TINY_BYTES", large.size)
    filled(3)
    assert compact(store, min_inputs=4).merged == 0
    store.append(traces(3))
    assert compact(store, min_inputs=4).merged == 4
    assert large in store.snapshot()


def test_a_reader_merges_what_an_exporter_left_unless_another_is_at_it():
    store = filled(MAX_TINY_SEGMENTS)
    expected = ids_of(*map(traces, range(MAX_TINY_SEGMENTS)))
    with maintenance_lock(store):
        assert stored_ids() == expected
    assert len(store.snapshot()) == MAX_TINY_SEGMENTS
    assert stored_ids() == expected
    assert len(store.snapshot()) == 1


def test_what_a_crashed_writer_left_is_ignored_and_later_removed():
    store = filled(1)
    partial = Path(".whyspan/segments/.0-0.partial")
    partial.write_bytes(b"PAR1")
    assert (len(store.snapshot()), store.sweep(0)) == (1, 0)
    os.utime(partial, (0, 0))
    assert store.sweep(0) == 1


WRITER = """
import sys, time
from tests.support.stores import traces
from whyspan.store.schema import to_table
from whyspan.store.segments import Store
store, first = Store(sys.argv[1]), int(sys.argv[2])
for seed in range(first, first + int(sys.argv[3])):
    store.append(traces(seed))
    store.append(traces(seed)[:2])
    with open(f"acknowledged-{first}", "a") as file:
        print(seed, file=file)
    time.sleep(0.05)
"""
COMPACTOR = """
import sys, time
from whyspan.maintenance.tasks import compact
while True:
    compact(sys.argv[1])
    time.sleep(0.05)
"""


def start(source, *arguments):
    command = [sys.executable, "-c", source, *map(str, arguments)]
    return subprocess.Popen(command, env={**os.environ, "PYTHONPATH": str(ROOT)})


@pytest.mark.parametrize(
    ("batches", "kills"), [(12, 0), pytest.param(150, 4, marks=pytest.mark.live("half a minute"), id="with kills")]
)
def test_readers_never_fail_or_miscount_beside_writers_and_merges(batches, kills):
    Store(".whyspan").create()
    firsts = (0, 1000)
    writers = [start(WRITER, ".whyspan", first, batches) for first in firsts]
    compactor, killed_at = start(COMPACTOR, ".whyspan"), 0
    everything = ids_of(*(traces(first + seed) for first in firsts for seed in range(batches)))
    deadline = time.monotonic() + 300
    try:
        while True:
            merges = sum("merged" in name for name in Store(".whyspan").files.names("segments"))
            done = merges and all(writer.poll() is not None for writer in writers)
            seeds = [int(seed) for path in Path().glob("acknowledged-*") for seed in path.read_text().split()]
            seen = stored_ids()
            assert len(seen) == len(set(seen))
            assert set(ids_of(*map(traces, seeds))) <= set(seen)
            assert compactor.poll() is None
            assert time.monotonic() < deadline
            if done:
                break
            if kills and merges > killed_at + 1:
                compactor.kill()
                compactor.wait()
                compactor, killed_at, kills = start(COMPACTOR, ".whyspan"), merges, kills - 1
            time.sleep(0.2)
        assert seen == everything
    finally:
        for process in (*writers, compactor):
            process.kill()
            process.wait()


@pytest.mark.parametrize("padding", [0, 50_000], ids=["copied", "sliced"])
def test_a_merge_keeps_each_row_whole(padding, monkeypatch):
    monkeypatch.setattr("whyspan.store.merging.ROW_GROUP_SPANS", 7)
    store, spans = Store(".whyspan"), traces(0, count=6)
    for span in spans:
        span.attributes["own"] = span.span_id + " " * padding
    for part in (spans[:4], spans[4:11], spans[:10:-1], spans[2:6]):
        store.append(part, redact=False)
    compact(store)
    [merged] = store.snapshot()
    expected = to_table(sorted(spans, key=lambda span: (span.trace_id, span.start_ns, span.span_id)))
    assert pq.read_table(merged.path).to_pylist() == expected.to_pylist()
