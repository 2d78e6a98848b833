"""Cases that people wrote.

grids.py       CSV, TSV and xlsx as rows under their header
columns.py     which column is which, and from rows to cases
promptfoo.py   promptfoo's configurations and test files
assertions.py  promptfoo's assertions as checks
templates.py   promptfoo's templates
"""
