"""The catalogue of findings: each code's level, meaning and fix."""

from dataclasses import dataclass
from typing import NamedTuple

from whyspan.contract.plugins import entry_points

ERROR = "error"
WARNING = "warning"


@dataclass(frozen=True, slots=True)
class Problem:
    """Something wrong with a set-up, as `doctor` reports it."""

    code: str
    level: str
    message: str
    fix: str


class Entry(NamedTuple):
    level: str
    meaning: str
    fix: str


CATALOGUE: dict[str, Entry] = {
    "never_started": Entry(
        ERROR,
        "A run was queued, and no later phase came in time.",
        "Check that a worker takes from this queue and passes the ticket to run(). "
        "End work that is dropped on purpose with the outcome `skipped`.",
    ),
    "never_finished": Entry(
        ERROR,
        "A run began processing and was not processed in time.",
        "Look for a crash, a kill or a hang after the run's last span. If it is only slow, raise its timeout.",
    ),
    "missing_queued": Entry(
        ERROR,
        "A run has a later phase but was never queued.",
        "Call queue() where the work is accepted and hand its ticket to run(). "
        "If this source has no queue, set `whyspan.run.queued_signal` to false.",
    ),
    "missing_processing": Entry(
        ERROR,
        "A run was processed without a processing marker.",
        "Emit the marker as a child of the run span when the work begins.",
    ),
    "duplicate_phase": Entry(
        ERROR,
        "Two different markers stand under one run span.",
        "Emit one marker for each attempt, and start a new run span for a retry.",
    ),
    "redelivered": Entry(
        WARNING,
        "An attempt died and a later one finished, or one run completed twice.",
        "Make the run's side effects safe to repeat, and find out why it was delivered again.",
    ),
    "missing_attribute": Entry(
        ERROR,
        "A required attribute is absent or invalid, or a ticket arrived damaged.",
        "Set the attribute on each of the run's spans, and pass a ticket's headers on unchanged.",
    ),
    "unattributed_work": Entry(
        ERROR,
        "A model or tool call is under no run, in a service that emits runs (any service with `--require-contract`).",
        "Wrap the entry point in whyspan.run(). If it is in a run already, pass work to threads with whyspan.carry().",
    ),
    "missing_parent": Entry(
        ERROR,
        "A span's parent never arrived. A warning where the parent is remote, or is known never to be exported.",
        "Look for a process that died or exited without a flush, or a filter that drops spans. "
        "For a remote caller, send its spans here too.",
    ),
    "dangling_link": Entry(
        ERROR,
        "A link's cause never arrived. A warning where the cause is remote.",
        "Send the cause's spans to the same store, and keep linked traces together when sampling.",
    ),
    "missing_parent_session": Entry(
        ERROR,
        "A sub-agent names a parent session that is unknown.",
        "Set `whyspan.session.parent_id` to the caller's `session.id`, and send the caller's spans to the same store.",
    ),
    "missing_session": Entry(
        ERROR,
        "A session is listed in `--expect-sessions` and absent from the store.",
        "Check that the code path behind this session is instrumented, and flushes before it exits.",
    ),
    "causal_cycle": Entry(
        ERROR,
        "Spans are each other's causes.",
        "Point links from the effect to the cause, and mark a cause that has not ended with `whyspan.link.open`.",
    ),
    "proxy_bypassed": Entry(
        ERROR,
        "A model call went to a host other than those given with `--proxy-host`.",
        "Set the client's base URL to the proxy, or add the host to `--proxy-host`.",
    ),
    "truncated": Entry(
        WARNING,
        "The SDK dropped links from a span, so some of its causes are unknown.",
        "Link with whyspan.caused_by(), which has no such limit, or raise OTEL_SPAN_LINK_COUNT_LIMIT.",
    ),
    "lost_context": Entry(
        WARNING,
        "Work that belongs inside one trace started a trace of its own.",
        "Pass the context to the thread or process: whyspan.carry(), or contextvars.copy_context().run.",
    ),
    "unanswered_tool_call": Entry(
        WARNING,
        "A model asked for a tool, and no span shows that it ran.",
        "Look for a crash during the tool, a tool that is not registered, or one that is not instrumented.",
    ),
    "missing_consumer": Entry(
        WARNING,
        "A message was published, and no span shows that it was consumed.",
        "Check that a worker takes from this queue, survived the task, and sends its spans here.",
    ),
    "loop": Entry(
        WARNING,
        "One call is repeated with no progress, or agents pass work back and forth.",
        "Stop or change course when a call gives the same result again, and cap the handoffs.",
    ),
    "repeated_state": Entry(
        WARNING,
        "An agent came back to a state that it had already been in.",
        "Keep what was already tried in the agent's state, and stop when nothing has changed.",
    ),
    "step_limit": Entry(
        WARNING,
        "An agent stopped at its limit of steps, and not because it was done.",
        "Look for a loop before raising the limit.",
    ),
    "unknown_model": Entry(
        WARNING,
        "A model call does not say which model it used.",
        "Set `gen_ai.request.model` and `gen_ai.response.model` on the call.",
    ),
    "model_mismatch": Entry(
        WARNING,
        "Another model ran than the one asked for, and no routing reason says why.",
        "Check the router's or proxy's fallbacks, and record `whyspan.model.routing_reason` when it changes the model.",
    ),
    "stale_read": Entry(
        WARNING,
        "A read returned a version that had already been replaced.",
        "Invalidate the cache on a write, or read from the source before acting.",
    ),
    "lost_update": Entry(
        WARNING,
        "A write replaced a version that its writer had not read.",
        "Write with a compare-and-set on the version that was read, or hold a lock from the read to the write.",
    ),
    "topic_drift": Entry(
        WARNING,
        "A run's steps have moved away from its goal.",
        "Repeat the goal in the prompt of each turn, and check the step before the drift for injected instructions.",
    ),
    "spans_dropped": Entry(
        ERROR,
        "A process could not export some of its spans, so what is absent from their traces shows no broken chain.",
        "Mend what the message names: the endpoint, the disk, or a burst larger than the queue.",
    ),
    "missing_segment": Entry(
        ERROR,
        "A file of the store was deleted, so every answer is incomplete.",
        "Restore the file from a backup. To accept the loss, delete its namesake in the store's `receipts` directory.",
    ),
    "damaged_segment": Entry(
        ERROR,
        "A file of the store could not be read and was set aside, so every answer is incomplete.",
        "Restore the file from a backup or send its spans again, then delete it from the store's `damaged` directory.",
    ),
}


