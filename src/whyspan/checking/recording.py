"""Lets a runtime's own tests assert that the contract holds."""

import tempfile
from collections.abc import Sequence
from typing import Unpack

from opentelemetry import trace
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider

from whyspan.checking.check import check as check_store
from whyspan.checking.content import check_content
from whyspan.checking.report import Report
from whyspan.contract.findings import Finding
from whyspan.contract.loadable import Load
from whyspan.diagnosis.explanation import Explanation
from whyspan.diagnosis.why import Ids
from whyspan.diagnosis.why import why as explain
from whyspan.query.connect import Options, connect
from whyspan.sdk.exporter import StoreExporter
from whyspan.sdk.setup import add_processor_once
from whyspan.store.database import Connection, fetch_rows, sql_file


class _Tap(SpanProcessor):
    """A provider cannot drop a processor, so each gets one tap that recordings come and go on."""

    def __init__(self) -> None:
        self.recordings: list[Recording] = []

    def on_end(self, span: ReadableSpan) -> None:
        for recording in self.recordings:
            recording.spans.append(span)

    def on_violation(self, finding: Finding) -> None:
        for recording in self.recordings:
            recording.violations.append(finding)

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return True


def _tap_of(provider: TracerProvider) -> _Tap:
    if not hasattr(provider, "_whyspan_tap"):
        tap = vars(provider)["_whyspan_tap"] = _Tap()
        add_processor_once(provider, tap.on_violation)
        provider.add_span_processor(tap)
    return vars(provider)["_whyspan_tap"]  # type: ignore[no-any-return]


class Recording:
    """Collects the spans of a `with` block for a test, which can then check and explain them.

    It listens to `provider`, by default the global one, which it sets if there is none.
    Another process joins in by writing to `store`. The spans count as complete: nothing is waited for.

    >>> with Recording() as recording, whyspan.run("refund an order"):
    ...     answer_customer()
    >>> recording.assert_contract()
    """

    def __init__(self, provider: TracerProvider | None = None) -> None:
        if provider is None and isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
            trace.set_tracer_provider(TracerProvider())
        self._tap = _tap_of(provider or trace.get_tracer_provider())  # type: ignore[arg-type]
        self._directory = tempfile.TemporaryDirectory(prefix="whyspan-")
        self._written = 0
        self.store = self._directory.name
        self.spans: list[ReadableSpan] = []
        self.violations: list[Finding] = []
        """What the processor reported."""

    def __enter__(self) -> "Recording":
        self._tap.recordings.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        self._tap.recordings.remove(self)

    def close(self) -> None:
        """Delete the store now, and not when this object is collected.

        >>> recording.close()
        """
        self._directory.cleanup()

    def connect(self, **options: Unpack[Options]) -> Connection:
        """`whyspan.connect` on the recorded spans, with its `options`.

        >>> tools = recording.connect().sql("SELECT tool FROM steps WHERE kind = 'tool'").fetchall()
        """
        return connect(self._flushed(), **_complete(options))

    def check(self, *, content: bool = False, **options: Unpack[Options]) -> Report:
        """`whyspan.check` on the recorded spans, with its `content` and `options`.

        >>> assert not recording.check(content=True).errors
        """
        return check_store(self._flushed(), content=content, **_complete(options))

    def why(
        self,
        id: str | None = None,
        *,
        value: str | None = None,
        expected: str | None = None,
        right: Ids = (),
        wrong: Ids = (),
        load: Load = (),
    ) -> Explanation:
        """`whyspan.why` on the recorded spans, with its `id`, `value`, `expected`, `right`, `wrong` and `load`.

        >>> assert recording.why(value="912.40").root_causes[0].check == "miscopied"
        """
        store = self._flushed()
        return explain(id, store, value=value, expected=expected, right=right, wrong=wrong, load=load, final=True)

    def assert_content(self, *, ignore: Sequence[str] = ()) -> None:
        """Fail on what `check --content` finds, but for the checks in `ignore`, and when there is nothing to check.

        >>> recording.assert_content(ignore=["unsupported"])
        """
        __tracebackhide__ = True
        with self.connect() as connection:
            if not connection.execute(sql_file("whyspan.checking", "has_content")).fetchall():
                raise AssertionError("no step with content was recorded")
            lines = [f"  {each.code}: {each.message}" for each in check_content(connection, ignore=ignore)]
        if lines:
            raise AssertionError("\n".join(["a step's output disagrees with its input:", *lines]))

    def assert_contract(self, **options: Unpack[Options]) -> None:
        """Fail on a finding of level error, on a model or tool call outside a run, and when no run was recorded.

        A run may be left in its queue if no run from the same source was started: the test has no worker for it.
        The `options` are those of `whyspan.connect`.

        >>> recording.assert_contract(expect_sessions=["chat-ada"])
        """
        __tracebackhide__ = True
        strict: Options = {"require_contract": True, **options}
        with self.connect() as connection:
            recorded = connection.table("runs").limit(1).fetchall()
            left = {row["run_id"] for row in fetch_rows(connection, sql_file("whyspan.checking", "unworked_runs"))}
        errors = self.check(**strict).errors
        if errors := [error for error in errors if error.code != "never_started" or error.run_id not in left]:
            lines = [f"  {finding.code}: {finding.message}\n    fix: {finding.fix}" for finding in errors]
            raise AssertionError("\n".join(["the run contract is broken:", *lines]))
        if not recorded:
            raise AssertionError("no run was recorded")

    def _flushed(self) -> str:
        new = self.spans[self._written :]
        self._written += len(new)
        StoreExporter(self.store).export(new)
        return self.store


def _complete(options: Options) -> Options:
    return {"final": True, **options}
