"""CPU per request of Relevo and its peers, in interleaved rounds. Needs root, nginx and Node."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

from benchmarks.harness import loopback_only, print_table
from benchmarks.proxy import load, servers

CONNECTIONS = 32
UPSTREAM = 9000
# The peer, the kind of call, and the most that Relevo may use, as a multiple of the peer's CPU.
TARGETS = [
    ("Portkey 1.15.2", "plain", 1 / 4),
    ("LiteLLM 1.108", "plain", 1 / 40),
    ("Bare aiohttp relay", "plain", 1.6),
    ("Bare aiohttp relay", "stream", 1.3),
]


def cpu_ms(server: servers.Server, made: list[bytes], count: int) -> float | None:
    before = server.cpu_s()
    outcome = load.send(server.port, made, count, CONNECTIONS)
    # Work that is put off, such as recording, counts too.
    time.sleep(0.3)
    return (server.cpu_s() - before) * 1000 / count if len(outcome.latencies_s) == count else None


def compare(folder: Path, quick: bool) -> None:
    ours = servers.relevo(folder, 9001, UPSTREAM)
    field = [ours, *servers.limits(folder, 9010, UPSTREAM)]
    field += [] if quick else servers.peers(folder, 9020, UPSTREAM)
    measured, expected = defaultdict(list), 0
    with ExitStack() as stack:
        for server in (servers.provider(UPSTREAM), *field):
            stack.enter_context(servers.running(server, folder))
        for round_ in range(2 if quick else 4):
            for server in field:
                counts = {
                    "plain": int((20_000 if quick else 40_000) * server.share),
                    "stream": CONNECTIONS * (2 if server.share < 0.01 or not round_ else 6),
                }
                for kind, count in counts.items():
                    made = load.requests(
                        server.port, server.prefix, kind == "stream", server.headers
                    )
                    result = cpu_ms(server, made, count)
                    print(f"Round {round_}, {server.name}, {kind}: {result}", file=sys.stderr)
                    # The first round warms up.
                    measured[server.name, kind] += [result] if round_ else []
                    expected += count if server is ours else 0
        extras = {server.name: (alone_ms(server), server.memory_mb()) for server in field}
        expected += 300

    ms = {
        key: "fails" if None in runs else statistics.median(runs) for key, runs in measured.items()
    }
    print_table(
        ["", "Plain, CPU ms", "Stream, CPU ms", "Round trip alone, ms", "RSS MB"],
        [[name, ms[name, "plain"], ms[name, "stream"], *extras[name]] for name in extras],
    )
    print_table(
        ["Relevo's CPU over", "Call", "Measured", "Target"],
        [
            [name, kind, ms[ours.name, kind] / ms[name, kind], f"at most {most:g}"]
            for name, kind, most in TARGETS
            if isinstance(ms.get((name, kind)), float)
        ],
    )
    print(f"Relevo recorded {servers.complete_exchanges(folder):,} of {expected:,} calls.")


def alone_ms(server: servers.Server) -> float:
    made = load.requests(server.port, server.prefix, False, server.headers)
    return statistics.median(load.send(server.port, made, 300, 1).latencies_s) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one round, nginx and the bare relay")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.isolated:
        with tempfile.TemporaryDirectory() as folder:
            compare(Path(folder), options.quick)
        return
    if not options.quick:
        servers.install_peers()
    with loopback_only() as prefix:
        again = [sys.executable, "-m", "benchmarks.proxy", "--isolated", *sys.argv[1:]]
        sys.exit(subprocess.run([*prefix, *again]).returncode)


if __name__ == "__main__":
    main()
