"""Tells whether a record mentions a person, however it was compressed or streamed."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from relevo.anonymize import Search
from relevo.letters import squeeze
from relevo_proxy.dialects import DecodeError, decompress, read_reply
from relevo_proxy.dialects.neutral import Reasoning
from relevo_proxy.errors import UserError
from relevo_proxy.records import Feedback, Record

_SHORTEST = 3


class Mentions(Search):
    """A search for the values that identify a person."""

    def __init__(self, values: Sequence[str]) -> None:
        if any(len(squeeze(value)) < (_SHORTEST if value.isascii() else 2) for value in values):
            raise UserError(
                f"A value needs {_SHORTEST} letters or digits. Give a full name, an e-mail "
                "address, a phone or an id."
            )
        super().__init__(values)
        self.values = tuple(values)

    def in_records(self, records: Iterable[Record]) -> Iterator[Record]:
        """Yield the records that mention the person."""
        return self.among(records, _text_of)


def _text_of(record: Record) -> str:
    if isinstance(record, Feedback):
        return f"{record.id}\0{record.note or ''}\0{record.expected or ''}"
    request = _readable(record.request, record.request_headers)
    response = _readable(record.response, record.response_headers)
    pieces = [record.id, record.path, record.category, record.conversation, record.site]
    pieces += (request, response, *record.request_headers.values())
    # Looking for one character first is much quicker, and most responses have no line break.
    has_several_objects = "\n" in response and "\n{" in response
    if has_several_objects or not response.startswith("{"):
        # A stream may split a value between two events, or encode its events in base64.
        reply = read_reply(record)
        thought = "".join(part.text for part in reply.parts if isinstance(part, Reasoning))
        pieces += (reply.text, thought, *(call.arguments for call in reply.tool_calls))
    return "\0".join(filter(None, pieces))


def _readable(body: bytes, headers: dict[str, str]) -> str:
    if "content-encoding" in headers:
        with suppress(DecodeError):
            body = decompress(body, headers["content-encoding"])
    return body.decode("utf-8", "replace")
