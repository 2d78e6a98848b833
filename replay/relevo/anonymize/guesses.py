"""Drops the guesses that would break a case: figures, identifiers and the names of diseases.

A guess is a span from the tagger, or a value that only its shape suggests. What a key, a cue word
or a checksum has verified never comes here.
"""

import ipaddress
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import pairwise

from relevo.anonymize import fields
from relevo.anonymize.fields import Role
from relevo.anonymize.lexicon import (
    FUNCTION_WORDS,
    NEVER_NAMES,
    PARTICLES,
    STREET_WORDS,
    TITLES,
    classify_word,
    is_familiar,
    is_given_name,
    is_ordinary,
    is_place,
    is_surname,
)
from relevo.anonymize.pieces import Place
from relevo.anonymize.rules import NETWORK_SIZE, PROVIDER_ID
from relevo.anonymize.spans import KINDS, Span, mask
from relevo.anonymize.text import WORD_END, WORD_START, Text
from relevo.anonymize.words import pattern
from relevo.letters import ATOM, RUN, digits_of, fold, is_chinese, squeeze

_OPEN_ENDED = ("person", "address")
"""The kinds whose ends a rule may not know. Of any other kind, it knows them better."""
_NUMBERS = ("order_id", "national_id", "phone", "card")
_EPONYM_AFTER = re.compile(rf"(?:[-–]\w+)*(?:'s?)?[ -]?{pattern('eponyms.after')}{WORD_END}")
_EPONYM_BEFORE = re.compile(rf"{WORD_START}{pattern('eponyms.before')} $")
_TITLE_BEFORE = re.compile(rf"\b{pattern('lexicon.titles')}\.? $")
_HOW_MANY = re.compile(rf"{WORD_START}{pattern('figures.how_many')}{WORD_END}")
_ROUND_NUMBER = re.compile(r"[1-9]\d{0,2}0{3,}")
_MODEL = re.compile(rf"\b{pattern('figures.models')}(?:-[a-z]+)*-?\d[\w.-]*")
_BETWEEN_ADDRESS_PARTS = re.compile(r"(?!.*(?:\n\s*\n|\w{5}\. ))[^\d:@<>=\"|]{0,60}", re.DOTALL)
_UNMARKED = re.compile(b"\0+")
_SAYS_NUMBER = re.compile(pattern("cues.number"))
_SNAKE_CASE = re.compile(r"[a-z]+(?:_[a-z]+){2,}")
_IDENTIFIER = re.compile(r"[^\W\d]\w+")


def plausible(text: Text, guesses: Iterable[Span], ruled: Iterable[Span]) -> list[Span]:
    """Fit the tagger's spans around those of the rules, and keep what could be personal."""
    exact = mask(len(text.raw), (span for span in ruled if span.kind not in _OPEN_ENDED))
    parts = (
        Span(*gap.span(), guess.kind)
        for guess in guesses
        for gap in _UNMARKED.finditer(exact, guess.start, guess.end)
    )
    trimmed = filter(None, (_trimmed(text, part) for part in parts))
    kept = [span for span in trimmed if _could_be_personal(text, span)]
    return [*kept, *_between_address_parts(text, kept)]


def _between_address_parts(text: Text, spans: Sequence[Span]) -> Iterator[Span]:
    """Join the lines of an address across the town or region between them."""
    parts = [span for span in spans if span.kind == "address"]
    for first, second in pairwise(parts):
        gap = text.raw[first.end : second.start]
        if not _BETWEEN_ADDRESS_PARTS.fullmatch(gap):
            continue
        words = [word for word in RUN.findall(gap) if word not in PARTICLES]
        if len(words) < 6 and not any(map(str.islower, words)):
            yield Span(first.start, second.end, "address")


def _trimmed(text: Text, span: Span) -> Span | None:
    """Cut the marks from both ends, and a word such as "order" or "ID" from before a number."""
    words = list(RUN.finditer(text.folded, span.start, span.end))
    while span.kind in _NUMBERS and words and text.raw[words[0].end() : words[0].end() + 1] in " :":
        word = words[0][0]
        if not (_SAYS_NUMBER.fullmatch(word) or (len(word) > 2 and is_ordinary(word))):
            break
        del words[0]
    return Span(words[0].start(), words[-1].end(), span.kind) if words else None


def _could_be_personal(text: Text, span: Span) -> bool:
    value, in_code = text.raw[span.start : span.end], text.field.code
    words = RUN.findall(fold(value))
    digits = digits_of(value)
    if _is_in_a_models_name(text, span) or PROVIDER_ID.match(value):
        return False
    if span.kind == "person":
        return _could_be_a_name(text, span, words)
    if span.kind == "birth_date":
        return bool(digits) and not in_code
    if digits and text.is_figure(span.start, span.end):
        return False
    if span.kind == "order_id" and _ROUND_NUMBER.fullmatch(value):
        return False
    if span.kind == "address":
        if in_code:
            return bool(digits) and " " in value and not STREET_WORDS.isdisjoint(words)
        return len(value) > 2 and not FUNCTION_WORDS.issuperset(words)
    if len(value) < 3 or all(word.isalpha() and is_ordinary(word) for word in words):
        return span.kind == "secret" and len(value) > 5 and not in_code
    if _SNAKE_CASE.fullmatch(value) and span.kind == "username":
        return _holds_a_listed_name(value)
    if in_code:
        # Programs are full of constants, hashes and names that look like ids and logins.
        return span.kind == "phone" and len(digits) > 7 and not value.isdigit()
    return span.kind != "phone" or len(digits) > 4


