"""How well graders and signals read text that played no part in tuning them.

Real models' answers are scored when RELEVO_MMLU_PRO names the `eval_results` folder of a clone of
TIGER-AI-Lab/MMLU-Pro. The benchmark guesses at random where it reads no letter, and takes the first
of several, so it gives weak models points that they did not earn.
"""

import json
import os
import random
import re
import sys
import zipfile
from collections import Counter
from pathlib import Path

from benchmarks.harness import print_table
from relevo.traffic.signals.correction import is_correction
from relevo_graders import Answer, Task
from relevo_graders.label import Label

CORRECTIONS = Path(__file__).parents[1] / "fixtures" / "signals" / "corrections-test.jsonl"
TUNED_ON = {
    "gemini-1.5-pro-002",
    "gemini-1.5-flash-002",
    "Meta-Llama-3_1-8B-Instruct",
    "Meta-Llama-3-70B",
    "Qwen1.5-7B-Chat",
    "DeepSeek-Coder-V2",
    "Qwen1.5-72B-Chat",
    "Mistral-7B-Instruct-v0.2",
    "Phi-3-mini-4k-instruct",
}


def corrections() -> None:
    turns = map(json.loads, CORRECTIONS.read_text("utf-8").splitlines())
    seen = Counter((turn["correction"], is_correction(turn["text"])) for turn in turns)
    found = seen[True, True]
    precision = f"{found}/{found + seen[False, True]}"
    recall = f"{found}/{found + seen[True, False]}"
    print_table(["Signal", "Precision", "Recall"], [["correction", precision, recall]])


def label_scores(path: Path, questions: int) -> list[float]:
    """Return the percentage right by our reading and by the benchmark's, and that unread."""
    with zipfile.ZipFile(path) as archive:
        name = next(n for n in archive.namelist() if n.endswith(".json") and "MACOSX" not in n)
        rows = [row for row in json.loads(archive.read(name)) if isinstance(row, dict)]
    rows = random.Random(0).sample(rows, questions)
    texts = (row.get("model_outputs") or row.get("generated_text") or "" for row in rows)
    outcomes = [
        Label(row["answer"]).check(Task(), Answer(text))
        for row, text in zip(rows, texts, strict=True)
    ]
    counts = (
        sum(bool(outcome.passed) for outcome in outcomes),
        sum(row["pred"] == row["answer"] for row in rows),
        sum(outcome.unread for outcome in outcomes),
    )
    return [100 * count / questions for count in counts]


def labels(folder: Path, questions: int) -> None:
    rows = []
    for path in sorted(folder.glob("model_outputs_*.zip")):
        model = re.sub(r"^model_outputs_|_\d-?shots.*", "", path.name)
        if model not in TUNED_ON:
            rows.append([model, *label_scores(path, questions)])
    print_table(["Model", "Right, %", "By the benchmark, %", "No label read, %"], rows)


if __name__ == "__main__":
    corrections()
    if results := os.environ.get("RELEVO_MMLU_PRO"):
        labels(Path(results), 200 if "--quick" in sys.argv else 2000)
