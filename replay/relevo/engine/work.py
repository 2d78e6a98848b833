"""Finds the trials that still need paid calls, and those whose result is known already."""

import random
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from relevo.cases import Turn
from relevo.client import Cause, ModelRequest, PricedRequest, RequestPricer, typical_usd
from relevo.engine.costs import with_costs
from relevo.engine.plan import Job, Plan, Row, recorded_model
from relevo.engine.recorded_tools import recorded_route
from relevo.engine.unseen_tokens import BYTES_PER_TOKEN
from relevo.pricing import Prices
from relevo.runs import Entry, TrialKey
from relevo.runs.model import Trial
from relevo_proxy.dialects import Untranslatable

Unanswered = Literal["skipped", "missing"]
_CHANGED = "its request, or the results that its tool calls get, have changed since the run"


class PendingTrial(Struct, frozen=True):
    """A trial whose model calls have not been made yet."""

    job: Job
    repeat: int
    request: ModelRequest
    priced: PricedRequest
    cut_at: int | None = None
    """The output limit that cut an earlier attempt short. This attempt gets a higher one."""

    @property
    def key(self) -> TrialKey:
        return (self.job.case.id, self.job.side, self.repeat)

    @property
    def first_priced(self) -> PricedRequest | None:
        """Return the priced request, unless it must be priced again with a higher output limit."""
        return None if self.cut_at else self.priced

    @property
    def steps(self) -> int:
        """Count the model calls that the trial is likely to take."""
        return self.job.case.turn.steps if self.job.case.turn else 1

    @property
    def typical_step_usd(self) -> float | None:
        """Estimate the mean cost of the trial's calls. In a turn, the input grows at each step."""
        turn = self.job.case.turn
        if turn is None:
            return typical_usd(self.request, self.priced)
        more_input = _mean_growth(turn)
        mean = replace(self.request, typical_input=self.request.typical_input + more_input)
        return typical_usd(mean, self.priced)


