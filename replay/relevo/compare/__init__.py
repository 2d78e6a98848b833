"""From a run to its verdict."""
