"""Lists of names and of common words."""

import csv
import importlib.util
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from faker.config import AVAILABLE_LOCALES
from wordfreq import top_n_list

from relevo.local_models.tagger_input import Listed, fold
from training.repositories import Repositories

# How many of each language's most frequent words count as known.
_KNOWN_WORDS = {
    **{"en": 70_000, "de": 50_000, "ru": 50_000, "es": 35_000, "fr": 35_000, "pt": 35_000},
    **{"zh": 30_000, "it": 10_000, "nl": 10_000, "da": 10_000, "pl": 10_000},
}


@dataclass(frozen=True)
class Names:
    given: list[str]
    family: list[str]

    @classmethod
    def read(cls, data: Repositories) -> "Names":
        given = {*_from_faker("first_names"), *_by_country(data, "forenames")}
        family = {*_from_faker("last_names"), *_by_country(data, "surnames")}
        given.update(_from_databases(data, "first names", "all"))
        for country in ("us", "de", "es", "pt", "fr", "it", "ru", "pl", "hi"):
            family.update(_from_databases(data, "surnames", country))
        return cls(sorted(filter(str.isalpha, given)), sorted(filter(str.isalpha, family)))


def word_lists(names: Names) -> dict[str, int]:
    """Say for each folded word which lists hold it. This is one of the model's inputs."""
    lists = [(Listed.GIVEN_NAME, names.given), (Listed.FAMILY_NAME, names.family)]
    for language, count in _KNOWN_WORDS.items():
        words = top_n_list(language, count)
        lists += [(Listed.KNOWN_WORD, words), (Listed.FREQUENT_WORD, words[: count // 10])]
    flags: dict[str, int] = defaultdict(int)
    for flag, words in lists:
        for word in filter(str.isalpha, words):
            flags[fold(word)] |= flag.value
    return dict(flags)


def unmistakable_names(names: Names, texts: Iterable[str]) -> set[str]:
    """Give the folded given names that the texts do not also use as ordinary words."""
    counts = Counter(re.findall(r"\b[a-z]+\b", " ".join(texts)))
    return {name for name in map(fold, names.given) if counts[name] < 3}


def _from_faker(attribute: str) -> Iterator[str]:
    for locale in AVAILABLE_LOCALES:
        module = f"faker.providers.person.{locale}"
        if importlib.util.find_spec(module):
            names = getattr(importlib.import_module(module).Provider, attribute)
            if not isinstance(names, property):
                yield from names


def _by_country(data: Repositories, which: str) -> Iterator[str]:
    table = data.read("sigpwned/popular-names-by-country-dataset", f"common-{which}-by-country.csv")
    for row in csv.DictReader(table.splitlines()):
        yield from (row["Localized Name"], row["Romanized Name"])


def _from_databases(data: Repositories, folder: str, country: str) -> Iterator[str]:
    names = data.read("smashew/NameDatabases", f"NamesDatabases/{folder}/{country}.txt")
    return (name.strip().capitalize() for name in names.splitlines())
