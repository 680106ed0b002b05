"""What is read through the lookup must equal what the views over the whole store give."""

import gc
import json
import weakref
from pathlib import Path
from unittest import mock

import pytest

import whyspan
from tests.support.agents import Agent, Clock
from tests.support.spans import Spans, link
from tests.support.stores import traces
from whyspan.contract import names
from whyspan.diagnosis.why import WhyQuery
from whyspan.graph.tables import EdgeRow
from whyspan.index import indexer, macros, parts, upstream_edges
from whyspan.index.indexer import refresh_index
from whyspan.index.lookup import Lookup, narrowed
from whyspan.index.macros import create_plain_macros
from whyspan.index.scopes import phases_of_runs
from whyspan.index.slices import load_upstream_edges
from whyspan.otlp.span import CONSUMER, PRODUCER
from whyspan.query import targets
from whyspan.state.accesses import stale_reads, unjoined_reads
from whyspan.store import segment_file
from whyspan.store.database import create_list, sql_file
from whyspan.store.schema import from_table
from whyspan.store.segments import Store


def access(spans, parent, operation, uri, version, time, **fields):
    about = {names.RESOURCE_OPERATION: operation, names.RESOURCE_URI: uri, names.RESOURCE_VERSION: version}
    return spans.add(operation, parent, about, start=time, end=time, **fields)


def tangle(seed):
    """Runs that reach one another by every kind of edge, with faults of every kind among them."""
    spans, tickets, attempts, accesses = Spans(seed), [], [], []
    chance = spans.random
    for time in range(0, 400, 10):
        about = {names.RUN_ID: f"run-{chance.randrange(25)}", names.SESSION_ID: f"session-{chance.randrange(8)}"}
        about |= {names.RUN_SOURCE: "subagent", names.SESSION_PARENT_ID: f"session-{chance.randrange(8)}"}
        if chance.random() < 0.5:
            tickets.append(spans.add("queued", None, about | {names.RUN_PHASE: "queued"}, start=time, end=time))
        links = [link(chance.choice(tickets), "trigger")] if tickets and chance.random() < 0.4 else []
        links += [link(chance.choice(attempts), "retry")] if attempts and chance.random() < 0.3 else []
        outcome = chance.choice(["completed", "failed", "suspended"])
        ending = {names.RUN_PHASE: "processed", names.RUN_OUTCOME: outcome}
        attempts.append(run := spans.add("run", None, about | ending, start=time, end=time + 25, links=links))
        spans.add("processing", run, about | {names.RUN_PHASE: "processing"}, start=time, end=time, links=list(links))
        for moment in range(time + 1, time + 4):
            operation, uri = chance.choice(["read", "read", "write", "write", "delete"]), f"doc-{chance.randrange(4)}"
            declared = [link(chance.choice(accesses), "state")] if accesses and chance.random() < 0.15 else []
            version, host = str(chance.randrange(6)), chance.choice(["app", "app", "far"])
            accesses.append(access(spans, run, operation, uri, version, moment, service=host, links=declared))
        message = {"messaging.system": "kafka", "messaging.message.id": f"message-{chance.randrange(6):012}"}
        spans.add("message", run, message, start=time + 5, end=time + 6, kind=chance.choice([PRODUCER, CONSUMER]))
        if chance.random() < 0.2:
            spans.remove(run)
    return spans


