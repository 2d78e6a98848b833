"""Tells whether a text mentions given values, with the anonymizer's decoding and matching.

A match decides what is erased, so matching is stricter than in anonymizing: it needs a whole name
and not one word of it, and an e-mail address that is not the end of a longer one.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, filterfalse
from typing import TypeVar
from unicodedata import normalize

from relevo.anonymize import phones
from relevo.anonymize.escapes import unescape
from relevo.anonymize.full_names import has_full_name, required_words
from relevo.anonymize.known import Known, Origin
from relevo.anonymize.spans import Span
from relevo.anonymize.spread_letters import SpreadLetters
from relevo.anonymize.text import Text
from relevo.batching import batches
from relevo.letters import ATOM, RUN, digits_of, fold, is_chinese, squeeze

T = TypeVar("T")

_BATCH_CHARACTERS = 2**16
"""A larger batch is slower, as it needs fresh memory and more often holds a value by chance."""
_PHONE = re.compile(r"\(?\+?[\d ()./-]+")
_FEWEST_PHONE_DIGITS = 7
_NAME = re.compile(r"(?:[^\W\d_]|[\s.,'’_-])+")
_CONTEXT = 30
"""How much text on each side of a possible match is read to decide on it."""
_SHORT = 7
"""A value that is shorter than this may occur by chance inside a random id."""

_ESCAPED_LINE_BREAK = re.compile(r"\\(?<!\\\\)\\*+(?:r\\++n|[nr])")
_ESCAPED_TAB = re.compile(r"\\(?<!\\\\)\\*+t")
_LOGIN = re.compile(r"\\(?<=\w\\)\\*+([nrt][\w.@-]{2,64})")
_ESCAPED_SPACE = re.compile(r"\\[nrt]")
_ESCAPED_WORDS = (
    ("\\", re.compile(r'\\u[^\s"]*+')),
    ("%", re.compile(r'%[\da-fA-F][^\s"]*+')),
    ("&", re.compile(r'&[#a-zA-Z][^\s"]*+')),
    ("<", re.compile(r"</?[a-z]{1,6}(?: [^<>]{0,280})?/?>")),
)
"""Each kind of escape, after a character by which a text without it is told more quickly."""
_WRAPPED_LINE = re.compile(r"[ \r]?\n[\r> ]*+")
_SPACES = re.compile(r" {2,}|\u00a0")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_SEPARATORS = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_LOWER_CASE = bytes(range(256)).lower()
_AS_GAPS = str.maketrans("[]\\", "()/")
# Base64, token counts, timestamps and seeds are skipped, as a short value may occur in them by
# chance.
_NOISE = re.compile(
    r"(?<![a-z0-9+/])[a-z0-9+/]{200,}"
    r'|"(?:\w{0,40}(?:tokens|tokencount)|created\w{0,9}|seed)": ?\d+',
    re.IGNORECASE,
)
_LONGER_MAILBOX = re.compile(r"(?:[a-z\d_-]|[a-z\d]\.)\Z")
_LONGER_DOMAIN = re.compile(r"[a-zA-Z\d]|\.[a-z]{2}\b(?! [a-z])|\.(?:com|org|net)\b")


class Search:
    """Looks for values in any letter case, accents, punctuation and escapes."""

    def __init__(self, values: Iterable[str]) -> None:
        plain = [unescape(value.replace("\\", "/")).strip() for value in dict.fromkeys(values)]
        self._values = list(map(_value, plain))
        # A match spans a closing brace only if the value itself holds one.
        self._boundary = "\0" if "}" in fold("".join(plain)) else "}"

    def among(self, items: Iterable[T], text_of: Callable[[T], str]) -> Iterator[T]:
        """Yield the items whose text mentions a value. Most are ruled out a batch at a time."""
        with_texts = ((item, text_of(item)) for item in items)
        for batch in batches(with_texts, lambda pair: len(pair[1]), _BATCH_CHARACTERS):
            if self._may_be_in_any([text for _, text in batch]):
                yield from (item for item, text in batch if self.in_text(text))

    def _may_be_in_any(self, texts: Iterable[str]) -> bool:
        """Rule out many texts at once. If this is false, `in_text` is false for each of them."""
        text = "\0".join(texts)
        if not text.isascii() or any(m in text and w.search(text) for m, w in _ESCAPED_WORDS):
            # Decoding is slow, and calls repeat their prompts, tools and history. So the texts are
            # cut after each JSON object, and each distinct piece is decoded once.
            pieces = set(text.split(self._boundary))
            # ASCII pieces are decoded apart, which spares them the slow folding of the others.
            groups = [" } ".join(each(str.isascii, pieces)) for each in (filter, filterfalse)]
            text = " } ".join([*groups, *map(_roughly_decoded, groups)])
        letters = SpreadLetters(text)
        return any(value.may_be_in(letters) for value in self._values)

    def in_text(self, text: str) -> bool:
        """Tell whether the text mentions any of the values. A match never spans a NUL character."""
        if not self._values:
            return False
        letters = _letters_of(text)
        if not (likely := [value for value in self._values if value.may_be_in(letters)]):
            return False
        plain = _NOISE.sub(" ", _decoded(text))
        tidy = Text(_SPACES.sub(" ", _WRAPPED_LINE.sub("\n", plain)))
        return any(value.is_in(tidy) for value in likely)


class _Spellings:
    """Finds any spelling of one word or value, with the anonymizer's matching."""

    def __init__(self, spellings: Iterable[str], kind: str) -> None:
        self._known = Known()
        for spelling in spellings:
            self._known.add(spelling, kind, Origin.REPORTED)
        self._clues: list[str] = []
        """The fewest spellings such that every spelling contains one. A text with none cannot
        match."""
        for key in sorted(self._known.kinds, key=len):
            if not any(clue in key for clue in self._clues):
                self._clues.append(key)
        self._longest = max(map(len, self._known.kinds), default=0)
        self._encoded = [clue.encode() for clue in self._clues]
        self._pattern = re.compile("|".join(r"[\W_]{0,3}".join(clue) for clue in self._clues))

    def may_be_in(self, letters: bytes | SpreadLetters) -> bool:
        return any(clue in letters for clue in self._encoded)

    def find(self, text: Text) -> Iterator[Span]:
        """Yield each match.

        A quick pattern finds the candidates, and the anonymizer's slower matching reads only the
        text around each of them.
        """
        for clue in self._pattern.finditer(text.folded):
            offset = max(clue.start() - _CONTEXT, 0)
            around = Text(
                text.raw[offset : clue.end() + self._longest + _CONTEXT].translate(_AS_GAPS)
            )
            for span in self._known.find(around):
                start, end = span.start + offset, span.end + offset
                if start < clue.end() and clue.start() < end:
                    yield Span(start, end, span.kind)


