"""Estimates a model call's cost from the price list that genai-prices ships. Nothing is fetched."""

import warnings
from datetime import UTC, datetime
from functools import lru_cache
from math import isclose
from operator import mul

from whyspan.dialects.step import ESTIMATED, Step

# A look-up takes half a millisecond, so it is done once for a model and a day, unless a prompt is in a dearer tier.
_TIERS = (10_000_000, 199_000, 127_000, 31_000)
_PROBE = 1000
_DAY_NS = 86_400 * 10**9
_LOCAL_PROVIDERS = ("ollama", "vllm", "lmstudio")
Tokens = tuple[int, int, int, int]
"""Fresh input, cache reads, cache writes, output."""


def estimate_cost(step: Step) -> None:
    if (
        not step.model
        or (step.input_tokens is None and step.output_tokens is None)
        or step.provider in _LOCAL_PROVIDERS
    ):
        return
    given, read, written = step.input_tokens or 0, step.cache_read_tokens or 0, step.cache_write_tokens or 0
    fresh = given if step.cache_counted_apart or read + written > given else given - read - written
    tokens = (fresh, read, written, step.output_tokens or 0)
    listing = (step.model, step.provider, step.span.start_ns // _DAY_NS)
    if linear := _linear_rates(*listing):
        rates, up_to = linear
        cost = sum(map(mul, rates, tokens)) if sum(tokens[:3]) <= up_to else _price(*listing, tokens)
        if cost is not None:
            step.cost, step.cost_source = cost, ESTIMATED


@lru_cache(maxsize=4096)
def _linear_rates(model: str, provider: str | None, day: int) -> tuple[list[float], int] | None:
    """The price of one token of each sort, and the size of prompt up to which that holds."""
    rates = []
    for probe in ((_PROBE, 0, 0, 0), (0, _PROBE, 0, 0), (0, 0, _PROBE, 0), (0, 0, 0, _PROBE)):
        if (price := _price(model, provider, day, probe)) is None:
            return None
        rates.append(price / _PROBE)
    holds = (size for size in _TIERS if isclose(_price(model, provider, day, (size, 0, 0, 0)) or 0, rates[0] * size))
    return rates, next(holds, _PROBE)


def _price(model: str, provider: str | None, day: int, tokens: Tokens) -> float | None:
    from genai_prices import Usage, calc_price  # It takes a third of a second to load.

    fresh, read, written, output = tokens
    usage = Usage(
        input_tokens=fresh + read + written, cache_read_tokens=read, cache_write_tokens=written, output_tokens=output
    )
    noon = datetime.fromtimestamp(day * 86_400 + 43_200, UTC)
    bare = model.partition("[")[0].rpartition("/")[2]
    for name, seller in dict.fromkeys(((model, provider), (bare, provider), (bare, None))):
        try:
            with warnings.catch_warnings(action="ignore"):
                return float(calc_price(usage, name, provider_id=seller, genai_request_timestamp=noon).total_price)
        except (LookupError, ValueError):
            continue
    return None
