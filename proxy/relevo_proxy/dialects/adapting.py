"""Fits a request's parameters to one model: first the user's choices, then the model's rules."""

from collections.abc import Collection, Mapping

from msgspec import structs

from relevo_proxy.dialects.body_editor import BodyEditor, neutral_name
from relevo_proxy.dialects.dialect import UNSUPPORTED, Dialect
from relevo_proxy.dialects.failures import ESSENTIAL
from relevo_proxy.dialects.neutral import Request, Untranslatable, WireRequest
from relevo_proxy.dialects.rules import EFFORTS, THINKING_BUDGETS, ModelRule, rule_for

_REJECTED = "the provider rejected it"
_DROPPED_SILENTLY = ("stream_options", "store")  # These change no answer.
# If the provider rejects one of these, `lessons.corrected` changes the model's rule instead.
_HANDLED_BY_LESSONS = ("tool_choice", "response_format")


def split_parameters(
    wire: WireRequest, effort: str | None, parameters: Mapping[str, object]
) -> tuple[WireRequest, str | None, dict[str, object]]:
    """Take the effort and `stream` out of `parameters`, as each dialect writes them its own way."""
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


def set_parameters(editor: BodyEditor, dialect: Dialect, parameters: Mapping[str, object]) -> None:
    for name, value in parameters.items():
        shared = neutral_name(name)
        if shared == "stop" and isinstance(value, str):
            value = [value]
        if shared in dialect.settings:
            editor.set(dialect.settings[shared], value)
        elif shared in ("stop", "seed") and value is not None:
            editor.note(f"{name} dropped: {dialect.name} has no such parameter")
        else:
            editor.set(name, value)


def nearest_effort(effort: str | None, rule: ModelRule) -> str | None:
    """Return the closest effort that the model takes, or None if it has no effort setting.

    A tie goes to the lower level. `none` is chosen only if the model takes no other level.
    """
    if effort is None or rule.efforts is None or effort in rule.efforts:
        return effort
    if effort not in EFFORTS or not rule.efforts:
        return None
    wanted = EFFORTS.index(effort)
    levels = sorted(rule.efforts, key=EFFORTS.index)
    return min(levels, key=lambda e: (e == "none", abs(EFFORTS.index(e) - wanted)))


def write_effort(
    editor: BodyEditor,
    dialect: Dialect,
    wire: WireRequest,
    recorded: str | None,
    chosen: str | None,
    rule: ModelRule,
) -> str | None:
    """Write the chosen effort, or else the recorded one, and return the level that is sent."""
    wanted = chosen or recorded
    if wanted is None:
        return None
    translated = dialect.name != wire.dialect
    # A level that only one provider has, such as Groq's `default`, cannot be translated.
    sent = None if translated and wanted not in EFFORTS else nearest_effort(wanted, rule)
    if sent is None and wanted != "none":
        editor.note(f"effort dropped: {UNSUPPORTED}")
    elif sent not in (None, wanted):
        editor.note(f"effort {wanted} sent as {sent}, the nearest that the model takes")
    respelled = translated or (
        rule.efforts is not None and dialect.effort_needs_rewrite(wire.body, rule, wanted)
    )
    if chosen or respelled or sent != wanted:
        dialect.set_effort(editor, sent, rule)
    if respelled and sent == wanted and not chosen:
        editor.note(f"the recorded reasoning setting is sent as effort {sent}")
    return sent


def leave_room(
    editor: BodyEditor, dialect: Dialect, wire: WireRequest, request: Request, level: str
) -> None:
    """Add room for reasoning to the token limit, if the recorded call did not reason."""
    recorded = request.effort or rule_for("", wire.model, {}).default_effort or "none"
    name = dialect.settings["max_tokens"]
    limit = editor.get(name)
    # A hand-written case has an empty `wire.model`. The user chose its limit, so it is kept.
    if level in EFFORTS[1:] and recorded == "none" and wire.model and isinstance(limit, int):
        editor.set(name, limit + THINKING_BUDGETS[level])
        editor.note(
            f"the token limit is raised by {THINKING_BUDGETS[level]}, as it now includes reasoning"
        )


def follow_rule(
    editor: BodyEditor, dialect: Dialect, request: Request, rule: ModelRule, reasons: bool
) -> None:
    """Apply the parts of a model's rule that hold in every dialect. Raises `Untranslatable`."""
    if rule.searches_web:
        raise Untranslatable("the model would search the web, which a replay cannot repeat")
    if rule.prefill is False and request.messages and request.messages[-1].role == "assistant":
        raise Untranslatable("the model cannot continue an answer that the request begins")
    if rule.tools_with_schema is False and request.tools and request.output_schema is not None:
        raise Untranslatable("the model cannot take tools and an output schema together")
    settings = dialect.settings
    if reasons:
        for name in rule.drop_when_reasoning:
            field = settings.get(name, name)
            is_default = name in ("temperature", "top_p") and editor.get(field) == 1
            editor.drop(field, None if is_default else f"{UNSUPPORTED} while it reasons")
    if rule.temperature_with_top_p is False and editor.get(settings["temperature"]) is not None:
        editor.drop(settings["top_p"], f"{UNSUPPORTED} with a temperature")
    unforceable = rule.forced_tools is False or (
        reasons and rule.forced_tools_with_reasoning is False
    )
    is_forced = "tool_choice" in settings and request.tool_choice not in (None, "auto", "none")
    if unforceable and is_forced:
        editor.drop(settings["tool_choice"], "the model cannot be forced to call a tool")
        if not request.parallel_tool_calls:
            editor.set(settings["tool_choice"], dialect.one_call_choice)
    limit = editor.get(settings["max_tokens"])
    if rule.max_tokens and isinstance(limit, int) and limit > rule.max_tokens:
        editor.set(settings["max_tokens"], rule.max_tokens)
        editor.note(f"the token limit is lowered to the model's {rule.max_tokens}")


def drop_refused(
    editor: BodyEditor, dialect: Dialect, rule: ModelRule, rejected: Collection[str]
) -> None:
    """Remove the parameters that the model's rule drops, and those that the provider rejected."""
    for name in rule.drop:
        # Few requests have any of these fields, so the plain ones are looked up first.
        if (field := dialect.settings.get(name, name)) in editor.body or "." in field:
            editor.drop(field, None if name in _DROPPED_SILENTLY else UNSUPPORTED)
    for name in sorted(rejected):
        if "=" in name:
            continue  # A lesson such as `effort=none` is not the name of a parameter.
        shared = neutral_name(name)
        if shared == "max_tokens":
            editor.note(f"{name} adapted: {_REJECTED}")
        elif shared not in _HANDLED_BY_LESSONS and name not in ESSENTIAL:
            editor.drop(dialect.settings.get(shared, name), _REJECTED)
