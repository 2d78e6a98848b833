"""Made-up names of the same language, gender and role as the real ones."""

import re
from bisect import bisect
from collections.abc import Iterator
from functools import cache

from relevo_proxy.anonymize.letters import fold
from relevo_proxy.anonymize.lexicon import Sort, is_given_name, is_place, names_in, sort_of
from relevo_proxy.anonymize.surrogates.dice import Dice

_SPANISH, _ENGLISH = ("es_ES", "es_MX", "es_CO"), ("en_US", "en_GB")
_FEMALE, _MALE, _LAST = "first_names_female", "first_names_male", "last_names"
_OTHER_LOCALES = ("es_CL", "es_AR", "en", "en_IE", "en_IN", "de_DE", "fr_FR", "it_IT", "pt_BR")


@cache
def _listed(locales: tuple[str, ...], role: str) -> frozenset[str]:
    return frozenset(fold(name) for locale in locales for name in names_in(locale, role))


@cache
def _pool(locales: tuple[str, ...], role: str) -> list[str]:
    """Names with no accent, so that every way of typing the real one maps to one spelling."""
    names = {name.lower() for locale in locales for name in names_in(locale, role)}
    opposite = _listed(locales, _MALE if role == _FEMALE else _FEMALE)
    return sorted(
        name
        for name in names - opposite
        if re.fullmatch("[a-z]{4,}", name) and sort_of(name) is Sort.NAME and not is_place(name)
    )


def _class_of(name: str) -> tuple[tuple[str, ...], str]:
    """Only the name itself decides, so that it has one surrogate in every conversation."""
    looks_spanish = bool(re.search("(?:[aoz]|os|as)$", name))
    languages = (_SPANISH, _ENGLISH) if looks_spanish else (_ENGLISH, _SPANISH)
    for locales in languages:
        female, male = (name in _listed(locales, role) for role in (_FEMALE, _MALE))
        if female or male:
            # Compound names such as José María put a name in both lists.
            return locales, _FEMALE if female and (not male or name[-1] in "any") else _MALE
    for locales in languages:
        if name in _listed(locales, _LAST):
            return locales, _LAST
    if is_given_name(name):
        female, male = (name in _listed(_OTHER_LOCALES, role) for role in (_FEMALE, _MALE))
        return languages[0], _FEMALE if (female if female != male else name[-1] == "a") else _MALE
    return languages[0], _LAST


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
