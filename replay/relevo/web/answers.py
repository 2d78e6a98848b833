"""An answer, in the form that `assets/answer.js` draws."""

from string import ascii_uppercase

import msgspec
from msgspec import Struct

from relevo_graders import Answer, Call

_ORDINARY_ENDS = ("stop", "tool_calls")


class ShownAnswer(Struct, frozen=True, omit_defaults=True):
    text: str = ""
    calls: str = ""
    """Written out here, since JavaScript would round a long id in the arguments."""
    finish: str = ""
    """Only where it is unusual."""


def shown_answer(answer: Answer) -> ShownAnswer:
    finish = "" if answer.finish in _ORDINARY_ENDS else answer.finish
    return ShownAnswer(answer.text, "\n".join(map(_written, answer.tool_calls)), finish)


def _written(call: Call) -> str:
    if isinstance(call.arguments, str):
        return f"{call.name}({call.arguments})"
    # Sorted, so that the order of keys does not show as a difference between two models.
    arguments = msgspec.json.format(msgspec.json.encode(call.arguments, order="sorted"), indent=2)
    return f"{call.name}({arguments.decode()})"


def side_key(side: int) -> str:
    """The baseline is A, and the candidates follow."""
    return ascii_uppercase[side] if side < len(ascii_uppercase) else str(side + 1)
