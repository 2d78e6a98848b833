"""Values that follow a word which announces them. A failed checksum does not clear these."""

import re
from collections.abc import Callable, Iterator

from relevo.anonymize import fields
from relevo.anonymize.dates import DATE
from relevo.anonymize.detectors.numbers import FLIGHT, PHONE
from relevo.anonymize.lexicon import (
    FUNCTION_WORDS,
    Sort,
    in_dictionary,
    is_misspelt,
    is_ordinary,
    sort_of,
)
from relevo.anonymize.spans import Span
from relevo.anonymize.text import Text
from relevo.letters import any_of, digits_of, word_set

_NUMBERED = any_of("numbers? numero num nro no n nr ids? ref reference referencia code codigo")
_LINKS = any_of("""
    s is was are es era son el la de del mi my the its it's be to should new nuev[oa] which
    (?:recorded|listed|given|set)~(?:as|to) on~file (?:ends|ending)~(?:in|with)
""")
_MARKS = r"(?: ?\.{4,60}+ ?|:?</(?:strong|b|label|span)>:? ?|[ \t:=#*\"'`(.,|-]{1,8})"
_FILLER = rf"(?P<filler>(?:{_MARKS}(?:{_NUMBERED}|{_LINKS})\b){{0,4}}(?:{_MARKS}|:\s{{1,4}}))"

_CODE = (
    r"(?:[a-z]{1,2} (?=\d\d)|\d:(?=\d\d-))?[a-z\d]++(?:[-_/][a-z\d]++|\.\d++){0,6}"
    r"(?:(?<=\d) \d{2,10}+(?![:/a-z]|[.,]\d)){0,6}"
    r"(?:-[\dk]\b|(?<=\d{4}) (?!pls|plz|thx)[b-df-hj-np-tv-z]{3}\b)?"  # A check digit, or a plate
)
_ORDINAL = r"(?:twenty[ -]|thirty[ -])?(?:first|second|third|[a-z]{3,9}th)"
_UNSPACED = r"(?:(?!</)[^\s\"'`]){0,127}(?!</)[^\s\"'`.,;:?)]"
_STATED = re.compile(r"[:=]|\b(?:is|es|era|was)\b")
_CLAUSE_END = re.compile(r"[\"'`]?(?:[.,;]|[ \t]{0,4}(?:$|\n)| (?:and|y|but|pero)\b)")
_NOT_A_VALUE = re.compile(r"[{<\[]|\$[{(]|\$[a-z_]+$|[a-z_.]{3,}[(\[]")
_A_STATE = re.compile(
    r"\w+(?:ed|ing|ad[oa]|id[oa])|(?:in)?(?:correct[oa]?|valid)|wrong|weak|int|str|string|none|null"
    r"|obligatoria|necesaria|erronea|secure|segura|optional|mandatory|empty|password|forgotten|ready"
)
_OWN = re.compile(r"\b(?:my|mi|his|her|our|new|old|temp|temporary|wifi|nueva) $")
_NEXT_CLAUSE = re.compile(r" (?:can|could|if|please|pls|i|it|so|now|btw|thanks|por|pero|si|no)\b")
_REMARKS = word_set("""
    right short strong simple different wrong broken forgotten stolen unknown something another
    corta larga mala otra buena diferente distinta
""")
_QUOTED_SECRET = re.compile(r'\b(?:password|passphrase|contrasena)(?: is| es)? "(\w[^"\n]{3,60})"')
# These also follow "item" and "product".
_VAGUE = word_set("id ref reference referencia")
# These are also ordinary verbs, nouns and names.
_WEAK = word_set("pass clave user usuario login handle nick alias insta instagram")


def _is_id(text: Text, match: re.Match[str]) -> bool:
    value, where = match["value"], match.span("value")
    explicit = bool(re.search(rf"#|\b{_NUMBERED}\b", match["filler"]))
    if digits := digits_of(value):
        if match["cue"] in _VAGUE and text.is_public(*where):
            return False
        a_flight = FLIGHT.fullmatch(value) and re.match("book|reserv|ticket|conf|ref", match["cue"])
        if a_flight or re.fullmatch(r"(?:19|20)\d\d|\d\d?(?:st|nd|rd|th)", value):
            return explicit
        return len(value) >= 4 or len(digits) >= 3 or (explicit and len(digits) == 2)
    raw = text.raw[slice(*where)]
    if not value.isalpha() or raw.istitle() or sort_of(value) is not Sort.UNKNOWN:
        return False
    if raw.isupper():
        return 5 <= len(raw) <= 12
    unsayable = len(re.findall("[aeiou]", value)) < 2 or match["cue"] in ("localizador", "locator")
    return len(raw) > 5 and (explicit or (unsayable and len(raw) == 6)) and not is_misspelt(value)


