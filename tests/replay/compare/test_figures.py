import random

import pytest
from msgspec.structs import replace

from relevo.cases.model import Production, Threshold
from relevo.compare import compare, exit_status
from relevo.reports.tables import overview
from relevo_proxy.dialects.neutral import Tokens
from support.runs import case, grade, judged, passes, run_from, run_of, trial


def priced(days=10.0, **fields):
    """Two sampled cases that stand for 900 and 100 calls. The replay hit a warm cache."""
    cases = [case(0, origin="sample", weight=900), case(1, origin="sample", weight=100)]
    trials = [
        trial(
            one,
            side,
            index == 0,
            cost_usd=size * (0.002, 0.0002)[side],
            production_cost_usd=size * (0.004, 0.003)[side],
            cold_cost_usd=size * (0.010, 0.005)[side],
            tokens=Tokens(input=100 * size, cache_read=50, output=10, reasoning=4),
            latency_s=1.0 * size,
            first_token_s=0.25,
        )
        for index, (one, size) in enumerate(zip(cases, (1, 11), strict=True))
        for side in (0, 1)
    ]
    production = Production(calls=1000, days=days, left_out=250, cache_rate=0.6)
    trials = [replace(one, **fields) for one in trials]
    return compare(run_from(cases, trials, production={"support": production}, judge_cost_usd=9.0))


def test_costs_are_weighted_back_to_traffic_and_leave_out_the_judge():
    report = priced()
    (found,) = report.candidates
    assert found.cost_usd == pytest.approx(0.0004)
    assert found.cost.per_passing_task == pytest.approx(0.0004 / 0.9)
    assert report.monthly_calls == pytest.approx(3043.75)
    assert found.cost.production_monthly == pytest.approx(3043.75 * 0.006)
    assert found.cost.cold_monthly == pytest.approx(3043.75 * 0.010)
    assert list(found.tokens.values()) == [200, 50, 0, 10, 4]
    assert (found.latency_s.p50, found.latency_s.p95, found.first_token_s.p50) == (1, 11, 0.25)
    assert (found.coverage, report.judge_cost_usd) == (0.8, 9)


def test_the_headline_names_its_assumption_and_the_replays_cache_does_not_flatter_it():
    assert "25% less at production's cache rate" in priced().candidates[0].sentence
    assert "50% less with no cache" in priced(production_cost_usd=None).candidates[0].sentence


def test_minutes_of_traffic_project_no_month():
    assert priced(days=0.01).candidates[0].cost.cold_monthly is None


def test_an_unknown_cost_is_not_zero():
    unknown = dict.fromkeys(("cost_usd", "cold_cost_usd", "production_cost_usd", "tokens"))
    (found,) = priced(**unknown).candidates
    assert (found.cost_usd, found.tokens, found.delta.cost_usd) == (None, None, None)
    assert (found.cost.cold_monthly, found.cost.spent, found.confirmation.cost_usd) == (None,) * 3
    assert "cost is unknown" in found.sentence


def test_free_models_cost_the_same():
    free = dict.fromkeys(("cost_usd", "cold_cost_usd", "production_cost_usd"), 0.0)
    (found,) = priced(**free).candidates
    assert found.cost_usd == 0
    assert "it costs the same" in found.sentence


def labelled(expected, given):
    return [
        (grade(a == b, "label", label=b, expected_label=a),)
        for a, b in zip(expected, given, strict=True)
    ]


