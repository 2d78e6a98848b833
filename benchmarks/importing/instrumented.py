"""Compare the cases from each real instrumentation's log with those from the proxy's recording.

`app.py` makes its calls once, through the proxy and under the instrumentation, so both see the
very same calls.
"""

import json
import os
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.harness import REPLAY, print_table, python_peer
from benchmarks.importing import shop
from relevo.cases import load_suites
from relevo.cases.model import Case
from relevo.harvest import Options, harvest
from relevo.importers.calls import Reason, embedded
from relevo.importers.run import ImportOptions, import_files
from relevo.project import Project
from relevo_proxy.dialects import decode_request
from relevo_proxy.dialects.neutral import Message, ToolResult

SDKS = ("openai==3.77.0", "anthropic==2.25.0", "opentelemetry-exporter-otlp-proto-common")
CURRENT = (
    "openinference-instrumentation-openai==0.1.81",
    "openinference-instrumentation-anthropic==3.1.0",
    "openinference-instrumentation-langchain==0.1.90",
    "opentelemetry-instrumentation-openai==0.62.4",
    "opentelemetry-instrumentation-anthropic==0.62.4",
    "opentelemetry-instrumentation-genai-openai==1.3b0",
    "opentelemetry-instrumentation-genai-anthropic==1.3b0",
    "langfuse==5.4.0",
    "langsmith==0.18.5",
    "langchain==1.7.1",
    "langchain-openai==1.8.11",
    "langchain-anthropic==1.9.3",
)
INDEXED = (
    "opentelemetry-instrumentation-openai==0.47.3",
    "opentelemetry-instrumentation-anthropic==0.47.3",
    "opentelemetry-semantic-conventions-ai==0.4.13",
    "opentelemetry-sdk==1.37.0",
    "wrapt<2",
    "httpx",
)
STRANDS = ("strands-agents[openai]==1.72.0", "opentelemetry-exporter-otlp-proto-common")
PEERS = {
    "instrumentations": (*SDKS, *CURRENT),
    "openllmetry-indexed": (*SDKS, *INDEXED),
    "litellm-logging": ("litellm==1.115.1",),
    "strands": STRANDS,
    "strands+openinference": (*STRANDS, CURRENT[0]),
}
RUNS = (
    "openinference",
    "openinference-langchain",
    "langsmith",
    "langsmith-langchain",
    "opentelemetry",
    "openllmetry",
    "openllmetry-indexed",
    "langfuse",
    "langfuse-langchain",
    "strands",
)
# The tracers whose logs lack something, with what the manual tells an app to add.
RUNS_WITH_ADDITIONS = (
    "opentelemetry+bodies",
    "openllmetry+bodies",
    "openllmetry-indexed+bodies",
    "langfuse+bodies",
    "langfuse-langchain+bodies",
    "strands+openinference",
)


def python_for(name: str) -> Path:
    peer = name.removesuffix("+bodies")
    peer = peer if peer in PEERS else "instrumentations"
    return python_peer(peer, *PEERS[peer]) / "python"


def new_project(folder: Path, url: str) -> Project:
    folder.mkdir()
    (folder / "replay.toml").write_text(
        f'[providers.openai]\nurl = "{url}/v1"\n[providers.anthropic]\nurl = "{url}"\n'
    )
    return Project.find(folder)


@contextmanager
def recording(project: Project) -> Iterator[str]:
    """Run the proxy, and yield its URL."""
    command = [REPLAY, "record", "--port", "0"]
    with subprocess.Popen(command, cwd=project.root, stdout=subprocess.PIPE, text=True) as proxy:
        try:
            yield next(m[0] for line in proxy.stdout if (m := re.search(r"http://[\d.:]+", line)))
        finally:
            proxy.terminate()


def shown(message: Message) -> tuple[Any, ...]:
    """Return a message's content for comparing, without the ids of its tool calls."""
    results = [part.text for part in message.parts if isinstance(part, ToolResult)]
    calls = [(call.name, embedded(call.arguments)) for call in message.tool_calls]
    return message.role, message.text, calls, results


def described(case: Case, cases: tuple[Case, ...]) -> dict[str, Any]:
    request, recorded = decode_request(case.request), case.recorded
    return {
        "prompt": [shown(message) for message in request.messages],
        "model": (recorded.provider, request.model),
        "tools": request.tools,
        "schema": request.output_schema,
        "answer": recorded.answer,
        "tokens": recorded.usage and recorded.usage.tokens,
        "checks": [check.spec for check in case.checks],
        "turn": case.turn and (case.turn.number, case.turn.calls),
        "conversation": sum(other.conversation == case.conversation for other in cases),
        "effort": request.effort,
        "token limit": request.max_tokens,
        "temperature": request.temperature,
        "stop sequences": request.stop,
        "API": case.request.dialect,
    }


def harvested(project: Project) -> dict[str, dict[str, Any]]:
    """Harvest every call, and return each case's description under its question."""
    harvest(project, Options(everything=True, rules_only=True))
    (suite,) = load_suites(project)
    return {
        decode_request(case.request).last_user_text: described(case, suite.cases)
        for case in suite.cases
    }


def compare(name: str, url: str, folder: Path) -> list[object]:
    recorded, imported = (new_project(folder / f"{name}-{n}", url) for n in (1, 2))
    log = imported.root / "log.jsonl"
    with recording(recorded) as proxy:
        app = [python_for(name), Path(__file__).with_name("app.py"), name]
        subprocess.run([*app, f"{proxy}/openai", f"{proxy}/anthropic", log], check=True)
    summary = import_files(imported, [log], ImportOptions()).calls
    left_out = {r.name: n for r, n in summary.left_out.items() if r is not Reason.NOT_A_CALL}
    ours, theirs = harvested(recorded), harvested(imported)
    differing = [
        [field for field, value in case.items() if ours[question][field] != value]
        for question, case in theirs.items()
    ]
    differences = Counter(field for fields in differing for field in fields)
    counts = [len(ours), len(theirs), differing.count([])]
    return [name, summary.added, json.dumps(left_out), *counts, json.dumps(differences)]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, shop.serve() as url:
        os.environ["XDG_CONFIG_HOME"] = folder
        header = [
            "Log",
            "Calls in",
            "Left out",
            "Cases recorded",
            "Imported",
            "Same",
            "Differences",
        ]
        for runs in (RUNS, RUNS_WITH_ADDITIONS):
            print_table(header, (compare(name, url, Path(folder)) for name in runs))
