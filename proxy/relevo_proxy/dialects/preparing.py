"""A recorded or written request, made ready for one model at one provider."""

from collections.abc import Collection, Mapping
from types import MappingProxyType
from typing import Any

import msgspec
from msgspec import Struct

from relevo_proxy.dialects import adapting
from relevo_proxy.dialects.anthropic import OLD_VERSION
from relevo_proxy.dialects.bodies import Json
from relevo_proxy.dialects.dialect import Dialect
from relevo_proxy.dialects.draft import Draft
from relevo_proxy.dialects.google import is_vertex
from relevo_proxy.dialects.neutral import DecodeError, Request, Untranslatable, WireRequest
from relevo_proxy.dialects.openai import is_azure
from relevo_proxy.dialects.reading import decode_request
from relevo_proxy.dialects.rules import ModelRule, rule_for
from relevo_proxy.dialects.table import DIALECTS
from relevo_proxy.dialects.translating import ONE_ANSWER, translate
from relevo_proxy.providers import DialectName, Provider

_NOTHING: Mapping[str, Any] = MappingProxyType({})


class Prepared(Struct, frozen=True):
    dialect: DialectName
    url: str
    headers: dict[str, str]
    """Without the key: see `auth_headers`."""
    body: Json
    changes: tuple[str, ...]
    """Each way in which it asks something other than the original did."""
    max_output_tokens: int | None


def prepare(
    wire: WireRequest,
    provider_name: str,
    provider: Provider,
    model: str,
    *,
    effort: str | None = None,
    parameters: Mapping[str, object] = _NOTHING,
    rules: Mapping[str, ModelRule] = _NOTHING,
    rejected: Collection[str] = (),
) -> Prepared:
    """Patch the request if the provider speaks its dialect, and translate it if not.

    `parameters` have neutral names, such as `max_tokens`, or the target's dotted ones; None
    removes one. `rejected` holds the `ReplyError.parameter` of earlier refusals. Raises
    `Untranslatable`.
    """
    request = _replayable(wire)
    rule = rule_for(provider_name, model, rules)
    wanted = effort or request.effort
    dialect = _dialect_for(wire, request, provider, rule, wanted or rule.default_effort)
    patched = dialect.name == wire.dialect
    proven = patched and model == wire.model and not effort and not parameters
    if proven:
        rule = rule_for(provider_name, model, rules, proven=True)
    rule = adapting.after_rejections(rule, rejected, dialect)

    draft = _patch(wire, dialect) if patched else translate(wire, request, dialect)
    sent = adapting.nearest_effort(wanted, rule, draft)
    respelled = rule.efforts is not None and _thinks_otherwise(wire, rule)
    if wanted and (not patched or effort or sent != wanted or respelled):
        dialect.set_effort(draft, sent, rule)
        if sent and not effort and (respelled or not patched):
            draft.note(f"the recorded reasoning setting is sent as effort {sent}")
    level = sent or rule.default_effort or "none"
    if level != "none" and wire.model and not proven and not _reasoned(wire, request):
        adapting.leave_room(draft, dialect, level)
    if parameters:
        adapting.set_parameters(draft, dialect, parameters)
        _replayable(WireRequest(dialect=dialect.name, model=model, body=draft.body))
    adapting.follow_rule(draft, dialect, request, rule, reasons=level != "none")
    target = WireRequest(dialect=dialect.name, model=model, stream=wire.stream, body=wire.body)
    dialect.finish(draft, target, rule)
    adapting.drop_refused(draft, dialect, rule, rejected)

    headers = dict(wire.headers) if patched else {}
    if dialect.name == "anthropic":
        _choose_version(draft, headers, provider)
    limit = draft.get(dialect.settings["max_tokens"]) or draft.get("max_completion_tokens")
    return Prepared(
        dialect.name,
        dialect.endpoint(provider.url, model, wire.stream),
        {**headers, "content-type": "application/json"},
        draft.body,
        tuple(draft.changes),
        limit if isinstance(limit, int) and limit > 0 else None,
    )


def why_not_replayable(request: Request) -> str | None:
    """What keeps a request from being replayed on any model."""
    if request.previous_response_id:
        return "it continues a response that the provider holds and that was not recorded"
    if request.server_state:
        return f"it points at something that the provider holds: {', '.join(request.server_state)}"
    if request.remote_tools:
        return f"the provider would run its tools again: {', '.join(request.remote_tools)}"
    return None


def _replayable(wire: WireRequest) -> Request:
    try:
        request = decode_request(wire)
    except DecodeError as error:
        raise Untranslatable(str(error)) from None
    if reason := why_not_replayable(request):
        raise Untranslatable(reason)
    return request


def _dialect_for(
    wire: WireRequest, request: Request, provider: Provider, rule: ModelRule, effort: str | None
) -> Dialect:
    name = wire.dialect if wire.dialect in provider.also else provider.dialect
    needs_responses = rule.chat_tools_with_reasoning is False and request.tools and effort != "none"
    if name == "openai-chat" and needs_responses and "openai-responses" in provider.also:
        name = "openai-responses"
    return DIALECTS[name]


def _patch(wire: WireRequest, dialect: Dialect) -> Draft:
    body = dialect.respell(wire.body)
    draft = Draft(dialect.strip_opaque(body))
    if draft.body != body:
        draft.note("signed reasoning in the history dropped: it is bound to the recorded call")
    if "n" in dialect.settings and (draft.get(dialect.settings["n"]) or 1) != 1:
        draft.drop(dialect.settings["n"])
        draft.note(ONE_ANSWER)
    return draft


def _thinks_otherwise(wire: WireRequest, rule: ModelRule) -> bool:
    """Whether the recorded model spells its reasoning setting in another way than the target."""
    recorded = rule_for("", wire.model, _NOTHING)
    budget = isinstance(thinking := wire.body.get("thinking"), dict) and "budget_tokens" in thinking
    if "reasoning" in wire.body and wire.dialect == "openai-chat":
        return True
    return (budget or recorded.thinking == "budget") != (rule.thinking == "budget")


def _reasoned(wire: WireRequest, request: Request) -> bool:
    """Whether the recorded token limit already had to cover reasoning."""
    effort = request.effort or rule_for("", wire.model, _NOTHING).default_effort
    return effort not in (None, "none")


def _choose_version(draft: Draft, headers: dict[str, str], provider: Provider) -> None:
    if is_vertex(provider.url):
        headers.pop("anthropic-version", None)
        draft.drop("model")
        draft.set("anthropic_version", "vertex-2023-10-16")
        return
    version = headers.setdefault("anthropic-version", OLD_VERSION)
    if version != OLD_VERSION and not draft.body.keys().isdisjoint(
        ("temperature", "top_p", "top_k")
    ):
        headers["anthropic-version"] = OLD_VERSION
        draft.note(f"API version {OLD_VERSION} is used: later ones take no sampling parameters")


def auth_headers(dialect: DialectName, provider: Provider, key: str) -> dict[str, str]:
    header = DIALECTS[dialect].key_header
    if is_vertex(provider.url):
        header = None
    elif header is None and is_azure(provider.url):
        header = "api-key"
    return {header: key} if header else {"authorization": f"Bearer {key}"}


def error_body(dialect: DialectName | None, status: int, message: str) -> bytes:
    """An error of ours, in the shape that the dialect's SDKs show."""
    return msgspec.json.encode(DIALECTS[dialect or "openai-chat"].error_body(status, message))
