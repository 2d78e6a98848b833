"""A dataset for Inspect AI's `json_dataset`. Scorers and tools are code there, so they are data."""

from collections.abc import Sequence
from typing import Any

from relevo.cases.model import Case
from relevo.exporters.chat import Export, Exported, lines, settings
from relevo_graders.structured import parse_json

_TARGETS = ("label", "equals", "reference", "rouge_l", "cosine", "must", "contains", "contains_any")


def write(cases: Sequence[Exported]) -> Export:
    return Export(
        lines(
            {
                "id": each.case.id,
                "input": [_message(message) for message in each.body["messages"]],
                "target": _target(each.case),
                "metadata": {
                    **each.metadata,
                    "expect": [settings(check) for check in each.case.checks],
                    "parameters": {k: v for k, v in each.body.items() if k != "messages"},
                },
            }
            for each in cases
        )
    )


def _target(case: Case) -> Any:
    """What a person expects. The recorded answer is no target, as it may be wrong."""
    written = [settings(check) for check in case.checks if check.role == "content"]
    if any("same_label" in item for item in written) and case.recorded:
        return case.recorded.answer.text
    return next((item[key] for key in _TARGETS for item in written if key in item), "")


def _message(message: dict[str, Any]) -> dict[str, Any]:
    content = message.get("content") or ""
    found = {
        "role": "system" if message["role"] == "developer" else message["role"],
        "content": content if isinstance(content, str) else [_part(part) for part in content],
    }
    if calls := message.get("tool_calls"):
        found["tool_calls"] = [_call(call["id"], call["function"]) for call in calls]
    if "tool_call_id" in message:
        found["tool_call_id"] = message["tool_call_id"]
    return found


def _call(call_id: str, function: dict[str, Any]) -> dict[str, Any]:
    arguments = parse_json(function.get("arguments") or "{}")
    given = arguments if isinstance(arguments, dict) else {}
    return {"id": call_id, "function": function["name"], "arguments": given}


def _part(part: dict[str, Any]) -> dict[str, Any]:
    match part:
        case {"image_url": {"url": url}}:
            return {"type": "image", "image": url}
        case {"file": {"file_data": data}}:
            return {"type": "document", "document": data}
        case {"input_audio": {"data": data, "format": kind}}:
            return {"type": "audio", "audio": f"data:audio/{kind};base64,{data}", "format": kind}
    return {"type": "text", "text": part.get("text") or part.get("refusal", "")}
