"""Python values as the text of a span attribute."""

import dataclasses
import inspect
import json
from collections.abc import Mapping
from itertools import islice
from typing import Any

from whyspan.otlp.values import clean_text
from whyspan.redaction.secrets import redact_text
from whyspan.sdk.scope import Call
from whyspan.sdk.sourced import Sourced

MAX_CHARACTERS = 16_384
_MAX_ITEMS = 2_000
_MAX_DEPTH = 12
CUT = "…[cut]"


def as_text(value: object) -> str:
    """A string as it is, anything else as JSON; redacted, and bounded in size and in the time it takes."""
    try:
        text = value if isinstance(value, str) else json.dumps(_Budget().plain(value, 0), ensure_ascii=False)
    except Exception:  # The application's own __repr__ or iterator may raise.
        return f"<{type(value).__name__}: not recorded>"
    return redact_text(clean_text(text[:MAX_CHARACTERS])) + (CUT if len(text) > MAX_CHARACTERS else "")


def named_arguments(call: Call) -> dict[str, Any]:
    try:
        bound = inspect.signature(call.function).bind(*call.args, **call.kwargs)
    except (TypeError, ValueError):
        return {}
    return {name: value for name, value in bound.arguments.items() if name not in ("self", "cls")}


class _Budget:
    def __init__(self) -> None:
        self._items = _MAX_ITEMS

    def plain(self, value: Any, depth: int) -> Any:
        self._items -= 1
        if self._items < 0 or depth > _MAX_DEPTH:
            return CUT
        if isinstance(value, Sourced):
            value = value._value
        if value is None or isinstance(value, int | float):
            return value
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.repr}
        elif hasattr(type(value), "model_dump"):
            value = dict(value)
        elif isinstance(value, tuple) and hasattr(value, "_asdict"):
            value = value._asdict()
        if isinstance(value, Mapping):
            return {str(key): self.plain(item, depth + 1) for key, item in islice(value.items(), self._items + 1)}
        if isinstance(value, list | tuple | set | frozenset):
            return [self.plain(item, depth + 1) for item in islice(value, self._items + 1)]
        return str(value[:MAX_CHARACTERS] if isinstance(value, str | bytes) else value)[:MAX_CHARACTERS]
