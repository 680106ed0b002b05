"""The server around the protocol: upkeep, metrics, reading only, and stopping."""

import signal
import time
from dataclasses import replace
from pathlib import Path

import pytest

import whyspan
from tests.support.receiver import PATIENCE, PROTOBUF, ServeProcess, eventually, receiver
from tests.support.spans import Spans
from whyspan.index.manifest import Manifest, index_version
from whyspan.otlp.encoding import encode_json, encode_protobuf
from whyspan.receiver.upkeep import COMPACT_INPUTS
from whyspan.store.segments import Store


def orphan():
    spans = Spans()
    spans.add("orphan", parent_span_id="1" * 16)
    return spans


def names_in_store():
    with whyspan.connect() as connection:
        return [name for (name,) in connection.sql("SELECT name FROM spans ORDER BY name").fetchall()]


def test_upkeep_indexes_compacts_and_prunes():
    spans, now = Spans(), time.time_ns()
    with receiver(retention=3600.0, upkeep_rest=0.3) as client:
        for _ in range(2 * COMPACT_INPUTS):
            client.post(encode_protobuf([replace(spans.add("new"), start_ns=now, end_ns=now)]))
        eventually(lambda: len(Store(".whyspan").snapshot()) <= COMPACT_INPUTS)
        assert list(Path(".whyspan/index").rglob("*.parquet"))
        client.post(encode_protobuf([spans.add("old")]))
    with receiver(retention=3600.0, upkeep_rest=0.3) as client:
        eventually(lambda: client.metric("whyspan_spans_pruned_total") == 1, pause=0.5)
        assert client.metric("whyspan_upkeep_failures_total") == 0
    assert names_in_store() == ["new"] * 2 * COMPACT_INPUTS


def test_upkeep_catches_up_with_a_growing_trace_as_time_allows(monkeypatch):
    monkeypatch.setattr("whyspan.receiver.upkeep.REDO_BYTES_A_SECOND", 0)
    spans = Spans()
    root = spans.add("agent")

    def indexed_spans():
        return sum(part.nodes for part in Manifest.load(Path(".whyspan/index", index_version())).parts)

    with receiver(upkeep_rest=0.05) as client:
        client.post(encode_protobuf([root, *(spans.add("turn", root) for _ in range(50))]))
        eventually(lambda: indexed_spans() == 51)
        client.post(encode_protobuf([spans.add("one more", root)]))
        time.sleep(0.5)
        assert indexed_spans() == 51
        monkeypatch.setattr("whyspan.receiver.upkeep.REDO_BYTES_A_SECOND", 1e9)
        eventually(lambda: indexed_spans() == 52)
        assert client.metric("whyspan_upkeep_failures_total") == 0


def test_metrics_count_findings_by_code_and_fall_when_one_clears():
    [child] = orphan()

    def missing_parents():
        return client.metric("whyspan_findings", code="missing_parent", level="error")

    with receiver() as client:
        client.post(encode_protobuf([child]))
        eventually(lambda: missing_parents() == 1, pause=0.3)
        assert b'whyspan_findings{code="never_finished",level="error"} 0' in client.get("/metrics").body
        client.post(encode_protobuf([replace(child, span_id=child.parent_span_id, parent_span_id=None)]))
        eventually(lambda: missing_parents() == 0, pause=0.3)


def test_a_file_is_served_read_only_and_as_complete():
    Path("trace.json").write_bytes(encode_json(orphan()))
    with receiver(options={"files": ["trace.json"], "grace": 1e12}) as client:
        assert client.grpc_target is None
        assert client.post(encode_protobuf(orphan())).status in (404, 405)
        assert client.get("/healthz").status == 200
        eventually(lambda: client.metric("whyspan_findings", code="missing_parent") == 1, pause=0.3)
    assert not Path(".whyspan").exists()


@pytest.mark.live("a server's process")
def test_sigterm_answers_the_request_in_flight_and_refuses_new_ones():
    body = encode_protobuf(orphan())
    with ServeProcess() as server:
        assert f"http://127.0.0.1:{server.port}/v1/traces" in server.banner
        slow = server.connection()
        slow.request("POST", "/v1/traces", body[:10], {"Content-Type": PROTOBUF, "Content-Length": str(len(body))})
        eventually(lambda: server.metric("whyspan_requests_in_flight") == 1)
        server.process.send_signal(signal.SIGTERM)
        eventually(lambda: server.get("/healthz").status == 503)
        assert server.post(body).status == 503
        slow.send(body[10:])
        assert slow.getresponse().status == 200
        slow.close()
        assert server.process.wait(PATIENCE) == 0
        assert "Traceback" not in server.log.read_text()
    assert names_in_store() == ["orphan"]
