"""Lists the leftover words of the new cases, and searches for them again only when it must."""

import sys
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from relevo.review.priority import Priority
from relevo.review.views import OpenCase

if TYPE_CHECKING:
    from relevo.anonymize import Leftover

_MOST_WORDS = 200


class LeftoverWords:
    def __init__(self, allowed: Sequence[str], priority: Priority) -> None:
        self._allowed = allowed
        self._priority = priority
        self._searching = threading.Lock()
        self._searched: dict[str, str] = {}
        """The version of each case that was last searched, by its id."""
        self._found: list[Leftover] = []

    def in_new(self, cases: Sequence[OpenCase]) -> "list[Leftover]":
        """List the likeliest words. The last search serves if cases were only accepted since."""
        from relevo.privacy.leftovers import leftovers

        new = [opened for opened in cases if not opened.case.accepted]
        versions = {opened.case.id: opened.version for opened in new}
        with self._searching:
            none_dropped = self._searched.keys() <= {opened.case.id for opened in cases}
            if not (none_dropped and versions.items() <= self._searched.items()):
                to_search = self._priority.in_background(opened.case for opened in new)
                # All words are kept, as the less likely ones move up when cases are accepted.
                self._found = leftovers(to_search, sys.maxsize, self._allowed)
                self._searched = versions
            found = self._found
        words = (
            replace(word, cases=tuple(each for each in word.cases if each in versions))
            for word in found
        )
        return [word for word in words if word.cases][:_MOST_WORDS]
