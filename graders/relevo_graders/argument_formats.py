"""Learns how each tool's arguments are usually written, and finds calls that depart from that.

A schema seldom says that a date must be `2027-03-02`, or a state `open` and not `Open`, although
the tool may accept nothing else.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable

import msgspec
from msgspec.structs import replace

from relevo_graders.output_format import OutputFormat
from relevo_graders.types import Answer, Call, Task


class ArgumentFormats:
    """The output format of each tool's arguments, read as JSON answers."""

    def __init__(self, calls: Iterable[Call], unused_fields: Collection[str] = ()) -> None:
        by_tool: defaultdict[str, list[str]] = defaultdict(list)
        for call in calls:
            by_tool[call.name].append(_as_json(call))
        # The tool's schema says which arguments are required, and `valid_tools` checks that.
        self._usual = {
            tool: OutputFormat(texts, unused_fields, needs_keys=False)
            for tool, texts in by_tool.items()
        }

    def change_in(self, calls: Iterable[Call], task: Task) -> str:
        """Describe how one of the calls departs from its tool's format, or return ""."""
        recorded = task.recorded.tool_calls if task.recorded else ()
        for call in calls:
            if call.name not in self._usual or call in recorded:
                continue
            own = next((Answer(_as_json(c)) for c in recorded if c.name == call.name), None)
            as_answer = replace(task, recorded=own, output_schema=task.tools.get(call.name))
            if change := self._usual[call.name].change_in(_as_json(call), as_answer):
                return f"in a call of `{call.name}`, {change}"
        return ""


def _as_json(call: Call) -> str:
    return msgspec.json.encode(call.arguments).decode()
