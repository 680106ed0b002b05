"""A dialect's plain fields: those of a step that are simply an attribute's value.

A dialect lists them in `FIELDS`, each with its attributes, of which the first that is set counts. By that it promises
that an ordinary value of such an attribute decides no other field, so a batch can take them a column at a time.
"""

import re
from collections.abc import Mapping, Sequence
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


def are_ordinary(field: str, values: Sequence[Any]) -> bool:
    """Whether every dialect takes each of these for this field just as it is."""
    if set(map(type, values)) != {int if field in COUNTS else str}:
        return False
    if field in COUNTS:
        return bool(min(values) > 0 and max(values) < 2**53)
    if field == "result":  # A list of blocks is unwrapped first.
        return not any(value.startswith("[{") or may_be_an_error(value) for value in values)
    return field == "arguments" or all(map(_ID.fullmatch, set(values)))
