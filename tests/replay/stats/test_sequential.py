import math

import numpy as np
import pytest

from relevo.stats.sequential import (
    Tally,
    draws_needed,
    is_above,
    is_below,
    log_wealth,
    lower_bound,
    upper_bound,
)


@pytest.mark.parametrize("wins", [0.0, 0.05, 0.3])
def test_the_chance_of_ever_passing_at_the_margin_is_under_the_level(wins):
    # This follows every possible path of 120 draws, so nothing is simulated.
    margin, alpha = 0.15, 0.05
    losses = wins + margin
    paths, passed = {(0, 0): 1.0}, 0.0
    for size in range(1, 121):
        following = {}
        for (lost, won), chance in paths.items():
            for key, step in (
                ((lost + 1, won), losses),
                ((lost, won + 1), wins),
                ((lost, won), 1 - losses - wins),
            ):
                following[key] = following.get(key, 0) + chance * step
        paths = {}
        for (lost, won), chance in following.items():
            tally = Tally(np.array([-1.0, 0, 1]), np.array([lost, size - lost - won, won], float))
            if 0 < chance < 1e-6:
                # A rare path is dropped, and charged the most that it could still add.
                passed += chance * math.exp(log_wealth(tally, -margin)) * alpha
            elif chance and is_above(tally, -margin, alpha):
                passed += chance
            elif chance:
                paths[lost, won] = chance
    assert 0.005 < passed <= alpha


def test_a_fair_bet_keeps_its_wealth_on_average():
    outcomes = {-1: 0.25, 0: 0.55, 1: 0.2}
    wealth = sum(
        first * second * math.exp(log_wealth(Tally.of([one, other]), -0.05))
        for one, first in outcomes.items()
        for other, second in outcomes.items()
    )
    assert wealth == pytest.approx(1)


def test_the_bounds_are_where_the_tests_change():
    tally = Tally.of([-1, 0, 1, math.nan], [12, 300, 9, 50])
    low, high = lower_bound(tally, 0.01), upper_bound(tally, 0.01)
    assert low < tally.mean == pytest.approx(-3 / 321)
    assert is_above(tally, low, 0.01)
    assert not is_above(tally, low + 1e-4, 0.01)
    assert is_below(tally, high, 0.01)
    assert not is_below(tally, high - 1e-4, 0.01)


def test_nothing_is_shown_by_no_values():
    assert (lower_bound(Tally.of([]), 0.05), upper_bound(Tally.of([]), 0.05)) == (-1, 1)


def test_the_draws_needed_are_those_that_it_then_takes():
    ties = Tally.of([0])
    needed = draws_needed(Tally.of([0], [20]), ties, -0.05, 0.0125)
    assert is_above(Tally.of([0], [20 + needed]), -0.05, 0.0125)
    assert not is_above(Tally.of([0], [20 + 0.95 * needed]), -0.05, 0.0125)
    assert draws_needed(ties, Tally.of([-1]), -0.05, 0.05) == math.inf
