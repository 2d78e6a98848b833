"""Reverses the review page's actions. What it needs for that is kept in memory only."""

from collections.abc import Callable, Mapping
from itertools import count
from pathlib import Path

from msgspec import Struct

from relevo.formats import write_atomic
from relevo.privacy.erasure_mark import erasure_mark
from relevo.project import Project
from relevo_proxy.errors import UserError

_MOST_STEPS = 200


class UndoOffer(Struct, frozen=True):
    id: int
    action: str
    """What was done, such as `Drop order-7`."""
    case: str
    """The case to show once it is undone."""


class UndoHistory:
    def __init__(self) -> None:
        self._steps: dict[int, tuple[UndoOffer, Callable[[], None]]] = {}
        self._ids = count(1)

    def add(self, action: str, case: str, reverse: Callable[[], None]) -> None:
        offer = UndoOffer(next(self._ids), action, case)
        self._steps[offer.id] = offer, reverse
        if len(self._steps) > _MOST_STEPS:
            del self._steps[min(self._steps)]

    def latest(self) -> UndoOffer | None:
        return self._steps[max(self._steps)][0] if self._steps else None

    def undo(self, step: int) -> None:
        """Reverse a step. One that is refused is given up, so that earlier ones can be reached."""
        if step not in self._steps:
            raise UserError("That was undone already.")
        _, reverse = self._steps.pop(step)
        reverse()


class FileChanges:
    """Writes and deletes files, and can put back what they held before."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._erasure_mark = erasure_mark(project)
        self._before: dict[Path, bytes | None] = {}
        self._after: dict[Path, bytes | None] = {}

    def apply(self, contents: Mapping[Path, bytes | None]) -> None:
        """Give each file its new content. None deletes it."""
        for path, content in contents.items():
            self._before.setdefault(path, _content_of(path))
            _put(path, content)
            self._after[path] = content

    def revert(self) -> None:
        """Restore every file, or raise UserError and restore none."""
        if erasure_mark(self._project) != self._erasure_mark:
            raise UserError(
                "A person was forgotten or a missed value was replaced since. Undoing this could "
                "bring that text back, so it was not undone."
            )
        for path, content in self._after.items():
            if _content_of(path) != content:
                raise UserError(f"{path} has changed since, so nothing was undone.")
        for path, content in reversed(self._before.items()):
            _put(path, content)


def _content_of(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def _put(path: Path, content: bytes | None) -> None:
    if content is None:
        path.unlink(missing_ok=True)
    else:
        write_atomic(path, content)
