"""Runs and problems at /metrics, and the diagnosis in the background that they come from."""

import re
import sqlite3
import subprocess
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace

import psutil
import pytest
from prometheus_client import CollectorRegistry
from prometheus_client.parser import text_string_to_metric_families

import whyspan
from tests.support.agents import Agent, Clock
from tests.support.commands import cli
from tests.support.needs import ROOT, cached
from tests.support.receiver import ServeProcess, eventually, receiver
from tests.support.scenes import add_run
from tests.support.spans import EPOCH_NS, Spans
from whyspan.otlp.encoding import encode_protobuf
from whyspan.receiver import diagnoser, diagnoser_worker, upkeep
from whyspan.receiver.diagnoser import Diagnoser, Pass, ProblemCounts
from whyspan.store.segments import Store

ALERTS = ROOT / "prometheus"
AWKWARD_TOOL = 'print "badge"\\\n'


def chats(failed, completed=0, *, seed=0, ago=None):
    spans, clock = Spans(seed), Clock()
    clock.now = 0.0 if ago is None else time.time() - ago - EPOCH_NS / 1e9
    for number in range(failed + completed):
        agent = Agent(spans, clock, "Print my badge.")
        agent.span.attributes["user.id"] = f"visitor-{number % 2}"
        if number < failed:
            agent.call(AWKWARD_TOOL, {}, error="HTTP 503 from the printer")
            agent.fail("HTTP 503 from the printer")
        else:
            agent.say("Done.")
    return spans


def test_runs_are_counted_by_state_as_the_command_lists_them():
    declared = Spans(1)
    add_run(declared, "dead", "s-1", start=1, end=None)
    add_run(declared, "odd", "s-2", start=1, end=2).attributes["whyspan.run.outcome"] = "made-up-9000"
    declared.resources["app"].attributes["service.name"] = "jobs"
    with receiver() as client:
        client.post(encode_protobuf([*chats(2, 1), *chats(1, 3, seed=2, ago=60), *declared]))
        eventually(lambda: client.metric("whyspan_runs") == 9, pause=0.3)
        [stored, recent] = (
            {sample.labels["state"]: sample.value for sample in family.samples}
            for family in text_string_to_metric_families(client.get("/metrics").body.decode())
            if family.name.startswith("whyspan_runs")
        )
    assert stored == dict.fromkeys(stored, 0) | {"failed": 3, "completed": 4, "never_finished": 1, "unknown": 1}
    assert recent == dict.fromkeys(stored, 0) | {"failed": 1, "completed": 3}
    assert len(cli("runs", "--state", "failed", "--json").json) == 3


def test_the_worst_and_the_newest_problems_have_series_and_the_rest_share_one():
    def problem(number):
        seen = datetime.fromtimestamp(number, UTC).isoformat()
        history = {"first_seen": seen, "last_seen": seen, "onset": None}
        return SimpleNamespace(id=number, step="s" * 999, runs=200 - number, users=1, user_ids=[number % 3], **history)

    *listed, other = diagnoser_worker.bounded([problem(number) for number in range(100)])
    assert {each.problem for each in listed} == {*range(20), *range(80, 100)}
    assert {len(each.step) for each in listed} == {80}
    assert other == ProblemCounts("other", "", sum(200 - number for number in range(20, 80)), 3)


def test_a_pass_says_when_it_is_behind_and_when_it_fails(monkeypatch):
    chats(2).stored()
    monkeypatch.setattr(diagnoser_worker, "PASS_SECONDS", 0)
    assert diagnoser_worker.run_pass(".whyspan", {}) == Pass(None, None)
    assert "absent" in diagnoser_worker.run_pass("absent", {}).error


@pytest.fixture
def scheduled(monkeypatch):
    """A diagnoser on a clock of the test's own. `passes(at, segments, result)` says whether a pass began."""
    state = SimpleNamespace(now=0.0, began=False, result=None, registry=CollectorRegistry())

    def worker(*_):
        state.began = True
        return SimpleNamespace(began=state.now, result=lambda: state.result, close=lambda: None)

    def passes(at, segments, result):
        state.now, state.began, state.result = at, False, result
        subject.start_if_due(set(segments))
        subject.collect_pass()
        return state.began

    monkeypatch.setattr(diagnoser, "_Worker", worker)
    monkeypatch.setattr(diagnoser, "time", SimpleNamespace(monotonic=lambda: state.now))
    subject = Diagnoser("store", {}, state.registry, 10)
    return passes, state.registry.get_sample_value


