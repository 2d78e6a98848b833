"""The budget is a hard cap."""

import asyncio
import json
import subprocess
import sys
import time

import pytest
from hypothesis import given, strategies as st

import relevo
from relevo.client.budget import Budget
from relevo.client.client import Client
from relevo.client.credentials import Credentials
from relevo.client.targets import resolve
from relevo.display import Display
from relevo.options import Limits
from relevo.project import Project
from relevo.runs.journal import Spending
from support.lab import number, right
from support.provider import CUT, HANG, Refused, Said


def billed(lab, output):
    return sum(100 * 1 + output(call) * 10 for call in lab.calls()) / 1e6


@pytest.mark.parametrize("limit", [{}, {"max_tokens": 4000}])
@pytest.mark.parametrize("budget", [0.3, 1.0])
def test_answers_far_longer_than_expected_never_pass_it(lab, limit, budget):
    lab.configure(price=(1, 10))
    lab.suite(parameters=limit)
    lab.cases(40)
    lab.provider.answer = lambda call: Said(right(call), output=call.max_tokens, delay_s=0.01)
    report = lab.replay(budget=budget, concurrency=32)

    assert budget / 2 < billed(lab, lambda call: call.max_tokens) <= budget
    assert lab.run().spent_usd == pytest.approx(billed(lab, lambda call: call.max_tokens))
    assert not report.complete
    assert any("--budget" in note for note in report.notes)


def test_it_covers_the_whole_run_however_often_that_is_resumed(lab):
    lab.configure(price=(1, 10))
    lab.suite(parameters={"max_tokens": 1000})
    lab.cases(10)
    lab.provider.answer = lambda call: Said(right(call), output=1000)
    assert not lab.replay(budget=0.1).complete
    with pytest.raises(relevo.UserError, match="left of the budget of"):
        lab.replay(resume=True)
    assert lab.replay(resume=True, budget=0.21).complete
    assert len(lab.calls()) == 20


def test_judges_count(lab):
    lab.configure('[prices."local:judge"]\ninput = 1\noutput = 10\n', price=(0, 0))
    lab.cases(20, expect=[{"must": "says that it is on its way"}])
    verdict = json.dumps({"reasoning": "", "verdict": "yes"})

    def answer(call):
        return Said(verdict, output=call.max_tokens) if call.model == "judge" else right(call)

    lab.provider.answer = answer
    report = lab.replay(judge="local:judge", budget=0.25)
    spent = sum(100 + 10 * call.max_tokens for call in lab.calls("judge")) / 1e6
    assert 0 < spent <= 0.25
    assert report.judge_cost_usd == pytest.approx(spent)
    assert not report.complete
    assert {grade.passed for trial in lab.run().trials for grade in trial.grades} == {True, None}


def test_what_may_have_been_billed_counts_and_refusals_do_not(lab):
    lab.configure(price=(1, 10))
    lab.recorded(1, stream=True)
    for fault, costs_more in ((Refused(529), False), (Refused(502), True), (CUT, True)):
        faults = [fault]
        lab.provider.answer = lambda call, faults=faults: faults.pop() if faults else right(call)
        assert any("may have cost up to" in note for note in lab.replay().notes) == costs_more
        assert lab.run().spent_usd == pytest.approx(2 * 300 / 1e6)


