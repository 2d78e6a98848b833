"""Drops the tagger's guesses that the text around them shows to be harmless.

A guess is a span that the tagger marked. Replacing a harmless one, such as a price, an identifier
or the name in "Crohn's disease", would change what a case tests. Some guesses are always dropped,
and others are kept only if the tagger's score is high enough.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec.structs import replace

from relevo import local_models
from relevo.anonymize.choices import listed_labels, option_letters
from relevo.anonymize.fields import PROSE_KEYS, kind_of_key
from relevo.anonymize.lexicon import (
    FUNCTION_WORDS,
    NEVER_NAMES,
    PARTICLES,
    STREET_WORDS,
    TITLES,
    classify_word,
    is_familiar,
    is_given_name,
    is_only_a_word,
    is_ordinary,
    is_place,
    is_surname,
    opens_with_a_verb,
)
from relevo.anonymize.rules import PROVIDER_ID, impersonal_cells
from relevo.anonymize.spans import Span, mask
from relevo.anonymize.text import WORD_END, WORD_START, Text
from relevo.anonymize.words import pattern, word_set
from relevo.letters import ATOM, RUN, digits_of, fold, is_chinese

_SURE = 0.9
_LIKELY = 0.5
PLAUSIBLE = 0.3
_LONE_CHARACTER = 0.2
"""The lowest score at which a single Chinese character counts as a name."""
_OPEN_ENDED = ("person", "address")
"""The kinds for which the tagger may extend a rule's span. For the rest, the rule's span stands."""

_CALENDAR = word_set("dates.weekdays", "dates.months")
_YES_AND_NO = word_set("cues.yes_and_no")
_PRICE = re.compile(r"(?<!\w)[$€£¥]\d[\d.,]*+(?!\w)")
_SCHEME = re.compile(r"(?<![\w+])[a-z][a-z\d+]{1,20}://")
_UNMARKED = re.compile(b"\0+")
_LOWER_CASE_WORD = re.compile(r"(?<= )[a-zà-ÿ]+(?= [^\W\da-zà-ÿ]|$)")
_CONJUNCTION = re.compile(rf"(?<= ){pattern('cues.conjunctions')}(?= )")
_REST_OF_A_LABEL = re.compile(rf"(?: {pattern('lexicon.function_words')})?:")
_ELIDED_WORD = re.compile(r"(?<= )[a-z]['’][a-zà-ÿ]{1,20}\b(?<!['’]s)")
_NEXT_WORD = re.compile(r" ([a-zà-ÿ]+)")
_SAYS_LOGIN = re.compile(
    rf"{WORD_START}{pattern('cues.password', 'cues.pin', 'cues.username')}{WORD_END}"
)
_EPONYM_AFTER = re.compile(rf"(?:[-–]\w+)*(?:'s?)?[ -]?{pattern('eponyms.after')}{WORD_END}")
_EPONYM_BEFORE = re.compile(rf"{WORD_START}{pattern('eponyms.before')} $")
_LIVES_IN = re.compile(rf"{WORD_START}{pattern('places.lives_in')} $")
_TRAVELS_TO = re.compile(rf"{WORD_START}{pattern('places.travels_to')} $")
_TITLE_BEFORE = re.compile(rf"\b{pattern('lexicon.titles')}\.? $")
_MODEL = re.compile(rf"\b{pattern('figures.models')}(?:-[a-z]+)*-?\d[\w.-]*")
# A command, a variable or a one-letter option.
_SHELL_SYNTAX = re.compile(
    r"(?:^|[;|&]|\$\()[ \t]*+[a-z]++(?=\s)|\$\{?\w+|\b\w++(?==)|(?<= )-\w\b", re.MULTILINE
)
_NUMBER_AFTER_A_LABEL = re.compile(r"[ \t:：=|*.#+-]{1,40}+(\d)")
_ACRONYM_WITH_AN_ENDING = re.compile(r"[A-Z]{3,}[a-z]+")
_ROUND_NUMBER = re.compile(r"[1-9]\d{0,2}0{3,}")
_BETWEEN_ADDRESS_PARTS = re.compile(r"(?!.*(?:\n\s*\n|\w{5}\. ))[^\d:@<>=\"|]{0,60}", re.DOTALL)


def plausible(text: Text, guesses: Sequence[Span], ruled: Sequence[Span]) -> list[Span]:
    """Return the parts of the tagger's `guesses` that may be personal.

    `ruled` is what the rules found. Those spans are cut out of the guesses, unless they are names
    or addresses.
    """
    settled = (*ruled, *_impersonal(text, guesses))
    exact = mask(len(text.raw), (span for span in settled if span.kind not in _OPEN_ENDED))
    parts = [
        part
        for guess in guesses
        if not _is_part_of_the_task(text, guess)
        for part in _parts(text, guess, exact)
        if not _is_a_label(text, part, exact)
    ]
    if text.field.shell:
        # Scripts are full of rare words, such as `nginx`, that get a low score as names.
        parts = [
            part
            for part in parts
            if part.score >= _LIKELY or _holds_a_listed_name(text.raw[part.start : part.end])
        ]
    kept = [part for part in parts if _could_be_personal(text, part)]
    # The "jk" of "jk 4563" is too short to be kept alone, but is kept as a part of the code.
    codes = mask(len(text.raw), (span for span in (*kept, *ruled) if span.kind != "person"))
    kept += [part for part in parts if _is_group_of_a_code(text, part, codes)]
    return [*kept, *_between_address_parts(text, sorted(set(kept)))]


def _impersonal(text: Text, guesses: Sequence[Span]) -> Iterator[Span]:
    """Find what must stay: prices, URL schemes, shell syntax, table figures and labels."""
    yield from (Span(*match.span(), "") for match in _PRICE.finditer(text.raw))
    yield from (Span(*match.span(), "") for match in _SCHEME.finditer(text.raw))
    for match in _SHELL_SYNTAX.finditer(text.raw) if text.field.shell else ():
        if not _holds_a_listed_name(match[0]):
            yield Span(*match.span(), "")
    yield from impersonal_cells(text)
    yield from text.amounts
    yield from option_letters(text)
    yield from listed_labels(text, [guess for guess in guesses if guess.kind == "person"])


def _parts(text: Text, guess: Span, exact: bytearray) -> Iterator[Span]:
    """Split a guess around the positions marked in `exact`, and around words between names."""
    if guess.kind == "person":
        _mark_words_between_names(text, guess, exact)
    for gap in _UNMARKED.finditer(exact, guess.start, guess.end):
        if part := _trimmed(text, replace(guess, start=gap.start(), end=gap.end())):
            yield part


def _is_a_label(text: Text, part: Span, exact: bytearray) -> bool:
    """Tell whether a guess is only the label before a number, as "Rent" is in "Rent 1850".

    The number must be an impersonal figure, or be marked in `exact`.
    """
    if part.kind not in ("address", "order_id", "phone"):
        return False
    number = _NUMBER_AFTER_A_LABEL.match(text.raw, part.end)
    if not number:
        return False
    is_figure = text.is_figure(*number.span(1))
    if not (is_figure or exact[number.start(1)]):
        return False
    value = text.raw[part.start : part.end]
    words = RUN.findall(fold(value))
    if digits_of(value) or not STREET_WORDS.isdisjoint(words):
        return False
    # A few letters before an id may be a part of it, as in "asf 719432654".
    may_be_a_prefix = len(value) < 4 and not is_figure
    return bool(kind_of_key(value)) or (all(map(_is_common, words)) and not may_be_a_prefix)


def _is_common(word: str) -> bool:
    """Tell whether a folded word is an ordinary one in any of the tagger's languages."""
    return is_ordinary(word) or word in local_models.common_words()


