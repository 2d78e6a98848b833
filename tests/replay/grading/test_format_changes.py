"""A change of format can break an app's parser, although a judge calls the answers as good."""

import json
import re

import pytest
from benchmarks.verdicts import graded_report

from relevo_graders import Answer, Call, Task, parse_check

PROMPT = "Give JSON, or SQL, or a <queue>, or an Action and an Action Input, or ## Risks."


def order(n, **changes):
    fields = {"id": n, "state": ["open", "on hold"][n % 2], "due": f"2027-03-{10 + n % 19}"}
    fields["lines"] = [{"price": f"${n + 1}"}]
    return json.dumps(fields | changes)


def label(n):
    return ["billing", "delivery", "returns"][n % 3]


def query(n):
    return f"SELECT total FROM orders WHERE id = {n}"


def tagged(n):
    return f"We have sent order {n} to you again.\n<queue>{label(n)}</queue>"


def steps(n):
    return f"Action: find_order\nAction Input: {n}"


def title(n):
    return f"Order {n} arrived late and with a broken lid"


def prose(n):
    return f"Summary: order {n} left the depot on Monday, and will reach you soon."


def rows(n, separator=","):
    return "\n".join(separator.join(["lid", str(n), label(n + row)]) for row in range(2 + n % 2))


def searches(n, start=""):
    return f"{start}where is order {n}\n{start}refund for late order {n}"


def explained(n):
    return f"I have read the message with care.\n```json\n{order(n)}\n```"


def json_lines(n):
    return f"{order(n)}\n{order(n + 1)}"


def report(n):
    return f"Order {n} is late.\n## Risks\nThe customer may leave."


def chat(n, gap=" "):
    return f"order {n} is on its way,{gap}and thanks for waiting 😊"


def thai(n, gap=" "):
    return f"พัสดุหมายเลข {n} ของคุณกำลังอยู่ระหว่างการจัดส่ง{gap}ขอบคุณที่รอค่ะ"


def result(recorded, answer, baseline=None, checks=("not_empty",)):
    """Compare under a judge that catches planted errors, and calls every real pair a tie."""
    baseline = baseline or recorded

    def decide(material):
        n = int(material["conversation"].split()[-1])
        real = baseline(n), answer(n)
        first, second = (material[name] in real for name in ("answer_1", "answer_2"))
        return "tie" if first == second else "1" if first else "2"

    rows = [
        (
            Task(question=f"Order {n}?", transcript=f"{PROMPT} {n}", recorded=Answer(recorded(n))),
            tuple(map(parse_check, checks)),
            Answer(baseline(n)),
            Answer(answer(n)),
        )
        for n in range(200)
    ]
    return graded_report(rows, decide)[0].candidates[0]


@pytest.mark.parametrize(
    ("recorded", "answer", "change"),
    [
        (order, lambda n: f"```json\n{order(n)}\n```", "has a Markdown code fence"),
        (lambda n: f"```json\n{order(n)}\n```", order, "is not one Markdown code block"),
        (order, lambda n: f"Here it is: {order(n)}", "is not JSON alone"),
        (order, lambda n: f"[{order(n)}]", "the answer is not an object"),
        (order, lambda n: order(n, id=str(n)), "`id` is not a number"),
        (order, lambda n: order(n).replace('"due"', '"date"'), "lacks the key `due`"),
        (order, lambda n: order(n).replace("price", "cost"), "an item of `lines` lacks the key"),
        (order, lambda n: order(n, due=f"{10 + n % 19}-03-2027"), "`due` is not written like"),
        (order, lambda n: order(n).replace("$", "USD "), "`lines.price` is not written like `$9`"),
        (order, lambda n: order(n).replace("open", "Open"), "`state` is the same label"),
        (label, lambda n: f"{label(n).title()}.", "the same label, but written another way"),
        (label, lambda n: f"I would say that this is about {label(n)}.", "is not a label alone"),
        (lambda n: str(n % 5), lambda n: f"{n % 5}/5", "is not a number alone"),
        (query, lambda n: f"Run this:\n{query(n)}", "is not SQL alone"),
        (tagged, lambda n: re.sub("</?queue>", "", tagged(n)), "lacks `</queue>`"),
        (steps, lambda n: steps(n).replace("Action:", "**Action:**"), "lacks `Action:`"),
        (title, lambda n: f"Here is a title:\n\n{title(n)}", "has several lines"),
        (order, lambda n: order(n).replace("on hold", "paused"), "`state` is a label that no"),
        (label, lambda n: f"{label(n)} team", "the answer is a label that no"),
        (lambda n: f"```json\n{order(n)}\n```", lambda n: f"```\n{order(n)}\n```", "with ```json"),
        (explained, lambda n: explained(n).replace("```", ""), "no line that starts with ```"),
        (explained, lambda n: explained(n).replace('"due"', '"date"'), "lacks the key `due`"),
        (json_lines, lambda n: f"[{order(n)}, {order(n + 1)}]", "is not an object"),
        (report, lambda n: report(n).replace("## Risks", "**Risks**"), "lacks `## Risks`"),
        (rows, lambda n: rows(n, ";"), "lacks the separator ','"),
        (rows, lambda n: rows(n).replace("lid", "lid, blue"), "is not 3 values"),
        (searches, lambda n: searches(n, "- "), "does not start with plain text"),
        (lambda n: searches(n, "1. "), searches, "does not start with `1.`"),
        (searches, lambda n: f"Here they are:\n{searches(n)}", "has a preamble"),
        (searches, lambda n: searches(n).replace("\n", ", "), "all on one line"),
    ],
)
def test_another_format_is_not_safe_and_is_named(recorded, answer, change):
    found = result(recorded, answer)
    assert found.verdict == "inconclusive"
    assert change in found.sentence
    assert "--any-format suite" in found.advice[0]


