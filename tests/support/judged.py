"""A small suite with a judge, and a real run of it, for the tests of audits and the review page.

`old` is always polite. `new` is rude on even orders. The judge passes all that is not shouted,
until its question mentions rudeness.
"""

import json
import re

import relevo
from relevo.audit.draw import draw, record
from relevo.runs import load_run
from support.harvesting import cases, write
from support.provider import serve

SUITE = """
baseline: local:old
judge: local:judge
rubrics:
  manners:
    question: {question}
expect:
  - judge: manners
"""
LAX, STRICT = "Is it polite?", "Is it free of rudeness?"


def answer(call, text=""):
    if call.model.startswith("judge"):
        material = json.loads(call.question)
        if "answer_1" in material:
            loud = ["NOW" in material[key] for key in ("answer_1", "answer_2")]
            return json.dumps(
                {"verdict": {(True, False): 2, (False, True): 1}.get(tuple(loud), "tie")}
            )
        said = material["answer"]
        strict = "rudeness" in call.system or call.model == "judge-strict"
        good = "order" in said and "NOW" not in said and not (strict and is_rude(said))
        return json.dumps(
            {"reasoning": f"Thought it over.{text}", "verdict": "yes" if good else "no"}
        )
    order = int(re.search(r"\d+", call.question)[0])
    if call.model == "old":
        return f"Happy to help with order {order}.{text}"
    if order % 2:
        return f"Gladly: order {order} is on its way.{text}"
    return f"Go away{' NOW' * (order % 4 == 0)} with your order {order}.{text}"


def is_rude(text):
    return "Go away" in text


def provider(text=""):
    return serve(lambda call: answer(call, text))


def write_suite(project, served, size=8, new=(), text=""):
    """Cases `order-1` onwards. Those whose numbers are in `new` are not accepted yet."""
    (project.root / "replay.toml").write_text(served.table("local"))
    write(project, "suite.yaml", SUITE.format(question=LAX))
    for order in range(1, size + 1):
        question = json.dumps(f"Where is order {order}?{text}")
        write(
            project,
            f"{'new' if order in new else 'cases'}/order-{order}.yaml",
            f"input: {question}\n",
        )


def without_rubrics(project):
    """With no check on content, the judge compares the two answers."""
    write(project, "suite.yaml", "baseline: local:old\njudge: local:judge\nexpect: not_empty\n")


def run_suite(project):
    relevo.replay(against="local:new")
    return load_run(project)


def drawn(project, run, checks=()):
    return list(draw(project, run, {case.id: case for case in cases(project)}, checks))


def label_all(project, run):
    """As a person would who fails every rude answer."""
    for one in drawn(project, run):
        keys = ["n" if is_rude(blind.answer.text) else "y" for blind in one.answers]
        record(project, run, one, [{q.name: key for q in one.questions} for key in keys])
