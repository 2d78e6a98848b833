"""How often the verdict is right on real judges' opinions, and how many judge calls it takes.

Usage: RELEVO_SHARED=FOLDER python -m benchmarks.verdicts [--quick]. The folder's `outcomes` holds
WildBench's scores and LLMBar's verdicts, which a stand-in judge replays through the real grading.
"""

import asyncio
import csv
import json
import os
import random
import sys
from collections import Counter
from pathlib import Path

from benchmarks.harness import print_table
from relevo.cases.model import Case
from relevo.compare import Report, compare
from relevo.grading.format_changes import mark_format_changes
from relevo.grading.grader import Subject, TrialGrader
from relevo.grading.vetting import edits_to_plant
from relevo.runs.model import Run, RunCase, Side, Trial
from relevo_graders import Answer, Judge, Services, Task
from relevo_proxy.dialects.neutral import WireRequest

QWEN, GREEDY, GPT_35 = "Qwen1.5-72B-Chat", "Qwen1.5-72B-Chat-greedy", "gpt-3.5-turbo-0125"
MATERIAL_POINTS = 2


async def one_by_one(title, items, work):
    for item in items:
        await work(item)


def graded_report(rows, decide=None, margin=0.05) -> tuple[Report, int]:
    """Grade and compare as a run does. Return the report and the number of judge calls.

    Each row is a task, its checks, and each side's answer or the `Cause` of its having none.
    `decide` gives the judge's verdict on its message.
    """
    calls = 0

    async def ask(system, message, schema):
        nonlocal calls
        calls += 1
        return json.dumps({"reasoning": "Compared.", "verdict": decide(json.loads(message))})

    request = WireRequest(dialect="openai-chat", model="", body={})
    subjects, trials, cases = {}, {}, []
    for number, (task, checks, *answers) in enumerate(rows):
        name = f"suite/{number}"
        case = Case(
            id=name, path=Path(), digest="", request=request, checks=checks, conversation=name
        )
        cases.append(
            RunCase(id=name, digest="", suite="suite", conversation=name, recorded=task.recorded)
        )
        for side, answer in enumerate(answers):
            subjects[name, side] = Subject(
                case=case, suite="suite", task=task, checks=checks, made_the_recording=True
            )
            found = {"answer": answer}
            if not isinstance(answer, Answer):
                found = {"status": answer.status, "cause": answer}
            trials[name, side, 0] = Trial(case=name, side=side, **found)
    judges = {"suite": Judge(ask, "judge")} if decide else {}
    grader = TrialGrader(
        subjects, judges, Services(), one_by_one, edits_to_plant(len(rows), margin)
    )

    async def grade():
        await grader.vet_rubrics(judges)
        await grader.grade_answers(trials)
        mark_format_changes(grader.subjects, trials, ())
        await grader.judge_pairs(trials)

    asyncio.run(grade())
    run = Run(
        id="run",
        at=0,
        sides=tuple(Side(label=f"side {n}", model="") for n in range(len(rows[0]) - 2)),
        margin=margin,
        cases=tuple(cases),
        trials=tuple(trials.values()),
        judges=grader.vetting.uses,
    )
    return compare(run), calls


def by_scores(pairs, rng, catches=1.0):
    """Compare two models by their scores. The judge notices that share of the planted edits."""
    rows, scores = [], {}
    for number, pair in enumerate(pairs):
        texts = [f"This is the answer of side {side} to prompt {number}." for side in "AB"]
        scores |= dict(zip(texts, pair, strict=True))
        task = Task(question=f"{number} {rng.random()}", transcript=str(number))
        rows.append((task, (), *map(Answer, texts)))

    def decide(material):
        first, second = (scores.get(material[key]) for key in ("answer_1", "answer_2"))
        if first is None or second is None:
            noticed = random.Random(rows[int(material["conversation"])][0].question).random()
            return "tie" if noticed >= catches else "2" if first is None else "1"
        if first == second:
            return "tie"
        winner = "1" if first > second else "2"
        return winner if abs(first - second) >= MATERIAL_POINTS else f"{winner}_slightly"

    return graded_report(rows, decide)


