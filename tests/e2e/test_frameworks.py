"""Agents built on real frameworks are recorded with only a new base URL, and replayed elsewhere."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import relevo
from support.agents import agent, every_tenth, open_shop
from support.harvesting import cases
from support.processes import replay_record

APPS = Path(__file__).with_name("frameworks")
pytestmark = [pytest.mark.installs, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """A Python that has the frameworks. RELEVO_FRAMEWORKS_PYTHON names one that is ready."""
    if ready := os.environ.get("RELEVO_FRAMEWORKS_PYTHON"):
        return ready
    folder = tmp_path_factory.mktemp("frameworks")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    install = [folder / "bin" / "pip", "install", "-q", "-r", APPS / "requirements.txt"]
    subprocess.run(install, check=True)
    return folder / "bin" / "python"


@pytest.mark.parametrize(
    ("app", "recorded_as", "replayed_as"),
    [
        ("with_agents_sdk.py", "openai-responses", "anthropic"),
        ("with_langgraph.py", "anthropic", "gemini"),
        ("with_pydantic_ai.py", "openai-chat", "openai-responses"),
    ],
)
def test_a_frameworks_agent(project, python, replay, app, recorded_as, replayed_as):
    with open_shop(project) as shop:
        shop.models["old"] = agent(at_once=True)
        # Frameworks keep the reasoning that they know of, which on Chat is none of the signed kind.
        shop.provider.needs_signatures = recorded_as != "openai-chat"
        shop.configure(recorded_as, shop.provider.table("other", replayed_as))
        with replay_record() as (_, url):
            settings = {"OPENAI_BASE_URL": f"{url}/local/v1", "ANTHROPIC_BASE_URL": f"{url}/local"}
            keys = {"OPENAI_API_KEY": "none", "ANTHROPIC_API_KEY": "none"}
            subprocess.run([python, APPS / app], env=os.environ | settings | keys, check=True)
        shop.provider.needs_signatures = True
        replay("harvest", "--all", "--rules-only")

        shop.models["reorders"] = agent(reads=("get_policy", "get_order"))
        shop.models["repeats"] = every_tenth(lambda refund: [refund, refund])
        report = relevo.replay(["other:reorders", "other:repeats"])

    assert sorted(len(case.turn.own_calls) for case in cases(project)) == [0, 0, 0, 3, 3, 3]
    reorders, repeats = report.candidates
    assert (reorders.cases, reorders.turns.left_recording, reorders.actions.faults) == (6, 0, ())
    assert reorders.evidence.settled_by == {"same": 6}
    assert [(f.kind, f.tool, f.cases) for f in repeats.actions.faults] == [
        ("repeated", "refund", 1)
    ]
