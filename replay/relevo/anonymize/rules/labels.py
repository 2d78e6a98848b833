"""Finds the values beside a personal label in plain text: logs, XML, forms, tables and URLs."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from math import isclose

from msgspec import Struct

from relevo.anonymize import fields
from relevo.anonymize.dates import DATE
from relevo.anonymize.fields import Role
from relevo.anonymize.lexicon import PARTICLES, WordClass, classify_word, is_ordinary, is_place
from relevo.anonymize.rules.keyed import under_key
from relevo.anonymize.spans import Span
from relevo.anonymize.text import Text
from relevo.letters import RUN, digits_of, fold

_ASSIGNMENT = re.compile(
    r"(?<![\w-])(?P<key>[^\W\d][\w-]{0,40}+)"
    r"(?:[\"']? ?[:=] ?(?:\"(?P<double>[^\"\n]{1,200}+)|'(?P<single>[^'\n]{1,200}+)')"
    r"|>(?P<element>[^<>\n]{1,200}+)</"
    r"|(?:=|[\"']: ?|(?<=_id): )(?P<bare>[\w.@+-]{1,200}+)(?![(\[]))"
)
_NAME_AND_VALUE = re.compile(
    r"\b(?:name|key)(?:: |=)[\"']?(?P<key>[\w.-]{1,60}+)[^<>\n]{0,80}?\s{1,40}value(?:: |=)"
    r"(?:\"(?P<double>[^\"\n]{1,200}+)|'(?P<single>[^'\n]{1,200}+)|(?P<bare>[^\s<>]{1,200}+))"
)
_FORM_FIELD = re.compile(
    r"(?:^|(?<=  )|(?<=[。，；])|(?<=<td>)|(?<=<th>))[-*•| ]{0,6}+"
    r"(?P<label>[^\W\d_][\w.'/-]{0,24}+(?: [\w.'/-]{1,24}+){0,4}?)(?:\(s\))?"
    r"\**+(?: ?:| {1,30}+\|| ?\.{3,60}+|</t[dh]>\s{0,20}+<td>)[* \t]{0,40}+"
    r"(?P<value>(?:(?!  | \(| - )[^\n|<*\t，。；]){1,120}+)"
    r"(?P<cells>[* ]{0,40}+\|[^\n|]{1,80}+\|)?",
    re.MULTILINE,
)
_NEXT_LABEL = re.compile(r" \w+:.*")
_HEADING = re.compile(r"[ *\"]*+(?:[^\W\d][\w.#/-]*+(?: [\w.#/-]++){0,3})?[ *\"\r]*+")
_AMOUNT = re.compile(r"-?\d{1,12}(?:[.,]\d{1,4})?")
_MOST_FACTORS = 6

_URL = re.compile(
    r"(?:\b[a-z]{2,12}://|\bwww\.|\b[a-z]{1,30}\.(?:com|me)/"
    # Logs give a path without a host, as in `GET /users/88213`.
    r"|\b(?:get |post |put |patch |delete |path=)(?=/))"
    # The text is already decoded, so a parameter may hold spaces that were written as `%20`.
    r"(?:[!#-&(*-;=?-\\^-~¡-ӿ]++|(?: [\w.]{1,30}){1,4}&(?=\w+=))++"
)
_URL_CREDENTIALS = re.compile(r"://([^/:@]{0,100}):([^/@]{1,200})@")
_URL_PARAMETER = re.compile(r"[?&#;]([\w.-]{1,40})=(?=([^&#;]{0,300}[^&#;.,]))")
_URL_PROFILE = re.compile(
    r"(?:/(?:u|users?|usuarios?|profiles?|perfil|in|people|members?|customers?|clientes?)/"
    r"|(?:facebook|instagram|twitter|tiktok|paypal|\bx|\bt|\bwa)\.(?:com|me)/@?|/[~@])([\w.-]*\w)"
)
_URL_RECORD = re.compile(r"/([a-z]{3,20})/(?=([\w-]{1,80}))")
_PARAMETER_KINDS = dict.fromkeys(("key", "sig", "code", "auth"), "secret")
_PARAMETER_KINDS |= {"name": "person", "nombre": "person", "id": "order_id", "uid": "order_id"}


class _Cell(Struct, frozen=True):
    value: str
    kind: str | None
    """What its column's heading says that it holds."""
    start: int


def assignments(text: Text) -> Iterator[Span]:
    """Read `key=value`, `key: "value"` and `<key>value</key>`, as in logs and broken JSON."""
    for match in _ASSIGNMENT.finditer(text.raw):
        group = match.lastgroup or ""
        # In a program's strings and comments, an unquoted value without digits is a variable, as in
        # `user=user`.
        if group != "bare" or not text.field.code or digits_of(match[group]):
            yield from under_key(match[group], fields.kind_of_key(match["key"]), match.start(group))


def named_values(text: Text) -> Iterator[Span]:
    """Read a `name` and the `value` after it, as in an HTML form or a list of settings in YAML."""
    for match in _NAME_AND_VALUE.finditer(text.raw) if "value" in text.raw else ():
        group = match.lastgroup or ""
        yield from under_key(match[group], fields.kind_of_key(match["key"]), match.start(group))


