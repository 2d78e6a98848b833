"""One exchange as one row of numbers and hashes: all that is asked of it without reading it."""

import math
from collections.abc import Iterable
from contextlib import suppress
from enum import IntEnum, IntFlag
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from relevo.traffic import signals
from relevo.traffic.prompts import Prompt, prompt_of, system_text
from relevo.traffic.signals.hostile import is_hostile
from relevo.traffic.signals.loop import final_results, signature
from relevo_proxy import dialects
from relevo_proxy.dialects.neutral import (
    Media,
    Message,
    Reply,
    Request,
    Text,
    Tokens,
    ToolCall,
    ToolResult,
    Usage,
)
from relevo_proxy.records import Exchange

Column = NDArray[Any]

ROW = np.dtype(
    [
        ("id", "u8"),
        ("position", "u4"),
        ("at", "f8"),
        ("latency_s", "f8"),
        ("stands_for", "f4"),  # more than 1 where the recorder was sampling
        ("status", "u2"),
        ("route", "u4"),
        ("category", "u4"),
        ("header", "u8"),  # the conversation that the app named
        ("response", "u8"),
        ("body", "u8"),
        ("error", "u1"),
        ("flags", "u1"),
        ("signals", "u2"),
        ("blames", "u2"),  # signals for the answer before this one
        ("length", "u4"),  # characters of the user's last message
        ("input", "u4"),
        ("cache_read", "u4"),
        ("cache_write", "u4"),
        ("output", "u4"),
        ("reasoning", "u4"),
        ("cache_write_long", "u4"),
        ("web_searches", "u2"),
        ("reported_cost_usd", "f8"),
        ("prompt", "u8"),
        ("long_opening", "u4"),
        ("opening", "u4"),
        ("closing", "u4"),
        ("previous", "u8"),
        ("asked", "u8"),
        ("answered", "u8"),
        ("turn", "u8"),
        ("was_asked", "u8"),
        ("was_answered", "u8"),
        ("was_turn", "u8"),
        ("calls", "u4"),
        ("results", "u4"),
    ]
)
"""A hash of 0 stands for none, and NaN for an unknown number."""

TOKEN_KINDS = ("input", "cache_read", "cache_write", "output", "reasoning")
_U4 = 2**32 - 1


class Error(IntEnum):
    """Why a call has no answer to judge. None of these says anything about quality."""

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


class Route(Struct, frozen=True, array_like=True):
    """What many rows have in common, kept once."""

    provider: str
    dialect: str | None = None
    model: str | None = None
    answered_by: str | None = None
    service_tier: str | None = None
    speed: str | None = None
    inference_geo: str | None = None


class Thread(NamedTuple):
    """Hashes that tie a call to the one before: each `was_` field equals its field in that one."""

    previous: int = 0
    asked: int = 0
    answered: int = 0
    turn: int = 0
    """The last message and its answer alone, for apps that trim history or change the prompt."""
    was_asked: int = 0
    was_answered: int = 0
    was_turn: int = 0
    calls: int = 0
    results: int = 0


def digest(text: str, seed: int = 0) -> int:
    return xxh3_64_intdigest(text.encode(errors="replace"), seed)


def decoded(exchange: Exchange) -> tuple[Request, Reply]:
    """Raises DecodeError."""
    return dialects.decode_request(dialects.read_request(exchange)), dialects.read_reply(exchange)


def describe(exchange: Exchange) -> tuple[Route, tuple[float, ...]]:
    """The exchange's route, and its row from `header` on."""
    header = digest(exchange.conversation) if exchange.conversation else 0
    try:
        request, reply = decoded(exchange)
    except dialects.DecodeError:
        return _unreadable(exchange, header)

    error = _error(exchange, reply)
    found = 0 if error else sum(signals.BITS[name] for name in signals.in_answer(request, reply))
    thread = _thread(request, reply, header, answered=not error)
    blames = 0
    if thread.was_asked or thread.previous or header:
        blames = sum(signals.BITS[n] for n, s in signals.IN_NEXT_REQUEST.items() if s(request))
    question = request.last_user_text
    flags = _flags(request, question)
    usage = reply.usage
    if usage:
        flags |= Flag.usage.value
    elif reply.parts:
        flags |= Flag.estimated.value
        guess = dialects.estimate_tokens
        usage = Usage(Tokens(input=guess(request), output=guess(reply)))
    return _route(exchange, request.model, reply), (
        header,
        digest(reply.id) if reply.id else 0,
        xxh3_64_intdigest(exchange.request, digest(exchange.provider + exchange.path, header)),
        error,
        flags,
        found,
        blames,
        min(len(question), _U4),
        *_usage(usage),
        *_prompt(prompt_of(request)),
        *thread,
    )


