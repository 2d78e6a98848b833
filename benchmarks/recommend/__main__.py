"""Measures `replay recommend`. Give `errors` or `calls` to run one part; --quick runs fewer."""

import math
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import relevo
from benchmarks.harness import print_table, shared_data
from benchmarks.recommend import app
from benchmarks.recommend.simulation import MARGIN, by_conversation, independent, like, simulate
from relevo.harvest.run import Options, harvest
from relevo.harvest.selection.choose import Wanted
from relevo.project import Project
from relevo.stats.clusters import Clusters
from relevo.stats.decisions import SAFE_ALPHA
from relevo.stats.intervals import DIFFERENCE, bounded
from relevo.stats.student import z_quantile

QUICK = "--quick" in sys.argv
TICKETS = {"labels": 3000, "extract": 3000, "reply": 3000, "agent": 1000}


def errors() -> None:
    """Print how often a model at the margin is chosen, and how often an equally good one is."""
    outcomes = shared_data() / "outcomes"
    mmlu = np.loadtxt(outcomes / "mmlu-pro-outcomes.csv", delimiter=",", skiprows=1, usecols=(1, 2))
    scores = np.loadtxt(
        outcomes / "wildbench-scores.csv", delimiter=",", skiprows=1, usecols=(0, 1)
    )
    gaps = scores[:, 1] - scores[:, 0]
    few_long = [2] * 1000 + [400] * 5
    worlds = {
        "MMLU-Pro, 12,000 calls": (like(mmlu[:, 1] - mmlu[:, 0]), [1] * 12_000),
        "MMLU-Pro, 400 calls": (like(mmlu[:, 1] - mmlu[:, 0]), [1] * 400),
        "WildBench, 5,000 calls": (like(np.abs(gaps) >= 2), [1] * 5000),
        "Models that nearly always agree": (
            lambda mean: independent(0.01 - mean, mean),
            [1] * 5000,
        ),
        "1,000 conversations of 8, each won or lost whole": (
            lambda mean: by_conversation(0.04 - mean, mean),
            [8] * 1000,
        ),
        "5 conversations of 400 among 1,000 of 2, likewise": (
            lambda mean: by_conversation(0.01 - mean, mean),
            few_long,
        ),
    }
    runs = 20 if QUICK else 100
    options = {"runs": runs, "seed": 1, "most_calls": 30_000, "interrupted": 0.1}
    rows = []
    for name, (world, sizes) in worlds.items():
        alone, five = (simulate([world(-MARGIN)] * count, sizes, **options) for count in (1, 5))
        mixed = simulate([*map(world, (-0.2, -0.15, -0.1, -0.1)), world(0)], sizes, **options)
        wrong = (np.mean([one.choice is not None for one in each]) for each in (alone, five))
        right = np.mean([one.choice == 4 for one in mixed])
        cases = np.mean([one.cases[4] for one in mixed])
        rows.append((name, *(f"{share:.1%}" for share in (*wrong, right)), round(cases)))
    print_table(
        ("Traffic", "Wrong, of one", "Wrong, of five", "Equal one chosen", "Its cases"), rows
    )


def calls() -> None:
    """Print the paid calls of a recommendation beside those of fixed-size runs of its power."""
    rows = []
    for noise in (0.0, 0.01):
        differing = 2 * noise * (1 - noise)
        worlds = [independent(differing + 0.3, -0.3)] * 3 + [independent(differing, 0)]
        power = np.mean([one.choice == 3 for one in simulate(worlds, [1] * 3000, runs=300)])
        size = _fixed_size(differing, power)
        paid, right, misses = [], 0, [0.0]
        for seed in range(1 if QUICK else 4):
            with _shop(noise, seed, TICKETS) as (project, models):
                found = relevo.recommend(app.CANDIDATES, **_options(project))
                paid.append(models.calls.total())
                for site in found.sites:
                    model = site.choice.removeprefix("shop:")
                    right += model == app.RIGHT_CHOICES[site.site]
                    truth = app.true_saving(models, site.site, TICKETS[site.site], model)
                    saved = site.saving_per_1000_calls_usd.value * site.calls / 1000
                    misses.append(abs(saved / truth - 1) if truth else 0.0)
        fixed, fixed_right = _fixed_runs(noise, size)
        choices = f"{right} of {len(paid) * len(TICKETS)}"
        ratio = f"{np.mean(paid) / fixed:.2f}"
        rows.append(
            (
                f"{noise:.0%}",
                choices,
                f"{max(misses):.1%}",
                f"{power:.0%}",
                size,
                f"{fixed_right} of {len(TICKETS)}",
                fixed,
                round(np.mean(paid)),
                ratio,
            )
        )
    header = ("Noise", "Right choices", "Saving, most off by", "Power", "Fixed size")
    print_table((*header, "Its right choices", "Its calls", "Recommend's calls", "Ratio"), rows)


def _fixed_size(differing: float, power: float, runs: int = 2000) -> int:
    """Find the cases with which an ordinary run of four candidates calls an equal one safe."""
    random, level = np.random.default_rng(0), SAFE_ALPHA / len(app.CANDIDATES)
    size = math.ceil(z_quantile(level) ** 2 * (1 - MARGIN) / MARGIN)
    while True:
        values = independent(differing, 0)(random, np.empty(runs * size))
        data = Clusters.of(values, group=np.repeat(np.arange(runs), size), groups=runs)
        if np.mean(bounded(data, DIFFERENCE, level).low > -MARGIN) >= power:
            return size
        size = round(size * 1.05)


def _fixed_runs(noise: float, size: int) -> tuple[int, int]:
    """Run all four candidates on so many conversations a site. Count calls, and right choices.

    The size is in conversations, as the verdict on an agent's actions is. With only so many turns,
    that verdict would have less power, and be `inconclusive` even for a perfect model.
    """
    right = 0
    with _shop(noise, 0, dict.fromkeys(TICKETS, size)) as (project, models):
        for site in TICKETS:
            wanted = Wanted(sites=(site,), everything=True)
            harvest(project, Options(suite=site, wanted=wanted, rules_only=True))
            options = _options(project)
            del options["rules_only"]
            found = relevo.replay(app.CANDIDATES, suite=site, **options).candidates
            safe = [one.model for one in found if one.verdict == "safe"]
            right += safe[:1] == [f"shop:{app.RIGHT_CHOICES[site]}"]
        return models.calls.total(), right


def _options(project: Project) -> dict:
    return {"project": project.root, "judge": "shop:judge", "budget": 100, "rules_only": True}


@contextmanager
def _shop(noise: float, seed: int, tickets: dict) -> Iterator[tuple[Project, app.Models]]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CONFIG_HOME"] = folder
        (Path(folder) / "replay.toml").touch()
        with app.serving(Project.find(Path(folder)), app.Models(noise=noise, seed=seed)) as models:
            project = Project.find(Path(folder))
            app.record(project, models, tickets)
            yield project, models


for part in (errors, calls):
    if part.__name__ in sys.argv or not {"errors", "calls"} & set(sys.argv):
        part()
