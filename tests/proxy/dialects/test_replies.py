import gzip
import json

import brotli
import pydantic
import pytest
import zstandard

from relevo_proxy.dialects import decode_reply, error_body, estimate_tokens, has_output, read_reply
from relevo_proxy.dialects.neutral import Reasoning, Text, Tokens, ToolCall
from support.wire import DIALECTS, PATHS, events_in, exchange, sample, sse

JSON, SSE = "application/json", "text/event-stream"
PARTS = (
    Reasoning("The order needs a look-up."),
    Text("Un momento, señora."),
    ToolCall("call_a1", "find_order", '{"order":"48213"}'),
)


def plain(dialect, body, status=200):
    return decode_reply(dialect, json.dumps(body).encode(), JSON, status)


def changed(dialect, **fields):
    return plain(dialect, json.loads(sample(dialect, "reply.json")) | fields)


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


@pytest.mark.parametrize("name", ["reply.json", "reply.sse"])
@pytest.mark.parametrize("content_type", [JSON, SSE, ""])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_all_dialects_say_the_same_however_they_are_labelled(dialect, content_type, name):
    reply = decode_reply(dialect, sample(dialect, name), content_type)
    assert reply.parts == PARTS
    assert (reply.finish, reply.id, reply.model) == ("tool_calls", "reply_1", "small")
    assert reply.usage.tokens == Tokens(input=20, cache_read=100, output=30, reasoning=12)
    assert 10 < estimate_tokens(reply) < 30


def sdk_types(dialect):
    if dialect == "openai-chat":
        from openai.types.chat import ChatCompletion, ChatCompletionChunk

        return ChatCompletion, ChatCompletionChunk
    if dialect == "openai-responses":
        from openai.types.responses import Response, ResponseStreamEvent

        return Response, ResponseStreamEvent
    if dialect == "anthropic":
        from anthropic.types import Message, RawMessageStreamEvent

        return Message, RawMessageStreamEvent
    if dialect == "gemini":
        from google.genai.types import GenerateContentResponse

        return GenerateContentResponse, GenerateContentResponse
    from google.genai._gaos.types.interactions import Interaction, InteractionSSEEvent

    return Interaction, InteractionSSEEvent


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_samples_are_valid_by_the_sdks(dialect):
    whole, event = map(pydantic.TypeAdapter, sdk_types(dialect))
    found = [whole.validate_json(sample(dialect, "reply.json"))]
    for one in events_in(sample(dialect, "reply.sse").decode()):
        if one != {"type": "ping"}:
            found.append(event.validate_json(json.dumps(one)))
    assert "Unknown" not in repr(found)


@pytest.mark.parametrize(
    "respell",
    [
        lambda body: body.replace(b"\n", b"\r\n"),
        lambda body: body.replace(b"data: ", b"data:"),
        lambda body: b"\xef\xbb\xbf" + body,
        lambda body: body.replace(b"\n\n", b"\n\n: still working\n\n"),
        lambda body: b"data: ping\n\n" + body,
        lambda body: body.replace(b', "index"', b',\ndata: "index"'),
        lambda body: b"data: ping\n\n" + body.replace(b', "index"', b',\ndata:\ndata: "index"'),
        lambda body: body.rstrip(),
    ],
)
@pytest.mark.parametrize("dialect", DIALECTS)
def test_other_spellings_of_a_stream(dialect, respell):
    stream = sample(dialect, "reply.sse")
    assert decode_reply(dialect, respell(stream), SSE) == decode_reply(dialect, stream, SSE)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_reply_cut_at_any_byte_is_cut_or_whole(dialect):
    for name, content_type in (("reply.sse", SSE), ("reply.json", JSON)):
        body = sample(dialect, name)
        replies = [decode_reply(dialect, body[:end], content_type) for end in range(len(body))]
        for end, reply in enumerate(replies):
            assert reply.finish == "cut" or reply.parts == PARTS, (name, end, reply)
            assert PARTS[1].text.startswith(reply.text)
        assert content_type == JSON or any(r.text == "Un momento, " for r in replies)