def _is_numbered(text: Text, match: re.Match[str]) -> bool:
    """ "Staff no. E-2291": whatever has a number of its own, unless it is a product or a page."""
    return len(digits_of(match["value"])) > 3 and not text.is_public(*match.span("value"))


def _has_digits(count: int) -> Callable[[Text, re.Match[str]], bool]:
    return lambda text, match: len(digits_of(match["value"])) >= count


def _is_not_a_year(text: Text, match: re.Match[str]) -> bool:
    return not (re.fullmatch(r"20[23]\d", match["value"]) and re.search("end|social", match["cue"]))


def _is_chosen(text: Text, match: re.Match[str]) -> bool:
    """A password or username, as opposed to the rest of a sentence about one."""
    value = match["value"].rstrip("!*")
    if len(value) < 3 or _NOT_A_VALUE.match(value) or value in FUNCTION_WORDS:
        return False
    if _A_STATE.fullmatch(value) and in_dictionary(value):
        return False
    if "_" in value and match["filler"].startswith(",") and fields.kind_of_key(value):
        # The next in a list of columns.
        return False
    words = re.split(r"[-./']", value)
    if not all(map(str.isalpha, words)):
        return True
    stated = bool(_STATED.search(match["filler"]))
    ends = bool(_CLAUSE_END.match(text.folded, match.end("value")))
    if all(map(is_ordinary, words)):
        if not re.match("pass|pw|contras|clave|secur|respuesta|memor|secret|palabra", match["cue"]):
            return False
        if _OWN.search(text.folded, max(match.start() - 20, 0), match.start()):
            # Its owner says what it is, or what is wrong with it; only the first is a noun.
            told = stated or bool(re.search(r"\b(?:to|s)\b", match["filler"]))
            goes_on = _NEXT_CLAUSE.match(text.folded, match.end("value"))
            if told and len(value) > 4 and (ends or goes_on) and value not in _REMARKS:
                return True
            if text.raw[match.start("value")].isupper() and text.raw[match.start()].islower():
                return match["cue"] not in _WEAK
        return stated and ends and match["cue"] != "clave"
    if match["cue"] in _WEAK:
        return len(words) > 1 or ends or bool(re.search("[a-z]", match["filler"]))
    return True