@pytest.mark.parametrize(
    ("recorded", "answer"),
    [
        (order, lambda n: json.dumps(json.loads(order(n)), indent=2, sort_keys=True)),
        (order, lambda n: order(n, id=n + 0.0, note="It is late.")),
        (order, lambda n: order(n, due=None)),
        (query, lambda n: query(n).lower().replace(" where", "\nwhere")),
        (prose, lambda n: f"**Order {n}** left on Monday.\n\n- It will reach you soon."),
        (lambda n: f"Town {chr(0x4E00 + n)}", lambda n: f"town {chr(0x4E00 + n)}."),
        (lambda n: prose(n) if n % 4 else "Thanks!", lambda n: prose(n) if n % 4 else "Thanks."),
        (lambda n: label(n).title() if n % 2 else label(n), lambda n: label(n).upper()),
        (chat, lambda n: chat(n, "\n\n")),
        (thai, lambda n: thai(n, "\n\n")),
        (rows, lambda n: rows(n).replace("lid", '"lid, blue"')),
        (explained, lambda n: f"Here is the order:\n\n```json\n{order(n, note='Late')}\n```"),
        (lambda n: f"Hello,\n{title(n)}.\nThe shop", lambda n: f"Hello! Note:\n- {title(n)}."),
        (label, lambda n: label(n) if n % 50 else "queue"),
    ],
)
def test_what_no_parser_relies_on_stays_safe(recorded, answer):
    assert result(recorded, answer).verdict == "safe"


def test_only_the_excess_over_the_baseline_counts():
    def slips(share, offset):
        return lambda n: f"{label(n)}." if (n + offset) % 100 < share else label(n)

    assert result(label, slips(1, 0), slips(1, 50), ["same_label"]).verdict == "safe"
    assert result(label, slips(8, 0), slips(1, 50), ["same_label"]).verdict == "inconclusive"


def test_a_loss_in_another_format_is_still_a_loss():
    checks = [{"json": {"state": "open"}}]
    found = result(lambda n: order(2 * n), lambda n: f"```\n{order(2 * n + 1)}\n```", checks=checks)
    assert found.verdict == "worse"


def written(baseline, answer, checks, system=lambda n: "", cases=200):
    """Compare on cases that have no recording, with no judge."""
    rows = [
        (
            Task(question=f"Order {n}?", system=system(n), transcript=f"{PROMPT} {n}"),
            tuple(map(parse_check, checks(n))),
            Answer(baseline(n)),
            Answer(answer(n)),
        )
        for n in range(cases)
    ]
    return graded_report(rows, None)[0].candidates[0]


