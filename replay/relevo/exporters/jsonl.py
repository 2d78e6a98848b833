"""A line a case, with everything in it."""

from collections.abc import Sequence

from relevo.cases.turns import Turn
from relevo.exporters.chat import Export, Exported, lines, settings


def write(cases: Sequence[Exported]) -> Export:
    return Export(
        lines(
            {
                "id": each.case.id,
                **each.body,
                "expect": [settings(check) for check in each.case.checks],
                **({"turn": _turn(each.case.turn)} if each.case.turn else {}),
                "recorded": each.case.recorded,
                "signals": each.case.signals,
                "case": each.metadata,
            }
            for each in cases
        )
    )


def _turn(turn: Turn) -> dict[str, object]:
    """List the tool calls and results of the conversation, and say which turn the case is."""
    return {"number": turn.number, "calls": turn.calls}
