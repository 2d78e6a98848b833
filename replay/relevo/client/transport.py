"""Makes and times one HTTP attempt. Failures are returned as values instead of being raised."""

import asyncio
import ssl
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from pathlib import Path

import aiohttp

from relevo.client.attempt import Attempt, Break, Proxy
from relevo.project import Project
from relevo_proxy.dialects import Prepared, against_limit, decode_reply, has_output, is_stream

MAX_REPLY_BYTES = 256 << 20
_IDLE_S = 600.0
"""The idle timeout. It is as long as that of the providers' SDKs, since a model that does not
stream sends nothing while it thinks."""
_CONNECT_S = 20.0


class Transport:
    def __init__(self, project: Project, idle_s: float | None) -> None:
        """Open the HTTP session. A call times out only after `idle_s` without any new bytes."""
        tls: ssl.SSLContext | bool = True
        if ca_file := project.config.record.ca_file:
            from relevo_proxy.network.sockets import provider_tls

            tls = provider_tls(project.root / Path(ca_file).expanduser())
        self._idle_s = idle_s or _IDLE_S
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=tls),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=min(_CONNECT_S, self._idle_s / 2)),
        )
        self._now = asyncio.get_running_loop().time
        self._last_heard: dict[asyncio.Timeout, float] = {}
        self._watching = asyncio.create_task(self._end_idle_calls())

    async def _end_idle_calls(self) -> None:
        """Time out the calls that have gone quiet. A timer for each call would cost far more."""
        while True:
            await asyncio.sleep(min(self._idle_s / 10, 1))
            cutoff = self._now() - self._idle_s
            for timeout, heard_at in self._last_heard.items():
                if heard_at < cutoff and not timeout.expired():
                    timeout.reschedule(0)

    async def close(self) -> None:
        self._watching.cancel()
        await asyncio.wait([self._watching])
        await self._session.close()

    async def post(
        self, prepared: Prepared, headers: Mapping[str, str], body: bytes, proxy: Proxy | None
    ) -> Attempt:
        start = time.perf_counter()
        broke: Break = "unreachable"
        untrusted = proxy_failed = False
        try:
            async with asyncio.timeout(None) as idle:
                self._last_heard[idle] = self._now()
                try:
                    return await self._exchange(prepared, headers, body, proxy, idle)
                finally:
                    del self._last_heard[idle]
        except aiohttp.ClientConnectorCertificateError as error:
            detail, untrusted = _reason(error.certificate_error), True
        except aiohttp.ClientHttpProxyError as error:
            detail, proxy_failed = f"it answered HTTP {error.status}", True
        except aiohttp.ClientConnectorError as error:
            detail = _reason(error.os_error)
            proxy_failed = isinstance(error, aiohttp.ClientProxyConnectionError)
        except aiohttp.InvalidURL:
            detail = "that is not a valid address"
        except aiohttp.ConnectionTimeoutError:
            detail = "the connection timed out"
        except TimeoutError:
            broke, detail = "timeout", f"no data for {self._idle_s:g} s"
        except (aiohttp.ClientError, OSError):
            broke, detail = "cut", "the connection broke"
        return Attempt(
            broke=broke,
            detail=detail,
            untrusted_certificate=untrusted,
            failed_proxy=proxy.url if proxy and proxy_failed else None,
            elapsed_s=time.perf_counter() - start,
        )

    async def _exchange(
        self,
        prepared: Prepared,
        headers: Mapping[str, str],
        body: bytes,
        proxy: Proxy | None,
        idle: asyncio.Timeout,
    ) -> Attempt:
        if proxy and prepared.url.startswith("http:"):
            # Plain HTTP is not tunnelled, so the proxy's own headers go in the request.
            headers = {**headers, **proxy.headers}
        start = time.perf_counter()
        received = bytearray()
        first_token_s = None
        async with self._session.post(
            prepared.url,
            data=aiohttp.BytesPayload(body),
            headers=headers,
            proxy=proxy.url if proxy else None,
            proxy_headers=proxy.headers if proxy else None,
            allow_redirects=False,  # A redirect would take the key to another host.
        ) as response:
            status = response.status
            content_type = response.headers.get("content-type", "")
            awaits_token = is_stream(content_type)
            line_start = 0
            while not response.content.at_eof():
                self._last_heard[idle] = self._now()
                received += await response.content.readany()
                if len(received) > MAX_REPLY_BYTES:
                    raise aiohttp.ClientPayloadError
                if awaits_token and has_output(prepared.dialect, bytes(received[line_start:])):
                    first_token_s, awaits_token = time.perf_counter() - start, False
                elif awaits_token:
                    line_start = max(line_start, received.rfind(b"\n", line_start))
        elapsed_s = time.perf_counter() - start
        reply_body = bytes(received)
        reply = decode_reply(prepared.dialect, reply_body, content_type, status)
        should_retry = response.headers.get("x-should-retry") if status != 200 else None
        return Attempt(
            status=status,
            reply=against_limit(reply, prepared.max_output_tokens),
            body=reply_body,
            content_type=content_type,
            elapsed_s=elapsed_s,
            first_token_s=first_token_s,
            retry_after_s=_retry_after(response.headers) if status != 200 else None,
            should_retry=None if should_retry is None else should_retry == "true",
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
        except (ValueError, OverflowError):
            return None
    return seconds if seconds > 0 else None
