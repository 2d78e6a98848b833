"""A recorded or written request, made ready for one model at one provider."""

from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import msgspec
from msgspec import Struct

from relevo_proxy.dialects import adapting
from relevo_proxy.dialects.bodies import Json
from relevo_proxy.dialects.dialect import Dialect
from relevo_proxy.dialects.draft import BodyEditor
from relevo_proxy.dialects.hosts import host_of
from relevo_proxy.dialects.neutral import DecodeError, Request, Untranslatable, WireRequest
from relevo_proxy.dialects.reading import decode_request
from relevo_proxy.dialects.rules import ModelRule, rule_for
from relevo_proxy.dialects.table import DIALECTS
from relevo_proxy.dialects.translating import ONE_ANSWER, translate
from relevo_proxy.providers import DialectName, Provider

_NOTHING: Mapping[str, Any] = MappingProxyType({})
_LIMIT = frozenset({"max_tokens"})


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
    if not parameters.keys() <= _LIMIT:
        wire, effort, parameters = adapting.split_parameters(wire, effort, parameters)
    host = host_of(provider.url)
    spoken = host.dialects_for(model) or (provider.dialect, *provider.also)
    accepted = (
        model == wire.model
        and wire.dialect in spoken
        and not effort
        and parameters.keys() <= _LIMIT
    )
    rule = rule_for(provider_name, model, rules, accepted_by_this_model=accepted)
    dialect = _dialect_for(wire, request, spoken, rule, effort)
    rule = adapting.after_rejections(rule, rejected, dialect) if rejected else rule
    patched = dialect.name == wire.dialect

    draft = _patch(wire, dialect) if patched else translate(wire, request, dialect)
    if not patched and wire.dialect in spoken:
        draft.note(f"sent as {dialect.name}: the model does not take it as {wire.dialect}")
    level = adapting.carry_effort(draft, dialect, wire, request, effort, rule)
    if parameters:
        adapting.set_parameters(draft, dialect, parameters)
    if not parameters.keys() <= _LIMIT:
        _replayable(WireRequest(dialect=dialect.name, model=model, body=draft.body))
    adapting.follow_rule(draft, dialect, request, rule, reasons=level != "none")
    target = WireRequest(dialect=dialect.name, model=model, stream=wire.stream, body=wire.body)
    dialect.finish(draft, target, rule)
    adapting.drop_refused(draft, dialect, rule, rejected)

    headers = dict(wire.headers) if patched else {}
    host.adapters.get(dialect.name, dialect.set_headers)(draft, headers)
    endpoint = host.endpoints.get(dialect.name, dialect.endpoint)
    limit_fields = dialect.limit_fields or (dialect.settings["max_tokens"],)
    limit = next(filter(None, map(draft.get, limit_fields)), None)
    return Prepared(
        dialect.name,
        endpoint(provider.url, model, wire.stream),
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
    wire: WireRequest,
    request: Request,
    spoken: Sequence[DialectName],
    rule: ModelRule,
    effort: str | None,
) -> Dialect:
    dialect = DIALECTS[wire.dialect if wire.dialect in spoken else spoken[0]]
    level = effort or request.effort or rule.default_effort or "none"
    better = dialect.better_dialect(request, rule, level)
    return DIALECTS[better] if better and better in spoken else dialect


def _patch(wire: WireRequest, dialect: Dialect) -> BodyEditor:
    body = dialect.respell(wire.body)
    draft = BodyEditor(dialect.strip_opaque(body))
    if draft.body != body:
        draft.note("signed reasoning in the history dropped: it is bound to the recorded call")
    if "n" in dialect.settings and (draft.get(dialect.settings["n"]) or 1) != 1:
        draft.drop(dialect.settings["n"])
        draft.note(ONE_ANSWER)
    return draft


def auth_headers(dialect: DialectName, provider: Provider, key: str) -> dict[str, str]:
    header = host_of(provider.url).key_headers.get(dialect, DIALECTS[dialect].key_header)
    return {header: key} if header else {"authorization": f"Bearer {key}"}


def error_body(dialect: DialectName | None, status: int, message: str) -> bytes:
    """An error of ours, in the shape that the dialect's SDKs show."""
    return msgspec.json.encode(DIALECTS[dialect or "openai-chat"].error_body(status, message))
