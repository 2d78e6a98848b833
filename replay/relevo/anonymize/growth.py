"""Grows a name or an id over what adjoins it. Detectors find the telling part and miss the rest."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from relevo.anonymize import fields
from relevo.anonymize.detectors.names import TITLES, WORKPLACES
from relevo.anonymize.lexicon import (
    PARTICLES,
    TRADE,
    Sort,
    is_familiar,
    is_given_name,
    is_ordinary,
    is_place,
    is_surname,
    sort_of,
)
from relevo.anonymize.spans import Span, mask
from relevo.anonymize.text import Text, Word
from relevo.letters import fold, word_set

_GROUPED = ("order_id", "national_id", "phone", "card")
_MOST_STEPS = 4
_GROUP_BEFORE = re.compile(r"(?<![\w.,:/$#'-])([A-Z\d]{1,6})[ /-]$")
_GROUP_AFTER = re.compile(r"[ /-]([A-Z\d]{1,6})(?![\w:'=%]|[.,/-]\w)")
_MORE_WORDS = re.compile(r" [^\W\d]")
_LABELS = word_set("id no nr ni cc ci ss dl")
_INITIAL_AFTER = re.compile(r" [A-Z](?=\.(?!\w)|,|$|\n)")
_INITIALS = re.compile(r"(?<![\w'’./-])(?!I |A |Y )(?:[A-Z](?:\. ?| )){1,3}$")
_INVERTED = re.compile(r" ?(?:$|[\r\n\t|;(<\"]|[-–] )| {2}")


def grown(text: Text, spans: Sequence[Span]) -> list[Span]:
    """The spans, longer where they should be, and further parts of the same names."""
    taken = mask(len(text.raw), spans)
    result = []
    for span in spans:
        if span.kind in _GROUPED:
            result.append(_whole_id(text, span, taken))
        elif span.kind == "person":
            result += _whole_name(text, span)
        else:
            result.append(span)
    return result


def _whole_id(text: Text, span: Span, taken: bytearray) -> Span:
    """Ids are printed in groups: "PL 4471 A"."""
    start, end = span.start, span.end
    for _ in range(_MOST_STEPS):
        group = _GROUP_BEFORE.search(text.raw, max(start - 7, 0), start)
        if not group or not _is_group(text, group, taken, span.kind):
            break
        # Longer letters in front are a label, and an order's surrogate would keep them anyway.
        if group[1].isalpha() and (span.kind != "national_id" or len(group[1]) > 2):
            break
        if group[1].isdigit() and len(group[1]) < 2:
            break
        start = group.start()
    for _ in range(_MOST_STEPS):
        group = _GROUP_AFTER.match(text.raw, end)
        if not group or not _is_group(text, group, taken, span.kind):
            break
        # "48213 I think" and "48213 2 shirts" go on as a sentence.
        if len(group[1]) < 3 and _MORE_WORDS.match(text.raw, group.end()):
            break
        end = group.end()
    return Span(start, end, span.kind)


def _is_group(text: Text, group: re.Match[str], taken: bytearray, kind: str) -> bool:
    if taken[group.start(1)] or text.is_public(*group.span(1)):
        return False
    word = fold(group[1])
    if not word.isalpha():
        return word.isdigit() or kind != "phone"
    if kind == "phone" or word in _LABELS or word in TRADE or fields.kind_of_key(word):
        return False
    return len(word) == 1 or (len(word) < 5 and sort_of(word) not in (Sort.FUNCTION, Sort.WORD))


def _whole_name(text: Text, span: Span) -> Iterator[Span]:
    words = text.words
    first = bisect_left(words, span.start, key=lambda word: word.start)
    last = bisect_left(words, span.end, key=lambda word: word.start) - 1
    if first > last or (words[first].start, words[last].end) != (span.start, span.end):
        yield span
        return
    for _ in range(_MOST_STEPS):
        if first and _belongs(text, words[first - 1], words[first]):
            first -= 1
        if last + 1 < len(words) and _belongs(text, words[last + 1], words[last]):
            last += 1
    start, end = words[first].start, words[last].end
    if words[first].upper and (initials := _INITIALS.search(text.raw, max(start - 9, 0), start)):
        start = initials.start()
    if initial := _INITIAL_AFTER.match(text.raw, end):
        end = initial.end()
    yield Span(start, end, "person")
    if first and _is_filed_under(text, words[first - 1], words[first], end):
        yield Span(words[first - 1].start, words[first - 1].end, "person")


def _could_be_a_part(text: Text, word: Word, name: Word) -> bool:
    if not word.capital or word.upper != name.upper or not name.capital or len(word.folded) < 2:
        return False
    if word.sort is Sort.FUNCTION or word.folded in TITLES or word.folded in WORKPLACES:
        return False
    is_label = text.raw.startswith(":", word.end) or fields.kind_of_key(word.folded)
    return not (is_label or text.is_glued(word.start, word.end) or word.folded in TRADE)


def _belongs(text: Text, word: Word, name: Word) -> bool:
    """A word with the same capitals as the name beside it."""
    before = word.start < name.start
    gap = text.between(word, name) if before else text.between(name, word)
    if gap == "-" and not before and name.capital:
        return not is_ordinary(word.folded) or len(word.folded) < 4
    if gap not in (" ", "-") or not _could_be_a_part(text, word, name):
        return False
    if text.is_quantity(word.start, word.end) or word.folded in PARTICLES:
        return False
    if word.sort is Sort.WORD:
        return False
    if before and text.opens_sentence(word.start) and word.sort is not Sort.NAME:
        return is_given_name(word.folded) and word.folded not in ("will", "may")
    return not (word.upper and word.sort is Sort.UNKNOWN and len(word.folded) < 4)


def _is_filed_under(text: Text, surname: Word, given: Word, end: int) -> bool:
    """ "Ward, Georgina" as an entry of its own, unlike "Thanks, Georgina"."""
    if text.between(surname, given) not in (", ", ",", ";", "/", "^", "*"):
        return False
    if not _could_be_a_part(text, surname, given) or is_place(surname.folded):
        return False
    named = surname.sort is Sort.UNKNOWN or is_surname(surname.folded)
    likely = is_familiar(surname.folded) or not is_ordinary(surname.folded)
    greets = surname.folded in ("best", "love", "good", "bueno", "great")
    return named and likely and not greets and bool(_INVERTED.match(text.raw, end))
