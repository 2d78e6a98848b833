"""Compiles regular expressions on first use.

Compiling all of this package's patterns takes longer than importing NumPy, and a run uses few.
"""

import re
from typing import Any, cast


class _LazyPattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern = pattern
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        # Storing the method means that later calls go straight to the compiled pattern.
        found = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, found)
        return found


def lazy_pattern(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Return a stand-in for `re.compile(pattern, flags)` that has the same methods."""
    return cast(re.Pattern[str], _LazyPattern(pattern, flags))
