"""Chooses a model for each call site from recorded traffic. See docs/recommending.md."""
