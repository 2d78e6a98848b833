"""Usage: python -m benchmarks.coverage [--quick] [--seed N]. Exits with 1 if a target is missed."""

import argparse
import sys

import numpy as np

from benchmarks.coverage import studies
from benchmarks.coverage.worlds import Cell, main_grid, other_shapes, whole_breaks
from benchmarks.harness import print_table


def grid(title: str, cells: list[Cell], runs: int, rng: np.random.Generator) -> bool:
    found = [studies.measure(cell, runs, rng) for cell in cells]
    print(f"{title}: {len(cells)} cells of at least {runs:,} runs\n")
    rows, met = [], True
    for name in found[0]:
        results = [one[name] for one in found]
        coverage = np.array([one.coverage for one in results])
        false_safe = max((one.false_safe or 0 for one in results), default=0)
        zero = sum(one.narrowest < 1e-12 for one in results)
        rows.append(
            (
                name,
                f"{coverage.min():.1%}",
                f"{np.median(coverage):.1%}",
                int((coverage < 0.93).sum()),
                "" if name == studies.PASS_RATE else f"{false_safe:.1%}",
                zero,
            )
        )
        if name.startswith("Relevo"):
            met &= coverage.min() >= 0.93 and false_safe <= 0.05 and not zero
            for cell, result in zip(cells, results, strict=True):
                if result.coverage < 0.93 or (result.false_safe or 0) > 0.05:
                    print(f"Missed: {name}, {cell}, {result}", file=sys.stderr)
    header = ("Interval", "Worst coverage", "Median", "Cells under 93%", "Worst false `safe`")
    print_table((*header, "Cells with zero width"), rows)
    return met


def exact(step: int) -> bool:
    sizes = [*range(5, 200), *range(200, 1001, 25)][::step]
    worst, cases = min((studies.exact_coverage(cases), cases) for cases in sizes)
    print(f"Least exact coverage of one pass rate: {worst:.2%}, on {cases} independent cases\n")
    return worst >= 0.93


def widths() -> bool:
    ratios = {cases: studies.width_ratios(cases) for cases in (200, 400, 1000)}
    print("Greatest width over the paired t interval's, from 20 disagreements to 90 points\n")
    rows = [(cases, *(f"{r:.3f}" for r in found.values())) for cases, found in ratios.items()]
    print_table(("Cases", *ratios[200]), rows)
    return all(found["Relevo"] <= 1.1 for found in ratios.values())


def costs(runs: int, rng: np.random.Generator) -> bool:
    rows, met = [], True
    for cases, clusters, weights in (
        (50, 50, "equal"),
        (50, 50, "lognormal"),
        (50, 10, "strata"),
        (200, 200, "equal"),
        (200, 40, "lognormal"),
    ):
        for sigma in (0.5, 1.0, 1.5, 2.0):
            cell = Cell(cases, clusters, 1, "none", weights, 0.5 * (clusters < cases))
            found = studies.cost_coverage(cell, sigma, runs, rng)
            rows.append((cases, clusters, weights, sigma, *(f"{x:.1%}" for x in found.values())))
            met &= min(found["mean"], found["difference"]) >= 0.9
    print("Coverage on lognormal costs\n")
    print_table(("Cases", "Clusters", "Weights", "σ", "Clustered t", "Mean", "Difference"), rows)
    return met


def judges(runs: int, rng: np.random.Generator) -> bool:
    kinds = {"Passes half of all bad answers": (0.5, 0.5), "Favours the candidate": (0.2, 0.6)}
    found = {name: studies.judge_coverage(kind, runs, rng) for name, kind in kinds.items()}
    print("Coverage with a biased judge and 100 labels\n")
    rows = [(name, *(f"{x:.1%}" for x in pair)) for name, pair in found.items()]
    print_table(("Judge", "Uncorrected", "Corrected"), rows)
    return all(corrected >= 0.93 for _, corrected in found.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a sample of the cells")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    step, runs = (13, 500) if options.quick else (1, 1000)
    met = [
        grid("Main grid", main_grid()[::step], runs, rng),
        grid("Other shapes", other_shapes(rng, 400 // step), runs, rng),
        grid("A few conversations break whole", whole_breaks(), runs, rng),
        exact(step),
        widths(),
        costs(4 * runs, rng),
        judges(runs, rng),
    ]
    sys.exit(not all(met))


main()
