"""The recording proxy, its encrypted store, and the wire formats of the providers."""
