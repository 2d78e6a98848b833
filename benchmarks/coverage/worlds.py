"""Imagined suites. Each draws many runs at once, as a row of cases for each run."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import ndtri

from relevo.stats.clusters import Clusters

MARGIN = 0.05
WHOLE = "margin, in whole conversations"
"""Turns differ independently and both ways, but a few conversations break from start to end."""


@dataclass(frozen=True)
class Cell:
    cases: int
    clusters: int
    rate: float
    """The baseline's pass rate."""
    change: str
    weights: str = "equal"
    likeness: float = 0.0
    """The correlation between cases of one conversation."""
    world: str = "copied"
    sizes: str = "even"
    repeats: int = 1

    @property
    def flips(self) -> tuple[float, float]:
        """The shares of cases that the candidate breaks and mends."""
        noise = self.rate * (1 - self.rate)
        return {
            "none": (noise, noise),
            "slight": (0.015, 0.0),
            "margin": (MARGIN + noise / 3, noise / 3),
            "margin only": (MARGIN, 0.0),
            WHOLE: (noise / 3, noise / 3),
            "large": (0.2 + noise / 5, noise / 5),
            "better": (noise / 10, noise),
        }[self.change]


@dataclass(frozen=True)
class Design:
    weight: np.ndarray
    cluster: np.ndarray
    """Ascending."""

    def reduce(self, values: np.ndarray) -> Clusters:
        """What `Clusters.of` gives with a group for each run, without its sort."""
        starts = np.flatnonzero(np.diff(self.cluster, prepend=-1))
        mass = np.add.reduceat(self.weight, starts)
        means = np.add.reduceat(values * self.weight, starts, axis=1) / mass
        runs = len(values)
        group = np.repeat(np.arange(runs), len(starts))
        return Clusters(means.ravel(), np.tile(mass / mass.sum(), runs), group, runs)


@dataclass(frozen=True)
class Draws:
    design: Design
    baseline: np.ndarray
    difference: np.ndarray
    true_rate: float
    true_difference: float


def _shapes(cases: tuple[int, ...], clusters: tuple[int, ...]) -> list[tuple[int, int]]:
    return [(n, c) for n in cases for c in sorted({n, *clusters}) if c <= n]


def main_grid() -> list[Cell]:
    """The cells on which the method was chosen."""
    return [
        Cell(cases, clusters, rate, change, weights, likeness)
        for (cases, clusters), rate, change, weights, likeness in product(
            _shapes((20, 50, 200, 1000), (5, 20, 200)),
            (0.5, 0.8, 0.95, 0.99),
            ("none", "slight", "margin", "margin only"),
            ("equal", "lognormal"),
            (0.0, 0.3, 1.0),
        )
        if clusters < cases or not likeness
    ]


def other_shapes(rng: np.random.Generator, count: int) -> list[Cell]:
    """Random cells of kinds that the main grid lacks."""
    cells = []
    for _ in range(count):
        cases = round(20 * 50 ** rng.random())
        clusters = round(5 * (min(cases, 200) / 5) ** rng.random())
        cells.append(
            Cell(
                cases,
                cases if rng.random() < 0.3 else clusters,
                round(1 - 0.5 * 0.02 ** rng.random(), 3),
                str(rng.choice(["none", "slight", "margin", "margin only", "large", "better"])),
                str(rng.choice(["equal", "strata", "pareto", "heavy are hard"])),
                round(0.9 * rng.random(), 2),
                str(rng.choice(["copied", "latent"])),
                str(rng.choice(["even", "zipf"])),
                int(rng.choice([1, 1, 3])),
            )
        )
    return cells


def whole_breaks() -> list[Cell]:
    """Where a run that misses the broken conversations looks just like one of independent turns."""
    return [
        Cell(cases, clusters, rate, WHOLE)
        for (cases, clusters), rate in product(_shapes((200, 1000), (10, 20, 50)), (0.5, 0.8, 0.95))
        if clusters < cases
    ]


def design(cell: Cell, rng: np.random.Generator) -> Design:
    cluster = np.arange(cell.cases) % cell.clusters
    if cell.sizes == "zipf":
        odds = 1 / np.arange(1, cell.clusters + 1)
        extra = rng.choice(cell.clusters, cell.cases - cell.clusters, p=odds / odds.sum())
        cluster[cell.clusters :] = extra
    cluster.sort()
    strata = np.where(rng.random(cell.clusters) < 0.25, 8.0, 1.0)[cluster]
    weight = {
        "equal": np.ones(cell.cases),
        "lognormal": rng.lognormal(0, 1, cell.cases),
        "pareto": 1 + rng.pareto(1.5, cell.cases),
        "strata": strata,
        "heavy are hard": strata,
    }[cell.weights]
    return Design(weight, cluster)


def draw(cell: Cell, plan: Design, runs: int, rng: np.random.Generator) -> Draws:
    """A case's luck is one number, and thresholds on it say who passes."""
    hardness = np.ones(cell.cases)
    if cell.weights == "heavy are hard":
        hardness = np.where(plan.weight > 1, 1.0, 0.3)
        hardness = np.minimum(hardness / np.average(hardness, weights=plan.weight), 1.15)
    broken, mended = (share * hardness for share in cell.flips)
    failing = (1 - cell.rate) * hardness
    cuts = np.array([broken, broken + failing - mended, broken + failing])

    shape = (runs, cell.cases)
    if cell.world == "latent":
        shared = rng.standard_normal((runs, cell.clusters))[:, plan.cluster]
        luck = cell.likeness**0.5 * shared + (1 - cell.likeness) ** 0.5 * rng.standard_normal(shape)
        cuts = ndtri(np.minimum(cuts, 1))
    else:
        luck = rng.random(shape)
        if cell.likeness:
            shared = rng.random((runs, cell.clusters))[:, plan.cluster]
            luck = np.where(rng.random(shape) < cell.likeness**0.5, shared, luck)
    baseline = ((luck < cuts[0]) | (luck >= cuts[2])).astype(float)
    candidate = (luck >= cuts[1]).astype(float)
    rate = 1 - np.average(failing, weights=plan.weight)
    difference = np.average(mended - broken, weights=plan.weight)
    if cell.change == WHOLE:
        candidate *= (rng.random((runs, cell.clusters)) >= MARGIN / rate)[:, plan.cluster]
        difference = -MARGIN
    if cell.repeats > 1:
        # Each repeat of a pass is lost now and then, on either side.
        kept = 0.98
        baseline, candidate = (
            side * rng.binomial(cell.repeats, kept, shape) / cell.repeats
            for side in (baseline, candidate)
        )
    else:
        kept = 1
    return Draws(plan, baseline, candidate - baseline, kept * rate, kept * difference)
