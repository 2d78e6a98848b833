"""The tools that each framework's agent is given."""

import json

PROMPT = "You handle refunds for a shop. Look up the order and the policy, then refund."
TICKETS = [[f"Order {order} arrived broken.", "Thank you."] for order in (1, 2, 3)]


def get_order(order: int) -> str:
    """Look up an order."""
    return json.dumps({"order": order, "total": 20 + order})


def get_policy() -> str:
    """Read the refund policy."""
    return "Damaged goods are refunded in full, within fourteen days."


def refund(order: int, amount: int) -> str:
    """Refund an order."""
    return f"Refunded {amount} for order {order}."


TOOLS = [get_order, get_policy, refund]
