"""Intervals and tests, as pure functions on numbers."""
