"""500,000 requests at full speed, then 1,000 streams at once: is all recorded, in flat memory?"""

import argparse
import re
import resource
import socket
import tempfile
import threading
from pathlib import Path

import trustme

from benchmarks.harness import print_table
from benchmarks.proxy import load, servers

# 200 KB in each stream, over 20 seconds.
STREAM_CHUNKS, STREAM_PACE_S = 1000, 0.02


def heap_mb(server: servers.Server) -> float:
    """Anonymous memory, which leaves out mapped files that the kernel can reclaim."""
    statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in server.family())
    return sum(int(re.search(r"RssAnon:\s+(\d+)", status)[1]) for status in statuses) / 1024


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def soak(
    label: str, count: int, connections: int, chunks: int | None, tls: bool = False
) -> list[object]:
    with tempfile.TemporaryDirectory() as name:
        folder, upstream = Path(name), free_port()
        provider = servers.provider(upstream, chunks or 1, STREAM_PACE_S)
        proxy = servers.relevo(folder, free_port(), upstream)
        if tls:
            authority, config = trustme.CA(), folder / "replay.toml"
            authority.cert_pem.write_to_path(folder / "ca.pem")
            pem = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
            pem.write_to_path(folder / "provider.pem")
            provider.command.append(folder / "provider.pem")
            secure = config.read_text().replace("http:", "https:")
            config.write_text(f'{secure}\n[record]\nca_file = "ca.pem"')
        with (
            servers.running(provider, folder),
            servers.running(proxy, folder),
        ):
            made = load.requests(proxy.port, proxy.prefix, chunks is not None, {})
            heap, done = [], threading.Event()

            def watch() -> None:
                while not done.wait(0.05):
                    heap.append(heap_mb(proxy))

            threading.Thread(target=watch, daemon=True).start()
            outcome = load.send(proxy.port, made, count, connections)
            done.set()
        size = sum(path.stat().st_size for path in (folder / ".relevo" / "store").iterdir())
        quarters = [heap[part * len(heap) // 4 : (part + 1) * len(heap) // 4] for part in range(4)]
        return [
            label,
            f"{len(outcome.latencies_s):,}",
            f"{servers.complete_exchanges(folder):,}",
            outcome.wall_s,
            ", ".join(f"{max(quarter):.0f}" for quarter in quarters),
            f"{size // count:,}",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the work")
    scale = 10 if parser.parse_args().quick else 1
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 8192), most_files))
    print_table(
        ["", "Answered", "Recorded", "Seconds", "Peak heap MB, by quarter", "Disk bytes a call"],
        [
            soak(f"{500_000 // scale:,} requests", 500_000 // scale, 32, None),
            soak("1,000 streams at once", 1000, 1000, STREAM_CHUNKS // scale),
            soak("The same, provider on TLS", 1000, 1000, STREAM_CHUNKS // scale, tls=True),
        ],
    )


if __name__ == "__main__":
    main()
