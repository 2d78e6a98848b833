"""Adds up the tokens and the cost of a trial's model calls."""

from collections.abc import Sequence

from msgspec.structs import astuple, replace

from relevo.cases.model import Suite
from relevo.pricing import Prices
from relevo.runs.model import Trial
from relevo.stats.sums import total
from relevo_proxy.dialects.neutral import Tokens, Usage


def with_costs(
    trial: Trial,
    usages: Sequence[Usage | None],
    provider: str,
    model: str,
    suite: Suite,
    prices: Prices,
) -> Trial:
    """Fill in a trial's tokens and costs. They stay unknown if any call's usage is unknown.

    Each call is priced alone, since a rate can depend on the length of the request.
    """
    known = [usage for usage in usages if usage is not None]
    if not known or len(known) < len(usages):
        return trial

    def at_cache_rate(rate: float | None) -> float | None:
        if rate is None:
            return None
        return total(prices.cost_at_cache_rate(provider, model, usage, rate) for usage in known)

    return replace(
        trial,
        tokens=Tokens(*map(sum, zip(*(astuple(usage.tokens) for usage in known), strict=True))),
        cost_usd=total(prices.cost(provider, model, usage) for usage in known),
        cold_cost_usd=at_cache_rate(0.0),
        production_cost_usd=at_cache_rate(
            suite.production.cache_rate if suite.production else None
        ),
    )
