"""A label and its value on one line: a form, a signature block, or a row of a two-column table."""

import re
from collections.abc import Iterator

from relevo.anonymize import fields
from relevo.anonymize.dates import DATE
from relevo.anonymize.detectors.labels import under_key
from relevo.anonymize.lexicon import PARTICLES, Sort, is_place, sort_of
from relevo.anonymize.spans import Span
from relevo.anonymize.text import Text
from relevo.letters import RUN, fold

_FIELD = re.compile(
    r"(?:^|(?<=  )|(?<=<td>)|(?<=<th>))[-*•| ]{0,6}+"
    r"(?P<label>[^\W\d_][\w.'/-]{0,24}+(?: [\w.'/-]{1,24}+){0,4}?)(?:\(s\))?"
    r"\**+(?: ?:| {1,30}+\|| ?\.{3,60}+|</t[dh]>\s{0,20}+<td>)[* \t]{0,40}+"
    r"(?P<value>(?:(?!  | \(| - )[^\n|<*\t]){1,120}+)(?P<cells>[* ]{0,40}+\|[^\n|]{1,80}+\|)?",
    re.MULTILINE,
)
_NEXT_LABEL = re.compile(r" (?:MRS?\b|MS\b|\w+:).*")
_SEVERAL = re.compile(r"(?:(?! & | and | y )[^;])+")


def find(text: Text) -> Iterator[Span]:
    for match in _FIELD.finditer(text.raw):
        kind = fields.kind_of_key(match["label"])
        # A row of three cells or more has its labels above it.
        if not kind or match["cells"] or text.is_code(match.start()):
            continue
        start, value = match.start("value"), match["value"].rstrip(" .,\r")
        if kind in ("person", fields.SOMEONE):
            value = _NEXT_LABEL.sub("", value)
            for one in _SEVERAL.finditer(value):
                name = re.sub(r"^ ?(?:&|and|y) ", "", one[0])
                if _is_a_name(name, sure=kind == "person"):
                    yield Span(start + one.end() - len(name), start + one.end(), "person")
        elif _fits(value, kind) and (
            kind == "birth_date" or not text.is_quantity(start, start + 1)
        ):
            for span in under_key(value, kind):
                yield Span(start + span.start, start + span.end, span.kind)


def _is_a_name(value: str, sure: bool) -> bool:
    """After `Customer:` may come a name, or what the customer said."""
    words = [word for word in RUN.findall(value) if word not in PARTICLES]
    if not 0 < len(words) < 6 or re.search(r"[\d:?!{\[_@]", value) or is_place(fold(value)):
        return False
    sorts = {sort_of(fold(word)) for word in words if len(word) > 1}
    if Sort.FUNCTION in sorts or not all(word[0].isupper() for word in words):
        return False
    if sure:
        return sorts != {Sort.WORD} or len(words) > 1
    return Sort.NAME in sorts or (len(words) > 1 and sorts <= {Sort.EITHER, Sort.UNKNOWN})


def _fits(value: str, kind: str) -> bool:
    """Instructions have the same shape: "Password: at least 8 characters"."""
    if kind == "birth_date":
        return bool(DATE.fullmatch(fold(value)))
    if kind == "address":
        words = [word for word in value.split() if word not in PARTICLES]
        return len(words) > 1 and not any(map(str.islower, words)) and "," not in value
    return kind in ("order_id", "national_id", "card", "phone") and not re.search(
        r"[a-z]{3}|[,:]", value
    )
