"""Which words the models' opinions make a person's name.

Neither model is trusted alone: one takes drugs for people, and the other "Hola". How sure they must
be depends on what the lexicon says of the word and on whether its capital means anything.
"""

import re
from collections.abc import Iterator, Sequence

from relevo.anonymize import lexicon
from relevo.anonymize.detectors.names import TITLES, WORKPLACES, is_landmark, last_of_name
from relevo.anonymize.lexicon import EVERYDAY, PARTICLES, Sort
from relevo.anonymize.models.opinions import Opinions
from relevo.anonymize.spans import Span
from relevo.anonymize.text import Text, Word
from relevo.letters import word_set

_CAMEL_CASE = re.compile(r"(?!Ma?c|D[aeiu]|L[ae]|Van|Fitz)[A-Z]*+[a-z]++[A-Z]")
_AN_OBJECT = re.compile(r" (?:(?:me(?! \w{1,12}o\b)|it|us|this|that|my|the|up)\b|\S{0,6}\d\d)")
_BESIDE_A_NAME = WORKPLACES | word_set("patient customer payer agent paciente cliente agente")
_AFTER_AN_INITIAL = (". ", ".", ".-", "'")
_ONE_LETTER_WORDS = "aeiouyqkxIAY"


def find(text: Text, opinions: Opinions) -> Iterator[Span]:
    words = text.words
    chosen = [_is_person(text, word, opinions) for word in words]
    for at in range(1, len(words)):
        if _is_full_name(text, words[at - 1], words[at], opinions):
            chosen[at - 1] = chosen[at] = True
    for at in range(1, len(words)):
        if chosen[at - 1] != chosen[at] and _completes(text, words[at - 1], words[at], opinions):
            chosen[at - 1] = chosen[at] = True
    at = 0
    while at < len(words):
        if chosen[at]:
            first = at
            while first > max(at - 4, 0) and _leads(text, words[first - 1], words[first], opinions):
                first -= 1
            if first > 1 and _leads_a_particle(text, words[first - 2], words[first]):
                first -= 2
            at = max(_last_suspect(text, chosen, at, opinions), last_of_name(text, words, at))
            yield Span(words[first].start, words[at].end, "person")
        at += 1


def _chances(word: Word, opinions: Opinions) -> tuple[float, float]:
    """That it is a private person's name, by one model, and anybody's, by the other."""
    where = word.start, word.end
    return opinions.of("private_person", *where), opinions.of("PER", *where)


def _could_be_one(text: Text, word: Word) -> bool:
    if len(word.folded) < 2 or word.folded in TITLES or word.folded in _BESIDE_A_NAME:
        return False
    if word.sort is Sort.UNKNOWN and _CAMEL_CASE.match(text.raw, word.start, word.end):
        return False
    return not (text.is_glued(word.start, word.end) or text.is_quantity(word.start, word.end))


def _is_person(text: Text, word: Word, opinions: Opinions) -> bool:
    private, named = _chances(word, opinions)
    if word.sort is Sort.NAME and word.capital and lexicon.is_given_name(word.folded):
        # The model may see that a name is private, and mistake what it is.
        where = word.start, word.end
        private += opinions.of("private_address", *where) + opinions.of("account_number", *where)
    if not (private or named) or not _could_be_one(text, word):
        return False
    both, either = min(private, named), private + named
    inside = word.titled and not text.opens_sentence(word.start)
    careless = text.is_careless(word.start)
    if word.sort is Sort.FUNCTION:
        return inside and both > 0.8
    a_name = word.sort is not Sort.UNKNOWN
    if word.capital and private > 0.9 and not lexicon.is_ordinary(word.folded) and a_name:
        return not lexicon.is_place(word.folded) or both > 0.5
    if lexicon.is_place(word.folded):
        return both > 0.5
    if word.sort is Sort.NAME:
        return either > (0.9 if text.is_code(word.start) else 0.15)
    if (word.upper and len(word.folded) < 5) or not (word.capital or careless):
        return both > 0.5 or (word.sort is Sort.UNKNOWN and not word.upper and private > 0.97)
    if len(text.words) == 1 and lexicon.is_ordinary(word.folded):
        return lexicon.is_familiar(word.folded) and either > 0.4
    if lexicon.is_ordinary(word.folded) and not inside and text.raw[word.end : word.end + 1] == ":":
        return lexicon.is_familiar(word.folded) and either > 0.4
    if word.sort is Sort.WORD:
        sure = private > 0.98 or (named > 0.9 and private > 0.02)
        return both > 0.5 or (sure and (inside or (careless and not word.capital)))
    if text.is_code(word.start):
        return either > 0.9
    if word.sort is Sort.EITHER and lexicon.is_ordinary(word.folded) and not word.capital:
        sure = max(private, named) > 0.8 if lexicon.is_given_name(word.folded) else both > 0.3
        a_verb = _AN_OBJECT.match(text.folded, word.end)
        return sure and not a_verb and not text.follows_determiner(word.start)
    if word.sort is Sort.EITHER:
        given = lexicon.is_given_name(word.folded) and word.folded not in EVERYDAY
        if given and word.titled and either > 0.6:
            return True
        if _is_usually_a_name(word, named):
            return either > (0.4 if word.titled else 0.6)
        return both > 0.1 or private > (0.5 if word.titled else 0.95)
    if word.titled:
        return private > 0.05 or named > 0.25
    if lexicon.is_misspelt(word.folded):
        return either > 0.8
    a_thing = len(word.folded) < 4 or len(text.words) == 1 or text.follows_determiner(word.start)
    return private > 0.3 or named > 0.9 if a_thing else either > 0.08


