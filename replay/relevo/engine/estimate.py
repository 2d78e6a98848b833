"""What the rest of a run is likely to cost, from typical output. Nothing is sent."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from relevo.client import RequestPricer, Target, typical_usd
from relevo.engine.grading import checks_of, hidden_names
from relevo.engine.plan import Plan
from relevo.engine.work import Work
from relevo.grading.judging import judge_ask
from relevo.wording import counted, dollars, printable
from relevo_graders import Answer, Judge, Judged
from relevo_graders.controls import PLANTED
from relevo_graders.types import Cache
from relevo_proxy.dialects import Untranslatable


class Share(Struct, kw_only=True):
    """One side's or one judge's part of a run."""

    model: str
    calls: int = 0
    cost_usd: float | None = 0.0
    """None where a model has no price."""
    dearest_call_usd: float = 0.0
    """The worst case of a single call, which the budget must have room for."""
    changes: dict[str, list[str]] = {}
    """The cases that each change touches."""
    skipped: dict[str, list[str]] = {}
    """The cases that each reason skips."""

    def add(self, typical: float | None, worst: float, calls: int = 1) -> None:
        self.calls += calls
        unknown = typical is None or self.cost_usd is None
        self.cost_usd = None if unknown else (self.cost_usd or 0.0) + calls * (typical or 0.0)
        self.dearest_call_usd = max(self.dearest_call_usd, worst)


class DryRun(Struct, frozen=True, kw_only=True):
    cases: int
    calls: int
    cost_usd: float | None
    """None where any model has no price."""
    priced_cost_usd: float
    budget_usd: float
    sides: tuple[Share, ...]
    judges: tuple[Share, ...]


async def estimate(
    plan: Plan,
    work: Work,
    pricer: RequestPricer,
    judges: Mapping[str, Target],
    cache: Cache | None,
    budget_usd: float,
) -> DryRun:
    sides = tuple(Share(model=side.label) for side in plan.sides)
    priced = 0.0
    for call in work.calls:
        share, typical = sides[call.job.side], call.typical_step_usd
        share.add(typical, call.quote.worst_usd, call.steps)
        priced += (typical or 0.0) * call.steps
        for change in () if call.repeat else call.quote.changes:
            share.changes.setdefault(change, []).append(call.job.case.id)
    for trial in work.trials.values():
        if trial.status == "skipped" and not trial.repeat:
            sides[trial.side].skipped.setdefault(trial.note, []).append(trial.case)
    judging = await _judging(plan, work, pricer, judges, cache) if judges else ()
    priced += sum(share.cost_usd or 0.0 for share in judging)
    shares = (*sides, *judging)
    return DryRun(
        cases=len(plan.rows),
        calls=sum(share.calls for share in shares),
        cost_usd=None if any(share.cost_usd is None for share in shares) else priced,
        priced_cost_usd=priced,
        budget_usd=budget_usd,
        sides=sides,
        judges=judging,
    )


class _Tally:
    """A judge's `ask` that only counts. Judgements that are cached never reach it."""

    def __init__(self, target: Target, pricer: RequestPricer) -> None:
        self.share = Share(model=target.name)
        self.times = 1
        self._target = target
        self._pricer = pricer

    async def __call__(self, system: str, message: str, schema: dict[str, Any]) -> None:
        ask = judge_ask(self._target, system, message, schema)
        try:
            quote = self._pricer.price(ask)
        except Untranslatable:
            return
        self.share.add(typical_usd(ask, quote), quote.worst_usd, self.times)


async def _judging(
    plan: Plan,
    work: Work,
    pricer: RequestPricer,
    targets: Mapping[str, Target],
    cache: Cache | None,
) -> tuple[Share, ...]:
    """Put the real questions to the judges, with filler for the answers that are yet to come."""
    tallies = {target.name: _Tally(target, pricer) for target in targets.values()}
    judges = {name: Judge(t, name, cache, hidden_names(plan)) for name, t in tallies.items()}
    answers: dict[tuple[str, int], Counter[str]] = {}
    real: dict[str, Answer] = {}
    for trial in work.trials.values():
        if trial.answer:
            real[trial.answer.whole] = trial.answer
            answers.setdefault((trial.case, trial.side), Counter())[trial.answer.whole] = 1
    for call in work.calls:
        recorded = call.job.case.recorded
        filler = str(call.job.side) * (len(recorded.answer.whole) + 1 if recorded else 1000)
        answers.setdefault((call.job.case.id, call.job.side), Counter())[filler] += 1
    controlled: set[tuple[str, str]] = set()
    for row in plan.rows:
        if (target := targets.get(row[0].suite.name)) is None:
            continue
        tally, judge = tallies[target.name], judges[target.name]
        baseline = next(iter(answers.get((row[0].case.id, 0), ())), None)
        for job in row:
            checks = checks_of(job, plan)
            # Nobody knows yet which answers will disagree, so all that could are counted.
            open_question = not any(check.role == "content" for check in checks)
            exact = any(check.grader in ("same_label", "same_json") for check in checks)
            exact = exact or bool(job.task.recorded and job.task.recorded.tool_calls)
            for text, times in answers.get((job.case.id, job.side), Counter()).items():
                answer = real.get(text) or Answer(text)
                for check in checks:
                    if isinstance(spec := check.spec, Judged):
                        first = (target.name, check.name) not in controlled
                        controlled.add((target.name, check.name))
                        tally.times = times + PLANTED * first
                        await judge.score(spec.rubric, job.task, answer, spec.against)
                if job.side and baseline is not None and open_question and not exact:
                    tally.times = times + PLANTED * ((target.name, "") not in controlled)
                    controlled.add((target.name, ""))
                    await judge.prefer(job.task, real.get(baseline) or Answer(baseline), answer)
    return tuple(tally.share for tally in tallies.values())


def describe(dry: DryRun) -> str:
    lines = [summary(dry)]
    for role, shares in (("", dry.sides), ("Judge ", dry.judges)):
        for share in shares:
            cost = f"about {dollars(share.cost_usd)}" if share.cost_usd is not None else "no price"
            lines += ("", f"{role}{share.model}: {counted(share.calls, 'call')}, {cost}")
            for verb, found in (("changed", share.changes), ("skipped", share.skipped)):
                lines += (
                    f"  {counted(len(cases), 'case')} {verb}, such as {min(cases)}: {why}"
                    for why, cases in sorted(found.items(), key=lambda item: -len(item[1]))
                )
    return printable("\n".join(lines))


def summary(dry: DryRun) -> str:
    size = f"{counted(dry.cases, 'case')}, {counted(dry.calls, 'call')}"
    if dry.cost_usd is None and not dry.priced_cost_usd:
        return f"{size}, at no known price."
    beyond = ", plus the models with no known price" if dry.cost_usd is None else ""
    return (
        f"{size}: about {dollars(dry.priced_cost_usd)}{beyond}. Budget: {dollars(dry.budget_usd)}."
    )
