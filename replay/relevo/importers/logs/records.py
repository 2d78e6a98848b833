"""Reads OpenTelemetry's log records, which can hold a call's messages in place of its span."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from relevo.importers.calls import (
    Json,
    LeftOut,
    LoggedCall,
    Note,
    Origin,
    Reason,
    fields_of,
    items_of,
)
from relevo.importers.calls.messages import role_of
from relevo.importers.calls.values import parsed
from relevo.importers.logs.attributes import Attributes, read_events

_ENVELOPES = ("messages", "generations", "choices")


def read_record(event: Json, body: Any, origin: Origin) -> Note:
    """Read a record from its attributes, which are in `event`, and its body."""
    asked, answered = read_events([event | body if isinstance(body, dict) else event])
    details = Attributes(event)
    asked = asked or items_of(details.get("gen_ai.input.messages"))
    answered = answered or items_of(details.get("gen_ai.output.messages"))
    parameters, lacks = details.parameters(), None
    # AWS moves each attribute or event that holds text from a span to the body of one record.
    for side, messages in (("input", asked), ("output", answered)):
        for moved in map(fields_of, items_of(fields_of(fields_of(body).get(side)).get("messages"))):
            match moved.get("role"), parsed(content := moved.get("content")):
                case "unknown", _:
                    messages.append({"content": content})
                case "system", _:
                    parameters["system_instructions"] = parsed(content)
                case _, dict(envelope) if not messages and fields_of(envelope).keys() & _ENVELOPES:
                    messages.append(envelope)
                case _, [{"role": _, "parts": _}, *_] as listed:
                    messages += listed
                case role, _ if isinstance(content, dict):
                    messages.append({"role": role, **content})
                    # AWS keeps only the last event of each role, and files an earlier answer under
                    # the output. So only a conversation's first call is whole.
                    if side == "output" and "message" not in content:
                        lacks = Reason.HISTORY_LOST
    return Note(origin, parameters, asked, answered, lacks, is_record=True)


def lacks_texts(call: LoggedCall) -> bool:
    """Tell whether a call's texts may be in records. AWS leaves only their roles on its span."""
    prompt = call.inputs[0] if call.inputs else None
    has_only_roles = isinstance(prompt, dict) and "0.role" in prompt and "0.content" not in prompt
    return has_only_roles or not any(call.outputs)


def with_records(call: LoggedCall, records: Sequence[Note]) -> LoggedCall:
    """Give a call the messages of its records, in the order in which they were written."""
    in_order = sorted(records, key=lambda record: record.origin.start or 0)
    records = [record for record, _ in groupby(in_order)]  # Exports that overlap repeat records.
    asked = _with_roles([message for each in records for message in each.asked], call.inputs)
    answered = _with_roles([message for each in records for message in each.answered], call.outputs)
    # The instrumentation of botocore logs a tool's result alone, and again in the user's message.
    blocks = [block for each in asked for block in items_of(fields_of(each).get("content"))]
    repeated = [fields_of(fields_of(block).get("toolresult")).get("tooluseid") for block in blocks]
    asked = [m for m in asked if not (role_of(m) == "tool" and m.get("id", "") in repeated)]
    return replace(
        call,
        inputs=[asked, *call.inputs],
        outputs=[answered[0] if len(answered) == 1 else answered, *call.outputs],
        parameters=records[-1].parameters | call.parameters,
        lacks=call.lacks or records[-1].lacks,
    )


def _with_roles(messages: list[Any], copies: Sequence[Any]) -> list[Any]:
    """Put texts that AWS took out of numbered messages back into them, by their order."""
    if not any(isinstance(each, dict) and each.keys() == {"content"} for each in messages):
        return messages
    # A message that has only tool calls has no text, so then the order does not tell whose each is.
    numbered = items_of(next(filter(None, copies), None))
    if len(numbered) != len(messages) or not all(map(role_of, numbered)):
        raise LeftOut(Reason.ROLES_LOST)
    return [rest | text for rest, text in zip(numbered, messages, strict=True)]
