"""Reads and edits JSON bodies by path, always leaving the original as it was."""

import operator
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from relevo_proxy.dialects.bodies import Json

Path = tuple[str | int, ...]

_EFFORT_NAMES = r"(output_config\.|reasoning[._])?effort$|thinking|reasoning(\.enabled)?$"
_ALIASES = {
    "max_completion_tokens": "max_tokens",
    "max_output_tokens": "max_tokens",
    "stop_sequences": "stop",
    "topp": "top_p",
    "topk": "top_k",
}


@lru_cache(maxsize=256)
def neutral_name(name: str) -> str:
    """Return the name that dialects share, such as `max_tokens` for `maxOutputTokens`.

    Anything from `=` on is ignored, so a string from `lessons` like `effort=none` gives `effort`.
    """
    name = re.sub(r"(?<=[a-z])[A-Z]", r"_\g<0>", name.partition("=")[0]).lower()
    name = name.removeprefix("generation_config.")
    if re.match(_EFFORT_NAMES, name):
        return "effort"
    return _ALIASES.get(name, name)


class BodyEditor:
    """Edits a request body by dotted names, such as `reasoning.effort`, and lists the changes.

    Edits copy what they touch, so the original body is never changed.
    """

    __slots__ = ("body", "changes")

    def __init__(self, body: Json) -> None:
        self.body = dict(body)
        self.changes: dict[str, None] = {}

    def note(self, change: str) -> None:
        """Add a sentence to the changes that the report lists, unless it is already there."""
        self.changes[change] = None

    def get(self, name: str) -> Any:
        return value_at(self.body, name.split(".")) if "." in name else self.body.get(name)

    def number(self, name: str) -> float:
        """Return a field's number, or 0 if it is absent or holds anything else."""
        value = self.get(name)
        return value if isinstance(value, (int, float)) else 0

    def set(self, name: str, value: object) -> None:
        """Set a field, or remove it if `value` is None."""
        if value is None:
            self.drop(name)
            return
        holder = self.body
        while "." in name:
            key, _, name = name.partition(".")
            child = holder.get(key)
            holder[key] = holder = dict(child) if isinstance(child, dict) else {}
        holder[name] = value

    def drop(self, name: str, why: str | None = None) -> None:
        """Remove a field, and report that if `why` is given.

        A name reaches inside lists: `messages.name` is the `name` of every message.
        """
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
    """Return what is at a path of keys and positions, or None if nothing is."""
    try:
        for step in path:
            if value is None:
                break  # This is common, and an exception takes far longer.
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def replaced(value: Any, path: Path, new: object) -> Any:
    """Return a copy with `new` at a path that exists."""
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = replaced(value[path[0]], path[1:], new)
    return copy


def without(value: Any, keys: Sequence[str]) -> Any:
    """Return a copy that lacks a nested field, or the value itself when it has none."""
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
    """Return the keyword arguments as a dict, without those that are None."""
    return {key: value for key, value in fields.items() if value is not None}
