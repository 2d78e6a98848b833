"""Reads mitmproxy's flow files, which hold one flow after another in the tnetstring format.

They are parsed here because mitmproxy itself does not install on Python 3.11.
"""

import re
from collections.abc import Iterator, Set
from io import BufferedIOBase
from typing import Any

from relevo.importers.calls import HttpCall, Json, LeftOut, Origin, Reason, timestamp
from relevo.importers.logs.http import chat_path, require_bodies

START = re.compile(rb"(\d{1,12}):")
_DEEPEST = 32


class Damaged(Exception):
    """The file is not a sequence of whole flows."""


def values(file: BufferedIOBase, largest: int) -> Iterator[Any]:
    while head := file.read(1):
        while head[-1:].isdigit() and len(head) < 13 and (byte := file.read(1)):
            head += byte
        if not START.fullmatch(head) or int(head[:-1]) > largest:
            raise Damaged
        data = head + file.read(int(head[:-1]) + 1)
        if not data.endswith(b"}"):
            raise Damaged
        try:
            yield _value(data, 0, 0)[0]
        except (ValueError, TypeError, IndexError):
            raise Damaged from None


def _value(data: bytes, at: int, depth: int) -> tuple[Any, int]:
    """Read LENGTH:PAYLOAD and a type mark at `at`. Return the value, and where it ends."""
    length = START.match(data, at)
    if not length or depth > _DEEPEST:
        raise Damaged
    start = length.end()
    end = start + int(length[1])
    mark = chr(data[end])
    if mark in "]}":
        items = []
        while start < end:
            item, start = _value(data, start, depth + 1)
            items.append(item)
        if mark == "]":
            return items, end + 1
        # The format allows keys of any type, but the readers of entries expect text, as in JSON.
        return dict(zip(map(str, items[::2]), items[1::2], strict=True)), end + 1
    payload = data[start:end]
    match mark:
        case ",":
            return payload, end + 1
        case ";":
            return payload.decode(errors="replace"), end + 1
        case "#" | "^":
            return int(payload) if mark == "#" else float(payload), end + 1
        case "!" | "~":
            return payload == b"true" if mark == "!" else None, end + 1
    raise Damaged


def matches(names: Set[str]) -> bool:
    return "clientconn" in names


def read(flow: Json) -> Iterator[HttpCall]:
    request, response = flow.get("request"), flow.get("response") or {}
    # A DNS flow has a request too, but no method.
    if not request or "method" not in request:
        raise LeftOut(Reason.NOT_A_CALL)
    path = chat_path(request["method"].decode(), request["path"].decode())
    require_bodies(request["content"], response.get("content"), response.get("status_code", 0))
    headers = _headers(request)
    yield HttpCall(
        path=path,
        request_headers=headers,
        request=request["content"],
        status=int(response["status_code"]),
        response_headers=_headers(response),
        response=response["content"],
        origin=Origin(
            start=timestamp(request["timestamp_start"]),
            end=timestamp(response["timestamp_end"]),
            # In mitmproxy's transparent mode, the request's `host` is only an IP address.
            host=headers.get("host") or request["authority"].decode() or request["host"],
        ),
    )


def _headers(message: Json) -> dict[str, str]:
    return {name.decode().lower(): value.decode("latin-1") for name, value in message["headers"]}
