"""Short answers that only the question before them makes personal: a PIN, a date, a password."""

import re
from collections.abc import Iterator
from itertools import pairwise

from relevo.anonymize.dates import DATE
from relevo.anonymize.lexicon import is_misspelt, is_ordinary
from relevo.anonymize.spans import Span
from relevo.anonymize.text import Text
from relevo.letters import any_of, fold

_LONGEST_ANSWER = 120
_END_OF_QUESTION = 200
_ASKS = re.compile(r"\?|\b(?:please|provide|confirm|enter|need|por favor|indi\w+|confirm\w+)\b")
_NUMBER = r"(?<![\w.,/-])\d{%s}(?![\w/-]|[.,]\d)"
# A word alone, perhaps after the speaker's name.
_WORD = r"(?:(?<=: )|^)[^\s:]{4,40}$"

_QUESTIONS = tuple(
    (kind, re.compile(rf"\b{any_of(asked)}\b"), re.compile(answer))
    for kind, asked, answer in (
        ("birth_date", "dob birth(?:~?date|day)? born nacimiento nacio naciste", DATE.pattern),
        ("secret", "pin cvv cvc (?:security|verification)~code", _NUMBER % "3,8"),
        ("card", "last~(?:4|four) ultim[oa]s~(?:4|cuatro)", _NUMBER % "4"),
        ("address", "zip post(?:al)?~?code codigo~postal", _NUMBER % "4,6"),
        (
            "order_id",
            """(?:order|account|customer|booking|member|ticket)~(?:number|id)
            numero~de~(?:pedido|cuenta|cliente|reserva|socio)""",
            _NUMBER % "3,20",
        ),
        ("secret", r"(?:your|su|tu)~(?:password|contrasena)(?=\?) security~question", _WORD),
        ("username", "user~?name nombre~de~usuario", _WORD),
    )
)


def find(text: Text) -> Iterator[Span]:
    """In a transcript, where each turn is a line."""
    for question, answer in pairwise(re.finditer(r"[^\r\n]+", text.raw)):
        for span in in_answer(question[0], answer[0]):
            yield Span(answer.start() + span.start, answer.start() + span.end, span.kind)


def in_answer(question: str, answer: str) -> Iterator[Span]:
    if len(answer) > _LONGEST_ANSWER:
        return
    question = fold(question[-_END_OF_QUESTION:])
    if not _ASKS.search(question):
        return
    text = Text(answer)
    for kind, asked, pattern in _QUESTIONS:
        for match in pattern.finditer(text.folded) if asked.search(question) else ():
            if kind == "birth_date" or _could_be_one(text, match):
                yield Span(*match.span(), kind)


def _could_be_one(text: Text, match: re.Match[str]) -> bool:
    if match[0].isdigit():
        return not text.is_public(*match.span())
    # People also answer "sure", "why?" or "forgotten", so an everyday word is not taken.
    word = match[0].strip(".!?,")
    return any(map(str.isalnum, word)) and not is_ordinary(word) and not is_misspelt(word)
