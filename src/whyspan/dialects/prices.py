"""Estimates a model call's cost with genai-prices, from the list that it ships. Nothing is fetched."""

import re
import warnings
from bisect import bisect_left
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from itertools import product
from operator import attrgetter, mul
from typing import TYPE_CHECKING, Any

from whyspan.dialects.step import ESTIMATED, Step

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

PRICED_BY = (
    *("model", "requested_model", "provider", "host", "input_tokens", "output_tokens"),
    *("cache_read_tokens", "cache_write_tokens", "cache_counted_apart"),
)
_priced_by = attrgetter(*PRICED_BY)
_MINUTE_NS = 60 * 10**9
_SELF_HOSTED = re.compile(r"ollama|vllm|lm[ _-]?studio|llama[._-]?cpp", re.I)
_ROUTE = re.compile(r"[^/:]*(?=[/:])")
_OLLAMA_PORT = ":11434"
Tokens = tuple[int, int, int, int]
"""Fresh input, cache reads, cache writes, output."""


class _Tariff:
    """The library takes half a millisecond a call. Within a tier its price is a fee and four rates, learnt once."""

    def __init__(self, prices: "ModelPrice") -> None:
        self._prices = prices
        self._starts = sorted({tier.start for price in vars(prices).values() for tier in getattr(price, "tiers", ())})
        self._tiers: dict[int, tuple[float, list[float]]] = {}

    def cost(self, tokens: Tokens) -> float:
        if (tier := bisect_left(self._starts, sum(tokens[:3]))) not in self._tiers:
            self._tiers[tier] = self._learn(self._starts[tier - 1] + 1 if tier else 0)
        fee, rates = self._tiers[tier]
        return fee + sum(map(mul, rates, tokens))

    def _learn(self, least: int) -> tuple[float, list[float]]:
        base = self._ask((least, 0, 0, 0))
        one_more = ((least + 1, 0, 0, 0), (least, 1, 0, 0), (least, 0, 1, 0), (least, 0, 0, 1))
        rates = [self._ask(tokens) - base for tokens in one_more]
        return float(base - least * rates[0]), list(map(float, rates))

    def _ask(self, tokens: Tokens) -> Decimal:
        from genai_prices import Usage

        _, read, written, output = tokens
        usage = Usage(
            input_tokens=sum(tokens[:3]), cache_read_tokens=read, cache_write_tokens=written, output_tokens=output
        )
        with warnings.catch_warnings(action="ignore"):
            return self._prices.calc_price(usage)["total_price"]


_tariffs: dict[int, _Tariff] = {}


def estimate_cost(step: Step) -> None:
    if step.model and (cost := price(step.span.start_ns, *_priced_by(step))) is not None:
        step.cost, step.cost_source = cost, ESTIMATED


def price(
    start_ns: int,
    model: str,
    requested: str | None,
    provider: str | None,
    host: str | None,
    given: int | None,
    output: int | None,
    read: int | None,
    written: int | None,
    apart: bool,
) -> float | None:
    """After the time come the fields in PRICED_BY."""
    if (given is None and output is None) or _is_self_hosted(provider, host, model, requested):
        return None
    given, read, written = given or 0, read or 0, written or 0
    fresh = given if apart or read + written > given else given - read - written
    try:
        tariff = _tariff(model, provider, host, start_ns // _MINUTE_NS)
        return tariff.cost((fresh, read, written, output or 0)) if tariff else None
    except ValueError:  # The model is not priced by these tokens alone.
        return None


@lru_cache(maxsize=4096)
def _is_self_hosted(provider: str | None, host: str | None, *models: str | None) -> bool:
    """A router writes the provider before the model's name, as in `ollama_chat/mistral`."""
    routes = (found[0] for model in models if model and (found := _ROUTE.match(model)))
    return any(map(_SELF_HOSTED.search, (provider or "", *routes))) or (host or "").endswith(_OLLAMA_PORT)


@lru_cache(maxsize=4096)
def _tariff(model: str, provider: str | None, host: str | None, minute: int) -> _Tariff | None:
    """Prices change on a date, and some with the hour of the day."""
    if not (listing := _listing(model, provider, host)):
        return None
    prices = listing.get_prices(datetime.fromtimestamp(minute * 60, UTC))
    if id(prices) not in _tariffs:
        _tariffs[id(prices)] = _Tariff(prices)
    return _tariffs[id(prices)]


@lru_cache(maxsize=4096)
def _listing(model: str, provider: str | None, host: str | None) -> "ModelInfo | None":
    """The host comes first: instrumentation names the provider after the client, which many providers accept."""
    from genai_prices import Usage, calc_price  # It takes a third of a second to load.

    bare = model.partition("[")[0].rpartition("/")[2]
    sellers: list[dict[str, Any]] = [{"provider_api_url": f"https://{host.partition(':')[0]}"}] if host else []
    sellers += [{"provider_id": provider}] if provider else []
    for seller, name in (*product(sellers, (model, bare)), ({}, bare)):
        with suppress(LookupError, ValueError), warnings.catch_warnings(action="ignore"):
            return calc_price(Usage(), name, **seller).model
    return None
