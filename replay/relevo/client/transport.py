"""One HTTP attempt, timed. Every way in which it can fail comes back as a value."""

import asyncio
import ssl
import time
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

import aiohttp
from msgspec import Struct

from relevo.client.patience import LONGEST_WAIT_S
from relevo.client.targets import Target
from relevo.project import Project
from relevo_proxy.dialects import decode_reply, has_output
from relevo_proxy.dialects.neutral import Reply
from relevo_proxy.network.outbound import outbound_for
from relevo_proxy.providers import DialectName

MAX_REPLY_BYTES = 256 << 20
_CONNECT_S = 20.0
_WATCH_EVERY_S = 1.0

Break = Literal["unreachable", "timeout", "silent", "cut"]


class Attempt(Struct, frozen=True, kw_only=True):
    broke: Break | None = None
    detail: str = ""
    blame: Literal["certificate", "proxy"] | None = None
    """What made the provider unreachable, if not the provider itself."""
    status: int = 0
    reply: Reply | None = None
    received: int = 0
    """Bytes."""
    elapsed_s: float
    first_token_s: float | None = None
    silence_s: float = 0.0
    """The longest time without a byte."""
    retry_after_s: float | None = None
    should_retry: bool | None = None
    content_type: str = ""

    @property
    def billed(self) -> bool:
        """The model may have done work. A gateway's timeout does not say that it has not."""
        return self.broke != "unreachable" and self.status in (0, 200, 504, 524)


class Proxy(Struct, frozen=True):
    url: str
    """Without its login, so that it may be shown."""
    headers: dict[str, str]


def open_session(project: Project, timeout_s: float | None) -> aiohttp.ClientSession:
    ca_file = project.config.record.ca_file
    tls: ssl.SSLContext | bool = True
    if ca_file:
        from relevo_proxy.network.sockets import provider_tls

        tls = provider_tls(project.root / Path(ca_file).expanduser())
    total_s = timeout_s or LONGEST_WAIT_S
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=tls),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=total_s, sock_connect=min(_CONNECT_S, total_s / 2)),
    )


def outbound_proxy(target: Target) -> Proxy | None:
    """Looked up once. aiohttp's `trust_env` would do it on every call, and add .netrc's logins."""
    url = urlsplit(target.provider.url)
    port = url.port or (443 if url.scheme == "https" else 80)
    found = None if target.local else outbound_for(url.scheme, url.hostname or "", port, 0)
    if found is None:
        return None
    host = f"[{found.host}]" if ":" in found.host else found.host
    login = {"proxy-authorization": found.authorization} if found.authorization else {}
    return Proxy(f"{'https' if found.tls else 'http'}://{host}:{found.port}", login)


class _Watch:
    """Asks each second whether a call has been silent for too long, and if so ends it."""

    def __init__(self, too_long: Callable[[float], bool]) -> None:
        self.deadline = asyncio.timeout(None)
        self.longest_s = 0.0
        self._too_long = too_long
        self._heard_at = time.perf_counter()
        self._timer = asyncio.get_running_loop().call_later(_WATCH_EVERY_S, self._look)

    def heard(self) -> None:
        now = time.perf_counter()
        self.longest_s, self._heard_at = max(self.longest_s, now - self._heard_at), now

    def stop(self) -> None:
        self._timer.cancel()

    def _look(self) -> None:
        if self._too_long(time.perf_counter() - self._heard_at):
            self.deadline.reschedule(0)
        else:
            self._timer = asyncio.get_running_loop().call_later(_WATCH_EVERY_S, self._look)


async def post(
    session: aiohttp.ClientSession,
    dialect: DialectName,
    url: str,
    headers: Mapping[str, str],
    body: bytes,
    proxy: Proxy | None,
    too_long: Callable[[float], bool],
) -> Attempt:
    """`too_long` is given the seconds since the last byte, and says whether to give up."""
    if proxy and url.startswith("http:"):
        headers = {**headers, **proxy.headers}  # There is no tunnel, so the proxy reads these.
    start = time.perf_counter()
    watch = _Watch(too_long)
    received = bytearray()
    first_token_s = None
    status = 0
    broke: Break
    blame: Literal["certificate", "proxy"] | None = None
    try:
        async with (
            watch.deadline,
            session.post(
                url,
                data=body,
                headers=headers,
                proxy=proxy.url if proxy else None,
                proxy_headers=proxy.headers if proxy else None,
                allow_redirects=False,  # A redirect would take the key to another host.
            ) as response,
        ):
            status = response.status
            content_type = response.headers.get("content-type", "")
            watching = "event-stream" in content_type
            line_start = 0
            while chunk := await response.content.readany():
                watch.heard()
                received += chunk
                if len(received) > MAX_REPLY_BYTES:
                    raise aiohttp.ClientPayloadError
                if watching and has_output(dialect, bytes(received[line_start:])):
                    first_token_s, watching = time.perf_counter() - start, False
                elif watching:
                    line_start = max(line_start, received.rfind(b"\n", line_start))
    except aiohttp.ClientConnectorCertificateError as error:
        broke, detail, blame = "unreachable", _reason(error.certificate_error), "certificate"
    except aiohttp.ClientHttpProxyError as error:
        broke, detail, blame = "unreachable", f"it answered HTTP {error.status}", "proxy"
    except aiohttp.ClientConnectorError as error:
        broke, detail = "unreachable", _reason(error.os_error)
        blame = "proxy" if isinstance(error, aiohttp.ClientProxyConnectionError) else None
    except aiohttp.InvalidURL:
        broke, detail = "unreachable", "that is not a valid address"
    except aiohttp.ConnectionTimeoutError:
        broke, detail = "unreachable", "the connection timed out"
    except TimeoutError:
        broke = "silent" if watch.deadline.expired() else "timeout"
        detail = f"no answer within {time.perf_counter() - start:.0f} s"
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
            silence_s=watch.longest_s,
            retry_after_s=_retry_after(response.headers) if status != 200 else None,
            should_retry=None if should_retry is None else should_retry == "true",
        )
    finally:
        watch.stop()
    return Attempt(
        broke=broke,
        detail=detail,
        blame=blame,
        status=status,
        received=len(received),
        elapsed_s=time.perf_counter() - start,
    )


def _reason(cause: BaseException) -> str:
    if isinstance(cause, ConnectionRefusedError):
        return "the connection was refused"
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
