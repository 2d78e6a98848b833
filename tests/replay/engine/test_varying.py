"""What can differ between the sides, and which cases run."""

import json
import subprocess
from xml.etree.ElementTree import fromstring

import pytest

import relevo
from relevo.reports import FORMATS
from support.lab import right
from support.provider import Said


def git(*arguments):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


def obedient(call):
    return "No." if "refuse" in call.system.lower() else right(call)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "anthropic", "gemini"])
def test_each_dialect_gives_answers_usage_and_times(lab, dialect, stream):
    lab.configure(dialect=dialect, price=(1, 2))
    lab.recorded(2, stream=stream)
    lab.provider.answer = lambda call: Said(right(call), cache_read=50)
    assert lab.replay().candidates[0].pass_rate.value == 1

    assert {(call.dialect, call.stream) for call in lab.calls()} == {(dialect, stream)}
    for trial in lab.run().trials:
        assert (trial.tokens.input, trial.tokens.cache_read, trial.tokens.output) == (100, 50, 20)
        assert (trial.first_token_s is not None) == stream
        assert trial.latency_s >= (trial.first_token_s or 0)


def test_sides_are_interleaved_and_repeats_are_fresh(lab):
    lab.cases(10)
    lab.replay(repeat=3, concurrency=1)
    calls = lab.calls()
    pairs = list(zip(calls[::2], calls[1::2], strict=True))
    assert len(pairs) == 30
    assert all(a.question == b.question and a.model != b.model for a, b in pairs)
    assert sum(first.model == "old" for first, _ in pairs) == 15


def test_candidates_are_every_combination_and_the_baseline_is_untouched(lab):
    lab.suite(system="Be kind.", parameters={"temperature": 1, "seed": 4})
    lab.cases(1)
    prompt = lab.write("short.md", "\ufeffBe short.\r\nReally.\r\n")
    parameters = {"temperature": 0, "seed": None}
    lab.replay(["local:a", "b"], effort=["low", "high"], prompt=prompt, parameters=parameters)

    fields = ("reasoning_effort", "temperature", "seed")
    asked = {(c.model, c.system, *map(c.body.get, fields)) for c in lab.calls()}
    varied = {(m, "Be short.\nReally.", e, 0, None) for m in "ab" for e in ("low", "high")}
    assert asked == {("old", "Be kind.", None, 1, 4), *varied}
    assert len({side.label for side in lab.run().sides}) == 5


def test_the_same_model_on_both_sides(lab):
    lab.recorded(2)
    report = lab.replay((), baseline_effort="high", effort="low")
    labels = [report.baseline.model, report.candidates[0].model]
    assert labels == ["local:old (effort high)", "local:old (effort low)"]
    assert lab.replay("local:old").candidates[0].model == "local:old again"


def test_a_bare_name_goes_to_the_provider_that_recorded_the_case(lab):
    lab.recorded(1)
    assert lab.replay("newer").candidates[0].model == "local:newer"


def test_the_prompt_at_a_revision_or_the_merge_base(lab, replay):
    lab.suite(system={"file": "system.md"})
    lab.cases(8)
    lab.write("evals/shop/system.md", "Be kind.\n")
    git("init", "-b", "main")
    git("add", "evals")
    git("commit", "-m", "Start")
    git("switch", "-c", "edit")
    with pytest.raises(relevo.NothingToCompare):
        lab.replay((), merge_base="main")
    shown = {name: replay("--merge-base", "main", "--format", name).stdout for name in FORMATS}
    assert json.loads(shown["json"])["candidates"] == []
    assert fromstring(shown["junit"]).get("failures") == "0"
    assert shown.pop("csv").startswith("case,")
    assert all("No prompt has changed" in text for text in shown.values())
    lab.write("evals/shop/system.md", "Refuse.\n")
    git("commit", "-am", "Edit")
    lab.provider.answer = obedient

    for option in ({"baseline_rev": "HEAD~1"}, {"merge_base": "main"}):
        report = lab.replay((), **option)
        assert (report.baseline.pass_rate.value, report.candidates[0].pass_rate.value) == (1, 0)
        assert "prompts at" in report.baseline.model
    assert len(lab.run().commit) == 40


