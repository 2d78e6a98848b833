"""`models.toml` against its sources. When an upgrade fails one of these, update that file."""

import inspect
import re
from datetime import date, datetime
from pathlib import Path
from typing import get_args

import pytest
from anthropic._data.deprecated_models import DEPRECATED_MODELS
from anthropic.types import Model
from genai_prices import Usage, calc_price
from openai.types.shared import chat_model
from pydantic_ai.profiles.anthropic import anthropic_model_profile
from pydantic_ai.profiles.google import google_model_profile
from pydantic_ai.profiles.grok import grok_model_profile
from pydantic_ai.providers.deepseek import DeepSeekProvider
from pydantic_ai.providers.openai import OpenAIProvider

from relevo_proxy.dialects import (
    canonical_model,
    current_models,
    lower_efforts,
    rule_for,
    shutdown_date,
    strong_judges,
)
from relevo_proxy.dialects.catalog import catalog
from relevo_proxy.providers import provider_for

ROOT = Path(__file__).parents[3]
GPT = get_args(chat_model.ChatModel)
CLAUDE = get_args(get_args(Model)[0])
GEMINI = """2.0-flash 2.5-flash 2.5-flash-lite 2.5-pro 3-flash-preview 3-pro-preview 3.1-flash-lite
    3.1-pro-preview 3.5-flash 3.6-flash 3.7-flash 4-argon helium"""
CURRENT = [
    (provider, model) for provider in catalog().current for model in current_models(provider)
]


def retired_by_the_sdks():
    notes = " ".join(inspect.getsource(chat_model).partition("Deprecated values")[2].split())
    days = {
        name: date.fromisoformat(day)
        for names, day in re.findall(
            r'- ((?:"[^"]+",? ?)+): Announced shutdown date: ([\d-]+)', notes
        )
        for name in re.findall(r'"([^"]+)"', names)
    }
    assert len(days) > 50
    for name, day in DEPRECATED_MODELS.items():
        days[name] = datetime.strptime(re.sub(r"\w\w,", "", day), "%B %d %Y").date()
    return days


def reasons_unasked(rule):
    return rule.default_effort not in (None, "none")


def test_shutdown_dates_are_those_of_the_sdks():
    retired = retired_by_the_sdks()
    listed = {name: shutdown_date("", name) for name in (*GPT, *CLAUDE)}
    assert {name: day for name, day in listed.items() if day} == retired


def test_an_open_model_is_shut_down_only_by_its_maker():
    assert shutdown_date("deepseek", "deepseek-v4-flash") == date(2026, 9, 10)
    assert shutdown_date("fireworks", "accounts/fireworks/models/deepseek-v4-flash") is None
    assert shutdown_date("openai", "ft:gpt-4.1-2025-04-14:acme::a1") == date(2027, 1, 14)


def test_current_models_exist_have_a_price_and_are_not_retired():
    retired = retired_by_the_sdks()
    assert set(current_models("openai")) <= set(GPT)
    assert set(current_models("anthropic")) <= set(CLAUDE)
    for provider, model in CURRENT:
        assert model not in retired and shutdown_date(provider, model) is None
        listed_as = {"gemini": "google", "xai": "x-ai"}.get(provider, provider)
        assert calc_price(Usage(output_tokens=1000), model, provider_id=listed_as).total_price > 0
        assert provider_for(model) == provider or "gpt-oss" in model
        assert set(strong_judges(provider)) <= set(current_models(provider))
    assert current_models("local") == strong_judges("local") == ()


def test_docs_help_and_templates_name_only_current_models():
    examples = {tuple(name.split(":")) for name in catalog().examples.values()}
    assert examples <= set(CURRENT)
    records = {"benchmarks.md", "model-card.md"}  # These name the models that were measured.
    files = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    for pattern in ("__init__.py", "api.py", "cli/*.py", "harvest/*.py"):
        files += (ROOT / "replay/relevo").glob(pattern)
    allowed = {canonical_model(model) for _, model in CURRENT}
    named = r"(?<![\w-])(?:gpt-\d|claude-[a-z]+-\d|claude-\d|gemini-\d|grok-\d)[\w.*-]*"
    stale = {
        (file.name, name)
        for file in files
        if file.name not in records
        for name in re.findall(named, file.read_text())
        if "*" not in name and canonical_model(name.rstrip(".")) not in allowed
    }
    assert not stale, f"Use one of {examples}"


@pytest.mark.parametrize("model", [*GPT, "gpt-5.6", "gpt-5.5-pro", "gpt-5.4-pro", "gpt-5.3-codex"])
def test_gpt_rules_agree_with_pydantic_ai(model):
    rule, profile = rule_for("openai", model, {}), OpenAIProvider.model_profile(model)
    assert reasons_unasked(rule) == profile["thinking_enabled_by_default"]
    efforts = set(rule.efforts or ())
    assert bool(efforts) == profile["supports_thinking"]
    assert ("none" in efforts) == profile["openai_supports_reasoning_effort_none"]
    assert ("max" in efforts) == profile["openai_responses_supports_max_reasoning_effort"]
    assert efforts == profile.get("openai_reasoning_efforts", efforts)
    if profile["openai_chat_function_tools_require_reasoning_off"]:
        assert rule.chat_tools_with_reasoning is False


