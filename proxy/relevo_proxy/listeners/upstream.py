"""Pooled connections to a provider.

aiohttp's client costs more than the rest of the proxy together, adds headers, and discards what
it had received when a stream breaks. So responses are parsed by llhttp (through httptools), the
parser inside aiohttp, and handed on in the same turn of the event loop in which they arrive.
"""

import asyncio
import fcntl
import socket
import ssl
import termios
import time
from collections import deque
from contextlib import suppress
from typing import Protocol, cast
from urllib.parse import urlsplit

import aiohappyeyeballs
import httptools

from relevo_proxy.listeners.outbound import outbound_for

_CONNECT_TIMEOUT_S = 30
# Below the idle limits of providers' load balancers.
_IDLE_S = 30
_CROSSING_S = 1
_RESET_WAIT_S = 0.05
_MOST_HEAD_BYTES = 256 * 1024

Headers = list[tuple[bytes, bytes]]


class Receiver(Protocol):
    def head(self, status: int, reason: bytes, headers: Headers) -> None: ...

    def received(self, data: bytes, complete: bool) -> None:
        """Called after each read, with the part of the body that it held."""

    def broke(self, unread: bool) -> None:
        """`unread`: the provider had closed the connection before the request reached it."""


class TunnelRefused(OSError):
    pass


class Connection(asyncio.Protocol):
    """HTTP/1.1, one request at a time, with no time limit: the app's SDK has its own."""

    transport: asyncio.Transport

    def __init__(self) -> None:
        self.idle_since = self._sent_at = 0.0
        self.reusable = False
        self.writable = asyncio.Event()
        self.writable.set()
        self._parser = httptools.HttpResponseParser(self)
        self._receiver: Receiver | None = None
        self._socket: socket.socket | None = None
        self._headers: Headers = []
        self._body: list[bytes] = []
        self._reason = b""
        self._head_bytes = 0
        self._bodyless = self._in_body = self._complete = self._until_close = self._raw = False

    def send(self, data: bytes, receiver: Receiver, bodyless: bool = False) -> None:
        """Start a request. `bodyless`: its response ends with its head, whatever that says."""
        self._receiver = receiver
        self._bodyless = bodyless
        self._sent_at = time.monotonic()
        self._head_bytes = 0
        self.reusable = self._in_body = self._complete = False
        if self.transport.is_closing():
            self._fail(unread=True)
        else:
            self.transport.write(data)

    def is_quiet(self) -> bool:
        """A TLS transport takes writes, and discards them, for a moment after its peer closes."""
        try:
            if self._socket:
                self._socket.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def abort(self) -> None:
        self._receiver = None
        self.reusable = False
        self.transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        # A TLS transport has closed its own descriptor by the time it reports the loss.
        sock = transport.get_extra_info("socket")
        with suppress(OSError):
            self._socket = socket.fromfd(sock.fileno(), sock.family, sock.type)

    def forget_socket(self) -> None:
        if self._socket:
            self._socket.close()
            self._socket = None

    def data_received(self, data: bytes) -> None:
        receiver = self._receiver
        if receiver is None:
            self.abort()
            return
        if self._raw:
            receiver.received(data, False)
            return
        malformed = False
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._raw = self._until_close = True
            self._complete = self.reusable = False
            self._body.append(data[upgrade.args[0] :])
        except httptools.HttpParserError:
            malformed = True
        if self._in_body:
            body = b"".join(self._body)
            self._body.clear()
            if self._complete:
                self._receiver = None
            receiver.received(body, self._complete)
        else:
            self._head_bytes += len(data)
        if malformed or self._head_bytes > _MOST_HEAD_BYTES:
            self._fail(unread=False)

    def on_status(self, reason: bytes) -> None:
        self._reason += reason

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.append((name, value))

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        reason, self._reason = self._reason, b""
        headers, self._headers = self._headers, []
        if self._complete or self._receiver is None:
            raise ConnectionError("a response that nobody asked for")
        if status >= 200 or status == 101:
            self._in_body = True
            self._complete = self._bodyless
            self._until_close = not self._parser.should_keep_alive() and not any(
                name.lower() in (b"content-length", b"transfer-encoding") for name, _ in headers
            )
            self._receiver.head(status, reason, headers)

    def on_body(self, data: bytes) -> None:
        self._body.append(data)

    def on_message_complete(self) -> None:
        if self._in_body:
            self._complete = True
            self.reusable = self._parser.should_keep_alive() and not self._bodyless
            # Trailers.
            self._headers.clear()

    def eof_received(self) -> None:
        self.connection_lost(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.reusable = False
        self.writable.set()
        if self._receiver is None:
            pass
        elif self._in_body and self._until_close and exc is None:
            receiver, self._receiver = self._receiver, None
            receiver.received(b"", True)
        elif self._in_body or self._head_bytes:
            self._fail(unread=False)
        else:
            self._fail_unanswered(reset=isinstance(exc, ConnectionError))
        self.forget_socket()

    def pause_writing(self) -> None:
        self.writable.clear()

    def resume_writing(self) -> None:
        self.writable.set()

    def _fail(self, unread: bool) -> None:
        receiver = self._receiver
        self.abort()
        if receiver:
            receiver.broke(unread)

    def _fail_unanswered(self, reset: bool) -> None:
        """Tell a close that crossed our request on the wire from a break after it was taken.

        In the first case the peer leaves data unacknowledged, or its kernel finds data unread and
        sends a reset, at once or just after the close. Only then is it safe to send it again.
        """
        recent = time.monotonic() - self._sent_at < _CROSSING_S
        if reset or not recent or self._socket is None:
            self._fail(unread=reset and recent)
            return
        receiver = cast(Receiver, self._receiver)
        watched, self._socket = self._socket, None
        unacknowledged = False
        with suppress(OSError):  # Only Linux answers this.
            unacknowledged = any(fcntl.ioctl(watched, termios.TIOCOUTQ, bytes(4)))
        self.abort()

        def decide() -> None:
            with watched:
                was_reset = bool(watched.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))
            receiver.broke(unread=unacknowledged or was_reset)

        asyncio.get_running_loop().call_later(0 if unacknowledged else _RESET_WAIT_S, decide)


