"""Runs: every answer and grade of one replay, kept in the local state."""

from relevo.runs.erasing import count_judgements, erase_caches, erase_cases, require_no_run_going
from relevo.runs.store import load_run, run_ids, save_run

__all__ = [
    "count_judgements",
    "erase_caches",
    "erase_cases",
    "load_run",
    "require_no_run_going",
    "run_ids",
    "save_run",
]
