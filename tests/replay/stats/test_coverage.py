"""A seeded corner of `python -m benchmarks.coverage`."""

import numpy as np
import pytest
from benchmarks.coverage import studies
from benchmarks.coverage.worlds import WHOLE, Cell, Design, design, draw, main_grid, other_shapes

from relevo.stats.classification import classify
from relevo.stats.clusters import Clusters


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def test_coverage_and_false_safes(rng):
    for cell in [*main_grid()[::53], *other_shapes(rng, 10)]:
        found = studies.measure(cell, 500, rng)
        for ours in (found["Relevo"], found[studies.PASS_RATE]):
            assert ours.coverage >= 0.93, cell
            assert (ours.false_safe or 0) <= 0.05, cell
            assert ours.narrowest > 0, cell


def test_the_simulation_catches_the_naive_interval(rng):
    found = studies.measure(Cell(200, 20, 0.95, "margin only", likeness=1.0), 1000, rng)
    assert found["Naive normal"].coverage < 0.7
    assert found["Clustered t"].false_safe > 0.2


@pytest.mark.parametrize("cases", [5, 7, 10, 13, 21, 25, 29, 39, 40, 50, 55, 74, 92, 99, 100, 115])
def test_exact_coverage_of_a_rate_has_no_dip_under_93_percent(cases):
    assert studies.exact_coverage(cases) >= 0.93


def test_turns_that_look_independent_do_not_hide_conversations_that_break_whole(rng):
    found = studies.measure(Cell(1000, 20, 0.8, WHOLE), 500, rng)
    assert found["Clustered t"].false_safe > 0.2
    assert found["Relevo"].false_safe <= 0.05


@pytest.mark.parametrize("share", [0.5, 0.8])
def test_one_conversation_with_most_of_the_weight_does_not_overrule_the_rest(rng, share):
    plan = Design(np.array([share, *[(1 - share) / 99] * 99]), np.arange(100))
    for rate in (0.88, 0.9, 0.92):
        found = studies.simulate(Cell(100, 100, rate, "none"), plan, 1000, rng)
        assert found[studies.PASS_RATE].coverage >= 0.93


def test_the_simulated_truth_is_the_long_run_mean_of_what_the_product_computes(rng):
    for cell in [*other_shapes(rng, 20), Cell(100, 10, 0.8, WHOLE)]:
        plan = design(cell, rng)
        draws = draw(cell, plan, 2000, rng)
        for values, truth in (
            (draws.baseline, draws.true_rate),
            (draws.difference, draws.true_difference),
        ):
            means = plan.reduce(values).mean()
            assert means.mean() == pytest.approx(truth, abs=4.5 * means.std() / 2000**0.5), cell
            assert Clusters.of(values[0], plan.weight, plan.cluster).mean() == pytest.approx(
                means[0]
            )


def test_width_is_near_the_paired_t_intervals():
    assert studies.width_ratios(200)["Relevo"] <= 1.1


@pytest.mark.parametrize("sigma", [1.0, 1.5])
def test_cost_intervals_cover_lognormal_costs(rng, sigma):
    found = studies.cost_coverage(Cell(50, 50, 1, "none"), sigma, 2000, rng)
    assert min(found["mean"], found["difference"]) >= 0.9


def test_labels_mend_a_biased_judges_interval(rng):
    plain, corrected = studies.judge_coverage((0.2, 0.6), 200, rng)
    assert plain < 0.2
    assert corrected >= 0.93


@pytest.mark.parametrize(
    ("shares", "accuracy", "size"),
    [([1, 1], 0.9, 40), ([9, 1], 0.95, 100), ([5, 3, 1, 1], 0.8, 60), ([1] * 10, 0.7, 300)],
)
def test_f1_intervals_cover(rng, shares, accuracy, size):
    def found(size):
        expected = rng.choice(len(shares), size, p=np.divide(shares, sum(shares)))
        given = np.where(rng.random(size) < accuracy, expected, (expected + 1) % len(shares))
        return classify(expected, given, np.ones(size), np.arange(size)).macro_f1

    truth = found(50_000).value
    assert np.mean([(one := found(size)).low <= truth <= one.high for _ in range(200)]) >= 0.93
