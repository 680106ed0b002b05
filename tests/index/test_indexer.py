import errno
import os
import random
import shutil
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import filelock
import pyarrow.parquet as pq
import pytest

from tests.support.spans import EPOCH_NS, Spans, link
from tests.support.stores import flip_byte, ids_of, stored_ids, traces
from whyspan.graph.tables import TABLES
from whyspan.index import indexer, parts, tiers
from whyspan.index.indexer import NotWorthwhileError, refresh_index
from whyspan.index.parts import LOOKUPS
from whyspan.maintenance.tasks import prune
from whyspan.store import compaction
from whyspan.store.segments import Store


def index_rows(store):
    _, manifest = refresh_index(store)
    return {
        table: sorted(repr(row) for path in manifest.paths(table) for row in pq.ParquetFile(path).read().to_pylist())
        for table in TABLES | LOOKUPS
    }


@pytest.fixture
def indexed_traces(monkeypatch):
    """The id of each trace that is derived, in order."""
    seen, add_trace = [], tiers.add_trace
    monkeypatch.setattr(
        tiers,
        "add_trace",
        lambda spans, *rest, **more: (seen.append(spans[0].trace_id), add_trace(spans, *rest, **more)),
    )
    return seen


def tangled_spans(seed):
    spans = Spans(seed)
    for number in range(12):
        members = [spans.add("root", start=number * 10, end=number * 10 + 9)]
        for step in range(5):
            links = [link(spans.random.choice(spans), "input")] if spans.random.random() < 0.4 else []
            start = number * 10 + step
            members.append(spans.add("step", spans.random.choice(members), start=start, end=start + 1, links=links))
    return spans


@pytest.mark.parametrize("seed", range(2))
def test_an_incremental_index_equals_a_rebuild(seed, monkeypatch):
    monkeypatch.setattr(parts, "MERGE_FACTOR", 3)
    monkeypatch.setattr(compaction, "MAX_INPUTS", 3)
    store, spans, chance = Store(".whyspan"), tangled_spans(seed), random.Random(seed)
    arrivals = [*spans[3:], *chance.sample(spans[3:], 8), replace(spans[9], start_ns=0, end_ns=0)]
    arrivals.sort(key=lambda span: span.start_ns + chance.gauss(0, 15e9))
    for batch in range(8):
        store.append(arrivals[batch * 10 : batch * 10 + 10])
        if chance.random() < 0.4:
            compaction.compact(store, grace=chance.choice([0, 600]))
        if chance.random() < 0.8:
            refresh_index(store)

    incremental = index_rows(store)
    shutil.rmtree(".whyspan/index")
    assert incremental == index_rows(store)
    assert stored_ids() == ids_of(spans[3:])


def test_only_traces_with_new_spans_are_derived_again(indexed_traces):
    store, old, late, new = Store(".whyspan"), traces(0, count=5), traces(1), traces(2)
    store.append(old)
    store.append(late[1:])
    refresh_index(store)
    indexed_traces.clear()

    store.append([late[0], *new])
    compaction.compact(store)
    refresh_index(store)
    assert sorted(indexed_traces) == sorted([late[0].trace_id, new[0].trace_id])
    assert stored_ids() == ids_of(old, late, new)


def test_a_patient_caller_indexes_a_growing_trace_only_a_few_times(indexed_traces):
    store, spans = Store(".whyspan"), Spans()
    root = spans.add("agent")
    for _ in range(30):
        store.append([spans.add("turn", root)])
        with suppress(NotWorthwhileError):
            refresh_index(store, redo_bytes=0)
    assert 4 <= len(indexed_traces) <= 9
    store.append([root])
    assert stored_ids() == ids_of(spans)


@pytest.mark.parametrize("round_bytes", [1, 3000])
def test_the_index_is_the_same_however_little_is_read_at_once(round_bytes, monkeypatch):
    monkeypatch.setattr("whyspan.store.segment_file.ROW_GROUP_SPANS", 7)
    store, spans = Store(".whyspan"), tangled_spans(0)
    shuffled = random.Random(0).sample([*spans, *spans[:5]], len(spans) + 5)
    for first in range(0, len(shuffled), 20):
        store.append(shuffled[first : first + 20])
    expected = index_rows(store)
    assert (len(expected["nodes"]), len(expected["resent"])) == (len(spans), 5)

    shutil.rmtree(".whyspan/index")
    monkeypatch.setattr("whyspan.index.reading.ROUND_BYTES", round_bytes)
    assert index_rows(store) == expected


def test_pruning_derives_no_kept_trace_again(indexed_traces):
    store = Store(".whyspan")
    store.append([*traces(0), *traces(100)])
    refresh_index(store)
    indexed_traces.clear()

    assert prune(datetime.fromtimestamp(EPOCH_NS / 1e9 + 50, UTC), grace=0).traces == 1
    assert stored_ids() == ids_of(traces(100))
    assert not indexed_traces


def test_a_read_only_store_answers_for_what_is_not_yet_indexed(monkeypatch, indexed_traces):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    store, split = Store(".whyspan"), traces(1)
    store.append([*traces(0), *split[1:]])
    refresh_index(store)
    store.append(split[:1])
    before = sorted(Path(".whyspan").rglob("*.parquet"))
    # Permissions would not stop a test that runs as root.
    monkeypatch.setattr(filelock.FileLock, "acquire", refuse)
    monkeypatch.setattr("whyspan.store.checksums.published", refuse)

    assert stored_ids() == ids_of(traces(0), split)
    assert sorted(Path(".whyspan").rglob("*.parquet")) == before

    indexed_traces.clear()
    monkeypatch.setattr("whyspan.index.private.GRACE_SECONDS", 0)
    store.append(traces(2))
    assert stored_ids() == ids_of(traces(0), split, traces(2))
    assert indexed_traces == [traces(2)[0].trace_id]


def test_a_damaged_index_is_rebuilt():
    store = Store(".whyspan")
    store.append(tangled_spans(0))
    expected = index_rows(store)
    for harm in (flip_byte, os.remove, lambda path: os.truncate(path, 10)):
        for victim in (lambda manifest: manifest.paths("nodes")[0], lambda manifest: manifest.directory / "manifest"):
            harm(victim(refresh_index(store)[1]))
            assert index_rows(store) == expected
    assert not store.damaged


def test_new_code_gets_an_index_of_its_own(monkeypatch, indexed_traces):
    store = Store(".whyspan")
    store.append(traces(0))
    refresh_index(store)
    monkeypatch.setattr(indexer, "index_version", lambda: "improved")
    refresh_index(store)
    assert indexed_traces == [traces(0)[0].trace_id] * 2


def test_a_store_may_have_any_name():
    location = "it's [a] {store}*/x=1"
    traces(0).stored(location)
    assert stored_ids(location) == ids_of(traces(0))