def test_a_crash_counts_its_calls_in_flight_and_leaves_enough_to_resume(lab):
    lab.configure(price=(1, 10))
    lab.cases(20)
    lab.provider.answer = lambda call: HANG if len(lab.calls()) > 2 else right(call)
    command = [sys.executable, "-m", "relevo", "--against", "local:new", "--concurrency", "8"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        deadline = time.monotonic() + 60
        while lab.provider.in_flight < 8 and time.monotonic() < deadline:
            time.sleep(0.01)
        in_flight = lab.provider.in_flight
        process.kill()
    assert in_flight == 8
    lab.provider.answer = right
    report = lab.replay(resume=True)
    assert report.complete
    # Each could have written 8,192 tokens at $10 a million.
    assert any("up to $0.66" in note for note in report.notes)


def test_a_run_estimated_above_it_spends_nothing(lab):
    lab.configure(price=(1000, 10_000))
    lab.cases(10)
    with pytest.raises(relevo.UserError, match=r"20 calls would cost about \$.*none was made"):
        lab.replay()
    assert not lab.calls()


def test_an_answer_cut_by_our_own_limit_is_missing_and_gets_more_room(lab):
    lab.configure(price=(1, 10))
    lab.cases(1)

    def long(call):
        cut = call.model == "new" and call.max_tokens < 20_000
        return Said("Hmm", output=call.max_tokens, truncated=True) if cut else right(call)

    lab.provider.answer = long
    assert not lab.replay().complete
    assert lab.run().trials[1].status == "missing"
    assert lab.replay(resume=True).candidates[0].pass_rate.value == 1
    assert [call.max_tokens for call in lab.calls("new")] == [8192, 32_768]


def test_a_limit_that_the_budget_cannot_cover_is_lowered_and_no_reason_to_refuse(lab):
    lab.configure(price=(1, 100))
    lab.suite(parameters={"max_tokens": 100_000})
    lab.cases(2)
    cut = Said("Hmm", output=16_384, truncated=True)
    lab.provider.answer = lambda c: cut if (c.model, number(c)) == ("new", 1) else right(c)
    lab.replay()
    assert {call.max_tokens for call in lab.calls()} == {16_384}
    assert [trial.cause for trial in lab.run().trials] == [None, None, None, "output_limit"]
    lab.provider.answer = right
    assert lab.replay(resume=True, budget=50).complete
    assert [call.max_tokens for call in lab.calls()[4:]] == [100_000]


@pytest.mark.parametrize("price", [0.4, 8])
def test_the_default_budget_has_room_for_32_calls_at_once(lab, price):
    lab.configure(price=(price / 4, price))
    lab.cases(17)
    lab.provider.answer = lambda call: Said(right(call), delay_s=(len(lab.calls()) > 2) * 1.0)
    lab.replay(concurrency=32)
    assert lab.provider.most_in_flight == 32


def test_our_limit_is_lowered_to_what_the_model_takes(lab):
    lab.configure(price=(1, 10))
    lab.cases(10)
    refusal = Refused(
        400, "max_tokens is too large. This model supports at most 1024.", "max_tokens"
    )
    lab.provider.answer = lambda call: refusal if call.max_tokens > 1024 else right(call)
    assert lab.replay().candidates[0].pass_rate.value == 1
    assert [call.max_tokens for call in lab.calls("new")] == [8192, 4096, 2048] + [1024] * 10


def test_a_cheap_model_gets_the_request_unchanged(lab):
    lab.configure(price=(0.1, 0.4))
    lab.cases(1)
    lab.replay()
    assert [call.max_tokens for call in lab.calls()] == [None, None]


def test_max_calls_is_exact_and_an_unknown_cost_is_not_zero(lab):
    lab.cases(20)
    report = lab.replay(max_calls=7, concurrency=16)
    assert len(lab.calls()) == 7
    assert (report.complete, report.baseline.cost_usd, lab.run().spent_usd) == (False, None, None)


async def test_an_unpriced_remote_model_needs_a_price_or_max_calls(lab):
    """Only admission is tried: nothing is sent."""
    lab.configure('[providers.far]\nurl = "https://models.invalid/v1"\n')
    project = Project.find()
    target = resolve(project, "far:m")
    async with Client(project, Limits(), Display()) as client:
        with pytest.raises(relevo.UserError, match=r'\[prices."far:m"\].*--max-calls'):
            client.admit(target)
    async with Client(project, Limits(max_calls=5), Display()) as client:
        client.admit(target)


@pytest.mark.parametrize(
    ("base_url", "allowed"),
    [
        ("https://gateway.invalid/api/v1", False),
        ("http://127.0.0.1:4000/v1", False),
        ("http://127.0.0.1:8787/openrouter/api/v1", False),
        ("http://127.0.0.1:8787/openai/v1", True),
        ("http://[::1]:8787/openai/v1/", True),
        ("https://relevo.invalid/_token/0123456789abcdef/openai/v1", True),
        ("https://gateway.invalid/openai/v1", False),
        ("localhost:oops", False),
        ("https://api.openai.com/v1", True),
    ],
)
def test_a_key_that_belongs_to_a_gateway_is_held_back(project, monkeypatch, base_url, allowed):
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    monkeypatch.setenv("OPENAI_BASE_URL", base_url)
    target = resolve(project, "gpt-5")
    if allowed:
        assert Credentials(project, target).secrets == ("k",)
    else:
        with pytest.raises(relevo.UserError, match="OPENAI_BASE_URL points at"):
            Credentials(project, target)


@given(st.lists(st.tuples(st.floats(0, 3), st.floats(0, 1), st.integers(0, 5)), max_size=40))
def test_no_order_of_calls_passes_the_cap(calls):
    async def all_calls():
        budget = Budget(5.0, None, Spending())

        async def one(worst, used, turns):
            if await budget.reserve(worst) is None:
                assert budget.spending.usd <= 5 + 1e-9
                for _ in range(turns):
                    await asyncio.sleep(0)
                budget.release(worst)
                budget.charge(worst * used)

        await asyncio.gather(*(one(*call) for call in calls))
        assert budget.spent <= 5 + 1e-9
        assert not budget.in_flight

    asyncio.run(all_calls())
