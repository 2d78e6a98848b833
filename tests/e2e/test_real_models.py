"""The official SDKs, real chat models, and every step between them and a report."""

import json

import anthropic
import openai
import pytest

import relevo
from relevo.project import Project
from relevo.runs import load_run
from support.harvesting import tool_call, write
from support.processes import replay_record

KEY = "sk-planted-4f9d2c7b1a8e6035"
PLANTED = ("Olmedo", "okafor", "612 480 931", "4821377", KEY)
QUESTIONS = (
    "Hola, soy Marta Olmedo. ¿Dónde está mi pedido 4821377? Mi móvil es 612 480 931.",
    f"My e-mail is dave.okafor@mailbox.net and my API key {KEY} stopped working. Why?",
)


@pytest.mark.llama
@pytest.mark.models
def test_from_the_sdks_to_a_verdict(project, llama, replay):
    small, large = llama("135M"), llama("360M")
    (project.root / "replay.toml").write_text(
        f'[providers.small]\nurl = "{small}/v1"\n'
        f'[providers.chat]\nurl = "{large}/v1"\n'
        f'[providers.messages]\nurl = "{large}"\ndialect = "anthropic"\n'
    )
    with replay_record() as (proxy, url):
        chat = openai.OpenAI(base_url=f"{url}/small/v1", api_key=KEY).chat.completions
        messages = anthropic.Anthropic(base_url=f"{url}/small", api_key=KEY).messages
        plain, streamed = (
            {
                "model": "smol-135M",
                "max_tokens": 24,
                "messages": [{"role": "user", "content": text}],
            }
            for text in QUESTIONS
        )
        assert chat.create(**plain).choices[0].message.content
        assert len(list(chat.create(**streamed, stream=True))) > 2
        assert messages.create(**plain).content[0].text
        with messages.stream(**streamed) as stream:
            assert stream.get_final_text()

    steps = [replay("traffic"), replay("harvest", "--all"), replay("accept")]
    against = ("--against", "chat:smol-360M", "--against", "messages:smol-360M")
    steps.append(replay(*against, "--json", status=None))
    assert steps[-1].returncode in (0, 1), steps[-1].stderr
    report = json.loads(steps[-1].stdout)
    assert report["baseline"]["model"] == "small:smol-135M"
    for model in (report["baseline"], *report["candidates"]):
        assert model["cases"] == 4
        assert model["tokens"]["output"] > 0
        assert model["cost_usd"] is None

    files = project.root.rglob("*")
    everything = b"".join(path.read_bytes() for path in files if path.is_file())
    everything += "".join([proxy.log, *(step.stdout + step.stderr for step in steps)]).encode()
    assert [value for value in PLANTED if value.lower().encode() in everything.lower()] == []


@pytest.mark.llama
@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "anthropic"])
def test_a_real_model_completes_turns(project, llama, dialect):
    url = llama("360M", tools=True) + ("" if dialect == "anthropic" else "/v1")
    (project.root / "replay.toml").write_text(
        f'[providers.local]\nurl = "{url}"\ndialect = "{dialect}"\n'
    )
    schema = {"type": "object", "properties": {"city": {"enum": ["Madrid", "Paris"]}}}
    suite = {
        "baseline": "local:smol-360M",
        "tools": [{"name": "get_weather", "parameters": schema | {"required": ["city"]}}],
        "parameters": {"temperature": 0, "max_tokens": 40},
        "max_steps": 4,
    }
    write(project, "suite.yaml", json.dumps(suite))
    calls = [{"tool": "get_weather", "result": "Sunny, 31 degrees"}]
    # A model this small calls a tool only after it has seen that done.
    example = [
        {"role": "user", "content": "What is the weather in Paris?"},
        {"role": "assistant", **tool_call("get_weather", city="Paris")},
        {"role": "tool", "tool_call_id": "call_1", "content": "Rainy, 9 degrees"},
        {"role": "assistant", "content": "It is rainy, 9 degrees."},
    ]
    question = {"role": "user", "content": "What is the weather in Madrid?"}
    case = {"input": [*example, question], "turn": {"calls": calls}}
    write(project, "cases/weather.yaml", json.dumps(case))

    relevo.replay(parameters={"seed": 1})

    for trial in load_run(Project.find()).trials:
        assert trial.route[0].calls[0].result == "Sunny, 31 degrees"
        assert trial.answer.text
        assert len(trial.route) > 1