def test_passes_rest_in_proportion_to_their_cost_and_a_quiet_store_is_revisited(scheduled):
    passes, _ = scheduled
    costly, behind = Pass([], cpu_seconds=45 / diagnoser.REST_FACTOR), Pass(None, cpu_seconds=30)
    assert [passes(0, "a", costly), passes(44, "ab", costly), passes(45, "ab", costly)] == [True, False, True]
    assert [passes(344, "ab", costly), passes(345, "ab", behind)] == [False, True]
    assert [passes(346, "abc", behind), passes(346, "ab", None), passes(999, "abc", None)] == [False, True, False]


def test_a_failed_pass_keeps_the_last_counts_and_a_vanished_problem_loses_its_series(scheduled):
    passes, value = scheduled
    labels = {"problem": "p-1", "step": "pay"}
    passes(7, "a", Pass([ProblemCounts("p-1", "pay", 4, 2, 1.0, 2.0)]))
    with pytest.raises(whyspan.WhyspanError, match="no room"):
        passes(20, "ab", Pass(error="no room"))
    assert (value("whyspan_problem_runs", labels), value("whyspan_problems_timestamp_seconds")) == (4, 7)
    assert [passes(40, "abc", Pass([])), passes(320, "abc", Pass([]))] == [False, True]
    assert value("whyspan_problem_runs", labels) is None


def test_diagnosis_waits_while_indexing_is_busy(monkeypatch):
    chats(1).stored()
    began = []
    waiting = SimpleNamespace(collect_pass=lambda: None, start_if_due=began.append)
    subject = upkeep.Upkeep(Store(".whyspan"), None, CollectorRegistry(), diagnoser=waiting)
    for share, expected in ((0, 0), (1000, 1)):
        monkeypatch.setattr(upkeep, "BUSY_SHARE", share)
        subject._make_pass()
        assert len(began) == expected


@pytest.mark.live("promtool, and a process for each pass")
def test_problems_reach_the_metrics_unasked_and_the_alerts_name_real_series(monkeypatch):
    promtool = cached("promtool/promtool")
    monkeypatch.setattr(diagnoser, "REST_FACTOR", 0)
    with receiver(upkeep_rest=0.2, diagnose=True) as client:
        client.post(encode_protobuf(chats(3, 2)))
        eventually(lambda: client.metric("whyspan_problem_runs") == 3, pause=1)
        client.post(encode_protobuf(chats(2, seed=1)))
        eventually(lambda: client.metric("whyspan_problem_runs") == 5, pause=1)
        with closing(sqlite3.connect(".whyspan/index/problems.sqlite")) as cache:
            assert cache.execute("SELECT count(*) FROM entries").fetchone() >= (7,)
        [problem] = whyspan.problems().problems
        assert client.metric("whyspan_problem_users", problem=problem.id, step=problem.step) == 2
        assert client.metric("whyspan_problem_began_timestamp_seconds") == pytest.approx(EPOCH_NS / 1e9, abs=1)
        assert client.metric("whyspan_upkeep_failures_total") == 0
        page = client.get("/metrics").body
    subprocess.run([promtool, "check", "metrics"], input=page, check=True)
    served = {sample.name for family in text_string_to_metric_families(page.decode()) for sample in family.samples}
    assert set(re.findall(r"whyspan_\w+", (ALERTS / "alerts.yaml").read_text())) - served == set()


@pytest.mark.live("a server's process")
def test_a_pass_ends_when_the_server_is_killed():
    spans = chats(1)
    Store(".whyspan").create().append([replace(each, trace_id=f"{n:032x}") for n in range(1, 2000) for each in spans])
    with ServeProcess() as server:
        [worker] = eventually(psutil.Process(server.process.pid).children)
        eventually(lambda: worker.nice() > 0)

    def has_ended():
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    eventually(has_ended)
    with closing(sqlite3.connect(".whyspan/index/problems.sqlite")) as cache:
        tables = cache.execute("SELECT name FROM sqlite_master").fetchall()
        assert not tables or cache.execute("SELECT count(*) FROM entries").fetchone() < (100,)


@pytest.mark.live("promtool")
def test_each_alert_fires_and_stays_silent_when_it_should():
    promtool = cached("promtool/promtool")
    subprocess.run([promtool, "check", "rules", "alerts.yaml"], cwd=ALERTS, check=True)
    subprocess.run([promtool, "test", "rules", "alerts_test.yaml"], cwd=ALERTS, check=True)
    alerts = set(re.findall(r"- alert: (\w+)", (ALERTS / "alerts.yaml").read_text()))
    cases = (ALERTS / "alerts_test.yaml").read_text()
    assert alerts == set(re.findall(r"- alertname: (\w+)", cases)) == set(re.findall(r"{alertname: (\w+)", cases))
