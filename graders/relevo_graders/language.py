"""Which language an answer is in, by CLD2, which says so when a text is too short to tell."""

import re

import pycld2

from relevo_graders.base import Grader, unless
from relevo_graders.types import Answer, CheckError, Outcome, Task

_CODE = re.compile(r"```.*?```", re.DOTALL)
_CHARACTERS_READ = 4000
_SHORT = 200
_KNOWN = frozenset(code for _, code in pycld2.LANGUAGES)
# A short line of Spanish is at times taken for one of its neighbours.
_READ_AS = {"gl": "es", "ia": "es", "ie": "es", "sco": "en", "iw": "he"}


def language_of(text: str, likely: str | None = None) -> str | None:
    """An ISO 639-1 code, or None where it is unclear.

    One name can turn a line of Spanish into Portuguese, so a short text leans towards `likely`.
    """
    prose = _CODE.sub(" ", text[:_CHARACTERS_READ])
    # CLD2 rejects control characters.
    printable = "".join(character if character.isprintable() else " " for character in prose)
    hint = {"hintLanguage": likely} if likely in _KNOWN and len(printable) < _SHORT else {}
    reliable, _, ((_, code, share, _), *_) = pycld2.detect(printable, isPlainText=True, **hint)
    return str(code).split("-")[0] if reliable and share >= 70 and code != "un" else None


def differ(one: str, other: str) -> bool:
    return _READ_AS.get(one, one) != _READ_AS.get(other, other)


class Language(Grader, frozen=True):
    language: str

    def __post_init__(self) -> None:
        if self._code not in _KNOWN and self._code not in _READ_AS.values():
            raise CheckError("give a two-letter language code, such as es or en")

    @property
    def _code(self) -> str:
        return re.split("[-_]", self.language.lower())[0]

    def check(self, task: Task, answer: Answer) -> Outcome:
        if not answer.text.strip():
            return Outcome(False, "has no text")
        found = language_of(answer.text, self._code)
        if found is None:
            return Outcome(None, "is too short or mixed to tell its language")
        return unless(f"is in {found}, not {self._code}" if differ(found, self._code) else None)
