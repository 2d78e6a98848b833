"""Makes one whole address of the parts that were found, since half of one still locates a home."""

import re
from collections.abc import Iterable

from relevo.anonymize.detectors.addresses import HOUSE, NEVER_IN_A_STREET, STREET_WORDS, TAIL
from relevo.anonymize.lexicon import Sort, is_place, sort_of
from relevo.anonymize.spans import Span, mask, merge
from relevo.anonymize.text import Text
from relevo.letters import fold, word_set

_LONGEST_GAP = 80
_NEXT_FIELDS = word_set("tel tfno tlf telefono phone fax email mail correo")
_POSTCODE = re.compile(r"\d{4,6}(?:-\d{3,4})?")
_JUST_A_NUMBER = re.compile(r" (?!19\d\d|20\d\d)\d{1,4}(?:$|\n|[,.](?!\d))|,? s ?/ ?n\b")
_CORNER = re.compile(r"\b(?:(?:the )?(?:corner|intersection) of|(?:la )?esquina de) [^.\n]{0,40}$")
_CROSSING = re.compile(r"\.? (?:and|&|y|con|esquina(?: con)?)(?: [a-z]{2,3})?(?= [^\W\d_a-z])")
_WORD_BEFORE = re.compile(r"(?<![\w.])([^\W\d_]{2,}) $")
_NUMBER_BEFORE = re.compile(
    r"(?<![\w.,$/-])(?:(?:H\. ?)?No\.? ?|[A-Z]-)?\d{1,6}[A-Za-z]?(?:/\d{1,4})?,? $"
)
_WORD_AFTER = re.compile(r"( {1,2}\(?|[ ,]{0,2}\n[ ,]{0,4}|, )([^\W\d_]{1,30}+)(?![:@\w-])\)?")
_NUMBER_AFTER = re.compile(
    rf"(?:\.?,? |\n(?=\d\d-?\d\d))(?:(?:no|n)\.? ?)?"
    rf"(?:{HOUSE}(?: \d\d\b)?(?![\w:/]|[.,]\d\d)|s ?/ ?n\b){TAIL}"
)
_GAP_WORD = re.compile(r"[^\s,.()>*|?-]+")


def with_whole_addresses(text: Text, spans: Iterable[Span]) -> list[Span]:
    """Merged spans, with each street run on to its postcode across the town between them."""
    merged = merge(spans)
    others = mask(
        len(text.raw), (s for s in merged if s.kind != "person" and not _is_part(text, s))
    )
    joined: list[Span] = []
    for span in merge(_grown(text, s, others) if _is_street(text, s) else s for s in merged):
        last = joined[-1] if joined else None
        after_one = last and last.kind == "address" and span.start - last.end < _LONGEST_GAP
        if (
            last
            and after_one
            and _is_part(text, span)
            and _is_town(text.raw[last.end : span.start])
        ):
            joined[-1] = Span(last.start, span.end, "address")
        else:
            joined.append(span)
    return joined


def _is_part(text: Text, span: Span) -> bool:
    return span.kind == "address" or bool(_POSTCODE.fullmatch(text.folded, span.start, span.end))


def _is_street(text: Text, span: Span) -> bool:
    """Many streets are named after people: "San Martín 1450"."""
    if span.kind == "person" and _JUST_A_NUMBER.match(text.folded, span.end):
        return not text.is_quantity(span.end + 1, span.end + 2)
    return span.kind == "address"


def _grown(text: Text, span: Span, others: bytearray) -> Span:
    """Take in the numbers and proper names that touch it, but no part of another value."""
    start, end = span.start, span.end
    for _ in range(4):
        since = max(start - 30, 0)
        number = _NUMBER_BEFORE.search(text.raw, since, start)
        word = _WORD_BEFORE.search(text.raw, since, start)
        if (
            number
            and not others[number.start()]
            and not text.is_quantity(number.start(), number.start() + 1)
        ):
            start = number.start()
        elif word and not others[word.start()] and _is_proper(word[1], strict=True):
            start = word.start()
        else:
            break
    if corner := _CORNER.search(text.folded, max(start - 60, 0), start + 1):
        start = corner.start()
    for _ in range(10):
        number = _NUMBER_AFTER.match(text.folded, end)
        word = _WORD_AFTER.match(text.raw, end)
        if number and not text.is_quantity(number.end() - 1, number.end()):
            further = number.end()
        elif word and _is_proper(word[2], strict="\n" in word[1] or "," in word[1]):
            further = word.end() if "(" in word[1] else word.end(2)
        elif corner and (crossing := _CROSSING.match(text.raw, end)):
            further, corner = crossing.end(), None
        else:
            break
        if others.find(1, end, further) >= 0:
            break
        end = further
    return Span(start, end, "address")


def _is_proper(word: str, strict: bool) -> bool:
    """`strict` is for places where any word may have a capital."""
    folded = fold(word)
    if not word[0].isupper() or folded in NEVER_IN_A_STREET or folded in _NEXT_FIELDS:
        return False
    telling = is_place(folded) or folded in STREET_WORDS or sort_of(folded) is not Sort.WORD
    return telling or not strict


def _is_town(gap: str) -> bool:
    words = _GAP_WORD.findall(gap)
    return len(words) < 9 and not any(
        re.search(r"[\d:@<=\"]", word)
        or word in NEVER_IN_A_STREET
        or (word.islower() and sort_of(word) is Sort.WORD and not is_place(word))
        for word in words
    )
