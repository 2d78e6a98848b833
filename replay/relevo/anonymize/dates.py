"""Dates in English and Spanish, in folded text."""

import re

MONTHS = (
    [
        "january",
        "february",
        "march",
        "april",
        "may",
        "june",
        "july",
        "august",
        "september",
        "october",
        "november",
        "december",
    ],
    [
        "enero",
        "febrero",
        "marzo",
        "abril",
        "mayo",
        "junio",
        "julio",
        "agosto",
        "septiembre",
        "octubre",
        "noviembre",
        "diciembre",
    ],
)
MONTH_NUMBERS = {
    spelling: number
    for names in MONTHS
    for number, name in enumerate(names, 1)
    for spelling in (name, name[:3])
} | {"sept": 9}

DAYS_IN_WORDS = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth "
    "fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth thirtieth",
    "dos tres cuatro cinco seis siete ocho nueve diez once doce trece catorce quince dieciseis "
    "diecisiete dieciocho diecinueve veinte veintiuno veintidos veintitres veinticuatro "
    "veinticinco veintiseis veintisiete veintiocho veintinueve treinta uno primero",
)

_MONTH = "(?:" + "|".join(sorted(MONTH_NUMBERS, key=len, reverse=True)) + r")\b\.?"
_DAY = r"(?:[12]\d|3[01]|0?[1-9])"
_DAY_WORD = "|".join(" ".join(DAYS_IN_WORDS).split())
_NTH = rf"(?:{_DAY}(?:st|nd|rd|th|o)?|(?:(?:twen|thir)ty[ -]|treinta y )?(?:{_DAY_WORD})\b)"
_YEAR = r"(?:19|20)\d\d"

DATE = re.compile(
    rf"(?<![\w/-])(?:{_YEAR}[-/.]{_DAY}[-/.]{_DAY}|{_DAY}[-/.]{_DAY}[-/.](?:{_YEAR}|\d\d)"
    rf"|{_NTH}(?: de | of |[ /-]){_MONTH}(?:(?: del? |,? |[/-])(?:{_YEAR}|'?\d\d(?!:)))?"
    rf"|{_MONTH} (?:{_NTH}\b(?:,? {_YEAR})?|(?:del? )?{_YEAR}))(?!\d|[-/.]\d)"
)


def ordinal_suffix(number: int) -> str:
    teen = number % 100 in (11, 12, 13)
    return "th" if teen else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")


def signature(folded: str) -> tuple[int, ...]:
    """The same for every spelling of one date, whichever of day and month comes first."""
    parts = re.findall(r"\d{1,4}|[a-z]+", folded)
    numbers = (int(part) % 100 if part.isdigit() else MONTH_NUMBERS.get(part) for part in parts)
    return tuple(sorted(number for number in numbers if number is not None))