def _is_usually_a_name(word: Word, named: float) -> bool:
    if word.folded in EVERYDAY:
        return lexicon.is_familiar(word.folded) and lexicon.is_given_name(word.folded)
    return lexicon.is_familiar(word.folded) or (
        word.titled and len(word.folded) > 3 and named > 0.8
    )


def _is_full_name(text: Text, first: Word, second: Word, opinions: Opinions) -> bool:
    """Two words that the lexicon makes a name, though the models do not."""
    pair = first, second
    if text.between(*pair) != " " or not {Sort.NAME, Sort.UNKNOWN} & {first.sort, second.sort}:
        return False
    titled = first.titled and second.titled
    if not (titled or (text.is_careless(first.start) and not first.capital)):
        return False
    if text.is_code(first.start) or lexicon.is_place(text.folded[first.start : second.end]):
        return False
    if not all(_could_be_one(text, word) for word in pair) or is_landmark(text, first):
        return False
    strange = [word.sort in (Sort.NAME, Sort.UNKNOWN) for word in pair]
    given = strange[0] or (
        titled and first.sort is Sort.EITHER and lexicon.is_given_name(first.folded)
    )
    # DistilBERT calls much of any Spanish text an organization, so a known surname overrules it.
    if given and lexicon.is_surname(second.folded) and not lexicon.is_ordinary(second.folded):
        return not lexicon.is_misspelt(first.folded) and len(first.folded) > 2
    other = sum(opinions.of(label, first.start, second.end) for label in ("ORG", "LOC", "MISC"))
    return titled and all(strange) and other < 0.5


def _completes(text: Text, surname: Word, given: Word, opinions: Opinions) -> bool:
    """One of two words is a name, and so is the other: "Pell, Imogen", or a ticket's "ABE/YUKI"."""
    pair = surname, given
    if not all(word.capital and _could_be_one(text, word) for word in pair):
        return False
    if text.between(*pair) in ("/", " "):
        return all(word.upper and word.sort not in (Sort.WORD, Sort.FUNCTION) for word in pair)
    return (
        text.between(*pair) == ", "
        and not (given.upper and len(given.folded) < 5)
        and not any(lexicon.is_place(word.folded) for word in pair)
        and all(_is_suspected(word, opinions) for word in pair)
        and (
            surname.sort not in (Sort.WORD, Sort.FUNCTION) or not text.opens_sentence(surname.start)
        )
    )


def _is_suspected(word: Word, opinions: Opinions) -> bool:
    return sum(_chances(word, opinions)) > (0.6 if lexicon.is_ordinary(word.folded) else 0.1)


def _joins(text: Text, word: Word, opinions: Opinions) -> bool:
    """Next to a name, a capital and some suspicion are enough."""
    if not _could_be_one(text, word):
        return False
    either = sum(_chances(word, opinions))
    if word.capital:
        return either > 0.5
    return either > 0.9 and text.is_careless(word.start) and word.sort is not Sort.FUNCTION


def _leads(text: Text, word: Word, following: Word, opinions: Opinions) -> bool:
    """An initial, or a given name that the models passed over."""
    gap = text.between(word, following)
    if len(word.folded) == 1:
        alone = text.raw[word.start - 1 : word.start].strip() in ("", ".", "(", "-")
        a_word = text.raw[word.start] in _ONE_LETTER_WORDS and len(following.folded) > 1
        return alone and (gap in _AFTER_AN_INITIAL or (gap == " " and not a_word))
    if gap != " " or word.folded in TITLES or word.upper or word.capital != following.capital:
        return False
    if word.capital and (word.sort is Sort.UNKNOWN or len(following.folded) == 1):
        return word.sort is not Sort.FUNCTION or text.raw[following.end : following.end + 1] == "."
    given = word.capital and lexicon.is_given_name(word.folded) and word.folded not in EVERYDAY
    return (
        word.sort is Sort.NAME
        or (given and word.sort is Sort.EITHER)
        or _joins(text, word, opinions)
    )


def _leads_a_particle(text: Text, word: Word, surname: Word) -> bool:
    return (
        word.titled
        and word.sort is Sort.NAME
        and text.between(word, surname).strip(" ") in PARTICLES - {"y"}
    )


def _last_suspect(text: Text, chosen: Sequence[bool], first: int, opinions: Opinions) -> int:
    words, last = text.words, first
    for at in range(first + 1, min(first + 8, len(words))):
        gap = text.between(words[at - 1], words[at])
        initialled = len(words[at - 1].folded) == 1 and gap in _AFTER_AN_INITIAL
        if gap not in (" ", "-") and not initialled:
            break
        if chosen[at] or _joins(text, words[at], opinions):
            last = at
        elif words[at].folded not in PARTICLES and len(words[at].folded) > 1:
            break
    return last
