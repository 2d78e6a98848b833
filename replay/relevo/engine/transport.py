"""One HTTP attempt, timed. Every way in which it can fail comes back as a value."""

import time
import urllib.request
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Literal
from urllib.parse import urlsplit

import aiohttp
from msgspec import Struct

from relevo.engine.targets import Target
from relevo_proxy.dialects import decode_reply, has_output
from relevo_proxy.dialects.neutral import Reply
from relevo_proxy.providers import DialectName

MAX_REPLY_BYTES = 256 << 20
_CONNECT_S = 20.0


class Attempt(Struct, frozen=True, kw_only=True):
    broke: Literal["unreachable", "timeout", "cut"] | None = None
    detail: str = ""
    status: int = 0
    reply: Reply | None = None
    received: int = 0
    """Bytes."""
    elapsed_s: float
    first_token_s: float | None = None
    retry_after_s: float | None = None
    should_retry: bool | None = None
    content_type: str = ""

    @property
    def billed(self) -> bool:
        """The model may have done work. A gateway's timeout does not say that it has not."""
        return self.broke != "unreachable" and self.status in (0, 200, 504, 524)


def open_session(timeout_s: float) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=timeout_s, sock_connect=min(_CONNECT_S, timeout_s / 2)),
    )


def outbound_proxy(target: Target) -> str | None:
    """Looked up once. aiohttp's `trust_env` would do it on every call, and add .netrc's logins."""
    if target.local or urllib.request.proxy_bypass(target.host):
        return None
    proxies = urllib.request.getproxies()
    return proxies.get(urlsplit(target.provider.url).scheme)


async def post(
    session: aiohttp.ClientSession,
    dialect: DialectName,
    url: str,
    headers: Mapping[str, str],
    body: bytes,
    proxy: str | None,
) -> Attempt:
    start = time.perf_counter()
    received = bytearray()
    first_token_s = None
    status = 0
    broke: Literal["unreachable", "timeout", "cut"]
    try:
        # A redirect is never followed: it would take the key to another host.
        async with session.post(
            url, data=body, headers=headers, proxy=proxy, allow_redirects=False
        ) as response:
            status = response.status
            content_type = response.headers.get("content-type", "")
            watching = "event-stream" in content_type
            line_start = 0
            while chunk := await response.content.readany():
                received += chunk
                if len(received) > MAX_REPLY_BYTES:
                    raise aiohttp.ClientPayloadError
                if watching and has_output(dialect, bytes(received[line_start:])):
                    first_token_s, watching = time.perf_counter() - start, False
                elif watching:
                    line_start = max(line_start, received.rfind(b"\n", line_start))
    except (aiohttp.ClientConnectorError, aiohttp.ClientHttpProxyError) as error:
        cause = getattr(error, "os_error", None) or getattr(error, "certificate_error", None)
        broke, detail = "unreachable", _reason(cause)
    except aiohttp.ConnectionTimeoutError:
        broke, detail = "unreachable", "the connection timed out"
    except TimeoutError:
        broke, detail = "timeout", f"no answer within {session.timeout.total:g} s"
    except (aiohttp.ClientError, OSError):
        broke, detail = "cut", "the connection broke"
    else:
        elapsed_s = time.perf_counter() - start
        should_retry = response.headers.get("x-should-retry") if status != 200 else None
        return Attempt(
            status=status,
            reply=decode_reply(dialect, bytes(received), content_type, status),
            content_type=content_type,
            received=len(received),
            elapsed_s=elapsed_s,
            first_token_s=first_token_s,
            retry_after_s=_retry_after(response.headers) if status != 200 else None,
            should_retry=None if should_retry is None else should_retry == "true",
        )
    elapsed_s = time.perf_counter() - start
    return Attempt(
        broke=broke, detail=detail, status=status, received=len(received), elapsed_s=elapsed_s
    )


def _reason(cause: BaseException | None) -> str:
    if isinstance(cause, ConnectionRefusedError):
        return "the connection was refused"
    if cause is None:
        return "the outbound proxy refused the connection"
    return str(getattr(cause, "verify_message", None) or getattr(cause, "strerror", None) or cause)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    milliseconds, value = headers.get("retry-after-ms"), headers.get("retry-after", "")
    try:
        seconds = float(milliseconds) / 1000 if milliseconds else float(value)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(value).timestamp() - time.time()
        except ValueError:
            return None
    return seconds if seconds > 0 else None
