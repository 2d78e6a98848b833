"""Learns how each tool's arguments are usually written, and finds calls that depart from that.

A schema seldom says that a date must be `2027-03-02`, or a state `open` and not `Open`, although
the tool may accept nothing else.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

import msgspec
from msgspec.structs import replace

from relevo_graders.form import tool_fault
from relevo_graders.output_format import OutputFormat
from relevo_graders.types import Answer, Call, Task


class ArgumentFormats:
    """The output format of each tool's arguments, read as JSON answers."""

    def __init__(self, calls: Iterable[Call], unused_fields: Collection[str] = ()) -> None:
        by_tool: defaultdict[str, list[str]] = defaultdict(list)
        for call in calls:
            by_tool[call.name].append(_as_json(call))
        self._usual = {tool: OutputFormat(texts, unused_fields) for tool, texts in by_tool.items()}

    def change_in(self, calls: Iterable[Call], task: Task) -> str:
        """Describe how one of the calls departs from its tool's schema or format, or return ""."""
        recorded = task.recorded.tool_calls if task.recorded else ()
        for call in calls:
            if call in recorded:
                continue
            if call.name in task.tools and (fault := tool_fault(task, Answer(tool_calls=(call,)))):
                return fault
            if call.name not in self._usual:
                continue
            own = next((Answer(_as_json(c)) for c in recorded if c.name == call.name), None)
            # The schema decides which values are allowed, and which of its own keys are needed.
            listed = set(_property_names(task.tools.get(call.name)))
            if change := self._usual[call.name].change_in(
                _as_json(call), replace(task, recorded=own), optional_keys=listed, new_labels=True
            ):
                return f"in a call of `{call.name}`, {change}"
        return ""


def _property_names(schema: object) -> Iterator[str]:
    """Yield the keys that a JSON Schema lists, at any depth."""
    if isinstance(schema, dict):
        if isinstance(properties := schema.get("properties"), dict):
            yield from properties
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else ():
        yield from _property_names(part)


def _as_json(call: Call) -> str:
    return msgspec.json.encode(call.arguments).decode()
