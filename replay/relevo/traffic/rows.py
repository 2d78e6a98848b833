"""Reduces an exchange to a row of numbers and hashes, so that most queries need not read bodies."""

import math
from collections.abc import Iterable
from contextlib import suppress
from enum import IntEnum, IntFlag
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from msgspec import Struct
from msgspec.structs import fields
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from relevo.traffic import signals
from relevo.traffic.prompts import Prompt, prompt_of, system_text
from relevo.traffic.signals.hostile import is_hostile
from relevo.traffic.signals.loop import final_results, signature
from relevo_graders import is_label
from relevo_proxy import dialects
from relevo_proxy.dialects.neutral import (
    Media,
    Message,
    Reply,
    Request,
    Text,
    Tokens,
    Tool,
    ToolCall,
    ToolResult,
    Usage,
)
from relevo_proxy.records import Exchange

Column = NDArray[Any]

U1 = Annotated[int, "u1"]
U2 = Annotated[int, "u2"]
U4 = Annotated[int, "u4"]
U8 = Annotated[int, "u8"]
F4 = Annotated[float, "f4"]
F8 = Annotated[float, "f8"]


class IndexRow(Struct, kw_only=True, gc=False):
    """One exchange in the index. A hash of 0 stands for none, and NaN for an unknown number."""

    id: U8
    position: U4 = 0
    at: F8
    latency_s: F8
    stands_for: F4
    """The number of calls that this row stands for. It is above 1 if the recorder was sampling."""
    status: U2
    route: U4 = 0
    category: U4 = 0
    header: U8
    """A hash of the conversation id that the app gave."""
    response: U8 = 0
    body: U8 = 0
    error: U1 = 0
    flags: U1 = 0
    signals: U2 = 0
    blames: U2 = 0
    """The failure signals that this request shows for the previous answer, as bits."""
    length: U4 = 0
    """The number of characters in the user's last message."""

    input: U4 = 0
    cache_read: U4 = 0
    cache_write: U4 = 0
    output: U4 = 0
    reasoning: U4 = 0
    cache_write_long: U4 = 0
    web_searches: U2 = 0
    reported_cost_usd: F8 = math.nan

    # Hashes of the prompt and of parts of it, which group the calls into sites.
    prompt: U8 = 0
    long_opening: U4 = 0
    opening: U4 = 0
    closing: U4 = 0

    # These hashes link calls. `previous` is the response id that the request continues. `asked`
    # covers its messages, and `answered` adds the reply. `was_X` is the previous call's `X`,
    # computed from this request's history.
    previous: U8 = 0
    asked: U8 = 0
    answered: U8 = 0
    turn: U8 = 0
    """A hash of only the last message and its answer. It links the calls of apps that trim the
    history or change the prompt."""
    was_asked: U8 = 0
    was_answered: U8 = 0
    was_turn: U8 = 0
    calls: U4 = 0
    results: U4 = 0

    # With these hashes, a harvest reads each distinct answer once, however many calls gave it.
    tools_called: U4 = 0
    """A hash of the names and descriptions of the tools that the reply calls."""
    answer: U8 = 0
    """A hash of the reply's text if that may be a label or JSON, and 0 if it is free text."""


ROW = np.dtype([(field.name, field.type.__metadata__[0]) for field in fields(IndexRow)])

TOKEN_KINDS = ("input", "cache_read", "cache_write", "output", "reasoning")
_U4 = 2**32 - 1
_YEAR_9000 = 2.2e11
_NO_USAGE = Usage(Tokens())


class Error(IntEnum):
    """Why a call has no answer. These are not failure signals: they say nothing of quality."""

    none = 0
    outage = 1
    rate_limit = 2
    rejected = 3
    client_left = 4
    unreadable = 5


class Flag(IntFlag):
    usage = 1
    estimated = 2
    """The reply carried no usage, and the row's tokens are a guess."""
    media = 4
    server_state = 8
    no_system = 16
    hostile = 32
    after_tool = 64
    """The request ends with tool results, so it continues an agent's turn."""
    incomplete = 128


