"""Chooses the text that the models read: only sentences that could hold something."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec import Struct

from relevo.anonymize import fields
from relevo.anonymize.lexicon import (
    CITIES,
    EVERYDAY,
    TRADE,
    Sort,
    in_dictionary,
    is_familiar,
    is_given_name,
    is_misspelt,
    is_ordinary,
    is_place,
)
from relevo.anonymize.pieces import KEY, Field
from relevo.anonymize.spans import Span, mask
from relevo.anonymize.text import Text, Word

LONGEST = 440
"""With a key in front, still under DistilBERT's 512 tokens at one token a character."""
_OVERLAP = 60
_SHORT = 50

_SENTENCE = re.compile(r"\S(?:[^\n.!?]|[.!?](?! )|(?<![a-z]{4})[.!?])*+[.!?]?")
_HEADING = re.compile(r"\n#{1,6} [^\n:]*$")
_COLON = re.compile(r"(?: [A-Z]\w{1,15}){0,3}:")
_BOLD_COLON = re.compile(r"[\w ()-]{0,40}(?::\*\*|\*\*:)")
_FLIGHT = re.compile(r"\b[A-Z]{2,3}\d{2,4}\b")
_LOWER_CASE_LINE = re.compile(r"^(?:\w{1,20}: )?[a-z]{1,20},? \w{1,20},? \w.*", re.MULTILINE)
_THEN_A_NUMBER = re.compile(r",? \d")
_NUMBER = re.compile(r"\d+")
_SURROGATE_HALF = re.compile("[\ud800-\udfff]")


class Passage(Struct, frozen=True):
    text: str
    offset: int
    """Add it to an offset in the passage to get the offset in the piece."""


def passages(text: Text, field: Field, found: Sequence[Span]) -> Iterator[Passage]:
    if field.number or not _is_open(text, field):
        return
    suspects = _suspects(text, mask(len(text.raw), found))
    for span in found:
        # The rules rarely know where an address in prose ends.
        if field.kind != "address" and (
            span.kind == "address"
            or (span.kind == "person" and _THEN_A_NUMBER.match(text.raw, span.end))
        ):
            suspects[span.start] = True
    for word in _beside_names(text, found):
        suspects[word.start] = True
    if 1 not in suspects:
        return
    cased = _SURROGATE_HALF.sub("?", _recased(text))
    context = f"{fields.label(field.key)[-40:]}: " if _needs_its_key(text, field) else ""
    for start, end in _stretches(text, suspects):
        yield Passage(context + cased[start:end], start - len(context))


def _beside_names(text: Text, found: Sequence[Span]) -> Iterator[Word]:
    """The rules may have found only part of a name, whose first word is an everyday one."""
    names = mask(len(text.raw), (span for span in found if span.kind == "person"))
    for word, following in pairwise(text.words):
        leads = names[following.start] and not names[word.start] and word.titled
        if leads and word.sort is not Sort.FUNCTION and text.between(word, following) == " ":
            yield word


def _is_open(text: Text, field: Field) -> bool:
    """Whether the key leaves any doubt about the value."""
    if field.kind == KEY:
        return not text.raw.islower() and " " in text.raw
    if field.kind == fields.PLACE:
        return len(text.raw.split()) >= 6 or (" " in text.raw and bool(_NUMBER.search(text.raw)))
    return field.kind != fields.PUBLIC or " " in text.raw


def _needs_its_key(text: Text, field: Field) -> bool:
    return len(text.raw) < _SHORT and field.key not in fields.PROSE_KEYS


def _suspects(text: Text, found: bytearray) -> bytearray:
    """A 1 at the start of each word or number that could be personal and is not found yet."""
    suspects = bytearray(len(text.raw))
    # "Economy" is no name in a text that also says "economy".
    plain = {word.folded for word in text.words if word.sort is Sort.WORD and not word.capital}
    for word in text.words:
        if not (
            found[word.start]
            or word.folded in plain
            or word.folded in TRADE
            or word.folded in CITIES
        ):
            suspects[word.start] = _is_suspect(text, word)
    for word in _shouted_names(text):
        suspects[word.start] = not found[word.start]
    for line in _LOWER_CASE_LINE.finditer(text.raw):
        # Without capitals, the lexicon cannot rule out that an ordinary word is a name.
        suspects[line.start() : line.end()] = b"\1" * len(line[0])
    for number in _NUMBER.finditer(text.raw):
        start, end = number.span()
        # "2 bags" says nothing, and in "2 Elm Row" the name is the suspect.
        telling = end - start > 2 or text.is_glued(start, end)
        if _FLIGHT.search(text.raw[max(start - 4, 0) : end + 1]):
            continue
        suspects[start] = telling and not (found[start] or text.is_public(start, end))
    return suspects


