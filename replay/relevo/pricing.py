"""What a call costs: the user's prices first, then the offline list of genai-prices.

The list's own calculator takes about 100 µs a call in decimals. Here its rates are looked up once
for each model, tier and half hour, and the arithmetic is plain floats.
"""

import re
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from msgspec import Struct, structs

from relevo.project import Price
from relevo_proxy.dialects.neutral import Usage
from relevo_proxy.providers import BUILT_IN, Provider, is_loopback

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

# Listed prices change at midnight UTC, and off-peak hours begin on the hour or the half hour.
_PERIOD_S = 1800


class Rates(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """USD per million tokens, for calls whose whole input is longer than `above` tokens."""

    above: int = 0
    input: float
    cache_read: float
    cache_write: float
    cache_write_long: float
    output: float
    reasoning: float
    per_search: float = 0.0
    per_call: float = 0.0


class Tariff(Struct, frozen=True):
    """One model's prices at one time and service tier."""

    source: str
    """`replay.toml`, or the entry of the price list that the name matched."""
    bands: tuple[Rates, ...]
    """By rising `above`. A long context reprices all of a call's tokens."""

    def rates(self, input_tokens: int) -> Rates:
        for band in reversed(self.bands):
            if input_tokens > band.above:
                return band
        return self.bands[0]

    def cost(self, usage: Usage) -> float:
        tokens = usage.tokens
        rates = self.rates(tokens.total_input)
        long_write = min(usage.cache_write_long, tokens.cache_write)
        reasoning = min(tokens.reasoning, tokens.output)
        per_million = (
            tokens.input * rates.input
            + tokens.cache_read * rates.cache_read
            + (tokens.cache_write - long_write) * rates.cache_write
            + long_write * rates.cache_write_long
            + (tokens.output - reasoning) * rates.output
            + reasoning * rates.reasoning
        )
        return per_million / 1e6 + usage.web_searches * rates.per_search + rates.per_call

    def worst(self, input_tokens: int, output_tokens: int) -> float:
        """The most that so many tokens can cost, whatever their kinds turn out to be."""
        rates = self.rates(input_tokens)
        dearest_input = max(rates.input, rates.cache_write, rates.cache_write_long)
        dearest_output = max(rates.output, rates.reasoning)
        per_million = input_tokens * dearest_input + output_tokens * dearest_output
        return per_million / 1e6 + rates.per_call


class Prices:
    def __init__(self, overrides: Mapping[str, Price], providers: Mapping[str, Provider]) -> None:
        self._overrides = overrides
        self._providers = providers
        self._listed: dict[tuple[str, str], tuple[str, ModelInfo] | None] = {}
        self._tariffs: dict[tuple[str, str, int, str | None, str | None], Tariff | None] = {}

    def cost(
        self, provider: str, model: str, usage: Usage, at: float | None = None
    ) -> float | None:
        """USD, or None for a model that nobody has priced."""
        tariff = self.tariff(provider, model, at, usage.service_tier, usage.speed)
        if usage.reported_cost_usd is not None and (not tariff or tariff.source != "replay.toml"):
            return usage.reported_cost_usd
        return tariff.cost(usage) if tariff else None

    def cost_at_cache_rate(
        self, provider: str, model: str, usage: Usage, rate: float, at: float | None = None
    ) -> float | None:
        """What the call would cost if this share of its input were read from a cache."""
        tokens = usage.tokens
        read = round(tokens.total_input * rate)
        rest = tokens.total_input - read
        # What misses the cache in production is written to it as often as it was here. A repeat,
        # which found all that it marked already cached, would have had to write that part.
        marked = tokens.cache_write + tokens.cache_read
        written = max(0, marked - read) if rate else 0
        moved = structs.replace(
            usage,
            tokens=structs.replace(
                tokens, input=rest - written, cache_read=read, cache_write=written
            ),
        )
        actual = self.cost(provider, model, usage, at)
        if moved.tokens == tokens:
            return actual
        tariff = self.tariff(provider, model, at, usage.service_tier, usage.speed)
        if tariff is None or actual is None:
            return None
        # A host's reported cost can differ from the list, so the list gives only the ratio.
        listed = tariff.cost(usage)
        return tariff.cost(moved) * (actual / listed if listed else 1.0)

    def tariff(
        self,
        provider: str,
        model: str,
        at: float | None = None,
        service_tier: str | None = None,
        speed: str | None = None,
    ) -> Tariff | None:
        period = int((time.time() if at is None else at) // _PERIOD_S)
        key = (provider, model, period, service_tier, speed)
        if key not in self._tariffs:
            self._tariffs[key] = self._override(provider, model) or self._from_list(*key)
        return self._tariffs[key]

    def _override(self, provider: str, model: str) -> Tariff | None:
        name = f"{provider}:{model}"
        patterns = (price for key, price in self._overrides.items() if fnmatchcase(name, key))
        price = self._overrides.get(name) or self._overrides.get(model) or next(patterns, None)
        if price is None:
            return None
        write = price.input if price.cache_write is None else price.cache_write
        rates = Rates(
            input=price.input,
            cache_read=price.input if price.cache_read is None else price.cache_read,
            cache_write=write,
            cache_write_long=write,
            output=price.output,
            reasoning=price.output,
        )
        return Tariff("replay.toml", (rates,))

    def _from_list(
        self, provider: str, model: str, period: int, service_tier: str | None, speed: str | None
    ) -> Tariff | None:
        if (provider, model) not in self._listed:
            self._listed[provider, model] = self._find(provider, model)
        if (found := self._listed[provider, model]) is None:
            return None
        source, entry = found
        context = {
            "service_tier": (service_tier or "").lower(),
            "speed": speed or "",
            "processing": "batch" if service_tier == "batch" else "",
        }
        price = entry.get_prices(datetime.fromtimestamp(period * _PERIOD_S, UTC), context)
        # The list leaves prices out both for free models and for those it cannot price.
        if price.input_mtok is None and not model.endswith(":free"):
            return None
        return Tariff(source, _bands(price))

    def _find(self, provider: str, model: str) -> "tuple[str, ModelInfo] | None":
        url = self._providers[provider].url if provider in self._providers else ""
        if provider not in BUILT_IN and is_loopback(urlsplit(url).hostname or ""):
            return None
        from genai_prices.data import providers

        # A gateway under a built-in provider's name is priced as that provider.
        urls = (url, BUILT_IN[provider].url if provider in BUILT_IN else "")
        by_url = (p for each in urls if each for p in providers if re.match(p.api_pattern, each))
        by_name = (p for p in providers if p.id == provider)
        seller = next(by_url, None) or next(by_name, None)
        if seller is None:
            return None
        entry = seller.find_model(model.removeprefix("models/"), all_providers=providers)
        return (f"genai-prices {seller.id}:{entry.id}", entry) if entry else None


def _bands(price: "ModelPrice") -> tuple[Rates, ...]:
    from genai_prices.types import TieredPrices

    def band(above: int) -> Rates:
        def rate(name: str, otherwise: float = 0.0) -> float:
            value = getattr(price, name)
            if isinstance(value, TieredPrices):
                reached = [tier.price for tier in value.tiers if tier.start <= above]
                value = reached[-1] if reached else value.base
            return otherwise if value is None else float(value)

        write = rate("cache_write_mtok", rate("input_mtok"))
        return Rates(
            above=above,
            input=rate("input_mtok"),
            cache_read=rate("cache_read_mtok", rate("input_mtok")),
            cache_write=write,
            cache_write_long=rate("cache_write_1h_mtok", write),
            output=rate("output_mtok"),
            reasoning=rate("output_reasoning_mtok", rate("output_mtok")),
            per_search=rate("web_searches_kcount") / 1000,
            per_call=rate("requests_kcount") / 1000,
        )

    tiered = (value for value in vars(price).values() if isinstance(value, TieredPrices))
    starts = {0, *(tier.start for value in tiered for tier in value.tiers)}
    return tuple(band(start) for start in sorted(starts))
