"""Which checks and judges apply to a case, and what counts as evidence about a candidate."""
