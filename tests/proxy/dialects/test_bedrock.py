import base64
import json

import pytest
from botocore.eventstream import EventStreamBuffer
from msgspec.structs import replace

from relevo_proxy import dialects
from relevo_proxy.dialects import Untranslatable, decode_reply, decode_request, prepare
from relevo_proxy.dialects.neutral import Reasoning, Text, Tokens, ToolCall, WireRequest
from relevo_proxy.providers import BUILT_IN, Provider, provider_for
from support.bedrock import EVENT_STREAM, converse_faults, event, frame, sample_frames
from support.wire import ALL_DIALECTS, as_wire, exchange, fits_sdk, prepared_for, sample_request

CONVERSE = "bedrock-converse"
EXTRA = "additionalModelRequestFields"
CLAUDE = "us.anthropic.claude-haiku-4-5-20251001-v1:0"
NOVA = "us.amazon.nova-2-lite-v1:0"
LLAMA = "us.meta.llama4-maverick-17b-instruct-v1:0"
ARN = "arn:aws:bedrock:us-east-1:123456789012"
HELLO = [{"role": "user", "content": [{"text": "Hola"}]}]
CACHE_POINT = {"cachePoint": {"type": "default"}}
PARTS = (
    Reasoning("The order needs a look-up."),
    Text("Un momento, señora."),
    ToolCall("call_a1", "find_order", '{"order":"48213"}'),
)
STREAMS = [(CONVERSE, "converse-stream"), ("anthropic", "invoke-with-response-stream")]


def converse(model=CLAUDE, messages=HELLO, **fields):
    return WireRequest(dialect=CONVERSE, model=model, body={"messages": messages, **fields})


def chat(messages, **fields):
    return WireRequest(dialect="openai-chat", model="m", body={"messages": messages, **fields})


def on_bedrock(wire, model, **options):
    prepared = prepare(wire, "bedrock", BUILT_IN["bedrock"], model, **options)
    assert prepared.dialect != CONVERSE or not converse_faults(prepared.body)
    return prepared


def says(prepared, words):
    return any(words in change for change in prepared.changes)


@pytest.mark.parametrize(
    ("path", "dialect", "model", "stream"),
    [
        ("us.amazon.nova-2-lite-v1%3A0/converse", CONVERSE, NOVA, False),
        (f"{CLAUDE}/converse-stream", CONVERSE, CLAUDE, True),
        (f"{ARN}:inference-profile%2F{CLAUDE}/converse", CONVERSE, CLAUDE, False),
        (f"{CLAUDE}/invoke", "anthropic", CLAUDE, False),
        (f"{CLAUDE}/invoke-with-response-stream", "anthropic", CLAUDE, True),
        (f"{ARN}:provisioned-model%2Fx1/invoke", "anthropic", f"{ARN}:provisioned-model/x1", False),
    ],
)
def test_the_path_names_the_model(path, dialect, model, stream):
    wire = dialects.read_request(exchange(f"/model/{path}"))
    assert (wire.dialect, wire.model, wire.stream) == (dialect, model, stream)
    assert provider_for(model) == "bedrock"


def test_other_calls_to_bedrock_are_in_no_dialect():
    for path in ("amazon.titan-embed-text-v2%3A0/invoke", f"{CLAUDE}/count-tokens"):
        assert dialects.dialect_of(f"/model/{path}") is None
    hidden = f"/model/{ARN}:application-inference-profile%2Fx1/invoke"
    assert not dialects.is_chat_call(exchange(hidden, b'{"inputText": "Hola"}'))
    assert dialects.is_chat_call(exchange(hidden, b'{"anthropic_version": "bedrock-2023-05-31"}'))


