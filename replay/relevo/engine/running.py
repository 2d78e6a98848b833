"""One run from start to end: plan, estimate, call, grade, save."""

import asyncio
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

import msgspec

from relevo.client import USUAL_CEILING, Budget, Client, RequestPricer, Target
from relevo.display import Display
from relevo.engine.calling import Caller, Status, Work, find_work
from relevo.engine.estimate import DryRun, estimate, summary
from relevo.engine.grading import Grading, judge_targets
from relevo.engine.plan import Job, Plan, make_plan
from relevo.engine.starting import Start, earlier_answers, entries_of
from relevo.formats import write_atomic
from relevo.grading.judging import judgements
from relevo.project import Project
from relevo.runs.journal import PLAN_FILE, Entry, Journal, Slot, locked
from relevo.runs.model import AuditPair, Run, RunCase, Trial
from relevo.runs.store import new_run_id, run_folder, run_ids, save_run
from relevo.wording import counted, dollars
from relevo_proxy.errors import UserError

_FEW_AT_ONCE = 4


class Session:
    """One process's work on a run."""

    def __init__(self, project: Project, start: Start, display: Display) -> None:
        self._project = project
        self._display = display
        self._saved = saved = start.saved
        self._resumes = start.resumes
        self._limits = saved.limits
        self._id = start.resumes or new_run_id()
        earlier = None
        self._borrowed: dict[Slot, Entry] = {}
        if saved.experiment.baseline_run:
            earlier, self._borrowed = earlier_answers(project, saved.experiment)
        self._plan = make_plan(project, saved.experiment, earlier)
        self._judges = judge_targets(project, self._plan, self._limits)
        calls = len(self._plan.rows) * len(self._plan.sides) * self._plan.repeats
        at_once = min(calls, self._limits.concurrency or USUAL_CEILING)
        self._pricer = RequestPricer(project, self._limits.budget, at_once)

    async def dry_run(self) -> DryRun:
        return await self._estimate(self._work(self._entries()))

    async def run(self) -> Run:
        folder = run_folder(self._project, self._id)
        with ExitStack() as resources:
            if self._resumes:
                resources.enter_context(locked(folder))
            entries = self._entries()
            work = self._work(entries)
            before = Journal(folder).spending() if self._resumes else None
            client = Client(self._project, self._limits, self._display, before, self._pricer)
            async with client:
                for target in self._targets(work):
                    client.admit(target)
                dry = await self._estimate(work)
                self._refuse_over_budget(dry, client.budget)
                grading = Grading(
                    self._project, self._plan, self._limits, self._display, client, self._judges
                )
                grading.prepare(resources)
                client.journal = journal = self._begin(folder, entries, resources)
                client.save()
                for job, entry in self._answered(entries):
                    if job.ask:
                        client.remember(job.ask.target, entry)
                self._display.say(f"Run {self._id}: {summary(dry)}")
                try:
                    return await self._spend(work, client, journal, grading)
                except (asyncio.CancelledError, KeyboardInterrupt):
                    self._display.say(f"Stopped. {self._kept()}")
                    raise
                except UserError as error:
                    # The first call of each side is too little to be worth a word.
                    if client.budget.calls <= len(self._plan.sides):
                        raise
                    raise type(error)(f"{error} {self._kept()}") from None

    async def _spend(self, work: Work, client: Client, journal: Journal, grading: Grading) -> Run:
        await grading.plant_controls()
        if work.calls:
            with self._display.progress("Replaying") as advance:
                await Caller(client, journal, work, advance).run()
        client.go_on()
        await grading.grade_all(work.trials)
        audit = await grading.audit()
        run = self._finish(work, client, grading, audit)
        save_run(self._project, run)
        return run

    def _kept(self) -> str:
        return f"Every finished call is saved; continue with: replay --resume {self._id}"

    def _entries(self) -> dict[Slot, Entry]:
        source = self._resumes or self._saved.regrades
        return self._borrowed | (entries_of(self._project, source) if source else {})

    def _answered(self, entries: Mapping[Slot, Entry]) -> list[tuple[Job, Entry]]:
        jobs = {(job.case.id, job.side): job for row in self._plan.rows for job in row if entries}
        return [(jobs[slot[:2]], entry) for slot, entry in entries.items() if slot[:2] in jobs]

    def _work(self, entries: dict[Slot, Entry]) -> Work:
        unasked: Status | None = None
        if source := self._saved.regrades:
            # A run that reached its end has an entry for each of its cases, so the rest are new.
            unasked = "skipped" if source in run_ids(self._project) else "missing"
        work = find_work(self._plan, entries, self._pricer, unasked)
        candidates = [trial for trial in work.trials.values() if trial.side]
        if not work.calls and all(trial.status == "skipped" for trial in candidates):
            raise UserError(
                f"No case can be compared. The first, {candidates[0].case}, is skipped: "
                f"{candidates[0].note}. Choose other cases, or another model."
            )
        return work

    def _targets(self, work: Work) -> list[Target]:
        called = {call.ask.target.name: call.ask.target for call in work.calls}
        return [*called.values(), *self._judges.values()]

    async def _estimate(self, work: Work) -> DryRun:
        cache = judgements(self._project) if self._judges else None
        budget = self._limits.budget
        return await estimate(self._plan, work, self._pricer, self._judges, cache, budget)

    def _refuse_over_budget(self, dry: DryRun, so_far: Budget) -> None:
        spent = so_far.spent
        left = max(0.0, dry.budget_usd - spent)
        budget = f"the budget of {dollars(dry.budget_usd)}"
        budget = f"the {dollars(left)} left of {budget}" if spent else budget
        allowed = min(dry.calls, so_far.max_calls - so_far.calls) if so_far.max_calls else dry.calls
        if dry.priced_cost_usd * allowed > left * dry.calls:
            raise UserError(
                f"These {counted(dry.calls, 'call')} would cost about "
                f"{dollars(dry.priced_cost_usd)}, over {budget}, so none was made. Raise --budget, "
                "or take fewer cases with --suite, --category or --case. --dry-run has the details."
            )
        dearest = max((*dry.sides, *dry.judges), key=lambda share: share.dearest_call_usd)
        if dearest.dearest_call_usd > left:
            raise UserError(
                f"One call to {dearest.model} could cost up to {dollars(dearest.dearest_call_usd)} "
                f"if it used its whole token limit, which is over {budget}, so none was made. "
                "Raise --budget."
            )
        if dearest.dearest_call_usd * _FEW_AT_ONCE > left / 2 and dearest.calls > _FEW_AT_ONCE**2:
            self._display.say(
                f"A call to {dearest.model} could cost up to {dollars(dearest.dearest_call_usd)}, "
                f"so few fit at once in {budget}. A larger one would be faster."
            )

    def _begin(self, folder: Path, entries: Mapping[Slot, Entry], resources: ExitStack) -> Journal:
        if not self._resumes:
            (self._project.state_folder("runs") / self._id).mkdir(mode=0o700)
            resources.enter_context(locked(folder))
        journal = Journal(folder)
        if self._saved.regrades and not self._resumes:
            for entry in entries.values():
                journal.add(entry)
            journal.flush(journal.spending())
        write_atomic(folder / PLAN_FILE, msgspec.json.encode(self._saved))
        return journal

    def _finish(
        self, work: Work, client: Client, grading: Grading, audit: tuple[AuditPair, ...]
    ) -> Run:
        plan = self._plan
        order = {row[0].case.id: number for number, row in enumerate(plan.rows)}
        trials = sorted(work.trials.values(), key=lambda t: (order[t.case], t.side, t.repeat))
        called = {
            job.ask.target.name: job.ask.target for row in plan.rows for job in row if job.ask
        }
        targets = called | {target.name: target for target in self._judges.values()}
        tariffs = {
            name: self._pricer.prices.tariff(target.provider_name, target.model)
            for name, target in targets.items()
        }
        unpriced = client.budget.judge_usd is None or any(
            trial.answer and trial.cost_usd is None and plan.rows[0][trial.side].ask
            for trial in trials
        )
        assumed = client.budget.assumed
        spent = max(0.0, client.budget.spent - assumed)
        return Run(
            id=self._id,
            at=self._saved.at,
            commit=self._saved.commit,
            sides=plan.sides,
            repeats=plan.repeats,
            margin=min(suite.margin for suite in plan.suites),
            thresholds={suite.name: suite.thresholds for suite in plan.suites if suite.thresholds},
            production={suite.name: suite.production for suite in plan.suites if suite.production},
            prices=msgspec.json.decode(msgspec.json.encode(tariffs)),
            cases=tuple(_run_case(row[0]) for row in plan.rows),
            trials=tuple(trials),
            judges=tuple(grading.uses),
            audit=audit,
            unjudged=grading.unjudged,
            judge_cost_usd=client.budget.judge_usd,
            spent_usd=None if unpriced and not self._saved.regrades else spent,
            notes=(
                *self._fairness(plan),
                *client.notes(),
                *self._gaps(trials),
                *grading.notes,
                *grading.problems,
            ),
        )

    def _fairness(self, plan: Plan) -> list[str]:
        notes = []
        if plan.sides[0].recorded:
            notes.append(
                "The baseline is the recording, not a fresh run. It saw the real text, another "
                "cache and another day's load, so latency and billed cost are not like for like; "
                "and it cannot show how often the old model disagrees with itself."
            )
        elif earlier := self._saved.experiment.baseline_run:
            notes.append(
                f"The baseline's answers are those of run {earlier}, graded again. They met "
                "another day's load and cache, and keep that day's prices."
            )
        if self._saved.regrades:
            notes.append(f"These are the answers of run {self._saved.regrades}, graded again.")
        if self._limits.allow_self_judge and self._judges:
            notes.append("A compared model was allowed to judge, and may favour its own answers.")
        if len({suite.margin for suite in plan.suites}) > 1:
            notes.append("The suites' margins differ, so the strictest applies.")
        return notes

    def _gaps(self, trials: list[Trial]) -> list[str]:
        reasons = Counter(trial.note for trial in trials if trial.status == "missing")
        run = self._saved.regrades or self._id
        return [
            f"{counted(count, 'answer')} missing: {reason}. Continue with: replay --resume {run}"
            + (" --budget USD" if "--budget" in reason else "")
            + (" --max-calls N" if "--max-calls" in reason else "")
            for reason, count in reasons.most_common()
        ]


def _run_case(job: Job) -> RunCase:
    case = job.case
    return RunCase(
        id=case.id,
        digest=case.digest,
        own_digest=case.own_digest,
        exchange=case.source_id,
        suite=job.suite.name,
        conversation=case.conversation,
        origin=case.origin,
        weight=case.weight,
        category=case.category,
        site=case.site,
        rephrases=case.rephrases,
        signals=tuple(case.signals),
        question=job.task.question,
        recorded=case.recorded.answer if case.recorded else None,
    )
