import json

from support.manual import follow
from support.provider import serve

LABELS = {"arrived": "delivery", "small": "sizes", "wanted": "returns"}
REPLIES = ("You can return it within 14 days.", "We are sorry. You can return it within 14 days.")


def answer(call):
    if "answer_1" in call.question:
        material = json.loads(call.question)
        good = [material[name] in REPLIES for name in ("answer_1", "answer_2")]
        verdict = "tie" if good[0] == good[1] else "1" if good[0] else "2"
        return json.dumps({"reasoning": "The window is 14 days.", "verdict": verdict})
    if call.system.startswith("Sort"):
        return next(label for cue, label in LABELS.items() if cue in call.question)
    if "luna" in call.model and "small" in call.question:
        return "You can return it within 30 days."
    return REPLIES["sol" in call.model]


def test_a_new_user_gets_from_the_base_url_to_a_plan(project, monkeypatch, replay):
    with serve(answer) as provider:
        (project.root / "replay.toml").write_text(
            provider.table("openai", key_env="OPENAI_API_KEY")
        )
        monkeypatch.setenv("OPENAI_API_KEY", "sk-openai-0123456789")
        printed = follow("docs/guides/first-plan.md", project.root)

    found = json.loads(replay("report", "--json").stdout)
    assert {site["site"]: site["choice"] for site in found["sites"]} == {
        "triage": "openai:gpt-6-luna",
        "reply": "openai:gpt-6.1-terra",
    }
    assert "per 1,000 calls" in " ".join(printed.split())
    assert "olmedo" not in json.dumps([call.body for call in provider.calls[300:]])
    assert "gpt-6.1-terra" in (project.root / "plan.html").read_text()
    assert list((project.evals / "hard" / "new").glob("reply-*.yaml"))
