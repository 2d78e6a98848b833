import json

import anthropic
import openai
import pytest
from google import genai

from support.provider import Said, serve
from support.recording import KEY, eventually, recording, stored
from support.traffic import (
    LOOKUP,
    Calls,
    conversations_of,
    grouped,
    partition,
    sites_of,
    store,
    user,
    word,
)

KEYS = "id at provider dialect model status tokens cost_usd latency_s site conversation signals"


def each(replay, *flags):
    return list(map(json.loads, replay("traffic", "--each", "--json", *flags).stdout.splitlines()))


def test_the_sdks_streamed_conversations_are_read_while_the_proxy_writes(
    tmp_path, monkeypatch, replay
):
    monkeypatch.setenv("RELEVO_KEY", KEY.export())
    with (
        serve(lambda call: f"About «{call.question}» in {call.dialect}.") as provider,
        recording(tmp_path / "app", {"up": provider.url}) as proxy,
        openai.OpenAI(base_url=f"{proxy.url}/up/v1", api_key="k") as gpt,
        anthropic.Anthropic(base_url=f"{proxy.url}/up", api_key="k") as claude,
        genai.Client(api_key="k", http_options={"base_url": f"{proxy.url}/up"}) as gemini,
    ):
        monkeypatch.chdir(proxy.root)
        chat = gemini.chats.create(model="m")
        for_gpt, for_responses, for_claude = [], [], []
        for text in ("¿Dónde está mi pedido?", "Eso no es lo que te pedí"):
            with gpt.chat.completions.stream(model="m", messages=[*for_gpt, user(text)]) as stream:
                answer = stream.get_final_completion().choices[0].message.content
            for_gpt += [user(text), {"role": "assistant", "content": answer}]
            *_, end = gpt.responses.create(
                model="m", input=[*for_responses, user(text)], stream=True
            )
            for_responses += [user(text), *end.response.output]
            messages = [*for_claude, user(text)]
            with claude.messages.stream(model="m", max_tokens=9, messages=messages) as stream:
                content = stream.get_final_message().content
            for_claude += [user(text), {"role": "assistant", "content": content}]
            list(chat.send_message_stream(text))
        eventually(lambda: len(stored(proxy.store)) == 8)
        lines = each(replay)
        assert [line["signals"] for line in lines] == [["correction"]] * 4 + [[]] * 4
        conversations = [line["conversation"] for line in lines]
        assert conversations[:4] == conversations[4:] and len(set(conversations)) == 4

        for _ in range(2):
            gpt.chat.completions.create(model="m", messages=[user("Write a slogan for socks")])
        feedback = json.dumps({"id": lines[-1]["id"], "ok": False})
        proxy.own("/_relevo/feedback", feedback, {"content-type": "application/json"})
        eventually(lambda: len(stored(proxy.store)) == 11)
        assert [line["signals"] for line in each(replay)[7:]] == [["feedback"], ["retry"], []]


def test_real_support_conversations_are_one_site_and_each_one_conversation(project, shared):
    made, expected = Calls(), []
    for line in (shared / "pii" / "conversations.jsonl").read_text("utf-8").splitlines():
        messages = json.loads(line)["messages"]
        turns = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
        expected.append([made.chat(messages[:at], messages[at], system=None) for at in turns])
    store(project, made.made)
    assert partition(conversations_of(project)) == grouped(*expected)
    assert len(set(sites_of(project).values())) == 1


@pytest.fixture
def recorded(project):
    (project.root / "replay.toml").write_text('[prices."openai:*"]\ninput = 1\noutput = 10\n')
    made = Calls()
    private = "Dear rosa quintana, you are the support agent for Ana Ruiz (ana@example.com)."
    usage = {"prompt_tokens": 100, "completion_tokens": 20}
    usage["prompt_tokens_details"] = {"cached_tokens": 60}
    options = {"system": private, "category": "Ana Ruiz", "conversation": "ana@example.com"}
    made.chat("a", reply={"usage": usage}, latency_s=2.0, **options)
    made.chat("b", "x" * 400, reply={"usage": None}, finish="length", latency_s=None, **options)
    made.chat("c", status=429, **options)
    made.chat("d", provider="local", body={"model": "[red]\x1b[2Jm", "tools": [LOOKUP]})
    made.raw("/v1/embeddings", {}, {})
    store(project, made.made)


