"""Requests as today's models and hosts need them."""

import json

import pytest
from msgspec.structs import replace

from relevo_proxy.dialects import (
    Untranslatable,
    auth_headers,
    decode_reply,
    decode_request,
    dialect_of,
    prepare,
    why_not_replayable,
)
from relevo_proxy.dialects.neutral import Media, WireRequest
from relevo_proxy.dialects.rules import ModelRule
from relevo_proxy.errors import UserError
from relevo_proxy.providers import BUILT_IN, Provider
from support.wire import fits_sdk

VERTEX = "https://aiplatform.googleapis.com/v1/projects/p/locations/global"
HELLO = [{"role": "user", "content": "Hola"}]
TOOLS = [{"type": "function", "function": {"name": "find", "parameters": {}}}]


def on(target, wire, **options):
    provider, _, model = target.partition(":")
    return prepare(wire, provider, BUILT_IN[provider], model, **options)


def request(dialect, model, **body):
    return WireRequest(dialect=dialect, model=model, body=body)


def chat(model="gpt-4.1", **fields):
    return request("openai-chat", model, **{"messages": HELLO, **fields})


def claude(model, **fields):
    return request("anthropic", model, **{"messages": HELLO, "max_tokens": 100, **fields})


def gemini(model, **fields):
    return request("gemini", model, contents=[{"parts": [{"text": "Hola"}]}], **fields)


def says(prepared, words):
    return any(words in change for change in prepared.changes)


@pytest.mark.parametrize(
    "target",
    ["deepseek:deepseek-flash", "deepseek:deepseek-v4-flash", "xai:grok-4.7", "xai:grok-4.5-latest",
     "mistral:mistral-large-4", "mistral:mistral-large-latest", "openai:gpt-5.4-pro"],
)  # fmt: skip
def test_a_model_that_reasons_unasked_gets_room(target):
    prepared = on(target, chat(max_tokens=20))
    assert prepared.max_output_tokens > 8000 and says(prepared, "now includes reasoning")


def test_flash_lite_left_no_room_for_reasoning():
    wire = gemini("gemini-3.1-flash-lite", generationConfig={"maxOutputTokens": 20})
    assert on("gemini:gemini-3.8-flash", wire).max_output_tokens > 8000
    assert on("gemini:gemini-3.5-flash-lite", wire).max_output_tokens == 20


def test_between_tools_means_no_thinking():
    wire = claude("claude-sonnet-5-5", thinking={"type": "between_tools"})
    assert on("anthropic:claude-sonnet-5-5", wire).changes == ()
    luna = on("openai:gpt-5.6-luna", wire)
    assert (luna.body["reasoning_effort"], luna.max_output_tokens) == ("none", 100)
    for model in ("claude-haiku-4-5", "claude-haiku-5-5", "claude-sonnet-5"):
        assert on(f"anthropic:{model}", wire).body["thinking"] == {"type": "disabled"}
    back = on("anthropic:claude-sonnet-5-5", claude("claude-opus-5", thinking={"type": "disabled"}))
    assert back.body["thinking"] == {"type": "between_tools"}


def test_an_effort_alone_thinks_only_from_claude_5():
    old = claude("claude-sonnet-4-6", output_config={"effort": "medium"})
    assert on("anthropic:claude-opus-4-8", old).changes == ()
    assert on("anthropic:claude-sonnet-5", old).body["thinking"] == {"type": "disabled"}
    assert "output_config" not in on("anthropic:claude-haiku-4-5", old).body
    assert on("anthropic:claude-sonnet-5-6", old).max_output_tokens > 2000
    assert on("anthropic:claude-sonnet-4-6", old, effort="medium").max_output_tokens > 8000
    new = replace(old, model="claude-sonnet-5")
    assert on("anthropic:claude-sonnet-4-6", new).body["thinking"] == {"type": "adaptive"}
    assert on("anthropic:claude-sonnet-5-6", new).changes == ()


@pytest.mark.parametrize(
    ("model", "effort"),
    [("claude-opus-5-5", "medium"), ("claude-haiku-5-5", "medium"), ("claude-opus-4-8", "high")],
)
def test_adaptive_thinking_is_read_at_the_models_default(model, effort):
    assert decode_request(claude(model, thinking={"type": "adaptive"})).effort == effort


