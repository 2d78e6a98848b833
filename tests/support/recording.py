"""A real `replay record` process, a scriptable provider on loopback, and a raw HTTP client."""

import http.client
import json
import os
import re
import socket
import ssl
import struct
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from relevo_proxy.keys import Key
from relevo_proxy.providers import BUILT_IN
from relevo_proxy.records import Exchange
from relevo_proxy.store import Store

KEY = Key(bytes(range(32)))
CHAT = "/v1/chat/completions"
ASK = b'{"model": "m", "messages": [{"role": "user", "content": "Hola"}]}'
ANSWER = b'{"id":"c1","choices":[{"message":{"content":"Buenas"},"finish_reason":"stop"}]}'


def eventually(probe, wait_s=20):
    deadline = time.monotonic() + wait_s
    while not (result := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def exchange(id="x", **fields):
    defaults = {"at": 1.0, "provider": "p", "path": CHAT, "request": ASK, "response": ANSWER}
    return Exchange(**{"id": id, "status": 200, **defaults, **fields})


def stored(*roots, key=KEY):
    with Store(roots, key) as store:
        return [record for segment in store.segments() for _, record in store.read(segment)]


class Served(BaseHTTPRequestHandler):
    """One request as the provider sees it, with the means to answer it in any way."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        self.server.seen.append(self)
        self.body = None
        self.server.script(self)

    do_GET = do_POST = do_HEAD = do_DELETE = do_CONNECT = serve

    def log_message(self, *_):
        pass

    def read_chunk(self):
        data = self.rfile.read(int(self.rfile.readline(), 16))
        self.rfile.readline()
        return data

    def read(self):
        if self.body is None and self.headers["Transfer-Encoding"]:
            self.body = b"".join(iter(self.read_chunk, b""))
        elif self.body is None:
            self.body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        return self.body

    def start(self, status=200, headers=None):
        self.send_response_only(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, body=ANSWER, status=200, headers=None):
        self.read()
        sized = {"Content-Type": "application/json", "Content-Length": len(body)}
        self.start(status, sized | (headers or {}))
        self.wfile.write(body)

    def stream(self, *chunks, status=200, headers=None, end=True):
        self.read()
        chunked = {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"}
        self.start(status, chunked | (headers or {}))
        for chunk in filter(None, chunks):
            self.chunk(chunk)
        if end:
            self.chunk(b"")

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))

    def hang_up(self):
        self.close_connection = True

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        socket.close(self.connection.detach())
        self.hang_up()

    def wait_for_hang_up(self):
        with suppress(OSError):
            self.rfile.read()
        self.close_connection = True
        self.server.abandoned.set()


class Provider(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Served)
        if tls:
            self.socket = tls.wrap_socket(self.socket, True, do_handshake_on_connect=False)
        self.tls = bool(tls)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.reset()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def reset(self):
        self.script, self.seen, self.abandoned = Served.reply, [], threading.Event()

    def handle_error(self, *_):
        """Tests break connections on purpose."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def server_tls(authority, name="127.0.0.1"):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(name).configure_cert(context)
    return context


@dataclass
class Proxy:
    root: Path
    process: subprocess.Popen
    port: int
    providers: dict[str, str]
    intercept: bool
    printed: dict[str, str] = field(default_factory=dict)

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def store(self):
        return self.root / ".relevo" / "store"

    @property
    def log(self):
        return (self.root / "log").read_text()

    def connect(self, provider="up"):
        """A connection as an app would make it, and what its paths start with."""
        if not self.intercept:
            return http.client.HTTPConnection("127.0.0.1", self.port, timeout=30), f"/{provider}"
        scheme, host, port = re.match(r"(\w+)://(.+):(\d+)", self.providers[provider]).groups()
        if scheme == "http":
            connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
            return connection, f"http://{host}:{port}"
        trust = ssl.create_default_context(cafile=self.printed["NODE_EXTRA_CA_CERTS"])
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, timeout=30, context=trust)
        connection.set_tunnel(host, int(port))
        return connection, ""

    def send(self, path=CHAT, body=ASK, headers=None, method="POST", provider="up"):
        connection, prefix = self.connect(provider)
        connection.request(method, prefix + path, body, headers or {})
        response = connection.getresponse()
        response.connection = connection
        return response

    def call(self, *arguments, **options):
        response = self.send(*arguments, **options)
        response.body = response.read()
        response.connection.close()
        return response

    def own(self, path, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        connection.request("POST" if body else "GET", path, body, headers or {})
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def health(self):
        return json.loads(self.own("/_relevo/health").body)

    def metric(self, name):
        lines = self.own("/_relevo/metrics").body.decode().splitlines()
        return next(int(line.split()[1]) for line in lines if line.split()[0] == f"relevo_{name}")

    def recorded(self, response):
        wanted = response.headers["x-relevo-id"]
        return eventually(lambda: next((r for r in stored(self.store) if r.id == wanted), None))

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log


@contextmanager
def recording(root, providers, *flags, record="", env=None, python=sys.executable, **options):
    """Run the proxy in `root`. Built-in providers point at `providers["up"]`, never outside."""
    root.mkdir(exist_ok=True)
    urls = {"up": providers["up"], **dict.fromkeys(BUILT_IN, providers["up"]), **providers}
    tables = "".join(f'[providers.{name}]\nurl = "{url}"\n' for name, url in urls.items())
    (root / "replay.toml").write_text(f"{tables}[record]\n{record}\n")
    clean = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    ours = {"XDG_CONFIG_HOME": str(root / "config"), "RELEVO_PUBLIC_KEY": str(KEY.public)}
    command = [python, "-m", "relevo", "record", "--port", "0", *flags]
    with (root / "log").open("w") as log:
        process = subprocess.Popen(
            command, cwd=root, env=clean | ours | (env or {}), stdout=log, stderr=log, **options
        )
    proxy = Proxy(root, process, 0, urls, "--intercept" in flags)

    def listening():
        assert process.poll() is None, proxy.log
        if found := re.search(r"Listening on \S+:(\d+).*\nexport", proxy.log, re.DOTALL):
            proxy.port = int(found[1])
            with suppress(OSError), socket.create_connection(("127.0.0.1", proxy.port)):
                return "tls_cert" in record or proxy.health()
        return False

    try:
        eventually(listening, 90)
        proxy.printed = dict(re.findall(r"^export (\w+)=(.+)$", proxy.log, re.MULTILINE))
        yield proxy
    finally:
        process.kill()
        process.wait()
    assert "Traceback" not in proxy.log and "Internal error" not in proxy.log, proxy.log
