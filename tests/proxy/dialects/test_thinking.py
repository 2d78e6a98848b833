import json

import pytest

from relevo_proxy.dialects import decode_reply, split_reasoning
from relevo_proxy.dialects.neutral import Reasoning, Text


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>\nhm\n</think>\n\nyes", "yes"),
        ("\n<Thinking>hm</Thinking>yes", "yes"),
        ("[THINK]hm[/THINK]yes", "yes"),
        ("<think></think><reasoning>hm</reasoning> yes", "yes"),
        ("<think>hm", ""),
        ("hm\n</think>\n\nyes", "yes"),
        ("hm</think>yes", "yes"),
        ("<|channel|>analysis<|message|>hm<|channel|>final<|message|>yes", "yes"),
    ],
)
def test_reasoning_is_split_from_the_answer(text, answer):
    assert split_reasoning(text) == ("hm", answer)


@pytest.mark.parametrize(
    "text",
    [
        " plain <b>text</b> ",
        "Qwen wraps it in <think> and </think>, like so.",
        "Split on `</think>` first.",
        "Split on the </think> tag first.",
        "```\n</think>\n```",
        '{"reasoning": "It ends in a stray</think>.", "verdict": "1"}',
    ],
)
def test_an_answer_that_mentions_a_tag_is_whole(text):
    assert split_reasoning(text) == ("", text)


def test_a_tag_may_be_split_between_the_events_of_a_stream():
    pieces = ["<thi", "nk>hm</th", "ink>\n", "yes"]
    events = [json.dumps({"choices": [{"delta": {"content": piece}}]}) for piece in pieces]
    body = "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"]).encode()
    reply = decode_reply("openai-chat", body, "text/event-stream")
    assert reply.parts == (Reasoning("hm"), Text("yes"))
