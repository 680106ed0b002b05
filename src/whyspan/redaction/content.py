"""Leaves only the structure of spans. It keeps what it knows to be structure, so an unknown attribute goes."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from whyspan.otlp.span import Attributes, Event, Link, Resource, Scope, Span
from whyspan.redaction.secrets import NAME_WORDS

DROPPED = "[content dropped]"

_NAMESPACES = frozenset(
    {"whyspan", "session", "service", "telemetry", "gen", "llm", "openinference", "traceloop", "ai", "agent", "tool"}
    | {"graph", "prov", "cost", "operation", "messaging", "celery", "http", "rpc", "server", "error", "exception"}
    | {"logfire", "link", "opentracing", "smolagents", "gcp", "openclaw", "opencode", "pydantic", "event", "model"}
)
_ENDINGS = frozenset(
    {"id", "name", "kind", "type", "model", "provider", "system", "version", "language", "method", "code", "port"}
    | {"address", "route", "phase", "source", "label", "attempt", "signal", "timeout", "outcome", "status", "state"}
    | {"action", "retries", "operation", "offset", "open", "sampled", "overflow", "uri", "clock", "cancelled"}
    | {"cost", "usd", "steps", "destination", "escaped", "from", "field", "into", "verdict", "wrong", "probe"}
)
_CONTENT = frozenset(
    {"input", "output", "messages", "prompt", "completion", "content", "body", "arguments", "args", "result"}
    | {"parameters", "documents", "metadata", "header", "headers", "properties", "user", "enduser"}
)
_USAGE = frozenset({"usage", "tokens", "token"})
_ERROR_CLASS = re.compile(r"[\w.]*(?:Error|Exception|Interrupt|Command|Exceeded|Timeout|Retry)\b")


def attribute_holders(span: Span) -> list[Span | Event | Link | Resource | Scope]:
    return [span, *span.events, *span.links, span.resource, span.scope]


def drop_content(spans: Iterable[Span]) -> None:
    """Changes the spans in place. Their names stay."""
    for span in spans:
        if span.status_message:
            error_class = _ERROR_CLASS.match(span.status_message)
            span.status_message = f"{error_class[0]}: {DROPPED}" if error_class else DROPPED
        # An event's name is often a line of a log.
        span.events = [event for event in span.events if event.name == "exception"]
        for holder in attribute_holders(span):
            holder.attributes = _structure(holder.attributes)


def _structure(attributes: Attributes) -> Attributes:
    return {
        key: value for key, value in attributes.items() if _is_scalar(value) and _is_structure(key, _is_count(value))
    }


def _is_scalar(value: Any) -> bool:
    return isinstance(value, int | float) or (isinstance(value, str) and len(value) <= 256)


def _is_count(value: Any) -> bool:
    return not isinstance(value, str) or value.isdecimal()


@lru_cache(maxsize=4096)
def _is_structure(key: str, is_count: bool) -> bool:
    words = [word.lower() for word in NAME_WORDS.findall(key)]
    if not words or words[0] not in _NAMESPACES:
        return False
    if is_count and _USAGE.intersection(words):
        return True
    return words[-2:] == ["session", "id"] or (words[-1] in _ENDINGS and not _CONTENT.intersection(words))
