"""Recognizes each log format's entries, and finds them at any depth of a JSON value."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from functools import lru_cache
from typing import Any

from msgspec import Struct

from relevo.importers.calls import HttpCall, Json, LoggedCall, Note, embedded, fields_of
from relevo.importers.logs import (
    batch,
    bedrock,
    chat,
    flows,
    har,
    langfuse,
    langsmith,
    litellm,
    spans,
)


class LogFormat(Struct, frozen=True, eq=False):
    name: str
    matches: Callable[[Set[str]], bool]
    """Recognizes an entry by the names of its fields, as `fields_of` spells them."""
    read: Callable[[Json], Iterator[HttpCall | LoggedCall | Note]]


LANGFUSE = LogFormat("Langfuse", langfuse.matches, langfuse.read)
LANGSMITH = LogFormat("LangSmith", langsmith.matches, langsmith.read)
BEDROCK = LogFormat("Bedrock", bedrock.matches, bedrock.read)
SPANS = LogFormat("OpenTelemetry", spans.matches, spans.read)
BATCH = LogFormat("batch JSONL", batch.matches, batch.read)
CHAT = LogFormat("chat JSONL", chat.matches, chat.read)
FORMATS = (
    LogFormat("HAR", har.matches, har.read),
    LogFormat("mitmproxy flows", flows.matches, flows.read),
    LogFormat("LiteLLM", litellm.matches, litellm.read),
    LANGSMITH,
    LANGFUSE,
    BEDROCK,
    SPANS,
    BATCH,
    CHAT,
)
_CHILDREN = re.compile(".*(children|spans|runs|observations)", re.IGNORECASE)


@lru_cache(maxsize=256)
def _format_with(keys: tuple[str, ...]) -> tuple[LogFormat | None, list[str]]:
    """Return the format of an entry with these keys, and the keys that may hold its children."""
    names = fields_of(dict.fromkeys(keys, True)).keys()
    children = list(filter(_CHILDREN.fullmatch, keys))
    return next((each for each in FORMATS if each.matches(names)), None), children


def formatted_entries(value: Any) -> list[tuple[LogFormat, Json]]:
    """List the log entries in a value, at any depth. Children come before their parent."""
    found: list[tuple[LogFormat, Json]] = []
    _collect([value], found, is_inside=False)
    if len(found) < 2:
        return found
    # A trace may list an observation twice, once without its input and output.
    merged: dict[Any, tuple[LogFormat, Json]] = {}
    for number, (log_format, entry) in enumerate(found):
        key = str(entry["id"]) if log_format in (LANGFUSE, LANGSMITH) and "id" in entry else number
        if key in merged:
            entry = merged[key][1] | {name: item for name, item in entry.items() if item}
        merged[key] = log_format, entry
    return list(merged.values())


def _collect(
    values: Iterable[Any], found: list[tuple[LogFormat, Json]], is_inside: bool = True
) -> None:
    """Append the entries that are in the values to `found`."""
    for value in values:
        if isinstance(value, list):
            _collect(value, found)
        if not isinstance(value, dict):
            continue
        log_format, children = _format_with(tuple(value))
        if log_format is None:
            start = len(found)
            for key, item in value.items():
                if isinstance(item, list):
                    _collect(item, found)
                # CloudWatch holds each record as the text of a `message`.
                elif isinstance(item, dict) or key.endswith("message"):
                    _collect([embedded(item)], found)
            trace = value["trace"] if isinstance(value.get("trace"), dict) else value
            if session := trace.get("sessionId"):
                found[start:] = [(f, {"sessionId": session} | entry) for f, entry in found[start:]]
        # Fields named `request` or `messages` are common, so they count only at the top level.
        elif not (is_inside and log_format in (BATCH, CHAT)) and (
            log_format is not CHAT or isinstance(value.get("messages"), list)
        ):
            if children:
                _collect([value[key] for key in children], found)
            found.append((log_format, value))


def is_log_entry(value: Json, certain: bool = False) -> bool:
    """Tell whether a value holds a log entry.

    With `certain`, count only the formats that a row of a table of cases cannot resemble.
    """
    formats = {log_format for log_format, _ in formatted_entries(value)}
    if certain:
        is_span = SPANS in formats and not fields_of(value).keys().isdisjoint(("spanid", "genai"))
        return is_span or bool(formats & {LANGFUSE, BEDROCK})
    return bool(formats) or batch.is_half(value)


def is_trace_header(row: Sequence[str]) -> bool:
    """Tell whether a table's row is the header of spans or of LangSmith's runs."""
    return _format_with(tuple(row))[0] in (SPANS, LANGSMITH)
