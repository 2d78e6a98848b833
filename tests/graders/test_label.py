import json

import pytest

from relevo_graders import Answer, given_label
from support.grading import graded

REASONING = "The customer was charged twice, and says that the parcel is not late.\n\n"

GIVEN = [
    ("C", "The answer is (C)."),
    ("C", "**Answer:** C"),
    ("C", "The correct answer is **C) None of the above**."),
    ("C", "The answer is (C), not (A)."),
    ("C", "The final answer is $\\boxed{\\text{C}}$"),
    ("C", "At first the answer is (A). But that ignores the tax, so the answer is (C)."),
    ("C", "The best fit is:\n\nC. A double charge"),
    ("C", "### Final Answer\nC"),
    ("C", "La respuesta correcta es la opción C."),
    ("C", "La bonne réponse est (C)."),
    ("C", "Die Antwort lautet C."),
    ("C", "所以答案是C。"),
    ("C", "答えは(C)です。"),
    ("C", "Ответ: C"),
    ("C", "**C**"),
    ("C", "The answer is (C).\n\nQuestion: What is next?\nLet us see. The answer is (A)."),
    ("no", "Question: Is it late?\nAnswer: yes\nQuestion: Is it our fault?\nFinal answer: no"),
    ("billing", "Category: billing\nConfidence: high"),
    ("billing", "**Final label:** `billing`"),
    ("billing", "I would classify this ticket as **Billing** because it is about a charge."),
    ("billing", "<answer>billing</answer>"),
    ("billing", "Therefore, this is billing."),
    ("billing", "Team: billing"),
    ("billing", "Billing"),
    ("billing", "The category is billing, not shipping."),
    ("not spam", "The answer is: not spam"),
    ("no", "So the answer is no."),
    ("yes", "The answer is yes, you can."),
    ("negative", "Overall, the sentiment is **negative**."),
    ("facturación", "Por lo tanto, la categoría es «facturación»."),
    ("退款", "类别：退款"),
    ("18", "She makes 9 * 2 = $18 a day."),
    ("18", "#### 18"),
    ("18", "So the total is:\n\\[\n\\boxed{18.00}\n\\]"),
    ("64000", "The answer is \\(\\boxed{\\$64{,}000}\\)."),
    ("0.5", "Answer: \\boxed{\\frac{1}{2}}"),
    ("25%", "That is **25 %** of the 80 orders."),
]
NOT_GIVEN = [
    ("A", "The answer is not A."),
    ("A", "The answer is A or B."),
    ("B", "The answer is (A) or (B)."),
    ("A", "The answer is either A or B."),
    ("A", "The answer is (A) and (B)."),
    ("A", "Answer: A/B"),
    ("A", "Answer: A, B"),
    ("A", "Answer: A?"),
    ("A", "The answer is a matter of taste."),
    ("I", "The answer is I think unknown."),
    ("A", "I don't think the answer is A."),
    ("A", "If the answer is A, the sum fails."),
    ("A", "Maybe the answer is A."),
    ("A", "The answer is (A). Or maybe (B)."),
    ("A", "The answer is (A). However, (B) could be right too."),
    ("A", "The answer is (A). Wait, that ignores the tax."),
    ("A", "The answer is (A). On reflection the answer is not (A)."),
    ("A", "The answer is (A). That ignores the tax.\n\n**B**"),
    ("B", "Answer: A\nAnswer: B"),
    ("B", "\\boxed{A} or \\boxed{B}"),
    ("A", "\\boxed{A} or \\boxed{B}"),
    ("A", "It is not \\boxed{A}."),
    ("A", "Consider each option:\nA. A refund\nB. A credit"),
    ("A", "La respuesta no es A."),
    ("A", "No creo que la respuesta es A."),
    ("A", "La respuesta es A o B."),
    ("A", "答案不是A。"),
    ("A", "答案是A或B。"),
    ("A", "答えはAではありません。"),
    ("spam", "The answer is: not spam"),
    ("billing", "Category: billing or shipping"),
    ("billing", "Category: billing, shipping"),
    ("billing", "Category: **billing** or **shipping**"),
    ("billing", "Category: billing (or maybe shipping)"),
    ("billing", "Category: billing. It could also be shipping."),
    ("billing", "This is not **billing**."),
    ("billing", "I would not classify this as billing."),
    ("billing", "It is one of these:\n- shipping\n- billing"),
    ("billing", "It is certainly not:\nbilling"),
    ("rental", "Category: rental car"),
    ("18", "The answer is not 18."),
    ("18", "The answer is 18 or 20."),
    ("18", "The answer is 18-20."),
    ("18", "It is more than 18."),
    ("18", "The answer is 18 million."),
    ("18", "The answer is \\boxed{18\\pi}."),
    ("18", "She has 18 eggs, so the answer is 36."),
    ("$18", "The answer is €18."),
]


