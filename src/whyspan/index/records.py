"""What the index keeps of one trace's log records, and of the feedback in them and in its spans' events."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from whyspan.contract import names
from whyspan.graph.tables import MAX_NS, Rows
from whyspan.otlp.feedback import COMMENT, LABEL, NAME, SCORE
from whyspan.otlp.records import EVALUATION, has_trace, join_records
from whyspan.otlp.span import Event, Span

NEGATIVE, POSITIVE = "negative", "positive"
RESPONSE_ID = "gen_ai.response.id"
_NEGATIVE_LABEL = re.compile(
    "(thumbs?)?down(vote)?|disliked?|bad|wrong|fail(ed|ure)?|negative|rejected|hallucinated|👎"
    "|(not|in|un|ir|dis)(correct|relevant|helpful|satisfied|accurate|faithful|grounded)"
)
_POSITIVE_LABEL = re.compile(
    "(thumbs?)?up(vote)?|liked?|good|right|pass(ed)?|positive|accepted|👍"
    "|correct|relevant|helpful|satisfied|accurate|faithful|grounded"
)
# Of these, more is better on any scale, so nought or less is bad. Of `toxicity` nought is the best.
_APPROVAL = re.compile("(user|human|customer)?(feedback|thumbs?(up)?|rating|vote|satisfaction)(score)?|correctness")
_SEPARATORS = re.compile(r"[\s._-]")


class RecordRow(NamedTuple):
    trace_id: str
    span_id: str
    """The record's own id."""
    time_ns: int
    owner_span_id: str | None
    """The span that it was joined to."""


class FeedbackRow(NamedTuple):
    trace_id: str
    span_id: str | None
    name: str | None
    score: float | None
    label: str | None
    comment: str | None
    time_ns: int
    verdict: str | None
    """`negative`, `positive` or `cleared`, where that can be told."""
    subject: str | None
    """Of loose feedback: the id of a span, a run or a response, by which its span may be found in another trace."""
    traced: bool


class ResponseRow(NamedTuple):
    trace_id: str
    span_id: str
    response_id: str


RECORD_TABLES: dict[str, type[Any]] = {
    "records": RecordRow,
    "feedback": FeedbackRow,
    "loose_feedback": FeedbackRow,  # Its span is not in its own trace.
    "responses": ResponseRow,
}


def add_records(stored: Sequence[Span], rows: Rows) -> list[Span]:
    """Returns the trace's spans, with their records among their events."""
    spans, records = join_records(stored)
    for record, owner in records:
        rows["records"].append(RecordRow(*record.key, min(record.start_ns, MAX_NS), owner.span_id if owner else None))
        if record.name == EVALUATION and not owner:
            rows["loose_feedback"] += (_loose_feedback(record, event) for event in record.events)
    for span in spans:
        if isinstance(response_id := span.attributes.get(RESPONSE_ID), str):
            rows["responses"].append(ResponseRow(*span.key, response_id))
        for event in span.events:
            if event.name == EVALUATION:
                rows["feedback"].append(_feedback(span.trace_id, span.span_id, event))
    return spans


def _loose_feedback(record: Span, event: Event) -> FeedbackRow:
    named = _text(event.attributes.get(names.FEEDBACK_SUBJECT) or event.attributes.get(RESPONSE_ID))
    row = _feedback(record.trace_id, record.parent_span_id, event)
    return row._replace(subject=named or (None if has_trace(record) else row.span_id), traced=has_trace(record))


def _feedback(trace_id: str, span_id: str | None, event: Event) -> FeedbackRow:
    name, label, comment = (_text(event.attributes.get(key)) for key in (NAME, LABEL, COMMENT))
    score = _number(event.attributes.get(SCORE))
    verdict = _verdict(_bare(name), score, _bare(label))
    return FeedbackRow(trace_id, span_id, name, score, label, comment, min(event.time_ns, MAX_NS), verdict, None, True)


def _verdict(name: str, score: float | None, label: str) -> str | None:
    if label == names.MARK_VERDICT_CLEARED:
        return label
    if _NEGATIVE_LABEL.fullmatch(label):
        return NEGATIVE
    if _POSITIVE_LABEL.fullmatch(label):
        return POSITIVE
    return NEGATIVE if score is not None and score <= 0 and _APPROVAL.fullmatch(name) else None


def _bare(text: str | None) -> str:
    return _SEPARATORS.sub("", text or "").lower()


def _text(value: object) -> str | None:
    return str(value) if isinstance(value, str | int | float) and value != "" else None


def _number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError):
        return None
