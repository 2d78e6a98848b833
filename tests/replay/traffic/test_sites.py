import random
import re

import pytest

from relevo.traffic import open_traffic
from relevo.traffic.filters import Filter, matching
from support.traffic import LOOKUP, SUPPORT, Calls, grouped, partition, sites_of, store, word

NAMES = ["Ana Ruiz", "dave okafor", "María de la Vega", "Li", "josé luis pérez"]
RULES = (
    "You work for a large online shop that sells clothes and shoes. Be polite at all times, keep "
    "to the facts that you are given, and never promise what the policy does not allow.\n"
)


def prose(chance):
    return " ".join(word(chance.randrange(300)) for _ in range(chance.randrange(5, 40)))


TEMPLATES = [
    lambda c: {"system": SUPPORT},
    lambda c: {"system": SUPPORT, "body": {"tools": [LOOKUP]}},
    lambda c: {
        "system": f"Today is 2027-01-{c.randint(1, 28):02}, {c.choice(['Monday', 'lunes'])}. You "
        f"are a travel agent who books flights and hotels for {c.choice(NAMES)} "
        f"(u{c.randrange(999)}@example.com), and who always asks before paying for anything."
    },
    lambda c: {"system": f"Answer from the documents alone.\n<context>\n{prose(c)}\n</context>"},
    lambda c: {"system": f"Notas del cliente: {prose(c)}\nEres el asistente de un banco serio."},
    lambda c: {"system": RULES + "Classify the ticket as billing, shipping or other."},
    lambda c: {"system": RULES + "Summarize the ticket in one line for the next person on shift."},
    lambda c: {"system": "You are a helpful translator."},
    lambda c: {"system": "You are a helpful classifier."},
    lambda c: {"system": None, "asked": f"Extract the address from this e-mail:\n{prose(c)}"},
    lambda c: {"system": None, "asked": f"Translate this into French: {prose(c)}"},
    lambda c: {"system": None},
]


@pytest.mark.parametrize("each", [1, 2, 10, 400])
def test_each_template_is_one_site_whatever_fills_it(project, each):
    made, chance = Calls(), random.Random(each)
    for _ in range(each):
        for template in TEMPLATES:
            made.chat(**{"asked": prose(chance), **template(chance)})
    store(project, made.made)
    expected = (made.made[place :: len(TEMPLATES)] for place in range(len(TEMPLATES)))
    assert partition(sites_of(project)) == grouped(*expected)


@pytest.mark.parametrize("each", [1, 3])
def test_long_prompts_that_share_only_stock_phrases_are_different_sites(project, each):
    made, chance = Calls(), random.Random(0)
    for _ in range(20):
        prompt = "You are a " + " and then you must ".join(prose(chance) for _ in range(12))
        for number in range(each):
            made.chat(f"Question {number}", system=prompt)
    store(project, made.made)
    assert len(set(sites_of(project).values())) == 20


def test_an_edited_word_and_a_chained_call_keep_their_site_and_its_id(project):
    made = Calls()
    store(project, [made.chat(f"Question {n}") for n in range(3)])
    [site] = set(sites_of(project).values())
    later = [made.chat("Hi", system=SUPPORT.replace("briefly", "kindly")) for _ in range(3)]
    later += [made.responses("Hi", "Hi.", "r1", instructions=SUPPORT)]
    store(project, [*later, made.responses("More", "No.", "r2", "r1")])
    assert set(sites_of(project).values()) == {site}
    assert site.startswith("support-shop-")


def test_only_a_site_with_a_few_short_answers_has_labels(project):
    made = Calls()
    for number in range(30):
        made.chat(f"t{number}", ["billing", "other"][number % 2], system="Classify each ticket.")
        made.chat(f"t{number}", word(number), system="Extract the surname.")
        made.chat(f"t{number}", "It will arrive on Monday, before noon.")
    store(project, made.made)
    with open_traffic(project) as traffic:
        assert [traffic.labels(site.id) for site in traffic.sites] == [("billing", "other"), (), ()]


