"""Wire samples, the shared recorded traffic, and the official SDKs' view of a request."""

import collections.abc
import json
import types
import typing
from functools import cache
from pathlib import Path

import typing_extensions

from relevo_proxy.dialects import prepare
from relevo_proxy.dialects.neutral import WireRequest
from relevo_proxy.providers import DialectName, Provider
from relevo_proxy.records import Exchange

ALL_DIALECTS = typing.get_args(DialectName)
DIALECTS = ALL_DIALECTS[:5]
"""Those whose streams are server-sent events, and whose replies name their id and model."""
SAMPLES = Path(__file__).parents[2] / "fixtures" / "wire"
PATHS = {
    "openai-chat": "/v1/chat/completions",
    "openai-responses": "/v1/responses",
    "anthropic": "/v1/messages",
    "gemini": "/v1/models/gemini-2.0-flash:generateContent",
    "gemini-interactions": "/v1/interactions",
    "bedrock-converse": "/model/us.amazon.nova-2-lite-v1%3A0/converse",
    "ollama": "/api/chat",
}


def sample(dialect, name):
    return (SAMPLES / f"{dialect}.{name}").read_bytes()


def sample_request(dialect, **fields):
    body = json.loads(sample(dialect, "request.json")) | fields
    model = body.get("model", "gemini-2.0-flash")
    return WireRequest(dialect=dialect, model=model, stream=bool(body.get("stream")), body=body)


def exchange(path, request=b"{}", response=b"", status=200, **fields):
    return Exchange(
        id="x", at=0, provider="p", path=path, request=request, status=status, response=response,
        **fields,
    )  # fmt: skip


def sse(*events):
    return b"".join(b"data: %s\n\n" % json.dumps(event).encode() for event in events)


def events_in(text):
    lines = (line[5:].strip() for line in text.split("\n") if line.startswith("data:"))
    return [json.loads(line) for line in lines if line != "[DONE]"]


def prepared_for(dialect, wire, model="some-model", **options):
    return prepare(wire, "local", Provider("http://127.0.0.1:9/v1", dialect), model, **options)


def as_wire(prepared):
    return WireRequest(dialect=prepared.dialect, model="some-model", body=prepared.body)


@cache
def recorded(shared):
    """Each row of the shared traffic, with the exchange that a recorder would have stored."""
    with (shared / "traffic" / "exchanges.jsonl").open(encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    return [
        (
            row,
            exchange(
                "/" + row["url"].split("/", 3)[3],
                json.dumps(row["request"]).encode(),
                row["response"].encode(),
                row["status"],
                method=row["method"],
                response_headers={"content-type": row["content_type"]},
            ),
        )
        for row in rows
    ]


def fits_sdk(dialect, body):
    """Whether a body is valid by its SDK's own request type, with no key that the type lacks."""
    if dialect == "openai-chat":
        from openai.types.chat import CompletionCreateParams

        return _fits(body, CompletionCreateParams)
    if dialect == "openai-responses":
        from openai.types.responses import ResponseCreateParams

        return _fits(body, ResponseCreateParams)
    if dialect == "anthropic":
        from anthropic.types import MessageCreateParams

        # The SDK's types are those of the API version that takes no sampling parameters.
        rest = {k: v for k, v in body.items() if k not in ("temperature", "top_p", "top_k")}
        return _fits(rest, MessageCreateParams)
    if dialect == "gemini":
        return _fits_gemini(body)
    if dialect == "bedrock-converse":
        from support.bedrock import converse_faults

        return not converse_faults(body)
    if dialect == "ollama":
        from ollama._types import ChatRequest

        return bool(ChatRequest.model_validate(body)) and body.keys() <= {*ChatRequest.model_fields}
    from google.genai._gaos.types.interactions.createmodelinteraction import (
        CreateModelInteractionParam,
    )

    return _fits(body, CreateModelInteractionParam)


def _fits_gemini(body):
    import pydantic
    from google.genai import types as genai

    shapes = {
        "contents": list[genai.Content],
        "systemInstruction": genai.Content,
        "tools": list[genai.Tool],
        "toolConfig": genai.ToolConfig,
        "generationConfig": genai.GenerationConfig,
    }
    try:
        for key, value in body.items():
            _adapter(shapes[key]).validate_json(json.dumps(value))
    except (KeyError, pydantic.ValidationError):
        return False
    return "contents" in body


@cache
def _adapter(shape):
    import pydantic

    return pydantic.TypeAdapter(shape)


@cache
def _fields(shape):
    """The hints of a TypedDict, and its required keys."""
    hints = typing_extensions.get_type_hints(shape, include_extras=True)
    required = {key for key, hint in hints.items() if typing.get_origin(hint) is typing.Required}
    if not required and shape.__total__:
        required = {k for k, h in hints.items() if typing.get_origin(h) is not typing.NotRequired}
    return {"schema" if key == "schema_" else key: hint for key, hint in hints.items()}, required


def _fits(value, shape):
    """pydantic checks an `Iterable` only lazily, and so would pass any list of messages."""
    origin, arguments = typing.get_origin(shape), typing.get_args(shape)
    if isinstance(shape, typing_extensions.TypeAliasType):
        return _fits(value, shape.__value__)
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        return _fits(value, arguments[0])
    if origin in (typing.Union, types.UnionType):
        return any(_fits(value, option) for option in arguments)
    if origin is typing.Literal:
        return value in arguments
    if typing_extensions.is_typeddict(shape):
        hints, required = _fields(shape)
        return (
            isinstance(value, dict)
            and required <= value.keys() <= hints.keys()
            and all(_fits(item, hints[key]) for key, item in value.items())
        )
    if origin in (dict, collections.abc.Mapping):
        return isinstance(value, dict) and all(_fits(v, arguments[1]) for v in value.values())
    if origin is not None:
        return isinstance(value, list) and all(_fits(item, arguments[0]) for item in value)
    if isinstance(shape, type) and issubclass(shape, str):
        return isinstance(value, str)
    return shape is typing.Any or isinstance(value, int | float if shape is float else shape)
