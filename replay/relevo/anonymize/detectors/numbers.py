"""Phone numbers and ids with no cue word.

People answer "what is your order number?" with the number alone. So a long number is personal
unless something says that it is a price, a date, a measure or a product.
"""

import re
from collections.abc import Iterator

from relevo.anonymize.lexicon import is_ordinary
from relevo.anonymize.spans import Span
from relevo.anonymize.text import Text
from relevo.letters import digits_of

PHONE = (
    r"(?:\(?\+ ?\d{1,3}\)?[ .-]{0,2})?(?:\(\d{1,5}\)[ .-]?)?\d{1,15}(?:[ .-]\d{1,10}){0,6}"
    r"(?: ?(?:x|ext\.?) ?\d{1,5})?"
)
_GROUPED = re.compile(rf"(?<![\w+.-]){PHONE}(?![\w@]|[,:/]\d)")
_TOKEN = re.compile(r"(?<![\w-])[^\W_]++(?:[-_][^\W_]++){0,8}+")
_UUID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")
_LOCATOR = re.compile(r"[A-Z\d]{6}")
FLIGHT = re.compile(r"[a-z]{2,3} ?\d{2,4}|[a-z]\d\d{3,4}")
_LABEL = re.compile(r"(?:\b(?:id|no|number|numero|ref)(?: is| es|\.)?|(?<!code)[:=#|])[ \"']{0,3}$")
_DATED = re.compile(r"(?<!\d)20\d\d-?(?:0[1-9]|1[0-2])-?[0-3]\d$")


def find(text: Text) -> Iterator[Span]:
    if not re.search(r"\d", text.folded):
        return
    for match in _GROUPED.finditer(text.folded):
        if _is_phone(match[0]) and not _starts_or_ends_public(text, *match.span()):
            yield Span(*match.span(), "phone")
    for match in _TOKEN.finditer(text.folded):
        start, end = match.span()
        raw = text.raw[start:end]
        # In running prose, a mixed code is more often a product's than a person's.
        labelled = _is_mixed(raw) and _LABEL.search(text.folded, max(start - 12, 0), start)
        if (labelled or _is_id(match[0], raw)) and not text.is_public(start, end):
            longest = max(re.finditer(r"\d+", match[0]), key=lambda run: len(run[0]))
            if not text.is_public(start + longest.start(), start + longest.end()):
                label = re.search(r"(?<=\d)-[a-z]{3,}$", match[0])
                yield Span(
                    start,
                    end - (len(label[0]) if label and is_ordinary(label[0][1:]) else 0),
                    "order_id",
                )


def _is_phone(found: str) -> bool:
    groups = re.findall(r"\d+", found)
    count = sum(map(len, groups))
    if found[0] in "+(":
        return 8 <= count <= 20
    if len(groups) == 1:
        return count == 9 and found[0] in "67"
    # Two ids in a row, a ZIP+4 code, or a screen's size.
    if re.fullmatch(r"\d{5,} \d{5,}|\d{5}-\d{4}|\d{4} ?x ?\d{4}", found):
        return False
    a_list = all(group.endswith("00") or len(group) == 1 for group in groups[1:])
    return 8 <= count <= 20 and not a_list and sum(len(group) == 1 for group in groups) < 2


def _starts_or_ends_public(text: Text, start: int, end: int) -> bool:
    return text.is_public(start, start + 2) or text.is_public(end - 2, end)


def _is_mixed(raw: str) -> bool:
    """Capitals and digits that spell no word, as "BBEU2041" does not and "SUMMER2024" does."""
    letters = re.findall("[A-Z]+", raw)
    if len(raw) < 7 or not raw.isupper() or len(digits_of(raw)) < 4 or re.search(r"\dT\d", raw):
        return False
    if FLIGHT.fullmatch(raw.lower()) or re.fullmatch(r"\d+(?:X\d+)?[A-Z]{0,3}", raw):
        return False
    return not any(len(run) > 2 and is_ordinary(run.lower()) for run in letters)


def _is_id(folded: str, raw: str) -> bool:
    if len(folded) < 5 or folded.isalpha():
        return False
    if _UUID.fullmatch(folded):
        return True
    if re.search(r"\d{5}", folded):
        is_round = folded.isdigit() and len(folded.rstrip("0")) <= 2 and folded.endswith("000")
        return not is_round and not _DATED.search(folded) and not folded.startswith("0x")
    if _LOCATOR.fullmatch(raw):
        return not FLIGHT.fullmatch(folded) and not re.fullmatch(r"\d+[a-z]{1,3}", folded)
    if re.fullmatch(r"\d{3,4}x\d{3,4}", folded):
        return False
    return (
        len(digits_of(folded)) >= 7
        and not re.fullmatch(r"\d+-\d+", folded)
        and folded[10:11] != "t"
    )
