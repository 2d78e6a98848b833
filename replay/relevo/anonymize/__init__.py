"""Finds personal data and replaces it with keyed, realistic surrogates."""

from relevo.anonymize.escapes import unescape

__all__ = ["unescape"]
