"""Runs: every answer and grade of one replay, kept in the local state."""

from relevo.runs.store import erase_cases, load_run, run_ids, save_run

__all__ = ["erase_cases", "load_run", "run_ids", "save_run"]
