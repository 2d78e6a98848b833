"""What to tell the user when a provider says no, without repeating a key or a customer's words."""

import re

from relevo.client.requests import ModelRequest
from relevo.client.targets import Target
from relevo.client.transport import Attempt, Proxy
from relevo.wording import one_line
from relevo_proxy.dialects.adapting import neutral_name

_WORD = re.compile(r"\w+")
_SECRET = re.compile(r"\S*(?:@|\*{3}|\b(?:sk|org|proj|gsk|xai)[-_]|AIza|\d{7})\S*")
_QUOTED = re.compile(r"""(['"`])(.{3,}?)\1""")
_ECHO_WORDS = 3


def providers_words(message: str, ask: ModelRequest, key: str | None) -> str:
    """A provider's message, less all that it echoes of the request's texts and of the key."""
    text = _SECRET.sub("…", one_line(message.replace(key, "…") if key else message)[:600])
    sent = _plain(" ".join(_texts({**ask.wire.body, "model": ""})))
    text = _QUOTED.sub(lambda m: "…" if _plain(m[2]) and _plain(m[2]) in sent else m[0], text)
    words = list(_WORD.finditer(text))
    hidden = list(text)
    for first, last in zip(words, words[_ECHO_WORDS - 1 :], strict=False):
        if _plain(text[first.start() : last.end()]) in sent:
            hidden[first.start() : last.end()] = "…" * (last.end() - first.start())
    return re.sub("…+", "…", "".join(hidden))[:240].rstrip(". ")


def _plain(text: str) -> str:
    return " ".join(_WORD.findall(text)).lower()


def _texts(value: object) -> list[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in _texts(item)]
    return [value] if isinstance(value, str) else []


def outage(attempt: Attempt) -> str:
    if attempt.broke:
        return attempt.detail
    return "the answer broke off" if attempt.status == 200 else f"HTTP {attempt.status}"


def unreachable(target: Target, attempt: Attempt, proxy: Proxy | None) -> str:
    if attempt.blame == "certificate":
        return (
            f"The certificate of {target.host} is not trusted: {attempt.detail}. If it is from "
            "your own authority, name that one's PEM file in SSL_CERT_FILE, or as ca_file under "
            "[record] in replay.toml."
        )
    if attempt.blame == "proxy" and proxy:
        return (
            f"{target.name} could not be reached through the proxy {proxy.url}: {attempt.detail}. "
            "Correct HTTPS_PROXY, or unset it if it is left over from `replay record --intercept`."
        )
    fix = "Start the server" if target.local else "Check the connection"
    return (
        f"{target.name} could not be reached at {target.host}: {attempt.detail}. {fix}, or correct "
        f"the url under [providers.{target.provider_name}] in replay.toml."
    )


def bad_key(target: Target, status: int) -> str:
    variable = target.provider.key_env
    if variable is None:
        return (
            f"{target.host} wants an API key (HTTP {status}). Name the variable that holds it, "
            f"with key_env under [providers.{target.provider_name}] in replay.toml."
        )
    return (
        f"{target.host} refused the API key in {variable} (HTTP {status}). "
        f"Set it to a valid key that may use {target.model}."
    )


def unknown_model(target: Target, status: int) -> str:
    return (
        f"{target.host} does not serve the model {target.model!r} (HTTP {status}). Check the "
        f"model's name, and the url and dialect of the provider {target.provider_name!r}. For a "
        "baseline that has been retired, use --baseline recorded."
    )


def redirected(target: Target, status: int) -> str:
    return (
        f"{target.host} redirects elsewhere (HTTP {status}), where the key may not follow. Give "
        f"the final url under [providers.{target.provider_name}] in replay.toml."
    )


def not_an_api(target: Target) -> str:
    return (
        f"{target.host} answers with a web page, not as a model does. Correct the url under "
        f"[providers.{target.provider_name}] in replay.toml; it often ends in /v1."
    )


def chosen_by_user(ask: ModelRequest, parameter: str) -> str | None:
    """The option that set a parameter. Dropping such a one would compare something else."""
    name = neutral_name(parameter)
    if ask.effort and name == "effort":
        return f"--effort {ask.effort}"
    return next((f"--set {own}" for own in ask.parameters if neutral_name(own) == name), None)