def _unreadable(exchange: Exchange, header: int) -> tuple[Route, tuple[float, ...]]:
    """A request that does not fit its dialect was still paid for, or rejected."""
    reply, model = dialects.read_reply(exchange), None
    with suppress(dialects.DecodeError):
        model = dialects.read_request(exchange).model
    error = (_error(exchange, reply) if model else None) or Error.unreadable
    flags = Flag.usage.value if reply.usage else 0
    row = (header, 0, 0, error, flags, 0, 0, 0, *_usage(reply.usage), 0, 0, 0, 0, *Thread())
    return _route(exchange, model, reply), row


def _route(exchange: Exchange, model: str | None, reply: Reply) -> Route:
    usage = reply.usage
    tier = (usage.service_tier, usage.speed, usage.inference_geo) if usage else ()
    return Route(exchange.provider, dialects.dialect_of(exchange.path), model, reply.model, *tier)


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
    for message in request.messages:
        for part in message.parts:
            if isinstance(part, Media) or (
                isinstance(part, ToolResult) and any(isinstance(p, Media) for p in part.parts)
            ):
                return flags | Flag.media.value
    return flags


def _usage(usage: Usage | None) -> tuple[float, ...]:
    if usage is None:
        return (0, 0, 0, 0, 0, 0, 0, math.nan)
    counts = (*astuple(usage.tokens), usage.cache_write_long)
    return (
        *(count if 0 <= count <= _U4 else 0 for count in counts),
        min(max(usage.web_searches, 0), 2**16 - 1),
        math.nan if usage.reported_cost_usd is None else usage.reported_cost_usd,
    )


@lru_cache(256)
def _prompt(prompt: Prompt) -> tuple[int, ...]:
    tools = digest(" ".join(prompt.tools))
    parts = (prompt.text[:160], prompt.text[:40], prompt.text[-40:])
    return digest(prompt.text, tools), *(digest(part, tools) & _U4 for part in parts)


def _thread(request: Request, reply: Reply, header: int, answered: bool) -> Thread:
    whole = digest(system_text(request), header)
    was_asked = was_answered = was_turn = 0
    asked, last, said = 0, b"", b""
    for message in request.messages:
        if message.role == "assistant":
            # Some dialects split one answer into several messages.
            asked = asked or whole
            said += _said(message)
        elif message.role != "system":
            if asked:
                was_asked, was_turn = asked, xxh3_64_intdigest(last + said, header)
                was_answered = whole = xxh3_64_intdigest(said, asked)
                asked, said = 0, b""
            last = _said(message)
            whole = xxh3_64_intdigest(last, whole)
    previous = digest(request.previous_response_id) if request.previous_response_id else 0
    if not answered:
        return Thread(previous, 0, 0, 0, was_asked, was_answered, was_turn)
    said += _said(reply)
    return Thread(
        previous,
        whole,
        xxh3_64_intdigest(said, whole),
        xxh3_64_intdigest(last + said, header),
        was_asked,
        was_answered,
        was_turn,
        _short(map(signature, reply.tool_calls)),
        _short(r.text.encode() for r in final_results(request.messages)) if previous else 0,
    )


def _said(message: Message | Reply) -> bytes:
    """What survives an app's copying of a message into the history."""
    texts, calls = "", b""
    for part in message.parts:
        if isinstance(part, Text | ToolResult):
            texts += part.text
        elif isinstance(part, ToolCall):
            calls += signature(part)
    # An app may copy an answer with its think block or without it.
    _, texts = dialects.split_reasoning(texts)
    return texts.strip().encode(errors="replace") + calls


def _short(pieces: Iterable[bytes]) -> int:
    joined = b"".join(pieces)
    return xxh3_64_intdigest(joined) & _U4 if joined else 0
