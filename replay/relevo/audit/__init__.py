"""Checking a judge against a person."""

from relevo.audit.scoring import score_labels, with_labels

__all__ = ["score_labels", "with_labels"]
