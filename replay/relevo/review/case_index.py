"""Answers questions about all the cases under review, without going through them each time."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property

from relevo.cases import category_spellings
from relevo.cases.model import Case
from relevo.review.views import OpenCase


class CaseIndex:
    """Keeps what it has worked out, so make a new one whenever a case changes."""

    def __init__(self, opened: Mapping[str, OpenCase]) -> None:
        self._open = opened
        self._spellings: dict[tuple[str, str], dict[str, str]] = {}

    def spellings(self, suite: str, without: str = "") -> dict[str, str]:
        """Say how a suite spells each category, leaving out the case with the id `without`."""
        if (suite, without) not in self._spellings:
            prefix = f"{suite}/"
            ids = sorted(each for each in self._open if each.startswith(prefix) and each != without)
            cases = [self._open[each].case for each in ids]
            self._spellings[suite, without] = category_spellings(cases)
        return self._spellings[suite, without]

    def cases_quoting(self, case: Case) -> list[OpenCase]:
        """Find the cases that repeat this one's text: its copies, and its later turns."""

        def quotes(other: Case) -> bool:
            if other.conversation == case.conversation and other.recorded and case.recorded:
                return other.recorded.at >= case.recorded.at
            return other.source_id == case.source_id

        if not case.source_id:
            return []
        near = dict.fromkeys(self._groups[case.conversation] + self._groups[case.source_id])
        return [opened for opened in near if opened.case.id != case.id and quotes(opened.case)]

    @cached_property
    def _groups(self) -> defaultdict[str, list[OpenCase]]:
        """List each harvested case under its conversation, and under its source's id."""
        groups = defaultdict(list)
        for opened in self._open.values():
            if opened.case.source_id:
                groups[opened.case.conversation].append(opened)
                groups[opened.case.source_id].append(opened)
        return groups
