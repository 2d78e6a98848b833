"""People's names, from the words before them and the lexicon. Capitals help but are not needed."""

import re
from collections.abc import Iterator, Sequence

from relevo.anonymize.lexicon import (
    EVERYDAY,
    PARTICLES,
    Sort,
    in_dictionary,
    is_familiar,
    is_given_name,
    is_misspelt,
    is_ordinary,
    is_place,
    is_surname,
)
from relevo.anonymize.spans import Span
from relevo.anonymize.text import Text, Word
from relevo.letters import any_of, word_set

_ONLY_TITLES = "mr mrs sir madam dr dra prof sr sra srta shri smt senor senora lic ing"
TITLES = word_set(f"{_ONLY_TITLES} ms mx miss don dona dna doctor doctora")
WORKPLACES = word_set("""
    servicio seccion unidad departamento hospital clinica centro correo email tel telefono fax
    department service team phone
""")
"""In a signature, these follow the name with nothing between."""

_RELATIVES = any_of("""
    wife husband partner son daughter mother mom mum father dad brother sister friend neighbou?r
    colleague boss aunt uncle cousin niece nephew grand(?:ma|pa|mother|father|son|daughter)
    girlfriend boyfriend roommate mujer marido espos[oa] pareja hij[oa] madre padre mama papa
    herman[oa] amig[oa] vecin[oa] companer[oa] jef[ea] ti[oa] prim[oa] sobrin[oa] abuel[oa]
    niet[oa] novi[oa] suegr[oa] cunad[oa]
""")
_SURE = re.compile(
    rf"\b(?:{any_of(_ONLY_TITLES)}\b\.?"
    r"|(?:my|his|her|first|last|full|middle|family|maiden) ?name(?:'?s| is)?|surname(?: is)?"
    r"|name on (?:the )?\w{4,12} is|(?:me|se) llam[oa]|mi nombre(?: completo)? es|a nombre de"
    r"|apellidos?(?: es| son)?|(?:firmado|fdo|remitido por|atendido por|attn|signed by)\.?"
    r"|(?:patient|paciente|titular|medico|passenger|pasajer[oa]|guest|cardholder)(?=\**:))"
    r"[ \t:*]{1,5}|(?:^|\n)\W{0,4}(?:name|nombre)[ *]{0,2}:[ *]{1,4}(?=\w+ ?\.?\n)"
)
_LIKELY = re.compile(
    rf"\b(?:{_RELATIVES}(?: is| es)?,?|"
    + any_of("""
        i'?m i~am it'?s this~is name nombre called named call~me under holder titular soy habla
        escribe llama aqui tal ms miss don dona doctora? hi hello hey dear hola estimad[oa]
        querid[oa] thanks thank~you thx gracias regards cheers best sincerely saludos? cordiales
        abrazo atentamente atte? (?:spoke|talked|speak|speaking|chatted)~(?:to|with) ask tell told
        habl[eo]~con hablado~con parte~de pregunt\\w{1,4}~(?:por|x) dijo atendio dile~a
        passengers?(?:~are|~is)? pasajer[oa]s?
    """)
    + r")\b[ \t:,.!*-]{1,4}\n?"
)
_SIGNED = re.compile(
    r"\b(?:regards|cheers|best|sincerely|faithfully|thx|saludos?|abrazo|atentamente)"
    r"(?:,? ?[\r\n]{1,4}|, )(?=[^\W\d]{2,20}\r?(?:\n|$))"
)
_INTRODUCED = re.compile(r" (?:here|speaking|al habla|aqui)\b")
_LANDMARK = re.compile(r"(?: \w{1,15})? (?:county|airport|international|university|station|city)\b")
_SAINT = re.compile(r"\b(?:san|sant[ao]|sao|st|saint|l[ao]s|[fp]ort|new|hospital)\.? $")
_TIMES = word_set("today yesterday earlier tomorrow first antes manana luego tarde saludos")
_BLANKS = word_set("required optional unknown obligatorio opcional desconocido")
_MOST_WORDS = 6


def find(text: Text) -> Iterator[Span]:
    sure = {match.end() for match in _SURE.finditer(text.folded)}
    likely = {match.end() for match in _LIKELY.finditer(text.folded)}
    signed = {match.end() for match in _SIGNED.finditer(text.folded)}
    words = text.words
    at = 0
    while at < len(words):
        word = words[at]
        if word.start in signed:
            starts = _is_signature(text, words, at)
        elif word.start in sure:
            starts = _can_be_name(text, word)
        elif word.start in likely or _INTRODUCED.match(text.folded, word.end):
            starts = _is_likely_name(text, words, at)
        else:
            starts = _is_name_alone(text, words, at)
        if starts and word.folded not in TITLES and not text.is_glued(word.start, word.end):
            last = last_of_name(text, words, at, sure=word.start in sure)
            if word.start in sure or word.start in likely:
                last += last == at and _is_plain_surname(text, words, at)
            yield Span(word.start, words[last].end, "person")
            at = last
        at += 1


