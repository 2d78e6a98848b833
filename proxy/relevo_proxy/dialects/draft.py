"""A request body being edited, with the list of what was changed."""

import operator
from collections.abc import Sequence
from typing import Any

from relevo_proxy.dialects.bodies import Json

Path = tuple[str | int, ...]


class BodyEditor:
    """Names are dotted, as in `reasoning.effort`. Edits copy what they touch, so the body that
    a draft starts from is never changed."""

    __slots__ = ("body", "changes")

    def __init__(self, body: Json) -> None:
        self.body = dict(body)
        self.changes: dict[str, None] = {}

    def note(self, change: str) -> None:
        self.changes[change] = None

    def get(self, name: str) -> Any:
        return value_at(self.body, name.split(".")) if "." in name else self.body.get(name)

    def number(self, name: str) -> float:
        """0 when the field is absent or holds anything else."""
        value = self.get(name)
        return value if isinstance(value, int | float) else 0

    def set(self, name: str, value: object) -> None:
        """None removes the field."""
        if value is None:
            self.drop(name)
            return
        *parents, last = name.split(".")
        holder = self.body
        for key in parents:
            child = holder.get(key)
            holder[key] = holder = dict(child) if isinstance(child, dict) else {}
        holder[last] = value

    def drop(self, name: str, why: str | None = None) -> None:
        """A name reaches through lists: `messages.name` is the `name` of every message."""
        if name.partition(".")[0] not in self.body:
            return
        keys = name.split(".")
        was_null = self.body[keys[0]] is None
        body = without(self.body, keys)
        if body is not self.body:
            self.body = body
            if why and not was_null:
                self.note(f"{name} dropped: {why}")


def value_at(value: Any, path: Sequence[str | int]) -> Any:
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def replaced(value: Any, path: Path, new: object) -> Any:
    """A copy with `new` at a path that exists."""
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = replaced(value[path[0]], path[1:], new)
    return copy


def without(value: Any, keys: Sequence[str]) -> Any:
    """A copy that lacks a nested field, or the value itself when it has none."""
    if isinstance(value, list):
        items = [without(item, keys) for item in value]
        return value if all(map(operator.is_, items, value)) else items
    if not isinstance(value, dict) or keys[0] not in value:
        return value
    if len(keys) > 1:
        child = without(value[keys[0]], keys[1:])
        if child is value[keys[0]]:
            return value
        if child:
            return {**value, keys[0]: child}
    return {key: child for key, child in value.items() if key != keys[0]}


def present(**fields: object) -> Json:
    """The fields that have a value."""
    return {key: value for key, value in fields.items() if value is not None}
