import random

import pytest
from msgspec.structs import replace

from relevo.compare import compare
from relevo.runs.model import AuditPair, JudgeUse
from support.runs import MODELS, grade, judged, run_of


def use(caught=0, planted=0, name="tone"):
    return JudgeUse(
        name=name, rubric="abc123", model="j", controls_planted=planted, controls_caught=caught
    )


def pairwise(caught=30, planted=30, **fields):
    return replace(use(caught, planted, "pairwise"), controls="edits", **fields)


def labels(pairs, model=MODELS[1]):
    return tuple(
        AuditPair(name="tone", case=f"support/case-{i}", model=model, person=person, judge=judge)
        for i, (person, judge) in enumerate(pairs)
    )


SOUND = labels([(True, True)] * 8 + [(False, False)] * 2)
KIND = labels([(True, True)] * 9 + [(False, True)])
POOR = labels([(True, True), (False, False), (False, True)] * 4)


@pytest.mark.parametrize(
    ("judges", "audit", "verdict"),
    [
        ((), (), "inconclusive"),
        ((use(),), (), "inconclusive"),
        ((use(4, 4),), (), "safe"),
        ((use(3, 4),), (), "inconclusive"),
        ((use(),), SOUND, "safe"),
        ((use(),), SOUND[1:], "inconclusive"),
        ((use(0, 4),), KIND, "inconclusive"),
        ((use(4, 4),), KIND, "safe"),
        ((use(4, 4),), POOR, "inconclusive"),
    ],
)
def test_a_judge_must_earn_a_safe_verdict(judges, audit, verdict):
    answers = [(judged(True),)] * 100
    (found,) = compare(run_of(answers, answers, judges=judges, audit=audit)).candidates
    assert found.verdict == verdict
    assert ("replay audit" in " ".join(found.advice)) == (verdict != "safe")


def test_labels_expose_a_judge_that_favours_the_candidate():
    rng = random.Random(0)
    truth = [rng.random() < 0.7 for _ in range(600)]
    answers = [(judged(True),)] * 600
    run = run_of(answers, answers, judges=(use(4, 4),))
    assert compare(run).candidates[0].verdict == "safe"

    audit = labels([(True, True)] * 50, MODELS[0]) + labels((good, True) for good in truth[:50])
    (found,) = compare(replace(run, audit=audit)).candidates
    assert found.verdict == "worse"
    assert found.delta.uncorrected_pass_rate.value == 0
    assert found.delta.pass_rate.low < -0.3 < found.delta.pass_rate.high


def test_a_judges_error_is_moot_where_another_check_fails():
    answers = [(judged(True), grade(False))] * 100
    audit = labels([(True, True)] * 50, MODELS[0]) + labels([(False, True)] * 50)
    (found,) = compare(run_of(answers, answers, judges=(use(),), audit=audit)).candidates
    assert found.delta.pass_rate.value == 0


def test_labels_on_other_models_undo_the_shrinking():
    audit = labels([(True, True)] * 60 + [(False, False), (False, True)] * 20, "acme:retired")
    baseline, candidate = ([(judged(i >= lost),) for i in range(1000)] for lost in (0, 30))
    (found,) = compare(run_of(baseline, candidate, judges=(use(),), audit=audit)).candidates
    assert found.delta.pass_rate.value == pytest.approx(-0.06)
    assert found.graders[0].corrected.value == pytest.approx(0.94)


@pytest.mark.parametrize(
    ("views", "verdict"),
    [
        (["same"] * 200, "safe"),
        (["better", "worse"] * 3 + ["same"] * 194, "safe"),
        (["worse"] * 40 + ["same"] * 160, "worse"),
        ([None] * 200, "inconclusive"),
    ],
)
def test_a_pairwise_judge_settles_disagreement(views, verdict):
    form = grade(True, "finishes", "form")
    baseline, candidate = ([(form, grade(ok, "cosine", "agreement"))] * 200 for ok in (True, False))
    run = run_of(baseline, candidate, judges=(pairwise(),))
    judged_trials = (replace(t, preference=v) for t, v in zip(run.trials[200:], views, strict=True))
    report = compare(replace(run, trials=(*run.trials[:200], *judged_trials)))
    (found,) = report.candidates
    assert found.verdict == verdict
    gap = found.pass_rate.value - report.baseline.pass_rate.value
    assert found.delta.pass_rate.value == pytest.approx(gap)


@pytest.mark.parametrize(
    ("judge", "doubt", "margin"),
    [
        (pairwise(), None, 0.05),
        (pairwise(24), None, 0.04),
        (pairwise(23), "missed_controls", 0.05),
        (pairwise(29, 29), "too_few_controls", 0.05),
        (use(4, 4, "pairwise"), "too_few_controls", 0.05),
        (pairwise(pairs=300, contradictions=100), None, 0.05),
        (pairwise(pairs=300, contradictions=101), "contradicts_itself", 0.05),
        (pairwise(pairs=2, contradictions=2), None, 0.05),
    ],
)
def test_a_pairwise_judge_is_trusted_as_far_as_it_catches_subtle_errors(judge, doubt, margin):
    answers = [(grade(True, "finishes", "form"),)] * 300
    run = run_of(answers, answers, judges=(judge,))
    ties = (replace(trial, preference="same") for trial in run.trials[300:])
    report = compare(replace(run, trials=(*run.trials[:300], *ties)))
    (found,) = report.candidates
    assert (report.judges[0].doubt, found.evidence.margin) == (doubt, pytest.approx(margin))
    assert found.verdict == ("inconclusive" if doubt else "safe")
    assert "--judge" not in " ".join(found.advice)


def test_a_failed_pairwise_judgement_is_ungraded_and_counts_against_safe():
    answers = [(grade(True, "finishes", "form"), grade(True, "cosine", "agreement"))] * 200
    run = run_of(answers, answers, judges=(pairwise(),))
    views = ["ungraded"] * 30 + ["same"] * 170
    judged_trials = (replace(t, preference=v) for t, v in zip(run.trials[200:], views, strict=True))
    (found,) = compare(replace(run, trials=(*run.trials[:200], *judged_trials))).candidates
    assert (found.verdict, found.ungraded, found.paired) == ("inconclusive", 30, 170)
    assert found.evidence.worst_case.value == -0.15


def test_a_judge_that_fails_everything_gains_nothing_by_catching_the_controls():
    answers = [(judged(False),)] * 200
    (found,) = compare(run_of(answers, answers, judges=(use(4, 4),))).candidates
    assert (found.verdict, found.evidence.unproven_judges) == ("inconclusive", ("tone",))


@pytest.mark.parametrize(("origin", "result"), [("failure", True), ("sample", None)])
def test_a_judge_that_decides_nothing_in_the_estimate_does_not_hold_up_safe(origin, result):
    answers = [True] * 300 + [(judged(result, "must"),)] * 2
    each = {"origin": ["sample"] * 300 + [origin] * 2}
    (found,) = compare(run_of(answers, answers, each=each)).candidates
    assert found.verdict == "safe"
