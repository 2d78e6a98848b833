"""How often the intervals hold the truth, on imagined runs where the truth is known."""
