"""What a JSON key, a form label or a query parameter says about its value."""

import re
from collections.abc import Collection
from functools import lru_cache

from relevo.anonymize.spans import KINDS
from relevo.letters import ATOM, any_of, fold

PROSE_KEYS = ("", "content", "text", "input")
"""Where the providers put a message. These keys say nothing of their values."""

PUBLIC = "public"
"""A product code, price, setting or the like: nothing in it is guessed to be personal."""
PLACE = "place"
"""The name of a city, country, product or brand, though it may read like a person's."""
NOT_PERSONAL = (PUBLIC, PLACE)

SOMEONE = "someone"
"""A key such as `customer`, whose value may be a name, an id or an ordinary word."""
RECORD = "record"
"""A key such as `order`, whose value may be an id, a count or a position."""
CHOICE = "choice"
"""A member of an enum. One word is a label and stays; several may be somebody's name."""
TOKEN = "token"
"""A credential, or a word of a model's output."""

_PEOPLE = any_of("""
    customer client user member passenger guest patient contact recipient sender owner holder
    cardholder buyer employee author person people traveler traveller driver beneficiary payee
    subscriber student applicant candidate caller requester assignee doctor physician spouse
    borrower tenant landlord policyholder insured claimant witness guarantor signatory signature
    attendee payer debtor creditor mortgagor guardian nominee dependent kin tomador ordenante
    arrendatario trabajador testigo usr profile login handle cliente usuario socio
    pasajero huesped paciente contacto
    destinatario remitente titular comprador empleado autor persona conductor
    beneficiario alumno medico asegurado
""")
_RECORDS = any_of("""
    order booking reservation confirmation account acct invoice ticket case tracking shipment
    payment transaction subscription policy claim contract membership loyalty receipt refund
    return session conversation thread device record certificate method flyer routing charge
    pedido orden reserva cuenta factura seguimiento envio pago transaccion suscripcion poliza
    contrato incidencia expediente guia sesion conversacion historia
""")
_ID = any_of("ids? uuid guid numbers? num no nr nro numero ref reference code codigo identifier")
_OF = "(?: del?)?"

