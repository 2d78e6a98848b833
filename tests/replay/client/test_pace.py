"""How many calls go at once, and how long each is waited for."""

import time

import pytest

from relevo.client import patience, transport
from relevo.client.pace import Pace
from relevo.client.patience import LONGEST_WAIT_S, Patience
from support.lab import number, right
from support.provider import HANG, Said


@pytest.fixture
def impatient(monkeypatch):
    """Half a second stands for the usual ten."""
    monkeypatch.setattr(patience, "_SHORTEST_WAIT_S", 0.5)
    monkeypatch.setattr(patience, "_SLOW_TOKENS_PER_S", 1e9)
    monkeypatch.setattr(patience, "_TIMES_THE_SLOWEST", 1)
    monkeypatch.setattr(transport, "_WATCH_EVERY_S", 0.05)


@pytest.mark.parametrize(("slots", "settles_at"), [(1, 4), (4, 4), (16, 16), (1000, 32)])
def test_a_local_server_gets_more_calls_only_while_it_queues_none(slots, settles_at):
    pace = Pace(None, local=True)
    for _ in range(300):
        pace.answered(time.monotonic(), max(1, pace.limit / slots))
    assert pace.limit == settles_at


def test_stray_refusals_do_not_bring_a_run_to_a_crawl():
    pace = Pace(32, local=False)
    for _ in range(20):
        pace.refused(time.monotonic(), 0)
        pace.answered(time.monotonic(), 1)
    assert 4 <= pace.limit < 5
    for _ in range(5):
        pace.refused(time.monotonic(), 0)
    assert pace.limit == 1


def test_the_wait_follows_the_answers_the_task_and_the_retries():
    remote = Patience(local=False)
    assert remote.wait_s(300, 0) == LONGEST_WAIT_S
    for _ in range(5):
        remote.answered(0.5)
    assert [remote.wait_s(300, given_up) for given_up in range(4)] == [30, 90, 270, 810]
    assert remote.wait_s(3000, 0) == 300
    remote.answered(45)
    assert remote.wait_s(300, 0) == 450


def test_a_hang_is_asked_again_and_counts_at_its_worst(lab, impatient):
    lab.configure(price=(0, 10))
    lab.suite(parameters={"max_tokens": 10_000})
    lab.cases(10)
    lab.provider.answer = lambda call: HANG if len(lab.calls()) == 15 else right(call)
    report = lab.replay()
    assert (report.complete, report.candidates[0].pass_rate.value) == (True, 1)
    given_up = len(lab.calls()) - 20
    assert any("seemed to hang" in note for note in report.notes)
    assert any(f"up to ${given_up / 10:.2f} more" in note for note in report.notes)


@pytest.mark.parametrize("timeout", [None, 60])
def test_a_call_that_is_only_slow_is_answered_in_the_end(lab, impatient, timeout):
    lab.cases(10)
    slow = []

    def thinking(call):
        if len(lab.calls()) == 15:
            slow.append((call.model, number(call)))
        return Said(right(call), delay_s=1.0 * ((call.model, number(call)) in slow))

    lab.provider.answer = thinking
    assert lab.replay(timeout=timeout).complete
    assert max(trial.latency_s for trial in lab.run().trials) >= 1
    assert timeout is None or len(lab.calls()) == 20


def test_of_many_slow_calls_only_a_few_are_asked_again(lab, impatient):
    lab.cases(20)
    lab.provider.answer = lambda call: Said(right(call), delay_s=2.0 * (len(lab.calls()) > 16))
    assert lab.replay(concurrency=32).complete
    # On each of two models, four calls may be given up, after 0.5 s and again after 1.5 s.
    assert len(lab.calls()) <= 40 + 2 * 4 * 2
