"""A saved turn is reused only if the suite's settings still give it the same tool results."""

import random

import pytest

import relevo
from relevo.engine.recorded_tools import UNAVAILABLE
from relevo.runs import load_run
from relevo_proxy.errors import UserError
from support.agents import NAMES, agent, open_shop, order_of


@pytest.fixture
def shop(project):
    with open_shop(project) as shop:
        yield shop


@pytest.fixture
def settings(shop):
    """Harvest 90 conversations, and give a function that sets the suite's further settings."""
    shop.record(range(90))
    shop.harvest()
    path = shop.project.evals / "shop" / "suite.yaml"
    harvested = path.read_text().replace("likely_read", "read")
    path.write_text(harvested)
    return lambda more: path.write_text(harvested + more)


def reading_first(arguments, every=1):
    """Make a model that looks the order up with these arguments, and gives up if that fails."""

    def script(seen):
        if any(result == UNAVAILABLE for _, _, result in seen.calls):
            return "I cannot find your order."
        if seen.calls or order_of(seen) % every:
            return agent()(seen)
        return [("get_order", {"order": order_of(seen)} | arguments)]

    return script


def skipped(shop, side=1):
    return [trial for trial in shop.trials(side) if trial.status == "skipped"]


@pytest.mark.parametrize("name", ["order", "in_no_schema_or_recording"])
def test_a_turn_is_not_regraded_once_an_argument_that_its_tools_ignored_counts(
    shop, settings, name
):
    settings(f"unused_fields: [{name}]\n")
    first = shop.replay(reading_first({name: 999}, every=9), baseline="recorded")
    assert first.candidates[0].verdict == "safe"

    settings("")

    assert relevo.replay(regrade="latest").candidates[0].verdict == "inconclusive"
    assert len(skipped(shop)) == 10
    assert "have changed since the run" in skipped(shop)[0].note


def test_turns_that_a_change_does_not_touch_are_regraded(shop, settings):
    shop.replay(agent())
    settings("unused_fields: [reasoning, amount]\nmax_steps: 30\nread_function: a.py:b\n")

    assert relevo.replay(regrade="latest").candidates[0].verdict == "safe"
    assert not skipped(shop)


@pytest.mark.parametrize(
    ("before", "script", "after", "reason"),
    [
        ("", reading_first({"key": 1}), "unused_fields: [key]\n", "other results"),
        ("max_steps: 2\n", agent(), "", "other results"),
        ("", agent(), "max_steps: 2\n", "other results"),
        ("", reading_first({"key": 1}), "read_function: reads.py:answer\n", "other results"),
    ],
)
def test_an_earlier_run_with_other_tool_results_is_no_baseline(
    shop, settings, before, script, after, reason
):
    (shop.project.root / "reads.py").write_text("def answer(name, arguments, writes): return 'ok'")
    settings(before)
    shop.replay(script, baseline="recorded")
    settings(after)

    with pytest.raises(UserError, match=reason):
        shop.replay(agent(), baseline_run="latest")


def test_an_earlier_run_is_no_baseline_once_a_read_is_known_to_write(shop, settings):
    shop.replay(agent(reads=("get_order", "get_policy", "get_policy")), baseline="recorded")
    path = shop.project.evals / "shop" / "suite.yaml"
    path.write_text(path.read_text().replace("get_policy: read", "get_policy: write"))

    with pytest.raises(UserError, match="other results"):
        shop.replay(agent(), baseline_run="latest")


def test_a_resume_starts_a_turn_again_if_its_steps_saw_other_results(shop):
    shop.record([7])
    shop.harvest()
    path = shop.project.evals / "shop" / "suite.yaml"
    harvested = path.read_text()
    shop.edit_suite("unused_fields: [key]\n")
    assert not shop.replay(reading_first({"key": 1}), baseline="recorded", max_calls=3).complete
    path.write_text(harvested)

    relevo.replay(resume=True, max_calls=10)

    assert shop.trials()[0].answer.text == "I cannot find your order."


def test_any_route_is_reused_while_nothing_changes(shop, settings):
    def wanders(seen):
        order = order_of(seen)
        draw = random.Random(f"{order} {len(seen.calls)}")
        calls = [(name, {}) for name in (*NAMES, "no_such_tool")]
        calls += [("get_order", {"order": order}), ("get_policy", {})] * 3
        calls += [("refund", {"order": order, "amount": 20 + order})] * 3
        return draw.sample(calls, draw.randint(1, 2)) if draw.random() < 0.85 else "Done."

    settings("max_steps: 4\n")
    shop.replay(wanders, baseline="recorded")
    routes = [trial.route for trial in shop.trials()]
    finishes = {trial.answer.finish for trial in shop.trials()}

    relevo.replay(regrade="latest")
    assert [trial.route for trial in shop.trials()] == routes
    shop.replay(agent(), baseline_run="latest")
    assert [trial.route for trial in shop.trials(side=0)] == routes
    assert finishes == {"stop", "tool_calls", "step_limit"}


@pytest.mark.parametrize("name", ["reads.py:answer", "reads_of_the_shop:answer"])
def test_a_turn_is_not_regraded_after_an_edit_to_the_function_that_answered_it(shop, name):
    path = shop.project.root / (name.split(":")[0].removesuffix(".py") + ".py")
    path.write_text("def answer(tool, arguments): return 'A stub.'")
    shop.record([7])
    shop.harvest()
    shop.edit_suite(f"read_function: {name}\n")
    shop.replay(reading_first({"key": 1}), baseline="recorded")
    relevo.replay(regrade="latest")

    path.write_text("def answer(tool, arguments): return 'No results.'")

    with pytest.raises(UserError, match="have changed since the run"):
        relevo.replay(regrade="latest")


@pytest.mark.parametrize("before", ['{"7": "No such order."}', '{"7": null}', "{}"])
def test_a_turn_is_no_baseline_once_the_data_behind_the_function_has_changed(shop, before):
    data = shop.project.root / "orders.json"
    (shop.project.root / "reads.py").write_text(
        "import json, pathlib\n"
        "def answer(tool, arguments):\n"
        "    orders = json.loads(pathlib.Path('orders.json').read_text())\n"
        "    return orders[str(arguments['order'])] if arguments['order'] == 7 else 'Sent.'\n"
    )
    shop.record([7, 8])
    shop.harvest()
    shop.edit_suite("read_function: reads.py:answer\n")
    data.write_text(before)
    shop.replay(reading_first({"key": 1}), baseline="recorded")
    earlier = load_run(shop.project).id
    shop.replay(agent(), baseline_run=earlier)
    assert not skipped(shop)

    data.write_text('{"7": "Delivered."}')
    shop.provider.seen.clear()
    shop.replay(agent(), baseline_run=earlier)

    (trial,) = skipped(shop)
    assert "`read_function` now gives" in trial.note
    assert set(map(order_of, shop.provider.seen)) == {8}
    relevo.replay(regrade="latest")
    assert [each.case for each in skipped(shop)] == [trial.case]


def test_actions_do_not_hold_where_neither_model_gets_to_its_writes(shop, settings):
    shop.models["old"] = agent(writes=lambda order, refund: [])

    (found,) = shop.replay(shop.models["old"]).candidates

    assert (found.verdict, found.actions.verdict) == ("inconclusive", "inconclusive")
    assert "missing refund" in found.sentence
