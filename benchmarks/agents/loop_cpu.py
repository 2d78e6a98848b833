"""The CPU of replaying turns of five model calls on two models, beside a bare loop's.

    python -m benchmarks.agents.loop_cpu [--quick]

It also kills a run halfway with SIGKILL, resumes it, and compares the outcomes.
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from aiohttp import web

from benchmarks.harness import REPLAY, measure, print_table
from relevo.cases.writing import dump
from relevo.project import Project
from relevo.runs import load_run

MODELS = ("gpt-4o", "gpt-4o-mini")
CONNECTIONS = "32"
PLAN = ("get_customer", "get_order", "get_policy", "refund")
PROMPT = "You handle refunds for a shop. Look things up before you act. " * 30
SCHEMA = {"type": "object", "properties": {"order": {"type": "integer"}}}
TOOLS = [{"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in PLAN]


class Upstream:
    """A Chat model that calls each tool in turn and then answers. It runs on a thread."""

    def __init__(self) -> None:
        self.calls = 0
        loop = asyncio.new_event_loop()
        self.url = loop.run_until_complete(self._listen())
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def _listen(self) -> str:
        runner = web.ServerRunner(web.Server(self._answer, access_log=None))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{runner.addresses[0][1]}/v1"

    async def _answer(self, request: web.BaseRequest) -> web.Response:
        self.calls += 1
        messages = json.loads(await request.read())["messages"]
        order, done = int(messages[1]["content"].split()[1]), len(messages) // 2 - 1
        message: dict = {"role": "assistant", "content": f"Order {order} is refunded."}
        if done < len(PLAN):
            function = {"name": PLAN[done], "arguments": json.dumps({"order": order})}
            call = {"id": f"call_{done}", "type": "function", "function": function}
            message = {"role": "assistant", "content": None, "tool_calls": [call]}
        usage = {"prompt_tokens": 600 + 150 * done, "completion_tokens": 20}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        return web.json_response({"choices": [choice], "usage": usage})


def write_inputs(folder: Path, count: int, url: str) -> None:
    suite = folder / "evals" / "shop"
    (suite / "cases").mkdir(parents=True)
    (suite / "suite.yaml").write_text(dump({"system": PROMPT, "tools": TOOLS}))
    (folder / "replay.toml").write_text(f'[providers.openai]\nurl = "{url}"\n')
    with (folder / "rows.jsonl").open("w") as rows:
        for order in range(count):
            result = json.dumps({f"field_{n}": f"value {order + n}" for n in range(20)})
            calls = [{"tool": t, "arguments": {"order": order}, "result": result} for t in PLAN]
            question = f"Order {order} arrived broken."
            case = {"input": question, "turn": {"calls": calls}}
            (suite / "cases" / f"order-{order}.yaml").write_text(dump(case))
            messages = [
                {"role": "system", "content": PROMPT},
                {"role": "user", "content": question},
            ]
            row = {
                "messages": messages,
                "tools": TOOLS,
                "calls": dict(zip(PLAN, calls, strict=True)),
            }
            print(json.dumps(row), file=rows)


def outcomes(folder: Path) -> list:
    trials = load_run(Project.find(folder)).trials
    return [(t.case, t.side, t.answer, t.route, t.tokens, t.cost_usd, t.grades) for t in trials]


def main(quick: bool, rounds: int = 3) -> None:
    count, rounds = (100, 1) if quick else (1000, rounds)
    upstream, calls = Upstream(), count * len(MODELS) * (len(PLAN) + 1)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_inputs(folder, count, upstream.url)
        options = {"cwd": folder, "env": os.environ | {"OPENAI_API_KEY": "none"}}
        bare = [sys.executable, Path(__file__).with_name("bare.py"), upstream.url, "rows.jsonl"]
        bare += [CONNECTIONS, *MODELS]
        ours = [REPLAY, "--baseline", MODELS[0], "--against", MODELS[1]]
        ours += ["--concurrency", CONNECTIONS, "--budget", "1000"]
        pairs = [[measure(each, **options).cpu_s for each in (bare, ours)] for _ in range(rounds)]
        assert upstream.calls == 2 * rounds * calls
        whole, upstream.calls = outcomes(folder), 0

        with subprocess.Popen(ours, stderr=subprocess.DEVNULL, **options) as process:
            while upstream.calls < calls / 2 and process.poll() is None:
                time.sleep(0.01)
            process.kill()
        measure([REPLAY, "--resume"], **options)
        same = outcomes(folder) == whole
    bare_s, ours_s = map(statistics.median, zip(*pairs, strict=True))
    header = ("Turns", "Calls", "Bare loop, CPU s", "Relevo, CPU s", "Ratio")
    header += ("Same outcomes after SIGKILL", "Calls made twice")
    row = (count, calls, bare_s, ours_s, ours_s / bare_s, same, upstream.calls - calls)
    print_table(header, [row])


if __name__ == "__main__":
    main(quick="--quick" in sys.argv)
