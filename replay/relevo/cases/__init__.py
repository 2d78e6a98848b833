"""Cases and suites: their files, and the form that a run takes them in."""

from relevo.cases.loader import cases_from, load_suites, reload_case
from relevo.cases.tasks import answer_of, task_of, with_prompt

__all__ = ["answer_of", "cases_from", "load_suites", "reload_case", "task_of", "with_prompt"]
