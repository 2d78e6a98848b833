"""Lets the person's actions go ahead of slow work that runs in the background.

Python runs one thread at a time, so an action would otherwise wait for the slow work after each
look at a file.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


class Priority:
    def __init__(self) -> None:
        self._acting = threading.Lock()

    def urgent(self, action: Callable[..., T]) -> Callable[..., T]:
        """Wrap an action, so that background work pauses while it runs."""

        def run(*arguments: object) -> T:
            with self._acting:
                return action(*arguments)

        return run

    def in_background(self, items: Iterable[T]) -> list[T]:
        """Make a list whose loops wait, before each item, until no urgent action is running."""
        return _PausingList(items, self._acting)


class _PausingList(list[T]):
    def __init__(self, items: Iterable[T], acting: threading.Lock) -> None:
        super().__init__(items)
        self._acting = acting

    def __iter__(self) -> Iterator[T]:
        for item in super().__iter__():
            with self._acting:
                pass
            yield item