@pytest.mark.parametrize(("label", "ending"), GIVEN)
def test_a_label_is_read_at_the_end_of_reasoning(label, ending):
    assert graded({"label": label}, REASONING + ending).passed


@pytest.mark.parametrize("reasoning", ["", REASONING])
@pytest.mark.parametrize(("label", "ending"), NOT_GIVEN)
def test_a_denied_hedged_or_other_label_fails(label, ending, reasoning):
    assert graded({"label": label}, reasoning + ending).passed is False


@pytest.mark.parametrize(
    ("label", "text", "passes"),
    [
        ("64000", "64,000", True),
        ("18", "18.0", True),
        ("21", "The answer is twenty-one.", True),
        ("3", "Three.", True),
        ("1", "The answer is one of the larger ones.", False),
        (".5", "5", False),
        (".5", "0.50", True),
        ("5", ".5", False),
        ("64", "64,000", False),
        ("007", "7", False),
        ("C", "C) Paris", True),
        ("billing", "**Billing**\n\nThe customer was charged twice for one order.", True),
        ("billing", "Billing\n\nThis ticket is not about billing at all.", False),
        ("SELECT * FROM t", "select *\nfrom t;", True),
    ],
)
def test_answers_without_a_statement(label, text, passes):
    assert graded({"label": label}, text).passed is passes


def test_a_number_that_restates_the_question_is_not_the_result():
    text, question = "He runs 540 meters in 7 days.", "How far does he run in 7 days?"
    assert graded({"label": "540"}, text, question=question).passed
    assert not graded({"label": "7"}, text, question=question).passed


@pytest.mark.parametrize(
    ("item", "wrong"),
    [
        ({"label": "C"}, REASONING + "The answer is (B)."),
        ({"label": "18"}, "19"),
        ({"number": 18}, "It is 19."),
        ({"equals": "yes"}, "no"),
        ({"json": {"a": 1}}, '{"a": 2}'),
    ],
)
def test_a_grade_tells_a_wrong_value_from_none(item, wrong):
    found, nothing = graded(item, wrong), graded(item, REASONING)
    assert (found.passed, found.unread) == (False, False)
    assert (nothing.passed, nothing.unread) == (False, True)


def test_a_reasoned_recording_gives_its_label():
    recorded = Answer(REASONING + "The answer is (C).")
    assert given_label(recorded.text) == "c"
    assert given_label(REASONING) is None
    assert graded("same_label", "Answer: C", recorded=recorded).passed
    assert not graded("same_label", REASONING + "The answer is (B).", recorded=recorded).passed


def test_real_answers_score_as_the_benchmark_reads_them(shared):
    lines = (shared / "outcomes" / "mmlu-pro-answers.jsonl").read_text("utf-8").splitlines()
    rows = list(map(json.loads, lines))
    for model in rows[0]["answers"]:
        ours = sum(graded({"label": row["expected"]}, row["answers"][model]).passed for row in rows)
        theirs = sum(row["read_as"][model] == row["expected"] for row in rows)
        assert abs(ours - theirs) <= len(rows) / 100
