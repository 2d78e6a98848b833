"""Cases and suites: their files, and the form that a run takes them in."""

from relevo.cases.loader import load_suites, reload_case
from relevo.cases.tasks import task_of, with_prompt

__all__ = ["load_suites", "reload_case", "task_of", "with_prompt"]