def test_without_recordings_the_format_is_the_baselines():
    def checks(n):
        return [{"label": label(n)}]

    found = written(label, lambda n: f"**{label(n).title()}**", checks)

    assert found.verdict == "inconclusive"
    assert "another format" in found.sentence
    assert written(label, label, checks).verdict == "safe"


@pytest.mark.parametrize(
    ("expected", "baseline", "answer"),
    [
        (lambda n: ["2fa", "billing"][n % 2], "{}", "{}."),
        (lambda n: ["2fa", "billing"][n % 2], "Label: {}", "Label: {}."),
        (lambda n: f"intent_{chr(0x4E00 + n)}", "{}", "Intent: **{}**"),
    ],
)
def test_a_label_keeps_its_spelling_where_labels_are_no_fixed_set(expected, baseline, answer):
    found = written(
        lambda n: baseline.format(expected(n)),
        lambda n: answer.format(expected(n)),
        lambda n: [{"label": expected(n)}],
    )
    assert found.verdict == "inconclusive"
    assert found.evidence.other_format[0].example in found.advice[0]


def test_a_label_that_only_the_last_cases_have_keeps_its_spelling():
    def expected(n):
        return "returns" if str(n).startswith("9") else label(n % 2)

    found = written(
        lambda n: f"({expected(n)})",
        lambda n: f"({expected(n)})".replace("returns", "Returns"),
        lambda n: [{"label": expected(n)}],
        cases=1000,
    )
    assert found.evidence.other_format[0].cases == 111


@pytest.mark.parametrize("style", ["{}", "({})"])
def test_a_right_label_that_the_baseline_never_gives_is_no_other_format(style):
    found = written(
        lambda n: style.format(label(n % 3 % 2)),
        lambda n: style.format(label(n)),
        lambda n: [{"label": label(n)}],
    )
    assert found.verdict == "safe"


@pytest.mark.parametrize("every", [2, 12])
def test_each_task_of_a_mixed_suite_keeps_its_own_format(every):
    def compare(wrap):
        return written(
            lambda n: label(n) if n % every else order(n),
            lambda n: label(n) if n % every else wrap.format(order(n)),
            lambda n: [{"label": label(n)} if n % every else {"json": json.loads(order(n))}],
            system=lambda n: "Classify." if n % every else "Extract.",
        )

    assert compare("```json\n{}\n```").verdict == "inconclusive"
    assert compare("{}").verdict == "safe"


def test_a_baseline_that_fails_its_checks_sets_no_format():
    def checks(n):
        return [{"equals": label(n)}]

    assert written(lambda n: f"```\nIt is {label(n)}\n```", label, checks).verdict == "safe"


@pytest.mark.parametrize(
    ("changed", "change"),
    [
        ({"due": "10/03/2027"}, "in a call of `find`, `due` is not written like"),
        ({"id": "7"}, "`id` is not a number"),
        ({"state": "Open"}, "`state` is the same label"),
        ({"id": None}, "the call to find"),
        ({"due": None, "date": "2027-03-10"}, "lacks the key `due`"),
        ({"limit": None}, ""),
        ({"topic": "refunds"}, ""),
        ({"words": "orders that are late"}, ""),
    ],
)
def test_a_tools_arguments_keep_their_format(changed, change):
    def call(n, **changes):
        usual = {"id": 7, "state": "open", "due": "2027-03-10", "words": f"late {'o' * n}"}
        more = {"limit": 5, "topic": label(n)}
        given = {k: v for k, v in (usual | more | changes).items() if v is not None}
        return Answer(tool_calls=(Call("find", given),), finish="tool_calls")

    def decide(material):
        n = int(material["conversation"].split()[-1])
        real = [each.tool_calls[0].render() for each in (call(n), call(n, **changed))]
        first, second = (any(r in material[a] for r in real) for a in ("answer_1", "answer_2"))
        return "tie" if first == second else "1" if first else "2"

    tools = {"find": {"type": "object", "required": ["id"], "properties": {"limit": {}}}}
    tasks = [Task(transcript=f"Order {n}", tools=tools, recorded=call(n)) for n in range(200)]
    checks = (parse_check("not_empty"),)
    rows = [(task, checks, call(n), call(n, **changed)) for n, task in enumerate(tasks)]
    (found,) = graded_report(rows, decide)[0].candidates

    assert found.verdict == ("inconclusive" if change else "safe")
    assert change in found.sentence
