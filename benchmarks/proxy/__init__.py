"""The proxy beside its peers (`python -m benchmarks.proxy`), and under load (`.soak`)."""
