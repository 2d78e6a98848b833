import json
import random
import subprocess
import sys

import numpy as np
import pytest

from relevo.pricing import Prices
from relevo.traffic import chunks, index, open_traffic
from relevo.traffic.rows import ROW
from relevo_proxy.dialects import read_reply
from relevo_proxy.errors import UserError
from relevo_proxy.keys import Key
from relevo_proxy.records import Feedback
from support.traffic import START, Calls, by_id, store


def ids(project):
    with open_traffic(project) as traffic:
        return traffic.table.ids


def files(project):
    return sorted((project.state / "index").iterdir())


def test_only_new_records_are_read(project, monkeypatch):
    made, described = Calls(), []
    store(project, [made.chat("a"), made.chat("b")])
    ids(project)
    describe = chunks.describe
    monkeypatch.setattr(chunks, "describe", lambda e: described.append(e.id) or describe(e))
    store(project, [made.chat("c")])
    assert ids(project) == ["x0", "x1", "x2"]
    assert described == ["x2"]


def test_several_processes_index_as_one_does(project, monkeypatch):
    monkeypatch.setattr(index, "CHUNK_RECORDS", 7)
    monkeypatch.setattr(index, "_RECORDS_FOR_A_POOL", 10)
    made = Calls()
    store(project, [made.chat(f"q{n}", category=f"c{n % 9}") for n in range(30)])
    with open_traffic(project) as traffic:
        codes, names = traffic.table.categories
        assert [names[code] for code in codes] == [exchange.category for exchange in made.made]
        assert [traffic.exchange_at(row) for row in range(30)] == made.made


def test_the_index_is_unreadable_and_mends_itself(project):
    made = Calls("planted-id-")
    store(project, [made.chat("Soy Ana Ruiz", category="ana-ruiz", conversation="ana-ruiz")])
    before = ids(project)
    [chunk] = files(project)
    assert not any(text in chunk.read_bytes() for text in (b"ruiz", b"planted", b"gpt-4o"))
    for damaged in (b"", chunk.read_bytes()[:-1]):
        chunk.write_bytes(damaged)
        assert ids(project) == before


def test_an_index_with_an_older_layout_is_built_again(project, monkeypatch):
    store(project, [Calls().chat("Is it spam?", "yes")])
    with monkeypatch.context() as older:
        older.setattr(index, "FORMAT", index.FORMAT - 1)
        older.setattr(chunks, "_stored", lambda old, added: np.zeros_like(added).data)
        assert by_id(project, lambda traffic: traffic.table["answer"]) == {"x0": 0}
    assert by_id(project, lambda traffic: traffic.table["answer"])["x0"] != 0


def test_a_column_of_one_value_is_stored_once_and_can_grow():
    made = Calls()
    records = list(enumerate(made.chat("a", status=status) for status in (200, 200, 200, 500)))
    chunk = blank = chunks.Chunk(segment="s", start=0, end=0)
    for end, statuses, stored in ((1, [200], 1), (3, [200] * 3, 1), (4, [200] * 3 + [500], 4)):
        chunk = chunks.extended(chunk, records[chunk.end : end], end)
        assert chunk.column("status").tolist() == statuses
        assert len(chunk.columns["status"]) == stored
    at_once = chunks.extended(blank, records, 4)
    assert all(chunk.column(name).tobytes() == at_once.column(name).tobytes() for name in ROW.names)


def test_a_segment_that_goes_takes_its_rows_and_files_along(project):
    made = Calls()
    store(project, [made.chat("a")])
    [old] = project.stores[0].glob("*.mdb")
    store(project, [made.chat("b")])
    with open_traffic(project) as traffic:
        old.unlink()
        assert traffic.exchange_at(0) is None
        assert traffic.sites
    assert ids(project) == ["x1"]
    assert len(files(project)) == 1


