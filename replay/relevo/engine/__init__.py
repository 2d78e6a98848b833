"""Replaying cases against models, within a budget, and grading the answers."""

from relevo.engine.judging import open_judge

__all__ = ["open_judge"]
