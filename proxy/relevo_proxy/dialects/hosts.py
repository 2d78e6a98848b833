"""The cloud platforms that serve other companies' dialects under their own URLs and headers."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from urllib.parse import quote

from msgspec import Struct

from relevo_proxy.dialects import google, openai
from relevo_proxy.dialects.draft import BodyEditor
from relevo_proxy.providers import DialectName


class Host(Struct, frozen=True, kw_only=True):
    """What a platform changes. Whatever it leaves out is done as the dialect says."""

    url: re.Pattern[str]
    """Recognizes the platform by a provider's base URL."""
    key_headers: Mapping[DialectName, str | None] = {}
    """The header for the key, by dialect. None is `Authorization: Bearer`."""
    endpoints: Mapping[DialectName, Callable[[str, str, bool], str]] = {}
    """Replaces `Dialect.endpoint`."""
    adapters: Mapping[DialectName, Callable[[BodyEditor, dict[str, str]], None]] = {}
    """Replaces `Dialect.set_headers`, and may edit the body too."""
    dialects_for: Callable[[str], tuple[DialectName, ...]] = lambda model: ()
    """Returns the dialects of a model, where they depend on the model. The first is the default."""


def _azure_endpoint(action: str, base: str, model: str, stream: bool) -> str:
    """Complete the bare host that Azure's SDK is given.

    With `?api-version=`, the model names a deployment.
    """
    url, mark, query = base.partition("?")
    url = url.rstrip("/")
    if url.count("/") == 2 and "api-version=" in query:
        deployment = "" if action == "responses" else f"/deployments/{quote(model, safe='')}"
        url += f"/openai{deployment}"
    elif url.count("/") == 2:
        url += "/openai/v1"
    return openai.endpoint(f"{url}{mark}{query}", action)


def _vertex_gemini_endpoint(base: str, model: str, stream: bool) -> str:
    return google.model_endpoint(f"{google.versioned(base)}/publishers/google", model, stream)


def _vertex_claude_endpoint(base: str, model: str, stream: bool) -> str:
    action = "streamRawPredict" if stream else "rawPredict"
    return f"{base.rstrip('/')}/publishers/anthropic/models/{quote(model, safe='@')}:{action}"


def _adapt_vertex_claude(draft: BodyEditor, headers: dict[str, str]) -> None:
    """Move the API version into the body. The model is in the URL."""
    headers.pop("anthropic-version", None)
    draft.drop("model")
    draft.set("anthropic_version", "vertex-2023-10-16")


AZURE = Host(
    url=re.compile(r"^https://[^/?]+\.azure\.(com|us|cn)([:/?]|$)|[?&]api-version="),
    key_headers={"openai-chat": "api-key", "openai-responses": "api-key"},
    endpoints={
        "openai-chat": partial(_azure_endpoint, "chat/completions"),
        "openai-responses": partial(_azure_endpoint, "responses"),
    },
)
VERTEX = Host(
    url=re.compile(r"/projects/.*/locations/"),
    key_headers={"gemini": None, "gemini-interactions": None, "anthropic": None},
    endpoints={"gemini": _vertex_gemini_endpoint, "anthropic": _vertex_claude_endpoint},
    adapters={"anthropic": _adapt_vertex_claude},
)
HOSTS = (VERTEX, AZURE)
_ANY_OTHER = Host(url=re.compile(""))


@lru_cache(maxsize=64)
def host_of(url: str) -> Host:
    return next((host for host in HOSTS if host.url.search(url)), _ANY_OTHER)
