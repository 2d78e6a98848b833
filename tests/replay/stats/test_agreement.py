import pytest

from relevo.stats.agreement import Tally, unshrink
from relevo.stats.estimate import Estimate


def test_rogan_gladen_gives_the_known_interval():
    tally = Tally(both_pass=180, too_harsh=20, both_fail=140, too_kind=60)
    found = tally.true_rate(0.4, 1000)
    assert (found.value, found.low, found.high) == pytest.approx((0.1667, 0.0564, 0.2627), abs=1e-4)


def test_a_judge_no_better_than_chance_corrects_nothing():
    tally = Tally(both_pass=20, too_harsh=20, both_fail=20, too_kind=20)
    assert tally.true_rate(0.5, 100) is None
    assert unshrink(Estimate(0, -0.01, 0.01), tally.youden()) == Estimate(0, -1, 1)


def test_kappa_matches_scikit_learn():
    from sklearn.metrics import cohen_kappa_score

    pairs = [(True, True)] * 11 + [(False, False)] * 5 + [(True, False)] + [(False, True)] * 3
    tally = Tally.of([*pairs, (True, None)])
    kappa = tally.kappa()
    assert tally.labels == 20
    assert tally.agreement().value == 0.8
    assert kappa.value == pytest.approx(cohen_kappa_score(*zip(*pairs, strict=True)))
    assert kappa.low < kappa.value < kappa.high


def test_ten_agreeing_labels_do_not_show_a_perfect_judge():
    assert Tally.of([(True, True)] * 5 + [(False, False)] * 5).kappa().low < 0.5
    assert Tally.of([(True, True)] * 10).kappa() is None
    assert Tally.of([]).agreement() is None


def test_a_kind_judge_hides_part_of_a_regression():
    youden = Tally(both_pass=400, too_harsh=0, both_fail=100, too_kind=100).youden()
    found = unshrink(Estimate(-0.03, -0.04, -0.02), youden)
    assert found.value == pytest.approx(-0.06)
    assert found.low < -0.08 and found.high > -0.04
