"""The words left in some cases that are most likely to be personal, for a person to look over.

A missed value is rare, is not in a dictionary and is not a surrogate. Listing each such word once
is far quicker to check than reading the cases. This needs no key and no model.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import msgspec
from msgspec import Struct

from relevo.anonymize import fields
from relevo.anonymize.lexicon import Sort, is_familiar, is_ordinary, is_place, sort_of
from relevo.anonymize.pieces import KEY, Leaf, Splitter
from relevo.anonymize.stand_ins import StandIns
from relevo.anonymize.text import Text
from relevo.cases.model import Case
from relevo.letters import ATOM, RUN, digits_of, fold
from relevo_proxy.dialects import is_protocol

_TOKEN = re.compile(r"[^\W_]++(?:[-_.@][^\W_]++)*+")


class Leftover(Struct, frozen=True):
    word: str
    score: float
    """From 0 to 1: a rank, not a probability."""
    reason: str
    context: str
    """The words around its first occurrence, on one line."""
    cases: tuple[str, ...]


def leftovers(cases: Sequence[Case], limit: int = 200) -> list[Leftover]:
    """Most likely first."""
    splitter = Splitter()
    read: dict[Leaf, list[Leftover]] = {}
    best: dict[str, Leftover] = {}
    holders: dict[str, dict[str, str]] = {}
    for case in cases:
        stand_ins = StandIns(case.surrogates)
        for leaf in _leaves(splitter, case):
            if leaf not in read:
                read[leaf] = list(_candidates(splitter, leaf))
            for found in read[leaf]:
                if not stand_ins.account_for(found.word):
                    name = fold(found.word)
                    holders.setdefault(name, {})[case.id] = case.conversation
                    if name not in best or found.score > best[name].score:
                        best[name] = found
    ranked = [
        # What many unrelated conversations share belongs to the shop, not to a customer.
        msgspec.structs.replace(
            found,
            score=round(found.score / len(set(holders[name].values())) ** 0.5, 3),
            cases=tuple(holders[name]),
        )
        for name, found in best.items()
    ]
    return sorted(ranked, key=lambda found: (-found.score, found.word))[:limit]


def _leaves(splitter: Splitter, case: Case) -> list[Leaf]:
    answer = case.recorded.answer if case.recorded else None
    rest = msgspec.to_builtins(
        [
            answer,
            None if case.category == case.site else case.category,
            case.note,
            list(case.signals.values()),
            [c.spec for c in case.checks],
        ]
    )
    protocol = partial(is_protocol, case.request.dialect, body=case.request.body)
    return [
        *splitter.leaves(case.request.body, protocol),
        *splitter.leaves(rest, lambda path: path[-1:] == ("id",)),
    ]


def _candidates(splitter: Splitter, leaf: Leaf) -> Iterator[Leftover]:
    for piece in splitter.pieces(leaf):
        if (piece.field.kind in fields.NOT_PERSONAL and " " not in piece.text) or (
            piece.field.kind == KEY and piece.text.islower() and not digits_of(piece.text)
        ):
            continue
        text = Text(piece.text)
        for token in _TOKEN.finditer(piece.text):
            start, end = token.span()
            if 2 < end - start < 80 and (verdict := _judge(text, start, end)):
                context = " ".join(piece.text[max(start - 30, 0) : end + 30].split())
                yield Leftover(token[0], *verdict, context, ())


def _judge(text: Text, start: int, end: int) -> tuple[float, str] | None:
    word = text.folded[start:end]
    if not word.isalpha():
        if "@" in word:
            return 1.0, "an e-mail address"
        if len(digits := digits_of(word)) > 2:
            if text.is_public(start, end):
                return None
            return min(0.1 * len(digits), 0.8), "a number or code"
        if any(sort_of(part) is Sort.NAME for part in RUN.findall(word)):
            return 0.6, "holds a name"
        return None
    sort = sort_of(word)
    parts = ATOM.findall(text.raw, start, end)
    if sort is Sort.FUNCTION or (len(parts) > 1 and all(is_ordinary(fold(p)) for p in parts)):
        return None
    proper = text.raw[start:end].istitle()
    if is_place(word):
        return 0.2, "a place"
    if sort is Sort.NAME:
        return (0.9 if is_familiar(word) else 0.7), "a known name"
    if sort is Sort.UNKNOWN:
        return (0.65 if proper else 0.2 if len(word) < 5 else 0.4), "not in the dictionary"
    if proper and not text.opens_sentence(start):
        return (0.6, "may be a name") if sort is Sort.EITHER else (0.1, "capitalized")
    return None if is_ordinary(word) else (0.35, "may be a name")
