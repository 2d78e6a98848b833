"""Anthropic Messages, in both API versions, and Claude on Vertex AI."""

import re

from relevo_proxy.dialects.anthropic import reply, request, turn
from relevo_proxy.dialects.bodies import Json
from relevo_proxy.dialects.dialect import Dialect, names
from relevo_proxy.dialects.draft import BodyEditor, value_at, without
from relevo_proxy.dialects.neutral import WireRequest
from relevo_proxy.dialects.parts import objects, text_paths
from relevo_proxy.dialects.rules import THINKING_BUDGETS, ModelRule

OLD_VERSION = "2023-06-01"
"""The API version that takes sampling parameters. 2026-10-21 answers 400 to them."""

_ROOM_TO_ANSWER = 8192
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}


def _set_effort(draft: BodyEditor, effort: str | None, rule: ModelRule) -> None:
    draft.drop("thinking")
    draft.drop("output_config.effort")
    if effort is None:
        return
    if effort == "none":
        draft.set("thinking", {"type": "disabled"})
    elif rule.thinking == "budget":
        draft.set("thinking", {"type": "enabled", "budget_tokens": THINKING_BUDGETS[effort]})
    else:
        draft.set("thinking", {"type": "adaptive"})
        draft.set("output_config.effort", "low" if effort == "minimal" else effort)


def _effort_needs_rewrite(body: Json, rule: ModelRule) -> bool:
    has_budget = value_at(body, ("thinking", "budget_tokens")) is not None
    return has_budget != (rule.thinking == "budget")


def _finish(draft: BodyEditor, target: WireRequest, rule: ModelRule) -> None:
    draft.set("model", target.model)
    draft.drop("anthropic_version")
    if target.stream:
        draft.set("stream", True)
    for name in ("thread", "resumption"):
        draft.drop(name, "a replay stores nothing")
    for name in ("fallbacks", "fallback_credit_token"):
        draft.drop(name, "another model must not answer in this one's place")
    if not draft.get("max_tokens"):
        thinking = draft.get("thinking.type") or rule.default_effort
        limit = _ROOM_TO_ANSWER
        limit += 0 if thinking in (None, "none", "disabled") else THINKING_BUDGETS["high"]
        limit = min(limit, rule.max_tokens or limit)
        draft.set("max_tokens", limit)
        draft.note(f"max_tokens set to {limit}: Anthropic requires a limit")
    if budget := draft.number("thinking.budget_tokens"):
        if draft.get("tool_choice.type") in ("any", "tool"):
            draft.drop("thinking", "a thinking budget cannot go with a forced tool")
        elif budget >= draft.number("max_tokens"):
            draft.set("max_tokens", budget + draft.number("max_tokens"))
            draft.note("max_tokens raised by the thinking budget, which it includes")
    if draft.number("temperature") > 1:
        draft.set("temperature", 1.0)
        draft.note("temperature lowered to 1, the most that Anthropic takes")
    if (stops := draft.get("stop_sequences")) and not all(stop.strip() for stop in stops):
        draft.set("stop_sequences", [stop for stop in stops if stop.strip()] or None)
        draft.note("a stop sequence dropped: Anthropic takes none of only white space")


def _set_version(draft: BodyEditor, headers: dict[str, str]) -> None:
    version = headers.setdefault("anthropic-version", OLD_VERSION)
    samples = any(name in draft.body for name in ("temperature", "top_p", "top_k"))
    if samples and version != OLD_VERSION:
        headers["anthropic-version"] = OLD_VERSION
        draft.note(f"API version {OLD_VERSION} is used: later ones take no sampling parameters")


def _endpoint(base: str, model: str, stream: bool) -> str:
    return f"{base.rstrip('/').removesuffix('/v1')}/v1/messages"


def _error_body(status: int, message: str) -> Json:
    kind = _ERROR_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": message}}


def _strip_opaque(body: Json) -> Json:
    messages = []
    for message in objects(body.get("messages")):
        if message.get("role") == "assistant" and isinstance(message.get("content"), list):
            blocks = [
                block
                for block in objects(message["content"])
                if block.get("type") not in ("thinking", "redacted_thinking")
            ]
            if not blocks:
                continue
            message = {**message, "content": blocks}
        messages.append(message)
    return {**body, "messages": messages}


def _set_system(body: Json, text: str) -> Json:
    if not text:
        return dict(without(body, ["system"]))
    markers = [b["cache_control"] for b in objects(body.get("system")) if b.get("cache_control")]
    block = {"type": "text", "text": text, "cache_control": markers[-1]} if markers else None
    return {**body, "system": [block] if block else text}


DIALECT = Dialect(
    name="anthropic",
    path=re.compile(
        r"/v1/messages$"
        r"|/publishers/anthropic/models/(?!count-tokens:)(?P<model>[^/:]+)"
        r":(?:rawPredict|streamRawPredict)$"
    ),
    headers=("anthropic-version", "anthropic-beta"),
    decode_request=request.decode,
    decode_body=reply.decode_body,
    decode_stream=reply.decode_stream,
    output=re.compile(rb'content_block_delta|"type":\s*"tool_use"'),
    encode_request=request.encode,
    settings={
        "max_tokens": "max_tokens",
        "temperature": "temperature",
        "top_p": "top_p",
        "top_k": "top_k",
        "stop": "stop_sequences",
        "tool_choice": "tool_choice",
    },
    mapped=names(
        """model messages system stream tools output_format output_config.{effort,format}
        thinking cache_control anthropic_version"""
    ),
    cache_markers=True,
    set_effort=_set_effort,
    effort_needs_rewrite=_effort_needs_rewrite,
    set_headers=_set_version,
    finish=_finish,
    endpoint=_endpoint,
    key_header="x-api-key",
    error_body=_error_body,
    strip_opaque=_strip_opaque,
    reply_items=turn.reply_items,
    system_paths=lambda body: text_paths(body.get("system"), ("system",)),
    set_system=_set_system,
    protocol=names(
        """model anthropic_version service_tier speed inference_geo thinking.{type,display}
        output_config.{effort,format.type,task_budget.type} output_format.type
        context_management.edits.{type,trigger.type,keep.type}
        tool_choice.{type,name} tools.{type,name,allowed_callers} system.type messages.role
        cache_control.{type,ttl}
        {system,tools,messages.content,messages.content.content}.cache_control.{type,ttl}
        messages.content.{id,name,tool_use_id,caller.type,tool.type,tool.name,citations.type}
        messages.content.content.{tool_name,content.type,tool_references.type}
        messages.content.content.tool_references.tool_name
        messages.{content,content.content}.{type,source.type,source.media_type}"""
    ),
    inline_media=names("messages.{content,content.content}.source.data"),
    schemas=("tools.input_schema", "output_config.format.schema", "output_format.schema"),
)
