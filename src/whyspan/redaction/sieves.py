"""Tells by RE2 which rules could change which text."""

import os
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyspan.redaction.secrets import RULES

_SIEVES = [f"(?i:{rule.sieve})" for rule in RULES]
# Between two texts. It ends a word, as the end of a text does, and no sieve reads on past it.
_BORDER = b"\f{"
_AUTOMATON_BYTES = 32 << 20
# Below this, running the rules costs less than compiling another pattern.
_FEW_BYTES = 30_000


class _Compiled(NamedTuple):
    any_sieve: Any
    each_sieve: Any


def possible_rules(texts: Sequence[bytes]) -> dict[int, set[int]]:
    """The rules' numbers, by the place of each text that has any."""
    # A forked child compiles its own, as a thread that it lacks may have held their locks.
    compiled = _compiled(os.getpid())
    return _by_search(texts, compiled) if compiled else _by_halving(pa.array(texts, pa.large_binary()))


@cache
def _compiled(_process: int) -> _Compiled | None:
    """RE2 builds its automaton as it reads, at ten times the cost of the reading. Arrow's begins anew in each call."""
    try:
        import re2
    except ImportError:  # The SDK comes without it, and some platforms have no build.
        return None
    options = re2.Options()
    options.encoding, options.never_capture, options.log_errors = re2.Options.Encoding.LATIN1, True, False
    options.max_mem = _AUTOMATON_BYTES
    each = re2.Set.SearchSet(options)
    for sieve in [*_SIEVES, ""]:
        each.Add(sieve.encode())
    each.Compile()
    re2.purge()
    return _Compiled(re2.compile("|".join(_SIEVES).encode(), options), each)


def _by_search(texts: Sequence[bytes], compiled: _Compiled) -> dict[int, set[int]]:
    """All as one text, since a call costs more than a short text does, and lets another thread in."""
    whole = memoryview(_BORDER.join(texts))
    ends = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + len(_BORDER))
    rules, start = {}, 0
    while start < len(whole) and (found := compiled.any_sieve.search(whole[start:])):
        # A match that begins in the border may be the next text's.
        place = bisect_right(ends, start + found.start() + len(_BORDER))
        # The empty sieve matches any text, so no answer means that RE2 gave up.
        numbers = compiled.each_sieve.Match(texts[place]) or range(len(RULES))
        if possible := set(numbers) - {len(RULES)}:
            rules[place] = possible
        start = int(ends[place])
    return rules


def _by_halving(texts: pa.Array) -> dict[int, set[int]]:
    rules: dict[int, set[int]] = {}
    pending = [(texts, np.arange(len(texts)), range(len(RULES)))]
    while pending:
        suspects, places, numbers = pending.pop()
        found = _matching(suspects, "|".join(_SIEVES[number] for number in numbers))
        suspects, places = suspects.take(found), places[found]
        if len(numbers) == 1 or suspects.nbytes < _FEW_BYTES:
            for place in places.tolist():
                rules.setdefault(place, set()).update(numbers)
        else:
            # The first rule lets most through. Half of the others can usually be ruled out at once.
            middle = 1 if len(numbers) == len(RULES) else len(numbers) // 2
            pending += [(suspects, places, part) for part in (numbers[:middle], numbers[middle:])]
    return rules


def _matching(texts: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.indices_nonzero(pc.match_substring_regex(texts, pattern)))
