"""Decides what to do after one attempt at a call. Nothing here reads a clock or changes state."""

import re

from msgspec import Struct
from msgspec.structs import replace

from relevo.client import messages
from relevo.client.attempt import Attempt
from relevo.client.requests import NO_ADJUSTMENTS, Adjustments, ModelRequest, PricedRequest
from relevo.errors import Incomplete
from relevo.runs import Cause
from relevo_proxy.dialects import learn_from, lessons, neutral_name
from relevo_proxy.dialects.neutral import Reply, ReplyError
from relevo_proxy.errors import UserError

_MOST_FAILURES = 10
_MOST_TIMEOUTS = 3
_FAILURES_WHEN_DOWN = 25
"""A model counts as down after this many failed attempts in a row. It exceeds twice
`_MOST_FAILURES`, so two requests that always fail cannot make a working model look down."""
_MOST_FIRST_CONNECTIONS = 3
_RATE_LIMIT_FACTOR = 10
"""Rate limits are waited out for this many times `--retry-for`."""
_LOWEST_OUTPUT_LIMIT = 1024
_UNKNOWN_NAME = re.compile("supported|unknown|unrecognized|extra", re.IGNORECASE)
_EXPIRED = re.compile(r"\b(token|key|signature|credentials?)\b.{0,40}expired", re.IGNORECASE)


class CallState(Struct, frozen=True, kw_only=True):
    """Everything that `next_step` needs to know, besides the attempt itself."""

    request: ModelRequest
    adjustments: Adjustments = NO_ADJUSTMENTS
    retry_for_s: float
    model_has_answered: bool = False
    model_failures: int = 0
    """The number of failed attempts, over all calls to this model, since it last answered."""
    model_failing_s: float = 0.0
    """The seconds since the first of those failed attempts."""
    key_source: str | None = None
    secrets: tuple[str, ...] = ()
    failures: int = 0
    """The call's earlier attempts that failed, other than by a rate limit."""
    timeouts: int = 0
    rate_limits: int = 0
    waited_s: float = 0.0


class Accept(Struct, frozen=True):
    """The reply is the model's answer, good or bad."""

    reply: Reply
    cause: Cause | None = None
    note: str = ""


class GiveUp(Struct, frozen=True):
    """End this call with no answer."""

    cause: Cause
    note: str
    whole_model: bool = False
    """True if every call to this model would fail in the same way, so no more are made."""


class Wait(Struct, frozen=True):
    """Send the same request again after a while."""

    seconds: float
    state: CallState
    slow_down: bool = False


class Adapt(Struct, frozen=True):
    """Send a changed request at once."""

    adjustments: Adjustments
    otherwise: Accept | GiveUp
    """How the call ends if the adjustments turn out to change nothing."""


class Abort(Struct, frozen=True):
    """Stop the whole run, because the user must correct something."""

    error: UserError


Step = Accept | GiveUp | Wait | Adapt | Abort


def next_step(state: CallState, sent: PricedRequest, attempt: Attempt, jitter: float = 1.0) -> Step:
    """Decide what follows an attempt. `jitter` multiplies a backoff, to keep retries apart."""
    if attempt.answer:
        return _after_answer(state, sent, attempt.answer)
    if problem := _setup_problem(state, attempt):
        return Abort(problem)
    error = attempt.error
    if error and error.kind == "quota":
        note = f"the account at {state.request.target.host} is out of credit or quota"
        return GiveUp(Cause.QUOTA, note, whole_model=True)
    refusals = ("bad_request", "context_overflow", "over_rate_limit", "auth")
    if error and error.kind in refusals and not attempt.should_retry:
        return _after_refusal(state, sent, attempt.status, error)
    return _after_outage(state, attempt, jitter)


def _after_answer(state: CallState, sent: PricedRequest, reply: Reply) -> Step:
    request = state.request
    if reply.finish == "error":
        note = "the provider could not use the model's output, such as a broken tool call or JSON"
        return Accept(reply, Cause.INVALID_OUTPUT, note)
    if reply.usage and request.was_cut_to(read := reply.usage.tokens.total_input):
        note = (
            f"the server cut the prompt to {read:,} tokens without saying so; raise its context "
            "length"
        )
        return Accept(reply, Cause.PROMPT_CUT, note)
    limit = sent.prepared.max_output_tokens
    if reply.finish != "length" or not limit:
        return Accept(reply)
    if reply.usage and 0 < reply.usage.tokens.output < 0.9 * limit:
        # The reply stopped well short of the limit, so the model's context window ended it.
        return Accept(reply)
    if sent.limit_is_ours:
        note = f"cut short by the limit of {limit:,} tokens that Relevo set; resuming allows more"
        return GiveUp(Cause.OUTPUT_LIMIT, note)
    return _adapt_or(state, sent, reply, Accept(reply))


def _adapt_or(
    state: CallState, sent: PricedRequest, reply: Reply, otherwise: Accept | GiveUp
) -> Step:
    """Retry with an adapted request if the reply shows how, or else return `otherwise`."""
    known = state.adjustments.rejected
    new = learn_from(sent.prepared, reply, known)
    return Adapt(replace(state.adjustments, rejected=known | new), otherwise) if new else otherwise