@pytest.mark.parametrize(("dialect", "action"), STREAMS)
def test_a_stream_decodes_and_is_cut_or_whole_at_any_byte(dialect, action):
    frames = sample_frames(action)
    body = b"".join(frames)
    oracle = EventStreamBuffer()
    oracle.add_data(body)
    assert len(list(oracle)) == len(frames)
    for content_type in (EVENT_STREAM, ""):
        reply = decode_reply(dialect, body, content_type)
        assert (reply.parts, reply.finish) == (PARTS, "tool_calls")
        assert replace(reply.usage.tokens, reasoning=0) == Tokens(20, cache_read=100, output=30)
    for end in range(len(body)):
        reply = decode_reply(dialect, body[:end], EVENT_STREAM)
        assert reply.finish == "cut" or reply.parts == PARTS
    first = next(i for i, one in enumerate(frames) if dialects.has_output(dialect, one))
    assert not decode_reply(dialect, b"".join(frames[:first]), "").parts
    assert decode_reply(dialect, b"".join(frames[: first + 1]), "").parts


@pytest.mark.parametrize(("dialect", "action"), STREAMS)
def test_a_stream_with_any_byte_changed_never_raises(dialect, action):
    body = b"".join(sample_frames(action)[:3])
    for at in range(len(body)):
        for byte in (b"\x00", b"\x07", b"\xff"):
            reply = decode_reply(dialect, body[:at] + byte + body[at + 1 :], EVENT_STREAM)
            assert reply.finish in ("cut", "error")


@pytest.mark.parametrize(("dialect", "action"), STREAMS)
@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("throttlingException", "rate_limit"),
        ("validationException", "bad_request"),
        ("modelStreamErrorException", "outage"),
    ],
)
def test_an_exception_inside_a_stream_is_an_error(dialect, action, name, kind):
    fault = frame({"message": "No."}, exception_type=name, message_type="exception")
    reply = decode_reply(dialect, b"".join([*sample_frames(action)[:4], fault]), EVENT_STREAM)
    assert (reply.finish, reply.error.kind, reply.error.message) == ("error", kind, "No.")


@pytest.mark.parametrize(
    ("reason", "finish"),
    [
        ("max_tokens", "length"),
        ("guardrail_intervened", "content_filter"),
        ("malformed_tool_use", "error"),
        ("stop_sequence", "stop"),
    ],
)
def test_stop_reasons(reason, finish):
    reply = decode_reply(CONVERSE, event("messageStop", {"stopReason": reason}), EVENT_STREAM)
    assert (reply.finish, reply.error) == (finish, None)


def test_long_cache_writes_and_the_tier_are_read():
    writes = [{"ttl": "1h", "inputTokens": 70}, {"ttl": "5m", "inputTokens": 30}]
    usage = {"inputTokens": 1, "cacheWriteInputTokens": 100, "cacheDetails": writes}
    body = {"output": {}, "usage": usage, "serviceTier": {"type": "flex"}}
    found = decode_reply(CONVERSE, json.dumps(body).encode(), "").usage
    assert (found.tokens.cache_write, found.cache_write_long) == (100, 70)
    assert found.service_tier == "flex"


@pytest.mark.parametrize("other", ALL_DIALECTS)
def test_a_conversation_translates_both_ways(other):
    for source, target in ((other, CONVERSE), (CONVERSE, other)):
        wire = sample_request(source)
        prepared = prepared_for(target, wire)
        assert fits_sdk(target, prepared.body)
        assert (prepared.changes, prepared.max_output_tokens) == ((), 300)
        request, back = decode_request(wire), decode_request(as_wire(prepared))
        assert back.tools == request.tools
        assert [m.text for m in back.messages[:3]] == [m.text for m in request.messages[:3]]
        assert [c.arguments for c in back.messages[2].tool_calls] == [
            c.arguments for c in request.messages[2].tool_calls
        ]
        results = [part.text for m in back.messages[3:] for part in m.parts]
        assert results == ["En reparto", "Entregado"]


def test_the_validator_can_fail():
    assert converse_faults({"messages": [{"role": "user", "content": "Hola"}]})
    assert converse_faults({"messages": HELLO, "inferenceConfig": {"temperature": 1.5}})


