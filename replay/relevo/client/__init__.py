"""Calling a model within a budget: requests, retries, pacing and the bill."""