def _is_group_of_a_code(text: Text, part: Span, codes: bytearray) -> bool:
    """Tell whether a guess has at most four characters and is next to a span marked in `codes`."""
    if part.kind in ("person", "birth_date") or part.end - part.start > 4 or text.field.code:
        return False
    return codes.find(1, max(part.start - 2, 0), part.end + 2) >= 0


def follows_a_title(text: Text, span: Span) -> bool:
    return bool(_TITLE_BEFORE.search(text.folded, max(span.start - 10, 0), span.start))


def _mark_words_between_names(text: Text, span: Span, marks: bytearray) -> None:
    """Mark the "beat" of "Rafa beat Roger", which the tagger may take for a part of the name."""
    has_capitals = not text.raw[span.start : span.end].islower()
    candidates = _LOWER_CASE_WORD if has_capitals else _CONJUNCTION
    for match in candidates.finditer(text.raw, span.start, span.end):
        word = fold(match[0])
        is_a_word = word in FUNCTION_WORDS if len(word) < 3 else classify_word(word) in NEVER_NAMES
        before = text.folded[span.start : match.start()].split()[-1:]
        if is_a_word and PARTICLES.isdisjoint([word, *(before if len(word) < 3 else ())]):
            marks[match.start() : match.end()] = b"\1" * len(word)