_CUES: tuple[tuple[str, str, str, Callable[[Text, re.Match[str]], bool]], ...] = (
    (
        "order_id",
        """orders? pedidos? orden compra comanda bookings? reservations? reservas? localizador
        locator pnr confirmation conf confirmacion customer cliente account acct cuenta member
        membership socio abonado invoice factura receipt recibo ticket case caso incidencia claim
        reclamacion expediente folio tracking seguimiento guia shipment envio parcel paquete policy
        poliza contract contrato subscription suscripcion transaction transaccion rma ref reference
        referencia employee empleado student patient paciente historia nhc mrn episodio sort~code
        routing clabe cbu loyalty flyer id serial imei matricula plate vin record badge meter
        registration reg certificate certificado siniestro legajo finca contador prescription rx
        loan prestamo mortgage cheque a/c iccid sim afiliacion docket""",
        _CODE,
        _is_id,
    ),
    ("order_id", "no(?=[.:]) num(?=[.:]) nro number(?=:|~is)", _CODE, _is_numbered),
    (
        "national_id",
        """dni nie nif cif curp rfc rut run cuit cuil cpf cedula ine nss nass ssn social
        social~security passport pasaporte licen[sc]e licencia carnet ni nino nhs tin ein
        documento identificacion colegiad[oa] n.?col aadhaar pan utr c\\.c nric
        medicare sanitaria""",
        _CODE,
        _has_digits(5),
    ),
    (
        "national_id",
        "ssn social social~security (?:x{3}-?)?xx(?=-)",
        r"\d{4}\b(?![-.,]\d)",
        _is_not_a_year,
    ),
    (
        "phone",
        """(?:tele)?phone tel telf tlf tlfno tfno tfn telefonos? mobile movil cel cell celular fax
        whatsapp wsp (?:call|text|txt|reach)~me(?:~at|~on)? llam[ae]n?me~al linea""",
        PHONE,
        _has_digits(6),
    ),
    (
        "card",
        """card tarjeta visa mastercard amex cc (?:ending|ends|ended)(?:~in|~with)?
        last~(?:4|four)(?:~digits)?(?:~of~(?:my|the|your)~card)?
        (?:termina|acaba|finaliza)(?:d[oa])?~(?:en|con|por) terminacion
        ultim[oa]s~(?:4|cuatro)(?:~digitos|~numeros|~cifras)?""",
        r"\d{4,19}(?:[ -]\d{3,6}){0,4}\b",
        _is_not_a_year,
    ),
    ("iban", "iban", r"[a-z]{2}\d\d(?: ?[a-z]{4})?(?:[ -]?\d){8,28}", _has_digits(8)),
    (
        "secret",
        """(?:pin|cvv|cvc)(?:~of)? otp passcode lockbox
        (?:verification|security|access|sms|2fa|login|gate|door|alarm|entry|unlock)~code
        codigo(?:~de)?~(?:verificacion|seguridad|acceso|sms)
        (?:un|the|a)~(?:codigo|code)(?=~\\d{6})""",
        r"\d{2,8}(?:[ -]\d{2,4}){0,2}\b",
        _has_digits(3),
    ),
    (
        "secret",
        """password(?:~(?:for|on|to)~(?:the|this|my|your|his|her)(?:~\\w{2,20}){1,2}?(?=~is|:))?
        passwd pwd pw pass passphrase clave~del?~\\w{1,12}
        (?:contrasena|clave)(?:~provisional|~temporal|~del?(?:~mi|~la)?~\\w{1,12}(?=~es|:))?
        security~answer respuesta~secreta (?:memorable|secret|security)~word
        palabra~(?:secreta|de~seguridad)""",
        _UNSPACED,
        _is_chosen,
    ),
    (
        "secret",
        r"(?:password|passcode|contrasena|clave)(?:~[a-z]{1,20}){0,5}?(?=:|~is~|~es~)",
        rf"(?=[^\s\d]{{0,20}}\d)(?=\S{{6}})(?!\d+-\d){_UNSPACED}",
        _is_chosen,
    ),
    ("secret", "token secret api[~_-]?key", r"[\w.+/=-]{8,}+", _has_digits(2)),
    (
        "username",
        """user~?name(?:~(?:on|for|at)(?:~the)?~\\w{2,20})? user(?:~id)? usuario login handle
        nick(?:name)? (?:failed|accepted)~(?:password|publickey)~for skype discord
        gamertag alias insta(?:gram)?""",
        r"@?(?:live:)?\w[\w.#-]{0,40}\w(?![\w@])",
        _is_chosen,
    ),
    (
        "birth_date",
        """dob d\\.o\\.b born(?:~on|~in)? birth(?:day|~?date)? bday naci(?:o|d[oa]|miento)?(?:~en)?
        (?:born~in|naci(?:o|d[oa])?~en)(?:~[a-z]{2,20},?){1,3}~(?:on|el)
        f(?:echa|\\.)?~?nac cumple(?:anos)?""",
        rf"{DATE.pattern}|[a-z]{{3,9}} {_ORDINAL},? (?:19|20)\d\d\b|"
        r"\d{8}\b|\d\d?[a-z]{3}\d{2,4}\b",
        _has_digits(1),
    ),
    (
        "address",
        "zip(?:~?code)? post(?:al)?~?code c\\.?p codigo~postal eircode",
        r"(?:[a-z]{1,2}\d[a-z\d]? ?[a-z\d]{3,4}|\d{4} ?[a-z]{2}$|\d{2,6}(?:[- ]\d{2,4})?)\b",
        lambda text, match: len(match["value"]) >= 3,
    ),
)
# The value is a lookahead, so a word that is refused as a value can still be the next cue.
_PATTERNS = tuple(
    (kind, re.compile(rf"\b(?P<cue>{any_of(cues)})\b(?={_FILLER}(?P<value>{value}))"), accept)
    for kind, cues, value, accept in _CUES
)


def find(text: Text) -> Iterator[Span]:
    for kind, pattern, accept in _PATTERNS:
        for match in pattern.finditer(text.folded):
            start, end = match.span("value")
            if kind != "birth_date" and text.is_quantity(start, min(start + 4, end)):
                continue
            if accept(text, match):
                yield _trimmed(text, Span(start, end, kind))
    for match in _QUOTED_SECRET.finditer(text.folded):
        if not _NOT_A_VALUE.match(match[1]):
            yield Span(*match.span(1), "secret")


def _trimmed(text: Text, span: Span) -> Span:
    """Without the words that the pattern can run into: "order a 48213", "order 48213 15 days"."""
    first, *rest = text.folded[span.start : span.end].split(" ")
    if not rest or span.kind == "birth_date":
        return span
    start = span.start + (len(first) + 1 if first in FUNCTION_WORDS else 0)
    counts = text.is_quantity(span.end - 1, span.end) and start + len(rest[-1]) < span.end
    return Span(start, span.end - (len(rest[-1]) + 1 if counts else 0), span.kind)
