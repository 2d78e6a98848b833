"""Fitting a request's parameters to one model: the user's choices, then the model's rules."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache

from msgspec import structs

from relevo_proxy.dialects.dialect import Dialect
from relevo_proxy.dialects.draft import BodyEditor
from relevo_proxy.dialects.failures import ESSENTIAL
from relevo_proxy.dialects.neutral import Request, Untranslatable, WireRequest
from relevo_proxy.dialects.rules import EFFORTS, THINKING_BUDGETS, ModelRule, rule_for

_SAFE_MAX_TOKENS = 4096
_UNSUPPORTED = "the model does not take it"
_REJECTED = "the provider rejected it"
_ADAPTED = ("tool_choice", "response_format")
_ALIASES = {
    "max_completion_tokens": "max_tokens",
    "max_output_tokens": "max_tokens",
    "stop_sequences": "stop",
    "topp": "top_p",
    "topk": "top_k",
}


@lru_cache(maxsize=256)
def neutral_name(name: str) -> str:
    """`max_tokens` for `generationConfig.maxOutputTokens`, and so on."""
    name = re.sub(r"(?<=[a-z])[A-Z]", r"_\g<0>", name).lower().removeprefix("generation_config.")
    if re.match(r"(output_config\.|reasoning[._])?effort$|thinking|reasoning$", name):
        return "effort"
    return _ALIASES.get(name, name)


def after_rejections(rule: ModelRule, rejected: Collection[str], dialect: Dialect) -> ModelRule:
    """The rule, corrected by what the provider has refused. A token limit is never dropped,
    because the budget rests on it."""
    for name in sorted(rejected):
        match neutral_name(name):
            case "effort":
                rule = structs.replace(rule, efforts=())
            case "response_format":
                rule = structs.replace(rule, json_schema=False)
            case "tool_choice":
                rule = structs.replace(rule, forced_tools=False)
            case "max_tokens" if not dialect.limit_fields:
                rule = structs.replace(rule, max_tokens=_SAFE_MAX_TOKENS)
            case "max_tokens" if name == "max_tokens":
                rule = structs.replace(rule, max_tokens_field="max_completion_tokens")
            case "max_tokens":
                rule = structs.replace(rule, max_tokens_field="max_tokens")
    return rule


def split_parameters(
    wire: WireRequest, effort: str | None, parameters: Mapping[str, object]
) -> tuple[WireRequest, str | None, dict[str, object]]:
    """Take the effort and `stream` out of the parameters: neither is just a field of the body."""
    rest = {}
    for name, value in parameters.items():
        if name == "stream":
            body = {key: field for key, field in wire.body.items() if key != "stream"}
            wire = structs.replace(wire, stream=bool(value), body=body)
        elif neutral_name(name) == "effort" and value in EFFORTS:
            effort = effort or str(value)
        else:
            rest[name] = value
    return wire, effort, rest


def set_parameters(draft: BodyEditor, dialect: Dialect, parameters: Mapping[str, object]) -> None:
    for name, value in parameters.items():
        shared = neutral_name(name)
        if shared == "stop" and isinstance(value, str):
            value = [value]
        if shared in dialect.settings:
            draft.set(dialect.settings[shared], value)
        elif shared in ("stop", "seed") and value is not None:
            draft.note(f"{name} dropped: {dialect.name} has no such parameter")
        else:
            draft.set(name, value)


def carry_effort(
    draft: BodyEditor,
    dialect: Dialect,
    wire: WireRequest,
    request: Request,
    chosen: str | None,
    rule: ModelRule,
) -> str:
    """Write the chosen effort, or else the recorded one, as the model takes it. Returns the
    level at which the model will reason."""
    wanted = chosen or request.effort
    sent = _nearest_effort(wanted, rule, draft)
    if wanted:
        respelled = dialect.name != wire.dialect or (
            rule.efforts is not None and dialect.effort_needs_rewrite(wire.body, rule)
        )
        if chosen or respelled or sent != wanted:
            dialect.set_effort(draft, sent, rule)
        if sent and respelled and not chosen:
            draft.note(f"the recorded reasoning setting is sent as effort {sent}")
    level = sent or rule.default_effort or "none"
    # A written case has no model, and its limit is the user's own word.
    if level != "none" and wire.model:
        recorded = request.effort or rule_for("", wire.model, {}).default_effort
        if recorded in (None, "none"):
            _leave_room(draft, dialect, level)
    return level


def _nearest_effort(effort: str | None, rule: ModelRule, draft: BodyEditor) -> str | None:
    """The closest level that the model takes; of two as close, the lower that still reasons."""
    if effort is None:
        return None
    if effort not in EFFORTS or rule.efforts == ():
        if effort != "none":
            draft.note(f"effort dropped: {_UNSUPPORTED}")
        return None
    if rule.efforts is None or effort in rule.efforts:
        return effort
    wanted = [*map(str, EFFORTS)].index(effort)
    nearest = min(rule.efforts, key=lambda e: (e == "none", abs(EFFORTS.index(e) - wanted)))
    draft.note(f"effort {effort} sent as {nearest}, the nearest that the model takes")
    return nearest


def _leave_room(draft: BodyEditor, dialect: Dialect, effort: str) -> None:
    """A limit chosen for the answer alone would be spent on reasoning, before any answer."""
    name = dialect.settings["max_tokens"]
    if isinstance(limit := draft.get(name), int):
        room = THINKING_BUDGETS.get(effort, _SAFE_MAX_TOKENS)
        draft.set(name, limit + room)
        draft.note(f"the token limit is raised by {room}, as it now includes reasoning")


def follow_rule(
    draft: BodyEditor, dialect: Dialect, request: Request, rule: ModelRule, reasons: bool
) -> None:
    if rule.prefill is False and request.messages and request.messages[-1].role == "assistant":
        raise Untranslatable("the model cannot continue an answer that the request begins")
    if rule.tools_with_schema is False and request.tools and request.output_schema is not None:
        raise Untranslatable("the model cannot take tools and an output schema together")
    settings = dialect.settings
    if reasons:
        for name in rule.drop_when_reasoning:
            field = settings.get(name, name)
            is_default = name in ("temperature", "top_p") and draft.get(field) == 1
            draft.drop(field, None if is_default else f"{_UNSUPPORTED} while it reasons")
    if rule.temperature_with_top_p is False and draft.get(settings["temperature"]) is not None:
        draft.drop(settings["top_p"], f"{_UNSUPPORTED} with a temperature")
    if rule.forced_tools is False and request.tool_choice not in (None, "auto", "none"):
        draft.drop(settings["tool_choice"], "the model cannot be forced to call a tool")
    limit = draft.get(settings["max_tokens"])
    if rule.max_tokens and isinstance(limit, int) and limit > rule.max_tokens:
        draft.set(settings["max_tokens"], rule.max_tokens)
        draft.note(f"the token limit is lowered to the model's {rule.max_tokens}")


def drop_refused(
    draft: BodyEditor, dialect: Dialect, rule: ModelRule, rejected: Collection[str]
) -> None:
    for name in rule.drop:
        # Asking for usage was our own addition, so taking it back is no change.
        why = None if name == "stream_options" else _UNSUPPORTED
        draft.drop(dialect.settings.get(name, name), why)
    for name in sorted(rejected):
        shared = neutral_name(name)
        if shared == "max_tokens":
            draft.note(f"{name} adapted: {_REJECTED}")
        elif shared not in _ADAPTED and name not in ESSENTIAL:
            draft.drop(dialect.settings.get(shared, name), _REJECTED)
