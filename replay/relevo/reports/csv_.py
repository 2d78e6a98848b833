"""Every answer as a row of CSV that a spreadsheet will not run."""

import csv
import io
import re

from msgspec.structs import astuple

from relevo.compare.model import Report
from relevo.compare.outcomes import fault
from relevo.grading.evidence import passed
from relevo.runs.model import Run
from relevo.wording import printable
from relevo_proxy.dialects.neutral import Tokens

_KINDS = Tokens.__struct_fields__
HEADER = (
    *("case", "suite", "category", "site", "conversation", "origin", "weight", "model", "repeat"),
    *("status", "passed", "reason", "grades", "preference", "cost_usd", "latency_s"),
    *("first_token_s", *(f"{kind}_tokens" for kind in _KINDS), "changes", "question", "answer"),
)
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_LONGEST_CELL = 32_000
"""Excel spills a cell of over 32,767 characters into the next, where it could start a formula."""
_RESULTS = {True: "pass", False: "fail", None: "ungraded"}


def render(report: Report, run: Run) -> str:
    rows = {case.id: row for row, case in enumerate(run.cases)}
    out = io.StringIO()
    writer = csv.writer(out, quoting=csv.QUOTE_ALL)
    writer.writerow(HEADER)
    for trial in sorted(run.trials, key=lambda t: (rows[t.case], t.side, t.repeat)):
        case, result = run.cases[rows[trial.case]], passed(trial)
        grades = (
            f"{grade.name}: {_RESULTS[grade.passed]}"
            + ("" if grade.score is None else f" ({grade.score:.3g})")
            for grade in trial.grades
        )
        cells = (
            *(case.id, case.suite, case.category, case.site, case.conversation, case.origin),
            *(case.weight, run.sides[trial.side].label, trial.repeat + 1, trial.status),
            *(None if result is None else int(result), fault(trial), " | ".join(grades)),
            *(trial.preference, trial.cost_usd, trial.latency_s, trial.first_token_s),
            *(astuple(trial.tokens) if trial.tokens else [None] * len(_KINDS)),
            *(" | ".join(trial.changes), case.question, trial.answer and trial.answer.whole),
        )
        writer.writerow([_inert(cell) if isinstance(cell, str) else cell for cell in cells])
    return out.getvalue()


def _inert(text: str) -> str:
    if len(text) > _LONGEST_CELL:
        text = text[:_LONGEST_CELL] + "…"
    return ("'" if _FORMULA.match(text) else "") + printable(text)
