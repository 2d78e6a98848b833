"""Names that a role or a preposition introduces: "Payee ROSE WHITE", "el menor Unai".

The models read such a name as a firm or a town when it is rare, shouted or made of everyday words.
"""

import re
from collections.abc import Iterator, Sequence

import regex

from relevo.anonymize import fields
from relevo.anonymize.detectors.names import TITLES, WORKPLACES, is_landmark
from relevo.anonymize.lexicon import (
    PARTICLES,
    TRADE,
    Sort,
    is_familiar,
    is_given_name,
    is_misspelt,
    is_ordinary,
    is_place,
    is_spanish_word,
    is_surname,
)
from relevo.anonymize.spans import Span
from relevo.anonymize.text import Text, Word
from relevo.letters import any_of, word_set

_ROLES = any_of("""
    payee payer (?:card|policy|account~?)?holder beneficiary insured claimant plaintiff defendant
    tenant landlord borrower guarantor witness guardian nominee employee applicant candidate patient
    nurse attorney officer judge minor child baby spouse deceased next~of~kin attendees?
    menor nin[oa] bebe tomadora? asegurad[oa] beneficiari[oa]s? demandante demandad[oa] testigos?
    arrendatari[oa] arrendadora? trabajadora? emplead[oa] ordenante tutora? letrad[oa] paciente
    comparece conyuge afiliad[oa] apoderad[oa] (?:hij|espos|viud)[oa](?:~de)? dna
""")
# These are also followed by departments and firms.
_ACTS = any_of("""
    (?:signed|witnessed|approved|prepared|reviewed|checked|submitted|reported|referred|handled)~by
    (?:reports|assigned|payable|belongs)~to on~behalf~of estate~of care~of c/o
    a~favor~de regalo~para a~la~atencion~de (?:autoriz|notific|entreg)[oa]~a
    (?:elaborad|revisad|aprobad|firmad|recibid)[oa]~por
""")
_INTRODUCTION = re.compile(
    rf"\b(?:(?P<role>{_ROLES})[.,:]?|(?P<act>{_ACTS}):?"
    r"|(?:a|x|por|con|de|para) (?P<title>don|dona)|para|pa|for|con|with) "
)
_WORD = r"\p{Lu}[\p{L}'-]{1,24}+"
# A sworn declaration, an airline ticket and a vCard.
_FRAMED = regex.compile(
    rf"\b(?:I|Yo|YO), (?P<name>{_WORD}(?: {_WORD}){{1,4}}),"
    r"|\b(?P<name>\p{Lu}{2,24}+/\p{Lu}{2,24}+(?: \p{Lu}{2,24}+)??) (?:MRS?|MS|MISS|MSTR)\b"
    rf"|^N:(?P<name>{_WORD});(?P<name>{_WORD})",
    regex.MULTILINE,
)
_FIRMS = word_set("""
    ltd limited inc llc llp plc corp corporation co company group bank insurance holdings gmbh sa sl
    services airlines airways university college institute foundation store hotel
""")
_MOST_WORDS = 4


def find(text: Text) -> Iterator[Span]:
    for framed in _FRAMED.finditer(text.raw):
        yield from (Span(*where, "person") for where in framed.spans("name"))
    cues = {match.end(): match for match in _INTRODUCTION.finditer(text.folded)}
    for at, word in enumerate(text.words):
        if text.is_code(word.start) or not (word.capital or word.start in cues):
            continue
        if word.start in cues and _is_word_as_name(text, word, cues[word.start]):
            yield Span(word.start, word.end, "person")
        if not _could_be_one(text, word) or is_place(word.folded):
            continue
        name = _run(text, text.words, at)
        if not name:
            continue
        if _is_full_name(text, name) or (
            word.start in cues and _is_introduced(text, name, cues[word.start].lastgroup)
        ):
            yield Span(word.start, name[-1].end, "person")


def _is_word_as_name(text: Text, word: Word, cue: re.Match[str]) -> bool:
    """The dictionaries list rare words that are also names: "el menor Izan", "a dona chela"."""
    if word.sort is not Sort.WORD or word.folded in TRADE or text.is_glued(word.start, word.end):
        return False
    if cue.lastgroup == "title":
        return True
    in_prose = text.raw[cue.start()].islower() and cue[0][-2].isalpha()
    return cue.lastgroup == "role" and in_prose and word.titled and is_spanish_word(word.folded)


def _could_be_one(text: Text, word: Word) -> bool:
    if word.sort in (Sort.FUNCTION, Sort.WORD) or word.folded in TITLES or word.folded in TRADE:
        return False
    if word.folded in WORKPLACES or text.raw.startswith(":", word.end):
        return False
    return not (text.is_glued(word.start, word.end) or text.is_quantity(word.start, word.end))


def _run(text: Text, words: Sequence[Word], first: int) -> list[Word]:
    """The words from `first` on that share its capitals, or none if they name a firm or place."""
    run = [words[first]]
    for word in words[first + 1 : first + _MOST_WORDS]:
        if text.between(run[-1], word) not in (" ", "-") or not (word.capital and run[0].capital):
            break
        if word.folded in _FIRMS:
            return []
        if word.upper != run[0].upper or not _could_be_one(text, word):
            break
        run.append(word)
    return [] if is_landmark(text, run[0]) else run


def _is_full_name(text: Text, name: Sequence[Word]) -> bool:
    """A given name and a surname, of which one at least is no everyday word."""
    if len(name) < 2 or not is_given_name(name[0].folded) or len(name[0].folded) < 3:
        return False
    if text.follows_determiner(name[0].start) or is_place(text.folded[name[0].start : name[1].end]):
        return False
    if all(is_ordinary(word.folded) for word in name):
        return False
    return is_surname(name[1].folded) or name[0].sort is Sort.NAME


def _is_introduced(text: Text, name: Sequence[Word], cue: str | None) -> bool:
    word = name[0]
    if len(word.folded) < 3 or word.folded in PARTICLES or is_misspelt(word.folded):
        return False
    given = is_given_name(word.folded)
    if cue == "title":
        return given or word.sort is not Sort.EITHER
    if not word.capital:
        rare = not is_ordinary(word.folded) and len(word.folded) > 3
        return text.is_careless(word.start) and rare and given and word.sort is Sort.NAME
    if cue in ("role", "act"):
        if fields.kind_of_key(word.folded):
            return False
        if len(name) > 1:
            return given or not all(is_ordinary(part.folded) for part in name)
        if word.sort is Sort.EITHER:
            return word.titled and given and (is_familiar(word.folded) or len(word.folded) > 4)
        return word.titled or word.sort is Sort.NAME
    return given and word.sort is Sort.NAME and word.titled
