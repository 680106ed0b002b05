"""Paths to a field within a value. On the wire they are JSON Pointers."""

import re
from collections.abc import Iterable

FieldPath = tuple[str, ...]


def to_pointer(path: Iterable[object]) -> str:
    return "".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in path)


def parse_path(text: str) -> FieldPath:
    """From a JSON Pointer, or from `items[0].price` as people write it."""
    if text.startswith("/"):
        return tuple(part.replace("~1", "/").replace("~0", "~") for part in text[1:].split("/"))
    return tuple(re.findall(r"[^.\[\]]+", text))


def show_path(path: FieldPath) -> str:
    return "".join(f"[{part}]" if part.isdecimal() else f".{part}" for part in path).removeprefix(".")


def beyond(prefix: FieldPath, path: FieldPath) -> FieldPath | None:
    """What is left of `path` after `prefix`, or None if it does not begin with it."""
    return path[len(prefix) :] if path[: len(prefix)] == prefix else None
