"""Loading suites, and the commands that write them, at the usual size and at ten times that.

The loader is set beside PyYAML's C loader, which only parses the same files.
"""

import argparse
import json
import os
import random
import tempfile
import time
from pathlib import Path

import yaml

from benchmarks.harness import REPLAY, measure, print_table
from relevo.cases import load_suites
from relevo.project import Project
from relevo_proxy.keys import Key
from relevo_proxy.records import Exchange
from relevo_proxy.store import append

CASE = """\
input: Hola, ¿cuánto tiempo tengo para devolver el pedido {0}?
category: returns
expect:
  - contains: "{0}"
"""
PROMPT = "You answer for a clothes shop. Returns are free for 14 days.\n" * 30
WORDS = "where is my the parcel shirt size return late refund colour blue can you send change"


def cpu(job) -> float:
    times = []
    for _ in range(5):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def loading(root: Path, count: int) -> list[object]:
    folder = root / "evals" / "shop" / "cases"
    folder.mkdir(parents=True)
    for number in range(count):
        (folder / f"{number}.yaml").write_text(CASE.format(40000 + number), "utf-8")
    project = Project.find(root)
    ours = cpu(lambda: load_suites(project))
    theirs = cpu(lambda: [yaml.load(p.read_bytes(), yaml.CSafeLoader) for p in folder.iterdir()])
    return [count, ours, theirs, ours / theirs]


def call(number: int, chance: random.Random) -> Exchange:
    def text(words: int) -> str:
        return " ".join(chance.choices(WORDS.split(), k=words))

    order = chance.randrange(10**6, 10**7)
    messages = [
        {"role": "system", "content": f"{PROMPT}Customer: buyer{number}@correo.es"},
        {"role": "user", "content": f"{text(25)}. My order number is {order}."},
    ]
    answer = {"role": "assistant", "content": f"Order {order}: {text(60)}."}
    return Exchange(
        id=f"{number:032x}",
        at=1.8e9 + 60 * number,
        provider="openai",
        path="/v1/chat/completions",
        request=json.dumps({"model": "gpt-4.1", "messages": messages}).encode(),
        status=200,
        response=json.dumps({"choices": [{"message": answer, "finish_reason": "stop"}]}).encode(),
    )


def commands(root: Path, count: int) -> list[list[object]]:
    key, chance = Key.generate(), random.Random(0)
    calls = (call(number, chance) for number in range(5 * count))
    append(Project.find(root).state_folder("store"), key.public, calls)
    harvest = ["harvest", "--rules-only", "--sample", str(count)]
    steps = {
        "harvest --rules-only": harvest,
        "the same again": harvest,
        "accept --missed": ["accept", "--missed", "Zorbalek"],
        "accept": ["accept"],
    }
    options = {"cwd": root, "env": os.environ | {"RELEVO_KEY": key.export()}}
    runs = {name: measure([REPLAY, *arguments], **options) for name, arguments in steps.items()}
    return [[name, count, run.cpu_s, run.peak_mb] for name, run in runs.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only the usual size")
    scales = (1,) if parser.parse_args().quick else (1, 10)
    with tempfile.TemporaryDirectory() as scratch:

        def fresh() -> Path:
            return Path(tempfile.mkdtemp(dir=scratch))

        print_table(
            ["Files", "Relevo, CPU s", "PyYAML parsing only, CPU s", "Ratio"],
            [loading(fresh(), 1000 * scale) for scale in scales],
        )
        print_table(
            ["Command", "Cases", "CPU s", "Peak MB"],
            [row for scale in scales for row in commands(fresh(), 200 * scale)],
        )


if __name__ == "__main__":
    main()
