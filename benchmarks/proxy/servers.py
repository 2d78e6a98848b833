"""Starting the provider, Relevo and each peer, and reading what they have used."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from benchmarks.harness import REPLAY, node_peer, python_peer
from relevo_proxy.keys import Key
from relevo_proxy.records import Exchange
from relevo_proxy.store import Store

KEY = Key(bytes(32))
MITMPROXY_STREAMING = "def responseheaders(flow):\n    flow.response.stream = True\n"
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{ worker_connections 4096; }}
http {{
  access_log off; keepalive_requests 10000000; client_body_temp_path .; proxy_temp_path .;
  upstream provider {{ server 127.0.0.1:{upstream}; keepalive 64; keepalive_requests 10000000; }}
  server {{
    listen 127.0.0.1:{port};
    location / {{
      proxy_pass http://provider; proxy_http_version 1.1; proxy_buffering off;
      proxy_set_header Connection "";
    }}
  }}
}}
"""
LITELLM = """
model_list:
  - model_name: gpt-4o-mini
    litellm_params: {{model: openai/gpt-4o-mini, api_base: "{url}/v1", api_key: none}}
"""


@dataclass
class Server:
    name: str
    port: int
    command: list
    share: float = 1
    """Of the requests that the fastest get, so that a round takes each about as long."""
    prefix: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    process: psutil.Process | None = None

    def family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def cpu_s(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self.family())

    def memory_mb(self) -> float:
        return sum(process.memory_info().rss for process in self.family()) / 2**20


def provider(port: int, chunks: int = 100, pace_s: float = 0.005) -> Server:
    command = [sys.executable, "-m", "benchmarks.proxy.provider", port, chunks, pace_s]
    return Server("provider", port, command, env={"PYTHONPATH": str(Path(__file__).parents[2])})


def relevo(folder: Path, port: int, upstream: int) -> Server:
    (folder / "replay.toml").write_text(f'[providers.mock]\nurl = "http://127.0.0.1:{upstream}/v1"')
    command = [REPLAY, "record", "--port", port, "--public-key", KEY.public]
    return Server("Relevo, recording", port, command, prefix="/mock")


def complete_exchanges(folder: Path) -> int:
    with Store([folder / ".relevo" / "store"], KEY) as store:
        records = (record for segment in store.segments() for _, record in store.read(segment))
        return sum(isinstance(r, Exchange) and r.ending == "complete" for r in records)


def install_peers() -> dict[str, Path]:
    return {
        "portkey": node_peer("portkey", "@portkey-ai/gateway@1.15.2"),
        "litellm": python_peer("litellm", "litellm[proxy]==1.108.22"),
        "mitmproxy": python_peer("mitmproxy", "mitmproxy==12.3.2", python=_python_312()),
    }


def limits(folder: Path, port: int, upstream: int) -> list[Server]:
    (folder / "nginx.conf").write_text(NGINX.format(port=port, upstream=upstream))
    nginx = ["nginx", "-p", folder, "-c", folder / "nginx.conf"]
    bare = [sys.executable, Path(__file__).with_name("bare.py"), port + 1]
    return [
        Server("nginx, no recording", port, nginx),
        Server("Bare aiohttp relay", port + 1, [*bare, f"http://127.0.0.1:{upstream}"], 0.5),
    ]


def peers(folder: Path, port: int, upstream: int) -> list[Server]:
    installed, url = install_peers(), f"http://127.0.0.1:{upstream}"
    (folder / "streaming.py").write_text(MITMPROXY_STREAMING)
    (folder / "litellm.yaml").write_text(LITELLM.format(url=url))
    gateway = installed["portkey"] / "@portkey-ai/gateway/build/start-server.js"
    mitmdump = [installed["mitmproxy"] / "mitmdump", "-q", "-w", "flows", "-s", "streaming.py"]
    mitmdump += ["--mode", f"reverse:{url}@127.0.0.1:{port + 1}", "--set", f"confdir={folder}"]
    master_key = f"sk-{os.urandom(32).hex()}"
    litellm = [installed["litellm"] / "litellm", "--config", "litellm.yaml", "--port", port + 2]
    return [
        Server(
            "Portkey 1.15.2",
            port,
            ["node", gateway, "--headless", f"--port={port}"],
            0.08,
            headers={"x-portkey-provider": "openai", "x-portkey-custom-host": f"{url}/v1"},
        ),
        Server("mitmdump 12.3.2", port + 1, mitmdump, 0.05),
        Server(
            "LiteLLM 1.108",
            port + 2,
            [*litellm, "--host", "127.0.0.1"],
            0.008,
            headers={"Authorization": f"Bearer {master_key}"},
            env={"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MASTER_KEY": master_key},
        ),
    ]


@contextmanager
def running(server: Server, folder: Path) -> Iterator[Server]:
    env = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    log_path = folder / f"{server.port}.log"
    with log_path.open("w") as log:
        process = subprocess.Popen(
            list(map(str, server.command)), cwd=folder, env=env | server.env, stdout=log, stderr=log
        )
    try:
        deadline = time.monotonic() + 180
        while not _accepts(server.port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{server.name} did not start:\n{log_path.read_text()[-2000:]}")
            time.sleep(0.1)
        server.process = psutil.Process(process.pid)
        yield server
    finally:
        process.terminate()
        try:
            process.wait(60)
        finally:
            process.kill()


def _accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _python_312() -> str:
    if sys.version_info >= (3, 12):
        return sys.executable
    from_pyenv = sorted(Path.home().glob(".pyenv/versions/3.1[2-9]*/bin/python"))
    return str(from_pyenv[0]) if from_pyenv else "python3.12"
