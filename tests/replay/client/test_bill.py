"""Whole runs against a provider that keeps its own bill, and fails in every way that we know."""

import asyncio
import os
import random
import time
from collections import Counter
from contextlib import suppress

import pytest

import relevo
from support.lab import number, right
from support.provider import CUT, ENDS_EARLY, HANG, Refused, Said

SEEDS = int(os.environ.get("RELEVO_SEEDS", "20"))
DIALECTS = ("openai-chat", "openai-responses", "anthropic", "gemini")

BILLED_FAULTS = (
    *(Refused(status, "Bad gateway") for status in (408, 499, 500, 502, 503, 504, 520, 524)),
    Refused(400, "Failed to generate JSON.", fields={"code": "json_validate_failed"}),
    Refused(400, "Could not finish the message. Please try again with higher max_tokens."),
    Refused(500, "error parsing tool call"),
    *(Refused(status, "A guardrail blocked the answer.") for status in (400, 403, 446)),
    CUT,
    ENDS_EARLY,
)
FREE_FAULTS = (
    Refused(429, headers={"retry-after-ms": "1"}),
    Refused(529, "Overloaded"),
    Refused(503, "The model is overloaded."),
    Refused(400, "The prompt is too long."),
)


class Billing:
    def __init__(self, chance, price, hangs):
        self.usd = 0.0
        self.paid_again = []
        self._chance, self._price = chance, price
        self._healthy = Counter()
        self._fault_rate = chance.choice([0, 0.1, 0.3, 0.7])
        self._verbosity = chance.choice([0.01, 0.3, 1.0])
        self._no_usage = chance.choice([0, 0, 0.5])
        self._faults = chance.sample(BILLED_FAULTS + FREE_FAULTS, chance.randint(1, 6))
        self._faults += [HANG] * hangs

    def __call__(self, call):
        chance = self._chance
        fault = chance.choice(self._faults) if chance.random() < self._fault_rate else None
        if any(fault is each for each in FREE_FAULTS):
            return fault
        limit = call.max_tokens or 131_072
        # A call that fails is billed for all that it could have written.
        output = limit if fault else max(1, int(limit * self._verbosity * chance.uniform(0.8, 1)))
        self.usd += (100 * self._price[0] + output * self._price[1]) / 1e6
        key = (call.model, number(call))
        if self._healthy[key]:
            self.paid_again.append(key)
        if fault:
            return fault
        self._healthy[key] += 1
        usage = chance.random() >= self._no_usage
        delay_s = chance.choice([0, 0, 0, 0.02])
        return Said(
            right(call), output=output, usage=usage, delay_s=delay_s, more_usage={"cost": 0}
        )


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_bill_never_passes_the_budget_and_no_healthy_call_is_paid_twice(lab, seed):
    chance = random.Random(seed)
    price = chance.choice([(0.1, 0.4), (1, 10), (5, 25)])
    budget = price[1] * chance.choice([0.02, 0.1, 0.5])
    # A short timeout could also end a healthy call on a loaded machine, so few seeds have one.
    hangs = seed % 10 == 9
    lab.configure(dialect=chance.choice(DIALECTS), price=price)
    own_limit = chance.choice([{}, {}, {"max_tokens": 500}, {"max_tokens": 60_000}])
    lab.recorded(20, stream=chance.random() < 0.5, body=own_limit)
    lab.provider.answer = billing = Billing(chance, price, hangs)
    options = {"concurrency": chance.choice([1, 4, 32]), "timeout": 0.1 if hangs else None}

    for resume, cap in ((False, budget), (True, budget), (True, 3 * budget)):
        # A resume whose estimate does not fit is refused, and so is a model that takes nothing.
        with suppress(relevo.UserError):
            lab.replay(resume=resume, budget=cap, retry_for=0.05, **options)
        assert billing.usd <= cap
    assert lab.calls()
    assert hangs or not billing.paid_again


@pytest.mark.parametrize("fault", [Refused(502), Refused(400, "A guardrail blocked the answer.")])
def test_a_gateway_that_bills_and_then_fails_stays_within_the_budget(lab, fault):
    lab.configure(price=(1, 10))
    lab.suite(parameters={"max_tokens": 1000})
    lab.cases(50)
    chance = random.Random(0)
    lab.provider.answer = lambda c: fault if chance.random() < 0.7 else Said(right(c), output=1000)
    report = lab.replay(budget=0.5)
    assert 0.4 < len(lab.calls()) * 0.0101 <= 0.5
    assert any("may have cost up to" in note for note in report.notes)
    assert "budget" in {trial.cause for trial in lab.run().trials}


