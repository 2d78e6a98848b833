"""python -m benchmarks.anonymize [--quick]

Needs RELEVO_SHARED. Presidio is installed on first use, with its default English model; set
RELEVO_PRESIDIO_PYTHON to use an interpreter that has both already.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.anonymize import conversations, scaling
from benchmarks.anonymize.labelled import Score, is_held_out, read_chat, read_jsonl
from benchmarks.harness import PEERS, loopback_only, measure, print_table, shared_data
from relevo.anonymize import Anonymizer, Tagging
from relevo.project import Project
from relevo_proxy.keys import Key

_ROOT = Path(__file__).parents[2]


def presidio_python() -> Path:
    """conda-forge is where spaCy's model is published as a package."""
    folder = PEERS / "presidio"
    if not (folder / "installed").exists():
        packages = ["python=3.11", "pip", "spacy", "spacy-model-en_core_web_lg"]
        measure(["micromamba", "create", "-y", "-p", folder, "-c", "conda-forge", *packages])
        measure([folder / "bin" / "pip", "install", "presidio-analyzer", "presidio-anonymizer"])
        (folder / "installed").touch()
    return folder / "bin" / "python"


def run_presidio(sets: dict[str, list[str]]) -> dict[str, dict]:
    python = os.environ.get("RELEVO_PRESIDIO_PYTHON") or presidio_python()
    with tempfile.TemporaryFile("w+") as texts, loopback_only() as isolated:
        json.dump(sets, texts)
        texts.seek(0)
        script = Path(__file__).with_name("presidio_peer.py")
        return json.loads(measure([*isolated, python, script], stdin=texts).output)


def run_ours(anonymizer: Anonymizer, sets: dict[str, list[str]]) -> dict[str, dict]:
    results = {}
    for name, texts in sets.items():
        start = time.process_time()
        spans = [[(s.start, s.end) for s in found] for _, found in anonymizer.texts(texts)]
        results[name] = {"spans": spans, "cpu_s": time.process_time() - start}
    return results


def print_accuracy(sets: dict[str, list[dict]], results: dict[str, dict]) -> None:
    scores = {
        (name, detector): Score.of(rows, result[name]["spans"])
        for name, rows in sets.items()
        for detector, result in results.items()
    }
    table = []
    for (name, detector), score in scores.items():
        kb = sum(len(row["text"].encode()) for row in sets[name]) / 1000
        speed = kb / results[detector][name]["cpu_s"]
        table.append(
            [name, detector, score.values["all"], 100 * score.leak(), 100 * score.over, speed]
        )
    print_table(["Texts", "Detector", "Values", "Leak %", "Over %", "KB per CPU-second"], table)
    for name in ("held out", "chat, held out"):
        groups = scores[name, "Relevo"].values
        print_table(
            [f"Leak % ({name})", "Values", *results],
            (
                [group, groups[group], *(100 * scores[name, d].leak(group) for d in results)]
                for group in sorted(groups, key=lambda group: (len(group) == 2, group))
            ),
        )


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
    rows = read_jsonl(shared_data() / "pii" / "texts.jsonl")[::step]
    talks = read_jsonl(shared_data() / "pii" / "conversations.jsonl")[::step]
    sets = {
        "tuned on": [row for row in rows if not is_held_out(row)],
        "held out": [row for row in rows if is_held_out(row)],
        "chat, held out": read_chat("chat-held-out.txt"),
        "other styles, held out": read_chat("mixed-held-out.txt"),
    }
    texts = {name: [row["text"] for row in some] for name, some in sets.items()}
    presidio = run_presidio(texts | {"talks": conversations.distinct_texts(talks)})
    # Before this process loads anything, since a child's peak memory starts from its parent's.
    print_harvest(talks, presidio["talks"]["cpu_s"])

    rules, full = Anonymizer(b"key"), Anonymizer(b"key", None, Tagging.with_model())
    full.texts(["Warm up with Ana Zorblat, ana@example.com, 212-555-0100."])
    results = {
        "Relevo": run_ours(full, texts),
        "Relevo, rules only": run_ours(rules, texts),
        "Presidio": presidio,
    }
    sets["all texts"] = sets["tuned on"] + sets["held out"]
    for result in results.values():
        result["all texts"] = {k: v + result["held out"][k] for k, v in result["tuned on"].items()}
    print_accuracy(sets, results)
    print_scaling(rules, full, 1_000_000 // step)


if __name__ == "__main__":
    main()
