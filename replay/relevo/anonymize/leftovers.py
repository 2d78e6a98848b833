"""Ranks the words left in anonymized text by how likely they are to be personal.

The score comes from word lists and from how the word is written, so it needs no key and does not
run the tagger.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from msgspec import Struct

from relevo import local_models
from relevo.anonymize.existing import ExistingSurrogates
from relevo.anonymize.fields import NOT_PERSONAL, Role
from relevo.anonymize.lexicon import WordClass, classify_word, is_familiar, is_ordinary, is_place
from relevo.anonymize.pieces import Document, Leaf, Piece, Splitter
from relevo.anonymize.rules import Rules
from relevo.anonymize.spans import Span
from relevo.anonymize.text import Text
from relevo.letters import ATOM, RUN, digits_of, fold
from relevo.privacy_settings import PrivacySettings

_SPACED_WORD = r"[^\W_一-鿿]++"
# Chinese has no spaces, so only a stretch that is as short as a name counts as a word.
_TOKEN = re.compile(
    rf"{_SPACED_WORD}(?:[-_.@]{_SPACED_WORD})*+|(?<![一-鿿])[一-鿿]{{3,4}}(?![一-鿿])"
)


class Leftover(Struct, frozen=True):
    word: str
    score: float
    """From 0 to 1. It serves to order the words, and is not a probability."""
    reason: str
    context: str
    """The words around it, on one line."""
    cases: tuple[str, ...] = ()
    """The ids of the cases that hold it."""


def leftovers_in(
    documents: Sequence[Document], allowed: Sequence[str] = ()
) -> Iterator[list[Leftover]]:
    """Yield the words of each document that may be personal."""
    splitter, rules = Splitter(), Rules(PrivacySettings(allow=tuple(allowed)))
    read: dict[Leaf, list[Leftover]] = {}
    for document in documents:
        existing = ExistingSurrogates(document.surrogates)
        leaves = splitter.leaves(document)
        for leaf in leaves:
            if leaf not in read:
                read[leaf] = [
                    one for piece in splitter.pieces(leaf) for one in _in_piece(piece, rules)
                ]
        yield [one for leaf in leaves for one in read[leaf] if not existing.covers(one.word)]


def _in_piece(piece: Piece, rules: Rules) -> Iterator[Leftover]:
    text = Text(*piece.place)
    role, raw = text.field.kind, text.raw
    is_setting = role in NOT_PERSONAL and " " not in raw
    is_plain_key = role == Role.KEY and raw.islower() and not text.has_digits
    if is_setting or is_plain_key or role == Role.SYNTAX:
        return
    tokens = (Span(*token.span(), "") for token in _TOKEN.finditer(raw))
    for token in rules.without_allowed(text, tokens):
        start, end = token.start, token.end
        if 2 < end - start < 80 and (verdict := _score(text, start, end)):
            context = " ".join(raw[max(start - 30, 0) : end + 30].split())
            yield Leftover(raw[start:end], *verdict, context)


def _score(text: Text, start: int, end: int) -> tuple[float, str] | None:
    word = text.folded[start:end]
    if "@" in word:
        return 1.0, "an e-mail address"
    if not word.isalpha() and len(digits := digits_of(word)) > 2:
        if text.is_figure(start, end):
            return None
        return min(0.1 * len(digits), 0.8), "a number or code"
    written = text.raw[start:end]
    return _score_word(word, written, written.istitle() and not text.opens_sentence(start))


@lru_cache(maxsize=2**14)
def _score_word(word: str, written: str, is_marked: bool) -> tuple[float, str] | None:
    """Score a folded word. `is_marked` says that it is capitalized inside a sentence."""
    if not word.isalpha():
        holds_a_name = any(classify_word(part) is WordClass.NAME for part in RUN.findall(word))
        return (0.6, "holds a name") if holds_a_name else None
    word_class = classify_word(word)
    parts = ATOM.findall(written)
    is_identifier = len(parts) > 1 and all(is_ordinary(fold(part)) for part in parts)
    if word_class is WordClass.FUNCTION or is_identifier:
        return None
    if is_place(word):
        return 0.2, "a place"
    if word_class is WordClass.NAME:
        return (0.9 if is_familiar(word) else 0.7), "a known name"
    if word_class is WordClass.UNKNOWN and word in local_models.common_words():
        # The lexicon knows only English and Spanish, so the tagger's lists cover the rest.
        return (0.3, "capitalized") if is_marked else (0.1, "a common word")
    if word_class is WordClass.UNKNOWN:
        return (
            0.65 if written.istitle() else 0.2 if len(word) < 5 else 0.4
        ), "not in the dictionary"
    if is_marked:
        return (0.1, "capitalized") if word_class is WordClass.WORD else (0.6, "may be a name")
    return None if is_ordinary(word) else (0.35, "may be a name")
