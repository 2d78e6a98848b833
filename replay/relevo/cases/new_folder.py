"""A suite's new/ folder, which holds the text that nobody has accepted yet."""

from pathlib import Path

from relevo.cases.formats import NEW
from relevo.formats import write_atomic


def hide_new_from_git(suite: Path) -> None:
    """Make sure that git ignores new/. Call this before writing anything there."""
    if not (ignore := suite / NEW / ".gitignore").exists():
        write_atomic(ignore, "*\n")
