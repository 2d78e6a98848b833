"""Two token classifiers find what no rule can. They are handed text and never the key."""
