"""The hard cap. A call starts only if its worst case fits beside those of all calls in flight."""

import asyncio

from relevo.runs.journal import Spending


class Budget:
    def __init__(self, usd: float, max_calls: int | None, before: Spending) -> None:
        self.usd = usd
        self.max_calls = max_calls
        self.spent = before.usd
        self.assumed = before.assumed_usd
        self.calls = before.calls
        self.judge_usd = before.judge_usd
        self._reserved = 0.0
        self.in_flight = 0
        self._settled = asyncio.Event()

    @property
    def spending(self) -> Spending:
        """What to assume was charged, should the process die now."""
        return Spending(
            usd=self.spent + self._reserved,
            assumed_usd=self.assumed + self._reserved,
            calls=self.calls + self.in_flight,
            judge_usd=self.judge_usd,
        )

    async def reserve(self, worst: float) -> str | None:
        """Wait for room. Where none can come, the cap that stands in the way."""
        while cap := self._cap_reached(worst):
            if not self.in_flight:
                return cap
            self._settled.clear()
            await self._settled.wait()
        self._reserved += worst
        self.in_flight += 1
        return None

    def settle(self, worst: float, charged: float | None, assumed: bool = False) -> None:
        """`charged` is None for an attempt that the provider turned away, which is free."""
        self.in_flight -= 1
        self._reserved = self._reserved - worst if self.in_flight else 0.0
        if charged is not None:
            self.spent += charged
            self.assumed += charged if assumed else 0.0
            self.calls += 1
        self._settled.set()

    def _cap_reached(self, worst: float) -> str | None:
        if self.max_calls is not None and self.calls + self.in_flight >= self.max_calls:
            return f"--max-calls {self.max_calls} was reached"
        # A crash forfeits what is reserved, so calls together leave half, to resume with.
        room = (self.usd - self.spent) / (2 if self.in_flight else 1)
        if worst and self._reserved + worst > room:
            return f"the next call might have gone over --budget {self.usd:g}"
        return None
