"""boto3, AnthropicBedrock and Ollama's SDK as the app, and what becomes of their calls."""

import copy
import json
import re
from contextlib import closing
from functools import partial
from pathlib import Path

import anthropic
import boto3
import ollama
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError

from relevo_proxy.dialects import read_reply, read_request
from support import bedrock
from support.recording import KEY, Provider, eventually, recording, stored
from support.wire import sample, sample_request

CLAUDE = "eu.anthropic.claude-haiku-4-5-20251001-v1:0"
NOVA = "eu.amazon.nova-2-lite-v1:0"
PROFILE = "arn:aws:bedrock:eu-west-3:123456789012:application-inference-profile/a1"
CREDENTIALS = (bedrock.ACCESS_KEY, bedrock.SECRET_KEY, bedrock.SESSION_TOKEN, bedrock.API_KEY)
MANUAL = Path(__file__).parents[2] / "docs" / "recording.md"
ASKED = {"max_tokens": 300, "messages": [{"role": "user", "content": "Hola"}]}


def serve(call):
    if call.path != "/api/chat":
        bedrock.serve_bedrock(call) if "/model/" in call.path else call.reply(b'{"response": ""}')
    elif json.loads(call.read())["stream"]:
        lines = sample("ollama", "reply.ndjson").splitlines(keepends=True)
        call.stream(*lines, headers={"Content-Type": "application/x-ndjson"})
    else:
        call.reply(sample("ollama", "reply.json"))


@pytest.fixture(scope="module")
def mock():
    with Provider() as provider:
        yield provider


@pytest.fixture(scope="module")
def running(mock, tmp_path_factory):
    # The other providers are elsewhere, so that the `Host` header names just one.
    with Provider() as other:
        providers = {"up": other.url, "bedrock": mock.url, "ollama": mock.url}
        with recording(tmp_path_factory.mktemp("proxy"), providers) as proxy:
            yield proxy


@pytest.fixture
def proxy(running, mock, monkeypatch, tmp_path):
    mock.reset()
    mock.script = serve
    for name, value in bedrock.aws_environment(tmp_path).items():
        monkeypatch.setenv(name, value)
    return running


def documented_line(start, proxy, mock):
    (line,) = re.findall(rf"^{re.escape(start)}.*$", MANUAL.read_text(), re.MULTILINE)
    host = mock.url.removeprefix("http://")
    line = line.replace("bedrock-runtime.us-east-1.amazonaws.com", host)
    return line.replace("http://127.0.0.1:8787", proxy.url)


def boto_client(url):
    config = Config(retries={"total_max_attempts": 1}, proxies={})
    return boto3.Session().client("bedrock-runtime", endpoint_url=url, config=config)


def redirected_boto_client(proxy, mock):
    # botocore sends an API key only to an endpoint that is configured with HTTPS.
    client = boto_client(mock.url.replace("http:", "https:"))
    exec(documented_line("client.meta.events", proxy, mock), {"client": client})
    return client


def call_bedrock(client, action, model):
    """Make one call, and return all that the app learns from its body."""
    if action.startswith("converse"):
        result = getattr(client, action)(modelId=model, **sample_request("bedrock-converse").body)
        return list(result["stream"]) if "stream" in result else result["output"]
    body = json.dumps({"anthropic_version": "bedrock-2023-05-31", **ASKED})
    answer = getattr(client, action)(modelId=model, body=body)["body"]
    return list(answer) if action.endswith("stream") else answer.read()


def new_record(proxy, before):
    (record,) = eventually(lambda: stored(proxy.store)[before:])
    assert not any(secret in repr(record) for secret in CREDENTIALS)
    return record


@pytest.mark.parametrize(
    ("model", "signed"),
    [(CLAUDE, True), (PROFILE, True), (CLAUDE, False)],
    ids=["id", "ARN", "key"],
)
@pytest.mark.parametrize(
    "action", ["converse", "converse_stream", "invoke_model", "invoke_model_with_response_stream"]
)
def test_boto3_is_recorded(proxy, mock, monkeypatch, action, model, signed):
    before = len(stored(proxy.store))
    with monkeypatch.context() as patch:
        if not signed:
            patch.setenv("AWS_BEARER_TOKEN_BEDROCK", bedrock.API_KEY)
        with closing(redirected_boto_client(proxy, mock)) as client:
            through = call_bedrock(client, action, model)
    with closing(boto_client(mock.url)) as direct:
        assert through == call_bedrock(direct, action, model)
    assert mock.seen[0].headers["Authorization"].startswith("AWS4" if signed else "Bearer")
    record = new_record(proxy, before)
    wire = read_request(record)
    assert (record.provider, wire.model, wire.stream) == ("bedrock", model, "stream" in action)
    assert (record.request, record.ending) == (mock.seen[1].body, "complete")
    assert read_reply(record).usage.tokens.output == 30