class _Exact:
    """Matches a value that must occur whole: an id, a phone number, an address or a single word."""

    def __init__(self, spellings: Sequence[str], kind: str = "secret") -> None:
        # The default kind is `secret` because a secret matches only as a whole, while parts of an
        # address or an id also match on their own.
        self._spellings = _Spellings(spellings, kind)
        # The anonymizer's matching skips text that looks like a date or an ordinary word. So the
        # value is also searched for exactly as typed, unless it is a short number, which may be a
        # price.
        typed = fold(spellings[0])
        is_short_number = typed.isdigit() and len(typed) < _SHORT
        self._typed = "(?!)" if is_short_number else r"\s*".join(map(re.escape, typed.split()))

    def may_be_in(self, letters: bytes | SpreadLetters) -> bool:
        return self._spellings.may_be_in(letters)

    def is_in(self, text: Text) -> bool:
        typed = re.finditer(rf"(?<![^\W_]){self._typed}(?![^\W_])", text.folded)
        spans = chain(self._spellings.find(text), (Span(*match.span(), "") for match in typed))
        return any(self._is_whole(text, span) for span in spans)

    def _is_whole(self, text: Text, span: Span) -> bool:
        before = text.raw[max(span.start - _CONTEXT, 0) : span.start]
        after = text.raw[span.end : span.end + _CONTEXT]
        if re.search(r"\d\.\Z", before) and text.raw[span.start : span.end].isdigit():
            return False  # These are the decimals of another number.
        if "\n" in text.raw[span.start : span.end] and {before[-1:], after[:1]} <= set(",;\t"):
            return False  # These are cells in two rows of a table.
        glued = (re.split(r"[^a-zA-Z\d]", before)[-1], re.split(r"[^a-zA-Z\d]", after)[0])
        return span.end - span.start >= _SHORT or sum(len(ATOM.findall(g)) for g in glued) < 2


