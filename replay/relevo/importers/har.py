"""HTTP Archive 1.2, as browsers and debugging proxies save it."""

import base64
from collections.abc import Iterator
from typing import Any

from relevo.importers.logged import Json, Logged, PassedOver, moment
from relevo_proxy.dialects import dialect_of


def matches(entry: Json) -> bool:
    return "startedDateTime" in entry


def read(entry: Json) -> Iterator[Logged]:
    request, response = entry["request"], entry["response"]
    if request["method"] != "POST" or not dialect_of(request["url"].partition("?")[0]):
        raise PassedOver("it is not a call to a model")
    content = response.get("content") or {}
    if not content.get("text") or not request.get("postData", {}).get("text"):
        raise PassedOver("it was saved without its bodies")
    encoded = content.get("encoding") == "base64"
    yield Logged(
        url=request["url"],
        request_headers=_headers(request),
        request=request["postData"]["text"].encode(),
        status=int(response["status"]),
        response_headers={"content-type": content.get("mimeType", ""), **_headers(response)},
        response=base64.b64decode(content["text"]) if encoded else content["text"].encode(),
        at=moment(entry["startedDateTime"]),
        latency_s=entry["time"] / 1000 if entry.get("time", -1) >= 0 else None,
    )


def _headers(message: Any) -> dict[str, str]:
    headers = {str(h["name"]).lower(): str(h["value"]) for h in message.get("headers", ())}
    # An archive holds bodies already decompressed, under their original headers.
    headers.pop("content-encoding", None)
    return headers
