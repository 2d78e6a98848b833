"""Bad models, graded by the real checks that a harvest derives from a recording."""

import json

import pytest

from relevo.compare import compare
from relevo_graders import Answer, Call, Services, Task, grade, parse_check
from support.runs import run_of

FORM = ("finishes", "not_empty", "no_refusal")
SITES = {
    "prose": (
        (*FORM, "same_language", "same_figures", "rouge_l"),
        lambda order, days, can: Answer(f"You {can} return order {order} within {days} days."),
    ),
    "json": (
        (*FORM, "same_json"),
        lambda order, days, can: Answer(json.dumps({"order": order, "days": days, "return": can})),
    ),
    "tool": (
        ("finishes", "same_tool"),
        lambda order, days, can: Answer(
            "", (Call("set_return", {"order": order, "days": days, "allowed": can}),), "tool_calls"
        ),
    ),
}
MODELS = {
    "faithful": lambda say, order, question: say(order, 14, "can"),
    "echoing": lambda say, order, question: Answer(question),
    "negating": lambda say, order, question: say(order, 14, "cannot"),
    "wrong figure": lambda say, order, question: say(order, 30, "can"),
    "off topic": lambda say, order, question: Answer("The weather is lovely at this time of year."),
}


async def graded(names, tasks, answers):
    checks = [parse_check(name) for name in names]
    return [
        await grade(checks, task, answer, Services())
        for task, answer in zip(tasks, answers, strict=True)
    ]


@pytest.mark.parametrize("site", SITES)
@pytest.mark.parametrize("model", MODELS)
async def test_only_a_faithful_model_with_exact_evidence_is_safe(site, model):
    names, say = SITES[site]
    orders = range(48000, 48100)
    tasks = [
        Task(question=question, transcript=question, recorded=say(order, 14, "can"))
        for order in orders
        for question in [f"Can I return order {order} within 14 days, please?"]
    ]
    answers = [MODELS[model](say, o, task.question) for o, task in zip(orders, tasks, strict=True)]
    baseline = await graded(names, tasks, [task.recorded for task in tasks])
    (found,) = compare(run_of(baseline, await graded(names, tasks, answers))).candidates
    assert (found.verdict == "safe") == (model == "faithful" and site != "prose")


async def test_a_perfect_classifier_is_not_worse_than_a_flawed_recording():
    truth = ["billing", "returns"] * 200
    recorded = [Answer("other" if i % 5 == 0 else label) for i, label in enumerate(truth)]
    tasks = [Task(recorded=answer) for answer in recorded]
    names = (*FORM, "same_label")
    sides = [await graded(names, tasks, each) for each in (recorded, map(Answer, truth))]
    (found,) = compare(run_of(*sides)).candidates
    assert (found.verdict, found.agreement.value) == ("inconclusive", 0.8)
