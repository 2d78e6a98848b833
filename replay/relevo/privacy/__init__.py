"""Keeping personal data out of the suites, and erasing it from the store."""
