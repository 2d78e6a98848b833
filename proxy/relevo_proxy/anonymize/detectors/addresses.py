"""Street addresses, their flats and floors, and postcodes."""

import re
from collections.abc import Iterator, Sequence

from relevo_proxy.anonymize.letters import RUN, any_of, fold
from relevo_proxy.anonymize.lexicon import (
    FUNCTION_WORDS,
    PARTICLES,
    Sort,
    is_ordinary,
    is_place,
    sort_of,
)
from relevo_proxy.anonymize.spans import Span, merge
from relevo_proxy.anonymize.text import Text

_BEFORE = """
    calle callejon cl cll avenida avda avd av ave avinguda paseo pso po passeig plaza pza plz pl
    placa carretera ctra crta carrera cra kr camino ronda travesia glorieta rambla pasaje psje
    bulevar boulevard blvd calzada calz privada cerrada prolongacion jiron jr diagonal transversal
    gran~via urbanizacion urb poligono carrer rua rue via viale piazza corso avenue chemin allee quai
    impasse praca travessa estrada ul ulica strada
"""
_AFTER = """
    street st str avenue ave av road rd boulevard blvd lane ln drive dr court ct place pl square sq
    terrace way close crescent grove gardens parkway pkwy highway hwy circle cir trail row mews
    plaza alley loop turnpike pike walk hill park heights quay wharf parade broadway
"""
_UNITS = """
    apt apartment apartamento apto suite ste unit flat floor fl room bldg piso planta puerta pta
    portal escalera esc bloque blq depto dpto departamento int interior ext oficina of local casa
    torre lote lt mz manzana km atico bajo box apartado
"""
_SIDES = "izq izda izqda izquierda dcha der drcha derecha bajo atico bis centro n s e w ne nw se sw"
STREET_WORDS = frozenset(
    f"{_BEFORE} {_AFTER} {_UNITS} {_SIDES} c no num th nd north south east west corner esquina col colonia".split()
)
"""What makes an address read as one. Its surrogate keeps these."""