class _Email(_Exact):
    def __init__(self, value: str) -> None:
        mailbox, _, domain = value.rpartition("@")
        super().__init__(
            [value]
            + [
                f"{mailbox} {at} {domain.replace('.', dot)}"
                for at in ("at", "arroba", "@")
                for dot in (".", " dot ", " punto ")
            ]
        )

    def _is_whole(self, text: Text, span: Span) -> bool:
        """Tell whether the match is a whole address, unlike ana@shop.com in j.ana@shop.com.mx."""
        before = text.folded[max(span.start - 2, 0) : span.start]
        return not _LONGER_MAILBOX.search(before) and not _LONGER_DOMAIN.match(text.raw, span.end)


class _FullName:
    def __init__(self, value: str, words: Sequence[str]) -> None:
        self._as_given = _Exact([value, "".join(words)])
        self._words = [_Spellings([word, word.lower()], "person") for word in words]
        self._joined = _Spellings([words[-1] + words[0]], "secret")

    def may_be_in(self, letters: bytes | SpreadLetters) -> bool:
        return all(word.may_be_in(letters) for word in self._words)

    def is_in(self, text: Text) -> bool:
        return (
            self._as_given.is_in(text)
            or any(text.raw[span.start : span.end].isalpha() for span in self._joined.find(text))
            or has_full_name(text, [list(word.find(text)) for word in self._words])
        )


def _value(value: str) -> _Exact | _FullName:
    if "@" in value[1:]:
        return _Email(value)
    if _PHONE.fullmatch(value) and len(digits_of(value)) >= _FEWEST_PHONE_DIGITS:
        return _Exact([value, *phones.spellings(value)])
    if _NAME.fullmatch(value) and not is_chinese(squeeze(value)):
        if len(words := required_words(value)) > 1:
            return _FullName(value, words)
        if RUN.fullmatch(value):
            return _Exact([value, value.lower()], "person")
    return _Exact([value])


def _decoded(text: str) -> str:
    r"""Decode a text's escapes.

    The `\n` of `CORP\nancy` may be a line break or the start of a login, so the second reading is
    appended after a NUL character.
    """
    logins = []
    if "\\" in text:
        for login in _LOGIN.finditer(text):
            domain = text[max(login.start() - 16, 0) : login.start()].rpartition(" ")[2]
            logins.append(f"{domain}/{login[1]}")
        # Most escapes in JSON are these, and plain replacing is far quicker than decoding.
        text = text.replace('\\\\\\"', '"').replace('\\"', '"')
        text = _ESCAPED_TAB.sub("\t", _ESCAPED_LINE_BREAK.sub("\n", text))
    return unescape("\0".join((text, *logins))).replace("<br>", "\n")


def _letters_of(text: str) -> bytes:
    """Return the folded letters and digits of a text, decoded and as typed, to rule it out."""
    decoded = _roughly_decoded(text)
    both = text if decoded == text else decoded + text
    return both.encode("utf-8", "ignore").translate(_LOWER_CASE, _SEPARATORS)


def _roughly_decoded(text: str) -> str:
    """Decode and fold only the words that need it, since decoding a whole text is slow."""
    if "\\" in text:
        text = _ESCAPED_SPACE.sub(" ", text)
    for mark, escaped_word in _ESCAPED_WORDS:
        if mark in text:
            text = escaped_word.sub(lambda word: _unescape_word(word[0]), text)
    if not text.isascii():
        text = _NOT_ASCII.sub(lambda run: _squeeze_word(run[0]), normalize("NFC", text))
    return text


def _cached_if_short(change: Callable[[str], str]) -> Callable[[str], str]:
    cached = lru_cache(maxsize=2**14)(change)
    return lambda word: cached(word) if len(word) < 100 else change(word)


_unescape_word, _squeeze_word = _cached_if_short(unescape), _cached_if_short(squeeze)
