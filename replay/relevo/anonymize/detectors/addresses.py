"""Street addresses, their flats and floors, postcodes and map positions."""

import re
from collections.abc import Iterator

from relevo.anonymize.lexicon import (
    FUNCTION_WORDS,
    PARTICLES,
    is_familiar,
    is_given_name,
    is_ordinary,
    is_surname,
)
from relevo.anonymize.spans import Span
from relevo.anonymize.text import Text
from relevo.letters import RUN, any_of, word_set

_BEFORE = """
    calle callejon cl cll avenida avda avd av ave avinguda paseo pso po passeig plaza pza plz pl
    placa carretera ctra crta carrera cra kr camino ronda travesia glorieta rambla pasaje psje
    bulevar boulevard blvd calzada calz privada cerrada prolongacion jiron jr diagonal transversal
    gran~via urbanizacion urb poligono carrer rua rue via viale piazza corso avenue chemin allee
    quai impasse praca travessa estrada ul ulica strada circuito andador periferico
    barrio
"""
_AFTER = """
    street st str avenue ave av road rd boulevard blvd lane ln drive dr court ct place pl square sq
    terrace way close crescent grove gardens parkway pkwy highway hwy circle cir trail row mews
    plaza alley loop turnpike pike walk hill park heights quay wharf parade broadway
    gdns cres terr tce
"""
# The rest of the suffixes of USPS Publication 28, and British ones. All are everyday words too.
_RARER = """
    arcade bend bluff branch bridge brook burg bypass camp canyon cape causeway center chase cliff
    club common corner course cove creek crest crossing crossroad curve dale dam divide estate
    expressway extension fall ferry field flat ford forest forge fork fort freeway garden gate
    gateway glen green harbor haven hollow inlet island isle junction key knoll lake land landing
    light loaf lock lodge mall manor meadow mill mission motorway mount mountain neck orchard oval
    overpass pass passage path pine plain point port prairie radial ramp ranch rapid rest ridge
    rise river route run shoal shore skyway spring spur station stravenue stream summit throughway
    trace track trafficway tunnel underpass union vale valley via viaduct view village ville vista
    wall well acre bank brow croft
"""
_UNITS = """
    apt apartment studio apartamento apto suite ste unit flat floor fl room level bldg piso planta
    puerta pta portal escalera esc bloque blq depto dpto departamento int interior ext oficina local
    casa edif edificio torre lote lt mz manzana km atico bajo box apartado dto plot sector phase
    block grupo
"""
_SIDES = (
    "izq izda izqda izquierda dcha der drcha derecha bajo atico pb bis centro n s e w ne nw se sw"
)
_ALSO_PROSE = word_set("""
    way close place walk park hill row drive court loop square circle dr via camino ronda plaza
    carrera diagonal transversal privada cerrada po pl plz cl av ave jr placa ul corso calle
    barrio
""")

STREET_WORDS = word_set(f"""
    {_BEFORE} {_AFTER} {_UNITS} {_SIDES} c no num th nd north south east west corner esquina col
    colonia norte sur este oeste nro entre cp p cross
""")
"""What makes an address read as one. Its surrogate keeps these."""
NEVER_IN_A_STREET = FUNCTION_WORDS - PARTICLES - word_set("e o k q no buenos")

