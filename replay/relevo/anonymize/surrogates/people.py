"""Made-up names of the same language, gender and role as the real ones."""

import re
from bisect import bisect
from collections.abc import Iterator
from functools import cache

from relevo.anonymize.lexicon import (
    Sort,
    is_given_name,
    is_place,
    is_spanish_word,
    is_surname,
    names_in,
    sort_of,
)
from relevo.anonymize.surrogates.dice import Dice
from relevo.letters import fold

_SPANISH, _ENGLISH = ("es_ES", "es_MX"), ("en_US", "en_GB")
_EITHER = (*_SPANISH, *_ENGLISH)
"""David and Laura are at home in both languages, so their surrogates must be too."""
_FEMALE, _MALE, _LAST = "first_names_female", "first_names_male", "last_names"
_OTHER_LOCALES = (
    "es_CO",
    "es_CL",
    "es_AR",
    "en",
    "en_IE",
    "en_IN",
    "de_DE",
    "fr_FR",
    "it_IT",
    "pt_BR",
)


@cache
def _listed(locales: tuple[str, ...], role: str) -> frozenset[str]:
    return frozenset(fold(name) for locale in locales for name in names_in(locale, role))


@cache
def _pool(locales: tuple[str, ...], role: str) -> list[str]:
    """Names with no accent, so that every way of typing the real one maps to one spelling."""
    names = {name.lower() for locale in locales for name in names_in(locale, role)}
    if locales == _EITHER:
        names &= _listed(_SPANISH, role) & _listed(("en_GB", "en_IE"), role)
    elif locales == _ENGLISH:
        names -= _listed(_SPANISH, role)
    opposite = _listed(locales, _MALE if role == _FEMALE else _FEMALE)
    return sorted(
        name
        for name in names - opposite
        if re.fullmatch("[a-z]{4,}", name) and sort_of(name) is Sort.NAME and not is_place(name)
    )


def _class_of(name: str) -> tuple[tuple[str, ...], str]:
    """Only the name itself decides, so that it has one surrogate in every conversation."""
    # Compound names such as José María put a name in both lists; the ending then decides.
    for role in (_FEMALE, _MALE, _LAST) if name[-1] in "any" else (_MALE, _FEMALE, _LAST):
        if name in _listed(_SPANISH, role):
            shared = role != _LAST and name in _listed(("en_GB",), role)
            return _EITHER if shared else _SPANISH, role
        if name in _listed(_ENGLISH, role) and (
            role == _LAST or name not in _listed(_SPANISH, _MALE)
        ):
            return _ENGLISH, role
    spanish = is_spanish_word(name) or re.search("(?:[aoz]|os|as)$", name)
    language = _SPANISH if spanish else _ENGLISH
    if is_given_name(name) and not is_surname(name):
        female, male = (name in _listed(_OTHER_LOCALES, role) for role in (_FEMALE, _MALE))
        return language, _FEMALE if (female if female != male else name[-1] == "a") else _MALE
    return language, _LAST


class People:
    def __init__(self, dice: Dice) -> None:
        self._dice = dice
        self._rings: dict[object, list[tuple[bytes, str]]] = {}

    def candidates(self, name: str) -> Iterator[str]:
        """Surrogates for a folded word, best first, without end."""
        # Consistent hashing: when Faker's lists gain or lose a name, few surrogates change.
        group = _class_of(name)
        if group not in self._rings:
            self._rings[group] = sorted((self._dice.roll(8, "ring", n), n) for n in _pool(*group))
        ring = self._rings[group]
        attempt = 0
        while True:
            yield "".join(
                ring[bisect(ring, (self._dice.roll(8, name, attempt, part), "")) % len(ring)][1]
                for part in range(1 + attempt // 8)
            )
            attempt += 1
