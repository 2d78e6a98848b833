"""Suites and cases, as files in git and as the engine sees them."""
