"""Loads simplemma's dictionaries quickly, from a compact copy in the user's cache folder.

Unpacking the Spanish one takes over half a second and 100 MB. Its copy loads in a few milliseconds.
"""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from zlib import crc32

import msgspec
import platformdirs
import simplemma
from msgspec import Struct
from simplemma.strategies.dictionaries import DefaultDictionaryFactory, StreamDictionaryFactory

from relevo.formats import write_atomic

_BUCKETS = 1 << 13


class WordSet(Struct, frozen=True):
    """A hash table whose buckets are lines of words, which decodes far faster than a set."""

    buckets: list[bytearray]

    @classmethod
    def empty(cls) -> "WordSet":
        return cls([bytearray(b"\n") for _ in range(_BUCKETS)])

    def add(self, word: str) -> None:
        encoded = word.encode()
        self.buckets[crc32(encoded) % _BUCKETS] += encoded + b"\n"

    def __contains__(self, word: str) -> bool:
        encoded = word.encode(errors="replace")
        return b"\n%b\n" % encoded in self.buckets[crc32(encoded) % len(self.buckets)]


class Dictionary(Struct, frozen=True):
    lemmas: WordSet
    inflected: WordSet
    """The words whose lemma is another word."""

    def __contains__(self, word: str) -> bool:
        return word in self.inflected or word in self.lemmas


@cache
def dictionary(language: str) -> Dictionary:
    name = f"{language}-{simplemma.__version__}.msgpack"
    path = platformdirs.user_cache_path("relevo") / "dictionaries" / name
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.msgpack.decode(path.read_bytes(), type=Dictionary)
    unpacked = _unpack(language)
    # Without a folder that can be written, each start is only slower.
    with suppress(OSError):
        write_atomic(path, msgspec.msgpack.encode(unpacked))
    return unpacked


@cache
def lemmas_of(language: str) -> Mapping[str, str]:
    """Map each word to its lemma, with no copy on disk. It suits a language seldom read."""
    return StreamDictionaryFactory().get_dictionary(language)


def _unpack(language: str) -> Dictionary:
    lemma_of = DefaultDictionaryFactory(cache_max_size=0).get_dictionary(language)
    lemmas, inflected = WordSet.empty(), WordSet.empty()
    for word, lemma in lemma_of.items():
        (lemmas if word == lemma else inflected).add(word)
    return Dictionary(lemmas, inflected)
