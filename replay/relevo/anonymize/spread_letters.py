"""Searches a long text for letters that may have spaces and punctuation between them.

A set of positions in the text is one large integer, with a bit for each byte. Each letter of the
search then takes a few operations on such integers, however often it occurs.
"""

import numpy as np
from numpy.typing import NDArray

_LOWER_CASE_BIT = 0x20


class SpreadLetters:
    r"""A text in which to search. `b"ana" in SpreadLetters("A-N-A")` is true.

    It never misses, but may seldom find letters that are not there. A character after a backslash,
    such as the `n` of `\n`, counts both as a letter and as a separator.
    """

    def __init__(self, text: str) -> None:
        codes = np.frombuffer(text.encode("utf-8", "ignore"), np.uint8)
        self._folded = codes | _LOWER_CASE_BIT
        self._positions: dict[int, int] = {}
        self._after = {b"": (1 << len(codes)) - 1}
        # A subtraction wraps around, so one comparison tests a range.
        is_separator = (codes < 128) & (self._folded - ord("a") >= 26) & (codes - ord("0") >= 10)
        is_separator[1:] |= codes[:-1] == ord("\\")
        self._separators = _as_bits(is_separator)

    def __contains__(self, letters: bytes) -> bool:
        """Tell whether these lower-case letters and digits, in UTF-8, occur in this order."""
        return bool(self._positions_after(letters))

    def _positions_after(self, letters: bytes) -> int:
        """Return where the next letter may be. It is remembered, as spellings often open alike."""
        if letters not in self._after:
            found = self._positions_after(letters[:-1])
            following = found and (found & self._positions_of(letters[-1])) << 1
            # The next letter may follow at once, or after any separators. Adding a bit to a run of
            # separators carries to its end, and so flips every bit on the way.
            gaps = self._separators
            self._after[letters] = following and following | ((following & gaps) + gaps) ^ gaps
        return self._after[letters]

    def _positions_of(self, byte: int) -> int:
        if byte not in self._positions:
            self._positions[byte] = _as_bits(self._folded == byte | _LOWER_CASE_BIT)
        return self._positions[byte]


def _as_bits(flags: NDArray[np.bool_]) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")
