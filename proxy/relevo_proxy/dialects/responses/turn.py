"""A Responses reply as items of the history, with its encrypted reasoning."""

from collections.abc import Sequence

from relevo_proxy.dialects.bodies import Json
from relevo_proxy.dialects.neutral import Reply
from relevo_proxy.dialects.responses.reply import output_items


def reply_items(body: bytes, reply: Reply) -> list[Json]:
    """Leave out reasoning that is only an id: a replay stores nothing for that id to name."""
    items = output_items(body)
    kept = [item for item in items if not _is_stored_reasoning(item)]
    if len(kept) == len(items):
        return items
    # A call's own id ties it to the reasoning that was left out.
    return [
        {key: value for key, value in item.items() if key != "id" or "call_id" not in item}
        for item in kept
    ]


def match_results(own_items: Sequence[Json], results: list[Json]) -> None:
    """Give the result of a custom tool the type that such a call is answered with."""
    custom = {item.get("call_id") for item in own_items if item.get("type") == "custom_tool_call"}
    for result in results:
        if result.get("call_id") in custom:
            result["type"] = "custom_tool_call_output"


def _is_stored_reasoning(item: Json) -> bool:
    has_content = item.get("encrypted_content") or item.get("content")
    return item.get("type") == "reasoning" and not has_content
