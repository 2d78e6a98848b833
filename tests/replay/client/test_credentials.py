"""Which headers each attempt carries."""

import json
import sys

import pytest

import relevo
from relevo.client import credentials
from support.lab import right
from support.provider import Refused


def sent(lab, header):
    return [call.headers.get(header) for call in lab.calls()]


def test_extra_headers_come_from_the_environment_and_reach_no_message_or_file(lab, monkeypatch):
    lab.configure('headers_env = { X-Team-Key = "TEAM_KEY" }\n')
    lab.cases(2)
    with pytest.raises(relevo.UserError, match=r"header X-Team-Key of \[providers.local\]"):
        lab.replay()
    monkeypatch.setenv("TEAM_KEY", "one\r\nhost: two")
    with pytest.raises(relevo.UserError, match="TEAM_KEY holds a character"):
        lab.replay()
    assert not lab.calls()

    monkeypatch.setenv("TEAM_KEY", "swordfish")
    echo = Refused(400, "Team swordfish may not ask that.")
    lab.provider.answer = lambda call: echo if "order 1" in call.question else right(call)
    lab.replay()
    assert set(sent(lab, "x-team-key")) == {"swordfish"}
    assert not any(b"swordfish" in p.read_bytes() for p in lab.root.rglob("*") if p.is_file())


@pytest.mark.parametrize(
    ("name", "dialect", "key_env", "given", "expected"),
    [
        ("gemini", "gemini", "GEMINI_API_KEY", {"GOOGLE_API_KEY": "g"}, {"x-goog-api-key": "g"}),
        (
            "anthropic",
            "anthropic",
            "ANTHROPIC_API_KEY",
            {"ANTHROPIC_AUTH_TOKEN": "t"},
            {"authorization": "Bearer t", "x-api-key": None},
        ),
        (
            "openai",
            "openai-chat",
            "OPENAI_API_KEY",
            {"OPENAI_API_KEY": "k", "OPENAI_ORG_ID": "o", "OPENAI_PROJECT_ID": "p"},
            {"openai-organization": "o", "openai-project": "p"},
        ),
        (
            "gateway",
            "openai-chat",
            "OPENAI_API_KEY",
            {"OPENAI_API_KEY": "k", "OPENAI_ORG_ID": "o"},
            {"openai-organization": None},
        ),
    ],
)
def test_the_variables_of_a_providers_sdk_go_to_that_provider(
    lab, monkeypatch, name, dialect, key_env, given, expected
):
    monkeypatch.delenv(key_env, raising=False)
    for variable, value in given.items():
        monkeypatch.setenv(variable, value)
    lab.configure(lab.provider.table(name, dialect, key_env))
    lab.cases(1)
    lab.replay(f"{name}:new", baseline=f"{name}:old")
    assert {header: sent(lab, header)[0] for header in expected} == expected


def key_command(script):
    return f"key_command = {json.dumps([sys.executable, '-S', '-c', script])}\n"


def test_a_token_from_a_command_is_renewed_for_a_retry(lab, monkeypatch):
    lab.configure(key_command("import time; print(time.time_ns())"))
    lab.cases(1)
    lab.replay()
    assert len(lab.calls()) == 2
    lab.provider.calls.clear()
    monkeypatch.setattr(credentials, "_TOKEN_LIFETIME_S", 0)
    lab.provider.answer = lambda call: Refused(529) if len(lab.calls()) == 1 else right(call)
    lab.replay()
    assert len(set(sent(lab, "authorization"))) == 3


@pytest.mark.parametrize("script", ["raise SystemExit('hunter2')", "print('hunter2 and more')", ""])
def test_a_command_that_gives_no_token_stops_the_run_and_is_not_quoted(lab, script):
    lab.configure(key_command(script))
    lab.cases(1)
    with pytest.raises(relevo.UserError, match="gave no token") as raised:
        lab.replay()
    assert "hunter2" not in str(raised.value)
    assert not lab.calls()
