"""A project with a loopback provider and a small suite, for tests of whole runs."""

import json
import re
from contextlib import contextmanager

import relevo
from relevo.project import Project
from relevo.runs import load_run
from support.provider import serve


def right(call):
    """The answer that `Lab.cases` expects."""
    return f"Order {number(call)} is on its way."


def number(call):
    return int(re.search(r"\d+", call.question)[0])


class Lab:
    def __init__(self, root, provider):
        self.root = root
        self.provider = provider
        self.configure()

    def configure(self, extra="", dialect="openai-chat", key_env=None, price=None):
        """`price` is USD per million tokens, of input and of output, for every local model."""
        if price:
            extra += f'\n[prices."local:*"]\ninput = {price[0]}\noutput = {price[1]}\n'
        table = self.provider.table("local", dialect, key_env)
        (self.root / "replay.toml").write_text(table + extra)

    def write(self, path, content):
        """JSON is YAML, so a mapping is written as that."""
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content))
        return file

    def suite(self, **settings):
        self.write("evals/shop/suite.yaml", {"baseline": "local:old", **settings})

    def cases(self, count, start=0, **fields):
        if not (self.root / "evals/shop/suite.yaml").exists():
            self.suite()
        for n in range(start, start + count):
            case = {"input": f"Where is order {n}?", "expect": [{"contains": f"Order {n} "}]}
            self.write(f"evals/shop/cases/c{n}.yaml", {**case, **fields})

    def recorded(self, count, stream=False, body=None, **fields):
        """Cases as if harvested from `local:old`."""
        for n in range(count):
            messages = [{"role": "user", "content": f"Where is order {n}?"}]
            request = {"dialect": "openai-chat", "model": "old", "stream": stream}
            recording = {
                "provider": "local",
                "at": "2026-12-01T10:00:00Z",
                "answer": {"text": f"Order {n} is on its way."},
                "usage": {"tokens": {"input": 100, "output": 20}},
                "latency_s": 1.5,
            }
            case = {
                "request": {**request, "body": {"messages": messages, **(body or {})}},
                "recorded": recording,
                "expect": [{"contains": f"Order {n} "}],
            }
            self.write(f"evals/shop/cases/c{n}.yaml", {**case, **fields})

    def replay(self, against="local:new", **options):
        return relevo.replay(against, **{"retry_for": 0.3, **options})

    def run(self):
        return load_run(Project.find(self.root))

    def calls(self, model=None):
        return [call for call in self.provider.calls if model in (None, call.model)]


@contextmanager
def open_lab(root):
    with serve(right) as provider:
        yield Lab(root, provider)