def test_failures_on_a_cheap_model_do_not_use_up_the_budget_on_paper(lab):
    lab.configure(price=(0.1, 0.4))
    lab.cases(100)
    asked = Counter()

    def fails_at_first(call):
        asked[key := (call.model, number(call))] += 1
        return Refused(500) if asked[key] == 1 else right(call)

    lab.provider.answer = fails_at_first
    assert lab.replay(retry_for=0.05, concurrency=1).complete
    assert len(lab.calls()) == 2 * 200


def test_only_silence_times_out(lab):
    """Each stream lasts longer than the timeout, and none of its pauses does."""
    lab.configure(dialect="anthropic")
    lab.recorded(1, stream=True)
    lab.provider.answer = lambda call: Said(right(call), pause_s=0.5)
    assert lab.replay(timeout=3).complete
    assert len(lab.calls()) == 2
    assert all(trial.latency_s > 3 for trial in lab.run().trials)


@pytest.mark.parametrize(("timeout", "paid_again"), [(None, False), (300, True)])
def test_a_slow_call_among_fast_ones_is_paid_once(lab, monkeypatch, timeout, paid_again):
    """The clock jumps while one call thinks. A shorter `--timeout` shows that the jump is felt."""
    jumped_s = []
    monkeypatch.setattr(asyncio.BaseEventLoop, "time", lambda _: time.monotonic() + sum(jumped_s))

    def answer(call):
        if len(lab.calls()) == 25:
            jumped_s.append(500)
            time.sleep(1.5)  # Idle calls are looked for once a second.
        return right(call)

    lab.cases(15)
    lab.provider.answer = answer
    run = relevo.replay_async("local:new", timeout=timeout, concurrency=1, retry_for=0.3)
    assert asyncio.run(run).complete
    assert len(lab.calls()) == 30 + paid_again


@pytest.mark.parametrize(
    "refusal",
    [
        Refused(403, "Key limit exceeded (total limit)."),
        Refused(400, "ExceededBudget: User=ana over budget. Spend=10.2, Budget=10.0"),
    ],
)
def test_a_gateways_spend_limit_leaves_the_run_incomplete(lab, refusal):
    lab.cases(10)
    lab.provider.answer = lambda call: refusal if len(lab.calls()) > 10 else right(call)
    assert not lab.replay().complete
    assert {trial.cause for trial in lab.run().trials} <= {None, "quota", "stopped"}


def test_credentials_that_expire_midway_stop_the_run_for_a_resume(lab):
    lab.cases(10)
    expired = Refused(403, "The security token included in the request is expired")
    lab.provider.answer = lambda call: expired if len(lab.calls()) > 10 else right(call)
    with pytest.raises(relevo.UserError, match="--resume"):
        lab.replay(concurrency=1)
    assert len(lab.calls()) == 11


@pytest.mark.parametrize(
    "words",
    [
        "The maximum tokens you requested exceeds the model limit of 10000.",
        "Malformed input request: #/inferenceConfig/maxTokens: {} is not less or equal to 10000",
        "It has a maxOutputTokens value of {} but the supported range is from 1 to 10001.",
    ],
)
def test_the_budgets_output_limit_is_lowered_however_the_host_spells_it(lab, words):
    lab.configure(price=(1, 3))
    lab.cases(2)
    lab.provider.answer = lambda call: (
        Refused(400, words.format(call.max_tokens)) if call.max_tokens > 10_000 else right(call)
    )
    assert not lab.replay().notes
    assert {trial.status for trial in lab.run().trials} == {"answered"}
    assert {call.max_tokens for call in lab.calls()} == {16_384, 8192}


def test_a_hang_is_asked_again_and_counts_at_its_worst(lab):
    lab.configure(price=(0, 10))
    lab.suite(parameters={"max_tokens": 10_000})
    lab.cases(1)
    lab.provider.answer = lambda call: HANG if len(lab.calls()) == 1 else right(call)
    report = lab.replay(timeout=1)
    assert report.complete
    lost = len(lab.calls()) - 2
    assert any("no data within --timeout" in note for note in report.notes)
    assert any(f"up to ${lost / 10:.2f}" in note for note in report.notes)


def test_the_cost_of_ones_own_key_at_openrouter_counts(lab):
    lab.configure(lab.provider.table("openrouter"))
    lab.cases(30)
    usage = {"cost": 0, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.06}}
    lab.provider.answer = lambda call: Said(right(call), more_usage=usage)
    report = lab.replay("openrouter:a/new", baseline="openrouter:a/old", budget=0.46)
    assert 0.3 < 0.06 * len(lab.calls()) <= 0.46
    assert report.spent_usd == pytest.approx(0.06 * len(lab.calls()))


def test_a_deployment_is_priced_as_the_model_that_answers(lab):
    lab.configure('[prices."local:real-model"]\ninput = 1\noutput = 10\n')
    lab.cases(1)
    lab.provider.answer = lambda call: Said(right(call), model="real-model")
    assert lab.replay().spent_usd == pytest.approx(2 * 300 / 1e6)
