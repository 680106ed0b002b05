"""OpenTelemetry's messaging convention, and Celery."""

from whyspan.contract.lifecycle import identifier
from whyspan.dialects.step import CANCELLED, Step, text
from whyspan.otlp.span import CONSUMER, PRODUCER, Span

_UNIQUE_ID_CHARACTERS = 16


def recognises(span: Span) -> bool:
    return span.kind in (PRODUCER, CONSUMER) and any(
        key.startswith(("messaging.", "celery.")) for key in span.attributes
    )


def read(step: Step) -> None:
    attributes, get = step.span.attributes, step.span.attributes.get
    if message_id := identifier(get("messaging.message.id") or get("messaging.message_id")):
        # A short id is a counter, and means something only at its destination.
        destination = get("messaging.destination.name") or get("messaging.destination")
        step.message_id = message_id if len(message_id) >= _UNIQUE_ID_CHARACTERS else f"{destination}/{message_id}"
    bodies = (value for key, value in attributes.items() if key.endswith((".body", ".payload")))
    if step.arguments is None:
        step.arguments = next(bodies, None)
    step.publishes = step.span.kind == PRODUCER
    if step.publishes and step.result is None:
        step.result = step.arguments
    state = get("celery.state")
    if state == "RETRY":
        step.fail(text(get("celery.retry.reason")))
        step.will_retry = True
    elif state == "FAILURE":
        step.fail(None)
    elif state == "REVOKED":
        step.outcome = CANCELLED