def test_a_messages_case_goes_to_claude_as_it_is_and_comes_back():
    wire = replace(sample_request("anthropic"), stream=True, headers={"anthropic-beta": "a-1, b-2"})
    there = on_bedrock(wire, CLAUDE)
    assert there.url.endswith(f".amazonaws.com/model/{CLAUDE}/invoke-with-response-stream")
    kept = {name: value for name, value in wire.body.items() if name != "model"}
    added = {"anthropic_version": "bedrock-2023-05-31", "anthropic_beta": ["a-1", "b-2"]}
    assert (there.body, there.headers) == (kept | added, {"content-type": "application/json"})
    back = prepare(as_wire(there), "anthropic", BUILT_IN["anthropic"], "claude-haiku-4-5")
    assert (back.body, back.headers["anthropic-beta"]) == (wire.body, "a-1,b-2")
    assert on_bedrock(wire, NOVA).url.endswith(f"/model/{NOVA}/converse-stream")


def test_a_table_with_only_bedrocks_url_speaks_converse():
    provider = Provider("https://bedrock-runtime.eu-west-1.amazonaws.com")
    assert prepare(converse(), "eu", provider, NOVA).dialect == CONVERSE
    compatible = Provider(f"{provider.url}/openai/v1")
    assert prepare(converse(), "eu", compatible, NOVA).dialect == "openai-chat"


@pytest.mark.parametrize(
    ("model", "extra"),
    [
        (CLAUDE, {"thinking": {"type": "enabled", "budget_tokens": 2048}}),
        (
            "global.anthropic.claude-sonnet-4-6",
            {"thinking": {"type": "adaptive"}, "output_config": {"effort": "low"}},
        ),
        (NOVA, {"reasoningConfig": {"type": "enabled", "maxReasoningEffort": "low"}}),
        ("openai.gpt-oss-120b-1:0", {"reasoning_effort": "low"}),
        ("qwen.qwen3-32b-v1:0", {"reasoning_config": "low"}),
    ],
)
def test_each_family_gets_its_own_spelling_of_the_effort(model, extra):
    recorded = converse(model, **{EXTRA: extra})
    assert decode_request(recorded).effort == "low"
    assert on_bedrock(recorded, model).body[EXTRA] == extra
    others = converse("openai.gpt-oss-20b-1:0", **{EXTRA: {"reasoning_effort": "low"}})
    assert on_bedrock(others, model).body[EXTRA] == extra
    assert on_bedrock(converse(), model, effort="low").body[EXTRA] == extra
    assert prepared_for("openai-chat", recorded).body["reasoning_effort"] == "low"
    assert not {EXTRA, "outputConfig"} & on_bedrock(recorded, LLAMA).body.keys()


def test_a_thinking_budget_gets_room_and_goes_where_claude_refuses_it():
    limited = converse(inferenceConfig={"maxTokens": 50})
    assert on_bedrock(limited, CLAUDE, effort="low").max_output_tokens > 2048
    in_tool_loop = on_bedrock(sample_request(CONVERSE), CLAUDE, effort="low")
    assert EXTRA not in in_tool_loop.body and says(in_tool_loop, "tool loop")


def test_what_only_the_recorded_family_takes_is_dropped_and_listed():
    wire = converse(
        messages=[{"role": "user", "content": [{"text": "Hola"}, CACHE_POINT]}],
        system=[{"text": "Sé breve."}, CACHE_POINT],
        **{EXTRA: {"top_k": 5}},
    )
    assert on_bedrock(wire, "us.anthropic.claude-sonnet-4-5-20250929-v1:0").body == wire.body
    llama = on_bedrock(wire, LLAMA)
    assert llama.body == {"messages": HELLO, "system": [{"text": "Sé breve."}]}
    assert says(llama, "top_k") and says(llama, "cache markers")
    assert prepared_for("anthropic", wire).body["system"][0]["cache_control"]


