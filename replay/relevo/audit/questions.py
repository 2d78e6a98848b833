"""What a judge is asked about a case, and so what a person is asked."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from relevo.cases.model import Case
from relevo_graders import Check, Grade, Judged, Rubric


class Choice(Struct, frozen=True):
    key: str
    """What to press: `y`, `n`, or a score."""
    text: str
    passes: bool


class Question(Struct, frozen=True):
    """The checks of one name, such as a case's several `must`. They pass or fail together."""

    name: str
    rubric: Rubric
    references: tuple[str, ...]
    checks: tuple[Check, ...]

    @property
    def choices(self) -> tuple[Choice, ...]:
        rubric = self.rubric
        if rubric.levels:
            return tuple(
                Choice(str(score), rubric.levels.get(score, ""), score >= rubric.at_least)
                for score in range(1, 6)
            )
        return tuple(Choice(word[0], word, word == rubric.passes_on) for word in ("yes", "no"))


def questions_of(case: Case) -> dict[str, Question]:
    """By name. A model's drafts decide nothing, so nobody is asked about them."""
    by_name = defaultdict(list)
    for check in case.checks:
        if check.reviewed and isinstance(check.spec, Judged):
            by_name[check.name].append((check, check.spec))
    questions = {}
    for name, found in by_name.items():
        checks, specs = zip(*found, strict=True)
        # Two rubrics under one name cannot be put as one question.
        if all(spec.rubric == specs[0].rubric for spec in specs):
            references = tuple(spec.against for spec in specs if spec.against is not None)
            questions[name] = Question(name, specs[0].rubric, references, checks)
    return questions


def deciding_grade(grades: Iterable[Grade], name: str) -> Grade | None:
    """Of a judge's grades under one name: a failure, else one that is ungraded, else a pass."""
    judged = (g for g in grades if g.name == name and g.rubric and g.role != "agreement")
    return min(judged, key=lambda grade: (False, None, True).index(grade.passed), default=None)
