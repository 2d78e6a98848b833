"""`replay --against` beside promptfoo, Inspect AI and a bare loop."""
