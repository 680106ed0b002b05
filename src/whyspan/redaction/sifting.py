"""Redacts many texts at once. RE2 tells which rules could change which text, and only those are run."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise

from whyspan.redaction.secrets import RULES, apply_rules
from whyspan.redaction.sieves import possible_rules

_HISTORY_BYTES = 2000
# Each message of a history has this.
_SEAM = b'"role'
# A secret and its name may lie on either side of the seam.
_OVERLAP_BYTES = 400


def redact_texts(texts: Sequence[str]) -> dict[str, str]:
    """What becomes of those that redaction changes."""
    return {texts[place]: text for place, text in redact_encoded(list(map(str.encode, texts))).items()}


def redact_encoded(texts: Sequence[bytes]) -> dict[int, str]:
    """The new text for each place where there is one."""
    rests, beginnings = _split_histories(texts)
    sifted = list(map(rests.get, range(len(texts)), texts))
    rules = possible_rules(sifted)
    redacted = cache(apply_rules)
    changes = {}
    for place, numbers in rules.items():
        text = sifted[place].decode(errors="ignore" if place in rests else "strict")
        if (new := redacted(frozenset(RULES[number] for number in numbers), text)) != text:
            changes[place] = new
    # Only a history that has a secret somewhere is read whole.
    for place, beginning in beginnings.items():
        if place in changes or beginning in changes:
            rules[place] = rules.get(place, set()) | rules.get(beginning, set())
            changes[place] = redacted(frozenset(RULES[number] for number in rules[place]), texts[place].decode())
    return {place: new for place, new in changes.items() if place not in rests or new.encode() != texts[place]}


def _split_histories(texts: Sequence[bytes]) -> tuple[dict[int, bytes], dict[int, int]]:
    """A prompt is an earlier one and a little more, so only that little needs sifting.

    Returns by place the rest of each such text, and the place of the one that it begins like, in order of growth.
    """
    rests, beginnings = {}, {}
    # A history that ends sorts after one that goes on, as "]" does after ",".
    ordered = sorted(((text, place) for place, text in enumerate(texts) if len(text) > _HISTORY_BYTES), reverse=True)
    for (earlier, beginning), (later, place) in pairwise(ordered):
        if (cut := earlier.rfind(_SEAM)) > 0 and later.startswith(memoryview(earlier)[: cut + len(_SEAM)]):
            rests[place], beginnings[place] = later[max(0, cut - _OVERLAP_BYTES) :], beginning
    return rests, beginnings
