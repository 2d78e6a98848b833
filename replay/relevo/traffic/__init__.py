"""Recorded traffic, indexed: its call sites, conversations and failures.

rows, chunks, index   each exchange as numbers and hashes, kept encrypted and up to date
table, joins, links   the rows as one table, and what ties them together
prompts, sites        call sites; `templates` finds a prompt's fixed text
reading, summary      what the rest of Relevo asks of it
"""

from relevo.traffic.reading import Traffic, open_traffic
from relevo.traffic.sites import Site

__all__ = ["Site", "Traffic", "open_traffic"]
