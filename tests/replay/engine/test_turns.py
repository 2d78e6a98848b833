import json
import re
import subprocess
import sys
import threading

import numpy as np
import pytest

import relevo
from relevo.engine.recorded_tools import UNAVAILABLE
from relevo.history import prediction
from relevo.history.predicted import outcome
from relevo.runs.routes import calls_of
from relevo.traffic import open_traffic
from relevo_graders import Call
from relevo_proxy.errors import UserError
from support.agents import POLICY, TOOLS, agent, open_shop, run_tool
from support.harvesting import cases, write

DIALECTS = ("openai-chat", "openai-responses", "anthropic", "gemini", "gemini-interactions")
REFUND = ("refund", {"order": 7, "amount": 27})


@pytest.fixture
def shop(project):
    with open_shop(project) as shop:
        yield shop


def following(*plan):
    """Make a model that makes these calls, one at a time, and then answers."""
    return lambda seen: list(plan[len(seen.calls) :][:1]) or "Done."


def route_of(shop, script, **options):
    shop.replay(script, baseline="recorded", **options)
    [trial] = shop.trials()
    return trial, [(call.name, call.source) for call in calls_of(trial.route)]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_model_takes_its_own_route_and_keeps_its_signed_reasoning(shop, dialect, stream):
    shop.record([7], "anthropic" if dialect == "openai-chat" else "openai-chat", stream=stream)
    shop.harvest()
    shop.configure(dialect)

    trial, route = route_of(shop, agent(reads=("get_policy", "get_order"), at_once=True))

    assert route == [(name, "recording") for name in ("get_policy", "get_order", "refund")]
    assert (trial.answer.text, trial.answer.tool_calls) == ("Order 7 is settled.", (Call(*REFUND),))
    assert shop.provider.seen[-1].result("get_policy") == POLICY
    sent = sum(len(json.dumps(seen.body)) // 4 for seen in shop.provider.seen)
    assert (len(trial.route), trial.tokens.input) == (3, sent)
    assert trial.cost_usd == pytest.approx((sent + 4 * trial.tokens.output) / 1e6)


def test_a_result_is_served_only_after_the_same_writes(shop):
    look = ("get_order", {"order": 7})
    states = iter(["paid", "ok", "refunded"])
    shop.models["old"] = following(look, REFUND, look, ("get_policy", {}))
    shop.record([7], tool=lambda name, _: POLICY if name == "get_policy" else next(states))
    shop.harvest()

    trial, _ = route_of(shop, following(("get_policy", {}), look, look, REFUND, look))

    results = [call.result for call in calls_of(trial.route)]
    assert results == [UNAVAILABLE, "paid", "paid", "ok", "refunded"]
    assert trial.left_recording


def test_a_read_is_served_from_a_later_turn_of_the_conversation(shop):
    shop.models["old"] = lambda seen: (
        [("get_policy", {})] if len(seen.said) == 2 and not seen.calls else "Done."
    )
    [[first, *_]] = shop.record([7], thanks=True)
    shop.harvest()

    trial, route = route_of(shop, following(("get_policy", {})), case=shop.recorder.case(first).id)

    assert (route, trial.left_recording) == ([("get_policy", "recording")], False)


def test_a_write_that_was_not_recorded_ends_the_turn(shop):
    shop.record([7])
    shop.harvest()

    trial, route = route_of(shop, following(("refund", {"order": 7, "amount": 99}), REFUND))

    assert route == [("refund", "not_run")]
    assert trial.answer.tool_calls == (Call("refund", {"order": 7, "amount": 99}),)
    assert len(shop.provider.seen) == 1
    # The call that production would still make counts in the prediction, and not in the bill.
    assert 2 * trial.cost_usd < trial.production_cost_usd < 3 * trial.cost_usd


def test_writes_made_together_may_come_in_any_order_and_others_may_not(shop):
    other = ("refund", {"order": 8, "amount": 1})
    shop.models["old"] = lambda seen: "Done." if seen.calls else [REFUND, other]
    shop.record([7])
    shop.harvest()
    assert route_of(shop, following(other, REFUND))[1] == [("refund", "recording")] * 2

    shop.models["old"] = following(REFUND, other)
    [[first, *_]] = shop.record([7])
    shop.harvest()
    _, route = route_of(shop, following(other, REFUND), case=shop.recorder.case(first).id)
    assert route == [("refund", "out_of_order")] * 2


def test_a_loop_stops_at_the_step_limit_and_fails(shop):
    shop.record([7])
    shop.harvest()
    shop.edit_suite("max_steps: 5\n")

    trial, route = route_of(shop, lambda seen: [("get_policy", {})])

    assert (len(route), trial.answer.finish) == (5, "step_limit")
    assert [grade.passed for grade in trial.grades if grade.name == "finishes"] == [False]


def test_the_users_function_answers_reads_and_is_never_given_a_write(shop, project):
    (project.root / "lookups.py").write_text(
        "import pathlib\n"
        "def answer(tool, arguments, writes):\n"
        "    with open(pathlib.Path(__file__).with_name('asked'), 'a') as log:\n"
        "        print(tool, len(writes), file=log)\n"
        "    return {'left': 3 // arguments['shelf']}\n"
    )
    shop.record([7])
    shop.harvest()
    shop.edit_suite("read_function: lookups.py:answer\n")
    plan = [("get_stock", {"shelf": 1}), ("get_policy", {}), REFUND, ("get_stock", {"shelf": 0})]

    report = shop.replay(following(*plan, ("refund", {})), baseline="recorded")

    calls = list(calls_of(shop.trials()[0].route))
    assert (calls[0].source, calls[0].result) == ("function", '{"left":3}')
    assert calls[3].result == UNAVAILABLE
    assert (project.root / "asked").read_text() == "get_stock 0\nget_stock 1\n"
    assert "ZeroDivisionError at lookups.py:5" in " ".join(report.notes)


def test_a_missing_function_is_refused_before_any_call(shop, project):
    shop.record([7])
    shop.harvest()
    shop.edit_suite("read_function: absent.py:answer\n")
    with pytest.raises(UserError, match=r"suite\.yaml: `read_function`"):
        shop.replay(agent())
    assert not shop.provider.seen
    assert not list(project.state.glob("runs/*/"))


def test_a_resume_goes_on_inside_a_turn(shop):
    shop.record([7])
    shop.harvest()

    assert not shop.replay(agent(), baseline="recorded", max_calls=2).complete
    report = relevo.replay(resume=True, max_calls=10)

    assert report.complete
    assert [len(seen.calls) for seen in shop.provider.seen] == [0, 1, 2, 3]
    [trial] = shop.trials()
    assert (len(trial.route), trial.cost_usd) == (4, pytest.approx(report.spent_usd))


def test_a_killed_run_resumes_to_the_same_outcomes(shop, project):
    shop.record(range(12))
    shop.harvest()
    shop.replay(agent(), baseline="recorded")
    whole = [(trial.answer, trial.route, trial.tokens) for trial in shop.trials()]
    shop.provider.seen.clear()
    killed = threading.Event()

    def kills(seen):
        if len(shop.provider.seen) >= 22 and not killed.is_set():
            process.kill()
            killed.set()
        return agent()(seen)

    shop.models["new"] = kills
    options = ["--against", "local:new", "--baseline", "recorded", "--concurrency", "3"]
    process = subprocess.Popen(
        [sys.executable, "-m", "relevo", *options], stderr=subprocess.DEVNULL
    )
    assert process.wait() == -9
    relevo.replay(resume=True)

    assert [(trial.answer, trial.route, trial.tokens) for trial in shop.trials()] == whole
    assert len(shop.provider.seen) <= 12 * 4 + 3


def test_a_dry_run_counts_every_call_of_a_turn(shop):
    shop.record(range(5))
    shop.harvest()
    dry = relevo.dry_run("local:new")
    report = shop.replay(agent())
    assert dry.calls == len(shop.provider.seen) == 40
    assert dry.cost_usd == pytest.approx(report.spent_usd, rel=0.4)


def test_a_forced_first_call_does_not_hold_for_the_rest_of_the_turn(shop, project):
    suite = {"tools": TOOLS, "baseline": "local:old", "parameters": {"tool_choice": "required"}}
    write(project, "suite.yaml", json.dumps(suite))
    write(project, "cases/a.yaml", "input: Order 7?\nturn:\n  calls:\n    - tool: get_policy\n")
    shop.models["old"] = following(("get_policy", {}))

    shop.replay(shop.models["old"])

    choices = [seen.body.get("tool_choice") for seen in shop.provider.seen if seen.model == "new"]
    assert choices == ["required", None]


def test_a_turn_can_be_written_by_hand(shop, project):
    write(project, "suite.yaml", json.dumps({"tools": TOOLS, "baseline": "local:old"}))
    write(
        project,
        "cases/broken.yaml",
        """
        input: Order 7 arrived broken.
        turn:
          calls:
            - tool: get_order
              arguments: {order: 7}
              result: {total: 27}
            - tool: get_policy
              result: Refund in full.
            - tool: refund
              arguments: {order: 7, amount: 27}
        """,
    )

    shop.replay(agent(writes=lambda order, refund: []))

    [baseline], [candidate] = shop.trials(0), shop.trials(1)
    results = [call.result for call in calls_of(baseline.route)]
    assert results == ['{"total":27}', "Refund in full.", "OK"]
    assert [g.passed for trial in (baseline, candidate) for g in trial.grades] == [True, False]


def test_a_write_that_the_turn_never_reached_is_not_named_as_a_cause(shop, project):
    calls = [{"tool": "refund", "arguments": REFUND[1]}, {"tool": "refund_fee"}]
    tools = [*TOOLS, {"name": "refund_fee"}]
    write(project, "suite.yaml", json.dumps({"tools": tools, "baseline": "local:old"}))
    write(project, "cases/a.yaml", json.dumps({"input": "Order 7?", "turn": {"calls": calls}}))
    shop.models["old"] = following(REFUND, ("refund_fee", {}))

    report = shop.replay(following(("refund", {"order": 7, "amount": 99}), ("refund_fee", {})))

    assert [cause.name for cause in report.candidates[0].causes] == ["Wrong amount in refund"]


@pytest.mark.parametrize(
    ("suite", "turn", "message"),
    [
        ({}, "calls: [{tool: refund}]", "a.yaml:2: a turn needs tools"),
        ({"tools": TOOLS}, "calls: [{tool: refnd}]", "Did you mean `refund`"),
        ({"tools": TOOLS}, "calls: [{tool: refund, arguments: 7}]", "must be a mapping"),
        ({"tools": TOOLS}, "calls: [{tool: refund, reslt: 7}]", "Did you mean `result`"),
        ({"tools": TOOLS}, "file: conversations/gone.yaml", "gone.yaml is in neither"),
    ],
)
def test_a_mistake_in_a_written_turn_gets_its_place_and_a_fix(shop, project, suite, turn, message):
    write(project, "suite.yaml", json.dumps({"baseline": "local:old", **suite}))
    write(project, "cases/a.yaml", f"input: Hello\nturn:\n  {turn}\n")
    with pytest.raises(UserError, match=message):
        shop.replay(agent())


def test_a_run_on_some_cases_says_how_much_of_the_traffic_it_covers(shop, project):
    shop.record(range(5))
    shop.harvest()
    (found,) = shop.replay(agent(), case=cases(project)[0].id).candidates
    assert "on 20% of your traffic" in found.sentence


def test_a_suite_harvested_with_a_filter_does_not_speak_for_all_the_traffic(shop):
    shop.record(range(5))
    shop.harvest(models=("old",))
    (found,) = shop.replay(agent()).candidates
    assert "on the traffic harvested for “" in found.sentence


def test_production_is_set_beside_the_prediction_turn_for_turn(shop):
    shop.record(range(5))
    shop.harvest()
    shop.replay(agent(), baseline="recorded")

    with open_traffic(shop.project) as traffic:
        everything = np.ones(len(traffic.table), bool)
        found = outcome(traffic, everything, prediction(shop.project, "local:old"))

    assert found.cost_usd.production == pytest.approx(found.cost_usd.predicted.value, rel=0.01)
    assert found.latency_s.production == pytest.approx(4 * 0.8)


@pytest.mark.parametrize(
    ("text", "goes_on"),
    [
        ("We have sent the money back to your card.", True),
        ("SELECT id FROM orders WHERE paid", False),
    ],
)
def test_a_turn_goes_on_after_a_message_in_other_words_but_not_a_query(shop, text, goes_on):
    def note(text):
        return "refund", {"order": 7, "note": text}

    too_much = ("refund", {"order": 7, "amount": 99})
    shop.models["old"] = following(note("Your money is on its way to you."), REFUND)
    shop.record([7])
    shop.harvest()

    trial, route = route_of(shop, following(note(text), too_much))

    assert (Call(*too_much) in trial.answer.tool_calls) == goes_on
    assert route[0][1] == ("reworded" if goes_on else "not_run")


@pytest.mark.parametrize(("notify", "source"), [(True, "recording"), (False, "not_run")])
def test_an_argument_may_be_given_at_its_default(shop, monkeypatch, notify, source):
    properties = {"notify": {"type": "boolean", "default": True}}
    monkeypatch.setitem(TOOLS[-1]["parameters"], "properties", properties)
    shop.models["old"] = following(REFUND)
    shop.record([7])
    shop.harvest()

    trial, route = route_of(shop, following(("refund", REFUND[1] | {"notify": notify})))

    assert route == [("refund", source)]
    assert (trial.answer.tool_calls == (Call(*REFUND),)) == notify


def test_a_one_step_case_takes_an_argument_at_its_default_for_the_same_call(shop, monkeypatch):
    properties = {"notify": {"type": "boolean", "default": True}}
    monkeypatch.setitem(TOOLS[-1]["parameters"], "properties", properties)
    shop.models["old"] = following(REFUND)
    shop.record([7])
    shop.harvest(steps=True)

    shop.replay(following(("refund", REFUND[1] | {"notify": True})), baseline="recorded")

    [call] = [call for trial in shop.trials() if trial.answer for call in trial.answer.tool_calls]
    assert call == Call(*REFUND)


@pytest.mark.parametrize(
    "reads", [("get_order",), ("get_order", "get_policy", "get_policy"), ("get_order", "get_stock")]
)
def test_predicted_cost_counts_what_later_turns_would_read(shop, reads):
    def long_result(name, arguments):
        return f"The {name} tool has much to say. " * 60

    def converse():
        shop.provider.seen.clear()
        shop.converse(["Order 7 arrived broken.", "Thank you.", "Bye."], tool=long_result)
        return sum(len(json.dumps(seen.body)) // 4 for seen in shop.provider.seen)

    converse()
    shop.harvest()
    shop.replay(agent(reads=reads), baseline="recorded")
    trials = shop.trials()
    shop.models["old"] = agent(reads=reads)

    live_tokens = converse()

    predicted_tokens = sum(t.cold_cost_usd * 1e6 - 4 * t.tokens.output for t in trials)
    assert predicted_tokens == pytest.approx(live_tokens, rel=0.05)
    assert sum(t.tokens.input for t in trials) != pytest.approx(live_tokens, rel=0.05)


def test_trying_an_unavailable_read_again_is_not_predicted_for_production(shop):
    shop.record([7])
    shop.harvest()
    once, _ = route_of(shop, agent(reads=("get_order", "get_stock")))
    thrice, _ = route_of(shop, agent(reads=("get_order", *["get_stock"] * 3)))

    assert thrice.cost_usd > 1.4 * once.cost_usd
    assert thrice.cold_cost_usd == pytest.approx(once.cold_cost_usd, rel=0.1)


def test_a_turn_that_ends_at_a_wrong_write_is_priced_with_the_steps_that_would_follow(shop):
    rest = [("refund", {"order": order, "amount": 1}) for order in (8, 9)]
    shop.models["old"] = following(REFUND, *rest)
    shop.record([7])
    shop.harvest()
    whole, _ = route_of(shop, following(REFUND, *rest))
    stopped, _ = route_of(shop, following(("refund", {"order": 7, "amount": 99}), *rest))

    assert stopped.cost_usd < whole.cost_usd / 3
    assert stopped.cold_cost_usd == pytest.approx(whole.cold_cost_usd, rel=0.25)


def test_a_judge_reads_an_added_turn_whose_write_failed(shop):
    def locked(name, arguments):
        return "Error: the order is locked" if name == "refund" else run_tool(name, arguments)

    shop.models["old"] = lambda seen: "It is locked." if seen.calls else [REFUND]
    shop.models["judge"] = lambda seen: '{"verdict": "tie"}'
    shop.record([7], tool=locked)
    shop.harvest()
    path = cases(shop.project)[0].path
    path.write_text(re.sub(r"origin: \w+", "origin: action", path.read_text()))

    shop.replay(following(REFUND), judge="local:judge")

    assert [trial.preference for trial in shop.trials()] == ["same"]


def test_a_written_turn_that_takes_any_arguments_keeps_their_format(shop, project):
    write(project, "suite.yaml", json.dumps({"tools": TOOLS, "baseline": "local:old"}))
    for n in range(90):
        turn = "turn:\n  calls:\n    - tool: get_stock\n      result: Three are left.\n"
        write(project, f"cases/{n}.yaml", f"input: Is item {n} in stock?\n{turn}")
    shop.models["old"] = following(("get_stock", {"day": "2027-03-02"}))

    (same,) = shop.replay(shop.models["old"]).candidates
    (other,) = shop.replay(following(("get_stock", {"day": "03/02/2027"}))).candidates

    assert (same.verdict, other.verdict) == ("safe", "inconclusive")
    assert "`day` is not written like" in other.sentence
