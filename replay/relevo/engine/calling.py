"""The first phase: get an answer for each case, side and repeat that has none yet."""

import asyncio
import random
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from relevo.answers import answer_of
from relevo.cases.model import Suite
from relevo.client import CallResult, Client, ModelRequest, PricedRequest, RequestPricer
from relevo.engine.plan import Job, Plan, recorded_model
from relevo.pricing import Prices
from relevo.runs.journal import Entry, Journal, Slot
from relevo.runs.model import Trial
from relevo_proxy.dialects import Untranslatable
from relevo_proxy.dialects.neutral import Usage
from relevo_proxy.errors import UserError

_FIRST_ANSWER_WAIT_S = 10.0
_REFUSALS_TO_TELL = 50
_MORE_ROOM = 4
_AT_ONCE_IN_OUTAGE = 4

Status = Literal["skipped", "missing"]


class Call(Struct, frozen=True):
    job: Job
    repeat: int
    ask: ModelRequest
    quote: PricedRequest
    min_output: int = 0
    """The lowest limit on its output, after one that was too low."""


class Work(Struct, frozen=True):
    trials: dict[Slot, Trial]
    """Those that need no call. Calls add theirs."""
    calls: list[Call]


def find_work(
    plan: Plan, entries: dict[Slot, Entry], pricer: RequestPricer, unasked: Status | None
) -> Work:
    """What is left to do, with the sides interleaved so that each meets the same load and cache.

    With `unasked`, no call may be made, and a trial that has no entry takes that status.
    """
    work = Work({}, [])
    borrowed: dict[str, list[Entry]] = {}
    for entry in entries.values():
        if entry.trial.side == 0:
            borrowed.setdefault(entry.trial.case, []).append(entry)
    rounds: list[list[Call]] = [[] for _ in range(plan.repeats)]
    # In a random order, a run that stops early has still seen a fair sample.
    # A resume takes another, so as not to start with the very calls that stopped the run.
    rows = random.Random(None if entries else 0).sample(plan.rows, len(plan.rows))
    for number, row in enumerate(rows):
        quotes = _quote_row(row, plan, borrowed, pricer, work)
        for repeat, calls in enumerate(rounds):
            turn = (number + repeat) % len(row)
            for job in row[turn:] + row[:turn]:
                quote = quotes.get(job.side)
                if job.ask is None or quote is None:
                    continue
                slot = (job.case.id, job.side, repeat)
                earlier = entries.get(slot)
                fits = earlier if earlier and earlier.asked == job.asked else None
                if fits and (fits.trial.status == "answered" or unasked):
                    work.trials[slot] = fits.trial
                elif not unasked:
                    min_output = _MORE_ROOM * (fits.cut_at or 0) if fits else 0
                    if min_output:
                        quote = pricer.price(job.ask, min_output=min_output)
                    calls.append(Call(job, repeat, job.ask, quote, min_output))
                else:
                    note = "the request has changed since" if earlier else "the run did not ask it"
                    work.trials[slot] = _trial(job, repeat, "skipped" if earlier else unasked, note)
    work.calls.extend(call for calls in rounds for call in calls)
    return work


def _quote_row(
    row: tuple[Job, ...],
    plan: Plan,
    borrowed: dict[str, list[Entry]],
    pricer: RequestPricer,
    work: Work,
) -> dict[int, PricedRequest]:
    """The sides to call on one case. A side whose answer would have no pair is not paid for."""
    quotes: dict[int, PricedRequest] = {}
    skipped: dict[int, str] = {}
    for job in row:
        if job.ask:
            try:
                quotes[job.side] = pricer.price(job.ask)
            except Untranslatable as reason:
                skipped[job.side] = str(reason)
    first = row[0]
    if first.ask is None:
        recorded = plan.sides[0].recorded
        kept = (
            e.trial for e in borrowed.get(first.case.id, ()) if e.asked == first.case.own_digest
        )
        trials = list(_recording(first, pricer.prices) if recorded else kept)
        work.trials.update({(t.case, 0, t.repeat): t for t in trials})
        if not trials:
            skipped[0] = "no answer was recorded" if recorded else "the earlier run has no answer"
    if 0 in skipped or len(skipped) == len(row) - 1:
        why = skipped.get(0) or skipped[1]
        skipped |= dict.fromkeys(quotes, f"the other side was skipped: {why}")
        quotes = {}
    for side, note in skipped.items():
        for repeat in range(plan.repeats if row[side].ask else 1):
            work.trials[first.case.id, side, repeat] = _trial(row[side], repeat, "skipped", note)
    return quotes


def _trial(job: Job, repeat: int, status: Status, note: str) -> Trial:
    return Trial(case=job.case.id, side=job.side, repeat=repeat, status=status, note=note)


