"""Small entries in the shapes that real instrumentations write."""

import base64
import csv
import json
import sys
from pathlib import Path
from unittest.mock import Mock

import httpx
import pytest
from hypothesis import given, settings, strategies as st

from relevo.importers.calls import Reason
from relevo.importers.calls.usage import read_tokens
from relevo.importers.entries import Entry
from relevo.importers.logs.reader import LogReader
from relevo_proxy.dialects import read_reply, read_request
from relevo_proxy.dialects.neutral import Tokens
from relevo_proxy.providers import BUILT_IN
from support.importing import damaged, only_call, read_entries, read_logs

SYSTEM = {"role": "system", "content": "Be brief."}
USER = {"role": "user", "content": "Where is Marta's A1?"}
ANSWER = {"role": "assistant", "content": "In the van."}
SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}}
FUNCTION = {"name": "find", "parameters": SCHEMA}
TOOL = {"type": "function", "function": FUNCTION}
CALL = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"id":"A1"}'}}
RESULT = {"role": "tool", "tool_call_id": "c1", "content": "van"}
HISTORY = [SYSTEM, USER, {"role": "assistant", "tool_calls": [CALL]}, RESULT]
CHAT = {"choices": [{"message": ANSWER, "finish_reason": "stop"}]}
START = "2027-01-01T09:00:00Z"


def generation(input, output=ANSWER, **fields):
    head = {"id": "o1", "traceId": "t", "type": "GENERATION", "startTime": START}
    usage = {"input": 20, "output": 5}
    return {**head, "model": "m", "input": input, "output": output, "usageDetails": usage, **fields}


def span(attributes, **fields):
    pairs = [
        {"key": key, "value": {"stringValue": v if isinstance(v, str) else json.dumps(v)}}
        for key, v in attributes.items()
    ]
    return {
        "spanId": "s",
        "startTimeUnixNano": "1798794000000000000",
        "attributes": pairs,
        **fields,
    }


