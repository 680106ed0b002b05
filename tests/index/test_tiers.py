"""Structure by columns, and content on demand, must give what one pass over each span gives."""

import errno
import random
import shutil
import sys
from collections import Counter
from dataclasses import replace
from itertools import groupby
from types import SimpleNamespace

import pytest

import whyspan
from tests.dialects.test_dialects import CHAT
from tests.index.test_indexer import index_rows
from tests.index.test_lookup import tangle
from tests.index.test_version import agents_at_work, in_every_dialect
from tests.support.agents import Agent, Clock
from tests.support.spans import Spans
from tests.support.thickets import thicket
from whyspan.dialects import batch, reader
from whyspan.graph.rows import add_trace
from whyspan.index import content, indexer, progress, tiers
from whyspan.index.columnar import structure
from whyspan.index.indexer import refresh_index
from whyspan.index.lookup import Lookup, tuples
from whyspan.index.parts import TABLES
from whyspan.index.records import add_records
from whyspan.store import compaction
from whyspan.store.schema import from_table, to_table
from whyspan.store.segments import Store


@pytest.fixture(autouse=True)
def in_two_tiers(monkeypatch):
    monkeypatch.setattr(indexer, "ONE_PASS_BYTES", 0)
    monkeypatch.setattr(batch, "_LEAST_GROUP", 2)


@pytest.fixture
def read_traces(monkeypatch):
    """The id of each trace whose content is read on its own, in order."""
    seen = []

    def noting(spans, rows, **tier):
        seen.extend([] if tier.get("structure", True) else [spans[0].trace_id])
        add_trace(spans, rows, **tier)

    monkeypatch.setattr(tiers, "add_trace", noting)
    return seen


def read_all(store):
    segments, manifest = refresh_index(store)
    Lookup(manifest, segments).read_content()
    assert not refresh_index(store)[1].unread


def in_one_pass(store):
    shutil.rmtree(store.directory / "index")
    refresh_index(store, content=True)
    return index_rows(store)


def chats(count, session=None, seed=0):
    """The agents' spans. Each model call asks for a tool, so each trace has derived edges."""
    spans, clock, tops = Spans(seed), Clock(), []
    for number in range(count):
        agent = Agent(spans, clock, f"Where is parcel {number}?", session=session)
        agent.call("track", {"parcel": number}, {"depot": f"D-{4400 + number}"})
        agent.say(f"It is at depot D-{4400 + number}.")
        tops.append(agent.span)
    return spans, tops


def count(connection, rows):
    return connection.sql(f"SELECT count(*) FROM {rows}").fetchall()[0][0]


@pytest.mark.parametrize("seed", range(4))
def test_columns_give_the_structure_that_reading_each_span_gives(seed):
    stored = to_table(thicket(seed, traces=60))
    tables, left = structure.structure_of(stored)
    rows = {table: [] for table in TABLES}
    for trace_id, spans in groupby(from_table(stored.sort_by("trace_id")), lambda span: span.trace_id):
        if trace_id not in left:
            add_trace(add_records(list(spans), rows), rows, content=False)
    assert len(left) < 15
    for table, expected in rows.items():
        assert Counter(tuples(tables[table])) == Counter(expected), table


def test_the_two_tiers_equal_one_pass():
    spans, chance = Spans(), random.Random(0)
    for _ in range(2):
        in_every_dialect(spans)
        agents_at_work(spans)
    arrivals = [*spans, *tangle(1), *thicket(2, traces=20)]
    arrivals += [replace(span) for span in chance.sample(arrivals, 3)]
    arrivals.sort(key=lambda span: span.end_ns + chance.gauss(0, 1e11))
    store, third = Store(".whyspan"), len(arrivals) // 3 + 1
    for first in range(0, len(arrivals), third):
        store.append(arrivals[first : first + third])
        segments, manifest = refresh_index(store)
        Lookup(manifest, segments).read_content({span.trace_id for span in chance.sample(arrivals, 40)})
    assert manifest.unread
    compaction.compact(store, grace=0)
    read_all(store)
    assert index_rows(store) == in_one_pass(store)


def test_sums_of_costs_are_the_same_to_the_last_digit():
    def totals():
        with whyspan.connect() as connection:
            return connection.sql("SELECT trace_id, cost FROM traces ORDER BY ALL").fetchall()

    spans, chance = Spans(), random.Random(0)
    for _ in range(10):
        root = spans.add("agent")
        for place in range(30):
            call = CHAT | {"gen_ai.usage.cost": chance.random()}
            spans.add("chat", root, call, start=place, end=place + 0.5, status=chance.choice((0, 0, 2)))
    (store := Store(".whyspan")).append(spans)
    by_columns = totals()
    in_one_pass(store)
    assert all(cost for _, cost in by_columns)
    assert totals() == by_columns


def test_the_search_for_unread_traces_ends_with_the_last_of_them(monkeypatch):
    store, opened, open_file = Store(".whyspan"), [], Lookup._open
    for seed in range(3):
        read_all(store.create())
        store.append(spans := chats(2, seed=seed)[0])
    segments, manifest = refresh_index(store)
    monkeypatch.setattr(Lookup, "_open", lambda lookup, path: (opened.append(path), open_file(lookup, path))[1])
    assert [ids for _, ids in Lookup(manifest, segments).unread()] == [{span.trace_id for span in spans}]
    assert len(opened) == 1 < len(manifest.paths("traces"))


