"""Chat JSONL, as for fine-tuning: a whole conversation a line, and so a call for each answer."""

import hashlib
from collections.abc import Iterator

import msgspec

from relevo.importers import batch
from relevo.importers.logged import BadField, Json, Logged, PassedOver, chat_reply, from_bodies

_PARAMETERS = (
    "model",
    "system",
    "tools",
    "tool_choice",
    "parallel_tool_calls",
    "response_format",
    "temperature",
    "max_tokens",
)
_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_OTHER_NAMES = {"human": "user", "ai": "assistant", "model": "assistant"}


def matches(entry: Json) -> bool:
    return isinstance(entry.get("messages"), list)


def read(entry: Json) -> Iterator[Logged]:
    if isinstance(response := entry.get("response"), dict):
        request = {key: entry[key] for key in ("messages", *_PARAMETERS) if key in entry}
        yield from batch.read({**entry, "request": request, "response": response})
        return
    messages = [_message(message) for message in entry["messages"]]
    answers = [n for n, message in enumerate(messages) if n and message["role"] == "assistant"]
    if not answers:
        raise PassedOver("it has no assistant's answer; import questions alone as a table")
    parameters = {key: entry[key] for key in _PARAMETERS if entry.get(key) is not None}
    conversation = hashlib.sha256(msgspec.json.encode(entry)).hexdigest()[:16]
    for turn in answers:
        answer = messages[turn]
        blocks = answer["content"] if isinstance(answer.get("content"), list) else ()
        kinds = {block["type"] for block in blocks}
        # Chat writes text parts as Anthropic does, so those alone tell nothing.
        if kinds & {"tool_use", "thinking"} or (blocks and "system" in entry):
            reason = "tool_use" if "tool_use" in kinds else "end_turn"
            reply = {**answer, "type": "message", "stop_reason": reason}
        else:
            reply = chat_reply(answer)
        yield from_bodies(
            {**parameters, "messages": messages[:turn]},
            reply,
            conversation=conversation,
            category=entry.get("category"),
        )


def _message(message: Json) -> Json:
    role = message["role"].strip().lower()
    if (role := _OTHER_NAMES.get(role, role)) not in _ROLES:
        raise BadField("has a `role` that is not system, user, assistant or tool")
    # `weight` marks which answers to train on, and is no part of a call.
    return {key: value for key, value in message.items() if key != "weight"} | {"role": role}
