"""What stands in for a report when both sides are the same, so that a script still gets one."""

import json
from html import escape

from relevo.reports.csv_ import HEADER


def render(format: str, sentence: str) -> str:
    empty = {"format": 1, "run": None, "baseline": None, "candidates": (), "complete": True}
    test = f'<testcase name="verdict"><skipped message="{escape(sentence)}"/></testcase>'
    counts = 'tests="1" failures="0" errors="0" skipped="1"'
    return {
        "json": json.dumps({**empty, "notes": [sentence]}, indent=2),
        "csv": ",".join(HEADER),
        "junit": f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites {counts}>'
        f'<testsuite name="relevo" {counts}>{test}</testsuite></testsuites>',
        "html": f'<!doctype html><html lang="en"><title>Relevo</title><p>{escape(sentence)}</html>',
    }.get(format, sentence)
