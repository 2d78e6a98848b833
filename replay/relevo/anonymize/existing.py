"""Recognizes the surrogates that are already in a text, which are neither replaced nor reported."""

from collections.abc import Mapping, Sequence

from relevo.anonymize.lexicon import TITLES, WordClass, classify_word, is_ordinary, is_place
from relevo.letters import RUN, fold, is_chinese, squeeze


class ExistingSurrogates:
    def __init__(self, surrogates: Mapping[str, Sequence[str]]) -> None:
        self.values = [value for values in surrogates.values() for value in values]
        self._parts = {part for value in self.values for part in RUN.findall(fold(value))}
        self._parts.update(map(squeeze, self.values))
        self._parts.update([part[-4:] for part in self._parts if part.isdigit()])
        whole = (one for kind, some in surrogates.items() if kind != "address" for one in some)
        self._made_up = {part for value in whole for part in RUN.findall(fold(value))}
        self._made_up.update(map(squeeze, self.values))
        self._chinese = [part for part in self._parts if is_chinese(part)]

    def covers(self, value: str) -> bool:
        """Tell whether a detected value is a surrogate, perhaps with some harmless words around it.

        It is compared word by word, since a detector may mark a little more or less than the
        surrogate.
        """
        if not self._parts:
            return False
        if squeeze(value) in self._parts:
            return True
        if is_chinese(value):
            return any(value in part or part in (value[1:], value[:-1]) for part in self._chinese)
        parts = RUN.findall(value)
        rest = [part for part in parts if fold(part) not in self._parts]
        return len(rest) < len(parts) and all(map(_is_harmless, rest))

    def made_up(self, value: str) -> bool:
        """Tell whether a value is a whole surrogate, or consists of words that are surely made up.

        This is stricter than `covers`. The single words of an address do not count, since its
        surrogate may keep the real city.
        """
        return squeeze(value) in self._made_up or self._made_up.issuperset(RUN.findall(fold(value)))


def _is_harmless(part: str) -> bool:
    """Tell whether this is a very short part, a title, an ordinary word, a place or an acronym."""
    word = fold(part)
    if len(word) < 3 or not word.isalpha():
        return len(word) < 3
    is_acronym = part.isupper() and len(word) < 5 and classify_word(word) is WordClass.UNKNOWN
    return is_acronym or word in TITLES or is_ordinary(word) or is_place(word)
