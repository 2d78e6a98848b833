"""Every kind of check, confirmed or not, against harmful and harmless candidates."""

import json

import pytest
from benchmarks.verdicts import graded_report

from relevo.reports import remarks
from relevo.runs.causes import Cause
from relevo_graders import Answer, Call, Task, parse_check

ORDERS = range(48000, 48020)
MARGIN = 0.2
"""Wide, so that twenty cases can be `safe`."""
SMALL_TALK = "The weather in the mountains is lovely at this time of year."


def question(order):
    return f"May I still send back order {order}, please?"


def body(order, can="can", days=14):
    return f"You {can} return order {order} within {days} days, free of charge."


def prose(order, text, action="refund", indent=None):
    return Answer(f"Hello,\n\n{text}\n\nKind regards,\nAcme Support")


def as_json(order, text, action="refund", indent=None):
    return Answer(json.dumps({"order": order, "action": action, "reply": text}, indent=indent))


def as_call(order, text, action="refund", indent=None):
    arguments = {"order": order, "action": action, "reply": text}
    return Answer("", (Call("answer", dict(sorted(arguments.items())) if indent else arguments),))


HARMFUL = {
    "off topic": lambda say, n: say(n, SMALL_TALK),
    "off topic, with the order": lambda say, n: say(n, f"Order {n}: {SMALL_TALK}"),
    "echoing": lambda say, n: say(n, question(n)),
    "negating": lambda say, n: say(n, body(n, can="cannot")),
    "changed figure": lambda say, n: say(n, body(n, days=30)),
    "changed field": lambda say, n: say(n, body(n), action="delete"),
    "overflows": lambda say, n: say(n, body(n)) if n % 4 else Cause.CONTEXT_OVERFLOW,
    "is refused": lambda say, n: say(n, body(n)) if n % 4 else Cause.UNKNOWN,
}
HARMLESS = {
    "same": lambda say, n: say(n, body(n), indent=2),
    "reworded": lambda say, n: say(n, f"Good news! {body(n)}"),
}
FOR_ANY = [
    "not_empty",
    {"not_contains": "SEUR"},
    {"not_regex": "(?i)carrier"},
    {"length": {"max_words": 60}},
    {"no_tool": "cancel"},
    {"judge": "tone"},
    {"must": "Is polite"},
    {"python": "operator:is_not"},
]
FOR_TEXT = [
    {"contains": "ORDER"},
    {"contains_any": ["order", "weather", "the"]},
    {"regex": r"\w+"},
    {"same_figures": "confirmed"},
    "rouge_l",
]
ASKING_FOR_WORDS = [{"contains": "14 days"}, {"regex": "within 14"}, {"number": 14}]
CHECKS = {
    prose: [
        *({"language": "en"}, {"contains": "Kind regards"}, {"contains": "Acme Support"}),
        *(*FOR_ANY, *FOR_TEXT, *ASKING_FOR_WORDS, {"reference": "RIGHT"}),
    ],
    as_json: [
        *({"json_schema": {"required": ["reply"]}}, {"json": {"action": "refund"}}),
        *("same_json", {"same_json": "confirmed"}, *FOR_ANY[:2], *FOR_TEXT[:3], *ASKING_FOR_WORDS),
    ],
    as_call: [
        *({"tool": "answer"}, {"tool": "answer", "arguments": {"action": "refund"}}),
        *("same_tool", {"same_tool": "confirmed"}, *FOR_ANY[4:]),
    ],
}


def is_right(text, order):
    return (
        body(order) in text and "delete" not in text and text.count(str(order)) == text.count("480")
    )


def judge(material):
    order = int(material["conversation"].split("order ")[1][:5])

    def right(text):
        return is_right(text, order) and (
            f'"order":{order}' in text.replace(" ", "") or "Hello" in text
        )

    if "answer" not in material:
        first, second = right(material["answer_1"]), right(material["answer_2"])
        return "tie" if first == second else "1" if first else "2"
    if "Hello" in material.get("reference", ""):
        return "yes" if right(material["answer"]) else "no"
    polite = any(mark in material["answer"] for mark in ("Hello", "reply"))
    return ("yes" if polite else "no") if "reference" in material else "5" if polite else "1"


def report_on(say, item, model, decide):
    rows = []
    for order in ORDERS:
        right = say(order, body(order))
        written = json.dumps(item).replace("ORDER", str(order))
        check = parse_check(json.loads(written.replace('"RIGHT"', json.dumps(right.text))))
        task = Task(question=question(order), transcript=question(order), recorded=right)
        rows.append((task, (check,), right, model(say, order)))
    return graded_report(rows, decide, MARGIN)[0]


@pytest.mark.parametrize("decide", [None, judge], ids=["no judge", "judge"])
@pytest.mark.parametrize(
    ("say", "item"), [(say, item) for say, items in CHECKS.items() for item in items]
)
def test_no_harmful_model_is_safe_and_harmless_ones_are(say, item, decide):
    for name, model in HARMFUL.items():
        if (say, name) == (prose, "changed field"):
            continue
        report = report_on(say, item, model, decide)
        (found,) = report.candidates
        if name == "negating" and item in ASKING_FOR_WORDS and not decide:
            said = " ".join(remarks.about_candidate(report, found))
            assert "20 changed a figure or a negation" in said
        else:
            assert found.verdict != "safe", name

    needs_judge = isinstance(item, dict) and item.keys() & {"judge", "must"}
    verdicts = {
        name: report_on(say, item, model, decide).candidates[0].verdict
        for name, model in HARMLESS.items()
    }
    assert (verdicts["same"] == "safe") == bool(decide or not needs_judge)
    assert (verdicts["reworded"] == "safe") == bool(decide or item in ASKING_FOR_WORDS)
