import gzip
import io
import json
import os
import pty
import sys
from pathlib import Path

import pytest

from tests.support.commands import cli
from tests.support.formats import length_prefixed, read, rows
from tests.support.needs import shared
from tests.support.spans import Spans
from whyspan.formats import trace_files
from whyspan.formats.importing import import_files
from whyspan.index import progress
from whyspan.otlp.encoding import encode_json, encode_protobuf
from whyspan.store.segments import Store

PUBLIC = {
    "agentevals/helm.json": (96, 0),
    "agentevals/tempo_export_with_batches.json": (86, 9),
    "agent-prism/rag_earnings_agent.json": (18, 0),
    "monocle/trace2.json": (51, 0),
    "monocle/trace3.json": (6, 0),
    "monocle/test_openai_agents_sdk.json": (12, 0),
    "agentweave/claude_code_otlp_json.json": (6, None),
    "duckdb-otlp/otlp_traces.pb": (1, 0),
    "duckdb-otlp/traces_simple.jsonl": (3, 1),
    "duckdb-otlp/traces_nulls.jsonl": (3, 0),
    "duckdb-otlp/traces_deep_nesting.jsonl": (1, 0),
    "duckdb-otlp/traces_large_attrs.jsonl": (1, 0),
    "otlp-proto/trace.json": (1, 1),
}


def spans_in(path):
    return read(Path(path).read_bytes()).spans


def three_spans(seed=0):
    spans = Spans(seed)
    root = spans.add("root")
    spans.add("first", root)
    spans.add("second", root)
    return spans


def lines(spans):
    return b"".join(encode_json([span]) + b"\n" for span in spans)


@pytest.mark.parametrize("name", PUBLIC)
def test_public_files_give_their_counts_and_survive_both_encodings(name):
    spans, (count, orphans) = spans_in(shared(f"public/{name}")), PUBLIC[name]
    present = {span.key for span in spans}
    assert len(present) == count
    if orphans is not None:
        assert sum(bool(s.parent_span_id) and (s.trace_id, s.parent_span_id) not in present for s in spans) == orphans
    for encode in (encode_json, encode_protobuf):
        Path("again").write_bytes(encode(spans))
        assert rows(spans_in("again")) == rows(spans)


def test_recordings_in_both_encodings_give_the_same_spans():
    recordings = list(shared("traces").glob("*/*.pb"))
    assert recordings
    for path in recordings:
        assert rows(spans_in(path)) == rows(spans_in(path.with_suffix(".otlp.jsonl")))


def test_the_public_folder_imports_whole():
    result = cli("import", shared("public"), "--json")
    assert result.json["spans"] + result.json["duplicates"] == sum(count for count, _ in PUBLIC.values())
    assert result.json["rejected"] == 0


def test_awkward_spans_reach_sql_alike_from_json_and_protobuf():
    spans = Spans()
    values = {"nul": "a\0b", "bad": "x~y", "nan": {"$double": "NaN"}, "max": 2**63 - 1}
    spans.add("open\0", attributes=values, parent_span_id="0" * 16).end_ns = 0
    spans.add("same id, other trace", span_id=spans[0].span_id)
    Path("a.json").write_bytes(encode_json(spans).replace(b"x~y", rb"x\ud83dy"))
    Path("a.pb").write_bytes(encode_protobuf(spans).replace(b"x~y", b"x\xffy"))
    first, second = (
        cli("sql", "FROM spans ORDER BY name", "--from", name, "--json").json for name in ("a.json", "a.pb")
    )
    assert first == second
    assert [row["name"] for row in first] == ["open\0", "same id, other trace"]
    assert (first[0]["parent_span_id"], first[0]["end_time"]) == (None, None)
    stored = first[0]["attributes"]
    assert (json.loads(stored) if isinstance(stored, str) else stored) == values | {"bad": "x\ufffdy"}


def test_a_cut_off_line_is_reported_and_a_second_import_adds_only_it():
    content = lines(three_spans())
    Path("t.jsonl").write_bytes(content[:-20])
    result = cli("import", "t.jsonl", "--json")
    assert (result.status, result.json) == (0, {"spans": 2, "duplicates": 0, "rejected": 1})
    assert result.err == "whyspan: t.jsonl: rejected line 3: cut off\n"
    Path("t.jsonl").write_bytes(content)
    assert cli("import", "t.jsonl", "--json").json == {"spans": 1, "duplicates": 2, "rejected": 0}


def test_a_directory_is_searched_and_what_is_left_out_is_named():
    Path("traces/deep/.hidden").mkdir(parents=True)
    Path("traces/a").write_bytes(lines(three_spans(1)))
    Path("traces/deep/b").write_bytes(length_prefixed([encode_protobuf(three_spans(2))], compress=True))
    Path("traces/deep/.hidden/c").write_bytes(lines(three_spans(3)))
    Path("traces/deep/loop").symlink_to("..")
    Path("traces/cut.json").write_bytes(lines(three_spans(4))[:50])
    Path("traces/notes.csv").write_text("a,b\n1,2\n")
    result = cli("import", "traces", "--json", "--store", "traces/store")
    assert result.json == {"spans": 6, "duplicates": 0, "rejected": 1}
    assert "passed over traces/notes.csv: it is CSV" in result.err
    assert "traces/cut.json: rejected the whole file" in result.err
    assert "--store" in cli("import", "traces/store").err


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(lines(three_spans())))))
    assert cli("sql", "SELECT count(*) AS n FROM spans", "--from", "-", "--json").json == [{"n": 3}]


@pytest.mark.parametrize(
    ("path", "cause"),
    [("absent.json", "No such file"), ("other.json", "JSON that holds no spans"), ("empty", "no usable trace file")],
)
def test_an_unusable_file_is_one_line_and_status_2(path, cause):
    Path("other.json").write_text('{"name": "x"}')
    Path("empty").mkdir()
    for command in (["import", path], ["check", "--from", path]):
        result = cli(*command)
        assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
        assert cause in result.err
        assert path in result.err
    assert not Path(".whyspan").exists()


def test_large_spans_are_stored_a_few_at_a_time(monkeypatch):
    monkeypatch.setattr(trace_files, "BATCH_CHARACTERS", 1000)
    spans = three_spans()
    for span in spans:
        span.attributes["prompt"] = "x" * 600
    Path("t").write_bytes(encode_json(spans))
    assert import_files(["t"]).spans == 3
    assert len(Store(".whyspan").snapshot()) == 2


def test_a_terminal_gets_a_progress_bar(monkeypatch):
    Path("t").write_bytes(lines(three_spans()))
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    assert cli("import", "t").err == ""
    screen, terminal = pty.openpty()
    with open(terminal, "w") as stderr, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", stderr)
        import_files(["t"])
        shown = os.read(screen, 1 << 16)
    os.close(screen)
    assert b"Reading" in shown