def langchain(kind, **fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain", kind], "kwargs": fields}


def parts(role, *items):
    return {"role": role, "parts": list(items)}


GEN_AI = {
    "gen_ai.operation.name": "chat",
    "gen_ai.request.model": "m",
    "gen_ai.system_instructions": [{"type": "text", "content": "Be brief."}],
    "gen_ai.input.messages": [
        parts("user", {"type": "text", "content": USER["content"]}),
        parts(
            "assistant",
            {"type": "Some.ReasoningContent", "content": {}},
            {"type": "tool_call", "id": "item", "name": "find", "arguments": {"id": "A1"}},
        ),
        parts("user", {"type": "tool_call_response", "id": "c1", "response": "van"}),
    ],
    "gen_ai.output.messages": [parts("assistant", {"type": "text", "content": "In the van."})],
    "gen_ai.tool.definitions": [{"name": "find", "input_schema": SCHEMA}],
    "gen_ai.usage.input_tokens": 20,
    "gen_ai.usage.output_tokens": 5,
}
INDEXED = {
    "llm.request.type": "chat",
    "gen_ai.request.model": "m",
    **{f"gen_ai.prompt.{n}.{k}": v for n in (0, 1, 3) for k, v in HISTORY[n].items()},
    "gen_ai.prompt.2.role": "assistant",
    "gen_ai.prompt.2.tool_calls.0.id": "c1",
    **{f"gen_ai.prompt.2.tool_calls.0.{k}": v for k, v in CALL["function"].items()},
    **{f"llm.request.functions.0.{k}": v for k, v in FUNCTION.items()},
    "gen_ai.completion.0.content": "In the van.",
    "gen_ai.usage.prompt_tokens": 20,
    "gen_ai.usage.completion_tokens": 5,
}
STREAMED_CALL = {
    "gen_ai.system": "Anthropic",
    "llm.is_streaming": True,
    "gen_ai.completion.0.tool_calls.0.name": "find",
}
LONG = "parcel " * 1000


def flattened(text):
    """OpenInference's attributes: the whole request as JSON, and each message's fields."""
    return {
        "openinference.span.kind": "LLM",
        "input.value": json.dumps({"model": "m", "messages": [USER | {"content": text}]}),
        "llm.invocation_parameters": '{"model": "m"}',
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": text,
        "llm.output_messages.0.message.content": "In the van.",
    }


def cut_at(limit, attributes):
    return {name: value[:limit] for name, value in attributes.items()}


BEDROCK = {"schemaType": "ModelInvocationLog", "modelId": "m", "timestamp": START}
CONVERSE = {
    "system": [{"text": "Be brief."}],
    "messages": [
        {"role": "user", "content": [{"text": USER["content"]}]},
        {
            "role": "assistant",
            "content": [{"toolUse": {"toolUseId": "c1", "name": "find", "input": {"id": "A1"}}}],
        },
        {
            "role": "user",
            "content": [{"toolResult": {"toolUseId": "c1", "content": [{"text": "van"}]}}],
        },
    ],
    "toolConfig": {"tools": [{"toolSpec": {"name": "find", "inputSchema": {"json": SCHEMA}}}]},
}
CONVERSED = {
    "output": {"message": {"role": "assistant", "content": [{"text": "In the van."}]}},
    "stopReason": "end_turn",
    "usage": {"inputTokens": 20, "outputTokens": 5},
}
CONVERSE_LOG = BEDROCK | {
    "input": {"inputBodyJson": CONVERSE},
    "output": {"outputBodyJson": CONVERSED},
}
ONE_CALL = {
    "LangChain in Langfuse": generation([*HISTORY, {"role": "tool", "content": TOOL}]),
    "LangChain.js, with the tool's name as a role": generation(
        [*HISTORY[:3], {"role": "find", "content": "van"}], metadata={"tools": [TOOL]}
    ),
    "a body whose tools and system prompt are logged beside it": generation(
        {"model": "m", "messages": HISTORY[1:]},
        modelParameters={"instructions": "Be brief."},
        toolDefinitions={"find": json.dumps({"parameters": SCHEMA})},
        latency=float("nan"),
    ),
    "a whole trace": {
        "trace": {"id": "t"},
        "observations": [generation({"messages": HISTORY, "tools": [TOOL]}, json.dumps(CHAT))],
    },
    "a Responses reply that repeats the request": generation(
        [
            USER,
            {"type": "function_call", "call_id": "c1", **CALL["function"]},
            {"type": "function_call_output", "call_id": "c1", "output": "van"},
        ],
        {
            "object": "response",
            "instructions": "Be brief.",
            "tools": [{"type": "function", **FUNCTION}],
            "output": [{"type": "message", **ANSWER}],
        },
    ),
    "the Gemini SDK's arguments": generation(
        {
            "model": "m",
            "config": {
                "system_instruction": "Be brief.",
                "tools": [{"function_declarations": [FUNCTION]}],
            },
            "contents": [
                USER["content"],
                parts("model", {"function_call": {"name": "find", "args": {"id": "A1"}}}),
                parts(
                    "user", {"function_response": {"name": "find", "response": {"result": "van"}}}
                ),
            ],
        },
        {"content": parts("model", {"text": "In the van."}), "finish_reason": "STOP"},
    ),
    "GenAI conventions": span(GEN_AI),
    "ClickHouse's row, with a missing text written as quotes": {
        "Timestamp": START,
        "SpanId": "s",
        "SpanAttributes": INDEXED | {"gen_ai.prompt.2.content": '""'},
        "Events.Name": "['start']",
        "Events.Attributes": "[{'by': 'app'}]",
    },
    "a function's result in Langfuse, beside the span's own messages": generation(
        None, ["In the van."], metadata={"attributes": GEN_AI}
    ),
    "Jaeger's download": {
        "data": [
            {
                "spans": [
                    {
                        "spanID": "s",
                        "operationName": "chat",
                        "startTime": 1798794000000000,
                        "duration": 5,
                        "tags": [{"key": key, "value": value} for key, value in INDEXED.items()],
                    }
                ]
            }
        ]
    },
    "OpenLLMetry's indexed attributes": span(INDEXED),
    "OpenInference's bodies": span(
        {
            "openinference.span.kind": "LLM",
            "input.value": {"model": "m", "messages": HISTORY, "tools": [TOOL]},
            "output.value": CHAT,
            "llm.token_count.prompt": 20,
            "llm.token_count.completion": 5,
        }
    ),
    "a row of Phoenix's table": {
        "context.span_id": "s",
        "span_kind": "LLM",
        "start_time": 1798794000000,
        "attributes.llm.model_name": "m",
        "attributes.llm.input_messages": [
            {"message": SYSTEM},
            {"message": USER},
            {"message.role": "assistant", "message.tool_calls": [{"tool_call": CALL}]},
            {"message": RESULT},
        ],
        "attributes.llm.output_messages": [{"message": ANSWER}],
        "attributes.llm.tools": [{"tool.json_schema": TOOL}],
        "attributes.llm.token_count": {"prompt": 20, "completion": 5},
    },
    "Vercel's AI SDK": span(
        {
            "ai.operationId": "ai.generateText.doGenerate",
            "ai.model.id": "m",
            "ai.prompt.messages": [
                SYSTEM,
                USER,
                {
                    "role": "assistant",
                    "content": [{"toolCallId": "c1", "toolName": "find", "input": {"id": "A1"}}],
                },
                {
                    "role": "tool",
                    "content": [
                        {"type": "tool-result", "output": {"type": "text", "value": "van"}}
                    ],
                },
            ],
            "ai.prompt.tools": [json.dumps({"name": "find", "inputSchema": SCHEMA})],
            "ai.response.text": "In the van.",
            "ai.usage.promptTokens": 20,
            "ai.usage.completionTokens": 5,
        }
    ),
    "LangChain in LangSmith": {
        "run_type": "chain",
        "inputs": {},
        "child_runs": [
            {
                "run_type": "llm",
                "start_time": START,
                "extra": {"invocation_params": {"model": "m", "tools": [TOOL]}},
                "inputs": {
                    "messages": [
                        [
                            langchain("SystemMessage", content="Be brief."),
                            langchain("HumanMessage", content=USER["content"]),
                            langchain(
                                "AIMessage",
                                tool_calls=[{"id": "c1", "name": "find", "args": {"id": "A1"}}],
                            ),
                            langchain("ToolMessage", content="van", tool_call_id="c1"),
                        ]
                    ]
                },
                "outputs": {
                    "generations": [[{"message": langchain("AIMessage", content="In the van.")}]]
                },
                "prompt_tokens": 20,
                "completion_tokens": 5,
            }
        ],
    },
    "JavaScript's span, in a tree under names of the app's own": {
        "run": {
            "roots": [
                {
                    "name": "agent",
                    "attributes": {},
                    "children": [{"name": "c", "startTime": [1798794000, 0], "attributes": GEN_AI}],
                }
            ]
        }
    },
    "attributes among the span's own fields": {"span_id": "s", "timestamp": START, **GEN_AI},
    "Python's text for the values": generation(
        repr({"messages": HISTORY, "tools": [TOOL]}),
        "ChatMessage(role=<Role.ASSISTANT: 'assistant'>, content='In the van.')",
    ),
    "a function's arguments, serialized twice": generation(
        json.dumps(json.dumps({"args": [], "kwargs": {"history": HISTORY, "tools": [TOOL]}})),
        {"result": {"content": "In the van.", "tool_calls": None}},
    ),
    "an observation that its trace lists twice": {
        "trace": {"observations": [generation(None, None)]},
        "observations": [generation({"messages": HISTORY, "tools": [TOOL]})],
    },
    "a run and its update": {
        "post": [
            {
                "id": "r",
                "run_type": "llm",
                "start_time": START,
                "inputs": {"model": "m", "messages": HISTORY, "tools": [TOOL]},
            }
        ],
        "patch": [
            {
                "id": "r",
                "end_time": START,
                "outputs": CHAT | {"usage": {"prompt_tokens": 20, "completion_tokens": 5}},
            }
        ],
    },
    "Bedrock's log": CONVERSE_LOG,
    "Bedrock's log in CloudWatch": {"events": [{"message": json.dumps(CONVERSE_LOG)}]},
}


RUN_START = {
    "id": "r",
    "run_type": "llm",
    "start_time": START,
    "dotted_order": "20270101T090000000000Zr",
    "inputs": {"messages": [USER]},
    "extra": {"metadata": {"ls_model_name": "m"}},
}
RUN_END = {
    "end_time": "2027-01-01T09:00:02Z",
    "outputs": {"output": ANSWER},
    "extra": {"metadata": {"usage_metadata": {"input_tokens": 20, "output_tokens": 5}}},
}


@pytest.mark.parametrize("key", ["id", "dotted_order"])
def test_a_run_and_its_update_on_separate_lines_are_one_call(tmp_path, key):
    update = RUN_END | {key: RUN_START[key]}
    for lines in ([RUN_START, update], [update, RUN_START], [RUN_START, update] * 2):
        exchanges, summary = read_entries(tmp_path, *lines)
        assert not (summary.left_out or summary.faults)
        assert len(exchanges) == len(lines) / 2
        assert (exchanges[0].latency_s, read_request(exchanges[0]).model) == (2, "m")
        reply = read_reply(exchanges[0])
        assert (reply.text, reply.usage.tokens) == ("In the van.", Tokens(input=20, output=5))


def test_a_run_that_failed_or_never_ended_is_left_out_for_that_reason(tmp_path):
    failure = {"dotted_order": RUN_START["dotted_order"], "end_time": START, "error": "Timeout"}
    assert read_entries(tmp_path, RUN_START, failure)[1].left_out == {Reason.FAILED: 1}
    assert read_entries(tmp_path, RUN_START)[1].left_out == {Reason.NO_ANSWER: 1}


@pytest.mark.parametrize("name", ONE_CALL)
def test_every_shape_gives_the_same_call(tmp_path, name):
    request, reply, exchange = only_call(tmp_path, ONE_CALL[name])
    system, user, assistant, tool = request.messages
    assert (request.model, system.text, user.text) == ("m", "Be brief.", USER["content"])
    assert not assistant.text
    ((call,), (result,)) = assistant.tool_calls, tool.parts
    assert (call.name, json.loads(call.arguments)) == ("find", {"id": "A1"})
    assert (result.call_id, result.text) == (call.id, "van")
    assert [(tool.name, tool.schema) for tool in request.tools] == [("find", SCHEMA)]
    assert (reply.text, reply.usage.tokens) == ("In the van.", Tokens(input=20, output=5))
    assert exchange.at == 1798794000


def without(attributes, prefix):
    return {key: value for key, value in attributes.items() if not key.startswith(prefix)}


CUT_JSON = json.dumps(GEN_AI["gen_ai.input.messages"])[:60]
IMAGE = {"type": "image_url", "image_url": {"url": "@@@langfuseMedia:type=image/png|id=1@@@"}}
CUT_IMAGE = IMAGE | {"image_url": {"url": "data:image/png;base64,[base64_data truncated: 15.6KB]"}}
ASKS_FOR_TOOL = {
    "gen_ai.input.messages": GEN_AI["gen_ai.input.messages"][:1],
    "gen_ai.output.messages": GEN_AI["gen_ai.input.messages"][1:2],
}


def litellm(call_type, messages, **parameters):
    head = {"call_type": call_type, "startTime": START, "model": "m"}
    return head | {"messages": messages, "model_parameters": parameters, "response": CHAT}


def with_result(*blocks):
    return generation({"messages": [*HISTORY[:3], RESULT | {"content": blocks}], "tools": [TOOL]})


@pytest.mark.parametrize(
    ("reason", "entry"),
    [
        (Reason.CUT, span(GEN_AI | {"gen_ai.input.messages": CUT_JSON})),
        (Reason.CUT, span(INDEXED, droppedAttributesCount=3)),
        (Reason.CUT, generation([{"role": "user", "content": "a (litellm_truncated 9 chars) b"}])),
        (Reason.CUT, generation("__REDACTED__")),
        (Reason.TOOLS_LOST, generation([USER], HISTORY[2])),
        (
            Reason.TOOLS_LOST,
            generation([USER], {"role": "assistant", "content": json.dumps([CALL])}),
        ),
        (Reason.TOOLS_LOST, span(without(GEN_AI, "gen_ai.tool"))),
        (Reason.HISTORY_LOST, span(without(INDEXED, "gen_ai.prompt.1"))),
        (Reason.HISTORY_LOST, generation({"messages": HISTORY[2:], "tools": [TOOL]})),
        (Reason.HISTORY_LOST, generation([USER], modelParameters={"previous_response_id": "r"})),
        (Reason.SCHEMA_LOST, generation([USER], {"team": "billing"})),
        (Reason.SCHEMA_LOST, generation({"model": "m", "messages": [USER]}, {"team": "billing"})),
        (Reason.MEDIA_LOST, generation([{"role": "user", "content": [IMAGE]}])),
        (Reason.PROVIDER_TOOL, generation({"input": [USER], "tools": [{"type": "web_search"}]})),
        (Reason.UNKNOWN_SHAPE, generation([USER], "ChatCompletion(id='c', choices=[])")),
        (Reason.UNKNOWN_SHAPE, generation([USER], {"said": ["Hi"], "usage": {}})),
        (Reason.UNKNOWN_SHAPE, generation([USER | {"content": [{"type": "search" * 50_000}]}])),
        (Reason.OTHER_API, generation("1, 2,", {"object": "text_completion", "choices": []})),
        (Reason.PROVIDER_TOOL, generation({"input": [USER], "tools": [{"googleSearch": {}}]})),
        (Reason.MEDIA_LOST, litellm("completion", [USER | {"content": [CUT_IMAGE]}])),
        (Reason.MEDIA_LOST, with_result({"type": "input_file", "file_id": "file-1"})),
        (Reason.PROVIDER_TOOL, with_result({"type": "tool_reference", "tool_name": "find"})),
        (Reason.TOOLS_LOST, span(GEN_AI | {"gen_ai.tool.definitions": [{"name": "web_search"}]})),
        (Reason.SCHEMA_LOST, span(GEN_AI | ASKS_FOR_TOOL | {"gen_ai.output.type": "json"})),
        (Reason.HISTORY_LOST, span(INDEXED, name="openai.response")),
        (Reason.HISTORY_LOST, span(GEN_AI | {"gen_ai.request.previous_response.id": "r"})),
        (
            Reason.HISTORY_LOST,
            span(
                GEN_AI
                | {"openai.api.type": "responses", "gen_ai.conversation.id": "conv_" + "0" * 48}
            ),
        ),
        (Reason.HISTORY_LOST, span(without(INDEXED, "gen_ai.prompt.3.content"))),
        (Reason.NO_PROMPT, generation([parts("user", {"text": "Read it."}), parts("user")])),
        (Reason.NO_ANSWER, span(INDEXED | STREAMED_CALL)),
        (Reason.UNKNOWN_SHAPE, span(INDEXED | {"gen_ai.prompt.1.contents.0.odd.type": "x"})),
        (Reason.CUT, span(INDEXED | {"gen_ai.prompt.1.content": LONG[:4096]})),
        (Reason.CUT, span(INDEXED | {"gen_ai.completion.0.content": LONG[:1000]})),
        (Reason.CUT, span(cut_at(777, flattened(LONG)))),
        (Reason.CUT, generation(json.dumps({"tools": [TOOL], "messages": HISTORY})[:77])),
        (Reason.CUT, generation([USER], json.dumps([{"arguments": "{}", "name": "find"}])[:30])),
        (Reason.NO_ANSWER, span(flattened("Hi"), droppedAttributesCount=1)),
        (Reason.NO_ANSWER, generation([USER], None)),
        (Reason.NO_PROMPT, BEDROCK | {"input": {"inputBodyS3Path": "s3://b/k"}}),
        (Reason.FAILED, span(GEN_AI, status={"code": 2})),
        (Reason.NOT_A_CALL, span(GEN_AI | {"gen_ai.operation.name": "invoke_agent"})),
    ],
)
def test_a_call_that_is_not_whole_is_counted_with_its_reason(tmp_path, reason, entry):
    exchanges, summary = read_entries(tmp_path, entry)
    assert (exchanges, summary.left_out, summary.faults) == ([], {reason: 1}, [])


def test_json_that_resembles_blocks_stays_as_it_was_written(tmp_path):
    answer, result = '[{"text": "Rake"}, {"text": "Hose"}]', {"result": 5}
    asked = {"messages": [*HISTORY[:3], RESULT | {"content": result}], "tools": [TOOL]}
    request, reply, _ = only_call(tmp_path, generation(asked, ANSWER | {"content": answer}))
    assert (json.loads(request.messages[-1].parts[0].text), reply.text) == (result, answer)


@pytest.mark.parametrize("keys", [("system", "user"), ("system_prompt", "user_prompt")])
def test_a_prompt_that_an_app_logged_as_two_texts_comes_in(tmp_path, keys):
    request, *_ = only_call(tmp_path, generation(dict(zip(keys, ("Be brief.", "Hi"), strict=True))))
    assert [(m.role, m.text) for m in request.messages] == [("system", "Be brief."), ("user", "Hi")]


def test_a_text_that_was_saved_as_json_loses_its_escapes(tmp_path):
    request, reply, _ = only_call(tmp_path, generation(json.dumps("Hi,\nall"), '"A Title"'))
    assert (request.last_user_text, reply.text) == ("Hi,\nall", '"A Title"')


def test_a_response_that_its_dialect_refuses_is_read_by_its_message(tmp_path):
    output = {"choices": [{"message": ANSWER, "finish_reason": {"finish_reason": "length"}}]}
    _, reply, _ = only_call(tmp_path, generation([USER], output))
    assert (reply.text, reply.finish) == ("In the van.", "length")


@pytest.mark.parametrize(
    "output",
    [
        {"type": "file", "text_id": 7},
        {"type": "image", "url": "https://example.com/a.png"},
        {"type": "logical_reasoning", "answer": 4},
        {"word": "rake", "text": "A tool.", "usage": "Rake the lawn."},
        {"message": "Hi", "result": {"content": "Hello"}},
        [{"name": "Rake", "id": 1}],
    ],
)
def test_json_that_the_prompt_asks_for_is_the_answer(tmp_path, output):
    _, reply, _ = only_call(tmp_path, generation("Answer in JSON.", output))
    assert json.loads(reply.text) == output


def test_the_schema_effort_and_limit_are_read_and_defaults_are_not(tmp_path):
    schema = {**SCHEMA, "required": ["id"], "additionalProperties": False}
    response_format = {"type": "json_schema", "json_schema": {"name": "n", "schema": schema}}
    parameters = {"temperature": 1, "top_p": 1, "max_tokens": "Infinity", "max_output_tokens": 9}
    langfuse = generation(
        [USER],
        modelParameters={**parameters, "reasoning_effort": "low"},
        metadata={"response_format": response_format},
    )
    settings = {"structured_output_schema": schema, "reasoning_effort": "low", "max_tokens": 9}
    openllmetry = span(GEN_AI | {f"gen_ai.request.{k}": v for k, v in settings.items()})
    for entry in (langfuse, openllmetry):
        request, *_ = only_call(tmp_path, entry)
        assert (request.output_schema, request.effort, request.max_tokens) == (schema, "low", 9)
        assert (request.temperature, request.top_p) == (None, None)


def test_a_providers_own_request_is_kept_as_it_is(tmp_path):
    body = {"model": "m", "input": "News?", "tools": [{"type": "web_search"}], "store": False}
    response = {"object": "response", "output": [{"type": "message", **ANSWER}]}
    *_, exchange = only_call(tmp_path, generation(body, response))
    assert read_request(exchange).body == body


@pytest.mark.parametrize("model", ["gpt-6-luna", "claude-haiku-5-5", "gemini-3.8-flash"])
def test_a_cut_answer_and_its_tokens_survive_in_each_dialect(tmp_path, model):
    usage = {"input": 3, "input_cache_read": 90, "output": 5, "output_reasoning": 2}
    entry = generation([USER], ANSWER | {"finish_reason": "MAX_TOKENS"}, model=model)
    _, reply, _ = only_call(tmp_path, entry | {"usageDetails": usage})
    assert (reply.finish, reply.usage.tokens) == ("length", Tokens(3, 90, 0, 7, 2))


def test_a_call_that_two_instrumentations_logged_comes_in_once(tmp_path):
    outer, inner = generation([USER]), generation([USER], id="o2", parentObservationId="o1")
    again = generation([USER], id="o3")
    for order in ([outer, inner, again], [inner, again, outer]):
        exchanges, summary = read_entries(tmp_path, *order)
        assert (len(exchanges), summary.left_out) == (2, {Reason.DUPLICATE: 1})


@pytest.mark.parametrize(
    ("other", "calls"),
    [
        ({}, 1),
        ({"name": "ChatOpenAI"}, 2),
        ({"endTime": 1798794002.01}, 2),
        ({"input": [{"role": "user", "content": "And where is B2?"}]}, 2),
        ({"usageDetails": {"input": 21, "output": 5}}, 2),
    ],
)
def test_unrelated_spans_are_one_call_if_one_lies_just_inside_the_other(tmp_path, other, calls):
    outer = generation([USER], name="ChatOpenAI", startTime=1798793999.99, endTime=1798794002)
    inner = generation([USER], id="o2", name="ChatCompletion", endTime=1798794001.99) | other
    for order in ([outer, inner], [inner, outer]):
        assert len(read_entries(tmp_path, *order)[0]) == calls


@pytest.mark.parametrize(
    "usage",
    [
        {"input": 110, "cache_read": 100, "output": 30, "reasoning": 20, "total": 140},
        {"input": 10, "input_cache_read": 100, "output": 10, "output_reasoning": 20, "total": 140},
        {"input": 10, "cache_read_input_tokens": 100, "output": 10, "total": 140},
        {"input_tokens": 110, "cache_read_tokens": 100, "output_tokens": 30, "reasoning": "20"},
        {"promptTokenCount": 110, "cachedContentTokenCount": 100, "candidatesTokenCount": 10}
        | {"thoughtsTokenCount": 20},
    ],
)
def test_the_total_tells_which_counts_overlap(usage):
    assert read_tokens(usage) == Tokens(input=10, cache_read=100, output=30, reasoning=20)


def test_an_agents_spans_link_into_a_conversation_and_its_turns(project, replay):
    thanks = [*HISTORY, ANSWER, {"role": "user", "content": "Thanks"}]
    steps = [(HISTORY[:2], HISTORY[2]), (HISTORY, ANSWER), (thanks, "You are welcome.")]
    entries = [
        generation(
            {"messages": messages, "tools": [TOOL]},
            output,
            id=f"o{n}",
            traceId=f"t{n // 2}",
            startTime=f"2027-01-01T09:00:0{n}Z",
        )
        for n, (messages, output) in enumerate(steps)
    ]
    (project.root / "log.json").write_text(json.dumps({"data": entries[::-1]}))
    replay("import", "log.json")
    replay("harvest", "--all", "--rules-only")
    cases = [json.loads(line) for line in replay("export", "--include-new").stdout.splitlines()]
    first, second = sorted(cases, key=lambda case: len(case["messages"]))
    assert [(call["tool"], call["result"]) for call in first["turn"]["calls"]] == [("find", "van")]
    assert first["case"]["conversation"] == second["case"]["conversation"]


@settings(max_examples=600)
@given(st.data())
def test_any_damaged_trace_is_a_call_or_a_fault_that_quotes_nothing(data):
    entry = Entry("line 1", 1, damaged(data, data.draw(st.sampled_from([*ONE_CALL.values()]))))
    reader = LogReader(BUILT_IN, b"secret")
    assert len(list(reader.exchanges([(Path(__file__), [entry])]))) <= 1
    assert "Marta" not in str(reader.summary.faults)


def llm_span(**attributes):
    return span({"openinference.span.kind": "LLM", "llm.model_name": "m", **attributes})


def test_a_completion_of_llamaindex_is_not_taken_whole_for_the_answer(tmp_path):
    raw = CHAT | {"usage": {"prompt_tokens": 7, "completion_tokens": 3}}
    values = {"input.value": {"prompt": "Hi"}, "output.value": {"text": "In the van.", "raw": raw}}
    _, reply, _ = only_call(tmp_path, llm_span(**values))
    assert (reply.text, reply.usage.tokens) == ("In the van.", Tokens(input=7, output=3))


def test_pythons_text_for_a_tool_call_is_no_answer(tmp_path):
    answer = {"role": "assistant", "content": "ResponseFunctionToolCall(arguments='{}', name='f')"}
    _, summary = read_entries(tmp_path, generation([USER], answer))
    assert summary.left_out == {Reason.UNKNOWN_SHAPE: 1}


def test_attributes_that_are_bytes_are_decoded(tmp_path):
    entry = span({"gen_ai.operation.name": "chat", "gen_ai.request.model": "m"})
    for key, value in {"gen_ai.prompt": {"messages": [USER]}, "gen_ai.completion": CHAT}.items():
        encoded = base64.b64encode(json.dumps(value).encode()).decode()
        entry["attributes"].append({"key": key, "value": {"bytesValue": encoded}})
    request, reply, _ = only_call(tmp_path, entry)
    assert (request.last_user_text, reply.text) == (USER["content"], "In the van.")


def test_a_span_of_googles_adk_comes_in(tmp_path):
    config = {"system_instruction": "Be brief.", "tools": [{"function_declarations": [FUNCTION]}]}
    contents = [{"role": "user", "parts": [{"text": "Hi"}]}]
    content = {"role": "model", "parts": [{"function_call": {"name": "find", "args": {}}}]}
    attributes = {
        "gcp.vertex.agent.llm_request": {"model": "m", "config": config, "contents": contents},
        "gcp.vertex.agent.llm_response": {"content": content, "finish_reason": "STOP"},
    }
    request, reply, _ = only_call(tmp_path, span(attributes))
    assert (request.messages[0].text, request.tools[0].name) == ("Be brief.", "find")
    assert reply.tool_calls[0].name == "find"


def test_parameters_are_kept_from_an_input_whose_messages_cannot_be_read(tmp_path):
    attributes = {
        "input.value": {"messages": ["ChatMessage(role='user')"], "stop_sequences": ["END"]},
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": "Hi",
        "output.value": CHAT,
    }
    assert only_call(tmp_path, llm_span(**attributes))[0].stop == ("END",)


def test_phoenixs_table_comes_in_as_csv(tmp_path):
    head = {"span_kind": "LLM", "start_time": START, "events": "[]", "parent_id": ""}
    asked = {"attributes.input.value": json.dumps({"model": "m", "messages": [USER]})}
    rows = [
        {**head, **asked, "context.span_id": "a", "attributes.output.value": json.dumps(CHAT)},
        {**head, "context.span_id": "b", "span_kind": "TOOL", "attributes.llm.tools": "[{'a': 1}]"},
    ]
    with (tmp_path / "spans.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, ["", *(rows[0] | rows[1])])
        writer.writeheader()
        writer.writerows(rows)
    exchanges, summary = read_logs(tmp_path / "spans.csv")
    assert read_request(exchanges[0]).body["messages"] == [USER]
    assert (summary.added, summary.left_out) == (1, {Reason.NOT_A_CALL: 1})


def test_a_call_that_was_billed_for_more_than_the_log_holds_is_no_case(project, replay):
    asked = [{"role": "user", "content": "And the hose?"}]
    lossy = generation(asked, id="o2", model="gpt-4.1", usageDetails={"input": 140, "output": 5})
    (project.root / "log.json").write_text(json.dumps([generation([USER]), lossy]))

    def questions():
        replay("harvest", "--all", "--rules-only")
        lines = replay("export", "--include-new").stdout.splitlines()
        return [json.loads(line)["messages"][-1]["content"] for line in lines]

    assert "1 will not become cases" in replay("import", "log.json").stdout
    assert len(replay("traffic", "--each", "--json").stdout.splitlines()) == 2
    assert "And the hose?" not in questions()
    assert "Added 0 calls" in replay("import", "log.json", "--trust-prompts").stdout
    assert "And the hose?" in questions()


@pytest.mark.parametrize("text", ["4 8 15 16 23 42 " * 51, "Где мой заказ? " * 51])
def test_text_that_takes_many_tokens_is_not_taken_for_a_loss(tmp_path, text):
    usage = {"input": len(text) * 4 // 5, "output": 5}
    assert not only_call(tmp_path, generation(text, usageDetails=usage))[2].incomplete


def test_a_call_that_opens_like_one_with_lost_tools_lost_them_too(tmp_path):
    other = generation([{"role": "system", "content": "Write a title."}, USER], id="o3")
    entries = generation([SYSTEM, USER]), generation(HISTORY, id="o2"), other
    exchanges, summary = read_entries(tmp_path, *entries)
    assert (len(exchanges), summary.left_out) == (1, {Reason.TOOLS_LOST: 2})


def event(name, **attributes):
    return {"name": f"gen_ai.{name}", "attributes": attributes}


def strands_trace(between="execute_event_loop_cycle", **agent):
    chat = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m"}
    events = [
        event("user.message", content=json.dumps([{"text": "Hi"}])),
        event("choice", message=json.dumps([{"text": "Hello"}]), finish_reason="end_turn"),
    ]
    return [
        span(chat, parentSpanId="cycle", events=events),
        span({"gen_ai.operation.name": between}, spanId="cycle", parentSpanId="agent"),
        span({"gen_ai.operation.name": "invoke_agent", **agent}, spanId="agent"),
    ]


def test_a_call_takes_the_prompt_and_tools_that_only_its_agents_span_holds(tmp_path):
    agent = {"system_prompt": "Be brief.", "gen_ai.tool.definitions": [FUNCTION]}
    request, reply, _ = only_call(tmp_path, *strands_trace(**agent))
    assert [message.text for message in request.messages] == ["Be brief.", "Hi"]
    assert (request.tools[0].schema, reply.text) == (SCHEMA, "Hello")
    request, *_ = only_call(tmp_path, *strands_trace("execute_tool", **agent))
    assert (len(request.messages), request.tools) == (1, ())
    _, summary = read_entries(tmp_path, *strands_trace(**{"gen_ai.agent.tools": ["find"]}))
    assert (summary.added, summary.left_out[Reason.TOOLS_LOST]) == (0, 1)


def test_messages_in_log_records_join_their_span(tmp_path):
    def record(name, **body):
        values = [{"key": key, "value": {"stringValue": text}} for key, text in body.items()]
        body = {"kvlistValue": {"values": values}}
        return {"timeUnixNano": "1", "spanId": "s", "eventName": f"gen_ai.{name}", "body": body}

    records = [record("user.message", content="Hi"), record("choice", message="Hello")]
    logs = {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}
    call = span({"gen_ai.operation.name": "chat", "gen_ai.request.model": "m"})
    request, reply, _ = only_call(tmp_path, call, logs)
    assert (request.last_user_text, reply.text) == ("Hi", "Hello")


def record(number, name, body, span_id="s"):
    """A log record as CloudWatch holds it."""
    head = {"timeUnixNano": 1798794000000000000 + number * 10_000, "spanId": span_id}
    return {**head, "attributes": {"event.name": name}, "body": body}


def moved(inputs, outputs=(), span_id="s"):
    """The record to which AWS moves a span's texts, each given with its role."""
    sides = {"input": inputs, "output": outputs}
    body = {
        side: {"messages": [{"role": role, "content": content} for role, content in pairs]}
        for side, pairs in sides.items()
    }
    return record(9, "some.tracer", body, span_id)


BARE = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m"}
ONLY_ROLES = BARE | {"gen_ai.prompt.0.role": "system", "gen_ai.prompt.1.role": "user"}


def test_botocores_records_come_in_by_time_with_the_tools_of_the_frameworks_span(tmp_path):
    result = {"toolResult": {"toolUseId": "c1", "content": [{"text": "van"}], "status": "error"}}
    events = [
        ("user.message", {"content": [{"text": USER["content"]}]}),
        ("assistant.message", {"tool_calls": [CALL]}),
        ("tool.message", {"content": [{"text": "van"}], "id": "c1"}),
        ("user.message", {"content": [result]}),
        ("choice", {"message": ANSWER, "finish_reason": "end_turn"}),
    ]
    records = [record(n, f"gen_ai.{name}", body) for n, (name, body) in enumerate(events)]
    tools = {f"llm.request.functions.0.{key}": value for key, value in FUNCTION.items()}
    spans = [span(BARE, parentSpanId="p"), span(ONLY_ROLES | tools, spanId="p")]
    request, reply, _ = only_call(tmp_path, *spans, *reversed(records), *records[:2])
    assert [message.role for message in request.messages] == ["user", "assistant", "tool"]
    assert (request.tools[0].schema, reply.text) == (SCHEMA, "In the van.")
    assert read_entries(tmp_path, *spans, *records)[1].left_out[Reason.DUPLICATE] == 1


def test_texts_that_aws_moved_take_the_roles_on_their_span(tmp_path):
    call = span(ONLY_ROLES | {"gen_ai.completion.0.role": "assistant"})
    texts, answer = [("unknown", "Be brief."), ("unknown", "Hi")], [("unknown", "Hello")]
    others = [span({"other": "span"}, spanId=str(n)) for n in range(2)]
    request, reply, _ = only_call(tmp_path, call, *others, moved(texts, answer))
    assert [(m.role, m.text) for m in request.messages] == [("system", "Be brief."), ("user", "Hi")]
    assert reply.text == "Hello"
    exchanges, summary = read_entries(tmp_path, call, moved(texts[1:], answer))
    assert (exchanges, summary.left_out[Reason.ROLES_LOST]) == ([], 1)


def test_only_the_first_call_comes_in_from_strands_events_that_aws_moved(tmp_path):
    question = ("user", {"content": '[{"text": "Hi"}]'})
    answer = ("assistant", {"message": '[{"text": "Hello"}]', "finish_reason": "end_turn"})
    entries = [
        span(BARE, parentSpanId="agent"),
        span({"gen_ai.operation.name": "invoke_agent"}, spanId="agent"),
        moved([("system", "Be brief."), question], span_id="agent"),
    ]
    request, reply, _ = only_call(tmp_path, *entries, moved([question], [answer]))
    assert ([m.text for m in request.messages], reply.text) == (["Be brief.", "Hi"], "Hello")
    earlier = ("assistant", {"content": '[{"text": "Welcome"}]'})
    exchanges, summary = read_entries(tmp_path, *entries, moved([question], [earlier, answer]))
    assert (exchanges, summary.left_out[Reason.HISTORY_LOST]) == ([], 1)


NEXT_STEP = [
    {"role": "assistant", "tool_calls": [CALL | {"id": "c2"}]},
    {"role": "tool", "tool_call_id": "c2", "content": "depot"},
]


@pytest.mark.parametrize(
    ("changed", "length", "is_used"),
    [
        ({}, None, True),
        ({"model": "host/m"}, None, True),
        ({}, 90, False),
        ({"messages": [SYSTEM, USER | {"content": "Another call's"}, *HISTORY[2:]]}, None, False),
        ({"messages": [SYSTEM | {"content": "Is it safe?"}, *HISTORY[1:]]}, None, False),
        ({"messages": HISTORY[1:]}, None, False),
        ({"messages": HISTORY[:2]}, None, False),
        ({"messages": HISTORY + NEXT_STEP}, None, False),
        ({"model": "m-mini"}, None, False),
        ({"temperature": 0.9}, None, False),
    ],
)
def test_a_requests_body_is_used_if_it_is_whole_and_its_spans(tmp_path, changed, length, is_used):
    traced = BARE | {"gen_ai.input.messages": HISTORY, "gen_ai.output.messages": [ANSWER]}
    traced |= {"gen_ai.tool.definitions": [TOOL], "gen_ai.request.temperature": 0.5}
    body = {"model": "m", "messages": HISTORY, "tools": [TOOL], "temperature": 0.5, "stop": ["END"]}
    body |= changed
    added = {"url.path": "/v1/chat/completions"}
    added["http.request.body.content"] = json.dumps(body)[:length]
    request, reply, exchange = only_call(tmp_path, span(traced | added))
    assert (json.loads(exchange.request) == body) is is_used
    assert [message.text for message in request.messages[:2]] == ["Be brief.", USER["content"]]
    assert (len(request.messages), reply.text) == (4, "In the van.")


def test_a_body_restores_the_history_that_its_tracer_lost(tmp_path):
    messages = [USER | {"content": "Hi"}, ANSWER, USER]
    body = {"model": "m", "messages": messages, "max_tokens": 9, "stop_sequences": ["END"]}
    traced = BARE | {"gen_ai.input.messages": [USER], "gen_ai.output.messages": [ANSWER]}
    added = {"url.path": "/v1/messages", "http.request.body.content": body}
    assert json.loads(only_call(tmp_path, span(traced | added))[2].request) == body


def test_the_manuals_hook_lets_a_call_follow_a_redirect(monkeypatch):
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk.trace", Mock(SpanProcessor=object))
    manual, hook = Path(__file__).parents[3] / "docs" / "importing.md", {}
    exec(manual.read_text().split("```python")[1].split("```")[0], hook)

    def serve(request):
        return httpx.Response(307 if request.url.path == "/old" else 200, headers={"location": "/"})

    traced = Mock(start_time=1)
    hook["RequestBodies"]().on_start(traced)
    options = {"event_hooks": {"request": [hook["log_body"]]}, "follow_redirects": True}
    with httpx.Client(transport=httpx.MockTransport(serve), **options) as client:
        assert client.post("http://127.0.0.1/old", json=[1]).status_code == 200
    traced.set_attributes.assert_called_once_with(
        {"url.path": "/old", "http.request.body.content": "[1]"}
    )


@pytest.mark.parametrize(
    ("order", "is_whole"),
    [
        ("01234", True),
        ("0123401234", True),
        ("43210", False),
        ("4123", False),
        ("10234", False),
        ("01324", False),
        ("01243", False),
    ],
)
def test_records_of_one_time_must_be_listed_in_their_order(tmp_path, order, is_whole):
    # The user says the same twice, which is not an overlap of two exports.
    messages = [SYSTEM, USER, ANSWER, USER]
    records = [record(0, f"gen_ai.{each['role']}.message", each) for each in messages]
    records.append(record(0, "gen_ai.choice", {"message": ANSWER}))
    if not is_whole:
        records[3] = record(0, "gen_ai.user.message", {"content": "And now?"})
    exchanges, summary = read_entries(tmp_path, span(BARE), *(records[int(n)] for n in order))
    assert [json.loads(each.request)["messages"] for each in exchanges] == [messages] * is_whole
    assert summary.left_out[Reason.ORDER_LOST] == (not is_whole)


@pytest.mark.parametrize(
    ("image", "roles"),
    [
        ({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}, ["tool"]),
        # A framework's own block does not show how it was sent, and OpenAI takes it only like this.
        ({"type": "blob", "mime_type": "image/png", "content": "A" * 16}, ["tool", "user"]),
    ],
)
def test_an_image_stays_in_the_result_that_chats_own_form_shows_it_in(tmp_path, image, roles):
    result = RESULT | {"content": [{"type": "text", "text": "van"}, image]}
    entry = generation({"messages": [*HISTORY[:3], result, ANSWER, USER], "tools": [TOOL]})
    messages = json.loads(only_call(tmp_path, entry)[2].request)["messages"][3:]
    assert [message["role"] for message in messages] == [*roles, "assistant", "user"]
    assert messages[len(roles) - 1]["content"][-1]["type"] == "image_url"


@pytest.mark.parametrize(
    ("logged", "defined", "name"),
    [
        ("findfindfind", ["find"], "find"),
        ("gogo", ["gogo"], "gogo"),
        ("invented", ["find"], "invented"),
        ("gogo", ["go", "gogo"], None),
        ("gogo", ["find"], None),
    ],
)
def test_a_name_that_langsmith_repeated_is_repaired_if_certain(tmp_path, logged, defined, name):
    tools = [{"type": "function", "function": FUNCTION | {"name": each}} for each in defined]
    call = CALL | {"function": {"name": logged, "arguments": "{}"}}
    choices = [{"message": {"role": "assistant", "tool_calls": [call]}}]
    run = {
        "run_type": "llm",
        "inputs": {"model": "m", "messages": [USER], "tools": tools},
        "outputs": {"object": "chat.completion.chunk", "choices": choices},
    }
    exchanges, summary = read_entries(tmp_path, run)
    assert [read_reply(each).tool_calls[0].name for each in exchanges] == [name] * bool(name)
    assert summary.left_out[Reason.TOOL_NAME] == (name is None)


def test_spans_that_a_console_exporter_printed_come_in(tmp_path):
    spans = [{"name": "chat", "start_time": START, "attributes": GEN_AI, "n": n} for n in (1, 2)]
    (tmp_path / "out.log").write_text("\n".join(json.dumps(each, indent=4) for each in spans))
    assert read_logs(tmp_path / "out.log")[1].added == 2


@pytest.mark.parametrize(
    "parameters",
    [{}, {"system": "Be kind."}, {"response_format": {"type": "json_object"}, "seed": 0}],
)
def test_chats_own_messages_give_the_same_call_as_a_frameworks(tmp_path, parameters):
    def read(messages):
        entry = generation({"messages": messages, "tools": [TOOL]}, modelParameters=parameters)
        return only_call(tmp_path, entry)[:2]

    assert read(HISTORY) == read([message | {"additional_kwargs": {}} for message in HISTORY])


def invocation(request, response):
    head = {"schemaType": "ModelInvocationLog", "modelId": "m", "timestamp": START}
    return {**head, "input": {"inputBodyJson": request}, "output": {"outputBodyJson": response}}


def test_novas_cached_tokens_are_counted(tmp_path):
    message = {"role": "assistant", "content": [{"text": "Hi"}]}
    usage = {"inputTokens": 3, "outputTokens": 2, "cacheReadInputTokenCount": 50}
    response = {"output": {"message": message}, "stopReason": "end_turn", "usage": usage}
    entry = invocation({"messages": [{"role": "user", "content": [{"text": "Hi"}]}]}, response)
    assert only_call(tmp_path, entry)[1].usage.tokens == Tokens(input=3, cache_read=50, output=2)


def test_bedrock_logs_a_stream_of_chat_chunks(tmp_path):
    chunks = [{"choices": [{"index": 0, "delta": {"content": "Hi"}, "finish_reason": "stop"}]}]
    request, reply, _ = only_call(tmp_path, invocation({"messages": [USER]}, chunks))
    assert (request.model, reply.text) == ("m", "Hi")


def test_a_call_of_anthropics_api_through_litellm_keeps_its_schema(tmp_path):
    output = {"type": "json_schema", "schema": SCHEMA}
    entry = litellm("anthropic_messages", [USER], max_tokens=9, output_format=output)
    request, reply, exchange = only_call(tmp_path, entry)
    assert (exchange.path, request.output_schema) == ("/v1/messages", SCHEMA)
    assert reply.text == "In the van."


@pytest.mark.parametrize("call_type", ["anthropic_messages", "agenerate_content", "aresponses"])
def test_litellm_may_have_dropped_the_system_prompt_of_a_call_in_another_api(tmp_path, call_type):
    payload = litellm(call_type, [USER, ANSWER, SYSTEM, USER])
    (exchange,), summary = read_entries(tmp_path, payload)
    assert exchange.incomplete
    assert "1 will not become cases: they show no system prompt" in "".join(summary.lines())
    spend_log = payload | {"proxy_server_request": {"messages": [USER]}}
    for whole in (spend_log, litellm("anthropic_messages", [SYSTEM, USER])):
        assert not only_call(tmp_path, whole)[2].incomplete


def test_a_tool_that_anthropic_ran_is_not_taken_for_the_apps(tmp_path):
    message = ANSWER | {"tool_calls": [CALL | {"id": "srvtoolu_1"}]}
    entry = litellm("completion", [USER], tools=[TOOL]) | {
        "response": {"choices": [{"message": message}]}
    }
    assert read_entries(tmp_path, entry)[1].left_out == {Reason.PROVIDER_TOOL: 1}


def test_litellms_payload_is_checked_against_its_bill(tmp_path):
    response = CHAT | {"usage": {"prompt_tokens": 900, "completion_tokens": 5}}
    assert only_call(tmp_path, litellm("completion", [USER]) | {"response": response})[2].incomplete


@pytest.mark.parametrize(
    "body",
    [
        {"messages": [SYSTEM, USER]},
        {"system": "Be brief.", "messages": [USER], "max_tokens": 9},
        {
            "systemInstruction": {"parts": [{"text": "Be brief."}]},
            "contents": [parts("user", {"text": USER["content"]})],
        },
    ],
)
def test_a_call_that_litellm_passed_through_is_read_from_its_body(tmp_path, body):
    def payload(text):
        entry = litellm("pass_through_endpoint", [{"role": "user", "content": text}])
        return entry | {"response": {"response": json.dumps(CHAT)}}

    request, reply, exchange = only_call(tmp_path, payload(json.dumps(body)))
    assert [message.text for message in request.messages] == ["Be brief.", USER["content"]]
    assert (reply.text, exchange.incomplete) == ("In the van.", False)
    assert read_entries(tmp_path, payload(json.dumps(body)[:30]))[1].left_out == {Reason.CUT: 1}


def test_litellms_route_is_no_part_of_a_models_name(tmp_path):
    entry = litellm("completion", [USER]) | {"model": "converse/amazon.nova-pro-v1:0"}
    assert only_call(tmp_path, entry)[0].model == "amazon.nova-pro-v1:0"


def test_the_earlier_calls_of_a_turn_lost_the_schema_that_its_last_one_lost(tmp_path):
    answer = parts("assistant", {"type": "text", "content": '{"team": "billing"}'})
    other = GEN_AI | ASKS_FOR_TOOL | {"gen_ai.input.messages": [USER | {"content": "And B2?"}]}
    turn = GEN_AI | ASKS_FOR_TOOL, GEN_AI | {"gen_ai.output.messages": [answer]}
    exchanges, summary = read_entries(tmp_path, *map(span, (*turn, other)))
    assert (len(exchanges), summary.left_out) == (1, {Reason.SCHEMA_LOST: 2})


@pytest.mark.parametrize(("limit", "finish"), [(5, "length"), (6, "stop")])
def test_an_answer_that_used_its_whole_limit_was_cut(tmp_path, limit, finish):
    entry = generation([USER], modelParameters={"max_tokens": limit})
    assert only_call(tmp_path, entry)[1].finish == finish


def test_details_never_add_to_the_count_that_they_are_part_of():
    details = {"cache_read": 90, "cache_creation": 90}
    usage = {"input_tokens": 100, "output_tokens": 5, "total_tokens": 105}
    assert read_tokens(usage | {"input_token_details": details}).total_input == 100


def test_reasoning_and_a_call_without_a_name_are_no_part_of_an_answer(tmp_path):
    answer = {
        "gen_ai.completion.0.role": "thinking",
        "gen_ai.completion.1.content": "Soon.",
        "gen_ai.completion.1.tool_calls.0.name": "",
    }
    reply = only_call(tmp_path, span(INDEXED | answer))[1]
    assert (reply.text, reply.tool_calls) == ("Soon.", ())


def test_tools_among_the_messages_add_to_the_others(tmp_path):
    more = {"type": "additional_tools", "role": "developer", "tools": [FUNCTION | {"name": "b"}]}
    request, *_ = only_call(tmp_path, generation({"input": [USER, more], "tools": [TOOL]}))
    assert [tool.name for tool in request.tools] == ["find", "b"]


def test_a_tool_that_the_provider_runs_accounts_for_more_billed_tokens(tmp_path):
    search = {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}
    tools = [{"name": "find", "input_schema": SCHEMA}, search]
    asked = {"model": "claude-haiku-5-5", "max_tokens": 9, "messages": [USER], "tools": tools}
    entry = generation(asked, usageDetails={"input": 2000, "output": 5})
    assert not only_call(tmp_path, entry)[2].incomplete


@pytest.mark.parametrize("text", ["Hi", "[1] Hi", '{"team": 1}', "Out(id='1')", "None", " "])
@pytest.mark.parametrize("role", ["user", "system"])
@pytest.mark.parametrize("response", ["van", {"in": "van"}, {"type": "text", "value": "van"}])
def test_plain_spans_give_the_same_call_as_those_with_more_fields(tmp_path, role, response, text):
    def read(**more):
        said = {"type": "text", "content": text, **more}
        call = {"type": "tool_call", "id": "c1", "name": "find", "arguments": {"id": "A1"}, **more}
        result = {"type": "tool_call_response", "id": "c1", "response": response, **more}
        asked = [parts(role, said | {"content": "Be brief."}), parts("user", said)]
        asked += [parts("assistant", said, call), parts("tool", result)]
        answers = [parts("assistant", *[said] + [{"type": "reasoning"}] * len(more))]
        attributes = GEN_AI | {
            "gen_ai.input.messages": asked,
            "gen_ai.output.messages": [answer | {"finish_reason": "stop"} for answer in answers],
        }
        exchanges, summary = read_entries(tmp_path, span(attributes))
        return [(json.loads(e.request), e.response) for e in exchanges], summary.left_out

    assert read() == read(index=0)


def test_a_file_in_a_block_of_another_name_does_not_become_text(tmp_path):
    block = {"type": "document_url", "document_url": "data:application/pdf;base64,JVBERi0xLjMK"}
    request, *_ = only_call(tmp_path, generation([USER | {"content": json.dumps([block])}]))
    assert [part.mime for part in request.messages[0].parts] == ["application/pdf"]


@pytest.mark.parametrize(
    ("text", "limit"), [(LONG[:1000], None), (LONG[:999] + ".", None), (LONG[:770], 777)]
)
def test_a_whole_text_comes_in_beside_a_copy_that_is_longer_or_was_cut(tmp_path, text, limit):
    request, *_ = only_call(tmp_path, span(cut_at(limit, flattened(text))))
    assert request.last_user_text == text


def test_openinferences_flattened_blocks_of_a_call_and_its_result_come_in(tmp_path):
    call = {"id": "c1", "function.name": "find", "function.arguments": '{"id":"A1"}'}
    messages = {
        "1.message.role": "assistant",
        "1.message.contents.0.message_content.type": "tool_use",
        **{f"1.message.contents.0.tool_call.{name}": value for name, value in call.items()},
        "2.message.role": "tool",
        "2.message.content": [{"type": "text", "text": "van"}],
    }
    attributes = without(flattened("Hi"), "input.value") | {"llm.tools.0.tool.json_schema": TOOL}
    attributes |= {f"llm.input_messages.{name}": value for name, value in messages.items()}
    _, called, result = only_call(tmp_path, span(attributes))[0].messages
    assert (called.text, called.tool_calls[0].name, result.parts[0].text) == ("", "find", "van")


def test_a_later_system_message_to_claude_keeps_its_role(tmp_path):
    asked = [USER, ANSWER, USER, SYSTEM]
    request, *_ = only_call(tmp_path, generation(asked, model="claude-haiku-5-5"))
    assert [message.role for message in request.messages] == [each["role"] for each in asked]


def test_anthropics_search_results_come_in_as_their_text(tmp_path):
    found = {"type": "search_result", "title": "Vans", "content": [{"type": "text", "text": "A1"}]}
    request, *_ = only_call(tmp_path, with_result(found))
    assert request.messages[-1].parts[0].text.split() == ["Vans", "A1"]


def test_a_gemini_function_with_only_a_name_is_whole(tmp_path):
    config = {"tools": [{"function_declarations": [{"name": "greet"}]}]}
    asked = {"contents": [parts("user", {"text": "Hi"})], "config": config}
    assert [tool.name for tool in only_call(tmp_path, generation(asked))[0].tools] == ["greet"]


def test_a_logged_effort_that_openai_lacks_is_kept(tmp_path):
    entry = generation([USER], modelParameters={"reasoning_effort": "max"})
    assert only_call(tmp_path, entry)[0].effort == "max"


def test_a_tool_that_was_added_during_a_conversation_is_missed(tmp_path):
    call = parts("assistant", {"type": "tool_call", "id": "c2", "name": "refund", "arguments": {}})
    result = parts("tool", {"type": "tool_call_response", "id": "c2", "response": "done"})
    calling = span(GEN_AI | {"gen_ai.output.messages": [call]})
    history = [*GEN_AI["gen_ai.input.messages"], call, result]
    next_call = span(GEN_AI | {"gen_ai.input.messages": history})
    exchanges, summary = read_entries(tmp_path, next_call, calling, span(GEN_AI))
    assert (len(exchanges), summary.left_out) == (1, {Reason.TOOLS_LOST: 2})
    # After a handoff, the history holds calls of tools that only the previous agent had.
    assert only_call(tmp_path, next_call)[1].text == "In the van."


@pytest.mark.parametrize("is_logged_whole", [True, False])
def test_a_tool_that_the_model_made_up_is_kept_if_the_log_has_all_arguments(
    tmp_path, is_logged_whole
):
    invented = CALL | {"function": {"name": "refund", "arguments": "{}"}}
    attributes = {
        "openinference.span.kind": "LLM",
        "llm.input_messages": [USER],
        "llm.output_messages": [{"role": "assistant", "tool_calls": [invented]}],
        "llm.tools": [TOOL],
    } | ({"llm.invocation_parameters": {"model": "m"}} if is_logged_whole else {})
    assert len(read_entries(tmp_path, span(attributes))[0]) == is_logged_whole


def test_a_file_that_only_the_cut_copy_of_a_request_shows_is_missed(tmp_path):
    file = {"file": {"file_data": "data:application/pdf;base64," + "A" * 900}, "type": "file"}
    asked = USER | {"content": [{"type": "text", "text": "Read it."}, file]}
    whole = flattened("Read it.") | {"input.value": json.dumps({"model": "m", "messages": [asked]})}
    exchanges, summary = read_entries(tmp_path, span(cut_at(777, whole)))
    assert (exchanges, summary.left_out) == ([], {Reason.MEDIA_LOST: 1})


@pytest.mark.parametrize(("model", "is_incomplete"), [("gpt-5", True), ("claude-haiku-4-5", False)])
def test_openai_adds_fewer_tokens_for_tools_than_anthropic(tmp_path, model, is_incomplete):
    logged = generation({"messages": [USER], "tools": [TOOL]}, model=model)
    exchange = only_call(tmp_path, logged | {"usageDetails": {"input": 600, "output": 5}})[2]
    assert exchange.incomplete is is_incomplete