def test_a_call_in_two_segments_counts_once(project):
    made = Calls()
    liked = Feedback(id="chatcmpl-x0", at=START, ok=True)
    store(project, [made.chat("a"), liked])
    store(project, [*made.made, liked])
    with open_traffic(project) as traffic:
        assert traffic.table.ids == ["x0"]
        assert traffic.feedback_at(0) == [liked]
        assert traffic.by_response_id("chatcmpl-x0") == made.made[0]
        assert traffic.by_response_id("other") is None


def test_costs_follow_the_prices_of_today(project):
    store(project, [Calls().chat("a", provider="local")])
    for price in (1, 2):
        toml = f'[prices."local:gpt-4o-mini"]\ninput = {price}\noutput = 10'
        (project.root / "replay.toml").write_text(toml)
        costs = by_id(project.find(), lambda traffic: traffic.table["cost_usd"])
        assert costs["x0"] == pytest.approx((100 * price + 20 * 10) / 1e6)


def test_each_cost_is_that_of_its_call_alone(project):
    (project.root / "replay.toml").write_text('[prices."openai:own"]\ninput = 1\noutput = 2')
    project, made, chance = project.find(), Calls(), random.Random(0)
    # These have a price by the time of day, by the input's length, of our own, and none at all.
    models = ["deepseek:deepseek-chat", "gemini:gemini-2.5-pro", "openai:own", "openai:unknown"]
    expected, prices = {}, Prices(project.config.prices, project.providers)
    for _ in range(500):
        provider, model = chance.choice([*models, "openai:gpt-5"]).split(":")
        usage = {"prompt_tokens": chance.choice([90, 300_000]), "completion_tokens": 7}
        usage |= chance.choice([{}, {}, {"cost": 0}, {"cost": 0.5}])
        reply = {"usage": usage, "service_tier": chance.choice([None, "flex"])}
        at = START // 1800 * 1800 + 1800 * chance.randrange(48) + chance.choice([-0.5, 0, 59.9])
        call = made.chat("a", body={"model": model}, reply=reply, provider=provider, at=at)
        expected[call.id] = prices.cost(provider, model, read_reply(call).usage, at)
    store(project, made.made)
    costs = by_id(project, lambda traffic: traffic.table["cost_usd"].tolist())
    assert {id: None if np.isnan(cost) else cost for id, cost in costs.items()} == expected
    assert len(set(expected.values())) > 10 and {None, 0.5} < set(expected.values())


def test_commands_that_run_at_once_agree(project):
    made = Calls()
    store(project, [made.chat(f"q{n}") for n in range(500)])
    command = [sys.executable, "-m", "relevo", "traffic", "--json"]
    running = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    assert [json.loads(each.communicate()[0])["calls"] for each in running] == [500] * 3


def test_an_empty_or_foreign_store_says_what_to_do(project, monkeypatch):
    with pytest.raises(UserError, match="replay record"):
        ids(project)
    store(project, [Calls().chat("a")])
    monkeypatch.setenv("RELEVO_KEY", Key.generate().export())
    with pytest.raises(UserError, match="another key"):
        ids(project)


def test_a_chunk_opens_only_beside_its_own_segment(project):
    store(project, [Calls("expired").chat("a")])
    ids(project)
    [expired] = project.stores[0].glob("*.mdb")
    expired.unlink()
    store(project, [Calls("impostor").chat("b")])
    next(project.stores[0].glob("*.mdb")).rename(expired)
    assert ids(project) == ["impostor0"]


def test_a_request_of_an_odd_shape_keeps_its_model_and_spend(project, replay):
    made = Calls()
    made.chat("a", body={"stop": {"odd": True}})
    made.raw("/v1/messages", {"model": "claude-x", "messages": 3}, {"error": "no"}, status=400)
    store(project, made.made)
    paid, refused = map(json.loads, replay("traffic", "--each", "--json").stdout.splitlines())
    assert (paid["model"], paid["tokens"]["input"]) == ("gpt-4o-mini", 100)
    assert (paid["error"], paid["cost_usd"] > 0) == ("unreadable", True)
    assert (refused["model"], refused["error"]) == ("claude-x", "rejected")
