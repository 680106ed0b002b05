"""Applies redaction to every part of a span that can hold text."""

from collections.abc import Iterable, Mapping
from typing import Any

from whyspan.otlp.span import Resource, Scope, Span
from whyspan.redaction.secrets import REDACTED, is_secret_name, redact_text, rules_for


def redact_spans(spans: Iterable[Span]) -> None:
    """Changes the spans in place."""
    shared: set[Resource | Scope] = set()
    for span in spans:
        span.name = redact_text(span.name)
        if span.status_message:
            span.status_message = redact_text(span.status_message)
        span.attributes = redact_attributes(span.attributes)
        for event in span.events:
            event.name = redact_text(event.name)
            event.attributes = redact_attributes(event.attributes)
        for link in span.links:
            link.attributes = redact_attributes(link.attributes)
        shared.update((span.resource, span.scope))
    for item in shared:
        item.attributes = redact_attributes(item.attributes)


def redact_attributes(attributes: Mapping[str, Any] | None) -> dict[str, Any]:
    redacted = dict(attributes or {})
    # One look at all the text spares most spans a look at each value.
    suspect = bool(rules_for("\n".join([value for value in redacted.values() if isinstance(value, str)])))
    for key, value in redacted.items():
        if is_secret_name(key):
            redacted[key] = _blank(value)
        elif suspect or not isinstance(value, str | int | float):
            redacted[key] = _redact_value(value)
    return redacted


def _redact_value(value: Any) -> Any:
    if isinstance(value, str):
        return redact_text(value)
    if isinstance(value, Mapping):
        return redact_attributes(value)
    if isinstance(value, list | tuple):
        # In a command line, a flag names the item after it.
        named = [False, *(isinstance(item, str) and item.startswith("--") and is_secret_name(item) for item in value)]
        return [_blank(item) if secret else _redact_value(item) for item, secret in zip(value, named, strict=False)]
    return value


def _blank(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_blank(item) for item in value]
    return value if value is None or isinstance(value, bool) or value == "" else REDACTED