@pytest.mark.parametrize("stream", [False, True])
def test_anthropics_bedrock_client_is_recorded(proxy, mock, stream):
    before = len(stored(proxy.store))
    names = {"AnthropicBedrock": anthropic.AnthropicBedrock}
    exec(documented_line("client = AnthropicBedrock", proxy, mock), names)
    with names["client"] as client:
        site = {"x-relevo-site": "orders"}
        answer = client.messages.create(model=CLAUDE, **ASKED, stream=stream, extra_headers=site)
        assert "Un momento" in str(list(answer))
    record = new_record(proxy, before)
    assert (record.provider, record.site, record.status) == ("bedrock", "orders", 200)
    assert read_reply(record).text == "Un momento, señora."


def test_the_proxys_token_never_reaches_aws(proxy, mock, tmp_path):
    token = "made-up-token-0123456789"
    with recording(tmp_path, {"up": mock.url}, env={"RELEVO_TOKEN": token}) as guarded:
        names = {"AnthropicBedrock": anthropic.AnthropicBedrock}
        exec(documented_line("client = AnthropicBedrock", guarded, mock), names)
        with names["client"] as client:
            ask = partial(client.messages.create, model=CLAUDE, **ASKED)
            with pytest.raises(anthropic.AuthenticationError, match="Proxy-Authorization"):
                ask(extra_headers={"x-relevo-token": token})
            with pytest.raises(anthropic.AuthenticationError, match="needs its token"):
                ask(extra_headers={"Proxy-Authorization": f"Bearer {token[1:]}"})
            assert ask(extra_headers={"Proxy-Authorization": f"Bearer {token}"}).content
    (call,) = mock.seen
    assert token not in str(call.headers.items())


def test_anthropics_bedrock_client_with_an_api_key_needs_only_a_variable(proxy, monkeypatch):
    before = len(stored(proxy.store))
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", bedrock.API_KEY)
    monkeypatch.setenv("ANTHROPIC_BEDROCK_BASE_URL", f"{proxy.url}/bedrock")
    with anthropic.AnthropicBedrock() as client:
        client.messages.create(model=CLAUDE, **ASKED)
    assert new_record(proxy, before).status == 200


def test_a_call_signed_for_the_proxy_is_explained_and_its_echo_not_stored(proxy):
    before = len(stored(proxy.store))
    with (
        closing(boto_client(f"{proxy.url}/bedrock")) as client,
        pytest.raises(ClientError) as error,
    ):
        call_bedrock(client, "converse", CLAUDE)
    assert bedrock.SESSION_TOKEN in str(error.value)
    assert b"[removed]" in new_record(proxy, before).response
    eventually(lambda: "the app must sign for" in proxy.log)


def test_boto3_shows_the_proxys_own_error(proxy, mock):
    mock.script = lambda call: (call.read(), call.hang_up())
    before = len(stored(proxy.store))
    with (
        closing(redirected_boto_client(proxy, mock)) as client,
        pytest.raises(ClientError) as error,
    ):
        call_bedrock(client, "invoke_model", CLAUDE)
    assert "Relevo: bedrock" in str(error.value)
    assert new_record(proxy, before).ending == "upstream_broke"


@pytest.mark.parametrize("stream", [False, True])
def test_ollamas_client_is_recorded(proxy, mock, monkeypatch, stream):
    before = len(stored(proxy.store))
    monkeypatch.setenv("OLLAMA_HOST", proxy.printed["OLLAMA_HOST"])
    asked = sample_request("ollama").body | {"stream": stream}
    with ollama.Client() as client, ollama.Client(mock.url) as direct:
        assert list(client.chat(**asked)) == list(direct.chat(**asked))
    record = new_record(proxy, before)
    assert (record.request, read_request(record).stream) == (mock.seen[1].body, stream)
    assert read_reply(record).text == "Un momento, señora."


