"""Finds personal data and replaces it with keyed, realistic surrogates."""
