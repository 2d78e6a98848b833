"""Writes the report as CSV, a row for each answer. Text is escaped so it is never a formula."""

import csv
import io
import re
from collections import defaultdict

from msgspec.structs import astuple

from relevo.compare import why_it_failed
from relevo.compare.model import Report
from relevo.grading import passed
from relevo.runs.model import Run
from relevo.wording import printable
from relevo_proxy.dialects.neutral import Tokens

_KINDS = Tokens.__struct_fields__
HEADER = (
    *("case", "suite", "category", "site", "conversation", "origin", "weight", "model", "repeat"),
    *("status", "passed", "reason", "grades", "preference", "cost_usd", "latency_s"),
    *("first_token_s", *(f"{kind}_tokens" for kind in _KINDS), "changes", "question", "answer"),
    *("causes", "judge_reason", "other_format"),
)
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_LONGEST_CELL = 32_000
"""Excel spills a cell of over 32,767 characters into the next, where it could start a formula."""
_RESULTS = {True: "pass", False: "fail", None: "ungraded"}


def render(report: Report, run: Run) -> str:
    rows = {case.id: row for row, case in enumerate(run.cases)}
    causes: defaultdict[tuple[str, int], list[str]] = defaultdict(list)
    for side, candidate in enumerate(report.candidates, 1):
        for cause in candidate.causes:
            for case_id in cause.cases:
                causes[case_id, side].append(cause.name)
    out = io.StringIO()
    writer = csv.writer(out, quoting=csv.QUOTE_ALL)
    writer.writerow(HEADER)
    for trial in sorted(run.trials, key=lambda t: (rows[t.case], t.side, t.repeat)):
        case, result = run.cases[rows[trial.case]], passed(trial)
        grades = (
            f"{grade.title}: {_RESULTS[grade.passed]}"
            + ("" if grade.score is None else f" ({grade.score:.3g})")
            for grade in trial.grades
        )
        cells = (
            *(case.id, case.suite, case.category, case.site, case.conversation, case.origin),
            *(case.weight, run.sides[trial.side].label, trial.repeat + 1, trial.status),
            *(None if result is None else int(result), why_it_failed(trial), " | ".join(grades)),
            *(trial.preference, trial.cost_usd, trial.latency_s, trial.first_token_s),
            *(astuple(trial.tokens) if trial.tokens else [None] * len(_KINDS)),
            *(" | ".join(trial.changes), case.question, trial.answer and trial.answer.whole),
            *(" | ".join(causes[case.id, trial.side]), trial.judgement and trial.judgement.reason),
            trial.format_change,
        )
        writer.writerow([_as_text(cell) if isinstance(cell, str) else cell for cell in cells])
    return out.getvalue()


def render_unchanged(sentence: str) -> str:
    return ",".join(HEADER) + "\n"


def _as_text(text: str) -> str:
    """Cut a cell to what Excel takes, and keep it from starting a formula."""
    if len(text) > _LONGEST_CELL:
        text = text[:_LONGEST_CELL] + "…"
    return ("'" if _FORMULA.match(text) else "") + printable(text)
