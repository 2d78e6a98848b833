"""Cases on two models with one `contains` check, from start to report, each in its own process.

    python -m benchmarks.engine [--quick]

The peers are installed on first use. Everything runs in a network namespace with only loopback,
which needs root. promptfoo needs Node 22.22 or later; without it, micromamba installs one.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness import (
    REPLAY,
    Measured,
    loopback_only,
    measure,
    node_peer,
    print_table,
    python_peer,
    recent_node,
)

PORT = 8400
URL = f"http://127.0.0.1:{PORT}/v1"
# Listed models, so that each tool also looks up and applies their prices.
MODELS = ("gpt-4o", "gpt-4o-mini")
CONNECTIONS = "32"
HERE = Path(__file__).parent

INSPECT_TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import json_dataset
from inspect_ai.scorer import includes
from inspect_ai.solver import generate

@task
def shop():
    return Task(dataset=json_dataset("rows.jsonl"), solver=generate(), scorer=includes())
"""


def write_inputs(folder: Path, count: int) -> None:
    """The same cases, as each tool takes them."""
    rows = [
        {"input": f"Hello, where is my order {40_000 + n}?", "target": str(40_000 + n)}
        for n in range(count)
    ]
    cases = folder / "evals" / "shop" / "cases"
    cases.mkdir(parents=True)
    for n, row in enumerate(rows):
        text = f'input: {row["input"]}\nexpect:\n  - contains: "{row["target"]}"\n'
        (cases / f"order-{n}.yaml").write_text(text)
    (folder / "replay.toml").write_text(f'[providers.openai]\nurl = "{URL}"\n')
    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (folder / "shop.py").write_text(INSPECT_TASK)
    config = {"apiBaseUrl": URL, "apiKey": "none"}
    promptfoo = {
        "prompts": ["{{input}}"],
        "providers": [{"id": f"openai:chat:{model}", "config": config} for model in MODELS],
        "tests": [
            {"vars": {"input": r["input"]}, "assert": [{"type": "contains", "value": r["target"]}]}
            for r in rows
        ],
    }
    (folder / "promptfooconfig.json").write_text(json.dumps(promptfoo))


def commands(promptfoo: Path, inspect: Path) -> dict[str, list[str | Path]]:
    old, new = MODELS
    return {
        "Bare aiohttp loop": [
            *(sys.executable, HERE / "bare.py", URL, "rows.jsonl", CONNECTIONS, *MODELS)
        ],
        "Relevo": [
            *(REPLAY, "--baseline", old, "--against", new),
            *("--concurrency", CONNECTIONS, "--budget", "1000"),
        ],
        "promptfoo": [
            *(promptfoo, "eval", "-c", "promptfooconfig.json", "-j", CONNECTIONS),
            *("--no-cache", "--no-progress-bar", "--no-table"),
        ],
        "Inspect AI": [
            *(inspect, "eval", "shop.py", "--display", "none", "--max-connections", CONNECTIONS),
            *("--model", ",".join(f"openai-api/local/{model}" for model in MODELS)),
        ],
    }


@contextmanager
def upstream(inside: list[str]) -> Iterator[None]:
    command = [*inside, sys.executable, "-u", HERE / "upstream.py", str(PORT)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()  # It prints its address once it listens.
            yield
        finally:
            server.terminate()


def calls_made(inside: list[str]) -> int:
    script = f"import urllib.request as u; print(int(u.urlopen('{URL[:-3]}/calls').read()))"
    return int(subprocess.check_output([*inside, sys.executable, "-c", script], env={}))


def timed(inside: list[str], command: list[str | Path], folder: Path, calls: int) -> Measured:
    """One run in a fresh home, checked against the calls that the mock saw."""
    before = calls_made(inside)
    with tempfile.TemporaryDirectory() as home:
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": home,
            "PROMPTFOO_DISABLE_TELEMETRY": "1",
            "PROMPTFOO_DISABLE_UPDATE": "1",
            "LOCAL_BASE_URL": URL,
            "LOCAL_API_KEY": "none",
        }
        measured = measure([*inside, *command], cwd=folder, env=environment)
    if (made := calls_made(inside) - before) != calls:
        sys.exit(f"{command} made {made} calls, not {calls}:\n{measured.output}")
    return measured


def medians(runs: list[Measured]) -> list[float]:
    fields = ("cpu_s", "wall_s", "peak_mb")
    return [statistics.median(getattr(run, field) for run in runs) for field in fields]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="100 cases and one round")
    count, rounds = (100, 1) if parser.parse_args().quick else (1000, 3)
    os.environ["PATH"] = f"{recent_node()}{os.pathsep}{os.environ['PATH']}"
    promptfoo = node_peer("promptfoo", "promptfoo@0.126") / ".bin" / "promptfoo"
    inspect = python_peer("inspect-ai", "inspect-ai==0.3.299", "openai") / "inspect"
    tools = commands(promptfoo, inspect)
    helps = {"python -c pass": [sys.executable, "-c", "pass"]}
    helps |= {name: [tools[name][0], "--help"] for name in ("Relevo", "promptfoo", "Inspect AI")}
    runs: dict[str, list[Measured]] = {name: [] for name in tools}
    helped: dict[str, list[Measured]] = {name: [] for name in helps}
    larger = []
    with tempfile.TemporaryDirectory() as scratch, loopback_only() as inside, upstream(inside):
        usual, large = Path(scratch, "usual"), Path(scratch, "large")
        write_inputs(usual, count)
        write_inputs(large, 10 * count)
        for _ in range(rounds):
            for name, command in tools.items():
                runs[name].append(timed(inside, command, usual, 2 * count))
            larger.append(timed(inside, tools["Relevo"], large, 20 * count))
            for name, command in helps.items():
                helped[name].append(timed(inside, command, usual, 0))

    print(f"{count:,} cases on two models, median of {rounds} interleaved rounds\n")
    figures = {name: medians(each) for name, each in runs.items()}
    cpu, _, memory = figures["promptfoo"]
    print_table(
        ("", "CPU s", "Wall s", "Peak MB", "promptfoo's CPU over it", "promptfoo's memory over it"),
        ((name, *row, cpu / row[0], memory / row[2]) for name, row in figures.items()),
    )
    growth = (big / small for big, small in zip(medians(larger), figures["Relevo"], strict=True))
    print_table(
        ("Relevo", "CPU s", "Wall s", "Peak MB"),
        [(f"{10 * count:,} cases", *medians(larger)), (f"Over {count:,} cases", *growth)],
    )
    help_cpu = {name: medians(each)[0] for name, each in helped.items()}
    print_table(
        ("`--help`", "CPU s", "promptfoo's over it"),
        ((name, each, help_cpu["promptfoo"] / each) for name, each in help_cpu.items()),
    )


if __name__ == "__main__":
    main()