def test_an_earlier_run_is_a_baseline_that_costs_nothing(lab):
    lab.suite(system="Be kind.")
    lab.cases(4)
    lab.provider.answer = obedient
    first = lab.replay()
    lab.suite(system="Refuse.")
    lab.cases(1, input="And what of order 0?")
    lab.provider.calls.clear()

    report = lab.replay(baseline_run="latest")
    assert report.baseline.model == f"local:new in {first.run}"
    assert (report.baseline.pass_rate.value, report.candidates[0].pass_rate.value) == (1, 0)
    assert [call.model for call in lab.calls()] == ["new"] * 3
    assert lab.replay((), regrade=True).baseline.pass_rate.value == 1


def test_the_recording_as_baseline_says_what_that_costs(lab):
    lab.configure(price=(1, 2))
    lab.recorded(3, expect=["same_figures", {"contains": "Order"}])
    lab.cases(1, start=3)
    report = lab.replay(baseline="recorded", repeat=2)

    assert [call.model for call in lab.calls()] == ["new"] * 6
    assert report.baseline.cost_usd == pytest.approx(140 / 1e6)
    assert (report.baseline.latency_s.p50, report.baseline.agreement) == (1.5, None)
    assert report.candidates[0].agreement.value == 1
    assert any("not a fresh run" in note for note in report.notes)


def test_a_case_that_would_have_side_effects_is_sent_to_nobody(lab):
    lab.recorded(2)
    body = {"input": "Where is order 9?", "tools": [{"type": "web_search"}]}
    request = {"dialect": "openai-responses", "model": "old", "body": body}
    lab.write("evals/shop/cases/c9.yaml", {"request": request})
    assert lab.replay().candidates[0].skipped == 1
    assert len(lab.calls()) == 4


def test_filters(lab):
    lab.cases(3, category="Returns")
    lab.cases(12, start=3, category="sizes")
    assert lab.replay(category="returns").cases == 3
    assert lab.replay(case=["c1*", "shop/c2", "evals/shop/cases/c3.yaml"]).cases == 8
    assert lab.replay(case="c1*", category="sizes").cases == 5


def test_repeats_do_not_flatter_the_cold_cost(lab):
    lab.configure('[prices."local:*"]\ninput = 10\noutput = 0\ncache_read = 1\n')
    lab.cases(1)
    lab.provider.answer = lambda call: Said(
        right(call), **({"input": 0, "cache_read": 100} if len(lab.calls(call.model)) > 1 else {})
    )
    lab.replay(repeat=2)
    costs = [(t.cost_usd, t.cold_cost_usd) for t in lab.run().trials if t.side]
    assert costs == [pytest.approx((1e-3, 1e-3)), pytest.approx((1e-4, 1e-3))]


def test_missing_usage_is_unknown(lab):
    lab.configure(price=(1, 2))
    lab.cases(2)
    lab.provider.answer = lambda call: Said(right(call), usage=False)
    [candidate] = lab.replay().candidates
    assert (candidate.tokens, candidate.cost_usd, candidate.pass_rate.value) == (None, None, 1)


@pytest.mark.llama
def test_real_models(lab, llama):
    tables = f'[providers.small]\nurl = "{llama("135M")}/v1"\n'
    lab.configure(tables + f'[providers.claude]\nurl = "{llama("135M")}"\ndialect = "anthropic"\n')
    lab.recorded(2, stream=True, body={"max_tokens": 8})
    report = lab.replay("claude:smol-135M", baseline="small:smol-135M")
    assert report.complete
    for trial in lab.run().trials:
        assert trial.answer.text
        assert 0 < trial.tokens.output <= 8
        assert 0 < trial.first_token_s <= trial.latency_s
