"""Attribute values in a JSON form that loses nothing.

What JSON lacks is tagged: `{"$bytes": base64}`, `{"$double": "NaN"}`, and `{"$map": {...}}` for a map that would
itself look like a tag.
"""

import base64
import math
from collections.abc import Mapping
from typing import Any

BYTES, DOUBLE, MAP = "$bytes", "$double", "$map"
MAX_DEPTH = 64
INT64 = range(-(2**63), 2**63)


class InvalidSpanError(ValueError):
    """One span cannot be stored. It does not cost the others in its batch."""


def clean_text(text: str) -> str:
    """Replace half a surrogate pair, which no UTF-8 encoder accepts."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def tag_bytes(value: bytes) -> dict[str, str]:
    return {BYTES: base64.b64encode(value).decode()}


def tag_double(value: float) -> float | dict[str, str]:
    if math.isfinite(value):
        return value
    return {DOUBLE: "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"}


def tag_map(value: dict[str, Any]) -> dict[str, Any]:
    return {MAP: value} if tag_of(value) else value


def tag_of(value: dict[str, Any]) -> str | None:
    return next((tag for tag in (BYTES, DOUBLE, MAP) if tag in value), None) if len(value) == 1 else None


def deeper(depth: int) -> int:
    if depth >= MAX_DEPTH:
        raise InvalidSpanError(f"an attribute value is nested deeper than {MAX_DEPTH} levels")
    return depth + 1


def from_python(value: object, depth: int = 0) -> Any:
    """The JSON form of a plain Python value, such as an SDK attribute."""
    if isinstance(value, str):
        return clean_text(str.__str__(value))
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return int(value) if int(value) in INT64 else str(value)
    if isinstance(value, float):
        return tag_double(float(value))
    if isinstance(value, bytes):
        return tag_bytes(value)
    if isinstance(value, Mapping):
        return tag_map(attributes_from_python(value, deeper(depth)))
    if isinstance(value, list | tuple):
        return [from_python(item, deeper(depth)) for item in value]
    return clean_text(str(value))


def attributes_from_python(attributes: Mapping[Any, Any] | None, depth: int = 0) -> dict[str, Any]:
    return {clean_text(str(key)): from_python(value, depth) for key, value in (attributes or {}).items()}