def _mean_growth(turn: Turn) -> int:
    """Estimate by how many tokens the mean input of a turn's calls exceeds the first call's."""
    inputs = [usage.tokens.total_input for usage in turn.usage if usage]
    if inputs and len(inputs) == turn.steps:
        return max(sum(inputs) // len(inputs) - inputs[0], 0)
    size = sum(len(call.result_text) + len(str(call.arguments)) for call in turn.own_calls)
    return size // BYTES_PER_TOKEN // 2


class Work(Struct, frozen=True):
    trials: dict[TrialKey, Trial]
    """The trials that need no model call, because their result is known already."""
    calls: list[PendingTrial]


def find_work(
    plan: Plan,
    entries: Mapping[TrialKey, Entry],
    pricer: RequestPricer,
    unasked: Unanswered | None,
    outdated: Container[str],
) -> Work:
    """Find the trials left to run, with the sides interleaved so that all meet the same load.

    When regrading, no call may be made, and `unasked` is the status of a trial that has no entry.
    `outdated` names the cases for which an earlier run's answers cannot be the baseline.
    """
    work = Work({}, [])
    baseline_entries: dict[str, list[Entry]] = {}
    for entry in entries.values():
        if entry.trial.side == 0:
            baseline_entries.setdefault(entry.trial.case, []).append(entry)
    rounds: list[list[PendingTrial]] = [[] for _ in range(plan.repeats)]
    # The cases are shuffled, so that a run that stops early has still seen a fair sample. A resumed
    # run uses a new order, so that it does not start with the calls that stopped it.
    rows = random.Random(None if entries else 0).sample(plan.rows, len(plan.rows))
    for number, row in enumerate(rows):
        case = row[0].case.id
        priced = _price_row(
            row, plan, baseline_entries.get(case, ()), case in outdated, pricer, work
        )
        for repeat, calls in enumerate(rounds):
            first = (number + repeat) % len(row)
            for job in row[first:] + row[:first]:
                if job.request is None or job.side not in priced:
                    continue
                key = (job.case.id, job.side, repeat)
                earlier = entries.get(key)
                saved = job.own(earlier)
                if saved and (saved.trial.status == "answered" or unasked):
                    work.trials[key] = saved.trial
                elif not unasked:
                    cut_at = saved.cut_at if saved else None
                    calls.append(PendingTrial(job, repeat, job.request, priced[job.side], cut_at))
                elif earlier:
                    work.trials[key] = unanswered(job, repeat, _CHANGED)
                else:
                    work.trials[key] = unanswered(job, repeat, "the run did not ask it", unasked)
    work.calls.extend(call for calls in rounds for call in calls)
    return work


def unanswered(
    job: Job, repeat: int, note: str, status: Unanswered = "skipped", cause: Cause | None = None
) -> Trial:
    return Trial(
        case=job.case.id, side=job.side, repeat=repeat, status=status, cause=cause, note=note
    )


def recorded_trials(job: Job, prices: Prices) -> Iterator[Trial]:
    """Yield the case's recording as a trial of the baseline, if it holds an answer."""
    case, recorded = job.case, job.case.recorded
    # An outage during the recording is not the model's failure, just as one during a replay is not.
    if not recorded or not recorded_model(case) or recorded.answer.finish in ("error", "cut"):
        return
    trial = Trial(
        case=case.id,
        side=0,
        answer=recorded.answer,
        route=recorded_route(case, job.suite),
        latency_s=recorded.latency_s,
    )
    usage = case.turn.usage if case.turn else (recorded.usage,)
    # The recording is priced at today's prices, as the candidates are.
    trial = with_costs(trial, usage, recorded.provider, case.request.model, job.suite, prices)
    yield replace(trial, cost_usd=recorded.cost_usd) if trial.cost_usd is None else trial


def _price_row(
    row: Row,
    plan: Plan,
    baseline_entries: Sequence[Entry],
    is_outdated: bool,
    pricer: RequestPricer,
    work: Work,
) -> dict[int, PricedRequest]:
    """Price one case's request on each side, and add to `work` the trials that need no call.

    If the baseline or every candidate must skip the case, all sides skip it, since their answers
    could not be compared with anything.
    """
    priced: dict[int, PricedRequest] = {}
    skipped: dict[int, str] = {}
    for job in row:
        if job.request:
            try:
                priced[job.side] = pricer.price(job.request)
            except Untranslatable as reason:
                skipped[job.side] = str(reason)
    causes = dict.fromkeys(skipped, Cause.UNTRANSLATABLE)
    baseline = row[0]
    if baseline.request is None:
        if plan.sides[0].recorded:
            trials = list(recorded_trials(baseline, pricer.prices))
            why_none = "no answer was recorded"
        elif is_outdated:
            trials, why_none = [], "`read_function` now gives the earlier run's reads other results"
        else:
            trials, why_none = _earlier_trials(baseline, baseline_entries)
        work.trials.update({(trial.case, 0, trial.repeat): trial for trial in trials})
        if not trials:
            skipped[0] = why_none
    if 0 in skipped or len(skipped) == len(row) - 1:
        why = skipped.get(0) or skipped[1]
        skipped |= dict.fromkeys(priced, f"the other side was skipped: {why}")
        priced = {}
    for side, note in skipped.items():
        for repeat in range(plan.repeats if row[side].request else 1):
            trial = unanswered(row[side], repeat, note, cause=causes.get(side))
            work.trials[trial.case, side, repeat] = trial
    return priced


def _earlier_trials(job: Job, entries: Sequence[Entry]) -> tuple[list[Trial], str]:
    """Return an earlier run's trials that can serve as the baseline, or why there are none.

    A baseline that got fewer tool results than the candidate gets would flatter the candidate.
    """
    trials = [entry.trial for entry in entries if entry.asked == job.case.own_digest]
    if not all(map(job.would_run_alike, trials)):
        return [], "the suite's settings now give the earlier run's tool calls other results"
    return trials, "the earlier run has no answer"
