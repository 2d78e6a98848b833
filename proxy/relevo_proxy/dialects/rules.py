"""Per-model parameter rules, from `models.toml` and the `[models]` tables of replay.toml."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache, lru_cache, reduce
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct, convert, structs

from relevo_proxy.dialects.catalog import canonical_model, catalog
from relevo_proxy.providers import DialectName

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
EFFORTS: tuple[Effort, ...] = get_args(Effort)
TO_THREE_LEVELS: Mapping[str, str] = {"minimal": "low", "xhigh": "high", "max": "high"}
"""The effort to send instead, for an API that has only low, medium and high."""

THINKING_BUDGETS: Mapping[str, int] = {
    "none": 0,
    "minimal": 1024,
    "low": 2048,
    "medium": 8192,
    "high": 16384,
    "xhigh": 24576,
    "max": 24576,
}
"""The budget in tokens for each effort. The largest is the most that Gemini 2.5 Flash allows."""


class ModelRule(Struct, frozen=True, forbid_unknown_fields=True):
    """What a model accepts. docs/translation.md explains each field.

    A field that is left unset keeps the value from earlier rules.
    """

    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    drop_when_reasoning: tuple[str, ...] = ()
    efforts: tuple[Effort, ...] | None = None
    default_effort: Effort | None = None
    thinking: Literal["level", "budget"] | None = None
    max_tokens: Annotated[int, Meta(gt=0)] | None = None
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    temperature_with_top_p: bool | None = None
    forced_tools: bool | None = None
    prefill: bool | None = None
    tools_with_schema: bool | None = None
    chat_tools_with_reasoning: bool | None = None
    developer_role: bool | None = None
    short_call_ids: bool | None = None
    reasoning_content: bool | None = None
    json_schema: bool | None = None
    signed_calls: bool | None = None
    dialect: DialectName | None = None
    thinking_off: Literal["disabled", "between_tools"] | None = None
    forced_tools_with_reasoning: bool | None = None
    system_turns: bool | None = None
    seed_field: Literal["seed", "random_seed"] | None = None
    max_strict_tools: Annotated[int, Meta(ge=0)] | None = None
    max_strict_optional: Annotated[int, Meta(ge=0)] | None = None
    max_strict_unions: Annotated[int, Meta(ge=0)] | None = None
    searches_web: bool | None = None


def effort_of_budget(tokens: int | None) -> str | None:
    """Convert a thinking budget to none, low, medium or high, rounding up. Negative gives None."""
    if tokens is None or tokens < 0:
        return None
    for effort in ("none", "low", "medium"):
        if tokens <= THINKING_BUDGETS[effort]:
            return effort
    return "high"


class _Entry(ModelRule, frozen=True, forbid_unknown_fields=True):
    """A rule of `models.toml`, with the models and providers that it is for."""

    models: tuple[str, ...] = ()
    providers: tuple[str, ...] = ()


# These apply even to the model that accepted the request in production, because a replay removes
# the signatures of its tool calls and may add a token limit.
_ALWAYS_APPLIED = ("signed_calls", "max_tokens", "max_tokens_field")


def rule_for(
    provider: str,
    model: str,
    overrides: Mapping[str, ModelRule],
    *,
    accepted_by_this_model: bool = False,
) -> ModelRule:
    """Merge the built-in rules for a model, and then the user's in their order.

    With `accepted_by_this_model`, the model's built-in rules are cut down to `_ALWAYS_APPLIED`.
    """
    rule = _built_in(provider, model, accepted_by_this_model)
    for pattern, override in overrides.items():
        if fnmatchcase(model, pattern) or fnmatchcase(f"{provider}:{model}", pattern):
            rule = _merged(rule, override)
    return rule


def lower_efforts(rule: ModelRule, effort: str | None = None) -> tuple[Effort, ...]:
    """Return the model's levels below `effort`, or below its default, the highest first."""
    level = effort or rule.default_effort
    if level not in EFFORTS:
        return ()
    below = EFFORTS[: EFFORTS.index(level)]
    return tuple(each for each in reversed(below) if each in (rule.efforts or ()))


@cache
def _entries() -> tuple[_Entry, ...]:
    return convert(catalog().rules, tuple[_Entry, ...])


@lru_cache(maxsize=256)
def _built_in(provider: str, model: str, accepted: bool) -> ModelRule:
    entries = [entry for entry in _entries() if provider in (entry.providers or (provider,))]
    # `canonical_model` removes OpenRouter's `:online` suffix, which the web search rule matches.
    name = canonical_model(model)
    names = (name, f"{name}:online") if ":online" in model else (name,)
    rule = ModelRule()
    for entry in entries:
        if any(_matches(name, pattern) for name in names for pattern in entry.models):
            rule = _merged(rule, entry)
    if accepted:
        rule = ModelRule(**{name: getattr(rule, name) for name in _ALWAYS_APPLIED})
    return reduce(_merged, (entry for entry in entries if not entry.models), rule)


def _matches(name: str, pattern: str) -> bool:
    """Match a glob. Its literal start is compared first, which saves compiling most patterns."""
    return name.startswith(re.split(r"[*?\[]", pattern)[0]) and fnmatchcase(name, pattern)


def _merged(rule: ModelRule, more: ModelRule) -> ModelRule:
    given = ((name, getattr(more, name)) for name in ModelRule.__struct_fields__)
    fields = {name: value for name, value in given if value is not None}
    for name in ("drop", "drop_when_reasoning"):
        fields[name] = tuple(n for n in (*getattr(rule, name), *fields[name]) if n not in more.keep)
    return structs.replace(rule, **fields)
