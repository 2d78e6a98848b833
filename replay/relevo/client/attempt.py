"""The outcome of one HTTP attempt, and the outbound proxy that it goes through."""

from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct

from relevo.client.targets import Target
from relevo_proxy.dialects.neutral import Reply, ReplyError
from relevo_proxy.network.outbound import outbound_for

# These 4xx statuses can follow billed work: a timeout, a model error, a closed connection.
_MAYBE_BILLED_STATUSES = (408, 424, 499)

Break = Literal["unreachable", "timeout", "cut"]


class Attempt(Struct, frozen=True, kw_only=True):
    broke: Break | None = None
    """How the connection failed, if no whole HTTP reply came."""
    detail: str = ""
    untrusted_certificate: bool = False
    failed_proxy: str | None = None
    """The URL of the outbound proxy, if that is what failed."""
    status: int = 0
    reply: Reply | None = None
    body: bytes = b""
    elapsed_s: float = 0.0
    first_token_s: float | None = None
    retry_after_s: float | None = None
    should_retry: bool | None = None
    content_type: str = ""

    @property
    def error(self) -> ReplyError | None:
        return self.reply.error if self.reply else None

    @property
    def answer(self) -> Reply | None:
        """Return the reply if the model finished it, even if its tool call is malformed."""
        reply = self.reply
        if reply is None or reply.error or reply.finish == "cut" or reply.raw_finish == "error":
            return None
        return reply

    def may_be_billed(self, by_gateway: bool) -> bool:
        """Tell whether the attempt may have been billed. Only a clear refusal rules that out.

        A gateway's output guardrail can refuse a call after the model has answered. So a gateway's
        403 or bad-request error counts as billed, unless it names a rejected parameter.
        """
        if self.broke == "unreachable":
            return False
        if self.status < 300 or self.answer or self.status in _MAYBE_BILLED_STATUSES:
            return True
        kind = self.error.kind if self.error else None
        if self.status >= 500:
            return kind != "overloaded"
        unexplained = kind == "bad_request" or (kind == "auth" and self.status == 403)
        return by_gateway and unexplained and not (self.error and self.error.parameter)


class Proxy(Struct, frozen=True):
    url: str
    """The proxy's URL without its user name and password, so that it is safe to show."""
    headers: dict[str, str]


def outbound_proxy(target: Target) -> Proxy | None:
    """Find the proxy that the environment sets for a target.

    aiohttp's `trust_env` would look it up on every call, and add the logins in .netrc.
    """
    url = urlsplit(target.provider.url)
    port = url.port or (443 if url.scheme == "https" else 80)
    found = None if target.local else outbound_for(url.scheme, url.hostname or "", port, 0)
    if found is None:
        return None
    host = f"[{found.host}]" if ":" in found.host else found.host
    login = {"proxy-authorization": found.authorization} if found.authorization else {}
    return Proxy(f"{'https' if found.tls else 'http'}://{host}:{found.port}", login)
