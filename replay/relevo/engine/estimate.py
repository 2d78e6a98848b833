"""Estimates what the rest of a run will cost, from typical output. Nothing is sent."""

import math
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from msgspec import Struct

from relevo.client import RequestPricer, Target, typical_usd
from relevo.engine.grading import edits_for, judges_of, subjects_of
from relevo.engine.judge_choice import JudgeChoice
from relevo.engine.plan import Plan
from relevo.engine.work import PendingTrial, Work
from relevo.grading import TrialGrader, judge_request
from relevo.runs.model import Trial
from relevo.wording import counted, dollars, listed, printable
from relevo_graders import Answer, Cache, Services
from relevo_proxy.dialects import Untranslatable

_USUAL_ANSWER_CHARACTERS = 1000


class ModelCostEstimate(Struct, kw_only=True):
    """The estimated calls and cost of one side or one judge in a run."""

    model: str
    calls: int = 0
    cost_usd: float | None = 0.0
    """The estimated cost, or None if a model has no price."""
    dearest_call_usd: float = 0.0
    """The worst-case cost of the most expensive required call, which must fit in the budget."""
    optional_calls: int = 0
    """The number of a judge's calls that are made only if answers differ and the budget allows."""
    optional_cost_usd: float = 0.0
    picked: bool = False
    """True for a judge that was chosen automatically, because the user named none."""
    changes: dict[str, list[str]] = {}
    """The cases affected by each change to the request."""
    skipped: dict[str, list[str]] = {}
    """The cases that will be skipped, by reason."""

    def add(
        self, typical: float | None, worst: float, calls: int = 1, optional: bool = False
    ) -> None:
        self.calls += calls
        unknown = typical is None or self.cost_usd is None
        self.cost_usd = None if unknown else (self.cost_usd or 0.0) + calls * (typical or 0.0)
        if optional:
            self.optional_calls += calls
            self.optional_cost_usd += calls * (typical or 0.0)
        else:
            self.dearest_call_usd = max(self.dearest_call_usd, worst)


class DryRun(Struct, frozen=True, kw_only=True):
    cases: int
    calls: int
    cost_usd: float | None
    """The estimated total cost, or None if any model has no price."""
    priced_cost_usd: float
    budget_usd: float
    sides: tuple[ModelCostEstimate, ...]
    judges: tuple[ModelCostEstimate, ...]
    untested: tuple[str, ...] = ()
    """The cases whose checks a fluent but wrong answer would pass."""

    @property
    def required_calls(self) -> int:
        return self.calls - sum(judge.optional_calls for judge in self.judges)

    @property
    def required_cost_usd(self) -> float:
        """Return the cost that the budget must cover for the run to start."""
        return self.priced_cost_usd - sum(judge.optional_cost_usd for judge in self.judges)


async def estimate(
    plan: Plan,
    work: Work,
    pricer: RequestPricer,
    judges: JudgeChoice,
    cache: Cache,
    budget_usd: float,
) -> DryRun:
    sides = tuple(ModelCostEstimate(model=side.label) for side in plan.sides)
    priced = 0.0
    for call in work.calls:
        side, typical = sides[call.job.side], call.typical_step_usd
        side.add(typical, call.priced.worst_usd, call.steps)
        priced += (typical or 0.0) * call.steps
        for change in () if call.repeat else call.priced.changes:
            side.changes.setdefault(change, []).append(call.job.case.id)
    for trial in work.trials.values():
        if trial.status == "skipped" and not trial.repeat:
            sides[trial.side].skipped.setdefault(trial.note, []).append(trial.case)
    judging = await _judging(plan, work, pricer, judges, cache) if judges.by_suite else ()
    priced += sum(judge.cost_usd or 0.0 for judge in judging)
    models = (*sides, *judging)
    return DryRun(
        cases=len(plan.rows),
        calls=sum(model.calls for model in models),
        cost_usd=None if any(model.cost_usd is None for model in models) else priced,
        priced_cost_usd=priced,
        budget_usd=budget_usd,
        sides=sides,
        judges=judging,
        untested=tuple(row[0].case.id for row in plan.rows if row[0].untested),
    )