def _recording(job: Job, prices: Prices) -> Iterator[Trial]:
    recorded = job.case.recorded
    # An outage in production is no more the model's failure than one in a replay.
    if recorded and recorded_model(job.case) and recorded.answer.finish not in ("error", "cut"):
        trial = Trial(
            case=job.case.id, side=0, answer=recorded.answer, latency_s=recorded.latency_s
        )
        # At today's prices, as the candidates are.
        model = job.case.request.model
        trial = _priced(trial, recorded.usage, recorded.provider, model, job.suite, prices)
        yield replace(trial, cost_usd=recorded.cost_usd) if trial.cost_usd is None else trial


def _priced(
    trial: Trial, usage: Usage | None, provider: str, model: str, suite: Suite, prices: Prices
) -> Trial:
    if usage is None:
        return trial
    rate = suite.production.cache_rate if suite.production else None
    return replace(
        trial,
        tokens=usage.tokens,
        cost_usd=prices.cost(provider, model, usage),
        cold_cost_usd=prices.cost_at_cache_rate(provider, model, usage, 0.0),
        production_cost_usd=(
            None if rate is None else prices.cost_at_cache_rate(provider, model, usage, rate)
        ),
    )


class Caller:
    def __init__(
        self, client: Client, journal: Journal, work: Work, advance: Callable[[int, int], None]
    ) -> None:
        self._client = client
        self._journal = journal
        self._work = work
        self._advance = advance
        self._taken: set[int] = set()
        self._done = 0
        self._refusals = 0
        self._few = asyncio.Semaphore(_AT_ONCE_IN_OUTAGE)
        self._by_model: dict[tuple[int, str], list[Call]] = {}
        for call in work.calls:
            self._by_model.setdefault((call.job.side, call.ask.target.name), []).append(call)
        self._unproven = len(self._by_model)
        self._all_proven = asyncio.Event()

    async def run(self) -> None:
        """Each model must first answer once, so a bad key or name wastes one call at most."""
        client = self._client
        steps: list[Call | list[Call]] = [*self._by_model.values(), *self._work.calls]
        wait = asyncio.create_task(self._start_anyway())
        try:
            await client.each(steps, self._step, max(client.concurrency, len(self._by_model)))
        finally:
            wait.cancel()

    async def _start_anyway(self) -> None:
        """A slow first answer holds nobody up for long. A model that only refuses does."""
        while True:
            before = self._refusals
            await asyncio.sleep(_FIRST_ANSWER_WAIT_S)
            if self._refusals == before:
                self._all_proven.set()
                return

    async def _step(self, step: Call | list[Call]) -> None:
        if isinstance(step, Call):
            await self._all_proven.wait()
            await self._make(step)
            return
        try:
            await self._prove(step)
        finally:
            self._unproven -= 1
            if not self._unproven:
                self._all_proven.set()

    async def _prove(self, calls: list[Call]) -> None:
        notes = []
        for call in calls[:_REFUSALS_TO_TELL]:
            result = await self._make(call)
            if result is None or result.status != "skipped":
                return
            notes.append(result.note)
            self._refusals += 1
        side = calls[0].job.side
        alone = sum(other == side for other, _ in self._by_model) == 1
        trials = self._work.trials.values()
        if alone and not any(trial.side == side and trial.answer for trial in trials):
            error = UserError(
                f"{calls[0].ask.target.name} took none of the requests. The first was {notes[0]}. "
                "Check the model's name and the provider's dialect, or drop the parameter under "
                "[models] in replay.toml."
            )
            self._client.stop(str(error), error)

    async def _make(self, call: Call) -> CallResult | None:
        if id(call) in self._taken:
            return None
        self._taken.add(id(call))
        job, target, client = call.job, call.ask.target, self._client
        # Else the healthy side would run far ahead, on answers that may never get their pair.
        async with self._few if client.in_outage else nullcontext():
            result = await client.call(call.ask, call.quote, call.min_output)
        trial = Trial(
            case=job.case.id,
            side=job.side,
            repeat=call.repeat,
            status=result.status,
            cause=result.cause,
            note=result.note,
            changes=result.changes,
        )
        if result.reply and result.status == "answered":
            trial = replace(
                trial,
                answer=answer_of(result.reply),
                latency_s=result.latency_s,
                first_token_s=result.first_token_s,
            )
            usage, prices = result.reply.usage, client.pricer.prices
            trial = _priced(trial, usage, target.provider_name, result.priced_as, job.suite, prices)
        self._work.trials[trial.case, trial.side, trial.repeat] = trial
        cut_at = result.cut_at or call.min_output // _MORE_ROOM or None
        self._journal.add(Entry(trial, job.asked, result.rejected, cut_at, job.case.source_id))
        client.save()
        self._done += 1
        if not client.stopped:
            self._advance(self._done, len(self._work.calls))
            self._stop_if_unpaired(result)
        return result

    def _stop_if_unpaired(self, result: CallResult) -> None:
        """With the baseline down, or every candidate, no answer would have its pair."""
        if result.status != "missing":
            return
        down = {
            key: self._client.down(calls[0].ask.target) for key, calls in self._by_model.items()
        }
        for is_baseline in (True, False):
            reasons = [why for (side, _), why in down.items() if (side == 0) == is_baseline]
            if reasons and all(reasons):
                self._client.stop(str(reasons[0]))
