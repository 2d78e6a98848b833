"""Other tools' logs into the store, and tables of cases into a suite.

entries.py     a file as numbered entries, whatever their format
logged.py      one call as a log tells it
har.py, ...    one format each
logs.py        the table of formats, and from their calls to exchanges
table.py       CSV, TSV, xlsx and JSONL with an `input` column
bringing.py    which of the two a file is, and the way into the store
"""
