"""Runs: every answer and grade of one replay, kept in the local state."""
