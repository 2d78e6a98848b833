"""The providers' own SDKs, with only the printed base-URL variables set."""

import gzip
import json
from pathlib import Path

import anthropic
import openai
import pytest
from google import genai

from relevo_proxy.dialects import read_reply
from support.processes import free_port
from support.recording import Provider, eventually, recording, stored

WIRE = Path(__file__).parents[2] / "fixtures" / "wire"
ASKED = {"model": "m", "messages": [{"role": "user", "content": "Hola"}]}
API_KEY = "sk-planted-0123456789"


def chat(stream):
    with openai.OpenAI(api_key=API_KEY, max_retries=0) as client:
        return seen(client.chat.completions.create(**ASKED, stream=stream), stream)


def responses(stream):
    with openai.OpenAI(api_key=API_KEY, max_retries=0) as client:
        return seen(client.responses.create(model="m", input="Hola", stream=stream), stream)


def messages(stream):
    with anthropic.Anthropic(api_key=API_KEY, max_retries=0) as client:
        return seen(client.messages.create(**ASKED, max_tokens=9, stream=stream), stream)


def gemini(stream):
    with genai.Client(api_key=API_KEY) as client:
        call = client.models.generate_content_stream if stream else client.models.generate_content
        return seen(call(model="m", contents="Hola"), stream)


def seen(result, stream):
    parts = result if stream else [result]
    return [part.model_dump(exclude={"sdk_http_response"}, warnings=False) for part in parts]


APPS = {"openai-chat": chat, "openai-responses": responses, "anthropic": messages, "gemini": gemini}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Provider() as provider:
        providers = {
            "up": provider.url,
            "openai": f"{provider.url}/v1",
            "dead": f"http://127.0.0.1:{free_port()}",
        }
        with recording(tmp_path_factory.mktemp("proxy"), providers) as proxy:
            yield proxy, provider


@pytest.fixture
def point_at(running, monkeypatch):
    def set_variables(base=None):
        for name, url in running[0].printed.items():
            path = "/v1" if name.startswith("OPENAI") else ""
            monkeypatch.setenv(name, base + path if base else url)

    running[1].reset()
    set_variables()
    return set_variables


@pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
@pytest.mark.parametrize("dialect", APPS)
def test_the_app_and_the_provider_see_what_they_would_without_it(
    running, point_at, dialect, stream
):
    proxy, provider = running
    body = gzip.compress((WIRE / f"{dialect}.reply.{'sse' if stream else 'json'}").read_bytes())
    kind = "text/event-stream" if stream else "application/json"
    headers = {"Content-Type": kind, "Content-Encoding": "gzip"}
    provider.script = lambda call: call.stream(body[:50], body[50:], headers=headers)
    before = len(stored(proxy.store))

    through = APPS[dialect](stream)
    point_at(provider.url)
    assert through and through == APPS[dialect](stream)
    proxied, direct = provider.seen
    del direct.headers["Connection"]
    assert (proxied.path, proxied.body) == (direct.path, direct.body)
    assert proxied.headers.items() == direct.headers.items()

    (record,) = eventually(lambda: stored(proxy.store)[before:])
    assert (record.request, record.response, record.ending) == (direct.body, body, "complete")
    assert read_reply(record).usage and API_KEY not in repr(record)


@pytest.mark.parametrize("dialect", APPS)
def test_a_broken_stream_raises(running, point_at, dialect):
    body = (WIRE / f"{dialect}.reply.sse").read_bytes().replace(b"\r\n", b"\n")
    first_event = body[: body.index(b"\n\n", body.index(b"data:")) + 2]
    running[1].script = lambda call: (call.stream(first_event, end=False), call.hang_up())
    with pytest.raises(Exception, match=r"incomplete chunked read|Connection error"):
        APPS[dialect](True)


@pytest.mark.parametrize("dialect", APPS)
def test_the_proxys_own_error_is_shown(running, point_at, dialect):
    point_at(f"{running[0].url}/dead")
    errors = (openai.InternalServerError, anthropic.InternalServerError, genai.errors.ServerError)
    with pytest.raises(errors, match="Relevo: Cannot reach dead"):
        APPS[dialect](False)


def test_the_proxys_own_error_is_retried(running, point_at):
    _, provider = running
    provider.script = lambda call: (
        (call.read(), call.hang_up()) if len(provider.seen) == 1 else call.reply()
    )
    with openai.OpenAI(api_key=API_KEY) as client:
        assert client.chat.completions.create(**ASKED).choices[0].message.content == "Buenas"
    assert [json.loads(call.body) for call in provider.seen] == [ASKED, ASKED]
