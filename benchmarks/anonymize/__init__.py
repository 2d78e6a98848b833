"""Leaks, over-replacement and speed of the anonymizer, beside Presidio."""
