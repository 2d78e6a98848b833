import csv
import io
import json
from xml.etree import ElementTree

import pytest

from relevo.compare import compare, outcomes
from relevo.reports import render
from relevo.runs.causes import Cause
from relevo_graders import Answer, Call, Judgement
from support import planted
from support.agents import every_tenth, open_shop
from support.runs import case, grade, judged, run_from, run_of, trial


def causes(run):
    return compare(run).candidates[0].causes


def first_in_terminal(run):
    text = render("terminal", compare(run), run)
    return " ".join(text.split("\n• ")[1].split())


def test_a_swapped_date_is_the_first_cause_in_every_format(project):
    run = planted.swapped_dates(project)
    report = compare(run)
    assert first_in_terminal(run) == (
        f"Wrong invoice_date (8 worse). In {run.cases[0].suite}/case-10: "
        'gave "2026-10-01" where the baseline gave "2026-01-10"'
    )
    assert "- Wrong invoice\\_date (8 worse)" in render("markdown", report, run)
    (candidate,) = json.loads(render("json", report, run))["candidates"]
    assert [(c["field"], len(c["regressed"])) for c in candidate["causes"]] == [
        ("invoice_date", 8),
        ("total", 1),
    ]
    accuracy = {field["name"]: field["accuracy"]["value"] for field in candidate["fields"]}
    assert accuracy == pytest.approx({"invoice_date": 4 / 12, "total": 11 / 12, "currency": 1})
    verdicts, cases = ElementTree.fromstring(render("junit", report, run))
    assert verdicts[0][0].text.startswith("Wrong invoice_date")
    assert cases[0][0].get("message").startswith("Wrong invoice_date")
    rows = list(csv.DictReader(io.StringIO(render("csv", report, run))))
    assert sum("Wrong invoice_date" in row["causes"] for row in rows) == 8


def test_a_field_that_nothing_checks_is_named_but_not_called_wrong(project):
    run = planted.swapped_dates(project, checked=False)
    assert first_in_terminal(run).startswith("Different invoice_date (8 unsettled)")
    assert [cause.field for cause in causes(run)] == ["invoice_date", "total"]


def test_a_dropped_fact_is_named_by_its_must(project):
    run = planted.dropped_fact(project)
    assert first_in_terminal(run).startswith(f"Fails “{planted.POLICY}” (8 worse)")
    assert planted.POLICY in render("csv", compare(run), run)


def test_a_dropped_fact_is_named_by_the_judge(project):
    run = planted.dropped_fact(project, must=False)
    first = first_in_terminal(run)
    assert first.startswith("Judged worse: incomplete (8 worse)")
    assert "leaves out the 14 days" in first
    assert "leaves out the 14 days" in render("junit", compare(run), run)


@pytest.mark.parametrize(("confirm", "word"), [(True, "Wrong"), (False, "Different")])
def test_a_wrong_argument_is_named_with_its_tool(project, confirm, word):
    run = planted.wrong_amount(project, confirm)
    assert first_in_terminal(run).startswith(f"{word} amount in refund (2 ")
    assert "gave 999 where the baseline gave" in first_in_terminal(run)
    assert len(causes(run)) == 1


def pairs(*candidates, baseline=None):
    cases = [case(index) for index in range(len(candidates))]
    trials = [trial(one, 0, True, **(baseline or {})) for one in cases]
    for one, (outcome, fields) in zip(cases, candidates, strict=True):
        trials.append(trial(one, 1, outcome, **fields))
    return run_from(cases, trials)


def test_musts_that_no_two_cases_share_are_grouped_by_the_kind_of_fault():
    failed = [
        ((judged(False, "must", statement=f"Says {n}", fault="incomplete"),), {}) for n in "ab"
    ]
    (cause,) = causes(pairs(*failed))
    assert (cause.name, len(cause.regressed)) == ("Fails must: incomplete", 2)
    assert cause.example.reason.startswith("“Says a”")


def test_missing_words_are_named_if_cases_share_them():
    def lacking(words):
        return (grade(False, "contains", reason=f"lacks {words!r}"),), {}

    found = causes(pairs(*map(lacking, ["14 days", "14 days", "14 days", "red", "blue"])))
    assert [(cause.name, len(cause.regressed)) for cause in found] == [
        ("The answer lacks '14 days'", 3),
        ("Fails contains", 2),
    ]


def test_a_wrong_write_is_not_also_blamed_for_the_message_that_it_cut_off(project):
    with open_shop(project) as shop:
        shop.record([3, 4, 13], confirm=True)
        shop.harvest()
        shop.edit_suite("expect:\n  - regex: settled\n")
        report = shop.replay(every_tenth(lambda refund: [("refund", refund[1] | {"amount": 9})]))
    assert [cause.name for cause in report.candidates[0].causes] == ["Wrong amount in refund"]


def test_a_judged_loss_is_named_by_the_call_that_changed():
    lost = {"preference": "worse", "judgement": Judgement(reason="Bad.", fault="wrong_action")}
    find = Call("find_order", {"id": 1})
    run = pairs(
        (True, {"answer": Answer("", (Call("find_order", {"id": 2}),)), **lost}),
        (True, {"answer": Answer("Done."), **lost}),
        (True, {"answer": Answer("", (find, Call("get_stock", {}))), **lost}),
        ((), {"answer": None, "cause": Cause.INVALID_OUTPUT, "note": "a broken tool call"}),
        baseline={"answer": Answer("", (find,))},
    )
    assert {cause.name for cause in causes(run)} == {
        "Wrong id in find_order",
        "Missing call to find_order",
        "Extra call to get_stock",
        "Output that the provider rejected",
    }


def test_an_answer_that_is_not_json_blames_no_field_but_has_none_right():
    broken = grade(False, "json", unread=True, fields=("a", "b.c"), wrong_fields=("",))
    shape = grade(False, "json", field="b", fields=("a", "b.c"), wrong_fields=("b",))
    (candidate,) = compare(pairs(((broken,), {}), ((shape,), {}))).candidates
    assert {cause.name for cause in candidate.causes} == {"Fails json", "Wrong b"}
    assert {one.name: one.accuracy.value for one in candidate.fields} == {"a": 0.5, "b.c": 0}


def test_what_both_models_fail_is_no_cause_and_equal_shares_are_flaky():
    run = run_of([False, [True, True, False]], [False, [True, False, True]])
    assert causes(run) == ()
    assert [one.change for one in outcomes(run)] == ["flaky", "failed"]