class Route(Struct, frozen=True, array_like=True):
    """The provider, model and other values that many rows share. `IndexRow.route` refers to one."""

    provider: str
    dialect: str | None = None
    model: str | None = None
    answered_by: str | None = None
    service_tier: str | None = None
    speed: str | None = None
    inference_geo: str | None = None
    site: str | None = None
    """What the app called the call site, in the `x-relevo-site` header."""


def digest(text: str, seed: int = 0) -> int:
    return xxh3_64_intdigest(text.encode("utf-8", "replace"), seed)


def decoded(exchange: Exchange) -> tuple[Request, Reply]:
    """Read an exchange's request and reply. Raises DecodeError."""
    return dialects.decode_request(dialects.read_request(exchange)), dialects.read_reply(exchange)


def tools_called(request: Request, reply: Reply) -> tuple[Tool, ...]:
    """Return the tool of each call in a reply, with only its name and its description."""
    descriptions = {tool.name: tool.description for tool in request.tools}
    return tuple(Tool(call.name, descriptions.get(call.name, "")) for call in reply.tool_calls)


def describe(exchange: Exchange) -> tuple[Route, IndexRow]:
    """Make an exchange's route and row. The caller sets `position`, `route` and `category`."""
    row = IndexRow(
        id=digest(exchange.id),
        at=exchange.at if 0 < exchange.at < _YEAR_9000 else 0,
        latency_s=math.nan if exchange.latency_s is None else exchange.latency_s,
        stands_for=1 / exchange.sample_rate if exchange.sample_rate > 0 else 1,
        status=exchange.status if 0 <= exchange.status < 1000 else 0,
        header=digest(exchange.conversation) if exchange.conversation else 0,
    )
    try:
        request, reply = decoded(exchange)
    except dialects.DecodeError:
        return _describe_unreadable(exchange, row), row

    question = request.last_user_text
    endpoint = digest(exchange.provider + exchange.path, row.header)
    row.response = digest(reply.id) if reply.id else 0
    row.body = xxh3_64_intdigest(exchange.request, endpoint)
    row.error = _error(exchange, reply)
    row.flags = _flags(request, question)
    if exchange.incomplete:
        row.flags |= Flag.incomplete.value
    row.length = min(len(question), _U4)
    row.prompt, row.long_opening, row.opening, row.closing = _prompt_hashes(prompt_of(request))
    _add_links(row, request, reply)
    _add_answer(row, request, reply)
    if not row.error:
        for name in signals.in_answer(request, reply):
            row.signals |= signals.BITS[name]
    if row.was_asked or row.previous or row.header:
        for name, shows in signals.IN_NEXT_REQUEST.items():
            if shows(request):
                row.blames |= signals.BITS[name]
    if reply.usage:
        _add_usage(row, reply.usage, Flag.usage)
    elif reply.parts:
        guess = dialects.estimate_tokens
        _add_usage(row, Usage(Tokens(input=guess(request), output=guess(reply))), Flag.estimated)
    return _route(exchange, request.model, reply), row


def _describe_unreadable(exchange: Exchange, row: IndexRow) -> Route:
    """Fill in the error and usage of a request that cannot be decoded but may have been billed."""
    reply, model = dialects.read_reply(exchange), None
    with suppress(dialects.DecodeError):
        model = dialects.read_request(exchange).model
    row.error = (_error(exchange, reply) if model else None) or Error.unreadable
    if reply.usage:
        _add_usage(row, reply.usage, Flag.usage)
    return _route(exchange, model, reply)


def _route(exchange: Exchange, model: str | None, reply: Reply) -> Route:
    usage = reply.usage or _NO_USAGE
    return Route(
        provider=exchange.provider,
        dialect=dialects.dialect_of(exchange.path),
        model=model,
        answered_by=reply.model,
        service_tier=usage.service_tier,
        speed=usage.speed,
        inference_geo=usage.inference_geo,
        site=exchange.site,
    )


def _error(exchange: Exchange, reply: Reply) -> Error:
    if reply.finish != "cut" and reply.error is None:
        return Error.none
    if exchange.ending == "client_left":
        return Error.client_left
    kind = reply.error.kind if reply.error else "outage"
    if kind in ("rate_limit", "quota"):
        return Error.rate_limit
    return Error.outage if kind in ("outage", "overloaded") else Error.rejected


