"""Replaying cases against models, within a budget, and grading the answers."""