# The first pattern that matches the end of a key gives its kind.
_KEYS = tuple(
    (kind, re.compile(rf"(?:^| ){any_of(words)}(?: \d)?$"))
    for kind, words in (
        ("email", "e?~?mails?(?:~address(?:es)?)? correo(?:~electronico)?"),
        ("ip", "ip(?:~v~[46])?(?:~addr(?:ess)?)? remote~addr direccion~ip"),
        (
            "secret",
            """pass~?word passwd pwd passphrase passcode secret(?:~key)? api~?key access~key
            private~key (?:access|auth|refresh|session|bearer|api|id|reset|csrf)~token
            authorization cookie pin otp cvv cvc security~(?:code|answer) contrasena""",
        ),
        (TOKEN, "^token"),
        ("iban", "iban"),
        (
            "card",
            """(?:card|cc)~(?:number|num|no) credit~card last~?(?:four|4)(?:~digits)? ^pan ^card
            tarjeta ultimos~(?:4|cuatro)(?:~digitos)?""",
        ),
        (
            "national_id",
            """(?:ssn|dni|nie|nif|curp|rfc|rut|cuit|cuil|cpf|nss|nass|nino|passport|pasaporte|cedula)(?:~number|~no)?
            (?:national|tax|government)~id social~security(?:~number)? licen[sc]e~(?:number|plate)
            drivers?~licen[sc]e seguridad~social""",
        ),
        (
            "phone",
            """(?:tele)?phones?(?:~numbers?|~no)? mobile(?:~number)? cell fax tel tlf tfno
            telefonos? movil celular whats~?app msisdn""",
        ),
        (
            "birth_date",
            "dob birth~?(?:date|day|dt) date~of~birth born nacimiento fecha~nac cumpleanos",
        ),
        (
            "username",
            """user~?name user~id nick(?:~?name)? screen~name nombre(?:~de)?~usuario
            safety~identifier prompt~cache~key""",
        ),
        (
            "address",
            """address(?:es)?(?:~line)? addr street(?:~name)? ^line(?=~\\d) zip(?:~?code)?
            strt~nm adr~line pst~cd bldg~nb premises
            post(?:al)?~?code house~number building(?:~number)?
            apartment direccion domicilio calle codigo~postal ^cp""",
        ),
        ("position", "latitude longitude ^lat ^lon ^lng"),
        (
            "person",
            """(?:first|last|middle|given|family|full|maiden|sur|fore|legal|[fl])~?names?
            apellidos?(?:~paterno|~materno)? nombre~completo name~on~card""",
        ),
        (
            PLACE,
            """city town state province region country county origin destination airport
            ciudad localidad municipio provincia pais origen destino brand colou?r
            (?:product|item|tool|function|model|event)~name""",
        ),
        (
            PUBLIC,
            f"""(?:item|product|variant|flight|model|part|catalog|error|status|promo|coupon|producto|articulo|vuelo)s?(?:~{_ID})?
            (?:file|vector~store|container)(?:~ids?)? cached~content (?:return|exit)~code
            sku ean upc isbn asin prices? amount total
            subtotal cost balance fee tax quantity qty count tokens limit size weight width height
            seed index year version currency precio importe cantidad saldo timestamp created at
            time date fecha duration ms min(?:imum)? max(?:imum)? length required pattern
            format type role seats budget port""",
        ),
    )
)
_RECORD_ID = re.compile(
    rf"(?:^| )(?:(?:{_PEOPLE}|{_RECORDS})s? ?{_ID}|{_ID}{_OF} (?:{_PEOPLE}|{_RECORDS})"
    r"|pnr|locator|localizador|mrn|nhc|clabe|imei|sort code)$"
)
_PERSON_NAME = re.compile(rf"(?:^| )(?:(?!user){_PEOPLE}s? ?names?|nombre{_OF} {_PEOPLE})$")
_PERSON = re.compile(rf"(?:^| ){_PEOPLE}(?:e?s)?(?: info| details| data)?$")
_RECORD = re.compile(rf"(?:^| ){_RECORDS}s?$")
_MONEY = re.compile("payment|refund|charge|return|pago|envio")
_ABOUT_A_PERSON = {"email", "phone", "birth_date", "national_id", "person", "username"}


@lru_cache(maxsize=4096)
def label(key: str) -> str:
    """`customerId` and `CUSTOMER_ID` are both `customer id`."""
    return fold(" ".join(ATOM.findall(key[-80:])))


@lru_cache(maxsize=4096)
def kind_of_key(key: str) -> str | None:
    words = label(key)
    if _PERSON_NAME.search(words):
        return "person"
    for kind, pattern in _KEYS:
        if pattern.search(words):
            return kind
    if _RECORD_ID.search(words):
        return "order_id"
    if _RECORD.fullmatch(words) and not _MONEY.match(words):
        return RECORD
    return SOMEONE if _PERSON.search(words) else None


def kind_of_field(key: str, parent: str, beside: Collection[str | None]) -> str | None:
    """`name` and `id` mean little alone: the parent's key and the siblings' kinds decide."""
    if kind := kind_of_key(key):
        return kind
    words, outer = label(key), kind_of_key(parent)
    personal = bool(_PERSON.search(label(parent))) or not _ABOUT_A_PERSON.isdisjoint(beside)
    if words in ("enum", "const", "default", "examples") and outer in KINDS:
        return outer
    if words == "enum":
        return CHOICE
    if words in ("name", "nombre", "display name"):
        return PLACE if outer == PUBLIC else "person" if personal else None
    if words in ("first", "last", "given", "family", "middle") and label(parent) == "name":
        return "person"
    if words in ("value", "number", "numero") and outer not in (None, SOMEONE, RECORD):
        return outer
    if words in ("id", "uuid", "number", "numero", "ref", "reference"):
        if outer == PUBLIC:
            return PUBLIC
        return "order_id" if personal or _RECORD.search(label(parent)) else None
    return None