def test_traffic_names_what_was_relayed_and_not_recorded(mock, tmp_path, monkeypatch, replay):
    mock.script = lambda call: call.reply(b"{}")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RELEVO_KEY", KEY.export())
    with recording(tmp_path, {"up": mock.url}) as proxy:
        proxy.call("/api/generate?user=ana")
        proxy.call("/v1/threads/ana.ruiz/runs")
        proxy.call(f"/model/{PROFILE.replace('/', '%2F')}/invoke", b'{"inputText": "Hola"}')
        proxy.stop()
    said = replay("traffic", status=2).stderr
    for outline in ("/up/api/generate", "/up/v1/threads/*/runs", "/up/model/*/invoke"):
        assert outline in said and outline in proxy.log
    assert "point your app" not in said
    assert "ana" not in (proxy.store / "unrecorded.txt").read_text()


@pytest.mark.parametrize("signed", [True, False], ids=["SigV4", "API key"])
def test_recorded_calls_become_anonymous_cases_that_replay(
    proxy, mock, tmp_path, monkeypatch, replay, signed
):
    text = "Soy ana.ruiz@correo.es. ¿Dónde está mi pedido?"
    schema = {"type": "object", "properties": {"email": {"type": "string"}}, "required": ["email"]}
    structure = {"jsonSchema": {"name": "order", "schema": json.dumps(schema)}}
    converse = sample_request("bedrock-converse").body | {
        "messages": [{"role": "user", "content": [{"text": text}]}],
        "outputConfig": {"textFormat": {"type": "json_schema", "structure": structure}},
        "guardrailConfig": {"guardrailIdentifier": "g7x2k9q4m1zp", "guardrailVersion": "1"},
        "requestMetadata": {"customer": "ana.ruiz@correo.es"},
    }
    messages = [{"role": "user", "content": f"{text} Gracias."}]
    with recording(tmp_path, {"up": mock.url, "ollama": mock.url}) as own:
        with closing(redirected_boto_client(own, mock)) as client:
            list(client.converse_stream(modelId=CLAUDE, **converse)["stream"])
            call_bedrock(client, "invoke_model_with_response_stream", CLAUDE)
        with ollama.Client(own.printed["OLLAMA_HOST"]) as client:
            list(client.chat("qwen3:8b", messages, stream=True))
        own.stop()
    (tmp_path / "replay.toml").write_text(
        f'[providers.bedrock]\nurl = "{mock.url}"\ndialect = "bedrock-converse"\n'
        f'[providers.ollama]\nurl = "{mock.url}"\ndialect = "ollama"\n'
        f'[prices."bedrock:{PROFILE}"]\ninput = 1\noutput = 5\n'
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RELEVO_KEY", KEY.export())
    if not signed:
        monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", bedrock.API_KEY)
    replay("harvest", "--all", "--steps", "--rules-only")
    replay("accept")
    seen = []  # The mock reuses one object for all the requests of a connection.
    mock.script = lambda call: (call.read(), seen.append(copy.copy(call)), serve(call))
    models = (NOVA, f"bedrock:{PROFILE}", "ollama:gemma3:1b")
    against = [word for model in models for word in ("--against", model)]
    done = replay(*against, "--no-judge", "--budget", "20", "--json", status=None)

    assert len(json.loads(done.stdout)["candidates"]) == 3, done.stderr
    on_bedrock = [call for call in seen if "/model/" in call.path]
    assert all(map(bedrock.is_authorized, on_bedrock))
    assert sum(NOVA in call.path for call in seen) == 3
    assert sum("application-inference" in call.path for call in seen) == 3
    assert sum(b"gemma3:1b" in call.body for call in seen) == 3
    assert not any(b"ana.ruiz" in call.body for call in seen)
    (again,) = [
        json.loads(call.body) for call in seen if call.path.endswith(f"{CLAUDE}/converse-stream")
    ]
    assert all(again[name] == converse[name] for name in ("toolConfig", "guardrailConfig"))
    sent_schema = again["outputConfig"]["textFormat"]["structure"]["jsonSchema"]["schema"]
    assert json.loads(sent_schema) == schema
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert not any(secret.encode() in written for secret in CREDENTIALS)
