"""Paid calls: within the budget, at each provider's pace, retried, and adapted when refused."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Literal, Self, TypeVar

import msgspec
from msgspec import Struct

from relevo.client.budget import Budget
from relevo.client.limits import Limits
from relevo.client.pace import USUAL_CEILING, Pace
from relevo.client.patience import Patience
from relevo.client.recovery import Adapt, End, ModelState, Tries, recover
from relevo.client.requests import MOST_OUTPUT, ModelRequest, PricedRequest, RequestPricer
from relevo.client.targets import Target, api_key
from relevo.client.transport import Attempt, open_session, outbound_proxy, post
from relevo.display import Display
from relevo.project import Project
from relevo.runs.causes import Cause
from relevo.runs.journal import Entry, Journal, Spending
from relevo.wording import dollars
from relevo_proxy.dialects import Prepared, Untranslatable, against_limit, auth_headers
from relevo_proxy.dialects.neutral import Reply
from relevo_proxy.errors import UserError

T = TypeVar("T")

_FASTEST_TOKENS_PER_S = 2000
_PUSHBACK = (429, 503, 529)
_DRAIN_S = 20.0
_FAILURES_IN_OUTAGE = 8


class CallResult(Struct, frozen=True, kw_only=True):
    status: Literal["answered", "skipped", "missing"]
    cause: Cause | None = None
    note: str = ""
    changes: tuple[str, ...] = ()
    reply: Reply | None = None
    latency_s: float | None = None
    first_token_s: float | None = None
    rejected: tuple[str, ...] = ()
    cut_at: int | None = None
    charged_usd: float = 0.0
    """What the reported usage costs."""


class Client:
    def __init__(
        self,
        project: Project,
        limits: Limits,
        display: Display,
        before: Spending | None = None,
        pricer: RequestPricer | None = None,
    ) -> None:
        self.budget = Budget(limits.budget, limits.max_calls, before or Spending())
        self.pricer = pricer or RequestPricer(project, limits.budget, USUAL_CEILING)
        self.journal: Journal | None = None
        self.stopped: str | None = None
        self.fatal: UserError | None = None
        self.given_up = 0
        """The attempts that were silent for too long."""
        self._project = project
        self._limits = limits
        self._display = display
        self._models: dict[str, ModelState] = {}
        self._rejected: defaultdict[str, frozenset[str]] = defaultdict(frozenset)
        self._paces: dict[str, Pace] = {}
        self._everyone = asyncio.Semaphore(limits.concurrency or 1_000_000)
        self._woken = asyncio.Event()

    async def __aenter__(self) -> Self:
        self._session = open_session(self._project, self._limits.timeout)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()
        if self.journal:
            self.save()
            self.journal.sync()

    def admit(self, target: Target) -> None:
        """Fail now, before anything is spent, if the model has no key or cannot be capped."""
        if target.name in self._models:
            return
        key = api_key(self._project, target)
        priced = self.pricer.prices.tariff(target.provider_name, target.model)
        if not (priced or target.local or self._limits.max_calls):
            raise UserError(
                f"No price is known for {target.name}, so the budget could not hold. Check the "
                f'name; or give its price under [prices."{target.name}"] in replay.toml, as input '
                "and output in USD per million tokens; or cap the run with --max-calls N."
            )
        self._models[target.name] = ModelState(key, outbound_proxy(target), Patience(target.local))
        self._paces.setdefault(target.provider_name, Pace(self._limits.concurrency, target.local))

    @property
    def concurrency(self) -> int:
        return self._limits.concurrency or sum(pace.most for pace in self._paces.values()) or 1

    def down(self, target: Target) -> str | None:
        return self._models[target.name].down

    @property
    def in_outage(self) -> bool:
        """A model keeps failing, and has not been given up yet."""
        return any(m.failures >= _FAILURES_IN_OUTAGE and not m.down for m in self._models.values())

    def adaptations(self) -> list[tuple[str, str]]:
        """Each model, with each parameter that it refused."""
        return sorted((name, each) for name, names in self._rejected.items() for each in names)

    def notes(self) -> list[str]:
        """List what the report must say of the calls."""
        notes = [adapted(model, name) for model, name in self.adaptations()]
        if assumed := self.budget.assumed:
            notes.append(
                f"Calls that failed or gave no usage may have cost up to {dollars(assumed)} more."
            )
        return notes

    def remember(self, target: Target, entry: Entry) -> None:
        """Take up what the model showed before the run was resumed."""
        self._rejected[target.name] |= frozenset(entry.rejected)
        if (model := self._models.get(target.name)) and entry.trial.latency_s is not None:
            model.patience.answered(entry.trial.latency_s)

    def save(self) -> None:
        if self.journal:
            self.journal.flush(self.budget.spending)

    def stop(self, reason: str, fatal: UserError | None = None) -> None:
        """Start no more attempts. Those in flight are paid for, so they may finish."""
        self.stopped = self.stopped or reason
        self.fatal = self.fatal or fatal
        self._woken.set()

    def go_on(self) -> None:
        self.stopped = None
        self._woken.clear()

    async def each(
        self, items: Iterable[T], work: Callable[[T], Awaitable[object]], at_once: int
    ) -> None:
        """Do the work in order, so many at once. Whatever ends it early, paid calls finish."""
        queue = iter(items)
        halted = False

        async def worker() -> None:
            for item in queue:
                if halted or self.fatal:
                    return
                await work(item)

        workers = [asyncio.create_task(worker()) for _ in range(at_once)]
        try:
            done, _ = await asyncio.wait(workers, return_when=asyncio.FIRST_EXCEPTION)
            for task in done:
                task.result()
        except BaseException as error:
            halted = True
            self.stop("the run was stopped")
            if self.budget.in_flight and isinstance(error, asyncio.CancelledError):
                self._display.say("Waiting for the calls in flight. Press Ctrl-C again to quit.")
            await asyncio.wait(workers, timeout=_DRAIN_S)
            for task in workers:
                task.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
            raise
        if self.fatal:
            raise self.fatal

    async def call(
        self,
        ask: ModelRequest,
        priced: PricedRequest | None = None,
        min_output: int = 0,
        judge: bool = False,
    ) -> CallResult:
        """Nothing is awaited after the last attempt, so the caller can save it with its cost."""
        model = self._models[ask.target.name]
        tries = Tries()
        try:
            result = await self._until_done(ask, priced, min_output, model, tries)
        finally:
            model.patience.in_doubt.discard(id(tries))
        if judge and self.budget.judge_usd is not None:
            tariff = self.pricer.prices.tariff(ask.target.provider_name, ask.target.model)
            unknown = result.reply and not (result.reply.usage and (tariff or result.charged_usd))
            self.budget.judge_usd = None if unknown else self.budget.judge_usd + result.charged_usd
        return result

    async def _until_done(
        self,
        ask: ModelRequest,
        quoted: PricedRequest | None,
        min_output: int,
        model: ModelState,
        tries: Tries,
    ) -> CallResult:
        pace = self._paces[ask.target.provider_name]
        last: tuple[PricedRequest, CallResult] | None = None
        while True:
            async with pace, self._everyone:
                while not self.stopped and (pause := pace.paused_until - time.monotonic()) > 0:
                    await self._sleep(pause)
                tries.rejected |= self._rejected[ask.target.name]
                tries.most_output = min(tries.most_output, model.most_output)
                roomy = model.wordy
                if tries.rejected or tries.most_output < MOST_OUTPUT or roomy:
                    quoted = None
                try:
                    quote = quoted or self.pricer.price(
                        ask, tries.rejected, min_output, tries.most_output, roomy
                    )
                except Untranslatable as reason:
                    return _ended(End("skipped", str(reason)), tries)
                if last and last[0].prepared.body == quote.prepared.body:
                    return last[1]
                sent_at = time.monotonic()
                attempt = await self._attempt(ask, quote, model, tries)
                if attempt is None:
                    return _ended(End("missing", model.down or self.stopped or ""), tries)
                reply = attempt.reply
                if reply and _whole(reply):
                    reply = against_limit(reply, quote.prepared.max_output_tokens)
                    pace.answered(sent_at, attempt.elapsed_s)
                    result = self._answered(ask, quote, attempt, reply, model, tries)
                    if not result.cut_at or roomy:
                        return result
                    model.wordy = True
                    last = quote, result
                    continue
                match recover(ask, quote, attempt, model, tries, self._limits.retry_for):
                    case UserError() as error:
                        self.stop("the run was stopped", error)
                        return _ended(End("missing", "the run was stopped"), tries)
                    case End() as end:
                        return _ended(end, tries)
                    case Adapt(otherwise):
                        last = quote, _ended(otherwise, tries)
                        continue
                    case float() | int() as wait_s:
                        if attempt.status in _PUSHBACK:
                            pace.refused(sent_at, wait_s)
            await self._sleep(wait_s)

    async def _sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._woken.wait(), seconds)

    async def _attempt(
        self, ask: ModelRequest, quote: PricedRequest, model: ModelState, tries: Tries
    ) -> Attempt | None:
        if self.stopped or model.down:
            return None
        worst = max(quote.worst_usd, 2 * model.overrun_usd)
        if cap := await self.budget.reserve(worst):
            self.stop(cap)
            return None
        if self.stopped or model.down:
            self.budget.settle(worst, None)
            return None
        prepared = quote.prepared
        headers = {"content-type": "application/json", **prepared.headers}
        if model.key:
            headers |= auth_headers(prepared.dialect, ask.target.provider, model.key)
        if model.patience.local or model.proxy:
            headers["x-relevo-skip"] = "1"  # Should it be the recorder: a replay is not traffic.
        if worst or self._limits.max_calls:
            self.save()
        charged: float | None = worst
        assumed = True
        try:
            attempt = await self._post(ask, prepared, headers, model, tries)
            charged, assumed = self._charge(ask, quote, attempt)
        finally:
            self.budget.settle(worst, charged, assumed)
        if charged and not assumed:
            tries.charged_usd += charged
            if charged > quote.worst_usd:
                model.overrun_usd = max(model.overrun_usd, charged)
        return attempt

    async def _post(
        self,
        ask: ModelRequest,
        prepared: Prepared,
        headers: dict[str, str],
        model: ModelState,
        tries: Tries,
    ) -> Attempt:
        pace, patience = self._paces[ask.target.provider_name], model.patience
        given_up = tries.counts["silent"] if tries.counts else 0
        stalled = False

        def too_long(silence_s: float) -> bool:
            nonlocal stalled
            if not stalled and (stalled := patience.stalled(silence_s, pace.held_back)):
                pace.stall(+1)
            wait_s = patience.wait_s(ask.typical_output, given_up)
            return not self._limits.timeout and patience.give_up(id(tries), silence_s, wait_s)

        body = msgspec.json.encode(prepared.body)
        try:
            attempt = await post(
                self._session, prepared.dialect, prepared.url, headers, body, model.proxy, too_long
            )
        finally:
            if stalled:
                pace.stall(-1)
        self.given_up += attempt.broke == "silent"
        return attempt

    def _charge(
        self, ask: ModelRequest, quote: PricedRequest, attempt: Attempt
    ) -> tuple[float | None, bool]:
        """What an attempt cost, and whether that is only the most that it can have."""
        if not attempt.billed:
            return None, False
        reply, target = attempt.reply, ask.target
        if reply and reply.usage and _whole(reply):
            cost = self.pricer.prices.cost(target.provider_name, target.model, reply.usage)
            return cost or 0.0, False
        if quote.tariff is None:
            return 0.0, True
        if attempt.broke in ("timeout", "silent"):
            return quote.worst_usd, True  # The provider may go on writing after we have left.
        written = max(attempt.received, int(attempt.elapsed_s * _FASTEST_TOKENS_PER_S))
        return min(quote.worst_usd, quote.tariff.worst(ask.most_input, written)), True

    def _answered(
        self,
        ask: ModelRequest,
        quote: PricedRequest,
        attempt: Attempt,
        reply: Reply,
        model: ModelState,
        tries: Tries,
    ) -> CallResult:
        model.answered, model.failures = True, 0
        model.flaky = model.flaky or bool(tries.counts)
        model.patience.answered(attempt.silence_s)
        for parameter in sorted(tries.rejected - self._rejected[ask.target.name]):
            self._display.say(adapted(ask.target.name, parameter))
        self._rejected[ask.target.name] |= tries.rejected
        if not tries.crowded:
            model.most_output = min(model.most_output, tries.most_output)
        result = CallResult(
            status="answered",
            changes=quote.changes,
            reply=reply,
            latency_s=attempt.elapsed_s,
            first_token_s=attempt.first_token_s,
            rejected=tuple(sorted(tries.rejected)),
            charged_usd=tries.charged_usd,
        )
        limit = quote.prepared.max_output_tokens
        if reply.finish != "length" or ask.own_limit or not limit or limit >= tries.most_output:
            return result
        if reply.usage and reply.usage.tokens.output < 0.9 * limit:
            return result
        note = f"cut short by the limit of {limit:,} tokens that Relevo set; resuming allows more"
        return msgspec.structs.replace(result, status="missing", note=note, cut_at=limit)


def _whole(reply: Reply) -> bool:
    """A bad ending of the model's own, such as a malformed tool call, is still its answer."""
    return not reply.error and reply.finish != "cut" and reply.raw_finish != "error"


def _ended(end: End, tries: Tries) -> CallResult:
    return CallResult(status=end.status, note=end.note, charged_usd=tries.charged_usd)


def adapted(model: str, parameter: str) -> str:
    return f"{model} refused the parameter {parameter}, so its requests were adapted."
