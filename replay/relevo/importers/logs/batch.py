"""Batch files of OpenAI, Anthropic, Gemini and Bedrock, and lines of `request` and `response`."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from relevo.importers.calls import Json, LeftOut, LoggedCall, Origin, Reason, first, timestamp
from relevo.importers.entries import Entry

_REQUESTS = frozenset({"body", "params", "request", "modelInput"})
_RESULTS = frozenset({"response", "result", "error", "modelOutput"})
_IDS = ("custom_id", "key", "recordId")


def matches(entry: Json) -> bool:
    return bool(_REQUESTS & entry.keys() and _RESULTS & entry.keys())


def is_half(entry: Any) -> bool:
    """Tell whether an entry is only a batch's request, or only its result."""
    if not isinstance(entry, dict) or not first(entry, *_IDS):
        return False
    return bool(_REQUESTS & entry.keys()) != bool(_RESULTS & entry.keys())


def read(entry: Json) -> Iterator[LoggedCall]:
    match entry:
        case {"response": {"body": dict(response), "status_code": int(status)}}:
            pass
        case (
            {"result": {"message": dict(response)}}
            | {"response": dict(response)}
            | {"modelOutput": dict(response)}
        ) if not response.get("error"):
            status = 200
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
        outputs=[response],
        status=status,
        is_body=True,
        # Vertex AI's lines have a time of processing in place of an id.
        is_batch=bool(entry.keys() & {*_IDS, "processed_time", "modelInput"}),
        origin=Origin(
            start=timestamp(start or entry.get("processed_time")),
            provider="bedrock" if "modelInput" in entry else None,
        ),
    )


def _is_pair(halves: list[tuple[Path, Entry]]) -> bool:
    return sorted(bool(_REQUESTS & entry.value.keys()) for _, entry in halves) == [False, True]


class Halves:
    """Pairs the requests of batches with their results.

    An id is unique only within its batch, and a result does not name its input file. So an id
    is paired within one file, or else only if the other files have one request and one result.
    """

    def __init__(self) -> None:
        self._by_id: defaultdict[str, list[tuple[Path, Entry]]] = defaultdict(list)
        self.unpaired = 0
        self.ambiguous: list[tuple[Path, Entry]] = []

    def add(self, path: Path, entry: Entry) -> None:
        self._by_id[str(first(entry.value, *_IDS))].append((path, entry))

    def pairs(self) -> Iterator[tuple[Path, Entry]]:
        """Yield each request joined to its result, under the request's place."""
        for halves in self._by_id.values():
            by_file = defaultdict(list)
            for path, entry in halves:
                by_file[path].append((path, entry))
            groups = [group for group in by_file.values() if _is_pair(group)]
            groups.append([half for g in by_file.values() if not _is_pair(g) for half in g])
            for group in groups:
                requests = [half for half in group if _REQUESTS & half[1].value.keys()]
                results = [entry for _, entry in group if _RESULTS & entry.value.keys()]
                if len(requests) == len(results) == 1:
                    path, entry = requests[0]
                    yield path, entry._replace(value=entry.value | results[0].value)
                elif requests and results:
                    self.ambiguous += requests
                else:
                    self.unpaired += len(group)
