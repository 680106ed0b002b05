"""Redacts many texts at once. Arrow's RE2 tells which rules could change which text, and only those are run."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyspan.redaction.secrets import RULES, Rule

_HISTORY_BYTES = 2000
# Each message of a history has this, and no sieve matches across it.
_SEAM = b'"role'


def _sieve(rule: Rule) -> str:
    """An RE2 pattern that is found wherever the rule would change the text. Common hints get some of their context."""
    hints = "|".join(map(re.escape, rule.hints))
    match rule.hints:
        case ("://",):
            return r'://[^\s/"]*@'
        case ("sk-",):
            return r"(?:^|[^a-z0-9]|\\[nrt])sk-"
        case ("password is",):
            return "password is:? +[a-z]*[^a-z ]"
        case ("akia", "asia"):
            return r"(?-i:A[KS]IA[A-Z0-9]{4})"
        case ("key", "token", *_):
            return rf"""(?:{hints})[a-z]*(?:\\*["'])?[ \t]*[:=]"""
    return hints


_SIEVES = [f"(?i:{_sieve(rule)})" for rule in RULES]
_ANY_SIEVE = "|".join(dict.fromkeys(_SIEVES))


def redact_texts(texts: Sequence[str]) -> dict[str, str]:
    """What becomes of those that redaction changes."""
    return {texts[place]: text for place, text in _changes(pa.array(texts, pa.large_binary())).items()}


def redact_column(texts: pa.Array) -> pa.Array:
    changes = _changes(texts.cast(pa.binary()))
    return _replaced(texts, changes) if changes else texts


def _changes(texts: pa.Array) -> dict[int, str]:
    """The new text for each place where there is one."""
    rests, beginnings = _split_histories(texts)
    rules = _possible_rules(_replaced(texts, rests) if rests else texts)
    for place, beginning in beginnings.items():
        if beginning in rules:
            rules[place] = rules[beginning] | rules.get(place, set())
    changes = {}
    results: dict[str, str] = {}
    for place, numbers in rules.items():
        if (text := texts[place].as_py().decode()) not in results:
            results[text] = text
            for number in sorted(numbers):
                results[text] = RULES[number].apply(results[text])
        if results[text] != text:
            changes[place] = results[text]
    return changes


def _split_histories(texts: pa.Array) -> tuple[dict[int, bytes], dict[int, int]]:
    """A prompt is an earlier one and a little more, so only that little needs sifting.

    Returns by place the rest of each such text, and the place of the one that it begins like, in order of growth.
    """
    places = np.flatnonzero(pc.binary_length(texts).to_numpy(zero_copy_only=False) > _HISTORY_BYTES)
    rests, beginnings = {}, {}
    # A history that ends sorts after one that goes on, as "]" does after ",".
    ordered = sorted(((texts[place].as_py(), place) for place in places.tolist()), reverse=True)
    for (earlier, beginning), (later, place) in pairwise(ordered):
        if (cut := earlier.rfind(_SEAM)) > 0 and later.startswith(memoryview(earlier)[: cut + len(_SEAM)]):
            rests[place], beginnings[place] = later[cut:], beginning
    return rests, beginnings


def _possible_rules(texts: pa.Array) -> dict[int, set[int]]:
    rules: dict[int, set[int]] = {}
    if len(places := _matching(texts, _ANY_SIEVE)):
        suspects = texts.take(places)
        for number, pattern in enumerate(_SIEVES):
            for place in places[_matching(suspects, pattern)].tolist():
                rules.setdefault(place, set()).add(number)
    return rules


def _matching(texts: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.indices_nonzero(pc.match_substring_regex(texts, pattern)))


def _replaced(texts: pa.Array, new: dict[int, str] | dict[int, bytes]) -> pa.Array:
    mask = np.zeros(len(texts), bool)
    mask[list(new)] = True
    return pc.replace_with_mask(texts, mask, pa.array([new[place] for place in sorted(new)], texts.type))
