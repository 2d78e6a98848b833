"""Taking the credentials out of an exchange, before it is sealed.

Headers and query parameters are kept by allow-list. In the body, the settings of MCP servers and
other remote tools are searched. Whatever was found is then blanked wherever else it appears, since
providers echo keys in their errors.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

import msgspec

from relevo_proxy.dialects import DecodeError, decompress
from relevo_proxy.dialects.bodies import parse_object
from relevo_proxy.records import Exchange

REMOVED = "[removed]"

_REQUEST_HEADERS = (
    "content-type",
    "content-encoding",
    "anthropic-version",
    "anthropic-beta",
    "api-revision",
    "openai-beta",
    "user-agent",
    "x-stainless-retry-count",
)
_RESPONSE_HEADERS = (
    "content-type",
    "content-encoding",
    "request-id",
    "x-request-id",
    "retry-after",
    "retry-after-ms",
    "x-should-retry",
)
_PARAMETERS = frozenset({"alt", "$alt", "api-version", "beta"})

# Not every key: an idempotency or cache key is often an order number that the prompt also holds.
_SECRET_NAME = re.compile(
    r"auth(orization)?$|(^|(api|access|subscription|virtual|private).?)key(_?string)?$|token$"
    r"|secret|password|cookie|credential|connection_?string",
    re.IGNORECASE,
)
# Keys under which a request configures something that the provider connects to.
_REMOTE_SETTINGS = frozenset(
    {
        "mcp_servers",
        "mcpServers",
        "data_sources",
        "auth_config",
        "authConfig",
        "api_auth",
        "apiAuth",
    }
)
# Gateways take the provider's key in the body.
_TOP_LEVEL_SECRETS = ("api_key", "aws_secret_access_key", "aws_session_token", "extra_headers")
# Most bodies hold none of these, and are never parsed.
_SIGNS = re.compile(
    rb'"(?:mcp|data_sources|api_|apiAuth|apiKey|auth_?[cC]onfig|aws_s|extra_headers)'
)
# A shorter "key" is a placeholder for a local server, and blanking it could damage ordinary text.
_SHORTEST_SECRET = 12
_URL = re.compile(
    r"(?P<scheme>\w+://)(?:(?P<user>[^/?#]*)@)?(?P<host>[^/?#]*)(?P<path>[^?#]*)(?P<rest>.*)",
    re.DOTALL,
)
_TOKEN_IN_PATH = re.compile(r"(?<=/)(?![a-z_.-]*(?:/|$))[^/]{16,}")
_MEDIA_TYPE = re.compile(r"(application|text)/")


def without_credentials(exchange: Exchange) -> Exchange:
    """`exchange` may hold any headers, by lower-case name, and any query."""
    headers = exchange.request_headers
    found = [value.rpartition(" ")[2] for name, value in headers.items() if _is_secret(name)]
    path, _, query = exchange.path.partition("?")
    if query:
        kept = []
        for parameter in query.split("&"):
            name, _, value = parameter.partition("=")
            if unquote(name) in _PARAMETERS:
                kept.append(parameter)
            elif _is_secret(name):
                found += (value, unquote(value))
        path = f"{path}?{'&'.join(kept)}" if kept else path

    request_headers = {name: headers[name] for name in _REQUEST_HEADERS if name in headers}
    headers = exchange.response_headers
    response_headers = {name: headers[name] for name in _RESPONSE_HEADERS if name in headers}
    request = _clean(exchange.request, request_headers, found, is_request=True)
    response = _clean(exchange.response, response_headers, found, is_request=False)
    return msgspec.structs.replace(
        exchange,
        path=path,
        request_headers=request_headers,
        request=request,
        response_headers=response_headers,
        response=response,
    )


def header_matters(name: str) -> bool:
    """Whether `without_credentials` would keep this header or learn a secret from it."""
    return name in _REQUEST_HEADERS or name in _RESPONSE_HEADERS or _is_secret(name)


@lru_cache(maxsize=1024)
def _is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def _clean(body: bytes, headers: dict[str, str], found: list[str], is_request: bool) -> bytes:
    """The body as it came, if it is clean. Otherwise it loses its secrets and its encoding."""
    if not (is_request or found):
        return body
    plain = body
    if encoding := headers.get("content-encoding"):
        try:
            plain = decompress(body, encoding)
        except DecodeError:
            # What cannot be inspected cannot be replayed either.
            return b""
    cleaned = plain
    if is_request and _SIGNS.search(plain):
        cleaned = _without_remote_secrets(plain, found)
    for secret in found:
        if len(secret) >= _SHORTEST_SECRET and not secret.isalpha():
            cleaned = cleaned.replace(secret.encode(), REMOVED.encode())
    if cleaned == plain:
        return body
    headers.pop("content-encoding", None)
    return cleaned


def _without_remote_secrets(body: bytes, found: list[str]) -> bytes:
    secrets: list[str] = []
    try:
        document = parse_object(body)
    except DecodeError:
        return b""
    for name in _TOP_LEVEL_SECRETS:
        secrets += _strings(document.pop(name, None))
    _scrub(document, secrets, remote=False)
    # Not all that was blanked is secret, and `application/json` may well appear in a prompt too.
    found += (text.rpartition(" ")[2] for text in secrets if not _MEDIA_TYPE.match(text))
    return msgspec.json.encode(document) if secrets else body


def _scrub(value: Any, secrets: list[str], remote: bool, in_tools: bool = False) -> None:
    if isinstance(value, list):
        for item in value:
            _scrub(item, secrets, remote, in_tools)
    elif isinstance(value, dict):
        remote = remote or value.get("type") in ("mcp", "mcp_server")
        for name, item in value.items():
            if remote and (name.lower().endswith("headers") or name == "env" or _is_secret(name)):
                secrets += _strings(item)
                value[name] = _blanked(item)
            elif in_tools and name in ("api_key", "apiKey") and isinstance(item, str):
                secrets.append(item)
                value[name] = REMOVED
            elif remote and isinstance(item, str) and (url := _URL.fullmatch(item)):
                value[name] = _bare_url(url, secrets)
            # A JSON Schema's `properties` only describe arguments.
            elif name != "properties":
                _scrub(
                    item, secrets, remote or name in _REMOTE_SETTINGS, in_tools or name == "tools"
                )


def _bare_url(url: re.Match[str], secrets: list[str]) -> str:
    """Some hosted servers put the secret in the URL's path, and others in its query."""
    secrets += filter(
        None, ((url["user"] or "").rpartition(":")[2], *_TOKEN_IN_PATH.findall(url["path"]))
    )
    secrets += (part.rpartition("=")[2] for part in url["rest"][1:].split("&") if part)
    return url["scheme"] + url["host"] + _TOKEN_IN_PATH.sub("removed", url["path"])


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _blanked(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _blanked(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_blanked(item) for item in value]
    return REMOVED if isinstance(value, str) else value