def _between_address_parts(text: Text, spans: Sequence[Span]) -> Iterator[Span]:
    """Yield a span that joins two parts of an address, if only a town or region is between them."""
    parts = [span for span in spans if span.kind == "address"]
    for first, second in pairwise(parts):
        gap = text.raw[first.end : second.start]
        if not _BETWEEN_ADDRESS_PARTS.fullmatch(gap):
            continue
        words = [word for word in RUN.findall(gap) if word not in PARTICLES]
        if len(words) < 6 and not any(map(str.islower, words)):
            yield Span(first.start, second.end, "address", min(first.score, second.score))


def _trimmed(text: Text, span: Span) -> Span | None:
    """Cut the punctuation from both ends of a span. Return None if nothing is left.

    A name also loses a leading word such as "Then", and a trailing French elision such as the "m"
    of "Marie m'a dit".
    """
    words = list(RUN.finditer(text.folded, span.start, span.end))
    while span.kind == "person" and words and _opens_a_clause(words[0][0]):
        del words[0]
    if span.kind == "person" and words and _ELIDED_WORD.match(text.raw, words[-1].start()):
        del words[-1]
    return replace(span, start=words[0].start(), end=words[-1].end()) if words else None


def _opens_a_clause(word: str) -> bool:
    """Tell whether this is a word such as "Then" or "Ayer", which is nobody's given name."""
    is_small_word = word in FUNCTION_WORDS and word not in PARTICLES and len(word) > 3
    return is_small_word and not is_given_name(word)


def _is_part_of_the_task(text: Text, span: Span) -> bool:
    """Tell whether a guess is a figure, a model's name or a provider's id."""
    value = text.raw[span.start : span.end]
    models = _MODEL.finditer(text.folded, max(span.start - 40, 0), span.end + 40)
    if any(model.start() <= span.start and span.end <= model.end() for model in models):
        return True
    if PROVIDER_ID.match(value):
        return span.kind != "person" or not _holds_a_listed_name(value)
    if span.kind in ("person", "birth_date"):
        return False
    if not re.search(r"[^\W\d]", value) and len(digits_of(value)) < 7 and text.has_arithmetic:
        return span.kind != "address" or len(value) < 5
    return text.is_figure(span.start, span.end) and bool(re.search(r"\d|\.", value))


def _could_be_personal(text: Text, span: Span) -> bool:
    value, in_code = text.raw[span.start : span.end], text.field.code
    words, digits = RUN.findall(fold(value)), digits_of(value)
    if span.kind == "person":
        return _could_be_a_name(text, span, words)
    if len(value) < 3 or FUNCTION_WORDS.issuperset(words):
        return False
    if value.isdigit() and len(value) < 4 and text.field.key not in PROSE_KEYS:
        # Outside a message, as in a tool's `result`, a short number is a count and not an id.
        return False
    match span.kind:
        case "address" if in_code:
            return bool(digits) and " " in value and not STREET_WORDS.isdisjoint(words)
        case _ if in_code:
            # Programs are full of constants, hashes and names that look like ids and logins.
            is_in_a_sentence = len(text.raw.split()) > len(value.split()) + 2
            is_likely = span.kind == "phone" or (span.kind == "order_id" and is_in_a_sentence)
            return is_likely and len(digits) > 6 and span.score >= _SURE
        case "birth_date":
            return bool(digits) and not text.has_arithmetic
        case "order_id" | "phone":
            is_word = not digits and all(map(is_ordinary, words))
            is_list = len(words) > 3 and len(digits) < 7 and all(map(str.isdigit, words))
            return not (is_word or is_list or _ROUND_NUMBER.fullmatch(value))
        case "secret" | "username" if len(digits) < 2:
            return _is_introduced_as_a_login(text, span) or _holds_a_listed_name(value)
    return True


def _is_introduced_as_a_login(text: Text, span: Span) -> bool:
    """Tell whether a guess with few digits is a password or login, and not an identifier.

    It is if a word such as "password" is near. Otherwise it must hold a word that is in no
    dictionary, which `hello_world` does not.
    """
    if _SAYS_LOGIN.search(text.folded, max(span.start - 100, 0), span.end + 40):
        return True
    words = [fold(word) for word in ATOM.findall(text.raw, span.start, span.end)]
    if all(len(word) < 3 or is_ordinary(word) for word in words):
        return False
    return len(words) == 1 or span.score >= _SURE