@pytest.mark.parametrize(
    "switch",
    [
        {"reasoning": {"enabled": False}},
        {"thinking": {"type": "disabled"}},
        {"enable_thinking": False},
    ],
)
def test_other_hosts_switches_turn_reasoning_off(switch):
    wire = chat("deepseek-flash", max_tokens=20, **switch)
    luna = on("openai:gpt-6-luna", wire)
    assert luna.body["reasoning_effort"] == "none" and luna.body.keys().isdisjoint(switch)
    assert on("openai:gpt-4.1", wire).body.keys().isdisjoint([*switch, "reasoning_effort"])
    assert on("openai:gpt-6.2-sol", wire).max_output_tokens > 2000
    assert on("deepseek:deepseek-v4-pro", wire).body["thinking"] == {"type": "disabled"}
    assert not says(on("anthropic:claude-haiku-5-5", wire), "not translated")


def test_a_hosts_own_effort_stays_with_its_model():
    wire = chat("qwen/qwen3.8-27b", reasoning_effort="default")
    assert on("groq:qwen/qwen3.8-27b", wire).body["reasoning_effort"] == "default"
    assert "reasoning_effort" not in on("openai:gpt-6-luna", wire).body
    assert "thinking" not in on("anthropic:unknown", wire).body


def test_endings_that_are_no_normal_finish():
    def read(dialect, **body):
        return decode_reply(dialect, json.dumps(body).encode(), "application/json")

    call = [{"type": "tool_use", "id": "a", "name": "find", "input": {}}]
    broken = read("anthropic", content=call, stop_reason="schema_enforcement_failed")
    assert (broken.finish, broken.error) == ("error", None)
    assert read("anthropic", content=[], stop_reason="pause_turn").finish == "length"
    disabled = read("gemini", candidates=[{"finishReason": "PUP_LIMITED_DISABLED"}])
    assert disabled.error.kind == "auth"


def test_the_newest_models_get_an_effort_that_they_take():
    off = chat("gpt-5.4", tools=TOOLS, reasoning_effort="none")
    sol = on("openai:gpt-6.2-sol", off)
    assert (sol.dialect, sol.body["reasoning"]) == ("openai-responses", {"effort": "low"})
    assert on("openai:gpt-6-luna", off).dialect == "openai-chat"
    assert on("anthropic:claude-opus-5-6", off).body["output_config"] == {"effort": "low"}
    assert on("mistral:mistral-small-latest", off, effort="low").effort == "high"
    assert on("deepseek:deepseek-flash", off, effort="max").body["reasoning_effort"] == "max"
    for model, effort, level in (("3.8-flash", "none", "LOW"), ("4-neon", "xhigh", "XHIGH")):
        config = on(f"gemini:gemini-{model}", chat(), effort=effort).body["generationConfig"]
        assert config["thinkingConfig"] == {"thinkingLevel": level}


def test_gemini_gets_no_penalties():
    wire = chat(frequency_penalty=0.3, presence_penalty=0.1)
    for model in ("gemini-3.8-flash", "gemini-3.5-flash"):
        prepared = on(f"gemini:{model}", wire)
        assert "generationConfig" not in prepared.body and len(prepared.changes) == 2
    older = prepare(wire, "vertex", Provider(VERTEX, "gemini"), "gemini-3.5-flash")
    assert older.body["generationConfig"]["frequencyPenalty"] == 0.3


@pytest.mark.parametrize("wire", [chat(), claude("claude-opus-5"), chat("")])
def test_models_that_exist_only_on_responses_are_sent_there(wire):
    for model in ("gpt-5.5-pro", "gpt-5.3-codex"):
        prepared = on(f"openai:{model}", wire)
        assert prepared.url.endswith("/responses") and fits_sdk(prepared.dialect, prepared.body)
    assert on("openai:gpt-6.2-sol", wire, effort="max").body["reasoning"] == {"effort": "max"}


def test_azure_uses_responses_where_it_must_and_takes_entra_tokens():
    azure = Provider("https://acme.openai.azure.com")
    url = prepare(chat(tools=TOOLS), "azure", azure, "gpt-6.2-sol").url
    assert url == "https://acme.openai.azure.com/openai/v1/responses"
    assert prepare(chat(), "azure", azure, "gpt-6.2-sol").dialect == "openai-chat"
    assert auth_headers("openai-chat", azure, "eyJa.b.c") == {"authorization": "Bearer eyJa.b.c"}


