"""What a candidate would change at each call site, in money and time."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import asdict, replace

from relevo.compare.model import Group, Site
from relevo.compare.pairs import Pair
from relevo.compare.scores import Population
from relevo.compare.sides import monthly_calls
from relevo.runs.model import Run
from relevo.stats.clusters import Floats
from relevo.stats.estimate import Estimate
from relevo.stats.intervals import relative_change


def with_amounts(
    groups: Sequence[Group],
    run: Run,
    pair: Pair,
    population: Population,
    suites: Mapping[str, Population],
) -> tuple[Site, ...]:
    """Add to each site's verdict its cost, latency and monthly saving."""
    if not groups:
        return ()
    a_month = np.zeros(len(run.cases))
    for name, calls in monthly_calls(run, suites).items():
        a_month += calls * suites[name].weight / suites[name].weight.sum()
    site_of = np.array([case.site or "" for case in run.cases])
    costs = pair.baseline.fair_cost, pair.candidate.fair_cost
    sites = []
    for group in groups:
        inside = site_of == group.name
        own = replace(population, weight=population.weight * inside)
        was, cost, cost_change = _compare(own, *costs)
        took, latency, latency_change = _compare(own, pair.baseline.latency, pair.candidate.latency)
        calls = float(a_month[inside].sum())
        saving = cost_change.times(-was * calls) if cost_change and was and calls else None
        site = Site(
            **asdict(group),
            baseline_cost_usd=was,
            cost_usd=cost,
            cost_change=cost_change,
            baseline_latency_s=took,
            latency_s=latency,
            latency_change=latency_change,
            monthly_saving_usd=saving,
        )
        sites.append(site)
    return tuple(sites)


def _compare(
    population: Population, before: Floats, after: Floats
) -> tuple[float | None, float | None, Estimate | None]:
    """Return each side's mean where both are known, and the relative change."""
    first, second = population.paired(before, after)
    if not len(first.value):
        return None, None, None
    return float(first.mean()[0]), float(second.mean()[0]), relative_change(first, second)
