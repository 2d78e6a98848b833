"""One connection to a provider.

aiohttp's client costs more than the rest of the proxy together, adds headers, and discards what
it had received when a stream breaks. So responses are parsed by llhttp (through httptools), the
parser inside aiohttp, and handed on in the same turn of the event loop in which they arrive.
"""

import asyncio
import fcntl
import os
import ssl
import sys
import termios
from contextlib import suppress
from typing import Protocol, cast

import httptools

from relevo_proxy.server.tls import TlsSession

_MOST_HEAD_BYTES = 256 * 1024

Headers = list[tuple[bytes, bytes]]


class Receiver(Protocol):
    def head(self, status: int, reason: bytes, headers: Headers) -> None: ...

    def received(self, data: bytes, complete: bool) -> None:
        """Called after each read, with the part of the body that it held."""

    def broke(self, unread: bool) -> None:
        """`unread`: the provider had closed the connection before any of the request reached it."""


class Connection(asyncio.Protocol):
    """HTTP/1.1, one request at a time, with no time limit: the app's SDK has its own."""

    transport: asyncio.Transport

    def __init__(self) -> None:
        self.idle_since = 0.0
        self.reusable = False
        self.writable = asyncio.Event()
        self.writable.set()
        # Outermost first. There are two inside the tunnel of an outbound proxy that speaks TLS.
        self._tls: list[TlsSession] = []
        self._handshake: asyncio.Future[None] | None = None
        self._parser = httptools.HttpResponseParser(self)
        self._receiver: Receiver | None = None
        self._headers: Headers = []
        self._body: list[bytes] = []
        self._reason = b""
        self._descriptor = -1
        self._head_bytes = self._request_bytes = 0
        self._bodyless = self._in_body = self._complete = self._until_close = self._raw = False

    async def start_tls(self, context: ssl.SSLContext, host: str) -> None:
        if self.transport.is_closing():
            raise ConnectionResetError
        # The answer to CONNECT may have left the parser waiting for a body.
        self._parser = httptools.HttpResponseParser(self)
        self._handshake = asyncio.get_running_loop().create_future()
        self._tls.append(TlsSession(context, host))
        self.write(b"")
        await self._handshake

    def send(self, data: bytes, receiver: Receiver, bodyless: bool = False) -> None:
        """Start a request. `bodyless`: its response ends with its head, whatever that says."""
        self._receiver = receiver
        self._bodyless = bodyless
        self._head_bytes = self._request_bytes = 0
        self.reusable = self._in_body = self._complete = False
        if self.transport.is_closing():
            self._fail(unread=True)
        else:
            self.write(data)

    def write(self, data: bytes) -> None:
        if not self.transport.is_closing():
            for session in reversed(self._tls):
                data = session.encrypt(data)
            self._request_bytes += len(data)
            self.transport.write(data)

    def is_quiet(self) -> bool:
        """Whether nothing, not even a close, awaits the event loop. If not, it must be aborted."""
        try:
            os.read(self._descriptor, 1)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def abort(self) -> None:
        self._receiver = None
        self.reusable = False
        self.transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._descriptor = transport.get_extra_info("socket").fileno()

    def data_received(self, data: bytes) -> None:
        closed = False
        try:
            for session in self._tls:
                data = session.decrypt(data)
                closed |= session.closed
                if session.wants_to_send:
                    self.write(b"")
        except ssl.SSLError as error:
            self._end_handshake(error)
            self._fail()
            return
        if self._handshake and self._tls[-1].established:
            self._end_handshake(None)
        if data:
            self._parse(data)
        if closed:
            self.eof_received()

    def eof_received(self) -> None:
        receiver = self._receiver
        if receiver and self._in_body and self._until_close:
            self.abort()
            receiver.received(b"", True)
        else:
            self._fail(unread=bool(receiver) and self._nothing_arrived())

    def connection_lost(self, exc: Exception | None) -> None:
        # A provider that refuses an upload may reset the connection right after its answer. Our
        # next write then fails before the answer is read.
        with suppress(OSError):
            while self._receiver and (data := os.read(self._descriptor, 2**16)):
                self.data_received(data)
        self._end_handshake(exc or ConnectionResetError())
        self._fail()
        self.writable.set()
        # The parser refers back to this object, so these would wait for a garbage collection.
        self._tls.clear()
        del self._parser

    def pause_writing(self) -> None:
        self.writable.clear()

    def resume_writing(self) -> None:
        self.writable.set()

    def on_message_begin(self) -> None:
        if self._complete:
            raise ConnectionError("a response that nobody asked for")

    def on_status(self, reason: bytes) -> None:
        self._reason += reason

    def on_header(self, name: bytes, value: bytes) -> None:
        # Trailers are dropped, which RFC 9112 (section 7.1.2) allows whoever removes the chunking.
        if not self._in_body:
            self._headers.append((name, value))

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        reason, self._reason = self._reason, b""
        headers, self._headers = self._headers, []
        if self._receiver and (status >= 200 or status == 101):
            self._receiver.head(status, reason, headers)
            self._in_body = True
            self._complete = self._bodyless
            self._until_close = not self._parser.should_keep_alive() and not _is_framed(headers)

    def on_body(self, data: bytes) -> None:
        if not self._bodyless:
            self._body.append(data)

    def on_message_complete(self) -> None:
        if self._in_body:
            self._complete = True
            self.reusable = self._parser.should_keep_alive() and not self._bodyless

    def _parse(self, data: bytes) -> None:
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
            self._fail()

    def _nothing_arrived(self) -> bool:
        """Whether an orderly close has crossed the request on the wire.

        The segment that closes acknowledges all that its sender had received. A reset proves
        nothing: a provider may well send one after reading the whole request.
        """
        if self._in_body or self._head_bytes:
            return False
        try:
            answer = fcntl.ioctl(self._descriptor, termios.TIOCOUTQ, bytes(4))
        except OSError:  # Only Linux answers this.
            return False
        unacknowledged = int.from_bytes(answer, sys.byteorder)
        return unacknowledged + self.transport.get_write_buffer_size() >= self._request_bytes

    def _end_handshake(self, error: Exception | None) -> None:
        handshake, self._handshake = self._handshake, None
        if handshake is None or handshake.done():
            return
        if error:
            handshake.set_exception(error)
        else:
            handshake.set_result(None)

    def _fail(self, unread: bool = False) -> None:
        receiver = self._receiver
        self.abort()
        if receiver:
            receiver.broke(unread)


def _is_framed(headers: Headers) -> bool:
    return any(
        name.lower() == b"content-length"
        or (name.lower() == b"transfer-encoding" and b"chunked" in value.lower())
        for name, value in headers
    )