@pytest.mark.parametrize("weighted", [False, True])
def test_classification_matches_scikit_learn(weighted):
    from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

    rng = random.Random(1)
    names = ["billing", "never given", "returns", "shipping"]
    expected = rng.choices(names, (5, 1, 3, 3), k=120)
    given = [
        one if one != "never given" and rng.random() < 0.7 else rng.choice(["billing", "no idea"])
        for one in expected
    ]
    weights = [rng.uniform(1, 9) if weighted else 1 for _ in expected]
    each = {"origin": ["sample"] * 120, "weight": weights}
    report = compare(run_of(labelled(expected, expected), labelled(expected, given), each=each))
    (found,) = report.candidates[0].classification

    options = {"labels": names, "sample_weight": weights, "zero_division": 0}
    macro = precision_recall_fscore_support(expected, given, average="macro", **options)
    assert (found.precision, found.recall, found.f1.value) == pytest.approx(macro[:3])
    by_label = precision_recall_fscore_support(expected, given, **options)
    for one, *theirs in zip(found.labels, *by_label[:3], strict=False):
        assert [one.precision or 0, one.recall, one.f1] == pytest.approx(theirs)
    columns = [*names, "no idea"]
    matrix = [[found.confusion[a].get(b, 0) for b in columns] for a in names]
    assert matrix == confusion_matrix(expected, given, labels=columns)[:4].tolist()
    perfect = report.baseline.classification[0].f1
    assert perfect.low < perfect.value == 1


@pytest.mark.parametrize(
    ("limit", "status"),
    [
        ({"metric": "pass_rate", "min": 0.8}, "met"),
        ({"metric": "pass_rate", "min": 0.89}, "not_shown"),
        ({"metric": "pass_rate", "min": 0.97}, "missed"),
        ({"metric": "f1", "min": 0.8}, "met"),
        ({"metric": "f1", "min": 0.99}, "missed"),
        ({"metric": "mean", "grader": "tone", "min": 4}, "met"),
        ({"metric": "mean", "grader": "tone", "min": 4.9}, "missed"),
        ({"metric": "mean", "grader": "absent", "min": 4}, "not_shown"),
        ({"metric": "flagged", "grader": "tone", "max": 0.05}, "met"),
        ({"metric": "flagged", "grader": "tone", "max": 0.001}, "not_shown"),
        ({"metric": "flagged", "grader": "label", "max": 0.001}, "missed"),
        ({"metric": "cost_usd", "max": 0.0015}, "met"),
        ({"metric": "cost_usd", "max": 0.0005}, "missed"),
        ({"metric": "latency_p95_s", "max": 1}, "met"),
        ({"metric": "latency_p95_s", "max": 0.5}, "missed"),
    ],
)
def test_thresholds_are_decided_by_their_intervals(limit, status):
    expected = ["a", "b"] * 100
    answers = [
        (*grades, judged(True, score=4 + index % 2))
        for index, grades in enumerate(labelled(expected, ["b", "a"] * 10 + expected[20:]))
    ]
    report = compare(run_of(answers, answers, thresholds={"support": (Threshold(**limit),)}))
    assert [one.status for one in report.candidates[0].thresholds] == [status]
    assert exit_status(report) == (status == "missed")


def test_a_threshold_holds_for_its_own_suite_and_binds_only_candidates():
    each = {"suite": ["easy"] * 100 + ["hard"] * 100}
    limits = {"easy": (Threshold(metric="pass_rate", min=0.9),)}
    report = compare(
        run_of(passes(50, 100) * 2, passes(100, 100) * 2, each=each, thresholds=limits)
    )
    assert report.baseline.thresholds[0].status == "missed"
    assert report.candidates[0].thresholds[0].status == "met"
    assert exit_status(report, require_safe=True) == 0


def test_a_custom_score_may_be_on_any_scale():
    answers = [(grade(True, "words", score=40.0 + i), judged(True, score=5)) for i in range(21)]
    scores = {g.name: g.score for g in compare(run_of(answers, answers)).baseline.graders}
    assert scores["words"].low < scores["words"].value == 50 < scores["words"].high
    assert scores["tone"].low < scores["tone"].high == 5


def test_label_scores_and_the_overview_are_on_the_cases_that_both_answered():
    right, wrong = (
        (grade(given == "a", "label", label=given, expected_label="a"),) for given in "ab"
    )
    baseline = [right] * 8 + [wrong] * 2
    report = compare(run_of(baseline, [right] * 8 + ["skipped"] * 2, baseline))
    assert report.candidates[0].baseline.classification[0].recall == 1
    assert [row[1].text for row in overview(report).rows] == ["80%", "100% → 100%", "80%"]
