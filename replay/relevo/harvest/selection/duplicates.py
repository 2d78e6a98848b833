"""Finds requests that differ only in ids, dates, greetings, punctuation or a typo."""

import re
from collections import defaultdict
from functools import lru_cache

from rapidfuzz.distance import OSA

from relevo.letters import fold
from relevo.traffic import Units
from relevo_proxy.dialects.neutral import Media, Message, Reply, Request, ToolResult

_ID_OR_DATE = re.compile(
    r"(?<![\w.+-])(?:[\w.+-]+@[\w.-]+|\d+[-/:]\d+[-/:]\d[\w:.-]*|(?=[\w-]{5})[a-z_-]*\d{3}[\w-]*)"
)
_WORD = re.compile(r"\w+|[-+*/=<>%^]|[^\w\s\x00-\xff]")
_FIGURE = re.compile(r"\d{3,}")
_GREETING = re.compile(r"\b(?:hi|hello|hey|please|thanks|thank you|hola|por favor|gracias)\b")
# Typos are allowed only in words this long. In a shorter one, a changed letter usually makes
# another word.
_SHORTEST_WITH_TYPO = 6


class Duplicates:
    def __init__(self, units: Units) -> None:
        self._units = units
        self._by_body: dict[tuple[int, ...], int | None] = {}
        self._alike: defaultdict[int, list[tuple[str, int]]] = defaultdict(list)

    def group(self, row: int) -> int | None:
        """Return the first row seen among this row's near-duplicates, or None if unreadable."""
        units, traffic = self._units, self._units.traffic
        if units.is_turn[row] and traffic.table["calls"][row]:
            # Turns that start alike can get other tool results, and so call for other actions.
            return row
        # The signals are part of the key, so a failure is never merged with a call that went well
        # or that failed in another way.
        setting = (
            int(traffic.site_of[row]),
            int(traffic.table.categories[0][row]),
            int(units.signals[row]),
            int(traffic.table["previous"][row]),
        )
        body = (int(traffic.table["body"][row]), *setting)
        if body not in self._by_body:
            call = traffic.decoded_at(row)
            self._by_body[body] = self._find_group(row, setting, *call) if call else None
        return self._by_body[body]

    def _find_group(
        self, row: int, setting: tuple[int, ...], request: Request, reply: Reply
    ) -> int:
        texts = [_text(message) for message in request.messages]
        plain = " | ".join(map(_plain, texts))
        exact = tuple(
            w if len(w) < _SHORTEST_WITH_TYPO or not w.isalpha() else "" for w in plain.split()
        )
        # Long numbers are masked as ids, so "1200 + 3400" and "5600 + 7800" look the same. To tell
        # them apart, also compare the numbers that appear in the answer but not in the request.
        given = set(_FIGURE.findall(" ".join(texts)))
        worked_out = tuple(n for n in _FIGURE.findall(reply.text) if n not in given)
        figures = worked_out if "_id_" in plain else ()
        candidates = self._alike[hash((setting, request.model, exact, figures))]
        for text, group in candidates:
            if OSA.distance(plain, text, score_cutoff=1) <= 1:
                return group
        candidates.append((plain, row))
        return row


def words_of(text: str) -> list[str]:
    """Split text into plain words, without greetings, and with `_id_` for ids and dates."""
    return _WORD.findall(_GREETING.sub("", _ID_OR_DATE.sub(" _id_ ", fold(text))))


def _plain(text: str) -> str:
    return " ".join(filter(None, map(_plain_line, text.split("\n")))) or text.casefold()


@lru_cache(4096)
def _plain_line(line: str) -> str:
    """Reduce one line, since prompts that differ in a slot still share most of their lines."""
    return " ".join(words_of(line))


def _text(message: Message) -> str:
    pieces = [message.text, *(f"{call.name} {call.arguments}" for call in message.tool_calls)]
    for part in message.parts:
        if isinstance(part, ToolResult):
            pieces.append(part.text)
        elif isinstance(part, Media):
            # Add the media's hash digit by digit. As one long number it would be masked as an id,
            # and then all images would match.
            pieces += str(abs(hash(part)))
    return " ".join(pieces)
