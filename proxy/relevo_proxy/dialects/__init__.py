"""The wire formats of the providers, read and written through one neutral form."""
