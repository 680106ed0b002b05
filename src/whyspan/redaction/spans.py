"""Applies redaction to attributes, at any depth."""

from collections.abc import Callable, Mapping
from typing import Any

from whyspan.redaction.secrets import REDACTED, is_secret_name, redact_text

Redactor = Callable[[str], str]


def redact_attributes(attributes: Mapping[str, Any] | None, redact: Redactor = redact_text) -> dict[str, Any]:
    return {
        key: _blank(value) if is_secret_name(key) else _redact_value(value, redact)
        for key, value in (attributes or {}).items()
    }


def _redact_value(value: Any, redact: Redactor) -> Any:
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, int | float):
        return value
    if isinstance(value, list | tuple):
        # In a command line, a flag names the item after it.
        named = [False, *(isinstance(item, str) and item.startswith("--") and is_secret_name(item) for item in value)]
        return [
            _blank(item) if secret else _redact_value(item, redact) for item, secret in zip(value, named, strict=False)
        ]
    return redact_attributes(value, redact) if isinstance(value, Mapping) else value


def _blank(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_blank(item) for item in value]
    return value if value is None or isinstance(value, bool) or value == "" else REDACTED
