"""Turns recorded exchanges, or the rows of a table, into anonymized cases."""
