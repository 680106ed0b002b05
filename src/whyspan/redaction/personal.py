"""Replaces personal data, known by its shape or by the name that it stands under.

A value gets the same stand-in wherever it occurs, so the edges that it makes can still be followed.
"""

import ipaddress
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from whyspan.otlp.span import Span
from whyspan.otlp.values import BYTES
from whyspan.redaction.content import attribute_holders
from whyspan.redaction.secrets import NAME_WORDS

_SHORTEST = 3
# Not inside a word or a decimal number, though it may follow an escaped line break.
_START = r"(?:(?<![^\W_])(?<!\d\.)|(?<=\\[nrt]))"
_END = r"(?![^\W_])(?!\.\d)"
_ESCAPED_SPACE = re.compile(r"\\+[nrt]")
_PEOPLE = "first|last|full|given|family|middle|user|customer|guest|patient|employee|recipient|contact|holder|sender"
_NAMES = {
    kind: re.compile(rf"(?:^| )(?:{pattern})$")
    for kind, pattern in {
        "name": rf"(?:{_PEOPLE}) ?name|surname",
        "email": r"e ?mail(?: address)?",
        "phone": r"(?:phone|mobile|telephone)(?: number)?",
        "user": r"(?:user|enduser)(?: pseudo)? (?:id|hash)|ssn|passport(?: number)?|date of birth|birth ?date|dob",
        "address": r"(?:home|billing|shipping|delivery|postal|street|client|ip) address|street",
        "postcode": r"(?:post|postal|zip) ?code",
    }.items()
}
# A field of JSON or of a Python repr, also where it lies escaped inside other text.
_FIELD = re.compile(r"""(\\*["'])(\w{1,40})\1\s*:\s*(?:(\\*["'])(.{1,200}?)\3|(\d{3,20})\b)""")


def _passes_luhn(text: str) -> bool:
    digits = [int(digit) for digit in reversed(text) if digit.isdigit()]
    return sum(digit if place % 2 == 0 else sum(divmod(2 * digit, 10)) for place, digit in enumerate(digits)) % 10 == 0


def _is_iban(text: str) -> bool:
    compact = text.replace(" ", "")
    return int("".join(str(int(char, 36)) for char in compact[4:] + compact[:4])) % 97 == 1


def _is_ip_address(text: str) -> bool:
    with suppress(ValueError):
        address = ipaddress.ip_address(text)
        return not (address.is_loopback or address.is_unspecified)
    return False


_SHAPES: list[tuple[str, re.Pattern[str], Callable[[str], bool]]] = [
    (kind, re.compile(f"{_START}(?:{pattern}){_END}"), check)
    for kind, pattern, check in (
        ("email", r"\w[\w.+-]{0,63}(?:@|%40)[\w-]{1,63}(?:\.[\w-]{1,63}){0,5}\.[^\W\d_]{2,24}", bool),
        ("iban", r"[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?", _is_iban),
        ("card", r"[2-6][0-9]{3}(?:(?:[ -]?[0-9]{4}){3}|[ -]?[0-9]{6}[ -]?[0-9]{5})", _passes_luhn),
        ("user", r"(?<!-)\d{3}-\d{2}-\d{4}(?!-)", bool),
        ("phone", r"\+[1-9]\d{0,2}(?:[ .()-]{0,2}\d){7,12}|(?<!-)(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[.-]\d{4}(?!-)", bool),
        ("ip", r"(?:\d{1,3}\.){3}\d{1,3}|[0-9a-fA-F]{4}(?::[0-9a-fA-F]{0,4}){2,6}:[0-9a-fA-F]{1,4}", _is_ip_address),
        ("name", r"(?:(?<=/home/)|(?<=/Users/)|(?<=\\Users\\))\w[\w.-]{2,31}(?=[/\\])", bool),
    )
]


def scrub_spans(spans: Sequence[Span]) -> None:
    """Changes the spans in place."""
    holders = list({id(holder): holder for span in spans for holder in attribute_holders(span)}.values())
    titles = [text for span in spans for text in (span.name, span.status_message, *(e.name for e in span.events))]
    stand_ins = _stand_ins(dict(_personal([titles, *(holder.attributes for holder in holders)], "", set())))
    longest_first = "|".join(map(re.escape, sorted(stand_ins, key=len, reverse=True)))
    known = re.compile(f"{_START}(?:{longest_first or '(?!)'}){_END}")

    def scrubbed(value: Any, name: str = "") -> Any:
        if isinstance(value, str):
            return known.sub(lambda found: stand_ins[found[0]], value)
        if isinstance(value, dict):  # Bytes cannot be searched, so they go.
            return {scrubbed(key): "" if key == BYTES else scrubbed(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [scrubbed(item, name) for item in value]
        return (
            int(stand_ins[str(value)]) if isinstance(value, int) and _kind(name) and str(value) in stand_ins else value
        )

    for holder in holders:
        holder.attributes = scrubbed(holder.attributes)
    for span in spans:
        span.name, span.status_message = scrubbed(span.name), scrubbed(span.status_message)
        for event in span.events:
            event.name = scrubbed(event.name)


def _stand_ins(kinds: dict[str, str]) -> dict[str, str]:
    counts: Counter[str] = Counter()
    stand_ins: dict[str, str] = {}
    for value, kind in kinds.items():
        if value not in stand_ins:
            counts[kind] += 1
            # Digits stay digits, so that the JSON around them still parses.
            stand_in = str(999_000_000 + counts.total()) if value.isdecimal() else f"{kind}-{counts[kind]:04}"
            escaped = json.dumps(value)[1:-1]
            stand_ins.update(dict.fromkeys((value, escaped, json.dumps(escaped)[1:-1]), stand_in))
    return stand_ins


@lru_cache(maxsize=4096)
def _kind(name: str) -> str | None:
    words = " ".join(NAME_WORDS.findall(name[-80:])).lower()
    return next((kind for kind, pattern in _NAMES.items() if pattern.search(words)), None)


def _personal(value: Any, name: str, seen: set[str]) -> Iterator[tuple[str, str]]:
    """Each personal value with its kind."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _personal(key, "", seen)
            yield from _personal(item, key, seen)
    elif isinstance(value, list):
        for item in value:
            yield from _personal(item, name, seen)
    elif isinstance(value, str | int) and not isinstance(value, bool):
        text = str(value)
        if (kind := _kind(name)) and len(text.strip()) >= _SHORTEST and text[0] not in "[{":
            yield text.strip(), kind
        if isinstance(value, str) and text not in seen:
            seen.add(text)
            yield from _in_text(text)


def _in_text(text: str) -> Iterator[tuple[str, str]]:
    spaced = _ESCAPED_SPACE.sub(" ", text)
    for kind, pattern, check in _SHAPES:
        yield from ((found[0], kind) for found in pattern.finditer(spaced) if check(found[0]))
    position = 0
    while field := _FIELD.search(text, position):
        position = field.end(2)  # The value may be JSON with fields of its own.
        value = _unescaped(field[4] or field[5])
        if (named := _kind(field[2])) and len(value) >= _SHORTEST and value[0] not in "\"'[{,":
            yield value, named


def _unescaped(text: str) -> str:
    with suppress(ValueError):
        while "\\" in text and (plainer := json.loads(f'"{text}"')) != text:
            text = plainer
    return text.strip()