class Upstream:
    """One provider's host. No request can make it connect anywhere else."""

    def __init__(self, url: str, tls: ssl.SSLContext, own_port: int) -> None:
        parts = urlsplit(url)
        self.host = parts.hostname or ""
        self.port = parts.port or (443 if parts.scheme == "https" else 80)
        self.authority = parts.netloc.rpartition("@")[2]
        self.secure = parts.scheme == "https"
        self.outbound = outbound_for(parts.scheme, self.host, self.port, own_port)
        self._tls = tls
        self._idle: deque[Connection] = deque()
        self._proxy_header = b""
        if self.outbound and self.outbound.authorization:
            self._proxy_header = f"Proxy-Authorization: {self.outbound.authorization}\r\n".encode()
        # An outbound proxy reads plain requests itself, and wants the whole URL in them.
        plain_proxy = self.outbound is not None and not self.secure
        self.target_prefix = f"http://{self.authority}" if plain_proxy else ""
        self.own_headers = f"Host: {self.authority}\r\n".encode()
        if plain_proxy:
            self.own_headers += self._proxy_header

    def idle_connection(self) -> Connection | None:
        while self._idle:
            connection = self._idle.pop()
            if connection.reusable and (not self.secure or connection.is_quiet()):
                return connection
            connection.abort()
        return None

    def release(self, connection: Connection) -> None:
        if connection.reusable:
            connection.idle_since = time.monotonic()
            self._idle.append(connection)
        else:
            connection.abort()

    def close_idle(self, idle_s: float = _IDLE_S) -> None:
        while self._idle and self._idle[0].idle_since <= time.monotonic() - idle_s:
            self._idle.popleft().abort()

    async def connect(self) -> Connection:
        async with asyncio.timeout(_CONNECT_TIMEOUT_S):
            if self.outbound is None:
                return await self._open(self.host, self.port, self.secure)
            proxy = await self._open(self.outbound.host, self.outbound.port, self.outbound.tls)
            try:
                return await self._tunnel(proxy) if self.secure else proxy
            except BaseException:
                proxy.abort()
                raise

    async def _open(self, host: str, port: int, secure: bool) -> Connection:
        loop = asyncio.get_running_loop()
        addresses = await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        sock = await aiohappyeyeballs.start_connection(addresses, happy_eyeballs_delay=0.25)
        # A model may think in silence for longer than a NAT remembers a connection.
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        if hasattr(socket, "TCP_KEEPIDLE"):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60)
        _, connection = await loop.create_connection(
            Connection,
            sock=sock,
            ssl=self._tls if secure else None,
            server_hostname=host if secure else None,
        )
        return connection

    async def _tunnel(self, proxy: Connection) -> Connection:
        host = f"[{self.host}]" if ":" in self.host else self.host
        request = f"CONNECT {host}:{self.port} HTTP/1.1\r\nHost: {host}:{self.port}\r\n".encode()
        answer = _TunnelAnswer()
        proxy.send(request + self._proxy_header + b"\r\n", answer, bodyless=True)
        status = await answer.status
        if not 200 <= status < 300:
            raise TunnelRefused(f"the outbound proxy answered {status or 'nothing'}")
        proxy.forget_socket()
        connection = Connection()
        transport = await asyncio.get_running_loop().start_tls(
            proxy.transport, connection, self._tls, server_hostname=self.host
        )
        connection.connection_made(cast(asyncio.Transport, transport))
        return connection


class _TunnelAnswer:
    def __init__(self) -> None:
        self.status: asyncio.Future[int] = asyncio.get_running_loop().create_future()

    def head(self, status: int, reason: bytes, headers: Headers) -> None:
        if not self.status.done():
            self.status.set_result(status)

    def received(self, data: bytes, complete: bool) -> None:
        pass

    def broke(self, unread: bool) -> None:
        self.head(0, b"", [])
