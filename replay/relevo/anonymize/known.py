"""The values found in a conversation, and every other place where they occur in it.

A value matches in any letter case, with or without accents and separators, and inside an id.
The exceptions keep the task intact: a customer called Will does not change "will", and a card
that ends in 1250 does not change $1250.
"""

import re
from collections.abc import Iterator

from relevo.anonymize import dates, fields
from relevo.anonymize.detectors.addresses import STREET_WORDS
from relevo.anonymize.detectors.names import TITLES
from relevo.anonymize.lexicon import (
    CITIES,
    FUNCTION_WORDS,
    PARTICLES,
    Sort,
    is_familiar,
    is_ordinary,
    is_place,
    sort_of,
)
from relevo.anonymize.phones import national_number
from relevo.anonymize.pieces import KEY, Field
from relevo.anonymize.spans import Span, rank
from relevo.anonymize.text import Text
from relevo.letters import ATOM, RUN, digits_of, fold, squeeze

_LONGEST = 96
"""A longer value is looked for by its start."""
_MOST_ATOMS = 48
_GAP = re.compile(r"[ \t\n.,_/()'’@+#ºª°-]{0,3}")
_NUMBERED = re.compile(
    r"(?:#|\b(?:id|no|num|number|numero|order|pedido|customer|cliente|user|usuario|ticket|account"
    r"|cuenta|booking|reserva|invoice|factura)s?[ :/_=-]{1,2})$"
)
_MODAL = re.compile(r" (?:i|you|we|it|the|this|that|my|be|\d)")


class Known:
    def __init__(self) -> None:
        self.kinds: dict[str, str] = {}
        """The kind of each value, squeezed."""
        self.names: set[str] = set()
        """Each word of each person's name, folded."""
        self._added: set[tuple[str, str]] = set()
        self._starts: set[str] = set()
        self._always: set[str] = set()
        self._birthdays: set[tuple[int, ...]] = set()

    def add(self, value: str, kind: str, always: bool = False) -> None:
        """`always` is for a value that a person reported: it gets no benefit of the doubt."""
        if (value, kind) in self._added:
            return
        self._added.add((value, kind))
        if always:
            self._always.add(squeeze(value)[:_LONGEST])
        if kind == "birth_date" and len(signature := dates.signature(fold(value))) == 3:
            self._birthdays.add(signature)
        for part, part_kind in _parts(value, kind):
            key = squeeze(part)[:_LONGEST]
            if part_kind == "person" and part.isalpha():
                self.names.add(key)
            if key and (key not in self.kinds or rank(part_kind) < rank(self.kinds[key])):
                self.kinds[key] = part_kind
                self._starts.update(key[:length] for length in range(1, len(key) + 1))

    def find(self, text: Text, field: Field) -> Iterator[Span]:
        if not self.kinds:
            return
        folded = text.folded
        atoms = [match.span() for match in ATOM.finditer(text.raw)]
        reach = 0
        for first, (start, end) in enumerate(atoms):
            if folded[start:end][:_LONGEST] in self._starts:
                for stop, key in self._matches(folded, atoms[first : first + _MOST_ATOMS]):
                    # A value may start inside another and end beyond it.
                    if stop > reach and self._counts(text, field, start, stop, key):
                        yield Span(start, stop, self.kinds[key])
                        reach = stop
                        break
            if end > reach and end - start > 4 and self._hides_a_name(text, start, end):
                yield Span(start, end, "username")
        if self._birthdays:
            for match in dates.DATE.finditer(folded):
                if dates.signature(match[0]) in self._birthdays:
                    yield Span(*match.span(), "birth_date")

    def name_within(self, word: str) -> tuple[int, int] | None:
        """Where a known name starts or ends a longer word, as in `jsmith`."""
        for length in range(min(len(word) - 1, 20) if len(word) < 40 else 0, 2, -1):
            if word[:length] in self.names:
                return 0, length
            if word[-length:] in self.names:
                return len(word) - length, len(word)
        return None

    def _matches(self, folded: str, atoms: list[tuple[int, int]]) -> list[tuple[int, str]]:
        """The values that start at the first atom, longest first."""
        found, key, previous = [], "", atoms[0][0]
        for start, end in atoms:
            key = (key + folded[start:end])[:_LONGEST]
            if key not in self._starts or not _GAP.fullmatch(folded, previous, start):
                break
            if key in self.kinds:
                found.append((end, key))
            previous = end
        return found[::-1]

    def _counts(self, text: Text, field: Field, start: int, end: int, key: str) -> bool:
        raw = text.raw[start:end]
        before, after = text.raw[start - 1 : start], text.raw[end : end + 1]
        if key.isdigit():
            return self._number_counts(text, field, start, end, key)
        if len(key) < 4 and (before.isalnum() or after.isalpha()) and key.isascii():
            return False
        words = RUN.findall(text.folded, start, end)
        if len(words) > 1:
            # "a na" is not Ana.
            return key not in self.names or "'" in raw or "’" in raw
        if key in self._always and (not raw.islower() or not is_ordinary(key)):
            return True
        if not key.isalpha() or not is_ordinary(key):
            return len(key) > 2 or (len(key) == 2 and after != ">")
        if field.kind in (KEY, fields.PLACE) or (
            field.kind == fields.PUBLIC and " " not in text.raw
        ):
            return key in self._always
        if raw.islower():
            if _in_an_id(text, start, end):
                return True
            # Typed in lower case once, it may be again; but these two are nearly always verbs.
            typed = (raw, self.kinds[key]) in self._added
            return typed and key not in ("will", "may") and not _MODAL.match(text.folded, end)
        if self.kinds[key] == "address" and text.opens_sentence(start):
            return False
        if key in ("will", "may", "mark", "bill") and text.opens_sentence(start):
            return not _MODAL.match(text.folded, end)
        return not text.is_quantity(start, end)

    def _number_counts(self, text: Text, field: Field, start: int, end: int, key: str) -> bool:
        whole = text.folded[start:end] == key
        if len(key) >= 7:
            return whole or not text.is_quantity(start, end)
        if text.is_quantity(start, end) or (not whole and re.search("[.,/]", text.raw[start:end])):
            return False
        if len(key) >= 5 or key in self._always:
            return not (field.number and field.kind == fields.PUBLIC and len(key) < 5)
        if not whole or field.kind == fields.PUBLIC or text.is_public(start, end):
            return False
        if len(key) == 4:
            return not text.raw[start - 1 : start].isupper()
        if len(key) == 3 and not field.number and not text.is_glued(start, end):
            return True
        if field.number or len(key) == len(text.raw):
            return fields.label(field.key).endswith("id")
        return bool(_NUMBERED.search(text.folded[max(start - 12, 0) : start]))

    def _hides_a_name(self, text: Text, start: int, end: int) -> bool:
        word = text.folded[start:end]
        if not self.names or not word.isalpha() or not (within := self.name_within(word)):
            return False
        if sort_of(word) is not Sort.UNKNOWN or within[1] - within[0] < 4:
            return False
        return _in_an_id(text, start, end) or len(word) - (within[1] - within[0]) == 1 == within[0]


