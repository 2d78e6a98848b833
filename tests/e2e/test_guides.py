import csv
import json
import re
import shutil
import subprocess

import pytest
import yaml

from support.agent_provider import serve_agents
from support.manual import BLOCK, ROOT, follow
from support.provider import serve

pytestmark = pytest.mark.models


def written(project):
    return "".join(path.read_text() for path in project.evals.rglob("*") if path.is_file())


def test_a_shop_moves_to_a_cheaper_model(project, monkeypatch, replay):
    def answer(call):
        if "sonnet" not in call.model:
            return (
                f"Tienes 14 días de plazo para lo que nos dices ({call.model[:3]}): {call.question}"
            )
        material = json.loads(call.question)
        good = [str(material.get(f"answer{n}")).startswith("Tienes 14") for n in ("", "_1", "_2")]
        pairwise = "tie" if good[1] == good[2] else "1" if good[1] else "2"
        verdict = pairwise if "answer_1" in material else "yes" if good[0] else "no"
        return json.dumps({"reasoning": "It gives the window.", "verdict": verdict})

    with serve(answer) as provider:
        (project.root / "replay.toml").write_text(
            provider.table("openai", key_env="OPENAI_API_KEY")
            + provider.table("anthropic", "anthropic", "ANTHROPIC_API_KEY")
        )
        monkeypatch.setenv("OPENAI_API_KEY", "sk-openai-0123456789")
        monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-0123456789")
        printed = follow("docs/guides/cheaper-model.md", project.root)

    replayed = json.dumps([call.body for call in provider.calls[4:]])
    for value in ("Olmedo", "48213", "zabaleta", "612 480 931", "sk-openai"):
        assert value not in written(project) + printed + replayed
    assert {call.dialect for call in provider.calls if "haiku" in call.model} == {"anthropic"}
    assert "abre una incidencia" in written(project)
    (candidate,) = json.loads(replay("report", "--format", "json").stdout)["candidates"]
    assert candidate["verdict"] == "inconclusive"
    assert candidate["delta"]["cost_usd"]["value"] < 0
    assert "claude-haiku-5-5" in (project.root / "report.html").read_text()


@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node")
def test_an_agent_is_gated_in_pull_requests(project, monkeypatch):
    def cancels(seen):
        order = {"order_id": re.search(r"order (\d+)", seen.said[0])[1]}
        careful = "never cancel" in seen.body["instructions"]
        if careful and not seen.calls:
            return [("find_order", order)]
        if careful and "shipped" in seen.result("find_order"):
            return "That order has shipped, so it is too late to cancel it."
        return (
            "The order is cancelled." if seen.result("cancel_order") else [("cancel_order", order)]
        )

    subprocess.run("git init -qb main && git config user.name T", shell=True, check=True)
    subprocess.run(["git", "config", "user.email", "t@example.com"], check=True)
    with serve_agents({"gpt-6-luna": cancels}) as provider:
        table = provider.table("openai", "openai-responses") + 'key_env = "OPENAI_API_KEY"\n'
        (project.root / "replay.toml").write_text(table)
        monkeypatch.setenv("OPENAI_API_KEY", "sk-openai-0123456789")
        printed = follow("docs/guides/agent-in-ci.md", project.root)

    recorded = 12 * 2 + 4
    replays = [seen.body for seen in provider.seen[recorded:]]
    assert all(body["stream"] and body["store"] is False for body in replays)
    assert not any("previous_response_id" in body for body in replays)
    assert sum(body["reasoning"]["effort"] == "low" for body in replays) == recorded
    assert "extra cancel" in (project.root / "summary.md").read_text()
    assert "48213" not in written(project)
    assert "blocked with status 1" in printed
    assert "worse" in (project.root / "summary.md").read_text().lower()


@pytest.mark.llama
def test_a_spreadsheet_compares_two_local_models(project, llama, replay):
    servers = {"http://127.0.0.1:8101": llama("135M"), "http://127.0.0.1:8102": llama("360M")}
    assert "F1" in follow("docs/guides/spreadsheet.md", project.root, servers)
    with (project.root / "answers.csv").open(encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == 2 * 20
    (candidate,) = json.loads(replay("report", "--format", "json").stdout)["candidates"]
    assert (candidate["cases"], candidate["cost_usd"]) == (20, None)
    assert "on these cases only" in candidate["sentence"]
    assert candidate["pass_rate"]["value"] > 0


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_the_workflow_passes_actionlint():
    ((_, _, workflow),) = BLOCK.findall((ROOT / "docs" / "ci.md").read_text())
    assert "GITHUB_STEP_SUMMARY" in yaml.safe_load(workflow)["jobs"]["replay"]["steps"][-1]["run"]
    subprocess.run(["actionlint", "-"], input=workflow, text=True, check=True)
