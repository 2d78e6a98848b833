"""What follows a failed attempt: a wait, an adapted request, a skipped case or the run's end."""

import random
import re
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from relevo.client import failures
from relevo.client.patience import Patience
from relevo.client.requests import MOST_OUTPUT, ModelRequest, PricedRequest
from relevo.client.transport import Attempt, Proxy
from relevo.errors import Incomplete
from relevo_proxy.dialects.adapting import neutral_name
from relevo_proxy.dialects.neutral import ReplyError
from relevo_proxy.errors import UserError

_ATTEMPTS = 10
# These may be billed, so they are given fewer.
_PAID_ATTEMPTS = 8
_TIMEOUTS = 3
_ATTEMPTS_TO_TELL = 3
_RATE_LIMIT_PATIENCE = 10
_LOWEST_LIMIT = 1024
_CONTEXT = re.compile(r"context (?:length|window|size|limit)", re.IGNORECASE)
_UNKNOWN_NAME = re.compile("supported|unknown|unrecognized|extra", re.IGNORECASE)


@dataclass
class ModelState:
    """What the calls so far have shown of one model."""

    key: str | None
    proxy: Proxy | None
    patience: Patience
    answered: bool = False
    down: str | None = None
    failures: int = 0
    """In a row."""
    failing_since: float = 0.0
    most_output: int = MOST_OUTPUT
    flaky: bool = False
    """A call that had failed was answered on a retry, so more retries are worth making."""
    wordy: bool = False
    """An answer was cut by the first, tight limit on its output, so all get the roomy one."""
    overrun_usd: float = 0.0
    """The dearest call that cost more than its supposed worst case."""


@dataclass
class Tries:
    """What the attempts so far have shown of one call."""

    rejected: frozenset[str] = frozenset()
    most_output: int = MOST_OUTPUT
    crowded: bool = False
    """Its own long input left less room for output, which says nothing of other requests."""
    began: float = field(default_factory=time.monotonic)
    counts: Counter[str] | None = None
    charged_usd: float = 0.0


class End(Struct, frozen=True):
    status: Literal["skipped", "missing"]
    note: str


class Adapt(Struct, frozen=True):
    """Ask again at once, if what the call's `Tries` now hold changes the request."""

    otherwise: End


def recover(
    ask: ModelRequest,
    quote: PricedRequest,
    attempt: Attempt,
    model: ModelState,
    tries: Tries,
    patience_s: float,
) -> float | Adapt | End | UserError:
    """A number is the seconds to wait before the next attempt. An error ends the whole run."""
    target, status = ask.target, attempt.status
    error = attempt.reply.error if attempt.reply else None
    kind = error.kind if error and not attempt.should_retry else "outage"
    # Once a model has answered, a 403 or 404 is about one request or one moment.
    if kind == "auth" and (status != 403 or not model.answered):
        return UserError(failures.bad_key(target, status))
    if kind == "not_found" and not model.answered:
        return UserError(failures.unknown_model(target, status))
    if 300 <= status < 400:
        return UserError(failures.redirected(target, status))
    if status == 200 and "html" in attempt.content_type and not model.answered:
        return UserError(failures.not_an_api(target))
    if error and kind in ("bad_request", "auth"):
        return _adapt(ask, quote, status, error, model, tries)
    if kind == "quota":
        model.down = f"the account at {target.host} is out of credit or quota"
        return End("missing", model.down)
    return _retry(ask, attempt, error, model, tries, patience_s)


def _adapt(
    ask: ModelRequest,
    quote: PricedRequest,
    status: int,
    error: ReplyError,
    model: ModelState,
    tries: Tries,
) -> Adapt | End | UserError:
    words = failures.providers_words(error.message, ask, model.key)
    skip = End("skipped", f"refused with HTTP {status}: {words}")
    name, message = error.parameter, error.message
    limit = quote.prepared.max_output_tokens or 0
    about_limit = neutral_name(name or "") == "max_tokens" or "max_tokens" in message
    misnamed = about_limit and _UNKNOWN_NAME.search(message) and not re.search(r"\d{4}", message)
    crowded = bool(_CONTEXT.search(message))
    may_lower = not failures.chosen_by_user(ask, "max_tokens") and not (crowded and ask.own_limit)
    if (about_limit or crowded) and not misnamed and may_lower and limit > _LOWEST_LIMIT:
        # Models' own limits are mostly powers of two, so these steps do not pass over one.
        tries.most_output = 2 ** ((limit - 1).bit_length() - 1)
        tries.crowded = crowded
        return Adapt(skip)
    if not name or name in tries.rejected or crowded:
        return skip
    if not misnamed and (option := failures.chosen_by_user(ask, name)):
        return UserError(f"{ask.target.name} refuses {option}: {words}. Change it or leave it out.")
    tries.rejected |= {name}
    return Adapt(skip)


def _retry(
    ask: ModelRequest,
    attempt: Attempt,
    error: ReplyError | None,
    model: ModelState,
    tries: Tries,
    patience_s: float,
) -> float | End | UserError:
    target, now = ask.target, time.monotonic()
    limited = error is not None and error.kind == "rate_limit"
    kind = "limited" if limited else attempt.broke or ("cut" if attempt.billed else "error")
    counts = tries.counts = tries.counts or Counter()
    counts[kind] += 1
    if kind == "silent":
        return 0.0  # It may have been only slow, so this counts against neither call nor model.
    if not model.answered and counts["unreachable"] >= _ATTEMPTS_TO_TELL:
        return Incomplete(failures.unreachable(target, attempt, model.proxy))
    if not model.failures:
        model.failing_since = now
    model.failures += 1
    hint = max(attempt.retry_after_s or 0.0, (error and error.retry_after_s) or 0.0)
    longest = patience_s * _RATE_LIMIT_PATIENCE
    note = f"{target.name} kept failing ({failures.outage(attempt)})"
    window = longest if limited or hint else patience_s
    # Some requests always fail. Only when later ones fail too is it the model that is down.
    later = tries.began > model.failing_since + window / 2 and counts.total() >= _ATTEMPTS_TO_TELL
    if hint > longest:
        model.down = f"{target.host} asks to wait {hint:,.0f} s ({failures.outage(attempt)})"
    elif later or kind in ("unreachable", "timeout"):
        down = model.failures >= _ATTEMPTS and now - model.failing_since > window
        model.down = model.down or (note if down else None)
    hopeful = model.flaky and now - model.failing_since < 2 * patience_s
    if (
        model.down
        or attempt.should_retry is False
        or (counts["limited"] >= _ATTEMPTS and now - tries.began > longest)
        or counts.total() - counts["limited"] - counts["silent"] >= _ATTEMPTS * (1 + hopeful)
        or counts["cut"] + counts["timeout"] >= _PAID_ATTEMPTS
        or counts["timeout"] >= _TIMEOUTS
    ):
        return End("missing", model.down or note)
    # The nine waits between ten attempts add up to about the patience.
    # While other calls are being answered, there is no outage to sit out.
    doublings = min(counts.total() - 1, 3 if model.failures == 1 and not limited else 6)
    backoff: float = patience_s / 255 * 2**doublings
    return max(hint, backoff * random.uniform(0.75, 1.25))