def _in_an_id(text: Text, start: int, end: int) -> bool:
    left = re.split(r"[^\w.@-]", text.raw[max(start - 30, 0) : start])[-1]
    right = re.split(r"[^\w.@-]", text.raw[end : end + 30])[0]
    return bool(re.search(r"[\d@]", left + right))


def _parts(value: str, kind: str) -> Iterator[tuple[str, str]]:
    """The value, and those parts of it that identify someone on their own."""
    words = RUN.findall(value)
    if kind == "position":
        return
    if kind == "person":
        named = [word for word in words if _is_part_of_a_name(word, len(words) == 1)]
        yield from ((word, kind) for word in named)
        if len(words) > 1 or not value.isalpha():
            yield value, kind
        return
    if kind == "address":
        for line in (value, *re.split(r"[,\n]", value)):
            named = [word for word in RUN.findall(fold(line)) if word not in STREET_WORDS]
            if len(squeeze(line)) > 3 and (line == value or (digits_of(line) and named)):
                yield line, kind
        yield from ((word, kind) for word in words if word.isdigit() and len(word) > 4)
        street = re.split(r"[,\n]", value)[0]
        yield from ((word, kind) for word in RUN.findall(street) if _names_a_street(word))
        return
    yield value, kind
    if kind == "phone":
        yield national_number(value), kind
    elif kind in ("card", "iban") and len(digits_of(value)) > 11:
        yield digits_of(value)[-4:], "card"
    elif kind in ("email", "username"):
        mailbox = value.partition("@")[0]
        plain = all(map(is_ordinary, RUN.findall(fold(mailbox))))
        if len(mailbox) > 4 and not plain and sort_of(fold(mailbox)) is Sort.UNKNOWN:
            yield mailbox, "username"
        for word in ATOM.findall(mailbox):
            if len(word) > 2 and is_familiar(fold(word)) and not is_ordinary(fold(word)):
                yield word, "person"
    elif kind in ("order_id", "national_id"):
        yield from ((word, kind) for word in words if word.isdigit() and len(word) > 4)


def _names_a_street(word: str) -> bool:
    """As in "the Almendro building". Short words, such as Main and Park, are too common."""
    folded = fold(word)
    common = folded in STREET_WORDS or folded in FUNCTION_WORDS or folded in CITIES
    return word.istitle() and len(word) > 6 and not (common or is_place(folded))


def _is_part_of_a_name(word: str, alone: bool) -> bool:
    folded = fold(word)
    if len(word) < 2 or not word.isalpha() or folded in TITLES:
        return False
    # Dale and Ella are also words that hold Spanish sentences together.
    return folded not in FUNCTION_WORDS or (word.istitle() and (alone or folded not in PARTICLES))
