"""Makes paid calls within the budget and rate limits, retrying and adapting them as needed."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Self, TypeVar

import msgspec
from msgspec.structs import replace

from relevo.client import messages
from relevo.client.attempt import Attempt, outbound_proxy
from relevo.client.budget import Budget
from relevo.client.credentials import Credentials
from relevo.client.model_state import ModelState
from relevo.client.pace import STARTING_LIMIT, USUAL_CEILING, Pace
from relevo.client.requests import (
    NO_ADJUSTMENTS,
    ModelRequest,
    PricedRequest,
    RequestPricer,
)
from relevo.client.result import CallResult
from relevo.client.steps import Abort, Accept, Adapt, CallState, GiveUp, Wait, next_step
from relevo.client.targets import Target
from relevo.display import Display
from relevo.options import Limits
from relevo.project import Project
from relevo.runs import Cause, Entry, Journal, Spending
from relevo.wording import counted, dollars
from relevo_proxy.dialects import Untranslatable
from relevo_proxy.dialects.neutral import Reply
from relevo_proxy.errors import UserError

if TYPE_CHECKING:
    from relevo.client.transport import Transport

T = TypeVar("T")

_DRAIN_S = 20.0
_FAILURES_IN_OUTAGE = 8
_FRUGAL_SHARE = 0.1
"""Output limits are lowered once calls with no reported usage take this share of the budget."""
_STOPPED = "the run was stopped"


class Client:
    def __init__(
        self,
        project: Project,
        limits: Limits,
        display: Display,
        before: Spending | None = None,
        pricer: RequestPricer | None = None,
    ) -> None:
        """Set up a client. `before` is what a resumed run had already spent."""
        self.budget = Budget(limits.budget, limits.max_calls, before or Spending())
        self.pricer = pricer or RequestPricer(project, limits.budget)
        self.journal: Journal | None = None
        self.fatal: UserError | None = None
        self._project = project
        self._limits = limits
        self._display = display
        self._models: dict[str, ModelState] = {}
        self._rejected_before: dict[str, frozenset[str]] = {}
        self._paces: dict[str, Pace] = {}
        self._all_providers = asyncio.Semaphore(limits.concurrency or 1_000_000)
        self._stop: GiveUp | None = None
        self._stop_event = asyncio.Event()
        self._timeouts = 0
        self._unsaved = False
        self._transport: Transport | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        if self._transport:
            await self._transport.close()
        try:
            if self.journal:
                self.save()
                self.journal.sync()
        except UserError:
            # Keep an earlier UserError, such as a full disk, as its message says how to resume.
            if not isinstance(error, UserError):
                raise

    def admit(self, target: Target) -> None:
        """Register a model. Raises UserError if it has no key, or no price and no `--max-calls`."""
        if target.name in self._models:
            return
        if self._transport is None:
            # aiohttp is slow to import, and a dry run or a regrade may call no model.
            from relevo.client.transport import Transport

            self._transport = Transport(self._project, self._limits.timeout)
        credentials = Credentials(self._project, target)
        priced = self.pricer.prices.tariff(target.provider_name, target.model)
        if not (priced or target.local or self._limits.max_calls):
            raise UserError(messages.no_price(target))
        if target.provider_name not in self._paces:
            # A local server queues extra calls, which would inflate latency, so it gets few at a
            # time. A local address with a price or a key is taken for a gateway to a remote model.
            queues = target.local and not priced and not credentials.source
            given = self._limits.concurrency
            ceiling = given or (STARTING_LIMIT if queues else USUAL_CEILING)
            rate = target.provider.requests_per_minute
            self._paces[target.provider_name] = Pace(given or STARTING_LIMIT, ceiling, rate)
        pace = self._paces[target.provider_name]
        self._models[target.name] = ModelState(credentials, outbound_proxy(target), pace)

    @property
    def concurrency(self) -> int:
        """Return the most calls that can be in flight at once."""
        return self._limits.concurrency or sum(pace.ceiling for pace in self._paces.values()) or 1

    @property
    def stopped(self) -> str | None:
        """Return why no more calls are being made, or None if they still are."""
        return self._stop.note if self._stop else None

    def down(self, target: Target) -> str | None:
        """Return why the model is no longer being called, if so."""
        down = self._models[target.name].down
        return down.note if down else None

    @property
    def in_outage(self) -> bool:
        """Tell whether some model keeps failing, but is still being retried."""
        models = self._models.values()
        return any(m.failures_in_a_row >= _FAILURES_IN_OUTAGE and not m.down for m in models)

    def notes(self) -> list[str]:
        """List what the report must say about the calls."""
        now = {name: model.learned.rejected for name, model in self._models.items()}
        rejected = sorted((self._rejected_before | now).items())
        notes = [messages.adapted(name, each) for name, names in rejected for each in sorted(names)]
        if self._timeouts:
            notes.append(
                f"{counted(self._timeouts, 'attempt')} got no data within --timeout. Latency "
                "leaves that wait out."
            )
        if assumed := self.budget.assumed:
            notes.append(
                f"Calls that failed or gave no usage may have cost up to {dollars(assumed)} more, "
                "which counts against the budget."
            )
        return notes

    def remember(self, target: Target, entry: Entry) -> None:
        """On a resume, restore the parameters that a journal entry says the model refused."""
        rejected = self._rejected_before.get(target.name, frozenset()) | frozenset(entry.rejected)
        self._rejected_before[target.name] = rejected
        if model := self._models.get(target.name):
            model.learned = replace(model.learned, rejected=model.learned.rejected | rejected)

    def save(self) -> None:
        """Write the journal's new entries, in one commit with what has been spent."""
        if self.journal:
            self.journal.flush(self.budget.spending)
        self._unsaved = False

    def record(self, entry: Entry) -> None:
        """Add an entry to the journal, to be committed by the event loop's next iteration."""
        if self.journal:
            self.journal.add(entry)
        self._unsaved = True
        asyncio.get_running_loop().call_soon(self._save_if_needed)

    def _save_if_needed(self) -> None:
        try:
            if self._unsaved:
                self.save()
        except UserError as error:
            self.stop(_STOPPED, error)

    def stop(self, reason: str, fatal: UserError | None = None, cause: Cause | None = None) -> None:
        """Start no more attempts. Those in flight may finish, since they are billed anyway."""
        self._stop = self._stop or GiveUp(cause or Cause.STOPPED, reason)
        self.fatal = self.fatal or fatal
        self._stop_event.set()

    def go_on(self) -> None:
        """Resume after a stop. A model whose key, name or URL caused the stop stays disabled."""
        self._stop = self.fatal = None
        self._stop_event.clear()

    async def each(
        self, items: Iterable[T], work: Callable[[T], Awaitable[object]], at_once: int
    ) -> None:
        """Run `work` on the items in order, `at_once` at a time.

        After an error or Ctrl-C, calls in flight get `_DRAIN_S` seconds to finish.
        """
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
            self.stop(_STOPPED)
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
        request: ModelRequest,
        priced: PricedRequest | None = None,
        min_output: int = 0,
        judge: bool = False,
    ) -> CallResult:
        """Call a model that was passed to `admit`. A failure is returned as `CallResult.cause`.

        `priced` avoids preparing the request again. `min_output` is the lowest output limit that
        Relevo may set. `judge` adds the cost to the judges' total. Nothing is awaited after the
        last attempt, so the caller can save the result in the same commit as its cost.
        """
        result = await self._call_with_retries(request, priced, min_output)
        if judge:
            unknown = result.reply and self._cost(request.target, result.reply) is None
            self.budget.book_to_judges(None if unknown else result.charged_usd)
        return result

    async def _call_with_retries(
        self, request: ModelRequest, priced: PricedRequest | None, min_output: int
    ) -> CallResult:
        model = self._models[request.target.name]
        state = CallState(request=request, retry_for_s=self._limits.retry_for)
        charged_usd = 0.0
        # Set by `Adapt`: the refused request, and the result to return if adapting changes nothing.
        refused: tuple[PricedRequest, CallResult] | None = None
        while True:
            async with model.pace, self._all_providers:
                adjustments = state.adjustments.merged(model.learned)
                frugal = self.budget.assumed > _FRUGAL_SHARE * self.budget.usd
                as_priced = None if frugal or adjustments != NO_ADJUSTMENTS else priced
                try:
                    sent = as_priced or self.pricer.price(request, adjustments, min_output, frugal)
                except Untranslatable as reason:
                    return _unanswered(GiveUp(Cause.UNTRANSLATABLE, str(reason)), charged_usd)
                if refused and sent.sends_the_same_as(refused[0]):
                    return refused[1]
                outcome = await self._attempt(model, request, sent)
                if isinstance(outcome, GiveUp):
                    return _unanswered(outcome, charged_usd)
                attempt, usd = outcome
                charged_usd += usd
                state = model.refreshed(state, adjustments)
                step = next_step(state, sent, attempt, random.uniform(0.75, 1.25))
                for parameter in model.record(attempt, step, adjustments):
                    self._display.say(messages.adapted(request.target.name, parameter))
            match step:
                case Wait():
                    state, refused = step.state, None
                    await self._sleep(step.seconds)
                case Adapt():
                    refused = sent, self._result(state, step.otherwise, sent, attempt, charged_usd)
                    state = replace(state, adjustments=step.adjustments)
                case Abort():
                    return _unanswered(self._abort(model, step.error), charged_usd)
                case _:
                    return self._result(state, step, sent, attempt, charged_usd)

    async def _attempt(
        self, model: ModelState, request: ModelRequest, priced: PricedRequest
    ) -> tuple[Attempt, float] | GiveUp:
        """Send the request once, unless stopped or over budget. Return the attempt and its cost."""
        if halt := self._stop or model.down:
            return halt
        worst_usd = max(priced.worst_usd, 2 * model.overrun_usd)
        if cap := await self.budget.reserve(worst_usd):
            self.stop(self.budget.describe(cap), cause=cap)
            return GiveUp(cap, self.budget.describe(cap))
        prepared, target = priced.prepared, request.target
        body = msgspec.json.encode(prepared.body)
        headers = prepared.headers
        if target.local or model.proxy:
            # The URL may point at Relevo's own proxy, which must not record a replay as traffic.
            headers = {**headers, "x-relevo-skip": "1"}
        attempt = None
        was_sent = False
        try:
            while not self._stop and (wait_s := model.pace.try_start(time.monotonic())):
                await self._sleep(wait_s)
            if halt := self._stop or model.down:
                return halt
            try:
                headers = await model.credentials.headers(
                    prepared.dialect, prepared.url, headers, body
                )
            except UserError as error:
                return self._abort(model, error)
            if worst_usd or self._limits.max_calls:
                # Save the budget reservation before sending, so that it counts after a crash. The
                # sleep lets all attempts that start in this event loop iteration share one commit.
                self._unsaved = True
                await asyncio.sleep(0)
                if self._unsaved:
                    self.save()
            assert self._transport, "admitting a model opens the transport"
            was_sent = True
            attempt = await self._transport.post(prepared, headers, body, model.proxy)
        finally:
            self.budget.release(worst_usd)
            if was_sent and attempt is None:
                self.budget.charge(worst_usd, assumed=True)
        self._timeouts += attempt.broke == "timeout"
        cost = self._cost(target, attempt.answer) if attempt.answer else None
        may_be_gateway = target.provider_name in self._project.config.providers
        if cost is not None:
            self.budget.charge(cost)
            if cost > priced.worst_usd:
                model.overrun_usd = max(model.overrun_usd, cost)
        elif attempt.may_be_billed(may_be_gateway):
            self.budget.charge(worst_usd, assumed=True)
        return attempt, cost or 0.0

    def _abort(self, model: ModelState, error: UserError) -> GiveUp:
        model.down = model.down or GiveUp(Cause.STOPPED, str(error))
        self.stop(_STOPPED, error)
        return GiveUp(Cause.STOPPED, _STOPPED)

    async def _sleep(self, seconds: float) -> None:
        """Wait, unless the run is stopped meanwhile."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stop_event.wait(), seconds)

    def _priced_as(self, target: Target, reply: Reply) -> str:
        has_price = self.pricer.prices.tariff(target.provider_name, target.model)
        return target.model if has_price else reply.model or target.model

    def _cost(self, target: Target, reply: Reply) -> float | None:
        if reply.usage is None:
            return None
        model = self._priced_as(target, reply)
        return self.pricer.prices.cost(target.provider_name, model, reply.usage)

    def _result(
        self,
        state: CallState,
        end: Accept | GiveUp,
        sent: PricedRequest,
        attempt: Attempt,
        usd: float,
    ) -> CallResult:
        if end.cause is Cause.OUTPUT_LIMIT:
            limit = sent.prepared.max_output_tokens
            return replace(_unanswered(end, usd), changes=sent.changes, cut_at=limit)
        if isinstance(end, GiveUp):
            return _unanswered(end, usd)
        return CallResult(
            cause=end.cause,
            note=end.note,
            changes=sent.changes,
            reply=end.reply,
            body=attempt.body,
            sent=sent,
            priced_as=self._priced_as(state.request.target, end.reply),
            latency_s=attempt.elapsed_s,
            first_token_s=attempt.first_token_s,
            rejected=tuple(sorted(state.adjustments.rejected)),
            charged_usd=usd,
        )


def _unanswered(end: Accept | GiveUp, charged_usd: float) -> CallResult:
    return CallResult(cause=end.cause, note=end.note, charged_usd=charged_usd)
