"""How many calls go at once, and how often."""

import time

import pytest

from relevo.client.pace import Pace
from support.lab import right
from support.provider import Said


def test_stray_refusals_do_not_bring_a_run_to_a_crawl_and_persistent_ones_pause_it():
    pace = Pace(32, 32)
    for now in range(20):
        pace.refused(now - 0.5, now, wait_s=10)
        pace.answered()
    assert 4 <= pace.limit < 5
    assert pace.try_start(20) == 0
    for now in range(20, 25):
        pace.refused(now - 0.5, now, wait_s=10)
    assert (pace.limit, pace.try_start(24)) == (1, 10)


def test_the_refusals_of_one_burst_halve_the_limit_once():
    pace = Pace(32, 32)
    for _ in range(10):
        pace.refused(sent_at=0, now=1, wait_s=0)
    assert pace.limit == 16


def test_requests_are_spread_evenly_over_the_minute():
    pace = Pace(4, 32, requests_per_minute=30)
    assert [pace.try_start(now) for now in (0, 0.5, 2, 2, 60, 60)] == [0, 1.5, 0, 2, 0, 2]


def test_a_providers_cap_on_requests_holds_for_all_of_its_models_together(lab):
    lab.configure("requests_per_minute = 1200\n")
    lab.cases(5)
    lab.replay(max_calls=1)  # Imports take time too.
    start = time.monotonic()
    assert lab.replay(concurrency=32).complete
    assert time.monotonic() - start >= 9 * 0.05


@pytest.mark.parametrize(("price", "rises"), [(None, False), ((0.1, 0.4), True)])
def test_a_model_on_this_machine_gets_four_calls_at_once_and_a_gateway_more(lab, price, rises):
    lab.configure(price=price)
    lab.cases(20)
    lab.provider.answer = lambda call: Said(right(call), delay_s=0.05)
    lab.replay()
    assert (lab.provider.most_in_flight > 4) == rises