_WORD = r"(?:[^\W\d_][^\W_]{0,24}+['.-]{0,2}){1,2}"
_HOUSE = r"\d{1,5}(?:[a-z]\b)?(?: ?[-/] ?\d{1,4}[a-z]?)?(?!\d)"
_UNIT = rf"{any_of(_UNITS)}\.? ?(?:#|no\.? ?)?(?:\d{{1,5}}(?:o? ?[a-d]|o|[a-z])?|[a-h])\b"
_FLOOR = (
    r"\d\d?(?:\.?[oa]|do|ro|to|er)(?:[ .-]{0,2}(?:[b-h]|a(?! [a-z])|\d[oa]?))?\b|\d\d? ?[b-h]\b"
)
_TAIL = rf"(?:[ ,.-]{{1,3}}(?:{_UNIT}|{_FLOOR}|col(?:onia|\.)? {_WORD}|{any_of(_SIDES)}\b(?<!\bse)(?![-'])|# ?\d{{1,4}}[a-z]?\b)){{0,5}}"
_NAME_THEN_NUMBER = re.compile(
    rf"(?:\b(?P<type>{any_of(_BEFORE)})(?:\.? |\.|/ ?)|(?<![\w/])c(?:/\.? ?|\. ))"
    rf"(?P<name>(?:\d{{1,3}}[a-z]? )?(?:{_WORD} ){{0,5}}?(?:{_WORD})?),? ?"
    rf"(?:(?:no|num|numero|n|km|#)[.,]? ?)?(?P<house>(?<![a-z\d]){_HOUSE}|\bs/n\b){_TAIL}"
)
_NUMBER_THEN_NAME = re.compile(
    rf"(?<![\w.,$:/-])(?P<house>{_HOUSE}),? (?P<name>(?:(?:{_WORD}|\d{{1,3}}(?:st|nd|rd|th)) ){{1,4}})"
    rf"(?P<type>{any_of(_AFTER)})\b{_TAIL}"
)
_NUMBER_THEN_TYPE = re.compile(
    rf"(?<![\w.,$:/-]){_HOUSE},? (?:rue|avenue|boulevard|chemin|allee|quai|calle|via|rua) "
    rf"(?:(?:de|du|des|la|del) ){{0,2}}{_WORD}"
)
# Germanic and Nordic streets end in their type.
_COMPOUND = re.compile(
    r"\b[^\W\d_]{2,30}(?: ?stra(?:ss|ß)e| ?str\.| ?gasse|platz|weg|straat|laan|gracht|gatan|vagen|gade|vej"
    rf"|veien|vegen|katu|tie| utca| ut| u\.) {_HOUSE}{_TAIL}"
)
_ALONE = re.compile(
    r"\b(?:(?:apt|apartment|suite|flat|depto|dpto|apto|p\.? ?o\.? box|apartado(?: de correos| postal)?)"
    r"\.? ?#?\d{1,5}[a-z]?|(?:psc|unit) \d{3,4},? box \d{3,4}|[adf]po a[aep] \d{5}"
    r"|[a-z]{1,2}\d[a-z\d]? \d(?!am|pm|st|nd|rd|th|gb|tb|kg)[abd-hjlnp-uw-z]{2}|[a-z]\d[a-z] \d[a-z]\d)\b"
)
_ANNOUNCED = re.compile(
    r"\b(?:(?:address|addr|direccion|domicilio)(?: postal| de \w{1,12})?(?: is| es| was| era| to| a|:)"
    r"|(?:live|lives|lived|living|located) (?:at|on|in)|moved to|viv[oe] en|vivimos en"
    r"|(?:ship|send|deliver)(?: it)? to|(?:envi|mand)\w{1,6} a)[:\s]{1,3}"
    rf"(?P<value>(?P<name>(?:{_WORD},? ){{1,5}})(?:no\.? ?|#)?{_HOUSE}{_TAIL}"
    rf"|{_HOUSE} (?P<after>{_WORD}(?: {_WORD})?){_TAIL})"
)
_NEVER_IN_A_STREET = FUNCTION_WORDS - PARTICLES - {"e", "o", "no", "buenos", "k", "q"}
_ALSO_PROSE = frozenset(
    [
        "way",
        "close",
        "place",
        "walk",
        "park",
        "hill",
        "row",
        "drive",
        "court",
        "loop",
        "square",
        "circle",
        "dr",
        "via",
        "camino",
        "ronda",
        "plaza",
        "carrera",
        "diagonal",
        "transversal",
        "privada",
        "cerrada",
        "po",
        "pl",
        "cl",
        "av",
        "ave",
        "jr",
        "placa",
        "ul",
        "corso",
        "calle",
    ]
)
_AFTER_AN_ADDRESS = frozenset(
    ["tel", "tfno", "tlf", "telefono", "phone", "fax", "email", "mail", "correo"]
)
_JUST_A_NUMBER = re.compile(r"(?: (?!19\d\d|20\d\d)\d{1,4}(?:$|\n|[,.](?!\d))|,? s ?/ ?n\b)")
# The first two decimals give a district and stay; the rest give a door.
_POSITION = re.compile(r"(?<![\w.])-?\d\d?\.\d\d(\d{3,15}), ?-?\d{1,3}\.\d\d(\d{3,15})")
_CORNER = re.compile(r"\b(?:(?:the )?(?:corner|intersection) of|(?:la )?esquina de) [^.\n]{0,40}$")
_CROSSING = re.compile(r"\.? (?:and|&|y|con|esquina(?: con)?) (?:[a-z]{2,3} )?(?=[^\W\d_a-z])")
_NUMBER_BEFORE = re.compile(r"(?<![\w.,$/-])\d{1,6},? $")
_NUMBER_AFTER = re.compile(
    rf"\.?,? (?:(?:no|n)\.? ?)?(?:{_HOUSE}(?: \d\d\b)?(?![\w:/]|[.,]\d\d)|s ?/ ?n\b){_TAIL}"
)
_NEXT_WORD = re.compile(r"(?: {1,2}\(?|[ ,]{0,2}\n[ ,]{0,4}|, )([^\W\d_]{1,30}+)(?![:@\w-])\)?")
_GAP_WORD = re.compile(r"[^\s,.()>*|?-]+")


