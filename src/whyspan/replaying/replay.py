"""Runs a recorded decision again."""

from collections.abc import Mapping
from typing import Unpack

from whyspan.contract.errors import WhyspanError
from whyspan.contract.loadable import Load
from whyspan.otlp.span import SpanKey
from whyspan.query.connect import Location, Source, open_snapshot
from whyspan.query.targets import find_target
from whyspan.replaying.causes import Investigation
from whyspan.replaying.experiment import DEFAULT_BUDGET, Effort
from whyspan.replaying.loading import LoadedCode
from whyspan.replaying.records import is_decision
from whyspan.replaying.report import Replay
from whyspan.replaying.upstream import Upstream
from whyspan.store.database import Connection

_CHOICES_SHOWN = 5


def replay(
    id: str | None = None,
    store: Location | None = None,
    *,
    load: Load,
    changes: Mapping[str, object] | None = None,
    repeats: int | None = None,
    budget: int = DEFAULT_BUDGET,
    call_timeout: float | None = None,
    **options: Unpack[Source],
) -> Replay:
    """Run a recorded decision again, and find which of its inputs gave the outcome.

    `id` is the decision, or a span that it led to; by default the latest failure or marked outcome.
    `load` names the code that may be run: modules, files or functions. `changes` gives inputs or their fields other
    values, to see what would have happened. Each combination of inputs is run `repeats` times (by default once, or 30
    times if the outcome varies), and each decision at most `budget` times. A call that takes over `call_timeout`
    seconds (by default 30) ends the replay. `store` and `options` are as for `connect`.

    >>> report = whyspan.replay(load="loans", changes={"risk": 0.6})
    >>> print(report.minimal_sets, report.what_if.outcome)
    """
    effort = Effort(repeats, budget) if call_timeout is None else Effort(repeats, budget, call_timeout)
    loaded_code = LoadedCode(load)
    with open_snapshot(store, options, findings=False).connection as connection:
        return replay_span(connection, find_target(connection, id), loaded_code, changes, effort)


def replay_span(
    connection: Connection,
    target: SpanKey,
    loaded_code: LoadedCode,
    changes: Mapping[str, object] | None = None,
    effort: Effort | None = None,
) -> Replay:
    """A span that is no decision, such as a run, stands for the last decision upstream of it."""
    upstream = Upstream(connection, target)
    decisions = [
        key
        for key in upstream.slice(target).depths
        if (node := upstream.present(key)) and is_decision(node.span.attributes)
    ]
    if not decisions:
        raise WhyspanError(f"'{upstream.name(target)}' is not a decision, and none is upstream; see @whyspan.decision")
    last = [target] if target in decisions else _unfollowed(upstream, decisions)
    if len(last) > 1:
        choices = ", ".join(f"{key.span_id} ({upstream.name(key)})" for key in last[:_CHOICES_SHOWN])
        raise WhyspanError(f"several decisions lead to '{upstream.name(target)}'; choose one of {choices}")
    return Investigation(upstream, loaded_code, effort or Effort()).replay(last[0], changes)


def _unfollowed(upstream: Upstream, decisions: list[SpanKey]) -> list[SpanKey]:
    last: list[SpanKey] = []
    for key in sorted(decisions, key=lambda key: -upstream.nodes[key].span.end_ns):
        if len(last) < _CHOICES_SHOWN and not any(key in upstream.slice(later).depths for later in last):
            last = [other for other in last if other not in upstream.slice(key).depths] + [key]
    return last