@dataclass(frozen=True, slots=True)
class Finding:
    """One break in a chain, as `check` or the span processor reports it.

    `code` names the rule, and `level` says how grave it is. `message` says what happened, and `fix` what to do.
    `trace_id`, `span_id`, `run_id`, `session_id` and `service` say where; each is None where it does not apply.

    >>> for finding in whyspan.check().findings:
    ...     print(finding.code, finding.message, finding.fix)
    """

    code: str
    level: str
    trace_id: str | None
    span_id: str | None
    run_id: str | None
    message: str
    fix: str
    session_id: str | None = None
    service: str | None = None


CHECKS_ENTRY_POINTS = "whyspan.checks"
CONTENT_CHECKS = frozenset(
    [
        "changed",
        "claimed",
        "contradiction",
        "dropped",
        "followed_the_data",
        "ignored_error",
        "incomplete",
        "miscalculated",
        "miscopied",
        "missing_input",
        "other_question",
        "repeated",
        "stale",
        "swallowed_error",
        "unlike_its_past",
        "unsupported",
        "wrong_field",
        "wrong_record",
        "wrong_unit",
    ]
)


def is_content_check(code: str) -> bool:
    """Such a finding's code is the name of its check, which is ours or that of an entry point."""
    return code in CONTENT_CHECKS or any(entry.name == code for entry in entry_points(CHECKS_ENTRY_POINTS))
