"""Finds what stays the same in a phone number however it is written."""

import re

import phonenumbers

from relevo.letters import digits_of, fold

_REGIONS = ("ES", "US", "MX", "GB", "AR", "CO")


def national_number(value: str) -> str:
    """Return the digits after the country code and trunk zero, and before any extension."""
    number = re.split("x|ext", fold(value))[0].lstrip("( ")
    digits = digits_of(number)
    if number.startswith(("+", "00")):
        digits = digits.lstrip("0")
        codes = phonenumbers.COUNTRY_CODE_TO_REGION_CODE
        digits = digits[next((n for n in (1, 2, 3) if int(digits[:n] or 0) in codes), 0) :]
    return digits.lstrip("0")


def region_of(national: str) -> str | None:
    """Return the first of the usual regions in which this is a number that can be dialled."""
    return next((region for region in _REGIONS if is_valid_in(national, region)), None)


def is_valid_in(national: str, region: str) -> bool:
    if not 8 <= len(national) <= 11:
        return False
    number = phonenumbers.PhoneNumber(phonenumbers.country_code_for_region(region), int(national))
    return phonenumbers.is_valid_number(number)
