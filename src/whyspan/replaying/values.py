"""Recorded values in their encoded form: reading them, comparing them, and changing their fields."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from whyspan.contract.encoded import LOST, RAISED, TYPE, VALUE, WAS_REDACTED, tagged
from whyspan.contract.errors import WhyspanError
from whyspan.contract.fields import FieldPath, show_path
from whyspan.values.content import preview

_REDACTED = "[REDACTED"
_COLLECTOR_MASK = "****"
_OPENED = ("object", "tuple", "set", "frozenset")
_WORDS = {"True": True, "False": False, "None": None}


@dataclass(frozen=True, slots=True)
class Given:
    """A Python value from the user, standing among encoded ones."""

    value: Any


class Typed(str):
    """Text from the command line. It is read as the type of the value that it replaces."""


def from_user(value: object) -> Any:
    from whyspan.sdk.encoding import encode  # Slow to load, and reading a value needs none of the SDK.

    encoded = encode(value)
    return Given(value) if why_lost(encoded) else encoded


def kind_of(encoded: Any) -> str | None:
    return str(encoded[TYPE]) if isinstance(encoded, dict) and TYPE in encoded else None


def why_lost(encoded: Any) -> str | None:
    """Why the value is not whole, if it is not. Redaction may also have come after the recording."""
    if isinstance(encoded, str):
        return WAS_REDACTED if _REDACTED in encoded or encoded == _COLLECTOR_MASK else None
    if kind_of(encoded) == LOST:
        return str(encoded.get(VALUE))
    inner = [*encoded, *encoded.values()] if isinstance(encoded, dict) else encoded if isinstance(encoded, list) else ()
    return next(filter(None, map(why_lost, inner)), None)


def fingerprint(encoded: Any) -> str:
    """Equal for equal values. 1.0 is 1, and True is not."""

    def normal(item: Any) -> Any:
        if kind_of(item) == "decimal" and "." in (digits := str(item.get(VALUE))) and "E" not in digits:
            return tagged("decimal", digits.rstrip("0").rstrip("."))
        if isinstance(item, dict):
            return {key: normal(inner) for key, inner in item.items()}
        if isinstance(item, list):
            return list(map(normal, item))
        return int(item) if isinstance(item, float) and item.is_integer() else item

    return json.dumps(normal(encoded), sort_keys=True, default=lambda given: f"given {id(given.value)}")


def plain(encoded: Any) -> Any:
    """Without the types."""
    if isinstance(encoded, Given):
        from whyspan.sdk.content import as_text

        return as_text(encoded.value)
    if kind := kind_of(encoded):
        value = encoded.get(VALUE)
        if kind in (LOST, RAISED):
            return f"<{value}>" if kind == LOST else f"raises {value}"
        return plain(value[0] if kind == "datetime" and isinstance(value, list) and value else value)
    if isinstance(encoded, dict):
        return {key: plain(item) for key, item in encoded.items()}
    return list(map(plain, encoded)) if isinstance(encoded, list) else encoded


def show(encoded: Any) -> str:
    value = plain(encoded)
    unquoted = isinstance(value, str) and not isinstance(encoded, str)
    return preview(value if unquoted else json.dumps(value, ensure_ascii=False)) or ""


def leaves(encoded: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    parts = _parts(encoded)
    if not parts:
        yield path, encoded
    for key, item in parts.items():
        yield from leaves(item, (*path, key))


def _parts(encoded: Any) -> dict[str, Any]:
    kind = kind_of(encoded)
    inner = encoded.get(VALUE) if kind else encoded
    if kind == "dict" and isinstance(inner, list):
        return {str(plain(pair[0])): pair[1] for pair in inner if isinstance(pair, list) and len(pair) == 2}
    if kind and kind not in _OPENED:
        return {}
    if isinstance(inner, list):
        return {str(place): item for place, item in enumerate(inner)}
    return inner if isinstance(inner, dict) else {}


def field_at(encoded: Any, path: FieldPath) -> Any:
    """Raises KeyError if there is no such field."""
    for key in path:
        encoded = _parts(encoded)[key]
    return encoded


def with_field(encoded: Any, path: FieldPath, new: Any) -> Any:
    """A copy with one field replaced. Raises KeyError if there is no such field."""
    if not path:
        return new
    parts = _parts(encoded)
    parts = parts | {path[0]: with_field(parts[path[0]], path[1:], new)}
    kind = kind_of(encoded)
    inner = encoded[VALUE] if kind else encoded
    if kind == "dict":
        inner = [[key, parts[str(plain(key))]] for key, _ in inner]
    else:
        inner = list(parts.values()) if isinstance(inner, list) else parts
    return encoded | {VALUE: inner} if kind else inner


def read_typed(text: str, like: Any, path: FieldPath) -> Any:
    """The encoded form of what a user typed in place of `like`."""
    value: Any = _WORDS.get(text, text)
    with suppress(ValueError, RecursionError):
        value = json.loads(text)
    inner = like.get(VALUE) if kind_of(like) else like
    if kind_of(like) == LOST:
        return Given(value)
    if (isinstance(inner, str) or kind_of(like) == "datetime") and not isinstance(value, str) and text != "null":
        value = text
    if isinstance(like, int | float) and isinstance(value, str) and value == text:
        wanted = "true or false" if isinstance(like, bool) else "a number"
        raise WhyspanError(f"{show_path(path)} takes {wanted}, not {text!r}")
    return _shaped(value, like)


def _shaped(value: Any, like: Any) -> Any:
    kind = kind_of(like)
    if isinstance(value, dict) and kind in (None, "object"):
        known = _parts(like)
        fields = {key: _shaped(item, known.get(key)) for key, item in value.items()}
        return like | {VALUE: known | fields} if kind else fields
    if value is None or kind in (None, LOST, "float", "dict", "object"):
        return from_user(value)
    if kind == "timedelta" and isinstance(value, int | float):
        return tagged(kind, [0, value, 0])
    return like | {VALUE: [value, None] if kind == "datetime" else str(value) if kind == "decimal" else value}
