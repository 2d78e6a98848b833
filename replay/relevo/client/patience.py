"""How long a silent call is waited for: far longer than any answer of its model has taken."""

from dataclasses import dataclass, field

LONGEST_WAIT_S = 600.0

_SHORTEST_WAIT_S = 10.0
_TIMES_THE_SLOWEST = 10
_STALLED_TIMES = 3
_SLOW_TOKENS_PER_S = 30
_ANSWERS_TO_TELL = 5
_WHILE_UNSURE = 6
# A remote call that is given up may still be billed, and shares its provider with other customers.
_IF_REMOTE = 3
_EACH_RETRY = 3
_MOST_IN_DOUBT = 4


@dataclass
class Patience:
    local: bool
    answers: int = 0
    slowest_s: float = 0.0
    """The longest silence that ended in an answer."""
    in_doubt: set[int] = field(default_factory=set)
    """The calls that were given up and have not ended since."""

    def answered(self, silence_s: float) -> None:
        self.answers += 1
        self.slowest_s = max(self.slowest_s, silence_s)

    def stalled(self, silence_s: float, alone: bool) -> bool:
        """The call may hang, so others should not queue behind it.

        Early on there is no telling, but then a call that is `alone`, or nearly, keeps us from
        finding out.
        """
        if self.answers < _ANSWERS_TO_TELL:
            return alone and silence_s > _SHORTEST_WAIT_S
        return silence_s > _STALLED_TIMES * self.slowest_s

    def give_up(self, call: int, silence_s: float, wait_s: float) -> bool:
        """Only a few at a time: if those turn out to be merely slow, the rest were not wasted."""
        if silence_s <= wait_s or len(self.in_doubt | {call}) > _MOST_IN_DOUBT:
            return False
        self.in_doubt.add(call)
        return True

    def wait_s(self, typical_output: int, given_up: int) -> float:
        """Each retry waits longer, so a call that is only slow gets its answer in the end."""
        if not self.answers:
            return LONGEST_WAIT_S
        least = max(_SHORTEST_WAIT_S, typical_output / _SLOW_TOKENS_PER_S)
        least *= 1 if self.local else _IF_REMOTE
        least *= 1 if self.answers >= _ANSWERS_TO_TELL else _WHILE_UNSURE
        return float(max(least, _TIMES_THE_SLOWEST * self.slowest_s) * _EACH_RETRY**given_up)
