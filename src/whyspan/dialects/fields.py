"""A dialect's plain fields: those of a step that are simply an attribute's value.

A dialect lists them in `FIELDS`, each with its attributes, of which the first that is set counts. By that it promises
that an ordinary value of such an attribute decides no other field, so a batch can take them a column at a time.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

from whyspan.dialects.outcomes import may_be_an_error
from whyspan.otlp.span import Attributes

Fields = Mapping[str, tuple[str, ...]]
COUNTS = ("input_tokens", "output_tokens")

# What instrumentation writes in place of an id has no digit, or has brackets.
_ID = re.compile(r"[a-zA-Z_.:/@-]*\d[\w.:/@-]*")


def first_of(attributes: Attributes, names: tuple[str, ...]) -> Any:
    for name in names:
        if (value := attributes.get(name)) is not None:
            return value
    return None


def ordinary_test(field: str) -> Callable[[Any], object]:
    """Tells the values that every dialect takes for this field just as they are."""
    return _is_count if field in COUNTS else {"arguments": _is_text, "result": _is_result}.get(field, _is_id)


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 < value < 2**53


def _is_text(value: Any) -> bool:
    return type(value) is str


def _is_result(value: Any) -> bool:
    # A list of blocks is unwrapped first.
    return type(value) is str and not value.startswith("[{") and not may_be_an_error(value)


def _is_id(value: Any) -> object:
    return type(value) is str and _ID.fullmatch(value)