class _CountingJudge:
    """Replaces a judge's model, and adds up the cost of the calls that are not in the cache."""

    def __init__(self, target: Target, pricer: RequestPricer, picked: bool) -> None:
        self.estimate = ModelCostEstimate(model=target.name, picked=picked)
        self.optional = picked
        self._target = target
        self._pricer = pricer
        self._prices: dict[tuple[str, int], tuple[float | None, float]] = {}

    async def __call__(self, system: str, message: str, schema: dict[str, Any]) -> None:
        # Pricing is slow, so messages within 2% of one length share a price.
        size = system, round(50 * math.log(len(message)))
        if size not in self._prices:
            request = judge_request(self._target, system, message, schema)
            try:
                priced = self._pricer.price(request)
            except Untranslatable:
                return
            self._prices[size] = typical_usd(request, priced), priced.worst_usd
        self.estimate.add(*self._prices[size], optional=self.optional)


async def _judging(
    plan: Plan, work: Work, pricer: RequestPricer, choice: JudgeChoice, cache: Cache
) -> tuple[ModelCostEstimate, ...]:
    """Estimate the judges' cost by grading with `_CountingJudge`s and placeholder answers."""
    named = {target.name for target in choice.named.values()}
    counters = {
        target.name: _CountingJudge(target, pricer, picked=target.name not in named)
        for target in choice.by_suite.values()
    }
    judges = judges_of(plan, choice.by_suite, counters, cache)
    grader = TrialGrader(subjects_of(plan), judges, Services(), _one_by_one, edits_for(plan))
    awaited = {call.key: _placeholder(call) for call in work.calls}
    trials = work.trials | awaited
    await grader.rehearse_answers(trials, awaited.keys())
    for counter in counters.values():
        counter.optional = True
    await grader.judge_pairs(trials)
    return tuple(counter.estimate for counter in counters.values())


def _placeholder(call: PendingTrial) -> Trial:
    """Make a trial whose answer is as long as the recorded one, and unique within its case."""
    case, side, repeat = call.key
    recorded = call.job.case.recorded
    length = len(recorded.answer.whole) if recorded else _USUAL_ANSWER_CHARACTERS
    answer = Answer(f"{side} is {repeat} ".ljust(length, "x"))
    return Trial(case=case, side=side, repeat=repeat, answer=answer)


async def _one_by_one(
    title: str | None, items: Sequence[Any], work: Callable[[Any], Awaitable[None]]
) -> None:
    for item in items:
        await work(item)


def describe(dry: DryRun) -> str:
    lines = [summary(dry)]
    for role, models in (("", dry.sides), ("Judge ", dry.judges)):
        for model in models:
            cost = f"about {dollars(model.cost_usd)}" if model.cost_usd is not None else "no price"
            lines += ("", f"{role}{model.model}: {counted(model.calls, 'call')}, {cost}")
            if model.optional_calls:
                lines.append("  It compares only answers that differ, so it may need fewer.")
            for verb, found in (("changed", model.changes), ("skipped", model.skipped)):
                lines += (
                    f"  {counted(len(cases), 'case')} {verb}, such as {min(cases)}: {why}"
                    for why, cases in sorted(found.items(), key=lambda item: -len(item[1]))
                )
    if dry.untested:
        settles = "the judge" if dry.judges else "a judge (--judge MODEL)"
        lines += (
            "",
            f"The checks of {len(dry.untested):,} of {counted(dry.cases, 'case')} would pass a "
            f"fluent but wrong answer: {listed(dry.untested)}. Only the same answer or {settles} "
            "settles those.",
        )
    return printable("\n".join(lines))


def summary(dry: DryRun) -> str:
    """Say in a line what a run will cost, and which judge was picked for it."""
    size = f"{counted(dry.cases, 'case')}, {counted(dry.calls, 'call')}"
    if dry.cost_usd is None and not dry.priced_cost_usd:
        text = f"{size}, at no known price."
    else:
        beyond = ", plus the models with no known price" if dry.cost_usd is None else ""
        budget = f"Budget: {dollars(dry.budget_usd)}"
        text = f"{size}: about {dollars(dry.priced_cost_usd)}{beyond}. {budget}."
    for judge in dry.judges:
        if judge.picked and judge.calls:
            cost = f", for about {dollars(judge.cost_usd)} of that" if judge.cost_usd else ""
            text += f" No judge is named, so {judge.model} will judge{cost}; --no-judge declines."
    if dry.required_cost_usd <= dry.budget_usd < dry.priced_cost_usd:
        text += " If the budget runs out, a random part is judged and the rest is left unsettled."
    return text
