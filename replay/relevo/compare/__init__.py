"""Turns a run into a report with a verdict."""

from relevo.compare.build import compare, exit_status
from relevo.compare.model import Report
from relevo.compare.outcomes import Outcome, outcomes
from relevo.grading.evidence import passed

__all__ = ["Outcome", "Report", "compare", "exit_status", "outcomes", "passed"]
