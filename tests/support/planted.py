"""Real runs in which the candidate has one planted fault, and a smaller one beside it."""

import json
import re

import relevo
from relevo.project import Project
from relevo.runs import load_run
from support.agents import every_tenth, open_shop
from support.harvesting import write
from support.provider import serve

POLICY = "Says that returns are free within 14 days"


def _number(text):
    return int(re.search(r"\d+", text)[0])


def _run(project, answer, suite, cases):
    with serve(answer) as served:
        (project.root / "replay.toml").write_text(served.table("local"))
        write(project, "suite.yaml", f"baseline: local:old\n{suite}")
        for number, case in enumerate(cases, 1):
            write(project, f"cases/case-{number}.yaml", json.dumps(case))
        relevo.replay(against="local:new")
    return load_run(Project.find())


def swapped_dates(project, checked=True):
    """The candidate swaps day and month in 8 of 12 invoices, and gets one total wrong."""

    def invoice(number):
        return {"total": 10 * number, "invoice_date": f"2026-01-{number:02}", "currency": "EUR"}

    def answer(call):
        number = _number(call.question)
        fields = invoice(number) | {"notes": f"This was read off the page by {call.model} today."}
        if call.model == "new" and number > 4:
            fields["invoice_date"] = f"2026-{number:02}-01"
        if call.model == "new" and number == 5:
            fields["total"] = 0
        return json.dumps(fields)

    cases = [
        {
            "input": f"Read invoice {n}.",
            "expect": [{"json": invoice(n)} if checked else "not_empty"],
        }
        for n in range(1, 13)
    ]
    return _run(project, answer, "", cases)


def dropped_fact(project, must=True):
    """The candidate leaves the return policy out of 8 of 12 answers, and is rude in another."""

    def judge(material):
        if "answer" in material:
            said = material["answer"]
            good = "14 days" in said if "returns" in material["reference"] else "Hello" in said
            return {"reasoning": "It does." if good else "It does not.", "verdict": good}
        first, second = material["answer_1"], material["answer_2"]
        for words, reason in (
            ("14 days", "One leaves out the 14 days for free returns. Fault: incomplete"),
            ("Hello", "One is curt. Fault: style"),
        ):
            if (words in first) != (words in second):
                return {"reasoning": reason, "verdict": "1" if words in first else "2"}
        return {"reasoning": "They say the same.", "verdict": "tie"}

    def answer(call):
        if call.model == "judge":
            reply = judge(json.loads(call.question))
            verdict = {True: "yes", False: "no"}.get(reply["verdict"], reply["verdict"])
            return json.dumps(reply | {"verdict": verdict})
        number, new = _number(call.question), call.model == "new"
        greeting = "Look." if new and number == 1 else "Hello!"
        policy = "" if new and number > 4 else " Returns are free within 14 days."
        return f"{greeting} You can send order {number} back from any post office.{policy}"

    expect = [{"must": "Greets the customer"}, {"must": POLICY}] if must else ["not_empty"]
    cases = [{"input": f"Can I return order {n}?", "expect": expect} for n in range(1, 13)]
    return _run(project, answer, "judge: local:judge\n", cases)


def wrong_amount(project, confirm=True):
    """The candidate refunds a wrong amount in two of the agent's conversations."""
    with open_shop(project) as shop:
        shop.record([3, 4, 5, 13], thanks=True, confirm=confirm)
        shop.harvest()
        shop.replay(every_tenth(lambda refund: [("refund", refund[1] | {"amount": 999})]))
    return load_run(shop.project)