def _flags(request: Request, question: str) -> int:
    flags = Flag.hostile.value if is_hostile(question) else 0
    if request.server_state or request.remote_tools:
        flags |= Flag.server_state.value
    if not request.messages or request.messages[0].role != "system":
        flags |= Flag.no_system.value
    last_role = ""
    for message in request.messages:
        if message.role != "system":
            last_role = message.role
        for part in message.parts:
            if type(part) is Media or (type(part) is ToolResult and Media in map(type, part.parts)):
                flags |= Flag.media.value
    return flags | Flag.after_tool.value if last_role == "tool" else flags


def _add_answer(row: IndexRow, request: Request, reply: Reply) -> None:
    if reply.tool_calls:
        row.tools_called = digest(repr(tools_called(request, reply))) & _U4 or 1
    text = reply.text
    if is_label(text) or text.lstrip().startswith(("{", "[", "```")):
        row.answer = digest(text)


def _add_usage(row: IndexRow, usage: Usage, source: Flag) -> None:
    tokens = usage.tokens
    row.flags |= source.value
    row.input = _count(tokens.input)
    row.cache_read = _count(tokens.cache_read)
    row.cache_write = _count(tokens.cache_write)
    row.output = _count(tokens.output)
    row.reasoning = _count(tokens.reasoning)
    row.cache_write_long = _count(usage.cache_write_long)
    row.web_searches = min(max(usage.web_searches, 0), 2**16 - 1)
    if usage.reported_cost_usd is not None:
        row.reported_cost_usd = usage.reported_cost_usd


def _count(tokens: int) -> int:
    return tokens if 0 <= tokens <= _U4 else 0


@lru_cache(256)
def _prompt_hashes(prompt: Prompt) -> tuple[int, ...]:
    """Hash the whole prompt, its first 160 and 40 characters and its last 40, with the tools."""
    tools = digest(" ".join(prompt.tools))
    parts = (prompt.text[:160], prompt.text[:40], prompt.text[-40:])
    return digest(prompt.text, tools), *(digest(part, tools) & _U4 for part in parts)


def _add_links(row: IndexRow, request: Request, reply: Reply) -> None:
    """Fill in the hashes that tie the call to the ones before and after it."""
    header = row.header
    whole = digest(system_text(request), header)
    asked, last, said = 0, b"", b""
    for message in request.messages:
        if message.role == "assistant":
            # Some dialects split one answer into several messages.
            asked = asked or whole
            said += _content_of(message)
        elif message.role != "system":
            if asked:
                row.was_asked, row.was_turn = asked, xxh3_64_intdigest(last + said, header)
                row.was_answered = whole = xxh3_64_intdigest(said, asked)
                asked, said = 0, b""
            last = _content_of(message)
            whole = xxh3_64_intdigest(last, whole)
    row.previous = digest(request.previous_response_id) if request.previous_response_id else 0
    if row.error:
        return
    said += _content_of(reply)
    row.asked = whole
    row.answered = xxh3_64_intdigest(said, whole)
    row.turn = xxh3_64_intdigest(last + said, header)
    if calls := reply.tool_calls:
        row.calls = _short_hash(map(signature, calls))
    if row.previous:
        row.results = _short_hash(
            result.text.encode() for result in final_results(request.messages)
        )


def _content_of(message: Message | Reply) -> bytes:
    """Reduce a message to its text and tool calls, which an app's history keeps unchanged."""
    texts, calls = "", b""
    for part in message.parts:
        if type(part) is Text or type(part) is ToolResult:
            texts += part.text
        elif type(part) is ToolCall:
            calls += signature(part)
    # An app may copy an answer with its think block or without it.
    _, texts = dialects.split_reasoning(texts)
    return texts.strip().encode("utf-8", "replace") + calls


def _short_hash(pieces: Iterable[bytes]) -> int:
    joined = b"".join(pieces)
    return xxh3_64_intdigest(joined) & _U4 if joined else 0
