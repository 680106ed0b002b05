import copy
import json
import random
import subprocess
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import pytest

from tests.index.test_lookup import access, tangle
from tests.support.agents import Agent, Clock, tool_attributes
from tests.support.commands import WHYSPAN, cli
from tests.support.engines import histories, spark_cluster
from tests.support.histories import FAULTS, MODEL_CALL
from tests.support.needs import program
from tests.support.spans import EPOCH_NS, Spans, link
from whyspan.checking.report import Coverage
from whyspan.cli.render_check import print_report
from whyspan.contract import names
from whyspan.maintenance.tasks import compact, prune
from whyspan.store.segments import Store


def across_traces(middle):
    """Faults that only several traces together show, each beside a sound case. Their minutes pass in microseconds."""
    spans, clock = tangle(1), Clock()
    for number in range(6):
        ring = [spans.add("ring") for _ in range(number + 2)]
        for cause, effect in pairwise([*ring, *ring[: number % 2]]):
            effect.links = [link(cause, "input")]
        for time, operation in enumerate(["read", "read", "write", "write"]):
            access(spans, ring[time % 2], operation, f"counter-{number}", str(max(time, 1)), time)
        task = f"Where is the parcel {spans.new_id(12)} now"
        agent = Agent(spans, clock, "Help")
        agent.call("delegate", {"task": task}, "done", within=lambda _: Agent(spans, clock, task).say("Here."))  # noqa: B023
        call = {"gen_ai.tool.call.id": agent.ask("track", {"query": task})}
        if number % 2:
            spans.add("track", None, tool_attributes("track", {"query": task}) | call, start=100, end=101)
    spans.add("dropped", None, {names.DROPPED_COUNT: 1, names.DROPPED_TRACE_IDS: [agent.span.trace_id]})
    spans.add("orphan", agent.span, parent_span_id=spans.new_id(16))
    for span in spans:
        span.start_ns, span.end_ns = (middle + (time - EPOCH_NS) // 10**6 for time in (span.start_ns, span.end_ns))
    return spans


def fill(store, spans, middle):
    """Traces cut across segments, re-sent spans, a merged segment beside its inputs, tombstones and damage."""
    chance, extra = random.Random(0), Spans()
    pruned = extra.add("pruned", end=1)
    at = {"start": (middle - EPOCH_NS) / 1e9, "end": (middle - EPOCH_NS) / 1e9}
    extra.add("kept", links=[link(pruned, "input")], **at)
    extra.add("it's \\ direct\0", None, MODEL_CALL | {"server.address": "api.example", "server.port": 443}, **at)
    extra.add("proxied", None, MODEL_CALL | {"server.address": "proxy.example", "server.port": 8080}, **at)
    extra.add("far future", dropped_links=2**32 - 1, **at).end_ns = 2**64 - 1
    store.append(extra)
    assert prune(datetime.fromtimestamp(EPOCH_NS / 1e9 + 500, UTC), store.location).traces == 1
    unfinished = copy.deepcopy(chance.sample(spans, len(spans) // 5))
    for span in unfinished:
        span.end_ns, span.attributes = 0, {}
    spans = chance.sample(spans + unfinished, len(spans) + len(unfinished))
    for part in range(6):
        store.append(spans[part::6])
        if part == 2:
            compact(store.location)
    with store.files.publish("segments/1-broken.parquet") as file:
        file.write(b"not Parquet")


@pytest.mark.live("Spark and Java")
def test_two_workers_give_the_report_of_the_embedded_engine(tmp_path):
    """One check with every option, as each takes Spark a minute."""
    program("java")
    spans = histories(4)
    ends = sorted(span.end_ns for span in spans)
    middle = ends[len(ends) // 2]
    fill(Store(".whyspan"), spans + across_traces(middle), middle)
    Path("mine.sql").write_text("SELECT trace_id, span_id, name AS message FROM steps")
    Path("sessions.txt").write_text("h0-s1\nnobody\n")
    # The first eighth is before the window, and the deadlines of the last quarter have not passed.
    since, as_of = (datetime.fromtimestamp(ends[len(ends) * n // 8] / 1e9, UTC).isoformat() for n in (1, 6))
    arguments = [
        *("check", "--json", "--since", since, "--as-of", as_of, "--timeout", "0", "--grace", "0", "--sampled"),
        *("--expect-sessions", "sessions.txt", "--proxy-host", "proxy.example", "--ignore", "unknown_model"),
    ]
    with spark_cluster(tmp_path) as (url, environment):
        command = [WHYSPAN, *arguments, "--engine", "spark", "--spark-master", url, "--rule", "mine.sql"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)
    assert done.returncode == 1, done.stderr[-4000:]
    # The embedded engine goes second, as it moves the damaged segment aside.
    report = json.loads(done.stdout.replace("segments/1-broken", "damaged/1-broken"))
    not_run = report.pop("not_run")
    assert report == cli(*arguments).json
    codes = {finding["code"] for finding in report["findings"]}
    assert codes >= {*FAULTS.values(), "missing_session", "proxy_bypassed", "truncated", "damaged_segment"}
    assert codes >= {"causal_cycle", "stale_read", "lost_update"}
    assert codes >= {"lost_context", "unanswered_tool_call", "missing_consumer"}
    assert any(finding["message"].startswith("dropped spans may be why") for finding in report["findings"])
    assert not_run == [{"rule": "mine.sql", "codes": []}]
    assert "mine.sql" in done.stderr
    for worker in ("worker-1", "worker-2"):
        assert any("Finished task" in log.read_text() for log in (tmp_path / worker).glob("*/*/stderr"))


@pytest.mark.live("Spark")
def test_a_report_as_text_ends_with_the_rules_that_were_not_run(capsys):
    from whyspan.engines.spark import RuleNotRun, SparkReport

    print_report(SparkReport([], Coverage.of([]), [RuleNotRun("mine.sql", []), RuleNotRun("drift", ["topic_drift"])]))
    assert capsys.readouterr().out.endswith("No findings.\nRules that were not run: mine.sql; drift (topic_drift).\n")
