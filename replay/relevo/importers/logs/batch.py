"""Batch files of OpenAI, Anthropic, Gemini and Bedrock, and lines of `request` and `response`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from relevo.importers.calls import (
    Json,
    LeftOut,
    LoggedCall,
    Origin,
    Reason,
    embedded,
    first,
    plain,
    timestamp,
)
from relevo.importers.entries import Entry
from relevo.importers.logs.summary import LogSummary

_REQUESTS = frozenset({"body", "params", "request", "modelInput"})
_RESULTS = frozenset({"response", "result", "error", "modelOutput"})
_IDS = ("custom_id", "key", "recordId")


def matches(names: Set[str]) -> bool:
    return all(not names.isdisjoint(map(plain, half)) for half in (_REQUESTS, _RESULTS))


def is_half(entry: Any) -> bool:
    """Tell whether an entry is only a batch's request, or only its result."""
    if not isinstance(entry, dict) or entry.keys().isdisjoint(_IDS) or not first(entry, *_IDS):
        return False
    is_call = "messages" in entry or "run_type" in entry or "call_type" in entry
    return not is_call and _REQUESTS.isdisjoint(entry) != _RESULTS.isdisjoint(entry)


def read(entry: Json) -> Iterator[LoggedCall]:
    logged = entry.get("response")
    match entry | {"response": embedded(logged)}:
        case {"response": {"body": dict(response), "status_code": int(status)}}:
            pass
        case (
            {"result": {"message": dict(response)}}
            | {"response": dict(response)}
            | {"modelOutput": dict(response)}
        ) if not response.get("error"):
            status = 200
        case {"response": str() | list()} if not entry.get("error"):
            response, status = {}, 200  # An app's own log may hold only the answer's text.
        case _:
            raise LeftOut(Reason.FAILED)
    request = first(entry, "modelInput", "body", "params", "request")
    if not request.keys() & {"messages", "input", "contents"}:
        raise LeftOut(Reason.OTHER_API)
    if response.get("object") == "list":
        raise LeftOut(Reason.NOT_A_CALL)  # These are embeddings.
    start = response.get("created") or response.get("created_at") or entry.get("timestamp")
    yield LoggedCall(
        inputs=[request],
        outputs=[response or logged],
        status=status,
        is_body=True,
        # A batch's line has an id or, from Vertex AI, a `processed_time`.
        is_batch=bool(entry.keys() & {*_IDS, "processed_time", "modelInput"}),
        origin=Origin(
            start=timestamp(start or entry.get("processed_time")),
            provider="bedrock" if "modelInput" in entry else None,
        ),
    )


def with_halves_joined(
    files: Iterable[tuple[Path, Iterable[Entry]]], summary: LogSummary
) -> Iterator[tuple[Path, Entry]]:
    """Yield the files' entries, and after them each batch request joined to its result.

    An id is unique only within its batch, and a result does not name its input file. So a request
    and a result are paired if they are in one file, or else if no other request or result has their
    id.
    """
    halves: defaultdict[str, dict[Path, list[Entry]]] = defaultdict(dict)
    for path, entries in files:
        for entry in entries:
            if is_half(entry.value):
                halves[str(first(entry.value, *_IDS))].setdefault(path, []).append(entry)
            else:
                yield path, entry
    for by_file in halves.values():
        groups: defaultdict[Path | None, list[tuple[Path, Entry]]] = defaultdict(list)
        for path, listed in by_file.items():
            is_pair = sorted(_REQUESTS.isdisjoint(half.value) for half in listed) == [False, True]
            groups[path if is_pair else None] += [(path, half) for half in listed]
        for group in groups.values():
            requests = [half for half in group if _RESULTS.isdisjoint(half[1].value)]
            results = [entry for _, entry in group if _REQUESTS.isdisjoint(entry.value)]
            if len(requests) == len(results) == 1:
                path, entry = requests[0]
                yield (
                    path,
                    replace(
                        entry,
                        value=entry.value | results[0].value,
                        size=entry.size + results[0].size,
                    ),
                )
            elif requests and results:
                summary.faults += (
                    f"{path}: {entry.where} has an id that more than one request or result uses. "
                    "Import each batch's input and result files in a command of their own."
                    for path, entry in requests
                )
            else:
                summary.left_out[Reason.HALF_A_BATCH] += len(group)
