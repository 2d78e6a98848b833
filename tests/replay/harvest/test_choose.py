import random
import statistics
from collections import Counter

import pytest

from relevo.cases.weights import Sample, uncovered, weights
from relevo.grading.kinds import traits_of_text
from relevo.harvest.selection import rare_kinds
from relevo.harvest.selection.choose import Wanted, select
from relevo.traffic import open_traffic
from relevo.traffic.units import Units
from relevo_proxy.errors import UserError
from support.traffic import START, Calls, calls, store, user, word

CLASSIFY = "Classify each ticket."


class Suite:
    """What a harvest keeps."""

    def __init__(self, project):
        self.project, self.taken, self.sample = project, {}, Sample()

    def harvest(self, traffic=None, **wanted):
        if traffic is None:
            with open_traffic(self.project) as traffic:
                return self.harvest(traffic, **wanted)
        self.last = select(Units(traffic), Wanted(**wanted), self.taken, self.sample)
        self.sample = self.last.sample
        assert not any(pick.id in self.taken for pick in self.last.picks)
        self.taken |= {pick.id: pick for pick in self.last.picks}
        return self.last.picks

    @property
    def weights(self):
        return weights(self.sample, self.taken)


def distinct(made, count, **options):
    return [made.chat(f"About {word(len(made.made))}", **options) for _ in range(count)]