_WORD = r"(?:[^\W\d_][^\W_]{0,24}+['.-]{0,2}){1,2}"
HOUSE = r"\d{1,5}(?:[a-z]\b)?(?: ?[-/] ?\d{1,4}[a-z]?){0,2}(?!\d)"
_UNIT = rf"{any_of(_UNITS)}\.? ?(?:#|no\.? ?)?(?:\d{{1,5}}(?:o? ?[a-d]|o|[a-z])?|[a-h])\b"
_FLOOR = (
    r"\d\d?(?:\.?[oa]|do|ro|to|er)(?:[ .-]{0,2}(?:[b-h]|a(?! [a-z])|\d[oa]?))?\b|\d\d? ?[b-h]\b"
)
_SIDE = rf"{any_of(_SIDES)}\b(?<!\bse)(?![-'])"
TAIL = (
    rf"(?:[ ,.-]{{1,3}}(?:{_UNIT}|{_FLOOR}|{_SIDE}|col(?:onia|\.)? {_WORD}|# ?{HOUSE}))"
    r"{0,5}"
)
_NAME_THEN_NUMBER = re.compile(
    rf"(?:\b(?P<type>{any_of(_BEFORE)})(?:\.? |\.|/ ?)|(?<![\w/])c(?:/\.? ?|\. ))"
    rf"(?P<name>(?:\d{{1,3}}[a-z]? )?(?:{_WORD} ){{0,5}}?(?:{_WORD})?),? ?"
    rf"(?:(?:no|num|numero|n|km|#)[.,]? ?)?(?P<house>(?<![a-z\d]){HOUSE}|\bs/n\b){TAIL}"
)
_NUMBER_THEN_NAME = re.compile(
    rf"(?<![\w.,$:/-])(?P<house>{HOUSE}),? "
    rf"(?P<name>(?:(?:{_WORD}|\d{{1,3}}(?:st|nd|rd|th)) ){{1,4}})(?P<type>{any_of(_AFTER)})\b{TAIL}"
)
_NUMBER_THEN_RARER = re.compile(
    rf"(?<![\w.,$:/-])(?:{_UNIT},? |(?P<house>\d{{1,5}}) )(?P<name>(?:[a-z']{{2,20}}+ ){{1,2}}?)"
    rf"(?P<type>{any_of(_RARER + _AFTER)}s?)\b{TAIL}"
)
_NUMBER_THEN_TYPE = re.compile(
    rf"(?<![\w.,$:/-]){HOUSE},? (?:rue|avenue|boulevard|chemin|allee|quai|calle|rua) "
    rf"(?:(?:de|du|des|la|del) ){{0,2}}{_WORD}"
)
# Germanic, Nordic and Hungarian streets end in their type.
_COMPOUND = re.compile(
    r"\b[^\W\d_]{2,30}(?: ?stra(?:ss|ß)e| ?str\.| ?gasse|platz|weg|straat|laan|gracht|gatan|vagen"
    rf"|gata|gade|vej|veien|vegen|katu|tie| utca| ut| u\.) {HOUSE}{TAIL}"
)
_BOXES = any_of(r"""
    villa apt apartment suite flat depto dpto apto p\.?~?o\.?~box apartado(?:~de~correos|~postal)?
""")
_ALONE = re.compile(
    rf"\b(?:{_BOXES}\.? ?#?\d{{1,5}}[a-z]?"
    rf"|(?:portal|bloque|escalera) \d{{1,3}},? (?:{_FLOOR})"
    r"|(?:mz|manzana)\.? \w{1,2},? (?:lt|lote)\.? \d{1,3}"  # Peru, Mexico
    r"|(?:psc|unit) \d{3,4},? box \d{3,4}|[adf]po a[aep] \d{5}"  # US military
    r"|[a-z]{1,2}\d[a-z\d]? \d(?!am|pm|st|nd|rd|th|gb|tb|kg)[abd-hjlnp-uw-z]{2}"  # UK
    r"|[a-z]\d[a-z] \d[a-z]\d)\b"  # Canada
)
_ANNOUNCEMENT = any_of(r"""
    (?:address|addr|direccion|domicilio)(?:~postal|~de~\w{1,12})?(?:~is|~es|~was|~era|~to|~a|:)
    (?:live|lives|lived|living|located)~(?:at|on|in) moved~to viv[oe]~en vivimos~en
    (?:ship|send|deliver)(?:~it)?~to (?:envi|mand)\w{1,6}~a entreg\w{1,5}~en
""")
_ANNOUNCED = re.compile(
    rf"\b{_ANNOUNCEMENT}[:\s]{{1,3}}"
    rf"(?P<value>(?P<name>(?:{_WORD},? ){{1,5}})(?:no\.? ?|#)?{HOUSE}{TAIL}"
    rf"|{HOUSE} (?P<after>{_WORD}(?: {_WORD})?){TAIL})"
)
_LEADS_TO_A_PLACE = re.compile(r"(?:\b(?:at|to|from) |[^*][*+;^])$")
_NO_TYPE = re.compile(r"(?<![\w.,$:/-])(?<=[a-z,] )\d{1,3}[a-z]? The [A-Z][a-z]{2,20}\b")
# The first two decimals give a district and stay; the rest give a door.
_POSITION = re.compile(r"(?<![\w.])-?\d\d?\.\d\d(\d{3,15}), ?-?\d{1,3}\.\d\d(\d{3,15})")


