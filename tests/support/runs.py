"""Builds `Run` objects for tests, without a provider."""

import random

from relevo.cases.model import Production, Threshold
from relevo.runs.model import JudgeUse, Pairing, Run, RunCase, Side, Trial
from relevo_graders import Answer, Call, Grade
from relevo_proxy.dialects.neutral import Tokens

MODELS = ("acme:large", "acme:small", "acme:tiny", "acme:nano", "acme:pico")


def case(index, **fields):
    defaults = {
        "id": f"{fields.get('suite', 'support')}/case-{index}",
        "digest": f"{index:016x}",
        "suite": "support",
        "conversation": f"conversation-{index}",
        "question": f"Where is order {48000 + index}?",
    }
    return RunCase(**defaults | fields)


def grade(passed, name="contains", role="content", **fields):
    fields.setdefault("reason", "" if passed else "It does not hold the return window.")
    return Grade(name=name, grader=fields.pop("grader", name), role=role, passed=passed, **fields)


def judged(passed, name="tone", **fields):
    return grade(passed, name, grader="judge", rubric="abc123", **fields)


def trial(case, side, outcome, repeat=0, **fields):
    """`outcome` is True, False, None (ungraded), "skipped", "missing", or a tuple of grades.

    Its content checks are taken to tell right from wrong.
    """
    if isinstance(outcome, str):
        return Trial(case=case.id, side=side, repeat=repeat, status=outcome, note="It has audio.")
    cost = 0.002 / (1 + side)
    defaults = {
        "answer": Answer(f"You have {14 if outcome else 30} days to return it, says side {side}."),
        "tokens": Tokens(input=400, output=80),
        "cost_usd": cost,
        "cold_cost_usd": fields.get("cost_usd", cost),
        "latency_s": 1.2 / (1 + side),
        "grades": outcome if isinstance(outcome, tuple) else (grade(outcome),),
    }
    if side:
        tested = any(each.role == "content" for each in (defaults | fields)["grades"])
        defaults["pairing"] = Pairing(reach="full" if tested else "none")
    return Trial(case=case.id, side=side, repeat=repeat, **defaults | fields)


def run_from(cases, trials, **fields):
    count = 1 + max(trial.side for trial in trials)
    defaults = {
        "id": "20270102-101500-ab12",
        "at": 1798884900.0,
        "sides": tuple(Side(label=model, model=model) for model in MODELS[:count]),
        "repeats": 1 + max(trial.repeat for trial in trials),
    }
    return Run(cases=tuple(cases), trials=tuple(trials), **defaults | fields)


def run_of(*sides, each=None, **fields):
    """One list of outcomes for each side, the baseline first. A list as an outcome is repeats.

    `each` gives the cases' fields as lists: `each={"category": ["a", "b"]}`.
    """
    cases = [
        case(index, **{name: values[index] for name, values in (each or {}).items()})
        for index in range(len(sides[0]))
    ]
    trials = [
        trial(one, side, outcome, repeat)
        for side, outcomes in enumerate(sides)
        for one, repeats in zip(cases, outcomes, strict=True)
        for repeat, outcome in enumerate(repeats if isinstance(repeats, list) else [repeats])
    ]
    return run_from(cases, trials, **fields)


def passes(count, total):
    return [True] * count + [False] * (total - count)


def shop_run(**fields):
    """40 written cases. The candidate mends `sizes` and breaks `returns`; the average is fine."""
    categories = ["orders"] * 10 + ["returns"] * 10 + ["sizes"] * 10 + ["hard"] * 5 + ["edge"] * 5
    baseline = passes(10, 10) + passes(10, 10) + passes(2, 10) + passes(3, 5) + passes(4, 5)
    candidate = passes(10, 10) + passes(1, 10) + passes(10, 10) + passes(3, 5) + passes(5, 5)
    return run_of(baseline, candidate, each={"category": categories}, **fields)


def busy_run(size=200, sides=2, repeats=1, seed=0, text="", **fields):
    """A harvested run with most things that a report can show. `text` is added to all its words."""
    rng = random.Random(seed)
    cases, trials = [], []
    for index in range(size):
        origin = "failure" if index % 10 == 9 else "sample"
        one = case(
            index,
            origin=origin,
            signals=("truncated",) if origin == "failure" else (),
            weight=rng.choice((20.0, 20.0, 45.0)),
            conversation=f"conversation-{index * 2 // 3}",
            category=rng.choice(("order status", "returns", "size changes", "complaints")) + text,
            site=rng.choice(("support-reply", "support-reply", "triage")),
            question=f"¿Dónde está mi pedido {48000 + index}?{text}",
            recorded=Answer(f"Su pedido llega el martes.{text}"),
        )
        cases.append(one)
        difficulty, length = rng.random(), rng.lognormvariate(0, 0.6)
        for side in range(sides):
            for repeat in range(repeats):
                good = difficulty + rng.gauss(0, 0.04) < (0.5 if origin == "failure" else 0.92)
                likeness = rng.uniform(0.72, 0.99)
                cost = 0.003 * length * rng.uniform(0.9, 1.1) / (1 + 1.5 * side)
                calls = (Call("find_order", {"id": 48000 + index}),) if index % 7 == 0 else ()
                day = "martes" if good else "jueves, creo"
                grades = (
                    grade(True, "finishes", "form"),
                    judged(good, score=rng.choice((4, 5) if good else (2, 3)), reason=f"Ok.{text}"),
                    grade(likeness > 0.75, "cosine", "agreement", score=likeness, reason=""),
                )
                details = {
                    "answer": Answer(f"Su pedido {48000 + index} llega el {day}.{text}", calls),
                    "tokens": Tokens(
                        input=int(600 * length), cache_read=1024, output=rng.randint(40, 200)
                    ),
                    "cost_usd": cost,
                    "cold_cost_usd": cost * 1.6,
                    "production_cost_usd": cost * 1.1,
                    "latency_s": rng.lognormvariate(0.3 - 0.4 * side, 0.4),
                    "first_token_s": rng.uniform(0.2, 0.5),
                }
                trials.append(trial(one, side, grades, repeat, **details))
    judge = JudgeUse(
        name="tone", rubric="abc123", model="acme:judge", controls_planted=4, controls_caught=4
    )
    defaults = {
        "commit": "4f2a9c1",
        "production": {"support": Production(calls=5200, days=7, left_out=104, cache_rate=0.55)},
        "thresholds": {
            "support": (
                Threshold(metric="pass_rate", min=0.8),
                Threshold(metric="latency_p95_s", max=2.0),
            )
        },
        "judges": (judge,),
        "judge_cost_usd": 0.21,
    }
    return run_from(cases, trials, **defaults | fields)
