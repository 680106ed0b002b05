"""A value to look for, however it has been reformatted."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from whyspan.dialects.content import as_text, fields, is_distinctive, phrase

# How much it means that a value recurs: nothing; something, along a known edge; enough to make an edge.
COMMON, PLAIN, DISTINCTIVE = range(3)

_COMMON_WORDS = frozenset(
    """true false null none nil nan ok okay yes no success successful succeeded done error failed failure
    pending unknown default all any auto
    new get post put result results data value text json status message type name id a an
    the and or not of to in on at for from with by is are was were be it this that""".split()  # noqa: SIM905
)
_LARGEST_COMMON_INTEGER = 10
_NUMBER = re.compile(
    r"(?:(?<![\w.])(?<![A-Za-z0-9][-_/])|(?<=\b[A-Z]{3})|(?<=\\[nt]))"
    r"([-\u2212][$€£¥]?)?(\d+(?:[.,'\u00a0\u202f]\d+)*(?:e[-+]?\d\d?\b)?)(?![A-Za-z]*\d)"
)
_GROUPED = {
    ".": re.compile(r"\d{1,3}(?:[,'\u00a0\u202f]\d{2,3})*[,'\u00a0\u202f]\d{3}(?:\.\d+)?"),
    ",": re.compile(r"\d{1,3}(?:[.\u00a0\u202f]\d{3})+,\d+|\d{1,3}(?:\.\d{3}){2,}|\d+,\d\d?"),
}
_AMOUNT = re.compile(
    r"\s*(?:[A-Z]{3} ?)?[-\u2212]?[$€£¥]? ?[-\u2212]?"
    r"(?!0\d)\d[\d.,'\u00a0\u202f]*(?:e[-+]?\d+)? ?(?:[%$€£¥]|[A-Z]{3})?\s*"
)
_MAX_NUMBER_CHARACTERS = 20
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"({'|'.join(_MONTHS)})[a-z]*"
_DATES = (
    re.compile(r" (?P<y>\d{4}) (?P<m>\d\d) (?P<d>\d\d)(?= |t\d)"),
    re.compile(rf" (?P<d>\d\d?)(?:st|nd|rd|th)? (?:of )?(?P<m>{_MONTH})(?: (?P<y>\d{{4}}))?(?= )"),
    re.compile(rf" (?P<m>{_MONTH}) (?P<d>\d\d?)(?:st|nd|rd|th)?(?: (?P<y>\d{{4}}))?(?= )"),
)
_TOKEN = re.compile(r"""[^\s"`()\[\]{}<>=;|\\]+""")
_QUOTED = re.compile(r"""(?<!\w)(['"`])([^'"`\n]{3,80})\1""")
_IDENTIFIER = re.compile(r".*(?:\d|\w@\w|\w/\w|\w\.[a-z]{2}).*")
_MAX_PIECES = 16
_QUOTED_CHARACTERS = 80
Date = tuple[str | None, int, int]


class Content:
    """Something that a span was given or made, ready to be searched."""

    def __init__(self, value: Any) -> None:
        self.text = as_text(value)

    @cached_property
    def phrase(self) -> str:
        return phrase(self.text)

    @cached_property
    def numbers(self) -> dict[float, None]:
        """In the order in which they stand. JSON is taken apart first, since its commas group no digits."""
        text = "\n".join(as_text(value) for _, value in fields(self.text))
        return {
            -number if sign else number: None
            for sign, digits in _NUMBER.findall(text)
            if len(digits) <= 10 * _MAX_NUMBER_CHARACTERS
            for number in _readings(digits)
        }

    @cached_property
    def dates(self) -> list[Date]:
        return [_date(found) for pattern in _DATES for found in pattern.finditer(self.phrase)]


def _readings(digits: str) -> Iterator[float]:
    if _GROUPED["."].fullmatch(digits):
        yield float(re.sub(r"[^\d.]", "", digits))
    elif _GROUPED[","].fullmatch(digits):
        yield float(re.sub(r"[^\d,]", "", digits).replace(",", "."))
        if digits.replace(",", "").isdecimal():  # Or two items of a list.
            yield from map(float, digits.split(","))
    else:
        yield from (float(item) for item in re.split(r"[,'\u00a0\u202f]", digits) if item.count(".") < 2)


def _date(found: re.Match[str]) -> Date:
    month = found["m"]
    return found["y"], int(month) if month.isdecimal() else _MONTHS.index(month[:3]) + 1, int(found["d"])


