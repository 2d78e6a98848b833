import http.client
import json
import socket
import ssl
import subprocess
import sys
from importlib.util import find_spec

import psutil
import pytest
import trustme

from support.recording import ANSWER, ASK, CHAT, Provider, eventually, recording


@pytest.fixture(scope="module")
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture(scope="module")
def proxy(provider, tmp_path_factory):
    providers = {"up": provider.url, "openai": f"{provider.url}/v1/"}
    with recording(tmp_path_factory.mktemp("proxy"), providers) as proxy:
        yield proxy


def test_it_needs_no_configuration_and_prints_what_to_paste(project):
    """No call is made, since these are the real providers."""

    command = [sys.executable, "-m", "relevo", "record", "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as run:
        try:
            lines = [run.stdout.readline().strip() for _ in range(3)]
            (bound,) = psutil.Process(run.pid).net_connections()
        finally:
            run.kill()
    origin = f"http://127.0.0.1:{bound.laddr.port}"
    assert bound.laddr.ip == "127.0.0.1"
    assert lines == [
        f"export OPENAI_BASE_URL={origin}/openai/v1",
        f"export ANTHROPIC_BASE_URL={origin}/anthropic",
        f"export GOOGLE_GEMINI_BASE_URL={origin}/gemini",
    ]


def test_a_built_in_provider_can_be_pointed_elsewhere(proxy, provider):
    assert proxy.printed["OPENAI_BASE_URL"] == f"{proxy.url}/openai/v1"
    assert proxy.call(provider="openai").body == ANSWER and provider.seen[-1].path == CHAT


def test_only_configured_providers_are_reached(proxy, provider):
    with Provider() as stranger:
        host = stranger.url.removeprefix("http://")
        for target in (CHAT, f"/{host}{CHAT}", f"//{host}{CHAT}", f"{stranger.url}{CHAT}", "/"):
            response = proxy.own(target, ASK)
            message = json.loads(response.body)["error"]["message"]
            assert response.status == 404 and "/openai" in message and "replay.toml" in message
        assert proxy.own(f"/up/@{host}{CHAT}", ASK, {"Host": host}).body == ANSWER
        assert stranger.seen == []


def test_a_malformed_request_is_refused_and_not_quoted(proxy):
    with socket.create_connection(("127.0.0.1", proxy.port)) as client:
        client.sendall(b"POST /up?key=AIza-secret bad HTTP/1.1\r\n\r\n")
        assert b" 400 " in client.recv(100)
    proxy.own("/nowhere?key=AIza-secret")
    eventually(lambda: "unknown provider" in proxy.log)
    assert "AIza" not in proxy.log


def test_http_1_0_and_pipelined_clients_are_served(proxy, provider):
    provider.script = lambda call: call.stream(b"<", call.path.encode(), b">")
    old = b"GET /up/b HTTP/1.0\r\n\r\n"
    with socket.create_connection(("127.0.0.1", proxy.port)) as client:
        client.sendall(b"GET /up/a HTTP/1.1\r\nHost: x\r\n\r\n" + old)
        received = client.makefile("rb").read()
    provider.reset()
    first, second = received.split(b"0\r\n\r\nHTTP/1.1 200")
    assert b"/a" in first and second.endswith(b"Connection: close\r\n\r\n</b>")


@pytest.mark.parametrize(
    ("body", "headers", "status", "said"),
    [
        ('{"id": "x"}', {}, 400, "`ok`"),
        ('{"id": "x", "ok": "no"}', {}, 400, "$.ok"),
        ('{"id": "x", "ok": true, "notes": ""}', {}, 400, "notes"),
        ("ok=1", {}, 400, "Feedback is {"),
        ('{"id": "x", "ok": true, "expected": %s}' % ("[" * 99_999), {}, 400, "Feedback is {"),
        (json.dumps({"id": "x", "ok": True, "note": "n" * 2**20}), {}, 413, "1 MB"),
        ('{"id": "x", "ok": true}', {"Origin": "https://page.example"}, 403, "browsers"),
    ],
    ids=["missing", "type", "unknown", "form", "deep", "large", "browser"],
)
def test_bad_feedback_is_explained(proxy, body, headers, status, said):
    response = proxy.own("/_relevo/feedback", body, headers)
    assert response.status == status and said in json.loads(response.body)["error"]["message"]


def test_a_busy_port_gives_the_fix(replay, project, proxy):
    said = replay("record", "--port", proxy.port, status=2).stderr
    assert f"Port {proxy.port}" in said and "--port" in said and len(said.splitlines()) == 1


def test_another_address_needs_a_token_or_an_opt_out(replay, project, monkeypatch):
    said = replay("record", "--host", "0.0.0.0", status=2).stderr
    assert "RELEVO_TOKEN" in said and "--no-token" in said
    monkeypatch.setenv("RELEVO_TOKEN", "short")
    assert "at least 16" in replay("record", "--host", "0.0.0.0", status=2).stderr


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("sample = 10", "sample`"),
        ("keep_days = 0", "keep_days`"),
        ('ca_file = "missing.pem"', "record.ca_file"),
        ('tls_cert = "missing.pem"', "record.tls_cert"),
    ],
)
def test_a_bad_setting_is_named(replay, project, line, said):
    (project.root / "replay.toml").write_text(f"[record]\n{line}")
    assert said in replay("record", "--port", 0, status=2).stderr


@pytest.mark.skipif(bool(find_spec("mitmproxy")), reason="mitmproxy is installed")
def test_intercept_without_mitmproxy_says_how_to_get_it(replay, project):
    assert "[intercept]" in replay("record", "--port", 0, "--intercept", status=2).stderr


def test_the_listener_can_speak_tls(provider, tmp_path):
    authority, trust = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trust)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "a.pem"
    )
    with recording(tmp_path, {"up": provider.url}, record='tls_cert = "a.pem"') as proxy:
        connection = http.client.HTTPSConnection("127.0.0.1", proxy.port, context=trust)
        connection.request("POST", f"/up{CHAT}", ASK)
        response = connection.getresponse()
        assert response.read() == proxy.recorded(response).response == ANSWER
        assert proxy.printed["OPENAI_BASE_URL"].startswith("https://")
