"""Finds text that a log cut short or masked."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from relevo.importers.calls.logged import LeftOut, Reason
from relevo.importers.calls.values import Json, as_text, is_numbered, parsed
from relevo_proxy.dialects import decode_request
from relevo_proxy.dialects.neutral import Media, WireRequest

# What LiteLLM, OpenInference, Langfuse, Logfire and others put in place of text.
_CUT_MARKS = (
    *(b"litellm_truncated", b"redacted-by-litellm", b"__REDACTED__", b"<truncated due to size"),
    *(b"[TRUNCATED: ", b"<fully masked due to", b"[Scrubbed due to", b"<not serializable object"),
)
# Every mark holds one of these, so that most calls are searched fewer times.
_IN_CUT_MARKS = (b"<", b"litellm", b"TED", b"[Scrubbed")
_MEDIA_MARKS = (b"@@@langfuseMedia:", b"[base64_data truncated")
# The start of a serialized request or response, in JSON or as Python's text.
_SERIALIZED = re.compile(
    r"""[\s\[]*\{\s*["'](role|parts|messages?|contents?|input|model|choices|candidates|lc"""
    r"""|generations|id["']:\s*["'](chatcmpl|resp|msg))"""
)
_JSON_OBJECT = re.compile(r'[\s\[]*\{\s*"')
_FILE_BLOCK = re.compile(r'"type": ?"(input_file|file|file_url|document)"|"file_data": ?"')
_SHORTEST_LIMIT = 200
_ENDINGS = tuple(".!?。}]\n")


def require_no_marks(request: bytes, response: bytes) -> None:
    """Leave out a call in which the log put a mark in place of a text or a file."""
    both = request + response
    if any(map(both.__contains__, _IN_CUT_MARKS)) and any(map(both.__contains__, _CUT_MARKS)):
        raise LeftOut(Reason.CUT)
    if any(map(request.__contains__, _MEDIA_MARKS)):
        raise LeftOut(Reason.MEDIA_LOST)


def require_attached_files(inputs: Sequence[Any], wire: WireRequest) -> None:
    """Leave out a call if a truncated copy of its request has a file that the rebuilt one lacks.

    OpenInference logs an attached file only in its copy of the whole request, which is often long
    enough to be truncated. The messages that it also logs one by one then look complete.
    """
    if any(map(_FILE_BLOCK.search, filter(ends_early, inputs))):
        parts = (part for message in decode_request(wire).messages for part in message.parts)
        if not any(isinstance(part, Media) and part.kind != "image" for part in parts):
            raise LeftOut(Reason.MEDIA_LOST)


def ends_early(value: Any) -> bool:
    """Tell whether a value is the start of a serialized object, without its end."""
    if not isinstance(value, str) or parsed(value) is not value:
        return False
    if _JSON_OBJECT.match(value):
        try:
            msgspec.json.decode(value)
        except msgspec.DecodeError as error:
            if "truncated" in str(error):
                return True
    return bool(_SERIALIZED.match(value))


def require_no_length_limit(inputs: Sequence[Any], outputs: Sequence[Any], settings: Json) -> None:
    """Leave out a call with a text that was cut at a tracer's limit on an attribute's length.

    OpenTelemetry cuts each longer attribute to exactly that length, and leaves no mark. The limit
    is known from a JSON attribute that ends early, or guessed from the longest attribute.
    """
    copies = (*inputs, *outputs)
    if limits := set(map(len, filter(ends_early, copies))):
        others = [copy for copy in copies if not ends_early(copy)]
        if any(len(text) in limits for text in _texts_in([others, settings])):
            raise LeftOut(Reason.CUT)
        return
    attributes: list[Any] = []
    for logged in (*inputs, *settings.values()):
        attributes += logged.values() if is_numbered(logged) else [logged]
    for output in outputs:
        # `logs/attributes.py` has grouped an answer's numbered attributes into messages, so each
        # field of a message was one attribute.
        if isinstance(output, list) and set(map(type, output)) == {dict}:
            for message in output:
                attributes += message.values()
        else:
            attributes.append(output)
    longest = ""
    for value in attributes:
        if isinstance(value, str) and len(value) > len(longest):
            longest = value
    looks_cut = _is_usual_limit(len(longest)) and not longest.rstrip(" ").endswith(_ENDINGS)
    # If an attribute that was parsed as JSON is longer than that text, the text was not cut by a
    # limit.
    if looks_cut and max(map(len, map(as_text, attributes))) <= len(longest):
        raise LeftOut(Reason.CUT)


def _is_usual_limit(length: int) -> bool:
    """Tell whether a length is one that people set as a limit, such as 4,000, 4,095 or 4,096."""
    is_binary = 1 in (length.bit_count(), (length + 1).bit_count())
    return length >= _SHORTEST_LIMIT and (length % 100 == 0 or is_binary)


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
