"""Graders, which take an answer and a check and return a grade."""

from relevo_graders import form, groups, wrong_answers
from relevo_graders.agreement import figures_taken
from relevo_graders.argument_formats import ArgumentFormats
from relevo_graders.base import Services
from relevo_graders.checks import GRADERS, TEXT_KEYS, Check, did_you_mean, grade, parse_check
from relevo_graders.conclusion import is_label
from relevo_graders.controls import Control, bad_answers, minimal_edits
from relevo_graders.custom import find_function
from relevo_graders.judge import PAIRWISE_HASH, AskModel, Judge, Judgement, Preference
from relevo_graders.judge_replies import json_objects
from relevo_graders.judged import AsGoodAs, Judged
from relevo_graders.label import Label, closing_label, given_label, label_of
from relevo_graders.language import language_of
from relevo_graders.likeness import rouge_l
from relevo_graders.output_format import FEWEST_ANSWERS, USUAL_SHARE, OutputFormat
from relevo_graders.parts import Part, is_prose, parts_of, with_part
from relevo_graders.refusal import is_refusal
from relevo_graders.rubrics import BUILT_IN as BUILT_IN_RUBRICS, rubric_hash
from relevo_graders.sameness import Difference, canonical_arguments, differences, same_answer
from relevo_graders.sql import canonical_sql
from relevo_graders.structured import parse_json
from relevo_graders.types import (
    Answer,
    Cache,
    Call,
    CheckError,
    Fault,
    Grade,
    Outcome,
    Role,
    Rubric,
    Task,
)

__all__ = [
    "BUILT_IN_RUBRICS",
    "FEWEST_ANSWERS",
    "GRADERS",
    "PAIRWISE_HASH",
    "TEXT_KEYS",
    "USUAL_SHARE",
    "Answer",
    "ArgumentFormats",
    "AsGoodAs",
    "AskModel",
    "Cache",
    "Call",
    "Check",
    "CheckError",
    "Control",
    "Difference",
    "Fault",
    "Grade",
    "Judge",
    "Judged",
    "Judgement",
    "Label",
    "Outcome",
    "OutputFormat",
    "Part",
    "Preference",
    "Role",
    "Rubric",
    "Services",
    "Task",
    "bad_answers",
    "canonical_arguments",
    "canonical_sql",
    "closing_label",
    "did_you_mean",
    "differences",
    "figures_taken",
    "find_function",
    "form",
    "given_label",
    "grade",
    "groups",
    "is_label",
    "is_prose",
    "is_refusal",
    "json_objects",
    "label_of",
    "language_of",
    "minimal_edits",
    "parse_check",
    "parse_json",
    "parts_of",
    "rouge_l",
    "rubric_hash",
    "same_answer",
    "with_part",
    "wrong_answers",
]