def _setup_problem(state: CallState, attempt: Attempt) -> UserError | None:
    """Detect a wrong key, model name or URL, which would make every call fail."""
    target, status = state.request.target, attempt.status
    kind = attempt.error.kind if attempt.error and not attempt.should_retry else None
    if 300 <= status < 400:
        return UserError(messages.redirected(target, status))
    # Once the model has answered, a 403 or 404 cannot mean a wrong setup, so it does not stop the
    # run. The exception is the 403 that AWS sends when temporary credentials expire.
    if attempt.error and kind == "auth":
        message = attempt.error.message
        if status != 403 or not state.model_has_answered or _EXPIRED.search(message):
            words = messages.redact(message, state.request, state.secrets)
            return UserError(messages.bad_key(target, state.key_source, status, words))
    if state.model_has_answered:
        return None
    if kind == "not_found":
        return UserError(messages.unknown_model(target, status))
    if status == 200 and "html" in attempt.content_type:
        return UserError(messages.not_an_api(target))
    if attempt.broke == "unreachable" and state.failures + 1 >= _MOST_FIRST_CONNECTIONS:
        return Incomplete(messages.unreachable(target, attempt))
    return None


def _after_refusal(state: CallState, sent: PricedRequest, status: int, error: ReplyError) -> Step:
    request, adjustments = state.request, state.adjustments
    words = messages.redact(error.message, request, state.secrets)
    note = f"refused with HTTP {status}: {words}"
    limit = sent.prepared.max_output_tokens or 0
    # The next power of two below the limit. Models' maximums are mostly powers of two.
    lower = 2 ** ((limit - 1).bit_length() - 1) if limit > _LOWEST_OUTPUT_LIMIT else None

    if error.kind in ("context_overflow", "over_rate_limit"):
        overflow = error.kind == "context_overflow"
        give_up = GiveUp(Cause.CONTEXT_OVERFLOW if overflow else Cause.QUOTA, note)
        # Some hosts count the output limit in the request's size, so a lower limit may fix this.
        if request.own_limit or not lower:
            return give_up
        if overflow:
            return Adapt(replace(adjustments, context_room=lower), give_up)
        return Adapt(replace(adjustments, account_room=lower), give_up)

    give_up = GiveUp(Cause.UNKNOWN, note)
    name, message = error.parameter, error.message
    about_limit = neutral_name(name or "") == "max_tokens"
    # `misnamed`: the limit's field name was refused. An error about its value would quote a number.
    misnamed = about_limit and _UNKNOWN_NAME.search(message) and not re.search(r"\d{4}", message)
    if about_limit and not misnamed and lower and not request.option_for("max_tokens"):
        return Adapt(replace(adjustments, model_max_output=lower), give_up)
    step = _adapt_or(state, sent, Reply(finish="error", error=error), give_up)
    # A parameter that the user set may be rewritten in an equivalent form. If it would have to be
    # changed or dropped, stop the run instead.
    learned = step.adjustments.rejected - adjustments.rejected if isinstance(step, Adapt) else None
    respelled = misnamed or (learned and learned <= lessons.SAME_MEANING)
    if name and not respelled and (option := request.option_for(name)):
        problem = f"{request.target.name} refuses {option}: {words}. Change it or leave it out."
        return Abort(UserError(problem))
    return step


def _after_outage(state: CallState, attempt: Attempt, jitter: float) -> Wait | GiveUp:
    target, error = state.request.target, attempt.error
    kind = error.kind if error else None
    hint_s = max(attempt.retry_after_s or 0.0, (error and error.retry_after_s) or 0.0)
    longest_s = state.retry_for_s * _RATE_LIMIT_FACTOR
    if hint_s > longest_s:
        note = f"{target.host} asks to wait {hint_s:,.0f} s ({messages.outage(attempt)})"
        return GiveUp(Cause.OUTAGE, note, whole_model=True)
    note = f"{target.name} kept failing ({messages.outage(attempt)})"
    down_after_s = longest_s if kind == "rate_limit" or hint_s else 2 * state.retry_for_s
    if state.model_failures >= _FAILURES_WHEN_DOWN and state.model_failing_s > down_after_s:
        return GiveUp(Cause.OUTAGE, note, whole_model=True)
    # Waits double from 1/255 of `--retry-for` up to 64/255, so that nine of them add up to it.
    doublings = min(state.failures + state.rate_limits, 6)
    wait_s = max(hint_s, state.retry_for_s / 255 * 2**doublings * jitter)
    if kind == "rate_limit":
        after = replace(state, rate_limits=state.rate_limits + 1)
    else:
        timeouts = state.timeouts + (attempt.broke == "timeout")
        after = replace(state, failures=state.failures + 1, timeouts=timeouts)
    if (
        attempt.should_retry is False
        or after.failures >= _MOST_FAILURES
        or after.timeouts >= _MOST_TIMEOUTS
        or state.waited_s >= longest_s
    ):
        return GiveUp(Cause.OUTAGE, note)
    slow_down = kind in ("rate_limit", "overloaded") or attempt.status == 503
    return Wait(wait_s, replace(after, waited_s=state.waited_s + wait_s), slow_down)
