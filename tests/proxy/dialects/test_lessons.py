import pytest

from relevo_proxy.dialects import learn_from, prepare
from relevo_proxy.dialects.neutral import Reasoning, Reply, ReplyError, Text, WireRequest
from relevo_proxy.providers import Provider

HOST = Provider("https://example.com/v1", also=("openai-responses",))
CLAUDE = Provider("https://example.com", "anthropic")
GEMINI = Provider("https://example.com", "gemini")
TOOLS = [{"type": "function", "function": {"name": "find"}}]


def chat(model="gpt-5.4", **fields):
    body = {"messages": [{"role": "user", "content": "Hola"}], **fields}
    return WireRequest(dialect="openai-chat", model=model, body=body)


def settle(wire, provider, refuse, model="next-year"):
    """Ask until `refuse` has no objection, as the client does. Returns each request sent."""
    known, sent = frozenset(), []
    while True:
        prepared = prepare(wire, "host", provider, model, rejected=known)
        assert all((prepared.url, prepared.body) != (old.url, old.body) for old in sent)
        sent.append(prepared)
        if not (refusal := refuse(prepared)):
            return sent, known
        error = ReplyError("bad_request", refusal[1], refusal[0])
        known |= learn_from(prepared, Reply(finish="error", error=error), known)


@pytest.mark.parametrize(
    ("provider", "name"), [(HOST, "reasoning_effort"), (CLAUDE, "thinking"), (GEMINI, "thinking")]
)
def test_a_refused_level_gives_way_to_the_nearest_and_the_others_stay(provider, name):
    def refuse(prepared):
        said = str(prepared.body).lower()
        if any(word in said for word in ("none", "minimal", "disabled")):
            return name, "Unsupported value for this model"
        return None

    sent, known = settle(chat(reasoning_effort="none", max_tokens=20), provider, refuse)
    assert "low" in str(sent[-1].body).lower() and sent[-1].max_output_tokens > 1000
    other = prepare(chat(reasoning_effort="high"), "host", provider, "next-year", rejected=known)
    assert other.effort == "high"


def test_the_dialect_is_chosen_again_after_a_refusal():
    def refuse(prepared):
        return ("reasoning_effort", "Unsupported value") if prepared.effort == "none" else None

    sent, _ = settle(chat(reasoning_effort="none", tools=TOOLS), HOST, refuse, "gpt-7-luna")
    assert [(each.dialect, each.effort) for each in sent] == [
        ("openai-chat", "none"),
        ("openai-responses", "low"),
    ]


@pytest.mark.parametrize(
    ("message", "attempts"), [("Unsupported parameter: 'reasoning_effort'", 2), ("No effort", 7)]
)
def test_a_model_that_takes_no_level_ends_with_none(message, attempts):
    def refuse(prepared):
        return ("reasoning_effort", message) if "reasoning_effort" in prepared.body else None

    sent, _ = settle(chat(reasoning_effort="low"), HOST, refuse)
    assert len(sent) == attempts and any("effort dropped" in c for c in sent[-1].changes)


def test_another_hosts_switch_is_respelled_before_any_level_is_struck():
    def refuse(prepared):
        return ("thinking", "Unknown parameter: thinking") if "thinking" in prepared.body else None

    sent, _ = settle(chat(thinking={"type": "disabled"}), HOST, refuse)
    assert sent[-1].body["reasoning_effort"] == "none"


def test_a_model_without_adaptive_thinking_gets_a_budget():
    def refuse(prepared):
        adaptive = prepared.body["thinking"]["type"] == "adaptive"
        return ("thinking", "adaptive thinking is not supported here") if adaptive else None

    sent, _ = settle(chat(reasoning_effort="low"), CLAUDE, refuse)
    assert sent[-1].body["thinking"] == {"type": "enabled", "budget_tokens": 2048}


def test_a_refusal_that_names_responses_is_followed():
    def refuse(prepared):
        return (None, "Use /v1/responses instead") if prepared.dialect == "openai-chat" else None

    sent, _ = settle(chat(tools=TOOLS), HOST, refuse)
    assert sent[-1].url.endswith("/responses")


def test_a_reply_cut_while_reasoning_raises_the_limit_once():
    wire = chat(max_tokens=20)
    first = prepare(wire, "host", HOST, "next-year")
    cut = Reply(finish="length", parts=(Reasoning("Hm"),))
    known = learn_from(first, cut)
    second = prepare(wire, "host", HOST, "next-year", rejected=known)
    assert second.max_output_tokens == 20 + 8192 and len(second.changes) == 1
    assert not learn_from(second, cut, known)
    assert not learn_from(first, Reply(finish="length", parts=(Reasoning("Hm"), Text("Ye"))))
    # Where the recorded call had to reason within the limit, so does the replay.
    for recorded in (chat("next-year", max_tokens=20), chat("gpt-6-luna", max_tokens=20)):
        assert prepare(recorded, "host", HOST, "next-year", rejected=known).max_output_tokens == 20