def form_fields(text: Text) -> Iterator[Span]:
    """Read a label and its value on one line: a form, a signature or a two-column table."""
    for match in _FORM_FIELD.finditer(text.raw.replace("：", ":")):
        kind = (
            "person" if fields.is_name_key(match["label"]) else fields.kind_of_key(match["label"])
        )
        # A row of three or more cells is a table whose labels are column headings, which
        # `table_cells` reads.
        if not kind or match["cells"]:
            continue
        start, value = match.start("value"), match["value"].rstrip(" .,\r")
        if kind in ("person", Role.SOMEONE):
            name = _NEXT_LABEL.sub("", value)
            if _is_name(name, is_sure=fields.kind_of_key(match["label"]) == "person"):
                yield Span(start, start + len(name), "person")
        elif _fits(value, kind) and (
            kind == "birth_date" or not text.is_quantity(start, start + 1)
        ):
            yield from under_key(value, kind, start)


def _is_name(value: str, is_sure: bool) -> bool:
    """Tell whether the value after a label such as `Customer:` or `Name:` is a person's name.

    `is_sure` means that the label can only be a person's, as `Last name:` is.
    """
    words = [word for word in RUN.findall(value) if word not in PARTICLES]
    if not 0 < len(words) < 6 or re.search(r"[\d:?!{\[_@]", value) or is_place(fold(value)):
        return False
    classes = {classify_word(fold(word)) for word in words if len(word) > 1}
    if WordClass.FUNCTION in classes or any(word[0].islower() for word in words):
        return False
    if is_sure:
        return classes != {WordClass.WORD} or len(words) > 1
    return WordClass.WORD not in classes and classes != {WordClass.UNKNOWN}


def _fits(value: str, kind: str) -> bool:
    """Tell whether the text after a label has the form of that kind of value.

    An instruction, as in "Phone: include your area code", does not.
    """
    if kind == "birth_date":
        return bool(DATE.fullmatch(fold(value)))
    if kind == "address":
        words = [word for word in value.split() if word not in PARTICLES]
        return len(words) > 1 and not any(map(str.islower, words)) and "," not in value
    is_number = not re.search(r"[a-z]{3}|[,:]|[^\x00-\x7f]", value)
    return is_number and kind in ("order_id", "national_id", "card", "phone")


def table_cells(text: Text) -> Iterator[Span]:
    """Read the cells of a Markdown, CSV or TSV column whose heading is personal."""
    for row in _rows(text):
        for cell in row:
            yield from under_key(cell.value, cell.kind, cell.start)


def impersonal_cells(text: Text) -> Iterator[Span]:
    """Find a table's amounts and cities by their headings, and any price times a quantity."""
    for row in _rows(text):
        numbers = [cell for cell in row if _AMOUNT.fullmatch(cell.value)]
        figures = [cell for cell in numbers if cell.kind == Role.FIGURE]
        places = [cell for cell in row if cell.kind == Role.PLACE and cell.value.isalpha()]
        for cell in (*figures, *places, *_products(numbers[-_MOST_FACTORS:])):
            yield Span(cell.start, cell.start + len(cell.value), "")


def _products(numbers: Sequence[_Cell]) -> Iterator[_Cell]:
    """Yield each three cells of which the last is the product of the others."""
    for cells in combinations(numbers, 3):
        first, second, total = (float(cell.value.replace(",", ".")) for cell in cells)
        if total and isclose(first * second, total):
            yield from cells


def _rows(text: Text) -> Iterator[list[_Cell]]:
    """Yield the cells of each table row, which is a line with as many cells as its heading."""
    separator, kinds = "", list[str | None]()
    for line in re.finditer(r"[^\n]+", text.raw):
        cells = list(_cells(line[0], separator)) if separator else []
        if len(cells) != len(kinds) or not cells:
            separator, kinds = _heading(line[0])
            continue
        row = []
        for cell, kind in zip(cells, kinds, strict=True):
            marks = len(cell[1]) - len(cell[1].lstrip('*"'))
            start = line.start() + cell.start(1) + marks
            row.append(_Cell(cell[1].rstrip().strip('*"'), kind, start))
        yield row


def _heading(line: str) -> tuple[str, list[str | None]]:
    """Return a table heading's separator and the kind of each column, or "" for another line."""
    # A tab that only indents a line is no separator.
    for separator in "|\t;," if "\t" in line.strip() else "|;,":
        keys = line.split(separator)
        if 1 < len(keys) < 100 and all(map(_HEADING.fullmatch, keys)):
            beside = frozenset(map(fields.kind_of_key, keys))
            return separator, [fields.kind_of_field(key, "", beside) for key in keys]
    return "", []


def _cells(line: str, separator: str) -> Iterator[re.Match[str]]:
    bar = re.escape(separator)
    return re.finditer(rf'(?:^|(?<={bar})) *+("[^"]{{0,500}}+"|[^{bar}]*+)', line)


def urls(text: Text) -> Iterator[Span]:
    """Find the personal parts of a URL. Its host and ordinary path stay."""
    for url in _URL.finditer(text.folded) if "/" in text.folded else ():
        where = url.span()
        for match in _URL_CREDENTIALS.finditer(text.folded, *where):
            if not is_ordinary(match[1]):
                yield Span(*match.span(1), "username")
            yield Span(*match.span(2), "secret")
        for match in _URL_PROFILE.finditer(text.folded, *where):
            if not all(word.isalpha() and is_ordinary(word) for word in RUN.findall(match[1])):
                yield Span(*match.span(1), "username")
        for match in _URL_RECORD.finditer(text.folded, *where):
            if digits_of(match[2]) and fields.kind_of_key(match[1]) == Role.RECORD:
                yield Span(*match.span(2), "order_id")
        for match in _URL_PARAMETER.finditer(text.folded, *where):
            start, end = match.span(2)
            kind = _PARAMETER_KINDS.get(match[1]) or fields.kind_of_key(match[1])
            if kind != "secret" or end - start > 5:
                yield from under_key(text.raw[start:end], kind, start)
