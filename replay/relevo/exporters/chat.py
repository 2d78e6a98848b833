"""A case as an OpenAI Chat request, which is the form that other tools share."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct

from relevo.cases.model import Case
from relevo_graders import Check
from relevo_proxy.dialects import decode_request, encode_request


class Exported(Struct, frozen=True):
    case: Case
    body: dict[str, Any]
    """Without a model."""

    @property
    def metadata(self) -> dict[str, Any]:
        names = ("category", "conversation", "origin", "weight")
        return {name: value for name in names if (value := getattr(self.case, name)) is not None}


class Export(Struct, frozen=True):
    text: str
    lost: Counter[str] = msgspec.field(default_factory=Counter)
    """What the format cannot hold, and how often."""


def as_chat(case: Case) -> Exported:
    """Raises Untranslatable."""
    wire = case.request
    if wire.dialect != "openai-chat":
        wire = encode_request("openai-chat", decode_request(wire))
    unwanted = ("model", "stream", "stream_options")
    return Exported(case, {key: value for key, value in wire.body.items() if key not in unwanted})


def settings(check: Check) -> dict[str, Any]:
    """The check as an item of `expect:`, with its defaults spelled out."""
    item: dict[str, Any] = msgspec.to_builtins(check.spec, str_keys=True)
    if "confirmed" in item:
        return {check.grader: "confirmed" if item["confirmed"] else None}
    named = {"name": check.name} if check.name != check.grader else {}
    return {check.grader: None, **item, **named, **({} if check.reviewed else {"reviewed": False})}


def lines(rows: Iterable[dict[str, Any]]) -> str:
    return msgspec.json.Encoder().encode_lines(rows).decode()
