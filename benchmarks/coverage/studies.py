"""Each question that the simulation answers. The tests run these too, on a few cells."""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr

from benchmarks.coverage import methods
from benchmarks.coverage.worlds import MARGIN, Cell, Design, design, draw
from relevo.stats.agreement import judge_bias
from relevo.stats.clusters import Clusters
from relevo.stats.intervals import DIFFERENCE, add, bounded, unbounded

PASS_RATE = "Relevo, on one pass rate"
_BATCH_CASES = 100_000


@dataclass(frozen=True)
class Result:
    coverage: float
    false_safe: float | None
    """None unless the truth is at the margin or beyond it."""
    narrowest: float


def simulate(cell: Cell, plan: Design, runs: int, rng: np.random.Generator) -> dict[str, Result]:
    ends: dict[str, list[np.ndarray]] = {}
    batch = max(_BATCH_CASES // cell.cases, 1)
    for start in range(0, runs, batch):
        draws = draw(cell, plan, min(batch, runs - start), rng)
        data = plan.reduce(draws.difference)
        for name, method in methods.METHODS.items():
            ends.setdefault(name, []).append(np.array(method(draws.difference, plan, data)))
        rate = bounded(plan.reduce(draws.baseline))
        ends.setdefault(PASS_RATE, []).append(np.array([rate.low, rate.high]))
    results = {}
    for name, batches in ends.items():
        low, high = np.concatenate(batches, axis=1)
        truth = draws.true_rate if name == PASS_RATE else draws.true_difference
        at_margin = name != PASS_RATE and cell.change.startswith("margin")
        results[name] = Result(
            float(((low <= truth + 1e-12) & (truth - 1e-12 <= high)).mean()),
            float((low > min(truth, -MARGIN * 0.9)).mean()) if at_margin else None,
            float((high - low).min()),
        )
    return results


def measure(cell: Cell, runs: int, rng: np.random.Generator) -> dict[str, Result]:
    """A cell that looks near a target is measured again, on ten times as many fresh runs.

    Otherwise the worst of hundreds of cells would be the one with the worst luck.
    """
    plan = design(cell, rng)
    found = simulate(cell, plan, runs, rng)
    ours = (found["Relevo"], found[PASS_RATE])
    if any(one.coverage < 0.945 or (one.false_safe or 0) > 0.04 for one in ours):
        return simulate(cell, plan, 10 * runs, rng)
    return found


def exact_coverage(cases: int) -> float:
    """The least coverage of a pass rate from 50% to 99% on independent cases, by the binomial.

    It is lowest just outside some interval's end, so only those rates are tried.
    """
    passes = np.arange(cases) < np.arange(cases + 1)[:, None]
    found = bounded(Design(np.ones(cases), np.arange(cases)).reduce(passes))
    rates = np.clip(np.concatenate([found.low - 1e-9, found.high + 1e-9]), 0.5, 0.99)
    below = np.searchsorted(found.high, rates) - 1
    last = np.searchsorted(found.low, rates, "right") - 1
    return float(
        (bdtr(last, cases, rates) - np.where(below < 0, 0, bdtr(below, cases, rates))).min()
    )


def width_ratios(cases: int) -> dict[str, float]:
    """The widest that each interval gets beside the paired t, over tables of 20 or more flips."""
    counts = np.unique(np.geomspace(20, cases - 1, 14).round().astype(int))
    tables = [(int(b), n - int(b)) for n in counts for b in np.linspace(0, n, 21).round()]
    values = np.array([[-1] * b + [1] * c + [0] * (cases - b - c) for b, c in tables], float)
    # Nearer to 100 points, the t interval shrinks to nothing and is no yardstick.
    values = values[np.abs(values.mean(axis=1)) <= 0.9]
    plan = Design(np.ones(cases), np.arange(cases))
    data = plan.reduce(values)
    widths = {name: np.ptp(m(values, plan, data), axis=0) for name, m in methods.METHODS.items()}
    return {name: float((w / widths["Clustered t"]).max()) for name, w in widths.items()}


def cost_coverage(
    cell: Cell, sigma: float, runs: int, rng: np.random.Generator
) -> dict[str, float]:
    """Lognormal costs. The candidate costs 60% as much on average, with noise of its own."""
    plan = design(cell, rng)
    shape = (runs, cell.cases)
    shared = rng.standard_normal((runs, cell.clusters))[:, plan.cluster]
    size = cell.likeness**0.5 * shared + (1 - cell.likeness) ** 0.5 * rng.standard_normal(shape)
    before = np.exp(sigma * size - sigma**2 / 2)
    after = 0.6 * before * rng.lognormal(-(0.3**2) / 2, 0.3, shape)
    own = plan.reduce(before)
    mean = unbounded(own)
    delta = unbounded(plan.reduce(after - before), level=own.mean())
    t = methods.clustered_t(before, plan, own)
    return {
        "t": float(((t[0] <= 1) & (t[1] >= 1)).mean()),
        "mean": float(((mean.low <= 1) & (mean.high >= 1)).mean()),
        "difference": float(((delta.low <= -0.4) & (delta.high >= -0.4)).mean()),
    }


def judge_coverage(
    kindness: tuple[float, float], runs: int, rng: np.random.Generator, labels: int = 100
) -> tuple[float, float]:
    """Coverage without and with the correction, on 1,000 cases where 85% falls to 70%.

    The judge passes the given shares of the baseline's and the candidate's bad answers, and fails
    5% of the good ones. A person grades both answers of `labels / 2` cases.
    """
    plain = corrected = 0
    for _ in range(runs):
        good = rng.random(1000) < np.array([[0.85], [0.70]])
        judged = rng.random(good.shape) < np.where(good, 0.95, np.array(kindness)[:, None])
        truth, seen = (np.diff(grades.astype(float), axis=0)[0] for grades in (good, judged))
        before = bounded(Clusters.of(seen), DIFFERENCE).estimate()
        after = add([(1, before), (1, judge_bias(Clusters.of((truth - seen)[: labels // 2])))])
        plain += before.low <= -0.15 <= before.high
        corrected += after.low <= -0.15 <= after.high
    return plain / runs, corrected / runs
