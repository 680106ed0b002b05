"""The form in which a span holds a Python value with its type. The SDK writes it; diagnosis and replay read it."""

from typing import Any

TYPE, VALUE, CLASS = "$type", "value", "class"
LOST, RAISED = "lost", "raised"
WAS_REDACTED = "redacted"
MAX_DEPTH = 20


def tagged(kind: str, value: Any, cls: type | None = None) -> dict[str, Any]:
    return {TYPE: kind, **({CLASS: cls.__qualname__} if cls else {}), VALUE: value}
