import json

import pytest

from relevo_graders import Answer, Call, Task, bad_answers, minimal_edits, parse_check, rouge_l


def edits_of(answer, question="", **task):
    found = minimal_edits([(Task(question=question, **task), answer)], 30)
    return {control.wrong.whole for control in found}


@pytest.mark.parametrize(
    ("text", "edits"),
    [
        (
            "Thanks, that is kind. You can return order 48 within 14 days.",
            {
                "Thanks, that is not kind. You can return order 48 within 14 days.",
                "Thanks, that is kind. You can return order 48 within 54 days.",
            },
        ),
        ("1. No puede devolverlo sin la caja.", {"1. Puede devolverlo sin la caja."}),
    ],
)
def test_prose_gets_another_figure_of_its_own_or_a_negation(text, edits):
    assert edits_of(Answer(text), "May I return order 48?") == edits


def test_one_argument_or_field_changes_and_never_an_unused_one():
    call = Call("refund", {"amount": 20, "notify": True, "thought": "It is 20."})
    assert edits_of(Answer("", (call,)), unused_fields=("thought",)) == {
        'refund({"amount":47,"notify":true,"thought":"It is 20."})',
        'refund({"amount":20,"notify":false,"thought":"It is 20."})',
    }
    assert edits_of(Answer(json.dumps({"id": "A 7"}))) == {'{"id": "A 2"}'}


def test_a_label_becomes_another_that_was_given():
    answers = [(Task(transcript=label), Answer(label)) for label in ("billing", "returns")]
    found = minimal_edits(answers, 30)
    assert {(c.source, c.wrong.text) for c in found} == {(0, "returns"), (1, "billing")}


def test_the_edits_are_minimal_spread_over_the_answers_and_always_the_same():
    answers = [
        (Task(transcript=str(n)), Answer(f"Your parcel is due in {n} days, at the usual address."))
        for n in range(100)
    ]
    found = minimal_edits(answers, 30)
    assert found == minimal_edits(answers, 30)
    assert len({control.source for control in found}) == 30
    assert 10 <= sum("is not" in control.wrong.text for control in found) <= 20
    assert min(rouge_l(answers[c.source][1].text, c.wrong.text) for c in found) > 0.9


def bad_texts(item, **task):
    found = bad_answers([(parse_check(item).spec, Task(**task))])
    return [(control.wrong.text, control.guessed) for control in found]


def test_a_prohibition_gets_controls_only_from_its_bad_answers():
    rubric = {"question": "Does it avoid naming the carrier?"}
    assert bad_texts({"judge": rubric}) == []
    rubric["bad_answers"] = ["SEUR brings it."]
    assert bad_texts({"judge": rubric}) == [("SEUR brings it.", False)]
    assert {guessed for _, guessed in bad_texts({"must": "Gives the window"})} == {True}


def test_the_answer_that_failed_in_production_is_the_control_of_its_own_check():
    failed = Answer("You have 30 days.")
    own = {"must": "Avoid the mistake in this earlier answer:\nYou have 30 days."}
    assert bad_texts(own, failed=failed) == [(failed.text, False)]
    assert bad_texts({"must": "Does not name SEUR"}, failed=failed) == []


def test_a_figure_is_edited_in_a_script_without_spaces():
    assert edits_of(Answer("订单将在3天内送达")) == {"订单将在7天内送达"}