def last_of_name(text: Text, words: Sequence[Word], first: int, sure: bool = False) -> int:
    """The index of the last word of the name that starts at `first`."""
    last = first
    for at in range(first + 1, min(first + _MOST_WORDS, len(words))):
        word, previous = words[at], words[at - 1]
        gap = text.between(previous, word)
        if gap not in (" ", "-") and not (gap in (". ", ".") and len(previous.folded) == 1):
            break
        if text.is_glued(word.start, word.end) or word.folded in TITLES:
            break
        if _is_link(word):
            continue
        after_particle = previous.folded in PARTICLES
        if after_particle and (is_place(word.folded) or not (sure or is_surname(word.folded))):
            break
        if not _continues(text, words[first], word, sure):
            break
        last = at
    return last


def is_landmark(text: Text, word: Word) -> bool:
    """Part of a place that is named after someone: San Diego, Wayne County."""
    saint = _SAINT.search(text.folded, max(word.start - 10, 0), word.start)
    return bool(saint or word.folded in ("san", "santa") or _LANDMARK.match(text.folded, word.end))


def _is_signature(text: Text, words: Sequence[Word], at: int) -> bool:
    """After a closing formula, initials or a name that is also a word."""
    word = words[at]
    initials = word.upper and len(word.folded) < 4 and word.sort is not Sort.FUNCTION
    return (
        initials or (word.titled and word.sort is Sort.EITHER) or _is_likely_name(text, words, at)
    )


def _is_plain_surname(text: Text, words: Sequence[Word], at: int) -> bool:
    """In "soy gorka conejo y…", the word between an announced name and the clause's end."""
    if at + 1 == len(words) or words[at].capital or text.between(words[at], words[at + 1]) != " ":
        return False
    word = words[at + 1]
    plain = word.sort in (Sort.WORD, Sort.EITHER) and not word.folded.endswith(("ing", "ndo", "ed"))
    return plain and len(word.folded) > 3 and word.folded not in _TIMES and _ends_clause(text, word)


def _is_link(word: Word) -> bool:
    """A particle or an initial, which belongs to a name only if more of the name follows."""
    if len(word.folded) == 1:
        return word.folded not in ("i" if word.capital else "aiuqyeo")
    return word.folded in PARTICLES


def _continues(text: Text, first: Word, word: Word, sure: bool) -> bool:
    is_label = text.raw[word.end : word.end + 1] == ":" and word.sort is not Sort.NAME
    if word.sort is Sort.FUNCTION or is_label:
        return False
    if first.titled:
        if not word.capital or (word.upper and len(word.folded) < 4):
            return False
        return word.sort is not Sort.WORD or (sure and word.folded not in WORKPLACES)
    if word.sort is Sort.EITHER:
        return is_familiar(word.folded) and word.folded not in ("will", "may", "sale", "cuenta")
    return word.sort is not Sort.WORD


def _can_be_name(text: Text, word: Word) -> bool:
    after = text.raw[word.end : word.end + 1]
    if len(word.folded) == 1:
        return word.capital and after == "."
    if word.sort is Sort.FUNCTION or word.folded in _BLANKS:
        return False
    if word.titled and after not in (":", "*"):
        return True
    return word.folded in EVERYDAY or not is_ordinary(word.folded)


def _is_likely_name(text: Text, words: Sequence[Word], at: int) -> bool:
    word = words[at]
    if word.sort in (Sort.FUNCTION, Sort.WORD) or len(word.folded) < 2:
        return False
    if not word.capital and in_dictionary(word.folded) and not text.is_careless(word.start):
        return False
    if word.sort is Sort.NAME:
        return True
    followed = last_of_name(text, words, at) > at
    if word.sort is Sort.UNKNOWN:
        if not word.capital and is_misspelt(word.folded):
            return False
        return followed or (len(word.folded) > 3 and not word.upper and _ends_clause(text, word))
    if word.titled and not text.opens_sentence(word.start):
        return is_given_name(word.folded) or is_familiar(word.folded)
    if not is_given_name(word.folded):
        return not is_ordinary(word.folded) and _ends_clause(text, word)
    usual = is_familiar(word.folded) or word.folded not in EVERYDAY
    return followed or (usual and _ends_clause(text, word))


def _ends_clause(text: Text, word: Word) -> bool:
    after = text.folded[word.end : word.end + 10]
    return bool(re.match(r"$|[,.!?\n]| (?:and|y|here|again|from|aqui|otra|al habla)\b", after))


def _is_name_alone(text: Text, words: Sequence[Word], at: int) -> bool:
    word = words[at]
    if word.sort not in (Sort.NAME, Sort.EITHER):
        return False
    if not is_given_name(word.folded):
        # With capitals, the models tell a surname from a firm or a town. Without, they cannot.
        usual = word.sort is Sort.NAME and is_familiar(word.folded) and not is_place(word.folded)
        return usual and text.is_careless(word.start) and len(word.folded) > 4
    if is_landmark(text, word) or text.is_code(word.start):
        return False
    if not word.capital and in_dictionary(word.folded) and not text.is_careless(word.start):
        return False
    rest = words[at + 1 : last_of_name(text, words, at) + 1]
    if word.sort is Sort.EITHER:
        titled = word.titled and is_familiar(word.folded)
        named = (
            other.sort is Sort.NAME or (titled and not is_ordinary(other.folded)) for other in rest
        )
        return is_familiar(word.folded) and any(named)
    if rest:
        return len(word.folded) > 3 or is_familiar(word.folded)
    short = len(word.folded) < (5 if word.upper else 3 if word.capital else 4)
    return is_familiar(word.folded) and not short and not is_place(word.folded)
