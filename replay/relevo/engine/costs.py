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
    unseen_input: float = 0,
) -> Trial:
    """Fill in a trial's tokens and costs. They stay unknown if any call's usage is unknown.

    Each call is priced alone, since a rate can depend on the length of the request.
    `unseen_input` is the input tokens that production would add. They count only in the costs
    that predict production, and at the last call's rates.
    """
    known = [usage for usage in usages if usage is not None]
    if not known or len(known) < len(usages):
        return trial

    def at_cache_rate(rate: float | None) -> float | None:
        if rate is None:
            return None
        usd = total(prices.cost_at_cache_rate(provider, model, usage, rate) for usage in known)
        last = known[-1].tokens
        if usd is None or not unseen_input or not last.total_input:
            return usd
        only_input = Usage(
            replace(last, output=0, reasoning=0), service_tier=known[-1].service_tier
        )
        input_usd = prices.cost_at_cache_rate(provider, model, only_input, rate) or 0
        return max(usd + unseen_input * input_usd / last.total_input, 0)

    return replace(
        trial,
        tokens=Tokens(*map(sum, zip(*(astuple(usage.tokens) for usage in known), strict=True))),
        cost_usd=total(prices.cost(provider, model, usage) for usage in known),
        cold_cost_usd=at_cache_rate(0.0),
        production_cost_usd=at_cache_rate(
            suite.production.cache_rate if suite.production else None
        ),
    )