@dataclass(frozen=True, slots=True)
class Needle:
    text: str
    phrase: str
    strength: int
    number: float | None = None
    date: Date | None = None

    def is_in(self, content: Content) -> bool:
        if self.number is not None:
            # A long run of digits is an id, and may have a prefix elsewhere.
            return self.number in content.numbers or (
                self.text.isdecimal() and len(self.text) > 4 and self.phrase in content.phrase
            )
        if self.phrase in content.phrase:
            return bool(self.phrase.strip())
        return self.date is not None and any(
            date[1:] == self.date[1:] and (date[0] == self.date[0] or None in (date[0], self.date[0]))
            for date in content.dates
        )

    @property
    def quoted(self) -> str:
        text = " ".join(self.text[: 2 * _QUOTED_CHARACTERS].split())
        text = text if len(text) <= _QUOTED_CHARACTERS else text[: _QUOTED_CHARACTERS - 1] + "…"
        return text if self.number is not None else f"'{text}'"

    @property
    def is_prose(self) -> bool:
        return self.number is None and self.date is None and " " in self.text.strip()

    @property
    def is_round(self) -> bool:
        """A number such as anyone might choose, for a limit or a page's size."""
        return self.number is not None and len(f"{abs(self.number):.6f}".replace(".", "").strip("0")) < 3


def needle_for(value: Any) -> Needle:
    return _needle((f"{value:.15g}" if isinstance(value, float) else as_text(value)).strip())


@lru_cache(maxsize=1024)
def _needle(text: str) -> Needle:
    content = Content(text)
    found = content.phrase.split()
    if (
        len(text) <= _MAX_NUMBER_CHARACTERS
        and _AMOUNT.fullmatch(text)
        and content.numbers
        and len(text.strip("-")) != 16
    ):
        number = next(iter(content.numbers))
        strength = DISTINCTIVE if len(f"{abs(number):.6f}".replace(".", "").strip("0")) >= 3 else PLAIN
        is_common = number.is_integer() and -1 <= number <= _LARGEST_COMMON_INTEGER
        return Needle(text, content.phrase, COMMON if is_common else strength, number)
    if len(found) <= 4 and content.dates:
        return Needle(text, content.phrase, PLAIN, date=content.dates[0])
    if all(word in _COMMON_WORDS or len(word) < 2 for word in found) and not (
        len(found) > 1 and any(map(str.isdecimal, found))
    ):
        return Needle(text, content.phrase, COMMON)
    is_address = " " not in text and len(found) > 1 and len(text) >= 10
    return Needle(text, content.phrase, DISTINCTIVE if is_address or is_distinctive(found) else PLAIN)


def number_in(value: Any) -> float | None:
    """The number that a field is, in whatever spelling."""
    return needle_for(value).number if len(str(value)) <= _MAX_NUMBER_CHARACTERS else None


def needles_in(value: Any, limit: int = _MAX_PIECES) -> list[tuple[str, Needle]]:
    """Each field's name and value. A common value is looked for only together with its name."""
    found: dict[Needle, str] = {}
    for name, scalar in fields(value):
        needle = needle_for(scalar)
        if needle.strength == COMMON and name and needle.number is not None:
            needle = Needle(f"{name}={needle.text}", phrase(f"{name} {needle.text}"), COMMON + 1)
        if needle.strength != COMMON:
            found.setdefault(needle, name)
        if len(found) == limit:
            break
    return [(name, needle) for needle, name in found.items()]


def pieces_of(text: str) -> list[Needle]:
    """The numbers, ids, dates and quoted values in a text."""
    text = text[:4000]
    tokens = (token.strip(".,:!?'*#") for token in _TOKEN.findall(text))
    pieces = [needle_for(token) for token in tokens if _IDENTIFIER.fullmatch(token)]
    pieces += [needle_for(quoted) for _, quoted in _QUOTED.findall(text)]
    spelt = [needle_for(found[0]) for pattern in _DATES[1:] for found in pattern.finditer(phrase(text))]
    kept = (piece for piece in pieces if not any(piece.phrase in date.phrase for date in spelt))
    return [piece for piece in dict.fromkeys((*spelt, *kept)) if piece.strength != COMMON][:_MAX_PIECES]


def paraphrased_from(needle: Needle, content: Content) -> Needle | None:
    """The sentence that has most of the needle's words, if it has nearly all."""

    def stems(words: str) -> set[str]:
        return {word[:5] for word in words.split() if len(word) > 2 and word not in _COMMON_WORDS}

    wanted = stems(needle.phrase)
    if len(wanted) < 2 or len(wanted & stems(content.phrase)) < max(2, 0.6 * len(wanted)):
        return None
    sentences = (piece for _, value in fields(content.text) for piece in re.split(r"(?<=[.!?])\s|\n", as_text(value)))
    best = max(sentences, key=lambda sentence: len(wanted & stems(phrase(sentence))), default="")
    return needle_for(best) if len(wanted & stems(phrase(best))) >= max(2, 0.6 * len(wanted)) else None