@pytest.fixture(scope="module", params=[1, 2])
def world(request, tmp_path_factory):
    """Several parts of several row groups, with traces that are split between segments and spans sent twice."""
    spans, store = tangle(request.param), Store(tmp_path_factory.mktemp("lookup"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(segment_file, "ROW_GROUP_SPANS", 16)
        patch.setattr(parts, "_ROW_GROUP_ROWS", 16)
        for first in range(0, len(spans), 50):
            store.append(spans[max(first - 3, 0) : first + 50])
            manifest = refresh_index(store)[1]
    assert len(manifest.parts) > 3
    return spans, whyspan.connect(store.location, final=True)


def trace_ids(spans):
    return sorted({span.trace_id for span in spans})


@pytest.mark.parametrize("steps", [2, 1000])
def test_upstream_edges_equal_those_of_the_whole_store(world, steps, monkeypatch):
    spans, connection = world
    monkeypatch.setattr(upstream_edges, "_most_steps", lambda _: steps)
    kinds = set()
    for trace_id in trace_ids(spans)[::9]:
        create_list(connection, "wanted", "trace_id", [trace_id])
        whole = (
            connection.sql(sql_file("whyspan.index", "reachable").format(near="", far="cause_")).order("ALL").fetchall()
        )
        edges = load_upstream_edges(connection, [trace_id])
        assert edges == [EdgeRow(*row) for row in whole]
        kinds |= {(edge.type, edge.evidence) for edge in edges}
    assert kinds >= {("state", "derived"), ("message", "derived"), ("session", "declared"), ("retry", "declared")}


@pytest.mark.parametrize(
    ("macro", "steps"),
    [("causes", 1000), ("effects", 1000), pytest.param("effects", 1, marks=pytest.mark.live("a second"))],
)
def test_a_slice_equals_the_macro_in_plain_sql(world, macro, steps, monkeypatch):
    _, connection = world
    monkeypatch.setattr(upstream_edges, "_most_steps", lambda _: steps)
    query = f"SELECT node.span_id, found.* FROM _nodes AS node, {macro}(node.span_id) AS found ORDER BY ALL"
    single = f"FROM {macro}((SELECT list(span_id ORDER BY start_ns)[20] FROM _nodes WHERE kind = 'run'))"
    indexed = [(found.description, found.fetchall()) for found in map(connection.sql, (query, single))]
    with connection.cursor() as cursor:
        cursor.begin()
        create_plain_macros(cursor)
        assert indexed == [(found.description, found.fetchall()) for found in map(cursor.sql, (query, single))]
        cursor.rollback()
    assert all(rows for _, rows in indexed)
    assert connection.sql(f"FROM {macro}(NULL) UNION ALL FROM {macro}('') UNION ALL FROM {macro}('é')").fetchall() == []


@pytest.mark.live("some seconds")
@pytest.mark.parametrize("steps", [0, 1000])
def test_a_wide_slice_is_left_to_sql(world, steps, monkeypatch):
    spans, connection = world
    monkeypatch.setattr(upstream_edges, "_most_steps", lambda _: steps)
    queries = [f"FROM effects('{spans[2].span_id}')", f"FROM causes('{spans[-2].span_id}')"]
    walked = [connection.sql(query).fetchall() for query in queries]
    monkeypatch.setattr(macros, "_MOST_NODES", 1)
    monkeypatch.setattr(macros, "_wide_slices", wide := mock.Mock(wraps=macros._wide_slices))
    assert [connection.sql(query).fetchall() for query in queries] == walked
    assert wide.called


@pytest.mark.live("some seconds")
def test_the_edges_that_leave_a_trace_equal_those_of_the_whole_store(world):
    spans, connection = world
    kinds = set()
    every = connection.table("edges").fetchall()
    for chosen in (set(trace_ids(spans)[first::8]) for first in range(8)):
        edges = upstream_edges.DownstreamEdges.on(connection)
        edges._read(chosen)
        whole = [row for row in every if row[0] in chosen]
        assert sorted(edge[:6] for edge in edges.into(chosen)) == sorted(row[:6] for row in whole)
        kinds |= {row[4:6] for row in whole}
    assert kinds >= {("state", "derived"), ("message", "derived"), ("session", "declared"), ("retry", "declared")}


def test_reads_are_judged_as_in_the_whole_store(world):
    spans, connection = world
    stale, unjoined = {}, {}
    for trace_id in trace_ids(spans):
        stale |= {key: read.newer for key, read in stale_reads(connection, [trace_id]).items()}
        unjoined |= unjoined_reads(connection, [trace_id])
    assert stale == {row[:2]: row[4:6] for row in connection.table("_stale_reads").fetchall()} != {}
    whole = connection.execute(sql_file("whyspan.state", "unjoined_reads"), {"trace_ids": trace_ids(spans)})
    assert unjoined.keys() == {row[:2] for row in whole.fetchall()} != set()


def test_runs_and_targets_are_as_in_the_whole_store(world):
    spans, connection = world
    for run in connection.table("_run_states").order("run_id").fetchall()[::2]:
        with narrowed(connection, {"phases": phases_of_runs(Lookup.of(connection), [run[0]])}) as cursor:
            assert cursor.execute("FROM _run_states WHERE run_id = ?", [run[0]]).fetchall() == [run]
        assert "".join(targets.find_target(connection, run[0])) == run[-1]
    for trace_id in trace_ids(spans)[::12]:
        assert targets.find_target(connection, trace_id[:12]) == targets._key_of(targets._best(connection, trace_id))


def test_spans_come_once_and_are_found_by_any_prefix(world):
    spans, connection = world
    wanted = trace_ids(spans)[::2]
    found = from_table(Lookup.of(connection).spans(wanted))
    assert sorted(span.key for span in found) == sorted(span.key for span in spans if span.trace_id in wanted)
    for digits, span in zip((5, 7, 8, 9, 16), spans[::45], strict=False):
        assert targets.find_target(connection, span.span_id[:digits].upper()) == span.key


def test_a_question_opens_no_other_part_or_segment():
    store, asked = Store(".whyspan"), traces(1)
    access(asked, asked[0], "read", "doc", "1", 1.5)
    writer = traces(0)
    write = access(writer, writer[0], "write", "doc", "1", 0.5)
    bystander = traces(500)
    access(bystander, bystander[0], "read", "doc", "1", 500)
    for spans in (writer, asked, bystander):
        store.append(spans)
        segments, manifest = refresh_index(store)
    connection = whyspan.connect()
    Path(segments[-1].path).unlink()
    for name in manifest.parts[-1].files.values():
        if name.endswith(".parquet"):
            (manifest.directory / name).unlink()

    target = targets.find_target(connection, asked[0].span_id)
    assert write.key in {view.key for view in WhyQuery(connection, target).answer().slice}
    assert (write.span_id,) in connection.execute("SELECT span_id FROM causes(?)", [target.span_id]).fetchall()
    assert (asked[-1].span_id,) in connection.execute("SELECT span_id FROM effects(?)", [target.span_id]).fetchall()


def test_span_ids_from_a_counter_are_told_apart():
    store, spans = Store(".whyspan"), Spans()
    for number in range(1, 4):
        store.append([spans.add("counted", span_id=f"{number:016x}")])
        manifest = refresh_index(store)[1]
    lookup = Lookup(manifest, [])
    assert lookup.parts_with_span(spans[1].span_id) == manifest.parts[1:2]
    assert lookup.parts_with_span("0000") == manifest.parts


def test_a_value_finds_a_part_only_by_the_column_that_has_it():
    spans = Spans()
    Agent(spans, Clock(), "Hello", session="s-1").say("Good morning.")
    segments, manifest = refresh_index(Store(spans.stored()))
    lookup = Lookup(manifest, segments)
    assert lookup.parts_with("nodes", "session_id", ["s-0", "s-1"]) == manifest.parts
    assert lookup.parts_with("nodes", "run_id", ["s-1"]) == lookup.parts_with("traces", "trace_id", ["s-1"]) == []


def test_effects_wait_only_for_the_content_of_their_session(monkeypatch):
    monkeypatch.setattr(indexer, "ONE_PASS_BYTES", 0)
    spans, clock = Spans(), Clock()
    first = Agent(spans, clock, "Where is my order?", session="asked")
    first.say("It left the depot on Tuesday.")
    second = Agent(spans, clock, "And when will it come?", session="asked")
    second.history[1:1] = first.history[1:]
    second.say("On Friday.")
    Agent(spans, clock, "Hello", session="other").say("Good morning to you.")
    connection = whyspan.connect(spans.stored())
    found = connection.execute("SELECT span_id FROM effects(?)", [first.model.span_id]).fetchall()
    assert (second.model.span_id,) in found
    assert Lookup.of(connection).manifest.unread == 1


def test_a_slice_stops_where_it_reaches_only_the_start_of_a_trace():
    spans = Spans()
    for turn in range(6):
        root = spans.add("turn", start=turn, end=turn + 0.9)
        access(spans, root, "read", "counter", str(turn), turn + 0.1)
        access(spans, root, "write", "counter", str(turn + 1), turn + 0.2)
    edges = upstream_edges.UpstreamEdges.on(whyspan.connect(spans.stored()))
    assert edges.read_slices([root.key]) == {span.trace_id for span in spans[-6:]}


def test_a_long_session_takes_few_steps(monkeypatch):
    monkeypatch.setattr(upstream_edges, "_most_steps", lambda _: 1000)
    spans = Spans()
    for turn in range(30):
        links = [link(spans[-1], "input")] if turn else []
        spans.add("turn", None, {names.SESSION_ID: "chat"}, start=turn, end=turn + 0.5, links=links)
    edges = upstream_edges.UpstreamEdges.on(whyspan.connect(spans.stored()))
    assert edges.read_slices([spans[20].key]) == {span.trace_id for span in spans[:21]}
    assert edges._steps == 4


def test_a_slice_goes_on_beyond_an_edge_that_is_derived_between_its_traces():
    spans = Spans()
    far = spans.add("far", start=0, end=1)
    near = spans.add("near", start=1, end=2, links=[link(far, "input")])
    first = spans.add("first", start=2, end=5)
    answer = "the warehouse in Rotterdam has 4,217 pallets in stock"
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "stock", "gen_ai.tool.call.id": "call_1"}
    spans.add("tool", first, tool | {"gen_ai.tool.call.result": answer}, start=3, end=4, links=[link(near, "input")])
    part = {"type": "tool_call_response", "id": "call_1", "response": answer}
    prompt = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": json.dumps([{"role": "tool", "parts": [part]}])}
    model = spans.add("model", None, prompt, start=6, end=7, links=[link(first, "trigger")])
    answer = whyspan.why(model.span_id, spans.stored())
    assert {view.key: view.name for view in answer.slice}[far.key] == "far"
    assert not answer.gaps


def test_a_closed_connection_lets_go_of_its_files():
    spans = traces(0)
    with whyspan.connect(spans.stored()) as connection:
        assert connection.execute("FROM causes(?)", [spans[0].span_id]).fetchall()
        lookup = weakref.ref(Lookup.of(connection))
    del connection
    gc.collect()
    assert lookup() is None
