"""Applies redaction to attributes, at any depth."""

import base64
import json
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from whyspan.otlp.values import BYTES
from whyspan.redaction.names import is_secret_name, secret_test
from whyspan.redaction.placeholders import placeholder
from whyspan.redaction.secrets import redact_text

Redactor = Callable[[str], str]

_LONGEST_NAME = 80
_NAMING = ("name", "key", "field", "Name", "Key")


def redact_attributes(attributes: Mapping[str, Any] | None, redact: Redactor = redact_text) -> dict[str, Any]:
    redacted = {
        redact_text(key): _blank(value) if _is_secret(key, value) else _redact_value(value, redact)
        for key, value in (attributes or {}).items()
    }
    return _redact_pairs(redacted, pairs_among(redacted))


def redact_paired(mappings: list[dict[str, Any]], keys: Collection[str]) -> list[dict[str, Any]]:
    """Secrets that another attribute names, as `header.name` does `header.value`. `keys` are those of all mappings."""
    pairs = pairs_among(keys)
    return [_redact_pairs(attributes, pairs) for attributes in mappings] if pairs else mappings


def pairs_among(keys: Collection[str]) -> dict[str, list[str]]:
    """For each key of a value, the keys that may hold its name."""
    return {
        key: naming
        for key in keys
        if key.endswith(("value", "Value"))
        and (naming := [other for ending in _NAMING if (other := key[: -len("value")] + ending) in keys])
    }


def _redact_pairs(attributes: dict[str, Any], pairs: dict[str, list[str]]) -> dict[str, Any]:
    secrets = {
        key: _blank(attributes[key])
        for key in (pairs.keys() & attributes.keys())
        for name in map(attributes.get, pairs[key])
        if isinstance(name, str) and len(name) <= _LONGEST_NAME and _is_secret(name, attributes[key])
    }
    return attributes | secrets if secrets else attributes


@lru_cache(maxsize=8192)
def needs_care(key: str) -> bool:
    """Whether an attribute with this key may change although its text alone would not."""
    return secret_test(key) is not None or redact_text(key) != key


def _is_secret(key: str, value: Any) -> bool:
    test = secret_test(key)
    return test is not None and (is_secret_name(key) or (isinstance(value, str | int) and test(str(value))))


def _redact_value(value: Any, redact: Redactor) -> Any:
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, int | float):
        return value
    if isinstance(value, bytes):
        return redact_text(value.decode("latin-1")).encode("latin-1")
    if isinstance(value, list | tuple):
        return _as_a_whole([_redact_value(item, redact) for item in value], value)
    if not isinstance(value, Mapping):
        return value
    if value.keys() == {BYTES}:
        with suppress(ValueError, TypeError):
            return {
                BYTES: base64.b64encode(_redact_value(base64.b64decode(value[BYTES], validate=True), redact)).decode()
            }
    return _as_a_whole(redact_attributes(value, redact), value.values())


def _as_a_whole(value: Any, items: Iterable[Any]) -> Any:
    """One item may name another: a flag, half of a pair, or a heading. The rules for text know these forms in JSON."""
    if any(_names_another(each) for item in items for each in (item if isinstance(item, list | tuple) else [item])):
        with suppress(TypeError, ValueError):
            text = json.dumps(value, ensure_ascii=False)
            return value if (redacted := redact_text(text)) == text else json.loads(redacted)
    return value


def _names_another(item: Any) -> bool:
    return isinstance(item, str) and (item.startswith("-") or (len(item) <= _LONGEST_NAME and bool(secret_test(item))))


def _blank(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_blank(item) for item in value]
    return value if value is None or isinstance(value, bool) or value == "" else placeholder(str(value))