def _is_suspect(text: Text, word: Word) -> bool:
    if word.sort is Sort.FUNCTION or len(word.folded) < 2:
        return False
    if word.sort is Sort.EITHER and (
        text.is_quantity(word.start, word.end) or text.raw[word.start : word.end] in ("will", "may")
    ):
        return False
    if word.upper and len(word.folded) < 5 and word.sort is not Sort.NAME:
        return text.is_shouted and len(text.words) > 1 and word.sort is not Sort.WORD
    if word.folded == "new" or (is_place(word.folded) and text.raw.endswith("New ", 0, word.start)):
        return False
    if word.capital and is_ordinary(word.folded) and _is_label(text, word):
        return False
    if word.sort is Sort.WORD:
        a_thing = text.follows_determiner(word.start) or text.is_quantity(word.start, word.end)
        return word.titled and not text.opens_sentence(word.start) and not a_thing
    if word.sort is Sort.EITHER and text.is_careless(word.start):
        return word.capital or _deserves_a_capital(text, word)
    return word.capital or not is_ordinary(word.folded)


def _is_label(text: Text, word: Word) -> bool:
    """In a heading or before a colon, as in `**Total Price:**`, a capital means nothing."""
    speaks = (
        text.opens_sentence(word.start) and is_given_name(word.folded) and is_familiar(word.folded)
    )
    before = text.raw[max(word.start - 50, 0) : word.start]
    if _HEADING.search(before if word.start > 50 else "\n" + before):
        return True
    return (bool(_COLON.match(text.raw, word.end)) and not speaks) or bool(
        _BOLD_COLON.match(text.raw, word.end)
    )


def _recased(text: Text) -> str:
    """The models lean on capitals, so give them back to text typed with none, or with all."""
    chars = list(text.raw)
    shouted = text.is_shouted and len(text.words) > 1
    for word in text.words:
        raw = text.raw[word.start : word.end]
        only_a_name = word.sort is Sort.NAME and not in_dictionary(word.folded)
        if not (only_a_name or text.is_careless(word.start)) or text.is_glued(word.start, word.end):
            continue
        if word.upper and not shouted and len(raw) < 5:
            continue
        proper = len(raw) > 2 and _deserves_a_capital(text, word)
        new = raw.capitalize() if proper else raw.lower() if shouted else raw
        if len(new) == len(raw):
            chars[word.start : word.end] = new
    for word in _shouted_names(text):
        new = text.raw[word.start : word.end].capitalize()
        if len(new) == word.end - word.start:
            chars[word.start : word.end] = new
    return "".join(chars)


def _shouted_names(text: Text) -> Iterator[Word]:
    """Forms and statements print names in capitals, where a short one looks like an acronym."""
    for pair in pairwise(text.words):
        if all(word.upper for word in pair) and text.between(*pair) in (" ", "/", ", "):
            sorts = {word.sort for word in pair}
            if sorts <= {Sort.NAME, Sort.EITHER, Sort.UNKNOWN} and any(
                is_given_name(word.folded) and len(word.folded) > 2 for word in pair
            ):
                yield from pair


def _deserves_a_capital(text: Text, word: Word) -> bool:
    """With a capital, the models tell "Rob will come" from "I Hope so" by the words around."""
    if not is_ordinary(word.folded):
        return not is_misspelt(word.folded)
    if word.sort is not Sort.EITHER or word.folded in ("will", "may"):
        return False
    named = word.folded in EVERYDAY or is_given_name(word.folded)
    return named and not text.follows_determiner(word.start)


def _stretches(text: Text, suspects: bytearray) -> Iterator[tuple[int, int]]:
    """Runs of suspect sentences. A short one brings the one before, if that is its label."""
    runs: list[list[int]] = []
    previous = 0
    for sentence in _SENTENCE.finditer(text.raw):
        start, end = sentence.span()
        if suspects.find(1, start, end) >= 0:
            asked = text.raw[previous:start].rstrip(" \n*").endswith((":", "?"))
            short = end - start < _SHORT and start - previous < 2 * _SHORT
            since = previous if asked and short else start
            if runs and since - runs[-1][1] < 8 and end - runs[-1][0] <= LONGEST:
                runs[-1][1] = end
            else:
                runs.append([since, end])
        previous = start
    for start, end in runs:
        while end - start > LONGEST:
            cut = max(text.raw.rfind(" ", start, start + LONGEST), start + LONGEST - _OVERLAP)
            if suspects.find(1, start, cut) >= 0:
                yield start, cut
            start = text.raw.find(" ", cut - _OVERLAP, cut - 20) + 1 or cut - _OVERLAP
        yield start, end
