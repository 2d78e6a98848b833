"""A suite in other tools' formats."""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType

from relevo.exporters import inspect_ai, jsonl, promptfoo
from relevo.exporters.chat import Export, Exported

EXPORTERS: Mapping[str, Callable[[Sequence[Exported]], Export]] = MappingProxyType(
    {"jsonl": jsonl.write, "promptfoo": promptfoo.write, "inspect": inspect_ai.write}
)
