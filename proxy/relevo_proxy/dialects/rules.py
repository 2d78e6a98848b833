"""Per-model parameter rules: ours, and the `[models."PATTERN"]` tables of replay.toml."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct, structs

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
EFFORTS: tuple[Effort, ...] = get_args(Effort)

THINKING_BUDGETS: Mapping[str, int] = {
    "none": 0,
    "minimal": 1024,
    "low": 2048,
    "medium": 8192,
    "high": 16384,
    "xhigh": 24576,
    "max": 24576,
}
"""Tokens for each effort, where a model takes a budget. Gemini 2.5 Flash allows no more."""


class ModelRule(Struct, frozen=True, forbid_unknown_fields=True):
    """A field left unset keeps what earlier rules said. docs/translation.md explains each."""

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


def effort_of_budget(tokens: int | None) -> str | None:
    """A negative budget leaves the choice to the model."""
    if tokens is None or tokens < 0:
        return None
    return next((e for e in ("none", "low", "medium") if tokens <= THINKING_BUDGETS[e]), "high")


_SAMPLING = ("temperature", "top_p", "top_k")
_TUNING = (*_SAMPLING, "presence_penalty", "frequency_penalty", "logprobs", "top_logprobs")
_LOW_TO_HIGH: tuple[Effort, ...] = ("low", "medium", "high")
_OPENROUTER_ONLY = ("provider", "transforms", "usage", "preset", "messages.content.cache_control")
_OPENAI_ONLY = ("prompt_cache_retention", "prompt_cache_options", "safety_identifier", "moderation")
_OPEN_MODELS_ONLY = ("top_k", "min_p", "repetition_penalty", "enable_thinking", "reasoning_format")
_STRICT_HOST = (*_OPENROUTER_ONLY, *_OPENAI_ONLY, "verbosity", "messages.reasoning_content")

# Each key holds one or more patterns. Later rules override earlier ones.
_BY_MODEL: Mapping[str, ModelRule] = {
    "gpt-3.5* gpt-4* chatgpt-*": ModelRule(efforts=(), drop=("verbosity", "text.verbosity")),
    "gpt-3.5* gpt-4 gpt-4-*": ModelRule(max_tokens=4096, json_schema=False),
    "gpt-4o*": ModelRule(max_tokens=16384),
    "gpt-4.1*": ModelRule(max_tokens=32768),
    "o[1-9] o[1-9]-* gpt-[5-9]*": ModelRule(
        efforts=_LOW_TO_HIGH,
        default_effort="medium",
        max_tokens_field="max_completion_tokens",
        drop_when_reasoning=(*_TUNING, "logit_bias", "stop"),
    ),
    "gpt-5 gpt-5-*": ModelRule(efforts=("minimal", *_LOW_TO_HIGH)),
    "gpt-5.1*": ModelRule(efforts=("none", *_LOW_TO_HIGH)),
    "gpt-5.[2-9]* gpt-[6-9]*": ModelRule(efforts=("none", *_LOW_TO_HIGH, "xhigh")),
    "gpt-5.[6-9]* gpt-[6-9]*": ModelRule(efforts=("none", *_LOW_TO_HIGH, "xhigh", "max")),
    "gpt-5.[1-4]*": ModelRule(default_effort="none"),
    "gpt-5.[4-9]* gpt-[6-9]*": ModelRule(chat_tools_with_reasoning=False),
    "gpt-[6-9]*": ModelRule(drop=("stop",)),
    "gpt-5*-codex*": ModelRule(efforts=_LOW_TO_HIGH, default_effort="medium"),
    "gpt-5*-chat*": ModelRule(efforts=(), default_effort="none"),
    "gpt-oss*": ModelRule(efforts=_LOW_TO_HIGH, default_effort="medium"),
    "claude-*": ModelRule(
        efforts=("none", *_LOW_TO_HIGH, "xhigh", "max"),
        default_effort="none",
        drop_when_reasoning=_SAMPLING,
        temperature_with_top_p=False,
    ),
    "claude-3-7-* claude-*-4 claude-*-4-[0-5]* claude-4-*": ModelRule(thinking="budget"),
    "claude-3-[!7]*": ModelRule(efforts=(), max_tokens=4096),
    "claude-3-5-*": ModelRule(max_tokens=8192),
    "claude-*-4-6*": ModelRule(efforts=("none", *_LOW_TO_HIGH, "max"), prefill=False),
    "claude-*-4-[7-9]* claude-[a-z]*[a-z]-[5-9]*": ModelRule(drop=_SAMPLING, prefill=False),
    "claude-[a-z]*[a-z]-[5-9]*": ModelRule(default_effort="high"),
    "claude-fable-* claude-mythos-*": ModelRule(efforts=(*_LOW_TO_HIGH, "xhigh", "max")),
    "claude-opus-5-[5-9]* claude-sonnet-5-[5-9]* claude-fable-5-[1-9]*": ModelRule(
        forced_tools=False
    ),
    "gemini-*": ModelRule(efforts=("minimal", *_LOW_TO_HIGH), default_effort="medium"),
    "gemini-[!12]*": ModelRule(signed_calls=True),
    "gemini-[3-9]*-pro*": ModelRule(efforts=_LOW_TO_HIGH),
    "gemini-3-pro*": ModelRule(efforts=("low", "high")),
    "gemini-[12].*": ModelRule(efforts=(), default_effort="none", tools_with_schema=False),
    "gemini-2.5-*": ModelRule(efforts=EFFORTS, default_effort="medium", thinking="budget"),
    "gemini-2.5-pro*": ModelRule(efforts=EFFORTS[1:]),
    "gemini-2.5-flash-lite*": ModelRule(default_effort="none"),
}
_BY_PROVIDER: Mapping[str, ModelRule] = {
    "openai": ModelRule(
        drop=(*_OPENROUTER_ONLY, *_OPEN_MODELS_ONLY), max_tokens_field="max_completion_tokens"
    ),
    "cerebras groq": ModelRule(drop=_STRICT_HOST),
    "deepseek fireworks mistral perplexity together": ModelRule(
        max_tokens_field="max_tokens", developer_role=False
    ),
    "deepseek": ModelRule(json_schema=False, reasoning_content=True),
    # Mistral sends usage unasked, and answers 422 to any field that it does not know.
    "mistral": ModelRule(
        drop=(*_STRICT_HOST, *_OPEN_MODELS_ONLY, "stream_options", "seed", "user", "logit_bias"),
        short_call_ids=True,
    ),
}
# What a replay needs even on the recorded model, as it strips signatures and may set a limit.
_NOT_DISPROVED = ("signed_calls", "max_tokens", "max_tokens_field")


def rule_for(
    provider: str, model: str, overrides: Mapping[str, ModelRule], *, proven: bool = False
) -> ModelRule:
    """Ours, then the user's in their order. A `proven` request is one that this very model has
    accepted, so nothing in it is refused on our word alone."""
    rule = _built_in(provider, model, proven)
    for pattern, override in overrides.items():
        if fnmatchcase(model, pattern) or fnmatchcase(f"{provider}:{model}", pattern):
            rule = _merged(rule, override)
    return rule


@lru_cache(maxsize=256)
def _built_in(provider: str, model: str, proven: bool) -> ModelRule:
    # Gateways write `anthropic/claude-haiku-4.5` for `claude-haiku-4-5`.
    family = model.lower().rpartition("/")[2].removeprefix("ft:")
    if "claude-" in family:
        family = family[family.index("claude-") :].replace(".", "-")
    rule = _matching(ModelRule(), family, _BY_MODEL)
    if proven:
        rule = ModelRule(**{name: getattr(rule, name) for name in _NOT_DISPROVED})
    return _matching(rule, provider, _BY_PROVIDER)


def _matching(rule: ModelRule, name: str, table: Mapping[str, ModelRule]) -> ModelRule:
    for patterns, more in table.items():
        if any(fnmatchcase(name, pattern) for pattern in patterns.split()):
            rule = _merged(rule, more)
    return rule


def _merged(rule: ModelRule, more: ModelRule) -> ModelRule:
    fields = {name: value for name, value in structs.asdict(more).items() if value is not None}
    for name in ("drop", "drop_when_reasoning"):
        fields[name] = tuple(n for n in (*getattr(rule, name), *fields[name]) if n not in more.keep)
    return structs.replace(rule, **fields)