def find(text: Text) -> Iterator[Span]:
    if not re.search(r"\d|s/n", text.folded):
        return
    for pattern in (_NAME_THEN_NUMBER, _NUMBER_THEN_NAME):
        streets = (match for match in pattern.finditer(text.folded) if _is_street(text, match))
        yield from (Span(*match.span(), "address") for match in streets)
    for match in _NUMBER_THEN_RARER.finditer(text.folded):
        if _is_named_street(text, match):
            yield Span(*match.span(), "address")
    for pattern in (_NUMBER_THEN_TYPE, _ALONE):
        yield from (Span(*match.span(), "address") for match in pattern.finditer(text.folded))
    yield from (Span(*match.span(), "address") for match in _NO_TYPE.finditer(text.raw))
    for match in _COMPOUND.finditer(text.folded):
        if not is_ordinary(match[0].split()[0]):
            yield Span(*match.span(), "address")
    for match in _ANNOUNCED.finditer(text.folded):
        start, end = match.span("value")
        counts = text.is_quantity(start, start + 1) or text.is_quantity(end - 1, end)
        if not counts and NEVER_IN_A_STREET.isdisjoint(
            RUN.findall(match["name"] or match["after"])
        ):
            yield Span(start, end, "address")
    for match in _POSITION.finditer(text.folded):
        yield from (Span(*match.span(group), "position") for group in (1, 2))


def _is_named_street(text: Text, match: re.Match[str]) -> bool:
    """ "12 Nolan Bridge" is a street; "12 brass keys" and "2 Garden Lights" are not."""
    words, house = match["name"].split(), match["house"] or ""
    if not FUNCTION_WORDS.isdisjoint(words) or re.fullmatch(r"(?:19|20)\d\d|\d+00", house):
        return False
    if text.is_public(match.start(), match.start() + 1):
        return False
    written = text.raw[match.start("name") : match.end("type")]
    titled = written.istitle() or written.isupper()
    if not (titled or text.is_careless(match.start())):
        return False
    led = _LEADS_TO_A_PLACE.search(text.folded, max(match.start() - 6, 0), match.start())
    if titled and led and not match["type"].endswith("s"):
        return True
    named = is_surname(words[0]) or is_given_name(words[0])
    if len(house) > 2 and (named or titled) and (is_familiar(words[0]) or house[-1] != "0"):
        return True
    return (titled or len(house) != 1) and named and not is_ordinary(words[0])


def _is_street(text: Text, match: re.Match[str]) -> bool:
    words = RUN.findall(match["name"])
    if not NEVER_IN_A_STREET.isdisjoint(words):
        return False
    # "221b" reads as a size to the pattern for quantities.
    if text.is_quantity(*match.span("house")) and not match["house"][-1].isalpha():
        return False
    if match["type"] not in _ALSO_PROSE or match["type"] == "calle":
        return True
    # "3 ways to close" and "vía oral 2 veces" need a proper name, or a text with no capitals.
    if not text.raw[match.start("name") : match.end("name")].islower():
        return bool(words) or match["type"] == "carrera"
    return text.is_careless(match.start()) and (len(words) < 4 or not all(map(is_ordinary, words)))
