"""The demo's app: it looks up a ticket's orders and asks a model for the reply."""

from importlib.resources import files
from typing import Any

import msgspec
from msgspec import Struct

_FIND_ORDERS = {
    "type": "function",
    "function": {
        "name": "find_orders",
        "description": "The customer who wrote this ticket, and the orders that it mentions.",
        "parameters": {"type": "object", "properties": {}},
    },
}


class Ticket(Struct, frozen=True, forbid_unknown_fields=True):
    category: str
    text: str
    customer: dict[str, str]
    expect: list[dict[str, Any]]
    orders: list[dict[str, Any]] = []


def tickets() -> list[Ticket]:
    return msgspec.yaml.decode(_read("tickets.yaml"), type=list[Ticket])


def request_for(ticket: Ticket, model: str) -> dict[str, Any]:
    found = msgspec.json.encode({"customer": ticket.customer, "orders": ticket.orders}).decode()
    call = {"name": "find_orders", "arguments": "{}"}
    return {
        "model": model,
        "max_tokens": 300,
        "tools": [_FIND_ORDERS],
        "messages": [
            {"role": "system", "content": _read("policy.md")},
            {"role": "user", "content": ticket.text},
            {
                "role": "assistant",
                "tool_calls": [{"id": "call_1", "type": "function", "function": call}],
            },
            {"role": "tool", "tool_call_id": "call_1", "content": found},
        ],
    }


def expectations(ticket: Ticket, order_ids: list[str]) -> list[dict[str, Any]]:
    """Return a ticket's checks, filled in with the order numbers of its anonymized case."""

    def filled(value: Any) -> Any:
        if isinstance(value, list):
            return [filled(item) for item in value]
        return value.format(*order_ids) if isinstance(value, str) else value

    return [{check: filled(value) for check, value in item.items()} for item in ticket.expect]


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")
