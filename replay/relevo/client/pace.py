"""How many calls one provider gets at once: more while it answers, half when it pushes back."""

import asyncio
import math
import time
from collections import deque

USUAL_CEILING = 32

_START = 4
# So many refusals with no answer between them mean that the limit is the account's, not one call's.
_REFUSALS_TO_PAUSE_ALL = 4
_REFUSALS_TO_CRAWL = 3
_MOST_STALLED = 8
_FIRST_ROUND = 32
_SLOWER = 1.25


class Pace:
    def __init__(self, concurrency: int | None, local: bool) -> None:
        self.limit = float(concurrency or _START)
        self.most = concurrency or USUAL_CEILING
        self.paused_until = 0.0
        self._headroom = _Headroom() if local and not concurrency else None
        self._active = 0
        self._stalled = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._halved_at: float | None = None
        self._refusals = 0

    async def __aenter__(self) -> None:
        """First come, first served, which keeps the sides interleaved."""
        if self._has_room() and not self._waiting:
            self._active += 1
            return
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                await self.__aexit__()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._active -= 1
        self._admit()

    @property
    def held_back(self) -> bool:
        return self.limit < _START

    def answered(self, sent_at: float, latency_s: float) -> None:
        """Double each round until the first refusal, then add one each round, as TCP does."""
        self._refusals = 0
        step = 1 if self._halved_at is None else 1 / self.limit
        ceiling = self._headroom.after(sent_at, latency_s) if self._headroom else self.most
        self.limit = min(ceiling, self.limit + step)

    def refused(self, sent_at: float, wait_s: float) -> None:
        now = time.monotonic()
        self._refusals += 1
        # An overloaded provider refuses some calls at any pace, so it takes several to go lowest.
        least = 1 if self._refusals >= _REFUSALS_TO_CRAWL else min(self.limit, _START)
        # Calls sent before the last halving say nothing of the new limit.
        if self.limit > least and (self._halved_at is None or sent_at > self._halved_at):
            self.limit = max(least, self.limit / 2)
            self._halved_at = now
        if self._refusals >= _REFUSALS_TO_PAUSE_ALL:
            self.paused_until = max(self.paused_until, now + wait_s)

    def stall(self, change: int) -> None:
        """A call that seems to hang lends its place to another."""
        self._stalled += change
        self._admit()

    def _has_room(self) -> bool:
        return self._active < min(self.most, int(self.limit) + min(self._stalled, _MOST_STALLED))

    def _admit(self) -> None:
        while self._waiting and self._has_room():
            if not (turn := self._waiting.popleft()).done():
                turn.set_result(None)
                self._active += 1


class _Headroom:
    """A local server refuses nothing: it queues, which would count as the model's latency.

    So its ceiling doubles only while answers come as fast as they did at first.
    """

    def __init__(self) -> None:
        self._ceiling = _START
        self._first_s: float | None = None
        self._since = 0.0
        self._round: list[float] = []

    def after(self, sent_at: float, latency_s: float) -> int:
        """The ceiling, given one more answer."""
        if sent_at < self._since:
            return self._ceiling
        self._round.append(latency_s)
        if len(self._round) >= (_FIRST_ROUND if self._first_s is None else self._ceiling):
            mean_s = sum(self._round) / len(self._round)
            self._first_s = self._first_s or mean_s
            slower = mean_s > _SLOWER * self._first_s
            settled = slower or self._ceiling == USUAL_CEILING
            self._ceiling = self._ceiling // 2 if slower else min(USUAL_CEILING, 2 * self._ceiling)
            self._since, self._round = math.inf if settled else time.monotonic(), []
        return self._ceiling