def test_a_spanish_date_and_unlabelled_context_are_slots(project):
    made = Calls()
    dated = [
        made.chat(f"Hola {n}", system=f"Eres el asistente. Hoy es {day} 3 de {month} de 2027.")
        for day, month in (("lunes", "enero"), ("jueves", "mayo"))
        for n in range(3)
    ]
    lead = "Use the following pieces of context to answer. If you do not know, say so.\n\n"
    passages = [
        "parcels leave the warehouse every morning and reach most towns in two days",
        "a gift card never expires but it cannot be exchanged for cash in any shop",
    ]
    retrieved = [made.chat("When?", system=lead + passage) for passage in passages]
    store(project, made.made)
    assert partition(sites_of(project)) == grouped(dated, retrieved)


def test_a_site_whose_other_labels_are_too_rare_to_be_seen_has_labels(project):
    made = Calls()
    for number in range(20):
        made.chat(f"Post {number}", "allow", system="Moderate the post. Say allow or block.")
    store(project, made.made)
    with open_traffic(project) as traffic:
        assert traffic.labels(traffic.sites[0].id) == ("allow",)


def test_a_site_that_reasons_and_then_gives_a_label_has_labels(project):
    made = Calls()
    for number in range(20):
        label, prose = ["billing", "other"][number % 2], f"I have read ticket {number} in full."
        made.chat("t", f"{prose}\n**Category:** {label}", system="Sort into billing or other.")
        made.chat("t", f"Category: {label}\n{prose}", system="Reply, marked as billing or other.")
        made.chat(f"Order {number}0", f"{prose}\nOrder: {number}0", system="Answer the customer.")
    store(project, made.made)
    with open_traffic(project) as traffic:
        found = sorted(traffic.labels(site.id) for site in traffic.sites)
    assert found == [(), (), ("billing", "other")]


@pytest.mark.parametrize(("unlabelled", "labels"), [(20, ("billing", "other")), (21, ())])
def test_answers_without_a_label_count_the_same_when_they_come_first(project, unlabelled, labels):
    made = Calls()
    for number in range(100):
        ending = "" if number < unlabelled else f"\nCategory: {['billing', 'other'][number % 2]}"
        made.chat("t", f"I have read the ticket in full.{ending}", system="Say billing or other.")
    store(project, made.made)
    with open_traffic(project) as traffic:
        assert traffic.labels(traffic.sites[0].id) == labels


def test_the_apps_name_for_a_site_overrides_its_prompt(project):
    calls = Calls()
    unnamed = calls.chat("Where is my parcel?")
    store(project, calls.made)
    inferred = sites_of(project)[unnamed.id]

    later = Calls("y")
    replies = [later.chat("Hello", site="Ticket reply"), later.chat("Hi", site="ticket-reply")]
    replies.append(later.chat("Bonjour", system="You are a translator.", site="ticket-reply"))
    draft = later.chat("Where is it?", site="ticket-reply-v2")
    store(project, later.made)

    sites = sites_of(project)
    assert sites == {
        unnamed.id: inferred,
        draft.id: "ticket-reply-v2",
        **{each.id: "ticket-reply" for each in replies},
    }
    with open_traffic(project) as traffic:
        assert matching(traffic, Filter(sites=("Ticket reply",))).sum() == 3
        assert matching(traffic, Filter(sites=("ticket",))).sum() == 4


def test_a_site_is_still_found_by_the_id_that_it_had_before_the_app_named_it(project):
    store(project, [Calls().chat("Hello", site="reply")])
    with open_traffic(project) as traffic:
        (site,) = traffic.sites
        assert site.id == "reply"
        assert site.inferred_ids[0].startswith("support-")
        assert matching(traffic, Filter(sites=site.inferred_ids)).all()


@pytest.mark.parametrize("name", ["ana@example.com", "customer-4821377", "x" * 65, "../.."])
def test_a_name_that_may_be_personal_or_is_no_file_name_becomes_a_hash(project, name):
    store(project, [Calls().chat("Hello", site=name)])
    assert re.fullmatch("named-[0-9a-f]{4}", *sites_of(project).values())