def test_mistral_gets_what_it_takes_under_its_own_names():
    named = [{**HELLO[0], "name": "ana"}]
    wire = chat(messages=named, store=False, seed=7, top_k=5, repetition_penalty=1.1)
    prepared = on("mistral:mistral-small-latest", wire)
    assert prepared.body == {
        "model": "mistral-small-latest",
        "messages": HELLO,
        "random_seed": 7,
        "top_k": 5,
        "repetition_penalty": 1.1,
    }
    assert len(prepared.changes) == 1


def test_claude_loses_what_only_other_claude_models_take():
    turns = [*HELLO, {"role": "system", "content": "Be brief", "clear_at": "next_user_message"}]
    wire = claude("claude-opus-5", messages=turns, inference_geo="us", speed="fast")
    haiku = on("anthropic:claude-haiku-4-5", wire)
    assert haiku.body["messages"][1] == {"role": "user", "content": "Be brief"}
    assert haiku.body.keys() == {"model", "messages", "max_tokens"} and len(haiku.changes) == 3
    assert on("anthropic:claude-opus-5-5", wire).changes == ()


def test_deepseek_is_forced_only_while_it_does_not_think():
    wire = chat(tools=TOOLS, tool_choice="required")
    assert "tool_choice" not in on("deepseek:deepseek-flash", wire).body
    assert on("deepseek:deepseek-flash", wire, effort="none").body["tool_choice"] == "required"


def test_one_call_a_turn_outlives_a_dropped_forced_tool():
    wire = chat(tools=TOOLS, tool_choice="required", parallel_tool_calls=False)
    choice = on("anthropic:claude-sonnet-5-6", wire).body["tool_choice"]
    assert choice == {"type": "auto", "disable_parallel_tool_use": True}


def test_a_budget_is_dropped_inside_a_tool_loop_without_its_thinking():
    thought = {"type": "thinking", "thinking": "Hm", "signature": "s"}
    call = {"type": "tool_use", "id": "a", "name": "find", "input": {}}
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a"}]}
    loop = [*HELLO, {"role": "assistant", "content": [thought, call]}, result]
    later = [*loop, {"role": "assistant", "content": "Done"}, *HELLO]
    fields = {"thinking": {"type": "enabled", "budget_tokens": 2048}, "max_tokens": 4000}
    inside = on("anthropic:claude-haiku-4-5", claude("claude-haiku-4-5", messages=loop, **fields))
    assert "thinking" not in inside.body and says(inside, "tool loop")
    after = on("anthropic:claude-haiku-4-5", claude("claude-haiku-4-5", messages=later, **fields))
    assert after.body["thinking"] == fields["thinking"]


def closed(required=True, **properties):
    listed = list(properties) if required else []
    fields = {"properties": properties, "required": listed, "additionalProperties": False}
    return {"type": "object", **fields}


def asking_for(schema):
    given = {"name": "a", "schema": schema, "strict": True}
    return chat(response_format={"type": "json_schema", "json_schema": given})


@pytest.mark.parametrize(
    "schema",
    [
        closed(a={"type": "array", "prefixItems": [{"type": "string"}]}),
        closed(a={"description": "Anything"}),
        closed(a={"type": "array"}),
        closed(a={"$ref": "#"}),
        closed(a={"$ref": "#/$defs/A"})
        | {"$defs": {"A": closed(b={"$ref": "#/$defs/B"}), "B": closed(a={"$ref": "#/$defs/A"})}},
        closed(required=False, **{f"p{n}": {"type": "string"} for n in range(25)}),
        closed(**{f"p{n}": {"type": ["string", "null"]} for n in range(17)}),
    ],
)
def test_a_schema_that_anthropic_refuses_is_asked_for_in_words(schema):
    prepared = on("anthropic:claude-haiku-5-5", asking_for(schema))
    assert "output_config" not in prepared.body and says(prepared, "in the system prompt")
    assert "JSON Schema" in prepared.body["system"][-1]["text"]


def test_keywords_that_anthropic_refuses_become_descriptions():
    pet = {"oneOf": [closed(k={"const": "cat"})], "discriminator": {"propertyName": "k"}}
    schema = closed(path={"type": "string", "format": "path"}, format=pet)
    body = on("anthropic:claude-haiku-5-5", asking_for(schema)).body
    sent = body["output_config"]["format"]["schema"]["properties"]
    assert sent["path"] == {"type": "string", "description": '{"format":"path"}'}
    assert sent["format"].keys() == {"anyOf", "description"}


