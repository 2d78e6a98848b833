"""How alike two texts are: by shared words (ROUGE-L) or by meaning (embedding cosine)."""

import re
import unicodedata
from functools import cache
from typing import TYPE_CHECKING, ClassVar

from relevo_graders.base import Grader, Services, Share
from relevo_graders.types import Answer, Outcome, Role, Task

if TYPE_CHECKING:
    import regex


@cache
def _word() -> "regex.Pattern[str]":
    import regex

    # Scripts written without spaces are compared character by character.
    unspaced = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
    return regex.compile(rf"{unspaced}|[[\p{{L}}\p{{M}}\p{{N}}]--{unspaced}]+", regex.V1)


def _words(text: str) -> list[str]:
    text = unicodedata.normalize("NFKC", text).lower()
    # ASCII does not need the `regex` package, which is slower to load and to run.
    return re.findall("[a-z0-9]+", text) if text.isascii() else _word().findall(text)


def rouge_l(reference: str, text: str) -> float:
    """Compute ROUGE-L, without stemming (Lin, 2004).

    It is the F-measure of the longest common subsequence of words.
    """
    from rapidfuzz.distance import LCSseq

    one, other = _words(reference), _words(text)
    if not one or not other:
        return 0.0
    return 2 * LCSseq.similarity(one, other) / (len(one) + len(other))


def _scored(score: float, at_least: float) -> Outcome:
    passed = score >= at_least
    return Outcome(passed, "" if passed else f"scores {score:.2f}, under {at_least:g}", score)


class _Likeness(Grader, frozen=True, kw_only=True):
    reference: str | None = None
    """The text to compare with, or None to use the recorded answer."""

    @property
    def role(self) -> Role:
        return "agreement" if self.reference is None else "content"

    def _against(self, task: Task) -> str | None:
        return self.reference or (task.recorded and task.recorded.text.strip()) or None


class RougeL(_Likeness, frozen=True, kw_only=True, rename={"reference": "rouge_l"}):
    reference: str | None = None
    at_least: Share = 0.3

    def check(self, task: Task, answer: Answer) -> Outcome | None:
        reference = self._against(task)
        if reference is None:
            return None
        same = reference.strip() == answer.text.strip()
        return _scored(1.0 if same else rouge_l(reference, answer.text), self.at_least)


async def _mean_cosine(text: str, others: list[str], services: Services) -> float | None:
    if services.embedder is None:
        return None
    if not text.strip():
        return 0.0
    import asyncio  # It is slow to import, and reports and exports do without it.

    own, *rest = await asyncio.gather(*map(services.embedder.vector, (text, *others)))
    return min(1.0, sum(float(own @ vector) for vector in rest) / len(rest))


class Cosine(_Likeness, frozen=True, kw_only=True, rename={"reference": "cosine"}):
    needs: ClassVar[str] = "embedder"
    reference: str | None = None
    at_least: Share = 0.75

    async def grade(self, task: Task, answer: Answer, services: Services) -> Outcome | None:
        reference = self._against(task)
        score = await _mean_cosine(answer.text, [reference], services) if reference else None
        if score is not None:
            return _scored(score, self.at_least)
        return Outcome(None, "needs the embedding model") if self.reference else None


class Consistent(Grader, frozen=True):
    needs: ClassVar[str] = "embedder"
    consistent: Share = 0.75

    @property
    def role(self) -> Role:
        # A model that always gives the same wrong answer is consistent, so passing this check does
        # not show that the content is right.
        return "form"

    async def grade(self, task: Task, answer: Answer, services: Services) -> Outcome | None:
        if not task.peers:
            return Outcome(None, "needs --repeat 2 or more, or cases that rephrase this one")
        score = await _mean_cosine(answer.whole, [peer.whole for peer in task.peers], services)
        if score is None:
            return Outcome(None, "needs the embedding model")
        return _scored(score, self.consistent)
