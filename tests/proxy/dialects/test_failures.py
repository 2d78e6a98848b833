"""Providers' errors, in the shapes and wordings of their SDKs and of public bug reports."""

import json

import pytest

from relevo_proxy.dialects import decode_reply


def reply(status, error):
    error = {"message": error} if isinstance(error, str) else error
    return decode_reply("openai-chat", json.dumps({"error": error}).encode(), "", status)


def through_openrouter(error):
    raw = json.dumps({"error": error})
    return {"message": "Provider returned error", "code": 400, "metadata": {"raw": raw}}


@pytest.mark.parametrize(
    ("status", "error", "finish"),
    [
        (400, {"code": "json_validate_failed", "failed_generation": "{"}, "error"),
        (400, {"code": "output_parse_failed"}, "error"),
        (400, through_openrouter({"code": "tool_use_failed"}), "error"),
        (500, "error parsing tool call: raw='credit balance is too low'", "error"),
        (500, "Failed to parse input at pos 13: <tool_call>", "error"),
        (424, "Model produced invalid sequence as part of ToolUse.", "error"),
        (400, "max_tokens was reached. Please try again with higher max_tokens.", "length"),
    ],
)
def test_how_the_model_ended_is_no_error_of_the_provider(status, error, finish):
    found = reply(status, error)
    assert (found.finish, found.error) == (finish, None)


@pytest.mark.parametrize(
    ("status", "error", "kind"),
    [
        (400, "You have reached your specified API usage limits.", "quota"),
        (400, "You have reached your specified workspace API usage limits.", "quota"),
        (429, {"details": {"error_code": "enforced_spend_limit_reached"}}, "quota"),
        (429, {"details": {"error_code": "contract_spend_limit_reached"}}, "quota"),
        (429, {"code": "billing_not_active"}, "quota"),
        (403, "Your team has either used all available credits or reached its limit.", "quota"),
        (400, "Budget has been exceeded! Current cost: 5.1", "quota"),
        (429, "You exceeded your current quota, please check your plan and billing.", "rate_limit"),
        (429, "Rate limit reached for m on tokens per min (TPM)", "rate_limit"),
        (429, "Request too large for m in organization o on tokens per min", "over_rate_limit"),
        (413, "Request too large for model `m` on tokens per minute (TPM)", "over_rate_limit"),
        (400, {"code": "context_length_exceeded"}, "context_overflow"),
        (400, "prompt is too long: 208000 tokens > 200000 maximum", "context_overflow"),
        (400, "The input token count (1250074) exceeds the maximum", "context_overflow"),
        (400, "the request exceeds the available context size", "context_overflow"),
        (400, "Input is too long for requested model.", "context_overflow"),
        (200, {"code": "context_length_exceeded"}, "context_overflow"),
        (404, "No endpoints found that support tool use.", "bad_request"),
        (404, "No endpoints found for a/b.", "not_found"),
        (400, "The provided model identifier is invalid.", "not_found"),
        (200, {"type": "throttlingException"}, "rate_limit"),
        (503, "The model is overloaded. Please try again later.", "overloaded"),
        (503, "upstream connect error or disconnect/reset before headers", "outage"),
    ],
)
def test_the_wording_corrects_the_status(status, error, kind):
    assert reply(status, error).error.kind == kind


def mistral(*location):
    return {"message": {"detail": [{"type": "extra_forbidden", "loc": ["body", *location]}]}}


@pytest.mark.parametrize(
    ("error", "parameter"),
    [
        (mistral("store"), "store"),
        (mistral("messages", 0, "user", "name"), "messages.name"),
        ({"message": "Store must be true for this.", "param": "store"}, None),
        ("'claude-haiku-4-5' does not support inference_geo.", "inference_geo"),
        ("'claude-haiku-4-5' does not support the `speed` parameter.", "speed"),
        ("Thinking mode does not support this tool_choice", "tool_choice"),
        ("Penalty is not enabled for this model", "penalty"),
        ("Reasoning is mandatory for this endpoint and cannot be disabled.", "reasoning"),
        (through_openrouter({"message": "Unsupported value", "param": "top_p"}), "top_p"),
    ],
)
def test_the_refused_parameter_is_the_one_named(error, parameter):
    assert reply(400, error).error.parameter == parameter


def test_openrouter_shows_the_real_providers_words():
    error = {
        "message": "Provider returned error",
        "metadata": {"raw": "m is rate-limited upstream"},
    }
    assert reply(429, error).error.message == "m is rate-limited upstream"
