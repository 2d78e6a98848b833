"""Benchmarks of agents: verdicts against tau-bench's own environment, and the loop's CPU."""
