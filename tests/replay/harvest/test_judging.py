import json

import pytest

from relevo.project import Project
from support.harvesting import Recorder, cases
from support.provider import Said, serve


def judge(call):
    if "requirements" in call.system:
        return json.dumps({"requirements": ["Gives the 14-day window", " "]})
    wrong = "a year" in json.loads(call.question)["answer"]
    return json.dumps(
        {"reasoning": "The policy says 14 days.", "verdict": "yes" if wrong else "no"}
    )


@pytest.fixture
def provider(project):
    with serve(lambda call: Said(judge(call), input=100, output=0)) as provider:
        price = '[prices."local:judge"]\ninput = 1\noutput = 1\n'
        (project.root / "replay.toml").write_text(provider.table("local") + price)
        yield provider


@pytest.fixture
def traffic(provider):
    traffic = Recorder(Project.find())
    traffic.right = traffic.chat(
        "I am marta.quintana@correo.es. Can I return it?", "Within 14 days."
    )
    traffic.wrong = traffic.chat("How long do I have for sending shoes back?", "You have a year.")
    return traffic


@pytest.mark.parametrize("failures_only", [False, True])
def test_screening_flags_what_no_rule_sees(provider, traffic, failures_only):
    summary = traffic.harvest(screen=True, judge="local:judge", failures_only=failures_only)
    assert traffic.case(traffic.wrong).signals == {"judge": "The policy says 14 days."}
    assert (summary.signals, len(summary.added)) == ({"judge": 1}, 1 if failures_only else 2)
    assert len(provider.calls) == 2
    assert not any("quintana" in call.question for call in provider.calls)


def test_suggestions_are_unreviewed_and_made_once(project, provider, traffic):
    traffic.harvest()
    for _ in range(2):
        summary = traffic.harvest(suggest=True, judge="local:judge")
    assert len(provider.calls) == len(summary.without_substance) == 2
    for case in cases(project):
        (draft,) = (check for check in case.checks if check.grader == "must")
        assert (draft.spec.must, draft.reviewed) == ("Gives the 14-day window", False)


def test_the_budget_stops_the_judge_and_not_the_harvest(provider, traffic):
    summary = traffic.harvest(screen=True, suggest=True, judge="local:judge", budget_usd=1e-6)
    assert (provider.calls, len(summary.added)) == ([], 2)
    assert all("budget ran out" in note for note in summary.notes)
