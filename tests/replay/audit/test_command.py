import json
import os
import select
import subprocess
import sys

import pytest

from relevo.cases.labels import read_labels
from relevo.compare import compare
from support import judged
from support.harvesting import write


def at_a_terminal(*arguments, reply):
    """Run `replay`, and type `reply(screen so far)` at each prompt. Returns all that it showed."""
    ours, theirs = pytest.importorskip("pty").openpty()
    command = [sys.executable, "-m", "relevo", *arguments]
    environment = os.environ | {"NO_COLOR": "1", "TERM": "dumb"}
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
    screen, replies = b"", 0
    # The process is asked first, so that what it prints just before it ends is still read.
    while process.poll() is None or select.select([ours], [], [], 0)[0]:
        screen += os.read(ours, 65536) if select.select([ours], [], [], 0.1)[0] else b""
        if screen.count(b"q to stop:") > replies:
            replies += 1
            os.write(ours, f"{reply(screen.decode())}\n".encode())
    os.close(ours)
    os.close(theirs)
    assert process.returncode == 0, screen
    return screen.decode()


def findings(replay, *arguments):
    (found,) = json.loads(replay("audit", "--json", *arguments).stdout)["checks"]
    return found


def test_a_person_labels_blind_and_then_sees_the_disagreements(project, replay):
    with judged.provider(" [bold]\x1b]0;title\x07") as served:
        judged.write_suite(project, served)
        judged.run_suite(project)

    def fairly(screen):
        return "No" if judged.is_rude(screen.rpartition("Answer ")[2]) else "y"

    asking, _, told = at_a_terminal("audit", "--count", "16", reply=fairly).partition(
        "You labelled"
    )
    assert "local:" not in asking and "Thought it over" not in asking
    assert "[bold]" in asking and "\x1b]" not in asking + told
    assert "88% (64–97%)" in told
    assert "shop/order-2, local:new: you failed it, the judge passed it" in told
    assert "Thought it over" in told

    judge, _ = json.loads(replay("report", "--format", "json", status=None).stdout)["judges"]
    assert (judge["labels"], judge["agreement"]["value"]) == (16, 14 / 16)


def test_stopping_keeps_the_finished_cases(project, run):
    keys = iter(["maybe", "c", "y", "y", "n", "q"])
    screen = at_a_terminal("audit", reply=lambda _: next(keys))
    assert "[user]" in screen and "You labelled 2 answers" in screen
    assert [label.passed for label in read_labels(project.evals / "shop")] == [True, True]


def test_the_last_answer_can_be_mended_and_a_change_is_kept_on_stopping(project, run):
    # Skip a case, label the next, go back from the end, change its first answer, and stop.
    keys = iter(["x", "y", "b", "y", "y", "b", "n", "q"])
    first, second, *_ = judged.drawn(project, run)
    at_a_terminal("audit", "--count", "2", reply=lambda _: next(keys))
    labels = {(one.case, one.model): one.passed for one in read_labels(project.evals / "shop")}
    name, models = second.case.path.stem, [answer.models[0] for answer in second.answers]
    assert labels == {(name, models[0]): False, (name, models[1]): True}
    assert judged.drawn(project, run)[0] == first


def test_nothing_is_asked_without_a_terminal(project, run, replay):
    assert "No answer has a label" in replay("audit", stdin="y\n" * 20).stderr
    assert read_labels(project.evals / "shop") == []


def test_a_changed_rubric_or_judge_is_scored_on_the_same_labels(project, provider, run, replay):
    judged.label_all(project, run)
    before = findings(replay)
    assert (before["labels"], before["too_kind"], before["too_harsh"]) == (16, 2, 0)
    assert before["kappa"]["value"] == pytest.approx(0.6)
    assert [one["case"] for one in before["disagreements"]] == ["shop/order-2", "shop/order-6"]

    provider.calls.clear()
    assert findings(replay, "--judge", "local:judge-strict")["agreement"]["value"] == 1

    write(project, "suite.yaml", judged.SUITE.format(question=judged.STRICT) + "system: New.\n")
    assert findings(replay, "--rescore")["agreement"]["value"] == 1
    assert {call.model for call in provider.calls} == {"judge", "judge-strict"}
    assert not any("New." in call.question for call in provider.calls)

    judge, _ = compare(judged.run_suite(project)).judges
    assert (judge.labels, judge.agreement.value) == (16, 1)


def test_labels_on_a_changed_requirement_are_passed_over(project, provider, replay):
    judged.write_suite(project, provider, size=1)
    write(project, "cases/order-1.yaml", "input: Order 1?\nexpect:\n  - must: Names it.\n")
    judged.label_all(project, judged.run_suite(project))
    write(project, "cases/order-1.yaml", "input: Order 1?\nexpect:\n  - must: Gives a date.\n")
    done = replay("audit", "--rescore")
    assert "Passed over 2 labels" in done.stderr
    assert "manners" in done.stdout and "must" not in done.stdout


def test_the_judge_that_compares_two_answers_is_audited_too(project, provider, replay):
    judged.write_suite(project, provider)
    judged.without_rubrics(project)
    judged.run_suite(project)

    def fairly(screen):
        first, _, second = screen.rpartition("\nAnswer 1")[2].partition("Answer 2")
        return "2" if judged.is_rude(first) else "1" if judged.is_rude(second) else "s"

    asking = at_a_terminal("audit", reply=fairly).partition("You labelled 8 answers")[0]
    assert asking.count("Happy to help") == 8
    for found in findings(replay), findings(replay, "--rescore"):
        assert (found["check"], found["labels"], found["too_kind"]) == ("pairwise", 8, 2)
        assert found["disagreements"][0]["references"] == ["Happy to help with order 2."]
        assert found["agreement"]["value"] == 6 / 8


def test_without_a_run_it_says_how_to_make_one(project, replay):
    assert "replay --against" in replay("audit", status=2).stderr
