"""The verdict's rules, from recorded traffic or written cases to `replay --against --json`."""

import json
import re

import pytest

from support.harvesting import Recorder
from support.lab import number, open_lab, right

LABELS = ("billing", "returns", "shipping")
RECORDED = {"provider": "local", "body": {"model": "old"}}


@pytest.fixture
def lab(project):
    with open_lab(project.root) as opened:
        yield opened


@pytest.fixture
def verdicts(replay):
    def run(*models, options=()):
        names = (f"local:{model}" for model in models)
        report = json.loads(replay("--against", *names, *options, "--json", status=None).stdout)
        return [candidate["verdict"] for candidate in report["candidates"]]

    return run


def support(call):
    """A good model, the bad ones, a judge, and a judge that will not speak of a refused return."""
    if call.model.endswith("judge"):
        given = json.loads(call.question)
        if "answer" in given:
            mended = given["answer"] not in given["reference"]
            return json.dumps({"verdict": "yes" if mended else "no"})
        one, other = given["answer_1"], given["answer_2"]
        if call.model == "shy-judge" and "cannot" in one + other:
            return "I would rather not say."
        good = tuple(bool(re.match("You can return .* 14 days", text)) for text in (one, other))
        return json.dumps({"verdict": {(True, False): "1", (False, True): "2"}.get(good, "tie")})
    good = f"You can return order {number(call)} within 14 days, free of charge."
    negated = good.replace("can", "cannot")
    return {
        "echoing": call.question,
        "negating": negated,
        "sometimes": good if number(call) % 8 else negated,
        "wrong-figure": good.replace("14 days", "30 days"),
        "off-topic": "The weather in the mountains is lovely at this time of year.",
        "reworded": f"{good} Thank you!",
    }.get(call.model, good)


def test_harvested_prose_is_safe_only_by_a_judge_that_graded_it(lab, project, verdicts):
    recorder = Recorder(project)
    for order in range(48000, 48120):
        answer = f"You can return order {order} within 14 days, free of charge."
        last = recorder.chat(f"May I still send back order {order}, please?", answer, **RECORDED)
    # A past failure brings a judged check of its own.
    recorder.feedback(last, ok=False, note="The window is wrong.")
    recorder.harvest()
    lab.provider.answer = support

    bad = ("echoing", "negating", "wrong-figure", "off-topic")
    assert set(verdicts(*bad)) == {"inconclusive"}
    judged = verdicts("reworded", *bad, options=("--judge", "local:judge"))
    assert judged == ["safe", *["worse"] * len(bad)]
    assert verdicts("sometimes", options=("--judge", "local:shy-judge")) == ["inconclusive"]


def test_a_perfect_classifier_is_not_worse_than_a_flawed_recording(lab, project, verdicts):
    def label(ticket, model):
        return LABELS[(ticket + (model != "perfect" and ticket % 5 == 0)) % 3]

    recorder = Recorder(project)
    for ticket in range(100):
        question = f"Ticket {ticket} is about {LABELS[ticket % 3]}."
        recorder.chat(question, label(ticket, "old"), system="Classify the ticket.", **RECORDED)
    recorder.harvest()
    lab.provider.answer = lambda call: label(number(call), call.model)
    assert verdicts("perfect", "same") == ["inconclusive", "safe"]
    assert verdicts("perfect", options=("--baseline", "recorded")) == ["inconclusive"]


def test_29_against_30_of_40_is_noise_and_200_alike_are_safe(lab, verdicts):
    lab.cases(40)
    passing = {"old": range(30), "new": range(2, 31)}
    lab.provider.answer = lambda call: right(call) if number(call) in passing[call.model] else "No."
    assert verdicts("new") == ["inconclusive"]
    lab.cases(200)
    lab.provider.answer = right
    assert verdicts("new") == ["safe"]


def test_a_check_that_prints_leaves_the_json_whole(lab, verdicts):
    lab.write("checks.py", "def loud(task, answer):\n    print(answer)\n    return True\n")
    lab.cases(2, expect=[{"python": "checks.py:loud"}])
    assert verdicts("new") == ["inconclusive"]


def test_a_threshold_on_a_misspelt_check_is_refused_before_spending(lab, replay):
    lab.suite(thresholds=[{"metric": "flagged", "grader": "contians", "max": 0.01}])
    lab.cases(2)
    error = replay("--against", "local:new", status=2).stderr
    assert "shop/suite.yaml" in error
    assert "Use one of: contains." in error
    assert not lab.calls()
