"""Holds one model's credentials and concurrency limit, and what its replies have shown so far."""

import time
from dataclasses import dataclass

from msgspec.structs import replace

from relevo.client.attempt import Attempt, Proxy
from relevo.client.credentials import Credentials
from relevo.client.pace import Pace
from relevo.client.requests import NO_ADJUSTMENTS, Adjustments
from relevo.client.steps import CallState, GiveUp, Step, Wait


@dataclass
class ModelState:
    credentials: Credentials
    proxy: Proxy | None
    pace: Pace
    """The concurrency limiter, which all models of one provider share."""
    learned: Adjustments = NO_ADJUSTMENTS
    has_answered: bool = False
    failures_in_a_row: int = 0
    failing_since: float = 0.0
    down: GiveUp | None = None
    overrun_usd: float = 0.0
    """The cost of the most expensive call that exceeded its estimated worst case."""

    def refreshed(self, call: CallState, adjustments: Adjustments) -> CallState:
        """Return `call` with these adjustments, and the model's current failures and secrets."""
        return replace(
            call,
            adjustments=adjustments,
            model_has_answered=self.has_answered,
            model_failures=self.failures_in_a_row,
            model_failing_s=time.monotonic() - self.failing_since if self.failures_in_a_row else 0,
            key_source=self.credentials.source,
            secrets=self.credentials.secrets,
        )

    def record(self, attempt: Attempt, step: Step, adjustments: Adjustments) -> list[str]:
        """Update the state after an attempt. If it succeeded, return what is new in `rejected`."""
        if attempt.answer:
            self.has_answered, self.failures_in_a_row = True, 0
            self.pace.answered()
            confirmed = sorted(adjustments.rejected - self.learned.rejected)
            self.learned = self.learned.merged(adjustments)
            return confirmed
        if isinstance(step, GiveUp) and step.whole_model:
            self.down = self.down or step
        elif isinstance(step, Wait):
            now = time.monotonic()
            self.failing_since = self.failing_since if self.failures_in_a_row else now
            self.failures_in_a_row += 1
            if step.slow_down:
                self.pace.refused(now - attempt.elapsed_s, now, step.seconds)
        return []
