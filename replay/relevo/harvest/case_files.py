"""Turns an anonymized draft into a case: as a file's content, or only in memory."""

from collections.abc import Collection
from hashlib import blake2b
from typing import Any

import msgspec
from msgspec.structs import replace

from relevo.cases.formats import NEW, CaseFile, StoredTurn
from relevo.cases.loader import SuiteReader
from relevo.cases.model import Case
from relevo.cases.shared import escape
from relevo.cases.writing import dump
from relevo.harvest.categories import site_name
from relevo.harvest.drafts import Draft, source_of
from relevo.harvest.expectations import derive

# The signals that blame one step of a turn, and not the way in which it ended.
_OF_ONE_STEP = {"tool_error", "bad_tool_call", "retry"}


def expectations(
    draft: Draft,
    *,
    classifying: Collection[str],
    cosine: bool,
    unusual: Collection[tuple[str, str]] = (),
) -> list[Any]:
    """List the items of a harvested case's `expect`."""
    items = derive(draft, classifying=classifying, cosine=cosine, unusual=unusual)
    if draft.own_calls and draft.pick.signals.keys() <= _OF_ONE_STEP:
        # The agent may have recovered from the failed step, so the same final answer is no failure.
        return [item for item in items if item != "not_again"]
    return items


def case_file(
    draft: Draft, expect: list[Any], body: dict[str, Any], conversation_file: str | None
) -> CaseFile:
    """Make a case's file. `body` is the request as it is stored, with any references."""
    turn, recording = None, draft.recording
    if draft.turn:
        turn = StoredTurn(
            calls=() if conversation_file else draft.turn.calls,
            file=conversation_file,
            number=draft.turn_number,
            usage=draft.usage_by_step,
            later_calls=draft.later_calls,
        )
        # A turn's actions are read from its calls, by the suite's `tool_kinds`.
        recording = replace(recording, answer=replace(recording.answer, tool_calls=()))
    return CaseFile(
        category=draft.category,
        conversation=draft.pick.conversation,
        expected=draft.expected,
        expect=expect,
        request=replace(draft.wire, body=body),
        turn=turn,
        recorded=recording,
        source=source_of(draft),
        surrogates=draft.surrogates,
    )


def case_in_memory(reader: SuiteReader, draft: Draft, expect: list[Any]) -> Case:
    """Make a case of the reader's suite without writing a file. Raises UserError if too large."""
    stored = case_file(draft, expect, escape(draft.wire.body), None)
    text = dump(msgspec.json.decode(msgspec.json.encode(stored)))
    return reader.case(reader.folder / NEW / f"{case_name(draft)}.yaml", text.encode())


def case_name(draft: Draft) -> str:
    """Name a case with safe words and keyed hashes, so that a conversation sorts in order."""
    turn = 1 + sum(message.role == "assistant" for message in draft.request.messages)
    mark = blake2b(draft.pick.id.encode(), digest_size=2).hexdigest()
    return f"{site_name(draft.pick.site)}-{draft.pick.conversation[-6:]}-{turn:02}-{mark}"
