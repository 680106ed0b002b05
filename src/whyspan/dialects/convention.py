"""whyspan's own convention. It has the last word over every dialect."""

from whyspan.contract import names
from whyspan.contract.lifecycle import identifier
from whyspan.dialects.step import BOOKKEEPING, CANCELLED, FAILED, MARKER, OK, QUEUED, RUN, SUSPENDED, Step, text
from whyspan.otlp.span import Span

FIELDS = {"run_id": (names.RUN_ID,), "arguments": (names.STEP_INPUT,), "result": (names.STEP_OUTPUT,)}
_PHASE_KINDS = {names.RUN_PHASE_QUEUED: QUEUED, names.RUN_PHASE_PROCESSING: MARKER, names.RUN_PHASE_PROCESSED: RUN}
_BOOKKEEPING = (
    names.LINK_OVERFLOW,
    names.VIOLATION_CODE,
    names.MARK_VERDICT,
    names.COMPENSATION_STATE,
    names.DROPPED_COUNT,
)
_OWN = frozenset(
    (
        *(names.STEP_INPUT, names.STEP_OUTPUT, names.STEP_CANCELLED, names.RUN_PHASE, "logfire.span_type"),
        *(names.MODEL_COST, names.MODEL_FAILOVER_FROM, names.MODEL_ROUTING_REASON, *_BOOKKEEPING),
    )
)


def is_pending(span: Span) -> bool:
    """Logfire announces a span with a copy of it."""
    return span.attributes.get("logfire.span_type") == "pending_span"


def read(step: Step) -> None:
    get = step.span.attributes.get
    step.run_id = identifier(get(names.RUN_ID))
    if step.span.attributes.keys().isdisjoint(_OWN):
        return
    step.arguments = get(names.STEP_INPUT, step.arguments)
    step.result = get(names.STEP_OUTPUT, step.result)
    if (cost := get(names.MODEL_COST)) is not None:
        step.report_cost(cost)
    if step.model:
        failover = text(get(names.MODEL_FAILOVER_FROM))
        reason = text(get(names.MODEL_ROUTING_REASON)) or step.routing_reason
        step.routing_reason = reason or (failover and f"failover from {failover}")
    if is_pending(step.span) or not step.span.attributes.keys().isdisjoint(_BOOKKEEPING):
        step.kind, step.outcome, step.error = BOOKKEEPING, OK, None
        step.input_tokens = step.output_tokens = step.cost = step.cost_source = step.message_id = None
    elif phase := text(get(names.RUN_PHASE)):
        step.kind = _PHASE_KINDS.get(phase, step.kind)
        outcome = get(names.RUN_OUTCOME)
        if outcome == names.RUN_OUTCOME_FAILED:
            step.outcome = FAILED
        elif outcome == names.RUN_OUTCOME_CANCELLED:
            step.outcome = CANCELLED
        elif outcome == names.RUN_OUTCOME_SUSPENDED:
            step.outcome = SUSPENDED
    elif get(names.STEP_CANCELLED):
        step.outcome = CANCELLED