def wildbench(folder: Path, candidate: str | None, cases: int, samples: int, catches=1.0):
    """Return the share of each verdict, and the judge calls a case.

    With no `candidate`, the model meets its exact equal: its sampled and greedy answers are dealt
    to the two sides at random.
    """
    with (folder / "wildbench-scores.csv").open() as file:
        table = list(csv.DictReader(file))
    rng, verdicts, calls = random.Random(0), Counter(), 0
    for _ in range(samples):
        pairs = [
            [float(row[QWEN]), float(row[candidate or GREEDY])]
            for row in rng.choices(table, k=cases)
        ]
        for pair in () if candidate else pairs:
            rng.shuffle(pair)
        report, asked = by_scores(pairs, rng, catches)
        verdicts[report.candidates[0].verdict] += 1
        calls += asked
    return {
        verdict: count / samples for verdict, count in verdicts.items()
    }, calls / samples / cases


def llmbar_rows(folder: Path):
    return [json.loads(line) for line in (folder / "llmbar.jsonl").read_text().splitlines()]


def llmbar(folder: Path, judge: str) -> Report:
    """Compare the better answers with the worse, as GPT-4 judged them in each order."""
    rows, verdicts = [], {}
    for row in llmbar_rows(folder):
        better, worse = (row["a"], row["b"]) if row["better"] == "a" else (row["b"], row["a"])
        task = Task(question=row["question"], transcript=row["question"])
        rows.append((task, (), Answer(worse), Answer(better)))
        for order, winner in zip(("ab", "ba"), row["verdicts"], strict=True):
            key = (row["question"], *(row[each] for each in order))
            verdicts[key] = str(order.index(winner) + 1)
    real = {(question, first) for question, first, _ in verdicts}

    def decide(material):
        key = material["conversation"], material["answer_1"], material["answer_2"]
        if judge == "always picks the first":
            return "1"
        if key in verdicts:
            return verdicts[key]
        if judge == "misses 60% of the edits" and random.Random(key[0]).random() < 0.6:
            return "tie"
        return "1" if key[:2] in real else "2"

    return graded_report(rows, decide)[0]


def second_order(folder: Path) -> None:
    """Show what the second order does to a first verdict. LLMBar's judge was allowed no tie."""
    counts = Counter(
        (first == row["better"], first != second)
        for row in llmbar_rows(folder)
        for first, second in (row["verdicts"], row["verdicts"][::-1])
    )
    rows = [
        (name, counts[right, False] + counts[right, True], counts[right, True])
        for name, right in (("Right", True), ("Wrong", False))
    ]
    print_table(("First verdict", "Verdicts", "Overruled by the other order"), rows)


def main() -> None:
    if not (shared := os.environ.get("RELEVO_SHARED")):
        sys.exit("Set RELEVO_SHARED to the folder that holds `outcomes`.")
    folder, samples = Path(shared) / "outcomes", 40 if "--quick" in sys.argv else 200
    rows = []
    for name, candidate, cases, catches in (
        ("Its exact equal", None, 400, 1.0),
        ("Its exact equal; the judge misses 10% of the edits", None, 400, 0.9),
        ("GPT-3.5", GPT_35, 150, 1.0),
    ):
        shares, calls = wildbench(folder, candidate, cases, samples, catches)
        found = (f"{shares.get(verdict, 0):.1%}" for verdict in ("safe", "worse"))
        rows.append((name, cases, *found, f"{calls:.2f}"))
    print_table(("Qwen1.5-72B against", "Cases", "`safe`", "`worse`", "Judge calls a case"), rows)
    rows = []
    for name in ("GPT-4", "always picks the first", "misses 60% of the edits"):
        report = llmbar(folder, name)
        (judge,) = report.judges
        caught = f"{judge.controls_caught} of {judge.controls_planted}"
        contradictions = f"{judge.contradictions} of {judge.pairs}"
        rows.append((name, caught, contradictions, judge.trusted, report.candidates[0].verdict))
    print_table(("Judge", "Edits caught", "Contradictions", "Trusted", "Verdict"), rows)
    second_order(folder)


if __name__ == "__main__":
    main()
