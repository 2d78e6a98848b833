"""What the models said of a text, by character."""

from collections import defaultdict
from collections.abc import Iterable

Tag = tuple[int, int, str, int]
"""A token's start and end, a label, and its probability in percent.

privacy-filter's labels are in lower case, and DistilBERT's are PER, LOC, ORG and MISC.
"""


class Opinions:
    def __init__(self, length: int, tags: Iterable[Tag]) -> None:
        self._chances: dict[str, bytearray] = defaultdict(lambda: bytearray(length))
        for start, end, label, chance in tags:
            chances = self._chances[label]
            for at in range(max(start, 0), min(end, length)):
                chances[at] = max(chances[at], chance)

    def of(self, label: str, start: int, end: int) -> float:
        """The mean over the characters, from 0 to 1."""
        return sum(self._chances[label][start:end]) / (100 * (end - start))