def _could_be_a_name(text: Text, span: Span, words: Sequence[str]) -> bool:
    value = text.raw[span.start : span.end]
    if fold(value) in _YES_AND_NO or (fold(value) in PARTICLES and span.score < _LIKELY):
        return follows_a_title(text, span)
    if not any(map(str.isascii, words)):
        # The checks below use word lists for the Latin script, so they do not apply here.
        is_a_surname = is_chinese(value) and span.score >= _LONE_CHARACTER
        return not _is_eponym(text, span, words) and (len(value) > 1 or is_a_surname)
    is_listed = _holds_a_listed_name(value)
    if all(word in TITLES or len(word) < 2 for word in words):
        # The guess holds only titles and single letters. It counts only if it is one initial or
        # title with a full stop, and the tagger is sure.
        return text.raw.startswith(".", span.end) and len(words) == 1 and span.score >= _SURE
    if follows_a_title(text, span):
        return True
    if _is_eponym(text, span, words) or _is_a_place_or_day(text, span):
        return False
    if " " not in value and text.is_glued(span.start, span.end):
        return is_listed and (not text.field.code or value.istitle())
    if text.field.code:
        is_full_name = " " in value and all(
            word[0].isupper() for word in (value, value.split()[-1])
        )
        is_rare = any(classify_word(word) not in NEVER_NAMES for word in words)
        if value.islower():
            return is_listed and span.score >= _SURE
        return ((is_full_name and is_rare) or is_listed) and span.score >= _LIKELY
    if (
        len(words) == 1
        and is_ordinary(words[0])
        and (rest := _REST_OF_A_LABEL.match(text.folded, span.end))
    ):
        # A word before a colon is a label, such as "Bill to:", unless it is a common given name
        # that marks a speaker, as in "Bill: hello".
        return rest[0] == ":" and is_given_name(words[0]) and is_familiar(words[0])
    if value.islower() and all(is_ordinary(word) and not is_familiar(word) for word in words):
        # A dictionary word in lower case counts as a name only in a message that is typed without
        # capitals.
        is_typed = text.field.key in PROSE_KEYS and text.raw[1:].islower()
        return is_typed and not FUNCTION_WORDS.issuperset(words)
    if text.opens_sentence(span.start):
        # Any word is capitalized at the start of a sentence, so a dictionary word needs more
        # evidence there.
        is_a_word = span.score < PLAUSIBLE and is_only_a_word(value)
        if is_a_word or _is_a_verb(text, span):
            return False
    # People's names are not written like "SQL", "SQLite" or "GPUs".
    is_acronym = (value.isupper() and len(value) < 5) or _ACRONYM_WITH_AN_ENDING.fullmatch(value)
    return span.score >= _SURE or is_listed or not is_acronym


def _is_a_verb(text: Text, span: Span) -> bool:
    """Tell whether a sentence's first word is a verb, as in "Amend the query"."""
    value = text.raw[span.start : span.end]
    word = fold(value)
    if span.score >= _SURE:
        return False
    if text.has_an_object_at(span.end) and is_ordinary(word):
        return not (is_given_name(word) or is_familiar(word))
    following = _NEXT_WORD.match(text.raw, span.end)
    return bool(following and opens_with_a_verb(value, following[1]))


def _is_a_place_or_day(text: Text, span: Span) -> bool:
    """Tell whether a guessed name is a month, a weekday or a place.

    Austin is a place in "I live in Austin", but not in "I wrote to Austin".
    """
    word = text.folded[span.start : span.end]
    if word in _CALENDAR:
        return not (is_given_name(word) and is_familiar(word))
    before = (text.folded, max(span.start - 50, 0), span.start)
    is_owner = text.folded.startswith("'", span.end)
    if word.isalpha() and not is_owner and _LIVES_IN.search(*before):
        return True
    is_a_name = is_given_name(word) or is_surname(word)
    return is_place(word) and (not is_a_name or bool(_TRAVELS_TO.search(*before)))


def _holds_a_listed_name(value: str) -> bool:
    """Tell whether some word of the value is in the lists of names, and is not an ordinary word."""
    words = (fold(word) for word in ATOM.findall(value) if len(word) > 2)
    return any(
        (is_given_name(word) or is_surname(word)) and not is_ordinary(word) for word in words
    )


def _is_eponym(text: Text, span: Span, words: Sequence[str]) -> bool:
    """Tell whether a name is that of a disease or law: "Crohn's disease", not "Mary's disease"."""
    if " " in text.raw[span.start : span.end]:
        return False
    if is_given_name(words[0]) and is_familiar(words[0]) and not is_surname(words[0]):
        return False
    return bool(
        _EPONYM_AFTER.match(text.folded, span.start + len(words[0]))
        or _EPONYM_AFTER.match(text.folded, span.end)
        or _EPONYM_BEFORE.search(text.folded, max(span.start - 20, 0), span.start)
    )
