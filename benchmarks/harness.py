"""What every benchmark needs: measured processes, a place for peers, and a table."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

PEERS = Path.home() / ".cache" / "relevo-benchmarks"
REPLAY = str(Path(sys.executable).with_name("replay"))


@dataclass(frozen=True)
class Measured:
    cpu_s: float
    wall_s: float
    peak_mb: float
    output: str


# A process starts with its parent's peak memory, so a small parent of its own starts and meters it.
_METER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as figures:
    print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, file=figures)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def measure(command: Sequence[str | Path], ok: Sequence[int] = (0,), **options) -> Measured:
    """Run a command to its end. Its children's CPU counts; the peak is its largest process's."""
    options.setdefault("stdin", subprocess.DEVNULL)
    with tempfile.NamedTemporaryFile("r") as figures, tempfile.TemporaryFile("w+") as output:
        metered = [sys.executable, "-ISc", _METER, figures.name, *command]
        start = time.perf_counter()
        done = subprocess.run(metered, stdout=output, stderr=subprocess.PIPE, text=True, **options)
        wall_s = time.perf_counter() - start
        if done.returncode not in ok:
            raise RuntimeError(f"{command} exited with {done.returncode}:\n{done.stderr}")
        cpu_s, peak_mb = map(float, figures.read().split())
        output.seek(0)
        return Measured(cpu_s, wall_s, peak_mb, output.read())


@contextmanager
def loopback_only() -> Iterator[list[str]]:
    """Yield a command prefix that runs in a network namespace with nothing but loopback.

    Some peers listen on every interface or report home. This needs root and iproute2.
    """
    name = f"relevo-{os.getpid()}"
    subprocess.run(["ip", "netns", "add", name], check=True)
    try:
        prefix = ["ip", "netns", "exec", name]
        subprocess.run([*prefix, "ip", "link", "set", "lo", "up"], check=True)
        yield prefix
    finally:
        subprocess.run(["ip", "netns", "delete", name], check=True)


def python_peer(name: str, *requirements: str, python: str = sys.executable) -> Path:
    """The `bin` folder of a virtual environment that holds one peer, made on first use."""
    folder = PEERS / name
    if not (folder / "installed").exists():
        subprocess.run([python, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin" / "pip", "install", "-q", *requirements], check=True)
        (folder / "installed").touch()
    return folder / "bin"


def node_peer(name: str, package: str) -> Path:
    """The `node_modules` folder that holds one peer, made on first use."""
    folder = PEERS / name
    if not (folder / "installed").exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["npm", "install", "--silent", "--prefix", folder, package], check=True)
        (folder / "installed").touch()
    return folder / "node_modules"


def shared_data() -> Path:
    folder = os.environ.get("RELEVO_SHARED")
    if not folder:
        sys.exit("Set RELEVO_SHARED to the folder that holds the pii/ and traffic/ data sets.")
    return Path(folder)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        cells = (f"{cell:.3g}" if isinstance(cell, float) and cell < 100 else cell for cell in row)
        print("|", " | ".join(f"{c:.0f}" if isinstance(c, float) else str(c) for c in cells), "|")
    print(flush=True)


def recent_node() -> Path:
    if node := shutil.which("node"):
        version = subprocess.check_output([node, "--version"], text=True).strip("v\n")
        if tuple(map(int, version.split("."))) >= (22, 22):
            return Path(node).parent
    folder = PEERS / "node"
    if not (folder / "bin" / "node").exists():
        create = ["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge"]
        subprocess.run([*create, "nodejs>=22.22"], check=True)
    return folder / "bin"
