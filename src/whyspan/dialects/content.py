"""Recorded content as values and as words, so that two spellings of one thing compare equal."""

import ast
import re
import string
import warnings
from collections.abc import Iterator
from typing import Any

import orjson

from whyspan.dialects.binary import without_bytes

_MAX_LITERAL_CHARACTERS = 20_000
_MAX_DEPTH = 40
LONGEST_PLACEHOLDER = 40
_PLACEHOLDER = re.compile(
    r"\s*(n/a|<not specified>|<?_*redacted_*>?|\[redacted[^\]]*\]|<[\w .]+: not recorded>)\s*", re.I
)
# Neither a placeholder nor a container begins with one of these.
_PLAIN_OPENINGS = frozenset(string.ascii_letters + string.digits) - set("nNrR")
_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[nrt])")
_THOUSANDS = re.compile(r",(?<=\d,)(?=\d{3}(?!\d))")
_ZEROS = re.compile(r"\.(?<=\d\.)(?:0+|(\d*[1-9])0+)(?![\w]|\.\d)")
# Each character is a word in scripts without spaces, and in Korean, whose particles are joined to the word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3"
_WORD = re.compile(rf"\d+\.\d+|[^\W_{_UNSPACED}]+|[{_UNSPACED}]")
_FRACTION = re.compile(r"\.(?<=\d\.)\d")
_ASCII_FOLDING = bytes(ord(chr(code).lower()) if code < 128 and chr(code).isalnum() else 32 for code in range(256))
_ASCII_WORD = re.compile(r"\d+\.\d+|[a-z0-9]+")


def decoded(value: Any) -> Any:
    """Text that spells a JSON or Python container, as that container. Anything else as it is."""
    if not isinstance(value, str) or value.lstrip()[:1] not in ("{", "[", '"'):
        return value
    try:
        return orjson.loads(value)
    except orjson.JSONDecodeError:
        if len(value) > _MAX_LITERAL_CHARACTERS or "'" not in value:
            return value
    try:
        with warnings.catch_warnings(action="ignore"):
            return orjson.loads(orjson.dumps(ast.literal_eval(value.strip()), option=orjson.OPT_NON_STR_KEYS))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return value


def mapping(value: Any) -> dict[str, Any]:
    value = decoded(value)
    return value if isinstance(value, dict) else {}


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    try:
        return orjson.dumps(value).decode()
    except TypeError:  # Nested deeper than the encoder goes.
        return ""


def recorded(value: Any) -> Any:
    """None in place of what instrumentation writes when it records nothing."""
    return (
        None
        if isinstance(value, str) and len(value) <= LONGEST_PLACEHOLDER and _PLACEHOLDER.fullmatch(value)
        else value
    )


def fields(value: Any, name: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Each scalar with the name of its field, also through JSON that is nested as text."""
    value = decoded(value)
    if depth > _MAX_DEPTH:
        return
    if isinstance(value, dict):
        for key, item in value.items():
            # Most are plain text, which needs no further call.
            if type(item) is str and item[:1] in _PLAIN_OPENINGS and depth < _MAX_DEPTH:
                yield key, item
            else:
                yield from fields(item, key, depth + 1)
    elif isinstance(value, list):
        for item in value:
            yield from fields(item, name, depth + 1)
    elif recorded(value) is not None:
        yield name, value


def words(value: Any) -> list[str]:
    """Without case, punctuation, escapes, encoded bytes, thousands separators or a fraction's trailing zeros."""
    text = without_bytes(value if type(value) is str else as_text(value))
    if "\\" in text:
        text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else " ", text)
    if "," in text:
        text = _THOUSANDS.sub("", text)
    if "." in text and _FRACTION.search(text):
        text = _ZEROS.sub(lambda found: f".{found[1]}" if found[1] else "", text)
    elif text.isascii():  # Several times quicker than the pattern.
        return text.encode().translate(_ASCII_FOLDING).decode().split()
    return (_ASCII_WORD if text.isascii() else _WORD).findall(text.casefold())


def phrase(value: Any) -> str:
    """Its words with a space around each, so that `in` finds only whole words."""
    return f" {' '.join(words(value))} "


def is_distinctive(found: list[str]) -> bool:
    """Whether these words are unlikely to recur by chance."""
    if len(found) < 12 and "redacted" in found:
        return False
    size = sum(map(len, found))
    if size >= 16 and (len(found) >= 3 or len(found) == 1):
        return True
    return size >= 4 and any(len(word.strip("0")) >= 3 and not word.isalpha() for word in found)
