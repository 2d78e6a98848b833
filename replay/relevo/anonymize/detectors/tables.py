"""The cells of a Markdown, CSV or TSV column whose heading is personal."""

import re
from collections.abc import Iterator

from relevo.anonymize import fields
from relevo.anonymize.detectors.labels import under_key
from relevo.anonymize.spans import Span
from relevo.anonymize.text import Text

_HEADING = re.compile(r"[ *\"]*+(?:[^\W\d][\w.#/-]*+(?: [\w.#/-]++){0,3})?[ *\"\r]*+")


def find(text: Text) -> Iterator[Span]:
    if "\n" not in text.raw:
        return
    separator, kinds = "", list[str | None]()
    for line in re.finditer(r"[^\n]+", text.raw):
        cells = list(_cells(line[0], separator)) if separator else []
        if len(cells) != len(kinds) or not cells:
            separator, kinds = _heading(line[0])
            continue
        for (start, cell), kind in zip(cells, kinds, strict=True):
            for span in under_key(cell.strip('*"'), kind):
                at = line.start() + start + len(cell) - len(cell.lstrip('*"'))
                yield Span(at + span.start, at + span.end, span.kind)


def _heading(line: str) -> tuple[str, list[str | None]]:
    for separator in "|\t;,":
        keys = line.split(separator)
        if 1 < len(keys) < 100 and all(map(_HEADING.fullmatch, keys)):
            beside = set(map(fields.kind_of_key, keys))
            return separator, [fields.kind_of_field(key, "", beside) for key in keys]
    return "", []


def _cells(line: str, separator: str) -> Iterator[tuple[int, str]]:
    bar = re.escape(separator)
    for match in re.finditer(rf'(?:^|(?<={bar})) *+("[^"]{{0,500}}+"|[^{bar}]*+)', line):
        yield match.start(1), match[1]
