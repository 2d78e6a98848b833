"""Tells what a word is on its own: a name, an ordinary English or Spanish word, both, or neither.

Ordinary words come from simplemma's dictionaries and names from Faker's lists. Both are noisy, so
the lists in `words` settle the words that matter most. Most functions take a folded word: one in
lower case and without accents.
"""

import importlib
import pkgutil
import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import cache, lru_cache

from relevo.anonymize.dictionaries import dictionary
from relevo.anonymize.words import word_set
from relevo.letters import fold

PARTICLES = word_set("lexicon.particles")
"""The small words inside names, such as "de" and "van"."""
FUNCTION_WORDS = PARTICLES | word_set("lexicon.function_words")
TITLES = word_set("lexicon.titles")
STREET_WORDS = word_set("lexicon.street_words")
"""The words that make an address read as one. Its surrogate keeps them."""

_EVERYDAY_NAMES = word_set("lexicon.everyday_names")
_ONLY_WORDS = word_set("lexicon.trade_words", "lexicon.rarely_names")
_FAMILIAR_LOCALES = ("en_US", "en_GB", "es_ES", "es_MX", "es_AR")
_OTHER_DICTIONARIES = ("fr", "pt")
"""The German dictionary is left out, since it lists names as if they were nouns."""
_ACCENTED = {"a": "á", "e": "é", "i": "í", "o": "ó", "u": "úü", "n": "ñ"}
_CLITIC = re.compile(r"(?<=.[aeinrd])(?:(?:me|te|se|nos)(?:l[oae]s?)?|l[oae]s?)$")


class WordClass(Enum):
    FUNCTION = auto()
    """A word such as "the" or "porque"."""
    WORD = auto()
    WORD_OR_NAME = auto()
    NAME = auto()
    UNKNOWN = auto()


NEVER_NAMES = (WordClass.FUNCTION, WordClass.WORD)


@lru_cache(maxsize=1 << 16)
def classify_word(folded: str) -> WordClass:
    if folded in FUNCTION_WORDS or folded.endswith("n't"):
        return WordClass.FUNCTION
    if folded in _EVERYDAY_NAMES:
        return WordClass.WORD_OR_NAME
    if folded in _ONLY_WORDS:
        return WordClass.WORD
    if len(folded) > 30:
        return WordClass.UNKNOWN
    if is_familiar_given_name(folded):
        return WordClass.NAME
    is_name = is_given_name(folded) or is_surname(folded)
    if _in_dictionary(folded):
        return WordClass.WORD_OR_NAME if is_name else WordClass.WORD
    if is_name:
        return WordClass.NAME
    # Spanish joins pronouns to its verbs, as in "mándenlo", and no dictionary lists them all.
    verb = _CLITIC.sub("", folded)
    is_verb = len(verb) > 3 and dictionary("es").is_inflected(verb)
    return WordClass.WORD if is_verb else WordClass.UNKNOWN


def is_ordinary(folded: str) -> bool:
    """Tell whether this word, when typed in lower case, is more likely a word than a name."""
    word_class = classify_word(folded)
    if word_class is WordClass.WORD_OR_NAME:
        return folded in _EVERYDAY_NAMES or not is_familiar(folded)
    return word_class in NEVER_NAMES


def is_only_a_word(word: str) -> bool:
    """Tell whether a word, with its accents, is in a dictionary and in no list of names."""
    word_class = classify_word(fold(word))
    if word_class is not WordClass.UNKNOWN:
        return word_class is WordClass.WORD
    word = word.lower()
    if re.fullmatch("[а-яё]+", word):
        # An inflected form may also be that of a name.
        return dictionary("ru").lemma(word) == word
    return fold(word).isascii() and any(word in dictionary(one) for one in _OTHER_DICTIONARIES)


def opens_with_a_verb(word: str, following: str) -> bool:
    """Tell whether a sentence's first word is probably a French or Portuguese verb.

    It must be an inflected form in one of these languages, and the `following` word must be of the
    same language, as in "Cobraram duas".
    """
    if not word.isalpha() or following in dictionary("en") or not is_only_a_word(word):
        return False
    word = word.lower()
    return any(
        words.is_inflected(word) and following in words
        for words in map(dictionary, _OTHER_DICTIONARIES)
    )


def is_spanish_word(folded: str) -> bool:
    """Tell whether the word is in the Spanish dictionary and not in the English one."""
    return folded not in dictionary("en") and _in_dictionary(folded)


def is_given_name(folded: str) -> bool:
    return folded in _names("first_names")


def is_surname(folded: str) -> bool:
    return folded in _names("last_names")


def is_familiar(folded: str) -> bool:
    """Tell whether this name is usual in English or Spanish."""
    return is_familiar_given_name(folded) or folded in _names("last_names", familiar=True)


def is_familiar_given_name(folded: str) -> bool:
    """Tell whether this is a usual given name in English or Spanish. Mark is, Price is not."""
    return folded in _names("first_names", familiar=True)


def is_place(folded: str) -> bool:
    return folded in _places()


def is_us_state(folded: str) -> bool:
    """Tell whether these are the two letters of a US state."""
    from faker.providers.address.en_US import Provider

    return folded.upper() in Provider.known_usps_abbr


@cache
def names_in(locale: str, which: str) -> tuple[str, ...]:
    """Return the words of one of Faker's lists, such as `first_names_female` or `last_names`."""
    provider = importlib.import_module(f"faker.providers.person.{locale}").Provider
    names = getattr(provider, which, ())
    if isinstance(names, property):
        return ()
    return tuple(word for word in " ".join(names).split() if len(word) > 1)


@cache
def chinese_names(which: str, length: int) -> frozenset[str]:
    """Return Faker's Chinese `first_names` or `last_names` that have `length` characters."""
    from faker.providers.person.zh_CN import Provider

    return frozenset(name for name in getattr(Provider, which) if len(name) == length)


@cache
def _names(which: str, familiar: bool = False) -> frozenset[str]:
    import faker.providers.person as people

    locales: tuple[str, ...] = _FAMILIAR_LOCALES
    if not familiar:
        locales = tuple(module.name for module in pkgutil.iter_modules(people.__path__))
    lists = (which, f"{which}_male", f"{which}_female")
    names = set().union(*(names_in(locale, one) for locale in locales for one in lists))
    return frozenset(fold(" ".join(names)).split(" "))


@cache
def _places() -> frozenset[str]:
    from faker.providers.address.en_US import Provider as English
    from faker.providers.address.es_ES import Provider as Spanish

    regions = (*English.states, *English.countries, *Spanish.states, *Spanish.countries)
    return word_set("lexicon.places") | {fold(region) for region in regions}


def _in_dictionary(folded: str) -> bool:
    if folded in dictionary("en"):
        return True
    return any(spelling in dictionary("es") for spelling in _spanish_spellings(folded))


def _spanish_spellings(folded: str) -> Iterator[str]:
    """Yield the word, and its spellings with one accent or ñ, which folding may have removed."""
    for word in dict.fromkeys((folded, folded.replace("n", "ñ", 1))):
        yield word
        for at, letter in enumerate(word):
            for accented in _ACCENTED.get(letter, ""):
                yield word[:at] + accented + word[at + 1 :]
