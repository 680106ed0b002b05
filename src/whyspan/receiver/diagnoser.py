"""Has new runs diagnosed, each pass in a process of its own, and publishes the problems as metrics."""

import pickle
import threading
import time
from collections.abc import Iterator
from typing import NamedTuple, cast

from prometheus_client import CollectorRegistry
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from whyspan.contract.errors import WhyspanError
from whyspan.query.connect import Options
from whyspan.receiver.child import Child
from whyspan.store.segments import GRACE_SECONDS

# Deadlines pass even when no span arrives.
REFRESH_SECONDS = 300.0
# A pass reads one snapshot, whose files are kept only this long.
TIME_LIMIT_SECONDS = GRACE_SECONDS
# The rest after a pass, for each second of processor time that it took. So it takes a fifth of a core at most.
REST_FACTOR = 4
OTHER = "other"
PASS_FILE = "pass.pickle"


class ProblemCounts(NamedTuple):
    problem: str
    step: str
    runs: int
    users: int
    began: float | None = None
    last_seen: float | None = None


class Pass(NamedTuple):
    problems: list[ProblemCounts] | None = None
    """None if it ran out of time with runs left to diagnose, or failed."""
    error: str | None = None
    cpu_seconds: float = 0.0


class Diagnoser(Collector):
    """`collect_pass` and `start_if_due` never wait for a pass."""

    def __init__(self, store: str, options: Options, registry: CollectorRegistry, rest: float) -> None:
        self._store, self._options, self._rest = store, options, rest
        self._worker: _Worker | None = None
        self._lock = threading.Lock()
        self._is_stopped = False
        self._segments: set[str] = set()
        self._if_changed = self._if_unchanged = 0.0
        """When the next pass is due."""
        self._published: tuple[float, list[ProblemCounts]] = 0.0, []
        registry.register(self)

    def start_if_due(self, segments: set[str]) -> None:
        with self._lock:
            due = self._if_unchanged if segments == self._segments else self._if_changed
            if not (self._worker or self._is_stopped) and time.monotonic() >= due:
                self._segments, self._worker = segments, _Worker(self._store, self._options)

    def collect_pass(self) -> None:
        """Takes the result of a pass that has ended. Raises WhyspanError if it failed."""
        with self._lock:
            if not (worker := self._worker) or not (done := worker.result()):
                return
            self._worker = None
            worker.close()
        now = time.monotonic()
        self._if_changed = now + max(self._rest, REST_FACTOR * done.cpu_seconds)
        self._if_unchanged = max(self._if_changed, now + REFRESH_SECONDS)
        if done.error:
            self._if_changed = self._if_unchanged
            raise WhyspanError(done.error)
        if done.problems is None:
            self._if_unchanged = now  # With no ingest to make way for, a backlog is worked off without a rest.
        else:
            self._published = worker.began, done.problems

    def stop(self) -> None:
        with self._lock:
            worker, self._worker, self._is_stopped = self._worker, None, True
            if worker:
                worker.close()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """For Prometheus. A problem that is no longer listed leaves no series behind."""
        counted, problems = self._published
        yield GaugeMetricFamily("whyspan_problems_timestamp_seconds", "When the problems were counted.", counted)
        for field, name, meaning in (
            ("runs", "runs", "The runs that have this problem."),
            ("users", "users", "The users whom it hit."),
            ("began", "began_timestamp_seconds", "When it was first seen, or its rate rose."),
            ("last_seen", "last_seen_timestamp_seconds", "When its latest run began."),
        ):
            family = GaugeMetricFamily(f"whyspan_problem_{name}", meaning, labels=["problem", "step"])
            for each in problems:
                if (value := getattr(each, field)) is not None:
                    family.add_metric([each.problem, each.step], value)
            yield family


class _Worker(Child):
    def __init__(self, store: str, options: Options) -> None:
        self.began, self._deadline = time.time(), time.monotonic() + TIME_LIMIT_SECONDS
        super().__init__()
        self._file = self.directory / PASS_FILE
        self._file.write_bytes(pickle.dumps((store, options)))
        self.start("whyspan.receiver.diagnoser_worker")

    def result(self) -> Pass | None:
        """None while it is at work."""
        if (status := self.process.poll()) is None:
            is_late = time.monotonic() > self._deadline
            return Pass(error=f"a pass was stopped after {TIME_LIMIT_SECONDS:g} s") if is_late else None
        if status:
            return Pass(error=f"the process that diagnoses ended with status {status}")
        return cast(Pass, pickle.loads(self._file.read_bytes()))