def test_ordinary_spans_are_not_read_one_by_one(monkeypatch):
    read, read_step = [], reader.read_step
    for module in ("whyspan.dialects.batch", "whyspan.graph.trace"):
        monkeypatch.setattr(f"{module}.read_step", lambda span: (read.append(span), read_step(span))[1])
    spans, clock = Spans(), Clock()
    agent = Agent(spans, clock, "Count the stock.")
    for shelf in range(100):
        agent.call("count", {"shelf": shelf}, f"{shelf} boxes")
    tables, left = structure.structure_of(to_table(spans[1:]))  # Its root has not ended.
    assert (len(tables["nodes"]), left, tables["gaps"]["witnesses"].to_pylist()) == (201, set(), [200])
    assert len(read) < 20


def test_a_growing_trace_has_its_content_read_only_when_asked(monkeypatch, read_traces):
    monkeypatch.setattr(indexer, "ONE_PASS_BYTES", 80_000)
    spans, store = Spans(), Store(".whyspan")
    agent, unread = Agent(spans, Clock(), "Count the stock."), []
    for turn in range(3):
        first = len(spans)
        for shelf in range(4):
            agent.call("count", {"shelf": shelf}, f"{turn} boxes " * 100)
        store.append(spans[first:])
        unread.append(refresh_index(store)[1].unread)
    assert (unread, read_traces) == ([0, 1, 1], [])


def test_an_added_dialect_sees_every_span_whole(monkeypatch):
    def read(step):
        step.kind, step.tool = "tool", f"began at {step.span.start_ns}"

    monkeypatch.setattr(reader, "_installed", lambda: [("own", SimpleNamespace(recognises=bool, read=read))])
    spans = Spans()
    root = spans.add("root")
    for second in range(1, 9):
        spans.add("step", root, start=second)
    with whyspan.connect(spans.stored()) as connection:
        assert count(connection, "(SELECT DISTINCT tool FROM steps)") == 9


def test_structure_is_queried_without_reading_content(read_traces):
    spans, _ = chats(3)
    with whyspan.connect(spans.stored(), final=True) as connection:
        assert (count(connection, "spans"), count(connection, "steps")) == (len(spans), len(spans))
        assert count(connection, "runs") == count(connection, "sessions") == 0
        assert not read_traces
        assert count(connection, "edges WHERE evidence = 'derived'") == 9
    assert len(read_traces) == 3


def test_declared_edges_and_lifecycle_findings_are_whole_without_content(read_traces):
    Store(".whyspan").append([*tangle(3), *thicket(4), *chats(2)[0]])
    with whyspan.connect(final=True) as connection:
        edges, findings = (
            Counter(connection.table(view).fetchall()) for view in ("declared_edges", "lifecycle_findings")
        )
        assert not read_traces
        assert edges == Counter(connection.sql("FROM edges WHERE evidence = 'declared'").fetchall())
        codes = {finding[0] for finding in findings}
        assert findings == Counter(each for each in connection.table("findings").fetchall() if each[0] in codes)
    assert {"never_finished", "missing_parent", "missing_attribute"} <= codes


def test_a_question_reads_only_its_own_traces_and_only_once(read_traces):
    spans, tops = chats(3)
    spans.stored()
    for _ in range(2):
        with whyspan.connect() as connection:
            causes = connection.execute("SELECT name FROM causes(?)", [spans[7].span_id]).fetchall()
        assert any("track" in name for (name,) in causes)
        assert read_traces == [tops[1].trace_id]
    assert refresh_index(Store(".whyspan"))[1].unread == 2


def test_a_snapshot_keeps_its_own_answer_when_a_trace_grows(read_traces):
    spans, _ = chats(2)
    store = Store(".whyspan")
    store.append(spans[:-1])
    with whyspan.connect() as before:
        store.append(spans[-1:])
        with whyspan.connect() as after:
            assert count(before, "edges WHERE evidence = 'derived'") == 4
            assert refresh_index(store)[1].unread == 2
            assert count(after, "edges WHERE evidence = 'derived'") == 6
    assert index_rows(store) == in_one_pass(store)


def test_what_another_process_has_read_is_not_read_again(read_traces):
    store = Store(chats(2)[0].stored())
    with whyspan.connect() as connection:
        store.append(chats(1, seed=1)[0])
        read_all(store)
        assert count(connection, "edges WHERE evidence = 'derived'") == 6
    assert len(read_traces) == 3


def test_a_store_that_cannot_be_written_still_gives_its_edges(monkeypatch):
    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    location = chats(2)[0].stored("it's [a] store*")
    monkeypatch.setattr(content, "FileLock", refuse)
    monkeypatch.setattr(content, "_MANY_TRACES", 0)
    with whyspan.connect(location) as connection:
        assert count(connection, "edges WHERE evidence = 'derived'") == 6
    assert refresh_index(Store(location))[1].unread == 2


def test_a_query_that_waits_shows_its_progress(monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with whyspan.connect(chats(2)[0].stored()) as connection:
        count(connection, "edges")
    assert "Deriving edges" in capsys.readouterr().err
