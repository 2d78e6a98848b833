"""An answer and an expectation in, a grade out."""

from relevo_graders.base import Services
from relevo_graders.checks import GRADERS, TEXT_KEYS, Check, grade, parse_check
from relevo_graders.conclusion import is_label
from relevo_graders.controls import plant, plant_pairwise
from relevo_graders.custom import find_function
from relevo_graders.embedder import Embedder
from relevo_graders.judge import PAIRWISE_HASH, Judge
from relevo_graders.judged import Judged
from relevo_graders.label import closing_label, given_label
from relevo_graders.rubrics import rubric_hash
from relevo_graders.sameness import Difference, canonical_arguments, differences, same_answer
from relevo_graders.types import Answer, Call, CheckError, Grade, Outcome, Role, Rubric, Task

__all__ = [
    "GRADERS",
    "PAIRWISE_HASH",
    "TEXT_KEYS",
    "Answer",
    "Call",
    "Check",
    "CheckError",
    "Difference",
    "Embedder",
    "Grade",
    "Judge",
    "Judged",
    "Outcome",
    "Role",
    "Rubric",
    "Services",
    "Task",
    "canonical_arguments",
    "closing_label",
    "differences",
    "find_function",
    "given_label",
    "grade",
    "is_label",
    "parse_check",
    "plant",
    "plant_pairwise",
    "rubric_hash",
    "same_answer",
]
