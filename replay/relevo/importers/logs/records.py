"""Reads OpenTelemetry's log records, which can hold a call's messages in place of its span."""

from collections.abc import Sequence
from itertools import dropwhile, groupby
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
    records = _in_order(records)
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


def _in_order(records: Sequence[Note]) -> list[Note]:
    """Sort a call's records by time, and drop those that overlapping exports repeat."""
    in_order = [record for record, _ in groupby(sorted(records, key=_written_at))]
    times = [record.origin.start for record in in_order if record.asked]
    if len(set(times)) == len(times):
        return in_order
    # A coarse clock, such as JavaScript's, gives several messages one time. Only the files can
    # show their order then, so they must list a conversation from its start to its answer.
    end = next((n for n, record in enumerate(records, 1) if record.answered), len(records))
    listed = [record for record, _ in groupby(records[:end])]
    listed += [record for record in records[end:] if record not in listed]
    roles = [role_of(message) for record in listed for message in record.asked]
    if (
        listed != sorted(listed, key=lambda record: (_written_at(record), not record.asked))
        or "system" in dropwhile(lambda role: role == "system", roles)
        or roles[-1] == "assistant"
    ):
        raise LeftOut(Reason.ORDER_LOST)
    return listed


def _written_at(record: Note) -> float:
    return record.origin.start or 0


def _with_roles(messages: list[Any], copies: Sequence[Any]) -> list[Any]:
    """Put texts that AWS took out of numbered messages back into them, by their order."""
    if not any(isinstance(each, dict) and each.keys() == {"content"} for each in messages):
        return messages
    # A message that has only tool calls has no text, so then the order does not tell whose each is.
    numbered = items_of(next(filter(None, copies), None))
    if len(numbered) != len(messages) or not all(map(role_of, numbered)):
        raise LeftOut(Reason.ROLES_LOST)
    return [rest | text for rest, text in zip(numbered, messages, strict=True)]
