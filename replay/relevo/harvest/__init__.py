"""From recorded exchanges, or the rows of a table, to anonymized cases."""
