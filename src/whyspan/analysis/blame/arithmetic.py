"""Recognises a number that was computed from others."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

# Each further number makes a chance fit likelier.
_MAX_NUMBERS = 24
_MAX_TERMS_SEARCHED = 10
_SCALES = (100, 1000, 1_000_000)


class Formula(NamedTuple):
    operands: tuple[float, ...]
    text: str


def formula_for(result: float, numbers: Sequence[float], series: Sequence[Sequence[float]] = ()) -> Formula | None:
    """`series` are numbers that belong together, such as one field of many results, and may have been totalled."""
    spelt = f"{abs(result):.6f}".rstrip("0")
    decimals, digits = len(spelt.partition(".")[2]), len(spelt.replace(".", "").strip("0"))
    # A result may have been rounded only if it is precise enough for the fit to mean something.
    tolerance = 0.5 * 10.0**-decimals if digits >= 4 or (decimals and digits >= 3) else 0
    near = [number for number in dict.fromkeys(numbers) if number not in (0, 1, result)][-_MAX_NUMBERS:]
    for value, formula in _candidates(near, series, few=digits >= 3 or len(near) <= 4):
        if math.isclose(value, result, rel_tol=1e-9, abs_tol=tolerance):
            return Formula(formula.operands, formula.text.format(*(f"{operand:.15g}" for operand in formula.operands)))
    return None


def _candidates(
    numbers: list[float], series: Sequence[Sequence[float]], *, few: bool
) -> Iterator[tuple[float, Formula]]:
    for a in numbers:
        yield a, Formula((a,), "{}, rounded")
        yield -a, Formula((a,), "{}, negated")
        for scale in _SCALES if abs(a) > 10 or not a.is_integer() else ():
            yield a * scale, Formula((a,), f"{{}} × {scale}")  # noqa: RUF001
            yield a / scale, Formula((a,), f"{{}} ÷ {scale}")
    for terms in series:
        if len(terms) > 1:
            yield sum(terms), Formula(tuple(terms), f"the sum of {len(terms)} numbers")
            yield sum(terms) / len(terms), Formula(tuple(terms), f"the mean of {len(terms)} numbers")
    if not few:
        return
    for pair in combinations(numbers, 2):
        yield pair[0] * pair[1], Formula(pair, "{} × {}")  # noqa: RUF001
        yield pair[0] + pair[1], Formula(pair, "{} + {}")
        for a, b in (pair, pair[::-1]):
            yield a - b, Formula((a, b), "{} - {}")
            yield a / b, Formula((a, b), "{} ÷ {}")
            if 0 < b < 100:
                share = b if b < 1 else b / 100
                yield a * (1 + share), Formula((a, b), "{} raised by the rate {}")
                yield a * (1 - share), Formula((a, b), "{} lowered by the rate {}")
    if len(numbers) <= _MAX_TERMS_SEARCHED:
        for triple in combinations(numbers, 3):
            yield sum(triple), Formula(triple, "{} + {} + {}")
            yield math.prod(triple), Formula(triple, "{} × {} × {}")  # noqa: RUF001
