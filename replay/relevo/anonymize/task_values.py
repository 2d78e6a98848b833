"""Overrules guesses that the rest of a document shows to be harmless.

For example, a number that stands under `product_id` in one place is no customer's id in another.
"""

import ipaddress
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import pairwise

from relevo.anonymize import fields
from relevo.anonymize.choices import is_lone_label, is_whole_text
from relevo.anonymize.fields import Role
from relevo.anonymize.guesses import PLAUSIBLE, follows_a_title
from relevo.anonymize.lexicon import (
    is_familiar,
    is_familiar_given_name,
    is_given_name,
    is_only_a_word,
    is_ordinary,
)
from relevo.anonymize.pieces import Place
from relevo.anonymize.rules import NETWORK_SIZE, SAYS_NAME
from relevo.anonymize.spans import KINDS, Span, mask
from relevo.anonymize.text import WORD_END, WORD_START, Text
from relevo.anonymize.words import pattern
from relevo.letters import ATOM, RUN, fold, squeeze

_HOW_MANY = re.compile(rf"{WORD_START}{pattern('figures.how_many')}{WORD_END}")
_IDENTIFIER = re.compile(r"[^\W\d]\w+")
_END_OF_A_QUESTION = 80


class TaskValues:
    def __init__(
        self,
        texts: Mapping[Place, Text],
        found: Mapping[Place, Sequence[Span]],
        guessed: Mapping[Place, Sequence[Span]],
        kept: Iterable[str],
    ) -> None:
        """Index a document's pieces of text.

        `found` holds the spans that the rules are sure of, and `guessed` the other spans. `kept` is
        the text that is never replaced, such as tool names.
        """
        self._texts = texts
        self._found = found
        self._guessed = guessed
        self._kept = set(kept)

    def covers(self, text: Text, guess: Span) -> bool:
        """Tell whether the rest of the document shows that a guess is not personal.

        It may show it to be a product's code, a city, a number in a calculation, an ordinary word
        or an identifier in code.
        """
        value = text.raw[guess.start : guess.end]
        if value in self._kept or squeeze(value) in self._under_impersonal_keys:
            return True
        if value.isdigit():
            return value in self._figures
        word = fold(value)
        if guess.kind == "secret":
            return value in self._identifiers
        if guess.kind not in ("person", "username") or follows_a_title(text, guess):
            return False
        if text.field.code and word in self._words_of_identifiers:
            # Replacing "Hamming" in a comment hides nothing, since the identifier `hammingDistance`
            # stays.
            return True
        if is_lone_label(text, guess):
            return text.raw not in self._replies_to_a_request_for_a_name
        if is_whole_text(text, guess) and self._plain_words.issuperset(value.split()):
            # An answer such as "Ham" is no name, if the prompt offers it as a label.
            return all(is_ordinary(fold(one)) or is_only_a_word(one) for one in value.split())
        # Many words are a given name somewhere, so for a weak guess only the usual names count.
        is_given = is_familiar_given_name if guess.score < PLAUSIBLE else is_given_name
        if word.isalpha() and is_ordinary(word) and not is_given(word):
            # "Price" is no name in a conversation that also says "price" as a word.
            return value.lower() in self._plain_words
        return not is_familiar(word) and value.lstrip("@") in self._identifiers

    def is_in_a_network(self, text: Text, span: Span) -> bool:
        """Tell whether this is a private IP address in a document that names a network range."""
        if span.kind == "ip" and self._has_a_range:
            with suppress(ValueError):
                return ipaddress.ip_address(text.raw[span.start : span.end]).is_private
        return False

    @cached_property
    def _under_impersonal_keys(self) -> set[str]:
        """Collect the values that occur under a key such as `price`, and under no personal key."""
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
    def _replies_to_a_request_for_a_name(self) -> set[str]:
        messages = (one for one in self._texts.values() if one.field.key in fields.PROSE_KEYS)
        return {
            reply.raw
            for question, reply in pairwise(messages)
            if SAYS_NAME.search(question.folded[-_END_OF_A_QUESTION:])
        }

    @cached_property
    def _plain_words(self) -> set[str]:
        """Collect the words that occur at least once outside every detected span."""
        words: set[str] = set()
        for place, text in self._texts.items():
            if text.field.kind != Role.KEY:
                taken = mask(len(text.raw), [*self._found[place], *self._guessed[place]])
                words.update(w[0] for w in _IDENTIFIER.finditer(text.raw) if not taken[w.start()])
        return words

    @cached_property
    def _identifiers(self) -> set[str]:
        syntax = (raw for raw, field in self._texts if field.kind == Role.SYNTAX)
        return {name for raw in syntax for name in _IDENTIFIER.findall(raw)}

    @cached_property
    def _words_of_identifiers(self) -> set[str]:
        return {fold(word) for name in self._identifiers for word in ATOM.findall(name)}

    @cached_property
    def _has_a_range(self) -> bool:
        network = re.compile(rf"(?:\.\d+\.\d+\.\d+|::){NETWORK_SIZE.pattern}|255\.255\.")
        return any(network.search(raw) for raw, _ in self._texts)