@pytest.mark.parametrize("model", CLAUDE)
def test_claude_rules_agree_with_pydantic_ai(model):
    rule, profile = rule_for("anthropic", model, {}), anthropic_model_profile(model)
    ours = {
        "thinking_enabled_by_default": reasons_unasked(rule),
        "thinking_always_enabled": "none" not in rule.efforts,
        "supports_forced_tool_choice": rule.forced_tools is not False,
        "anthropic_supports_adaptive_thinking": rule.thinking != "budget",
        "anthropic_disables_thinking_with_between_tools": rule.thinking_off == "between_tools",
        "anthropic_disallows_sampling_settings": "temperature" in rule.drop,
        "anthropic_supports_fast_speed": "speed" not in rule.drop,
        "anthropic_max_output_tokens": rule.max_tokens,
    }
    if rule.thinking != "budget":
        ours["anthropic_supports_xhigh_effort"] = "xhigh" in rule.efforts
    assert ours == {name: profile[name] for name in ours}


@pytest.mark.parametrize(
    "model", [*current_models("gemini"), *(f"gemini-{name}" for name in GEMINI.split())]
)
def test_gemini_rules_agree_with_pydantic_ai(model):
    rule, profile = rule_for("vertex", model, {}), google_model_profile(model)
    assert reasons_unasked(rule) == profile["thinking_enabled_by_default"]
    assert bool(rule.efforts) == profile["supports_thinking"]
    assert ("presence_penalty" not in rule.drop) == profile["google_supports_penalties"]
    if profile["google_supports_thinking_level"]:
        levels = profile.get("google_thinking_levels", {"MINIMAL", "LOW", "MEDIUM", "HIGH"})
        assert {level.upper() for level in rule.efforts} == levels


def test_grok_and_deepseek_rules_agree_with_pydantic_ai():
    for model in ("grok-4.5", "grok-4.6", *current_models("xai")):
        efforts = grok_model_profile(model)["grok_reasoning_efforts"]
        assert set(rule_for("xai", model, {}).efforts) == efforts
    for model in ("deepseek-chat", *current_models("deepseek")):
        rule, profile = rule_for("deepseek", model, {}), DeepSeekProvider.model_profile(model)
        assert reasons_unasked(rule) == profile["thinking_enabled_by_default"]
        can_force = rule.forced_tools_with_reasoning is not False
        assert can_force == profile["supports_forced_tool_choice_with_thinking"]


SPELLINGS = {
    "claude-sonnet-5-6": """anthropic/claude-sonnet-5.6 anthropic/claude-sonnet-5.6:nitro
        us.anthropic.claude-sonnet-5-6 global.anthropic.claude-sonnet-5-6-v1 Claude-Sonnet-5-6
        claude-sonnet-5-6@default databricks-claude-sonnet-5-6 anthropic/claude-5.6-sonnet
        arn:aws:bedrock:us-east-1:123:inference-profile/us.anthropic.claude-sonnet-5-6""",
    "claude-haiku-4-5": """claude-haiku-4-5-20251001 claude-haiku-4-5@20251001
        eu.anthropic.claude-haiku-4-5-20251001-v1:0""",
    "claude-3-5-sonnet": "claude-3-5-sonnet-v2@20241022 claude-3-5-sonnet-latest",
    "claude-sonnet-5": "anthropic/claude-sonnet-5",
    "gpt-5.6-sol": "gpt-5.6 openai/gpt-5.6 gpt-5-6-sol openai.gpt-5.6-sol gpt-5.6-sol-2026-07-09",
    "gpt-5.6-luna": "openai/gpt-5.6-luna:online",
    "gpt-4.1": "gpt-4.1-2025-04-14 ft:gpt-4.1-2025-04-14:acme::a1 gpt-4.1-2025-04-14.ft-a1",
    "gpt-oss-120b": "openai/gpt-oss-120b gpt-oss:120b openai.gpt-oss-120b-1:0",
    "gemini-3.8-flash": "models/gemini-3.8-flash google/gemini-3.8-flash gemini-3.8-flash-001",
    "mistral-large-4": "mistral-large-latest mistralai/mistral-large-4-0",
    "deepseek-v3.1": "accounts/fireworks/models/deepseek-v3p1 deepseek-ai/DeepSeek-V3.1",
    "qwen3.8-27b": "qwen3.8:27b qwen/qwen3.8-27b",
    "deepseek-r1": "us.deepseek.r1-v1:0 deepseek/deepseek-r1:free",
    "llama.gguf": "/models/llama.gguf",
    "chat-latest": "openai/chat-latest",
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_model_has_one_name_on_every_host(name):
    assert {canonical_model(each) for each in (name, *SPELLINGS[name].split())} == {name}


def test_different_models_keep_different_names():
    names = [name for name in (*GPT, *CLAUDE) if not re.search(r"\d{4}", name)]
    assert len(set(map(canonical_model, names))) == len(names)


def test_lower_efforts():
    sol = rule_for("openai", "gpt-6.2-sol", {})
    assert lower_efforts(sol) == ("low",)
    assert lower_efforts(sol, "xhigh") == ("high", "medium", "low")
    assert lower_efforts(rule_for("openai", "gpt-6-luna", {})) == ("low", "none")
    assert lower_efforts(rule_for("local", "unknown", {}), "high") == ()


def test_bare_names_find_their_provider():
    names = ["deepseek-flash", "mistral-large-4", "mistral-medium-3-5", "chat-latest"]
    assert list(map(provider_for, names)) == ["deepseek", "mistral", "mistral", "openai"]
