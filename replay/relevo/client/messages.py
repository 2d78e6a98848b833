"""Builds the messages for providers' errors, without quoting a key or customer text."""

import re
from collections.abc import Collection

from relevo.client.attempt import Attempt
from relevo.client.aws import SIGNED
from relevo.client.requests import ModelRequest
from relevo.client.targets import Target
from relevo.wording import one_line
from relevo_proxy.dialects.lessons import describe

_WORD = re.compile(r"\w+")
# This matches an e-mail address, URL, masked key, key or account prefix, cloud project or long id.
_IDENTIFYING = re.compile(
    r"\S*(?:@|\*{3}|\b(?:sk|org|proj|gsk|xai|acct|wrkspc)[-_]|AIza|projects/|arn:|://"
    r"|\d{7}|[\da-f]{8}-[\da-f]{4}-|[A-Za-z\d]{24})\S*"
)
_QUOTED = re.compile(r"""(['"`])(.{3,}?)\1""")
_ECHO_WORDS = 3
_SECRET_FRAGMENT = 6
_READ_CHARACTERS = 600
_SHOWN_CHARACTERS = 240


def redact(message: str, request: ModelRequest, secrets: Collection[str]) -> str:
    """Shorten a provider's message, and hide what it echoes of the request and of the account."""

    def hide_fragment(word: re.Match[str]) -> str:
        leaks = len(word[0]) >= _SECRET_FRAGMENT and any(word[0] in each for each in secrets)
        return "…" if leaks else word[0]

    for secret in secrets:
        message = message.replace(secret, "…")
    text = _IDENTIFYING.sub("…", one_line(message)[:_READ_CHARACTERS])
    text = _WORD.sub(hide_fragment, text)
    sent = _plain(" ".join(_texts({**request.wire.body, "model": ""})))
    text = _QUOTED.sub(lambda m: "…" if _plain(m[2]) and _plain(m[2]) in sent else m[0], text)
    words = list(_WORD.finditer(text))
    hidden = list(text)
    for first, last in zip(words, words[_ECHO_WORDS - 1 :], strict=False):
        if _plain(text[first.start() : last.end()]) in sent:
            hidden[first.start() : last.end()] = "…" * (last.end() - first.start())
    return re.sub("…+", "…", "".join(hidden))[:_SHOWN_CHARACTERS].rstrip(". ")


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


def unreachable(target: Target, attempt: Attempt) -> str:
    if attempt.untrusted_certificate:
        return (
            f"The certificate of {target.host} is not trusted: {attempt.detail}. If it is from "
            "your own authority, name that one's PEM file in SSL_CERT_FILE, or as ca_file under "
            "[record] in replay.toml."
        )
    if proxy := attempt.failed_proxy:
        return (
            f"{target.name} could not be reached through the proxy {proxy}: {attempt.detail}. "
            "Correct HTTPS_PROXY, or unset it if it is left over from `replay record --intercept`."
        )
    fix = "Start the server" if target.local else "Check the connection"
    return (
        f"{target.name} could not be reached at {target.host}: {attempt.detail}. {fix}, or correct "
        f"the url under [providers.{target.provider_name}] in replay.toml."
    )


def bad_key(target: Target, source: str | None, status: int, providers_words: str) -> str:
    # A 403 has many causes, such as a region or a model that the account has not enabled.
    reason = f"HTTP {status}: {providers_words}" if status == 403 else f"HTTP {status}"
    if source is None:
        return (
            f"{target.host} wants an API key ({reason}). Name the variable that holds it, "
            f"with key_env under [providers.{target.provider_name}] in replay.toml."
        )
    if source == SIGNED:
        return (
            f"{target.host} refused the AWS credentials ({reason}). Log in again, or check that "
            f"they may invoke {target.model} in this region."
        )
    return (
        f"{target.host} refused the API key in {source} ({reason}). "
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


def no_price(target: Target) -> str:
    return (
        f"No price is known for {target.name}, so the budget could not hold. Check the name; or "
        f'give its price under [prices."{target.name}"] in replay.toml, as input and output in '
        "USD per million tokens; or cap the run with --max-calls N."
    )


def adapted(model: str, lesson: str) -> str:
    return f"{model} {describe(lesson)}, so its requests were adapted."
