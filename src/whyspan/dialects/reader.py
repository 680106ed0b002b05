"""Reads a span as a step."""

import logging
from dataclasses import replace
from functools import cache, partial
from typing import get_type_hints

from whyspan.contract.plugins import entry_points
from whyspan.dialects import (
    adk,
    agentweave,
    claude_code,
    convention,
    genai,
    identity,
    langfuse,
    langsmith,
    messaging,
    mlflow,
    monocle,
    openclaw,
    opencode,
    openinference,
    openllmetry,
    spring_ai,
    vercel,
)
from whyspan.dialects.content import as_text, recorded
from whyspan.dialects.messages import ASSISTANT, TEXT, USER, Conversation, Part, parse_messages
from whyspan.dialects.models import settle_model
from whyspan.dialects.outcomes import read_error_type, read_returned_error, read_status
from whyspan.dialects.step import MODEL, TOOL, Dialect, Step
from whyspan.otlp.span import Span
from whyspan.redaction.placeholders import OPENING

ENTRY_POINT_GROUP = "whyspan.dialects"
# Each refines what those before it have read.
_BUILT_IN: tuple[Dialect, ...] = (
    *(genai, openinference, openllmetry, vercel, adk, messaging),
    *(mlflow, langfuse, langsmith, monocle, spring_ai),
    *(claude_code, agentweave, opencode, openclaw),
)
_MOST_SHAPES, _LARGEST_SHAPE = 1024, 64
_by_shape: dict[tuple[object, ...], list[Dialect]] = {}
_log = logging.getLogger("whyspan")


def read_step(span: Span) -> Step:
    step = Step(span)
    get = span.attributes.get
    if address := get("server.address") or get("url.full") or get("http.url"):
        step.read_address(address)
    if span.status or span.events:
        read_status(step)
    for dialect in _recognisers(span):
        dialect.read(step)
    for name, dialect in _installed():
        step = _read_guarded(name, dialect, step)
    identity.read(step)
    convention.read(step)
    if step.arguments is not None or step.result is not None:
        step.arguments, step.result = _known(step.arguments), _known(step.result)
        if step.kind == MODEL and step.read_messages is None:
            step.read_messages = partial(_plain_conversation, step.arguments, step.result)
    if step.kind == TOOL:
        read_returned_error(step)
    if "error.type" in span.attributes:
        read_error_type(step)
    if step.model:
        settle_model(step)
    return step


def _recognisers(span: Span) -> list[Dialect]:
    """A built-in dialect knows a span by its shape, and never by an attribute's value. Few shapes occur."""
    shape = (span.name, span.kind, span.scope.name, span.dropped_attributes, *span.attributes)
    if (dialects := _by_shape.get(shape)) is None:
        dialects = [dialect for dialect in _BUILT_IN if dialect.recognises(span)]
        if len(_by_shape) >= _MOST_SHAPES:
            _by_shape.clear()
        if len(shape) <= _LARGEST_SHAPE:
            _by_shape[shape] = dialects
    return dialects


def plain_attributes(span: Span) -> dict[str, str]:
    """The field for each attribute that is only copied. There are none if a dialect without `FIELDS` reads the span."""
    tables = [getattr(dialect, "FIELDS", None) for dialect in _recognisers(span)]
    if None in tables:
        return {}
    listed = (each for table in (*tables, identity.NAMES, convention.FIELDS) if table for each in table.items())
    return {name: field for field, names in listed for name in names if name in span.attributes}


def has_added_dialects() -> bool:
    return bool(_installed())


def is_claimed(span: Span) -> bool:
    """Whether a dialect knows what the span is. Any producer may borrow a name or two from the two conventions."""
    return (
        genai.has_known_operation(span)
        or "openinference.span.kind" in span.attributes
        or any(dialect.recognises(span) for dialect in _BUILT_IN[2:])
    )


def _known(value: object) -> object:
    """A tagged placeholder stays, as it tells one value from another."""
    return value if isinstance(value, str) and value.startswith(f"{OPENING}:") else recorded(value)


def _plain_conversation(given: object, returned: object, _: Span) -> Conversation:
    """A model step's input and output, which may be messages or any other value."""
    prompt, reply = (
        parse_messages(value, role) if '"role"' in spelt else [Part(role, TEXT, spelt)] if spelt else []
        for value, spelt, role in ((given, as_text(given), USER), (returned, as_text(returned), ASSISTANT))
    )
    return Conversation(prompt, reply)


@cache
def _installed() -> list[tuple[str, Dialect]]:
    dialects = []
    for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name):
        try:
            dialects.append((entry.name, entry.load()))
        except Exception as error:  # Another package's fault must not make the store unreadable.
            _warn(entry.name, f"cannot be loaded: {error}")
    return dialects


def _read_guarded(name: str, dialect: Dialect, step: Step) -> Step:
    """The step as the dialect reads it or, if the dialect breaks, as it was."""
    try:
        if not dialect.recognises(step.span):
            return step
        trial = replace(step)
        dialect.read(trial)
        for field, allowed in _scalar_fields().items():
            if not isinstance(getattr(trial, field), allowed):
                raise TypeError(f"Step.{field} must be {allowed}")
        if trial.read_messages is not step.read_messages:
            _ = trial.conversation  # Now, while a fault in it is still caught.
    except Exception as error:
        _warn(name, f"was skipped for a span: {type(error).__name__}: {error}")
        return step
    return trial


@cache
def _scalar_fields() -> dict[str, type]:
    scalars = (str, bool, str | None, int | None, float | None)
    return {field: hint for field, hint in get_type_hints(Step).items() if hint in scalars}


@cache
def _warn(name: str, problem: str) -> None:
    _log.warning("whyspan: the dialect %r %s", name, problem)
