import random

import pytest

from relevo.project import Project
from relevo_proxy.records import Feedback
from support.traffic import (
    START,
    SUPPORT,
    Calls,
    calls,
    conversations_of,
    grouped,
    partition,
    result,
    said,
    signals_of,
    store,
    user,
)

TURNS = [("Where is it?", "In Lyon."), ("That's not my order", "Sorry."), ("Now?", "In Vigo.")]


def conversations(made):
    """Each way in which an app carries a conversation on."""
    history = [user("Size?"), said("M or L?"), user("M"), said("In stock."), user("Buy")]
    return [
        made.dialogue(*TURNS),
        made.dialogue(("Find 7", calls('{"b": 1,  "a": "ñ"}')), (result("sent"), "It was sent.")),
        [
            made.responses("Hello", "Hi.", "r1", instructions=SUPPORT),
            made.responses("You misunderstood me", "Sorry.", "r2", "r1"),
            made.responses("Bye", "Bye.", "r3", "r2"),
        ],
        [
            made.chat(history[:1], "M or L?", system="It is 10:01."),
            made.chat(history[:3], "In stock.", system="It is 10:02."),
            made.chat(history[2:], "Bought.", system="It is 10:03."),
        ],
        [made.chat("Sum?", "<p>4</p>"), made.chat([user("Sum?"), said("4"), user("Why?")])],
        [made.chat(text, conversation="ana@example.com") for text in ("Colour?", "te equivocas")],
        [made.chat("On its own")],
    ]


@pytest.mark.parametrize("seed", range(4))
def test_conversations_and_later_signals_do_not_depend_on_where_the_turns_are(project, seed):
    made = Calls()
    expected = conversations(made)
    records = [*made.made, Feedback(id="r3", at=START, ok=False)]
    whole = Project(project.root / "whole", project.config)
    whole.root.mkdir()
    store(whole, records)

    (project.root / "replay.toml").write_text('stores = ["b", "a"]')
    project = Project.find()
    for root in project.stores:
        root.mkdir(parents=True)
    chance = random.Random(seed)
    store(project, [expected[-1][0]])
    chance.shuffle(records)
    for start in range(0, len(records), 3):
        store(project, records[start : start + 3], chance.choice(project.stores))
        conversations_of(project)

    assert conversations_of(project) == conversations_of(whole)
    assert partition(conversations_of(project)) == grouped(*expected)
    found = signals_of(project)
    assert found == signals_of(whole)
    corrected = {id for id in found if "correction" in found[id]}
    assert corrected == {expected[place][0].id for place in (0, 2, 5)}
    assert found[expected[2][2].id] == ["feedback"]


def test_a_replica_whose_clock_is_behind_still_joins_its_conversation(project):
    made = Calls()
    first = made.chat("Where is it?", "In Lyon.", at=START + 30)
    made.chat([user("Where is it?"), said("In Lyon."), user("That's wrong")], at=START)
    store(project, made.made)
    assert partition(conversations_of(project)) == grouped(made.made)
    assert signals_of(project) == {first.id: ["correction"]}


def test_conversations_that_open_alike_stay_apart(project):
    made = Calls()
    for _ in range(3):
        made.chat("hi", "Hello!")
    seconds = [made.chat([user("hi"), said("Hello!"), user(text)]) for text in "abc"]
    store(project, made.made)
    assert partition(conversations_of(project)) == grouped(*zip(made.made, seconds, strict=False))


def test_a_few_shot_example_joins_nothing(project):
    made = Calls()
    made.chat("great", "positive")
    for number in range(15):
        made.chat([user("great"), said("positive"), user(f"text {number}")])
    store(project, made.made)
    assert len(partition(conversations_of(project))) == 16
