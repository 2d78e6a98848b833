"""How much of real logs comes in, and whether it matches what the proxy records."""