@pytest.mark.parametrize("dialect", ["openai-chat", "anthropic", "gemini", "gemini-interactions"])
def test_a_damaged_event_is_never_passed_over(dialect):
    stream = sample(dialect, "reply.sse").replace(b'"Un momento, "', b'"Un momento, ')
    assert decode_reply(dialect, stream, SSE).error.kind == "outage"


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_first_output_is_the_first_generated_token(dialect):
    events = sample(dialect, "reply.sse").split(b"\n\n")
    first = next(event for event in events if has_output(dialect, event))
    assert b"look-up" in first or b"Un momento" in first


@pytest.mark.parametrize(
    ("coding", "compress"),
    [
        ("gzip", gzip.compress),
        ("BR", brotli.compress),
        ("zstd", lambda body: zstandard.compress(body[:99]) + zstandard.compress(body[99:])),
        ("gzip, br", lambda body: brotli.compress(gzip.compress(body))),
        ("identity", bytes),
    ],
)
def test_compressed_streams(coding, compress):
    body = compress(sample("anthropic", "reply.sse"))
    headers = {"content-encoding": coding, "content-type": SSE}

    def read(response):
        return read_reply(exchange(PATHS["anthropic"], response=response, response_headers=headers))

    assert read(body).parts == PARTS
    assert read(body[: len(body) // 2]).finish == "cut"
    assert coding == "identity" or read(b"\xff" * 50).error.kind == "outage"


@pytest.mark.parametrize(("limit", "finish"), [(30, "length"), (31, "tool_calls")])
def test_a_completed_response_that_used_its_whole_limit_was_cut_by_it(limit, finish):
    request, response = (
        b'{"max_output_tokens": %d}' % limit,
        sample("openai-responses", "reply.json"),
    )
    assert read_reply(exchange(PATHS["openai-responses"], request, response)).finish == finish


def test_a_call_that_got_no_reply():
    path = PATHS["openai-chat"]
    assert (
        read_reply(exchange(path, status=0, ending="upstream_unreachable")).error.kind == "outage"
    )
    assert read_reply(exchange(path, status=0, ending="client_left")).finish == "cut"


@pytest.mark.parametrize("ids", [("a", "b"), (None, None)])
@pytest.mark.parametrize("index", [0, None])
def test_chat_calls_that_share_an_index(ids, index):
    calls = [
        {"index": index, "id": call_id, "function": {"name": "f", "arguments": f'{{"n":{n}}}'}}
        for n, call_id in enumerate(ids)
    ]
    stream = sse(*(chunk(tool_calls=[call]) for call in calls), chunk("stop"))
    reply = decode_reply("openai-chat", stream, SSE)
    assert [call.arguments for call in reply.tool_calls] == ['{"n":0}', '{"n":1}']
    assert len({call.id for call in reply.tool_calls}) == 2
    assert reply.finish == "tool_calls"


@pytest.mark.parametrize(("call_id", "first"), [("call_0", '{"n":0}'), (None, ""), ("", "{}\n")])
def test_the_calls_of_a_plain_chat_reply_are_never_merged(call_id, first):
    calls = [
        {"id": call_id, "function": {"name": name, "arguments": arguments}}
        for name, arguments in (("look", first), ("refund", '{"n":1}'))
    ]
    reply = changed("openai-chat", choices=[{"message": {"tool_calls": calls}}])
    found = [(call.name, call.arguments) for call in reply.tool_calls]
    assert found == [("look", first or "{}"), ("refund", '{"n":1}')]


def test_chat_hosts_that_fill_in_empty_fields():
    message = {"content": "sí", "function_call": {"name": "", "arguments": ""}}
    reply = changed("openai-chat", choices=[{"message": message, "delta": {"content": ""}}])
    assert (reply.parts, reply.finish) == ((Text("sí"),), "stop")


def test_chat_reads_only_the_first_choice():
    second = {"choices": [{"index": 1, "delta": {"content": "no"}, "finish_reason": "length"}]}
    reply = decode_reply("openai-chat", sse(chunk("stop", content="sí"), second), SSE)
    assert (reply.text, reply.finish, reply.usage) == ("sí", "stop", None)


@pytest.mark.parametrize(
    ("usage", "tokens"),
    [
        ({"total_tokens": 150}, Tokens(input=100, output=50, reasoning=40)),
        ({"prompt_tokens_details": {"cached_tokens": 400}}, Tokens(cache_read=100, output=10)),
        ({"prompt_cache_hit_tokens": 64}, Tokens(input=36, cache_read=64, output=10)),
        (
            {"prompt_tokens_details": {"cached_tokens": 50, "cache_write_tokens": 30}},
            Tokens(input=20, cache_read=50, cache_write=30, output=10),
        ),
        ({"prompt_tokens": 0, "completion_tokens": 0}, None),
        ({"prompt_tokens": -1}, None),
    ],
)
def test_chat_usage_of_compatible_hosts(usage, tokens):
    reply = changed("openai-chat", usage={"prompt_tokens": 100, "completion_tokens": 10} | usage)
    assert (reply.usage and reply.usage.tokens) == tokens


def test_what_else_a_price_depends_on():
    writes = {"cache_write_tokens": 70, "cache_write_tokens_details": {"ttl_12h_tokens": 40}}
    usage = changed(
        "openai-responses",
        usage={"input_tokens": 100, "output_tokens": 1, "input_tokens_details": writes},
        service_tier="flex",
        output=[
            {"type": "web_search_call", "action": {"type": t}} for t in ("search", "open_page")
        ],
    ).usage
    assert (usage.cache_write_long, usage.service_tier, usage.web_searches) == (40, "flex", 1)

    top = {"input_tokens": 220, "output_tokens": 8, "cache_creation_input_tokens": 50}
    iterations = [
        {"type": "compaction", "input_tokens": 55_000, "output_tokens": 90},
        {"type": "message", **top},
    ]
    more = {"iterations": iterations, "cache_creation": {"ephemeral_1h_input_tokens": 50}}
    usage = changed("anthropic", usage=top | more | {"speed": "fast"}).usage
    assert usage.tokens == Tokens(input=55_220, cache_write=50, output=98)
    assert (usage.cache_write_long, usage.speed) == (50, "fast")

    counts = {"promptTokenCount": 5, "toolUsePromptTokenCount": 7, "trafficType": "ON_DEMAND_FLEX"}
    usage = changed("gemini", usageMetadata=counts).usage
    assert (usage.tokens.input, usage.service_tier) == (12, "flex")


def incomplete(reason):
    return {"status": "incomplete", "incomplete_details": {"reason": reason}}


@pytest.mark.parametrize(
    ("dialect", "fields", "finish"),
    [
        ("openai-chat", {"choices": [{"message": {"refusal": "No."}}]}, "refusal"),
        ("openai-chat", {"choices": [{"message": {}, "finish_reason": "eos"}]}, "stop"),
        ("openai-chat", {"choices": [{"finish_reason": "content_filter"}]}, "content_filter"),
        ("openai-chat", {"error": {"code": "tool_use_failed", "message": "Bad call"}}, "error"),
        ("openai-responses", incomplete("max_output_tokens"), "length"),
        ("openai-responses", incomplete("content_filter"), "content_filter"),
        ("openai-responses", {"status": "queued"}, "cut"),
        (
            "openai-responses",
            {"output": [{"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}]},
            "refusal",
        ),
        ("anthropic", {"stop_reason": "max_tokens"}, "length"),
        ("anthropic", {"stop_reason": "model_context_window_exceeded"}, "length"),
        ("anthropic", {"stop_reason": "refusal"}, "refusal"),
        ("gemini", {"candidates": [{"finishReason": "RECITATION"}]}, "content_filter"),
        ("gemini", {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}, "error"),
        (
            "gemini",
            {"candidates": [], "promptFeedback": {"blockReason": "OTHER"}},
            "content_filter",
        ),
        ("gemini-interactions", {"status": "incomplete"}, "length"),
    ],
)
def test_how_an_answer_ended(dialect, fields, finish):
    reply = changed(dialect, **fields)
    assert (reply.finish, reply.error) == (finish, None)


@pytest.mark.parametrize(
    ("dialect", "ending", "kind"),
    [
        ("openai-chat", sse({"error": {"code": 429}}) + b"data: [DONE]\n\n", "rate_limit"),
        ("openai-chat", sse(chunk("error")), "outage"),
        ("openai-responses", sse({"type": "error", "code": "server_error"}), "outage"),
        (
            "openai-responses",
            sse({"type": "response.failed", "response": {"error": {"code": "invalid_prompt"}}}),
            "bad_request",
        ),
        ("anthropic", sse({"type": "error", "error": {"type": "overloaded_error"}}), "outage"),
        ("gemini", sse({"error": {"code": 503}}), "outage"),
        ("gemini", b'{\n  "error": {\n    "code": 429\n  }\n}\n', "rate_limit"),
        ("gemini-interactions", sse({"event_type": "error", "error": {"code": "x"}}), "outage"),
    ],
)
def test_an_error_inside_a_200(dialect, ending, kind):
    stream = sample(dialect, "reply.sse")
    start = stream[: stream.index(b"\n\n", stream.index(b"Un momento")) + 2]
    reply = decode_reply(dialect, start + ending, SSE)
    assert (reply.finish, reply.error.kind, reply.text) == ("error", kind, "Un momento, ")


@pytest.mark.parametrize(
    ("status", "error", "kind"),
    [
        (529, {"type": "overloaded_error"}, "overloaded"),
        (429, {"code": "insufficient_quota"}, "quota"),
        (400, {"message": "Your credit balance is too low."}, "quota"),
        (400, {"message": "API key not valid. Please pass a valid API key."}, "auth"),
        (400, "Incorrect API key provided.", "auth"),
        (400, {"message": "Invalid model: mistral-smol"}, "not_found"),
        (403, {"message": "Your input was flagged."}, "bad_request"),
        (413, {"type": "request_too_large"}, "bad_request"),
    ],
)
def test_kinds_of_error(status, error, kind):
    assert plain("openai-chat", {"error": error}, status).error.kind == kind


def test_errors_in_odd_shapes():
    assert decode_reply("gemini", b"<html>Bad gateway", "text/html", 502).error.kind == "outage"
    assert decode_reply("gemini", b"<html>Sign in", "text/html").error.kind == "outage"
    assert all(plain(dialect, {}).error.kind == "outage" for dialect in DIALECTS)
    error = plain("gemini", [{"error": {"details": [{"retryDelay": "1.5s"}]}}], 429).error
    assert (error.kind, error.retry_after_s) == ("rate_limit", 1.5)


@pytest.mark.parametrize(
    ("error", "parameter"),
    [
        ({"message": "Unsupported value", "param": "temperature"}, "temperature"),
        ({"message": "Unrecognized request argument supplied: min_p"}, "min_p"),
        ({"message": "top_k: Extra inputs are not permitted"}, "top_k"),
        ({"message": "`temperature` is deprecated for this model."}, "temperature"),
        ({"message": "Thinking level is not supported for this model."}, "thinking_level"),
        ({"message": 'Invalid JSON payload received. Unknown name "seed" at'}, "seed"),
        ({"message": "Unknown parameter: 'messages[2].prefix'."}, "messages.prefix"),
        ({"message": {"detail": [{"type": "extra_forbidden", "loc": ["body", "user"]}]}}, "user"),
        ({"message": "Bad image", "param": "messages[0].content[1].image_url"}, None),
        ({"message": "Tools are not supported", "param": "tools"}, None),
        ({"message": "The prompt is too long."}, None),
    ],
)
def test_a_rejected_parameter_is_named_if_it_can_be_spared(error, parameter):
    assert plain("openai-chat", {"error": error}, 400).error.parameter == parameter


@pytest.mark.parametrize("dialect", DIALECTS)
def test_our_own_errors_read_back(dialect):
    error = decode_reply(dialect, error_body(dialect, 502, "No route."), JSON, 502).error
    assert (error.kind, error.message) == ("outage", "No route.")


@pytest.mark.parametrize(
    ("given", "finish"),
    [
        ("content_filter: RECITATION", "content_filter"),
        ("function_call_filter: MALFORMED_FUNCTION_CALL", "error"),
        ("MAX_TOKENS", "length"),
        ("refusal", "refusal"),
    ],
)
def test_compatible_hosts_have_their_own_finish_reasons(given, finish):
    reply = plain("openai-chat", {"choices": [{"message": {}, "finish_reason": given}]})
    assert (reply.finish, reply.error) == (finish, None)


def test_a_prompt_that_azure_blocks_met_a_filter_and_no_error():
    reply = plain("openai-chat", {"error": {"code": "content_filter", "param": "prompt"}}, 400)
    assert (reply.finish, reply.error) == ("content_filter", None)


def test_an_answer_that_is_only_an_image_is_not_empty():
    message = {"content": "", "images": [{"image_url": {"url": "data:image/png;base64,AA"}}]}
    [part] = plain("openai-chat", {"choices": [{"message": message}]}).parts
    assert part.kind == "image"


@pytest.mark.parametrize(
    ("number", "message", "finish"),
    [
        (1, None, "stop"),
        (2, None, "length"),
        (3, None, "content_filter"),
        (10, "Malformed function call: x", "error"),
    ],
)
def test_gemini_enums_may_be_numbers(number, message, finish):
    candidate = {"content": {"parts": [{"text": "Hola"}]}, "finishReason": number}
    counts = {"promptTokenCount": 7, "candidatesTokenCount": 2, "trafficType": 1}
    body = {"candidates": [candidate | {"finishMessage": message}], "usageMetadata": counts}
    reply = plain("gemini", body)
    assert (reply.text, reply.finish, reply.usage.tokens) == ("Hola", finish, Tokens(7, 0, 0, 2))


def with_logprobs(dialect, tokens):
    """Return a reply's body with these log probabilities, where its dialect puts them."""
    content = {"type": "output_text", "text": "Hi", "logprobs": tokens}
    choice = {"message": {"content": "Hi"}, "logprobs": {"content": tokens}}
    candidate = {"logprobsResult": {"chosenCandidates": tokens} if tokens else {}}
    return {
        "openai-chat": {"choices": [choice]},
        "openai-responses": {"output": [{"type": "message", "content": [content]}]},
        "gemini": {"candidates": [candidate]},
        "ollama": {"done": True, "logprobs": tokens},
    }[dialect]


@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "gemini", "ollama"])
def test_a_reply_says_whether_it_has_log_probabilities(dialect):
    assert plain(dialect, with_logprobs(dialect, [{"token": "Hi", "logprob": -0.1}])).has_logprobs
    without = plain(dialect, with_logprobs(dialect, []))
    assert not without.has_logprobs and without.error is None


def test_log_probabilities_in_one_chunk_of_a_stream_count():
    empty, filled = (with_logprobs("openai-chat", tokens) for tokens in ([], [{"logprob": -0.1}]))
    assert decode_reply("openai-chat", sse(empty, filled, empty), SSE).has_logprobs