def _could_be_a_name(text: Text, span: Span, words: Sequence[str]) -> bool:
    value = text.raw[span.start : span.end]
    if TITLES.issuperset(words) or _is_eponym(text, span, words):
        return False
    if is_place(fold(value)) and not (is_given_name(fold(value)) or is_surname(fold(value))):
        return _follows_a_title(text, span)
    if len(value) == 1 and not is_chinese(value):
        return text.raw.startswith(".", span.end)
    is_listed = _holds_a_listed_name(value)
    if " " not in value and text.is_glued(span.start, span.end) and value.isascii():
        return is_listed and (not text.field.code or value.istitle())
    if text.field.code:
        is_full_name = " " in value and any(
            classify_word(word) not in NEVER_NAMES for word in words
        )
        return not value.islower() and (is_listed or is_full_name or not value.isascii())
    if not all(map(is_ordinary, words)):
        return True
    if len(words) == 1 and text.raw.startswith(":", span.end):
        # It is a label, unless it names a speaker.
        return is_given_name(words[0]) and is_familiar(words[0])
    if value.islower() and not any(map(is_familiar, words)):
        # A dictionary word in lower case is a name only from someone who types no capitals.
        is_typed = text.field.key in fields.PROSE_KEYS and text.raw[1:].islower()
        return is_typed and not FUNCTION_WORDS.issuperset(words)
    return True


def _holds_a_listed_name(value: str) -> bool:
    words = map(fold, ATOM.findall(value))
    return any(
        (is_given_name(word) or is_surname(word)) and not is_ordinary(word) for word in words
    )


def _follows_a_title(text: Text, span: Span) -> bool:
    return bool(_TITLE_BEFORE.search(text.folded, max(span.start - 10, 0), span.start))


def _is_in_a_models_name(text: Text, span: Span) -> bool:
    names = _MODEL.finditer(text.folded, max(span.start - 40, 0), span.end + 40)
    return any(name.start() <= span.start and span.end <= name.end() for name in names)


def _is_eponym(text: Text, span: Span, words: Sequence[str]) -> bool:
    """Tell "Crohn's disease" from "Mary's disease" and "Mr Crohn's disease"."""
    since = max(span.start - 20, 0)
    if " " in text.raw[span.start : span.end] or _follows_a_title(text, span):
        return False
    if is_given_name(words[0]) and is_familiar(words[0]) and not is_surname(words[0]):
        return False
    first_word_end = span.start + len(words[0])
    return bool(
        _EPONYM_AFTER.match(text.folded, first_word_end)
        or _EPONYM_AFTER.match(text.folded, span.end)
        or _EPONYM_BEFORE.search(text.folded, since, span.start)
    )


class TaskValues:
    """The values that a document itself shows to belong to its task, wherever they occur in it."""

    def __init__(
        self,
        texts: Mapping[Place, Text],
        found: Mapping[Place, Sequence[Span]],
        kept: Iterable[str],
    ) -> None:
        """`found` is what the rules verified, and `kept` is protocol, such as tool names."""
        self._texts = texts
        self._found = found
        self._kept = set(kept)

    def covers(self, text: Text, guess: Span) -> bool:
        """Tell whether a guess is a product's code, a city, an operand, a word or an identifier."""
        value = text.raw[guess.start : guess.end]
        if value in self._kept or squeeze(value) in self._under_impersonal_keys:
            return True
        if value.isdigit():
            return value in self._figures
        word = fold(value)
        if guess.kind not in ("person", "username") or _follows_a_title(text, guess):
            return False
        if value.istitle() and word.isalpha() and is_ordinary(word) and not is_given_name(word):
            # "Price" is no name in a conversation that also says "price".
            return value.lower() in self._words
        return not is_familiar(word) and value.lstrip("@") in self._identifiers

    def is_in_a_network(self, text: Text, span: Span) -> bool:
        """Tell whether this is a private IP address in a document that names a network range."""
        if span.kind == "ip" and self._has_a_range:
            with suppress(ValueError):
                return ipaddress.ip_address(text.raw[span.start : span.end]).is_private
        return False

    @cached_property
    def _under_impersonal_keys(self) -> set[str]:
        impersonal, personal = set(), set()
        for place in self._texts:
            raw, field = place
            if field.kind in fields.NOT_PERSONAL and not self._found.get(place):
                impersonal.add(squeeze(raw[:200]))
            elif field.kind in KINDS or field.kind == Role.MARKED_PERSONAL:
                personal.add(squeeze(raw[:200]))
        return impersonal - personal

    @cached_property
    def _figures(self) -> set[str]:
        """Collect the operands of arithmetic, and the numbers in an answer to it."""
        figures: set[str] = set()
        question = None
        for text in self._texts.values():
            if text.field.kind in (Role.KEY, Role.FIGURE):
                continue
            numbers = list(re.finditer(r"\d+", text.folded))
            figures.update(one[0] for one in numbers if text.is_operand(*one.span()))
            is_bare = len(RUN.findall(text.raw[:80])) <= 3
            if question and (
                question.has_arithmetic or (is_bare and _HOW_MANY.search(question.folded))
            ):
                figures.update(one[0] for one in numbers)
            if text.field.key in fields.PROSE_KEYS and not (is_bare and not text.has_arithmetic):
                question = text
        return figures

    @cached_property
    def _words(self) -> set[str]:
        return {word for raw, _ in self._texts for word in _IDENTIFIER.findall(raw)}

    @cached_property
    def _identifiers(self) -> set[str]:
        syntax = (raw for raw, field in self._texts if field.kind == Role.SYNTAX)
        return {name for raw in syntax for name in _IDENTIFIER.findall(raw)}

    @cached_property
    def _has_a_range(self) -> bool:
        network = re.compile(rf"(?:\.\d+\.\d+\.\d+|::){NETWORK_SIZE.pattern}|255\.255\.")
        return any(network.search(raw) for raw, _ in self._texts)