@pytest.mark.parametrize(("model", "strict"), [("claude-haiku-5-5", 20), ("claude-sonnet-5-6", 25)])
def test_only_as_many_tools_are_strict_as_the_model_allows(model, strict):
    function = {"parameters": closed(a={"type": "string"}), "strict": True}
    tools = [{"type": "function", "function": {"name": f"t{n}", **function}} for n in range(25)]
    prepared = on(f"anthropic:{model}", chat(tools=tools))
    assert sum("strict" in tool for tool in prepared.body["tools"]) == strict
    assert says(prepared, "not enforced") == (strict < 25)


def test_openai_is_strict_only_where_it_can_be():
    def sent(schema):
        wire = claude("claude-opus-5", output_config={"format": {"schema": schema}})
        return on("openai:gpt-6-luna", wire).body["response_format"]["json_schema"]

    assert not sent(closed(a={"type": "string", "format": "uri"}))["strict"]
    assert not sent(closed(a={}))["strict"]
    described = closed(a={"$ref": "#/$defs/A", "description": "An A"})
    strict = sent(described | {"$defs": {"A": {"type": "string", "format": "date"}}})
    assert strict["strict"]
    assert strict["schema"]["properties"]["a"]["anyOf"] == [{"$ref": "#/$defs/A"}]


def test_perplexity_is_asked_through_its_agent_api():
    assert on("perplexity:perplexity/sonar", chat()).url == "https://api.perplexity.ai/v1/responses"
    assert dialect_of("/v1/agent") == "openai-responses"
    preset = request("openai-responses", "", input="Hola", preset="pro-search")
    assert why_not_replayable(decode_request(preset))


@pytest.mark.parametrize("dialect", ["gemini", "anthropic"])
@pytest.mark.parametrize("wire", [gemini("gemini-3.8-flash"), claude("claude-opus-5"), chat()])
def test_one_vertex_table_serves_gemini_claude_and_tuned_models(wire, dialect):
    paths = {
        "gemini-4-neon": "publishers/google/models/gemini-4-neon:generateContent",
        "claude-opus-5-6": "publishers/anthropic/models/claude-opus-5-6:rawPredict",
        "8123456789": "endpoints/8123456789:generateContent",
    }
    for model, path in paths.items():
        assert prepare(wire, "v", Provider(VERTEX, dialect), model).url == f"{VERTEX}/{path}"


def test_vertex_without_a_project_says_what_to_add():
    provider = Provider("https://europe-west4-aiplatform.googleapis.com", "gemini")
    with pytest.raises(UserError, match="/v1/projects/PROJECT/locations/LOCATION"):
        prepare(chat(), "vertex", provider, "gemini-3.8-flash")
    compatible = Provider(f"{VERTEX}/endpoints/openapi")
    assert prepare(chat(), "v", compatible, "google/gemini-3.8-flash").dialect == "openai-chat"


def test_a_replay_has_no_side_effects():
    assert on("gemini:gemini-4-neon", gemini("gemini-4-neon", store=True)).body["store"] is False
    billed = claude("claude-opus-5", billing_policy={"bill_to": "user_profile"})
    assert "billing_policy" not in on("anthropic:claude-opus-5", billed).body
    with pytest.raises(Untranslatable, match="continuationToken"):
        on("gemini:gemini-4-neon", gemini("gemini-4-carbon", continuationToken="YQ=="))


@pytest.mark.parametrize("target", ["openrouter:openai/gpt-6-luna:online", "groq:groq/compound"])
def test_a_model_that_searches_the_web_is_skipped(target):
    assert why_not_replayable(decode_request(chat(target.partition(":")[2])))
    with pytest.raises(Untranslatable, match="search the web"):
        on(target, chat())
    assert on(target, chat(), rules={"*": ModelRule(searches_web=False)}).body["messages"] == HELLO


def test_responses_audio_is_media_and_video_is_held_elsewhere():
    def read(part):
        content = [{"role": "user", "content": [part]}]
        return decode_request(request("openai-responses", "gpt-6.3-astra", input=content))

    linked = read({"type": "input_audio", "audio_url": "https://example.com/a.mp3"})
    assert linked.messages[0].parts == (Media("audio", url="https://example.com/a.mp3"),)
    inline = read({"type": "input_audio", "input_audio": {"data": "YQ==", "format": "mp3"}})
    assert inline.messages[0].parts == (Media("audio", "audio/mp3", "YQ=="),)
    for field in ("video_id", "file_id"):
        assert field in why_not_replayable(read({"type": "input_video_reference", field: "v"}))