def test_converses_rules_for_a_conversation_are_met():
    pdf = {"type": "file", "file": {"file_data": "JVBERi0=", "filename": "año  1.pdf"}}
    turns = [{"role": "assistant", "content": "Hola"}, {"role": "user", "content": [pdf, pdf]}]
    prepared = on_bedrock(chat(turns, temperature=1.5, stop=["\n", "END"]), NOVA)
    first, _, last = prepared.body["messages"]
    assert first["role"] == "user" and "text" in last["content"][0]
    assert [block["document"]["name"] for block in last["content"][1:]] == [
        "a o 1 pdf 1",
        "a o 1 pdf 2",
    ]
    assert prepared.body["inferenceConfig"] == {"temperature": 1, "stopSequences": ["END"]}
    with pytest.raises(Untranslatable, match="only with tools"):
        on_bedrock(sample_request("openai-chat", tool_choice="none"), NOVA)


def test_an_output_schema_is_enforced_or_asked_for():
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    given = {"type": "json_schema", "json_schema": {"name": "a", "schema": schema}}
    wire = chat([{"role": "user", "content": "Hola"}], response_format=given)
    enforced = decode_request(as_wire(on_bedrock(wire, CLAUDE))).output_schema
    assert enforced == schema | {"additionalProperties": False}
    asked = on_bedrock(wire, NOVA).body
    assert "outputConfig" not in asked and "one JSON value" in asked["system"][0]["text"]


def test_a_refused_tool_choice_is_dropped():
    wire = sample_request("openai-chat", tool_choice="required")
    first = on_bedrock(wire, "mistral.mistral-small-2402-v1:0")
    message = "This model doesn't support the toolConfig.toolChoice.any field. Remove it."
    reply = decode_reply(CONVERSE, json.dumps({"message": message}).encode(), "", 400)
    lessons = dialects.learn_from(first, reply)
    second = on_bedrock(wire, "mistral.mistral-small-2402-v1:0", rejected=lessons)
    assert list(second.body["toolConfig"]) == ["tools"] and says(second, "rejected")


@pytest.mark.parametrize(
    "wire",
    [
        converse(f"{ARN}:prompt/P1", promptVariables={"city": {"text": "Lugo"}}),
        converse(toolConfig={"tools": [{"systemTool": {"name": "nova_code_interpreter"}}]}),
        converse(
            messages=[
                {"role": "user", "content": [{"video": {"source": {"s3Location": {"a": 1}}}}]}
            ]
        ),
    ],
)
def test_what_the_account_holds_or_runs_is_not_replayed(wire):
    with pytest.raises(Untranslatable, match="provider"):
        on_bedrock(wire, NOVA)


def test_signed_reasoning_leaves_the_history_and_stays_in_a_turn():
    body = b"".join(sample_frames("converse-stream"))
    (own,) = dialects.reply_items(CONVERSE, body, decode_reply(CONVERSE, body, EVENT_STREAM))
    assert own["content"][0]["reasoningContent"]["reasoningText"]["signature"]
    assert not converse_faults({"messages": [own]})
    assert "reasoning" not in str(dialects.strip_opaque(converse(messages=[own])).body)


def test_media_is_protocol_and_a_persons_text_is_not():
    image = {"format": "png", "source": {"bytes": base64.b64encode(b"tiny").decode()}}
    body = converse(messages=[{"role": "user", "content": [{"image": image}]}]).body
    block = ("messages", 0, "content", 0)
    for path in [("image", "format"), ("image", "source", "bytes"), ("toolUse", "toolUseId")]:
        assert dialects.is_protocol(CONVERSE, (*block, *path), body)
    for path in [
        (*block, "document", "name"),
        (*block, "document", "source", "text"),
        (*block, "image", "source", "s3Location", "uri"),
        (*block, "toolUse", "input", "name"),
        (*block, "toolResult", "content", 0, "json", "status"),
        (*block, "guardContent", "text", "text"),
        ("requestMetadata", "type"),
        ("promptVariables", "name", "text"),
    ]:
        assert not dialects.is_protocol(CONVERSE, path, body)
