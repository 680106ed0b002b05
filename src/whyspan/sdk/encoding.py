"""Python values as JSON that keeps their types, so that a call can be made again. Nothing is pickled."""

import base64
import dataclasses
import json
import math
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from pathlib import PurePath
from typing import Any
from uuid import UUID

from whyspan.contract.encoded import LOST, MAX_DEPTH, RAISED, TYPE, WAS_REDACTED, tagged
from whyspan.otlp.values import clean_text
from whyspan.redaction.secrets import is_secret_name, redact_text

MAX_ITEMS = 10_000
MAX_CHARACTERS = 65_536
MAX_CHARACTERS_IN_ALL = 262_144

_SCALARS: dict[type, Callable[[Any], Any]] = {
    date: date.isoformat,
    time: time.isoformat,
    datetime: lambda moment: [moment.isoformat(), getattr(moment.tzinfo, "key", None)],
    timedelta: lambda span: [span.days, span.seconds, span.microseconds],
    Decimal: str,
    Fraction: str,
    UUID: str,
}


def encode(value: object) -> Any:
    """Never raises: what cannot be recorded, or holds a secret, becomes a `lost` with the reason."""
    try:
        return _Encoder().encode(value, 0)
    except _TooLargeError:
        return tagged(LOST, "too large to record")
    except Exception as error:  # The application's own properties may raise.
        return tagged(LOST, f"unreadable ({type(error).__name__})")


def encode_named(values: Mapping[str, object]) -> str:
    """A JSON object. One value that is lost does not cost the others."""
    encoded, room = {}, MAX_CHARACTERS_IN_ALL
    for name, value in values.items():
        item = tagged(LOST, WAS_REDACTED) if _is_secret(name, value) else encode(value)
        size = len(to_json(item))
        encoded[clean_text(name)] = item if size <= room else tagged(LOST, "too large to record")
        room -= size if size <= room else 0
    return to_json(encoded)


def can_record(name: str, value: object) -> bool:
    encoded = encode(value)
    return not _is_secret(name, value) and not (isinstance(encoded, dict) and encoded.get(TYPE) == LOST)


def encode_outcome(result: object, error: BaseException | None) -> Any:
    return encode(result) if error is None else tagged(RAISED, type(error).__name__)


def to_json(encoded: Any) -> str:
    return json.dumps(encoded, ensure_ascii=False)


def fields_of(value: Any) -> dict[str, Any] | None:
    """The fields of a dataclass, a Pydantic model or a named tuple."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(type(value), "model_construct"):
        return dict(vars(value)) | (getattr(value, "model_extra", None) or {})
    return value._asdict() if isinstance(value, tuple) and hasattr(value, "_asdict") else None


def _is_secret(name: object, value: object) -> bool:
    return isinstance(name, str) and value is not None and not isinstance(value, bool) and is_secret_name(name)


class _TooLargeError(Exception):
    pass


class _Encoder:
    def __init__(self) -> None:
        self._items = MAX_ITEMS
        self._characters = MAX_CHARACTERS

    def encode(self, value: Any, depth: int) -> Any:
        kind = type(value)
        self._items -= 1
        self._characters -= len(value) if kind in (str, bytes) else 0
        if min(self._items, self._characters) < 0 or depth > MAX_DEPTH or (kind is int and value.bit_length() > 4096):
            raise _TooLargeError
        if value is None or kind in (bool, int):
            return value
        if kind is float:
            return value if math.isfinite(value) else tagged("float", repr(value))
        if kind in (str, bytes):
            return _text(value)
        if kind in _SCALARS:
            return tagged(kind.__name__.lower(), _SCALARS[kind](value))
        if isinstance(value, PurePath):
            return tagged("path", _text(str(value)))
        if isinstance(value, Enum):
            return tagged("enum", self.encode(value.value, depth + 1), kind)
        if kind.__module__ == "numpy" and getattr(value, "ndim", None) == 0:
            return self.encode(value.item(), depth + 1)
        return self._container(value, depth + 1)

    def _container(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if kind is list:
            return [self.encode(item, depth) for item in value]
        if kind in (tuple, set, frozenset):
            items = [self.encode(item, depth) for item in value]
            return tagged(kind.__name__, items if kind is tuple else sorted(items, key=to_json))
        if kind is dict:
            pairs = [[self.encode(key, depth), self._field(key, item, depth)] for key, item in value.items()]
            is_object = TYPE not in value and all(type(key) is str for key, _ in pairs)
            return dict(pairs) if is_object else tagged("dict", pairs)
        if (fields := fields_of(value)) is not None:
            declared = getattr(kind, "__dataclass_fields__", None) or getattr(kind, "model_fields", {})
            hidden = {name for name, field in declared.items() if not field.repr and fields.get(name) is not None}
            return tagged(
                "object",
                {
                    name: tagged(LOST, "hidden by repr=False") if name in hidden else self._field(name, item, depth)
                    for name, item in fields.items()
                },
                kind,
            )
        return tagged(LOST, f"of a type that cannot be recorded ({kind.__name__})")

    def _field(self, name: object, value: object, depth: int) -> Any:
        return tagged(LOST, WAS_REDACTED) if _is_secret(name, value) else self.encode(value, depth)


def _text(value: str | bytes) -> Any:
    text = value if isinstance(value, str) else value.decode("latin-1")
    if clean_text(text) != text:
        return tagged(LOST, "not valid Unicode")
    if redact_text(text) != text:
        return tagged(LOST, WAS_REDACTED)
    return value if isinstance(value, str) else tagged("bytes", base64.b64encode(value).decode())
