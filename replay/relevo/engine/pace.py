"""How many calls one provider gets at once: more while it answers, half when it pushes back."""

import asyncio
import time
from collections import deque

# So many refusals with no answer between them mean that the limit is the account's, not one call's.
_REFUSALS_TO_PAUSE_ALL = 4


class Pace:
    def __init__(self, start: int, ceiling: int) -> None:
        self.limit = float(start)
        self.ceiling = ceiling
        self.paused_until = 0.0
        self._active = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._halved_at: float | None = None
        self._refusals = 0

    async def __aenter__(self) -> None:
        """First come, first served, which keeps the sides interleaved."""
        if self._active < int(self.limit) and not self._waiting:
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
        while self._waiting and self._active < int(self.limit):
            if not (turn := self._waiting.popleft()).done():
                turn.set_result(None)
                self._active += 1

    def answered(self) -> None:
        """Double each round until the first refusal, then add one each round, as TCP does."""
        self._refusals = 0
        step = 1 if self._halved_at is None else 1 / self.limit
        self.limit = min(self.ceiling, self.limit + step)

    def refused(self, sent_at: float, wait_s: float) -> None:
        now = time.monotonic()
        # Calls sent before the last halving say nothing of the new limit.
        if self._halved_at is None or sent_at > self._halved_at:
            self.limit = max(1.0, self.limit / 2)
            self._halved_at = now
        self._refusals += 1
        if self._refusals >= _REFUSALS_TO_PAUSE_ALL:
            self.paused_until = max(self.paused_until, now + wait_s)
