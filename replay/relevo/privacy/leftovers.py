"""Lists the words left in some cases that are most likely to be personal, for a person to check.

Reading each such word once is far quicker than reading the cases.
"""

from collections.abc import Sequence
from functools import partial

import msgspec
from msgspec import Struct

from relevo.anonymize import Document, JsonPath, Suspect, suspects
from relevo.cases.model import Case
from relevo.letters import fold
from relevo_proxy.dialects import is_protocol


class Leftover(Struct, frozen=True):
    word: str
    score: float
    """From 0 to 1: a rank, not a probability."""
    reason: str
    context: str
    """The words around its first occurrence, on one line."""
    cases: tuple[str, ...]


def leftovers(cases: Sequence[Case], limit: int = 200) -> list[Leftover]:
    """List the words, the most likely first."""
    best: dict[str, Suspect] = {}
    holders: dict[str, dict[str, str]] = {}
    for case, found in zip(cases, suspects(list(map(_document, cases))), strict=True):
        for suspect in found:
            name = fold(suspect.word)
            holders.setdefault(name, {})[case.id] = case.conversation
            if name not in best or suspect.score > best[name].score:
                best[name] = suspect
    ranked = []
    for name, one in best.items():
        # A word that many conversations share is probably the business's own, so it scores lower.
        score = round(one.score / len(set(holders[name].values())) ** 0.5, 3)
        ranked.append(Leftover(one.word, score, one.reason, one.context, tuple(holders[name])))
    return sorted(ranked, key=lambda found: (-found.score, found.word))[:limit]


def _document(case: Case) -> Document:
    rest = [
        case.recorded.answer if case.recorded else None,
        None if case.category == case.site else case.category,
        case.note,
        list(case.signals.values()),
        [check.spec for check in case.checks],
        # Accepting a turn also accepts the tool calls of its conversation's other turns.
        [(call.arguments, call.result) for call in (case.turn.calls if case.turn else ())],
    ]
    value = [case.request.body, msgspec.to_builtins(rest)]
    return Document(value, partial(_is_protocol, case), case.surrogates)


def _is_protocol(case: Case, path: JsonPath) -> bool:
    if len(path) > 1 and path[0] == 0:
        return is_protocol(case.request.dialect, path[1:], case.request.body)
    return path[-1:] == ("id",)
