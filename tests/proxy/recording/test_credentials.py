import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relevo_proxy.recording.credentials import without_credentials
from support.recording import CHAT, exchange

SECRET = "s3cr3t-0123456789abcdef"
PROMPT = [{"role": "user", "content": "Answer as application/json"}]
BEARER = {"Authorization": f"Bearer {SECRET}", "Accept": "application/json"}


def cleaned(body, **fields):
    return without_credentials(exchange(request=json.dumps(body).encode(), **fields))


@pytest.mark.parametrize(
    "name", ["authorization", "x-api-key", "api-key", "x-goog-api-key", "cookie", "helicone-auth"]
)
def test_a_header_is_dropped_and_its_echo_blanked(name):
    record = without_credentials(
        exchange(
            request_headers={name: f"Bearer {SECRET}", "anthropic-version": "2023-06-01"},
            response_headers={"set-cookie": "a=1", "openai-organization": "acme"},
            response=f"Incorrect key: {SECRET}.".encode(),
        )
    )
    assert record.request_headers == {"anthropic-version": "2023-06-01"}
    assert (record.response_headers, record.response) == ({}, b"Incorrect key: [removed].")


def test_only_harmless_query_parameters_stay():
    path = f"{CHAT}?key={SECRET}&alt=sse&sig=1&api-version=2&access_token=x"
    assert without_credentials(exchange(path=path)).path == f"{CHAT}?alt=sse&api-version=2"


@pytest.mark.parametrize(
    "settings",
    [
        {"tools": [{"type": "mcp", "authorization": SECRET}]},
        {"tools": [{"type": "mcp", "headers": BEARER}]},
        {"tools": [{"type": "mcp", "server_url": f"https://mcp.example/s/{SECRET}/mcp"}]},
        {"tools": [{"type": "mcp", "server_url": f"https://mcp.example/sse?a=1&k={SECRET}"}]},
        {"tools": [{"type": "mcp_server", "url": f"https://me:{SECRET}@mcp.example"}]},
        {"mcp_servers": [{"type": "url", "name": "shop", "authorization_token": SECRET}]},
        {"tools": [{"mcpServers": [{"streamableHttpTransport": {"headers": BEARER}}]}]},
        {"tools": [{"retrieval": {"authConfig": {"apiKeyConfig": {"apiKeyString": SECRET}}}}]},
        {"tools": [{"parallelAiSearch": {"apiKey": SECRET}}]},
        {"data_sources": [{"parameters": {"authentication": {"type": "api_key", "key": SECRET}}}]},
        {"api_key": SECRET},
    ],
)
def test_secrets_of_remote_tools_go_and_the_prompt_stays(settings):
    record = cleaned({"messages": PROMPT, **settings}, response=json.dumps(settings).encode())
    assert SECRET not in repr(record)
    assert json.loads(record.request)["messages"] == PROMPT


def test_a_compressed_request_is_searched_too():
    body = gzip.compress(json.dumps({"mcp_servers": [{"authorization_token": SECRET}]}).encode())
    record = without_credentials(
        exchange(request=body, request_headers={"content-encoding": "gzip"})
    )
    assert json.loads(record.request) == {"mcp_servers": [{"authorization_token": "[removed]"}]}
    assert record.request_headers == {}


def test_a_request_that_cannot_be_searched_is_not_kept():
    cut = f'{{"mcp_servers": [{{"authorization_token": "{SECRET}'.encode()
    assert without_credentials(exchange(request=cut)).request == b""
    bomb = gzip.compress(bytes(130 * 2**20), 1)
    headers = {"content-encoding": "gzip"}
    assert without_credentials(exchange(request=bomb, request_headers=headers)).request == b""


def test_look_alikes_stay_byte_for_byte():
    schema = {"properties": {"api_key": {"type": "string", "description": "Its key"}}}
    server = {"type": "mcp", "server_url": "https://mcp.example/weather-forecast-server/mcp"}
    body = {
        "messages": [{"content": "lm-studio order-48213-refund"}],
        "tools": [{"parameters": schema}, server],
    }
    headers = {"authorization": "Bearer lm-studio", "idempotency-key": "order-48213-refund"}
    record = cleaned(body, request_headers=headers)
    assert record.request == json.dumps(body).encode()


names = st.sampled_from(["type", "headers", "mcp_servers", "tools", "url", "api_key", "env"])
leaves = st.none() | st.integers(0, 9) | st.sampled_from(["mcp", "", "a://", "http://@/?&="])


@given(st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(names, inner)))
def test_any_json_is_taken_and_cleaning_again_changes_nothing(body):
    once = cleaned(body)
    assert without_credentials(once) == once