def mixed_traffic(made, chance, calls, passes):
    """Sites, a common question and a long conversation, each with its own pass rate."""
    start = len(made.made)

    def add(rate, exchanges):
        passes.update((exchange.id, chance.random() < rate) for exchange in exchanges)

    add(0.9, distinct(made, calls // 2))
    add(0.5, distinct(made, calls // 5, system=CLASSIFY))
    add(0.1, distinct(made, calls // 10, finish="length"))
    add(1.0, [made.chat("Where is my order?") for _ in range(calls // 10)])
    add(0.3, distinct(made, calls // 10, conversation=f"long-{start}"))
    return made.made[start:]


def test_the_weighted_pass_rate_is_unbiased_also_after_more_traffic_and_deletions(project):
    made, chance, passes = Calls(), random.Random(1), {}
    suites = [Suite(project) for _ in range(100)]
    for count in (600, 300):
        batch = mixed_traffic(made, chance, count, passes)
        if count == 300:
            passes |= {exchange.id: False for exchange in batch[:100]}
        store(project, batch)
        with open_traffic(project) as traffic:
            for seed, suite in enumerate(suites):
                suite.harvest(traffic, sample=30, seed=seed)
        truth, estimates, plain = statistics.mean(passes.values()), [], []
        for suite in suites:
            found = weights(suite.sample, {id for id in suite.taken if chance.random() > 0.1})
            assert sum(suite.weights.values()) == pytest.approx(len(passes), abs=0.01)
            estimates.append(sum(found[id] * passes[id] for id in found) / sum(found.values()))
            plain.append(statistics.mean(passes[id] for id in suite.taken))
        error = statistics.stdev(estimates) / len(estimates) ** 0.5
        assert abs(statistics.mean(estimates) - truth) < 3 * error < 0.03
        assert statistics.mean(plain) < truth - 0.15


def test_sites_get_their_share_and_failures_stay_apart(project):
    made = Calls()
    distinct(made, 300)
    distinct(made, 95, system=CLASSIFY)
    distinct(made, 2, system="Translate it.")
    failed = {exchange.id for exchange in distinct(made, 3, finish="length")}
    store(project, made.made)
    suite = Suite(project)
    picks = suite.harvest(sample=20)
    sampled = [pick for pick in picks if pick.origin == "sample"]
    assert sorted(Counter(pick.site for pick in sampled).values()) == [1, 5, 14]
    assert sum(pick.weight for pick in sampled) == pytest.approx(400)
    assert set(suite.weights) == {pick.id for pick in sampled}
    assert {pick.id for pick in picks if pick.signals} == failed
    assert suite.last.production.calls == 400
    assert Suite(project).harvest(sample=20) == picks != Suite(project).harvest(sample=20, seed=1)


def test_harvesting_again_adds_only_what_is_new(project):
    made, suite = Calls(), Suite(project)
    store(project, distinct(made, 200))
    first = suite.harvest(sample=10)
    assert suite.harvest(sample=10) == ()
    assert len(suite.harvest(sample=20)) == 10
    assert set(suite.weights.values()) == {10}

    [old] = project.stores[0].glob("*.mdb")
    store(project, distinct(made, 50))
    assert len(suite.harvest(sample=20)) == 4
    assert suite.weights[first[0].id] == 10
    old.unlink()
    suite.harvest(sample=20)
    assert suite.weights[first[0].id] == 10
    assert sum(suite.weights.values()) == pytest.approx(250, abs=0.01)


def test_weights_stay_right_across_filters_and_late_arrivals(project):
    made, suite = Calls(), Suite(project)
    distinct(made, 200)
    small = {exchange.id for exchange in distinct(made, 100, body={"model": "small"})}
    store(project, made.made[::2])
    suite.harvest(sample=10, models=("openai:sm*",))
    assert set(suite.taken) <= small
    suite.harvest(sample=10)
    assert sum(suite.weights.values()) == pytest.approx(150, abs=0.01)
    store(project, made.made[1::2])
    suite.harvest(sample=10)
    assert sum(suite.weights.values()) == pytest.approx(300, abs=0.01)
    assert uncovered(suite.sample, ()) == 300


def test_near_duplicates_collapse_into_their_weight(project):
    made, suite = Calls(), Suite(project)
    alike = [
        "¿Dónde está mi pedido 48213?",
        "hola, donde esta mi pedido 90001",
        "donde esta mi pedidp A-77123",
    ]
    for text in alike * 4:
        made.chat(text)
    for text in ("Option A", "Option B", "12 + 7", "12 - 7", "👍", "👎"):
        made.chat(text)
    for number in (48213, 90001):
        made.chat(f"Double {number}", str(2 * number))
    store(project, made.made)
    assert sorted(pick.weight for pick in suite.harvest()) == [1] * 8 + [12]
    store(project, [made.chat(alike[0])])
    assert suite.harvest() == ()
    assert max(suite.weights.values()) == 13


def test_a_long_conversation_cannot_swamp_a_suite_but_everything_means_everything(project):
    made, suite = Calls(), Suite(project)
    distinct(made, 100, conversation="long", finish="length")
    distinct(made, 10)
    store(project, [*made.made, made.chat("Same"), made.chat("Same")])
    picks = suite.harvest()
    assert max(Counter(pick.conversation for pick in picks).values()) == 10
    assert sum(
        suite.weights[pick.id] for pick in picks if pick.id in suite.weights
    ) == pytest.approx(112)
    suite.harvest(everything=True)
    assert suite.weights == {exchange.id: 1 for exchange in made.made}
    assert suite.harvest() == ()
    assert suite.weights == {exchange.id: 1 for exchange in made.made}


def test_extremes_are_found(project):
    made = Calls()
    for number in range(400):
        made.chat(f"Where is the order with my shoes, {word(number)}?")
    planted = {
        made.chat("Where is the order with my shoes? " * 90).id: "very long",
        made.chat("Where is the order with my shoes, you idiots?").id: "hostile",
        made.chat("Explain photosynthesis using pirate slang").id: "off-topic",
    }
    rare = {exchange.id for exchange in distinct(made, 2, system=CLASSIFY)}
    store(project, made.made)
    extremes = {p.id: p.extreme for p in Suite(project).harvest(sample=16) if p.origin == "extreme"}
    assert extremes == planted | {(rare & extremes.keys()).pop(): "rare"}


def test_a_rare_label_is_harvested_beside_the_sample(project):
    made, suite = Calls(), Suite(project)
    for number in range(1000):
        made.chat(f"Post about {word(number)}", "allow", system="Say allow or block.")
    blocked = {
        made.chat(f"Post about {word(number)}", "block", system="Say allow or block.").id
        for number in range(1000, 1012)
    }
    store(project, made.made)
    picks = [pick for pick in suite.harvest(sample=40) if pick.id in blocked]
    assert [pick.extreme for pick in picks] == ["a rare kind"] * 10
    assert suite.harvest(sample=40) == ()


@pytest.mark.parametrize("gives_labels", [False, True])
def test_the_index_gives_each_answer_the_traits_that_reading_it_would(project, gives_labels):
    made, chance = Calls(), random.Random(0)
    prose = "I have read the whole ticket, and it is about an invoice."
    cores = ["", "billing", "Other.", "7", "{}", "[1]", prose, f"{prose}\nCategory: billing"]
    cores += [f'{{"why": "{prose}", "label": "{label}"}}' for label in ("billing", "other")]
    cores += [f'["{prose}", "spam"]', f'"{prose}"', f"[1] {prose}"]
    forms = ["{}", "{}", " \n{}\u00a0", "\u2003{}", "```json\n{}\n```", "```{}```", "Here: {}"]
    answers = [chance.choice(forms).format(chance.choice(cores)) for _ in range(600)]
    store(project, [made.chat("t", answer) for answer in answers])
    with open_traffic(project) as traffic:
        texts = rare_kinds._TextTraits(traffic, ())
        for row, answer in enumerate(answers):
            assert texts.at(row, gives_labels) == list(traits_of_text(answer, (), gives_labels))


def test_rare_kinds_are_found_without_reading_free_text_or_a_repeated_answer(project, monkeypatch):
    made = Calls()
    for number in range(1000):
        made.chat("t", f"Your order {word(number)} is on its way to you, and arrives tomorrow.")
    kinds = [
        [made.chat("t", answer).id for _ in range(count)]
        for answer, count in (("ESCALATE", 6), (calls({}, "refund"), 5))
    ]
    store(project, made.made)
    with open_traffic(project) as traffic:
        read, exchange_at = [], traffic.exchange_at
        monkeypatch.setattr(
            traffic, "exchange_at", lambda row: read.append(row) or exchange_at(row)
        )
        found = rare_kinds.find_rare_kinds(Units(traffic), range(len(made.made)), (), 0.1)
        assert [[traffic.table.id_at(row) for row in kind] for kind in found] == kinds
        assert len(read) < 50


def test_a_tool_called_by_one_name_keeps_each_request_s_own_description(project):
    made, descriptions = Calls(), ["Reads an order.", "Deletes an order.", "Reads an order."]
    for description in descriptions:
        tool = {"type": "function", "function": {"name": "get_order", "description": description}}
        made.chat("t", calls({}), body={"tools": [tool]})
    store(project, made.made)
    with open_traffic(project) as traffic:
        assert [traffic.tools_called_at(row)[0].description for row in range(3)] == descriptions


def test_calls_that_cannot_be_replayed_are_left_out_and_counted(project):
    made, suite = Calls(), Suite(project)
    whole = [made.responses("a", "A.", "r1"), made.responses("b", "B.", "r2", "r1")]
    made.responses("c", "C.", "r4", "r3")
    made.responses("d", "D.", "r5", "r4")
    image = made.chat([user([{"type": "image_url", "image_url": {"url": "https://a.test/a.png"}}])])
    made.chat("e", status=503)
    store(project, made.made)
    assert {pick.id for pick in suite.harvest(everything=True)} == {e.id for e in whole}
    assert sorted(suite.last.left_out.values()) == [1, 2]
    assert (suite.last.errors, suite.last.production.left_out) == (1, 3)
    assert [pick.id for pick in suite.harvest(media=True)] == [image.id]


def test_a_sampling_recorder_s_calls_weigh_more(project):
    store(project, distinct(Calls(), 10, sample_rate=0.1))
    assert sum(pick.weight for pick in Suite(project).harvest(sample=5)) == pytest.approx(100)


def test_filters(project):
    made = Calls()
    made.chat("a", category="Returns")
    made.chat("b", system=CLASSIFY, finish="length")
    made.chat("c", "")
    store(project, made.made)

    def chosen(**wanted):
        return [pick.id for pick in Suite(project).harvest(**wanted)]

    assert chosen(categories=("returns",)) == ["x0"]
    assert chosen(sites=("classify",)) == chosen(signals=("truncated",)) == ["x1"]
    assert chosen(since=START + 60, until=START + 61) == ["x1"]
    assert chosen(failures_only=True) == chosen(failures_only=True, everything=True) == ["x1", "x2"]
    assert chosen(since=START + 999) == []
    for field in ("models", "sites", "categories", "signals"):
        with pytest.raises(UserError, match="'nope'"):
            chosen(**{field: ("nope",)})


def test_distinct_conversations_are_preferred_and_the_weights_stay_unbiased(project):
    made, failing = Calls(), set()
    for number in range(60):
        turns = distinct(made, 8 if number < 30 else 2, conversation=f"talk-{number}")
        failing |= {exchange.id for exchange in turns[4:]}
    store(project, made.made)
    estimates = []
    with open_traffic(project) as traffic:
        for seed in range(100):
            picks = Suite(project).harvest(traffic, sample=30, seed=seed)
            sampled = [pick for pick in picks if pick.origin == "sample"]
            assert len({pick.conversation for pick in sampled}) == len(sampled) == 30
            estimates.append(sum(pick.weight for pick in sampled if pick.id in failing) / 300)
    error = statistics.stdev(estimates) / 10
    assert abs(statistics.mean(estimates) - 0.4) < 3 * error


def test_a_costly_site_gets_enough_cases_for_a_verdict_of_its_own(project):
    made = Calls()
    distinct(made, 1500)
    long = {"usage": {"prompt_tokens": 90_000, "completion_tokens": 500}}
    costly = {exchange.id for exchange in distinct(made, 200, system=CLASSIFY, reply=long)}
    store(project, made.made)
    suite = Suite(project)
    suite.harvest(sample=50, decide_costly_sites=True)
    assert len(costly & suite.weights.keys()) == 150
    assert len(suite.weights.keys() - costly) == 44
    assert sum(suite.weights[id] for id in costly & suite.weights.keys()) == pytest.approx(200)
    assert suite.harvest(sample=50, decide_costly_sites=True) == ()