def find(text: Text) -> Iterator[Span]:
    if not re.search(r"\d|s/n", text.folded):
        return
    for pattern in (_NAME_THEN_NUMBER, _NUMBER_THEN_NAME):
        for match in pattern.finditer(text.folded):
            if _is_street(text, match):
                yield Span(*match.span(), "address")
    for pattern in (_NUMBER_THEN_TYPE, _COMPOUND, _ALONE):
        for match in pattern.finditer(text.folded):
            if pattern is not _COMPOUND or not is_ordinary(match[0].split()[0]):
                yield Span(*match.span(), "address")
    for match in _POSITION.finditer(text.folded):
        yield from (Span(*match.span(group), "position") for group in (1, 2))
    for match in _ANNOUNCED.finditer(text.folded):
        words = RUN.findall(match["name"] or match["after"])
        end = match.end("value")
        if _NEVER_IN_A_STREET.isdisjoint(words) and not text.is_quantity(end - 1, end):
            if not text.is_quantity(match.start("value"), match.start("value") + 1):
                yield Span(*match.span("value"), "address")


def _is_street(text: Text, match: re.Match[str]) -> bool:
    words = RUN.findall(match["name"])
    if not _NEVER_IN_A_STREET.isdisjoint(words):
        return False
    if text.is_quantity(*match.span("house")) and not match["house"].isalnum():
        return False
    if text.is_quantity(*match.span("house")) and match["house"].isdigit():
        return False
    if match["type"] not in _ALSO_PROSE:
        return True
    # "3 ways to close" and "vía oral 2 veces" need a proper name, or a text with no capitals.
    name = text.raw[match.start("name") : match.end("name")]
    if not name.islower():
        return bool(words) or match["type"] in ("calle", "carrera")
    named = any(sort_of(word) not in (Sort.WORD, Sort.FUNCTION) for word in words)
    return match["type"] == "calle" or (
        text.is_careless(match.start()) and (named or len(words) < 4)
    )


def _as_street(text: Text, span: Span) -> Span:
    """Many streets are named after people: "Jana Nerudy 894"."""
    if span.kind == "person" and _JUST_A_NUMBER.match(text.folded, span.end):
        if not text.is_quantity(span.end + 1, span.end + 2):
            return _grown(text, span)
    return _grown(text, span) if span.kind == "address" else span


def join(text: Text, spans: Sequence[Span]) -> list[Span]:
    """Run a street on to its postcode, across the town and region between them."""
    joined: list[Span] = []
    for span in merge(_as_street(text, span) for span in merge(spans)):
        last = joined[-1] if joined else None
        if last and last.kind == "address" and span.start - last.end < 80:
            value = text.folded[span.start : span.end]
            if span.kind == "address" or re.fullmatch(r"\d{4,6}(?:-\d{3,4})?", value):
                if _is_locality(text.raw[last.end : span.start]):
                    joined[-1] = Span(last.start, span.end, "address")
                    continue
        joined.append(span)
    return joined


def _grown(text: Text, span: Span) -> Span:
    """Take in the numbers and proper names that touch an address: half of one still locates."""
    start, end = span.start, span.end
    for _ in range(4):
        since = max(start - 30, 0)
        word = re.search(r"(?<![\w.])([^\W\d_]{2,})\.? $", text.raw[since:start])
        number = _NUMBER_BEFORE.search(text.raw[since:start])
        if number and not text.is_quantity(since + number.start(), since + number.start() + 1):
            start = since + number.start()
        elif word and word[0][-2] != "." and _is_proper(word[1], strict=True):
            start = since + word.start()
        else:
            break
    since = max(start - 60, 0)
    if corner := _CORNER.search(text.folded[since : start + 1]):
        start = since + corner.start()
    for _ in range(10):
        number = _NUMBER_AFTER.match(text.folded, end)
        word = _NEXT_WORD.match(text.raw, end)
        if number and not text.is_quantity(number.end() - 1, number.end()):
            end = number.end()
        elif word and _is_proper(word[1], strict="\n" in word[0] or "," in word[0]):
            end = word.end(1) if "(" not in word[0] else word.end()
        elif corner and (crossing := _CROSSING.match(text.raw, end)):
            end, corner = crossing.end() - 1, None
        else:
            break
    return Span(start, end, "address")


def _is_proper(word: str, strict: bool) -> bool:
    folded = fold(word)
    if not word[0].isupper() or folded in _NEVER_IN_A_STREET or folded in _AFTER_AN_ADDRESS:
        return False
    return (
        not strict or is_place(folded) or folded in STREET_WORDS or sort_of(folded) is not Sort.WORD
    )


def _is_locality(gap: str) -> bool:
    words = _GAP_WORD.findall(gap)
    return len(words) < 9 and all(
        not re.search(r"[\d:@]", word)
        and (not word.islower() or sort_of(word) is not Sort.WORD)
        and word not in _NEVER_IN_A_STREET
        for word in words
    )
