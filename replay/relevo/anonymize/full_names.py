"""Decides whether the words of a name, found apart in a text, belong to one person.

They do when they stand side by side in either order, or are values of one record: a JSON object, a
form, an XML element or a table's row. They do not in "Ana Gil and Eva Ruiz".
"""

import re
from collections.abc import Sequence

from msgspec import Struct

from relevo.anonymize import fields
from relevo.anonymize.lexicon import PARTICLES, TITLES, is_familiar, is_given_name, is_ordinary
from relevo.anonymize.spans import Span
from relevo.anonymize.text import Text
from relevo.letters import RUN, fold

_NEIGHBOURS = 4
"""How many matches on each side of one may be in its record."""

_JOINING = re.compile(r"[ \n\t_.,+/'’-]{0,3}")
_MIDDLE = re.compile(r"(?:[ \n_.+-]{1,2}[^\W\d_]{1,20}){1,3}[ \n_.,+-]{1,2}")
_LABEL = re.compile(
    r"(?P<label>[^\W\d][\w -]{0,30}?)[\"'*\] ]{0,3}(?:[:=>|]|=>| is| es)[\s\"'*\[(|]{0,6}"
    r"(?:<!\[CDATA\[|\w{1,9}\. )?\Z"
)
_STARTS_A_VALUE = re.compile(r"(?:\A|[\"'>|,;:=\t\n\0(\[]) ?\Z")
_ENDS_A_VALUE = re.compile(r" ?(?:\Z|[\"'<|,;&\t\n\0)\]}])")
_NEXT_RECORD = re.compile(r"[}\])]\s?,?\s?\w*[{\[(]|</(\w+)>\s?<\1[ >]|\n(?:\n|- |---)")
_NEXT_ROW = re.compile(r"[}\])]\s?,?\s?\w*[{\[(]|</tr>|\n")
_WORD_BEFORE = re.compile(r"([^\W\d_]+) \Z")
_WORD_AFTER = re.compile(r" ([^\W\d_]+)")
_SAYS_NOTHING = ("content", "text", "value", "answer")
"""Keys under which each message of a chat, or each answer on a form, is stored."""


class _Run(Struct):
    """Words of the name that stand side by side."""

    start: int
    end: int
    words: set[int]
    last: int


def required_words(name: str) -> list[str]:
    """List the words that a mention must have. It may leave out titles and middle names."""
    words = [w for w in RUN.findall(name) if len(w) > 1 and fold(w) not in TITLES]
    return [
        word
        for at, word in enumerate(words)
        if at in (0, len(words) - 1) or "," in name or not _is_middle_name(word)
    ]


def has_full_name(text: Text, matches: Sequence[Sequence[Span]]) -> bool:
    """Tell whether the text has the whole name, given the matches of each of its words."""
    if not all(matches):
        return False
    initial = text.folded[matches[0][0].start]
    for span in matches[-1]:
        # A login such as `aruiz` is anyone's, unless the given name is in the text too.
        if len(matches) == 2 and span.kind == "username" and text.folded[span.start] == initial:
            return True
    runs = _runs(text, matches)
    for at, run in enumerate(runs):
        words = set(run.words)
        for later in runs[at + 1 : at + 1 + _NEIGHBOURS]:
            if not later.words <= words and _in_one_record(text.raw, run, later):
                words |= later.words
        if len(words) == len(matches):
            return True
    return False


def _runs(text: Text, matches: Sequence[Sequence[Span]]) -> list[_Run]:
    runs: list[_Run] = []
    for span, word in sorted((span, at) for at, spans in enumerate(matches) for span in spans):
        if runs and _continues(text.raw, runs[-1], span, word):
            runs[-1] = _Run(runs[-1].start, span.end, runs[-1].words | {word}, word)
        else:
            runs.append(_Run(span.start, span.end, {word}, word))
    return runs


def _continues(raw: str, run: _Run, span: Span, word: int) -> bool:
    gap = raw[run.end : span.start]
    is_joined = bool(_JOINING.fullmatch(gap))
    between = RUN.findall(gap) if _MIDDLE.fullmatch(gap) else None
    if "\n" in gap and raw[run.start - 1 : run.start] in (",", ";", "\t"):
        return False  # This is the end of a table's row.
    if word >= run.last:
        return is_joined or bool(between and "," not in gap and all(map(_is_middle_name, between)))
    # The surname comes first. That is not so in "Eva Ruiz, Ana Gil".
    before = _WORD_BEFORE.search(raw[max(run.start - 30, 0) : run.start])
    after = _WORD_AFTER.match(raw, span.end)
    if before and after and _is_name(before[1]) and _is_name(after[1]):
        return False
    if between:
        return "," in gap and len(between) == 1 and _is_name(between[0])
    return is_joined and ". " not in gap


def _is_middle_name(word: str) -> bool:
    folded = fold(word)
    if len(word) == 1:
        return word.isupper()
    is_name = is_given_name(folded) and (word[0].isupper() or not is_ordinary(folded))
    return folded in PARTICLES or (is_name and is_familiar(folded))


def _is_name(word: str) -> bool:
    return word[0].isupper() and is_familiar(fold(word))


def _in_one_record(raw: str, one: _Run, other: _Run) -> bool:
    between = raw[one.end : other.start]
    first, second = _label_of(raw, one), _label_of(raw, other)
    if first is None or second is None or "\0" in between:
        return False
    if first == second and first in _SAYS_NOTHING:
        return True
    if first == second or not (first and second):
        return fields.kind_of_key(first) != "person" and not _NEXT_ROW.search(between)
    labels = [re.compile(rf"(?<![\w/]){re.escape(label)}\b") for label in (first, second)]
    repeats = labels[0].search(between) or len(labels[1].findall(between)) > 1
    if not repeats and not _NEXT_RECORD.search(between):
        return True
    # Among records that all have both labels, the third of one goes with the third of the other.
    counts = [
        len(label.findall(raw, 0, run.start))
        for label, run in zip(labels, (one, other), strict=True)
    ]
    return counts[0] == counts[1]


def _label_of(raw: str, run: _Run) -> str | None:
    """Return the key of a value, "" for a table's cell, and None for a part of some other text."""
    before = raw[max(run.start - 60, 0) : run.start]
    is_whole = bool(_ENDS_A_VALUE.match(raw, run.end))
    if (found := _LABEL.search(before)) and not re.search(r"\| ?[^|\n]*\| ?\Z", before):
        label = " ".join(found["label"].split(" ")[-2:])
        return label if is_whole or fields.kind_of_key(label) == "person" else None
    return "" if is_whole and _STARTS_A_VALUE.search(before) else None
