import json
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from relevo.demo.shop import tickets
from relevo.project import Project
from support.processes import listening, serving

pytestmark = pytest.mark.usefixtures("fixed_key")


def personal_values():
    for ticket in tickets():
        yield from ticket.customer.values()
        yield from (order["order_id"] for order in ticket.orders)
    yield from ("612 480 931", "7700 900418", "50318742P", "0418 4502", "Birchwood Avenue")


def check_demo(done, replay, monkeypatch):
    monkeypatch.chdir("relevo-demo")
    report = json.loads(replay("report", "--format", "json", status=None).stdout)
    (candidate,) = report["candidates"]
    changes = {group["name"]: group["delta"]["value"] for group in candidate["categories"]}
    assert (candidate["cases"], candidate["verdict"]) == (40, "worse")
    assert abs(candidate["delta"]["pass_rate"]["value"]) < 0.05
    assert (changes["returns"], changes["order_status"]) == (-1, pytest.approx(0.8))
    assert "returns" in done.stdout
    assert "acts wrongly in 9 of 18 conversations" in " ".join(done.stdout.split())
    plan = done.stdout[done.stdout.index("PLAN: Switch 2 of 3 call sites") :]
    assert "→ tiny" in plan
    assert "→ small" in plan
    assert "keep: none is safe" in plan
    assert "Give your app:\nexport " in done.stderr
    # The suite's own check is only a constraint. What the shop then writes settles the cases.
    assert "Nothing of substance is tested yet in 40 of 40" in done.stderr
    assert candidate["evidence"]["content_share"] >= 0.8

    # Hashes and measured times hold every short run of digits sooner or later.
    requests = json.dumps(
        [json.loads(line)["messages"] for line in replay("export").stdout.splitlines()],
        ensure_ascii=False,
    )
    files = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
    for value in personal_values():
        assert value not in requests
        assert value.isdigit() or value.encode() not in files + done.stderr.encode()


def test_the_quick_demo_downloads_nothing_and_can_be_explored(tmp_path, replay, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "models"))
    done = replay("demo", "--quick")
    assert "downloads nothing" in done.stderr
    assert not (tmp_path / "models").exists()
    check_demo(done, replay, monkeypatch)

    port = urlsplit(Project.find().config.providers["stand-in"].url).port
    (prompt,) = Path("evals/support/prompts").iterdir()
    prompt.write_text(prompt.read_text().replace("21 days", "7 days"))
    with serving([sys.executable, "-m", "relevo", "demo", "--serve"], lambda: listening(port)):
        against = ("--against", "stand-in-b:cheaper", "--category", "size_change", "--json")
        report = json.loads(replay(*against).stdout)
    # The stand-ins answer from the request, so an edited policy shows in their answers.
    assert report["baseline"]["pass_rate"]["value"] == 0


@pytest.mark.models
def test_the_full_demo(tmp_path, replay, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = replay("demo")
    assert "cosine" in done.stdout
    check_demo(done, replay, monkeypatch)


def test_downloads_are_named_first_and_a_failed_one_leaves_nothing(tmp_path, replay, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "models"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    notice, _, error = replay("demo", status=2).stderr.partition("Error")
    assert " GB) from huggingface.co" in notice
    assert "--quick" in error
    assert not Path("relevo-demo").exists()


def test_a_folder_in_use_is_left_alone(project, replay):
    assert "not empty" in replay("demo", ".", "--quick", status=2).stderr
