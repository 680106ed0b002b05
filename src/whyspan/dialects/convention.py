"""whyspan's own convention. It has the last word over every dialect."""

from whyspan.contract import names
from whyspan.contract.lifecycle import identifier
from whyspan.dialects.step import BOOKKEEPING, CANCELLED, FAILED, MARKER, OK, QUEUED, RUN, Step, text

_PHASE_KINDS = {names.RUN_PHASE_QUEUED: QUEUED, names.RUN_PHASE_PROCESSING: MARKER, names.RUN_PHASE_PROCESSED: RUN}


def read(step: Step) -> None:
    get = step.span.attributes.get
    step.run_id = identifier(get(names.RUN_ID))
    step.session_id = identifier(get(names.SESSION_ID)) or step.session_id
    step.arguments = get(names.STEP_INPUT, step.arguments)
    step.result = get(names.STEP_OUTPUT, step.result)
    if isinstance(cost := get(names.MODEL_COST), int | float):
        step.cost = float(cost)
    if phase := text(get(names.RUN_PHASE)):
        step.kind = _PHASE_KINDS.get(phase, step.kind)
        outcome = get(names.RUN_OUTCOME)
        if outcome == names.RUN_OUTCOME_FAILED:
            step.outcome = FAILED
        elif outcome == names.RUN_OUTCOME_CANCELLED:
            step.outcome = CANCELLED
    elif get(names.STEP_CANCELLED):
        step.outcome = CANCELLED
    elif get(names.LINK_OVERFLOW) or get(names.VIOLATION_CODE) or get("logfire.span_type") == "pending_span":
        step.kind, step.outcome, step.error = BOOKKEEPING, OK, None
        step.input_tokens = step.output_tokens = step.cost = None