def test_each_line_has_the_public_keys_and_unknown_is_never_zero(recorded, replay):
    priced, no_usage, limited, unpriced, other = lines = each(replay)
    assert all(list(line) == [*KEYS.split(), "error"] for line in lines)
    tokens = {"input": 40, "cache_read": 60, "cache_write": 0, "output": 20, "reasoning": 0}
    assert (priced["tokens"], priced["cost_usd"]) == (tokens, pytest.approx(300e-6))
    assert (priced["at"], priced["dialect"]) == ("2026-09-21T14:13:20.000Z", "openai-chat")
    assert [no_usage[key] for key in ("tokens", "cost_usd", "latency_s")] == [None] * 3
    assert no_usage["signals"] == ["truncated"]
    assert (limited["status"], limited["signals"], limited["error"]) == (429, [], "rate_limit")
    assert unpriced["tokens"] and unpriced["cost_usd"] is None
    assert (other["site"], other["error"]) == ("other", "unreadable")


def test_the_summary_keeps_estimates_and_errors_apart(recorded, replay):
    summary = json.loads(replay("traffic", "--json").stdout)
    assert (summary["calls"], summary["unpriced"], len(summary["sites"])) == (5, 1, 3)
    site = summary["sites"][0]
    assert (site["calls"], site["conversations"], site["failure_rate"]) == (3, 1, 0.5)
    assert (site["cost_usd"], site["tokens"]["output"]) == (pytest.approx(300e-6), 20)
    assert (site["estimated"]["calls"], site["estimated"]["tokens"]["output"]) == (1, 100)
    assert (site["errors"], site["latency_s"]["p95"]) == ({"rate_limit": 1}, 2.0)
    shown = replay("traffic").stdout
    assert "~ includes an estimate" in shown and "no price" in shown and "[red]" in shown


@pytest.mark.parametrize("flags", [(), ("--json",), ("--each",), ("--each", "--json")])
def test_no_view_shows_personal_data_or_an_escape_code(recorded, replay, flags):
    shown = replay("traffic", *flags).stdout.lower()
    assert not any(text in shown for text in ("ruiz", "rosa", "quintana", "example", "\x1b"))


def test_times_are_read_as_people_write_them(recorded, replay):
    assert len(each(replay, "--since", "2026-09-21 16:15+02:00", "--until", "2026-09-21")) == 3
    assert "No recorded call passes" in replay("traffic", "--since", "1m").stdout
    assert "2027-01-31" in replay("traffic", "--since", "21/09/2026", status=2).stderr


def test_a_run_s_prediction_is_set_beside_production(project, replay):
    made = Calls()
    store(project, [made.chat(f"About {word(n)}", provider="local") for n in range(12)])
    with serve(lambda call: Said("It is on its way.")) as provider:
        prices = '[prices."local:*"]\ninput = 1\noutput = 10\n'
        (project.root / "replay.toml").write_text(provider.table() + prices)
        replay("harvest", "--rules-only", "--accept")
        replay("--against", "local:small")
    assert "Switch the app" in replay("traffic", "--predicted", "small", status=2).stderr

    switched = {"provider": "local", "body": {"model": "small"}, "latency_s": 30.0}
    later = [made.chat(f"{n}", finish="stop" if n else "length", **switched) for n in range(10)]
    store(project, [*later, made.chat("a", system="Classify each ticket.", **switched)])
    found = json.loads(replay("traffic", "--predicted", "small", "--json").stdout)
    assert (found["calls"], found["other_calls"]) == (10, 1)
    assert found["cost_usd"]["predicted"]["value"] == pytest.approx(300e-6)
    assert found["cost_usd"]["production"] == pytest.approx(300e-6)
    assert (found["latency_s"]["lies"], found["failure_rate"]["production"]) == ("above", 0.1)
    assert "Cost per task" in replay("traffic", "--predicted", "small").stdout


def test_the_summary_warns_of_a_model_with_a_shutdown_date(project, replay):
    made = Calls()
    for model in ("gpt-5-mini-2025-08-07", "gpt-6-luna"):
        made.chat("Where is my order?", body={"model": model})
    store(project, made.made)
    (warning,) = [line for line in replay("traffic").stdout.splitlines() if "Warning" in line]
    assert "gpt-5-mini-2025-08-07 took 1 call" in warning and "on 2026-12-11" in warning
