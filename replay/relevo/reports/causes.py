"""Why a candidate lost cases: the causes in words, and accuracy by field."""

from collections.abc import Iterator, Sequence

from relevo.compare.model import CandidateResult, FieldResult, LossCause, ModelResult
from relevo.reports.layout import Cell, Remarks, Table
from relevo.reports.tables import estimated
from relevo.wording import counted, number, shortened

_MOST_CAUSES = 4
_LONGEST_REASON = 160
_FIELD_TITLES = {"content": "Accuracy by field", "agreement": "Same as the recording, by field"}


def largest_causes(causes: Sequence[LossCause]) -> Remarks:
    items = [about_cause(cause) for cause in causes[:_MOST_CAUSES]]
    if more := len(causes) - len(items):
        items.append(f"The HTML and JSON reports list {counted(more, 'smaller cause')}.")
    return Remarks(causes_title(causes), tuple(items))


def causes_title(causes: Sequence[LossCause]) -> str:
    return "Why it got worse" if any(c.regressed for c in causes) else "Where it differs"


def about_cause(cause: LossCause) -> str:
    """Write a cause with its size and its example."""
    reason = shortened(cause.example.reason, _LONGEST_REASON)
    example = f"In {cause.example.case}: {reason}" if reason else f"See {cause.example.case}."
    return f"{cause.name} ({cause_size(cause)}). {example}"


def cause_size(cause: LossCause) -> str:
    sizes = ((len(cause.regressed), "worse"), (len(cause.unsettled), "unsettled"))
    return ", ".join(f"{count:,} {word}" for count, word in sizes if count)


def field_tables(
    baseline: ModelResult, candidate: CandidateResult, most: int | None
) -> Iterator[Table]:
    """Set each field's accuracy beside the baseline's, the largest fall first."""
    before = {(one.name, one.role): one.accuracy for one in baseline.fields}

    def gain(field: FieldResult) -> float:
        old = before.get((field.name, field.role))
        return field.accuracy.value - old.value if field.accuracy and old else 0.0

    for role, title in _FIELD_TITLES.items():
        fields = sorted((one for one in candidate.fields if one.role == role), key=gain)
        rows = tuple(
            (
                Cell(one.name),
                Cell(number(one.cases)),
                estimated(before.get((one.name, role))),
                estimated(one.accuracy),
            )
            for one in fields[:most]
        )
        if rows:
            cut = f": the worst {most} of {len(fields):,}" if len(fields) > len(rows) else ""
            header = ("Field", "Cases", baseline.model, candidate.model)
            yield Table(title + cut, header, rows, words=(0, 2, 3), detail=True)
