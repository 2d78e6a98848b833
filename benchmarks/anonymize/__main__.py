"""python -m benchmarks.anonymize [--quick]

Harvests real conversations, and times long inputs. Needs RELEVO_SHARED.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.anonymize import conversations, scaling
from benchmarks.anonymize.labelled import read_jsonl
from benchmarks.anonymize.presidio import run_presidio
from benchmarks.harness import measure, print_table, shared_data
from relevo.anonymize import Anonymizer, Tagging
from relevo.project import Project
from relevo_proxy.keys import Key

_ROOT = Path(__file__).parents[2]


def print_harvest(talks: list[dict], presidio_s: float) -> None:
    key = Key.generate()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "replay.toml").touch()
        calls = conversations.record(Project.find(root), key.public, talks)
        environment = os.environ | {"RELEVO_KEY": key.export(), "PYTHONPATH": str(_ROOT)}
        done = measure(
            [sys.executable, "-m", "benchmarks.anonymize.harvesting"], cwd=root, env=environment
        )
        times = json.loads(done.output.splitlines()[-1])
        counts = conversations.check(root, talks)
    print_table(
        [f"Harvest of {len(talks)} conversations, {calls} calls", ""],
        [
            ["Cases written", counts["cases"]],
            ["Personal values left", counts["left"]],
            ["Tool-call ids that no longer match", counts["unmatched"]],
            ["Distinct system prompts", counts["prompts"]],
            ["CPU s, whole harvest, loading apart", times["cpu_s"]],
            ["CPU s, Presidio on the de-duplicated text, loading apart", presidio_s],
            ["Ratio", times["cpu_s"] / presidio_s],
            ["CPU s, imports and loading", times["load_s"]],
            ["Peak MB", done.peak_mb],
        ],
    )


def print_scaling(rules: Anonymizer, full: Anonymizer, size: int) -> None:
    def row(name: str, anonymizer: Anonymizer, make, size: int) -> list:
        small, large = (scaling.cpu_s(anonymizer, make(n)) for n in (size // 10, size))
        return [name, size // 1000, small, large, large / small]

    rows = [row(name, rules, make, size) for name, make in scaling.INPUTS.items()]
    rows.append(row("customers' messages, with models", full, scaling.with_loose_names, size // 5))
    print_table(["One message", "KB", "CPU s at a tenth", "CPU s", "Ratio"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the data")
    step = 10 if parser.parse_args().quick else 1
    os.environ["OMP_NUM_THREADS"] = "1"
    talks = read_jsonl(shared_data() / "pii" / "conversations.jsonl")[::step]
    presidio = run_presidio({"talks": conversations.distinct_texts(talks)})
    print_harvest(talks, presidio["talks"]["cpu_s"])

    rules, full = Anonymizer(b"key"), Anonymizer(b"key", None, Tagging.with_model())
    full.texts(["Warm up with Ana Zorblat, ana@example.com, 212-555-0100."])
    print_scaling(rules, full, 1_000_000 // step)


if __name__ == "__main__":
    main()
