"""Real tool-calling conversations, through the real proxy, models and engine."""

import json
import re

import pytest

from relevo_proxy.dialects import decode_request
from support.harvesting import cases
from support.provider import serve
from support.recording import KEY, Provider, recording

ID = re.compile(r"\w*\d\w*|\b[A-Z]{6}\b")


def send_turn_by_turn(project, conversations):
    turns = {}
    with Provider() as upstream, recording(project.root, {"up": upstream.url}) as proxy:
        for conversation in conversations:
            messages = conversation["messages"]
            for at, message in enumerate(messages):
                if message["role"] == "assistant":
                    finish = "tool_calls" if message.get("tool_calls") else "stop"
                    reply = json.dumps({"choices": [{"message": message, "finish_reason": finish}]})
                    upstream.script = lambda served, reply=reply: served.reply(reply.encode())
                    response = proxy.call(
                        body=json.dumps({"model": "a", "messages": messages[:at]})
                    )
                    turns[response.headers["x-relevo-id"]] = (conversation, messages[:at])
        proxy.stop()
    return turns


def id_links(messages):
    """For each id in a tool call, which of the other messages hold it too."""
    texts = [set(ID.findall(message.get("content") or "")) for message in messages]
    calls = [call for message in messages for call in message.get("tool_calls") or ()]
    ids = [
        one for call in calls for one in ID.findall(call["function"]["arguments"]) if len(one) > 5
    ]
    return [[one in text for text in texts] for one in ids]


@pytest.mark.models
@pytest.mark.timeout(900)
@pytest.mark.parametrize("steps", [True, False])
def test_conversations_become_safe_cases_that_replay(project, shared, replay, monkeypatch, steps):
    lines = (shared / "pii" / "conversations.jsonl").read_text("utf-8").splitlines()
    turns = send_turn_by_turn(project, map(json.loads, lines))
    monkeypatch.setenv("RELEVO_KEY", KEY.export())
    print(replay("harvest", "--all", *(["--steps"] if steps else [])).stderr)
    if not steps:
        turns = {id: turn for id, turn in turns.items() if turn[1][-1]["role"] == "user"}

    found = cases(project)
    assert {case.source_id for case in found} == set(turns)
    assert len({case.conversation for case in found}) == len(lines)
    assert len(list(project.evals.rglob("*.md"))) == 1
    for case in found:
        conversation, messages = turns[case.source_id]
        values = "|".join(
            re.escape(one["value"])
            for one in conversation["personal_values"]
            if one["kind"] != "other"
        )
        # The loaded case also holds the history and tool results that are stored apart.
        text = case.path.read_text("utf-8") + repr(case)
        assert not re.findall(rf"(?<![^\W_])(?:{values})(?![^\W_])", text, re.IGNORECASE), case.id
        assert id_links(case.request.body["messages"]) == id_links(messages), case.id
        assert len(decode_request(case.request).messages) == len(messages)

    with serve() as provider:
        prices = "".join(f'[prices."up:{name}"]\ninput = 0\noutput = 0\n' for name in "ab")
        (project.root / "replay.toml").write_text(provider.table("up") + prices)
        report = json.loads(
            replay("--against", "up:b", "--no-embeddings", "--json", status=None).stdout
        )
    assert len(provider.calls) == 2 * len(turns)
    assert report["candidates"][0]["cases"] == len(turns)
    assert report["candidates"][0]["verdict"] != "safe"
