"""One run from start to end: plan, estimate, call, grade, save."""

import asyncio
import gc
import shutil
from collections.abc import Container, Iterator, Mapping
from contextlib import AsyncExitStack, ExitStack, contextmanager
from pathlib import Path

import msgspec
from msgspec.structs import replace

from relevo.client import USUAL_CEILING, Budget, RequestPricer, Target
from relevo.display import Display
from relevo.engine.estimate import DryRun, estimate, summary
from relevo.engine.grading import Grading
from relevo.engine.judge_choice import choose_judges
from relevo.engine.plan import make_plan
from relevo.engine.results import assemble_run
from relevo.engine.runner import Runner, open_runner
from relevo.engine.start import SavedPlan, earlier_answers, entries_of
from relevo.engine.work import Unanswered, Work, find_work
from relevo.formats import write_atomic
from relevo.grading import judgements
from relevo.project import Project
from relevo.runs import PLAN_FILE, Entry, TrialKey, new_run_id, run_folder, run_ids, save_run
from relevo.runs.model import Run
from relevo.wording import counted, dollars
from relevo_graders import Cache
from relevo_proxy.errors import UserError

_FEW_AT_ONCE = 4
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


@contextmanager
def _fewer_collections() -> Iterator[None]:
    """Collect garbage less often for a while, as a run's many objects all live until it ends.

    That saves nearly a tenth of the CPU time of a run that a user's own program starts.
    """
    before = gc.get_threshold()
    if not 0 < before[0] < _OBJECTS_BETWEEN_COLLECTIONS:
        yield
        return
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*before)


class Session:
    """One process's work on a run."""

    @_fewer_collections()
    def __init__(
        self, project: Project, saved: SavedPlan, resumes: str | None, display: Display
    ) -> None:
        self._project = project
        self._display = display
        self._saved = saved
        self._resumes = resumes
        self._limits = saved.limits
        self._id = resumes or new_run_id()
        earlier = None
        self._borrowed: dict[TrialKey, Entry] = {}
        if saved.experiment.baseline_run:
            earlier, self._borrowed = earlier_answers(project, saved.experiment)
        self._plan = make_plan(project, saved.experiment, earlier)
        self._judges = choose_judges(project, self._plan, self._limits)
        calls = len(self._plan.rows) * len(self._plan.sides) * self._plan.repeats
        at_once = min(calls, self._limits.concurrency or USUAL_CEILING)
        self._pricer = RequestPricer(project, self._limits.budget, at_once)

    async def dry_run(self) -> DryRun:
        saved = entries_of(self._project, self._resumes) if self._resumes else {}
        return await self._estimate(self._work(self._entries(saved)))

    async def run(self) -> Run:
        project, folder = self._project, run_folder(self._project, self._id)
        async with AsyncExitStack() as stack:
            stack.enter_context(_fewer_collections())
            stack.callback(_remove_if_never_begun, folder)
            opening = open_runner(project, folder, self._limits, self._display, self._pricer)
            runner = await stack.enter_async_context(opening)
            client = runner.client
            entries = self._entries(runner.saved)
            work = self._work(entries)
            for target in self._targets(work):
                client.admit(target)
            runner.load_read_functions(call.job.suite for call in work.calls)
            if self._borrowed and (outdated := await runner.outdated_baselines(work)):
                work = self._work(entries, outdated)
            dry = await self._estimate(work)
            self._refuse_over_budget(dry, client.budget)
            grading = Grading(
                project, self._plan, self._limits, self._display, client, self._judges
            )
            grading.prepare(stack.enter_context(ExitStack()))
            self._begin(folder, entries, runner)
            self._display.say(f"Run {self._id}: {summary(dry)}")
            try:
                return await self._spend(work, runner, grading)
            except (asyncio.CancelledError, KeyboardInterrupt):
                self._display.say(f"Stopped. {self._how_to_resume()}")
                raise
            except UserError as error:
                # The run failed on its first call to each model, so there is nothing worth
                # resuming.
                if client.budget.calls <= len(self._plan.sides):
                    raise
                raise type(error)(f"{error} {self._how_to_resume()}") from None

    async def _spend(self, work: Work, runner: Runner, grading: Grading) -> Run:
        await grading.plant_controls()
        runner.trials |= work.trials
        if work.calls:
            with self._display.progress("Replaying") as advance:
                await runner.run(work.calls, advance)
        runner.client.go_on()
        await grading.grade_all(runner.trials)
        audit = await grading.audit()
        judges = list(self._judges.by_suite.values())
        run = assemble_run(self._id, self._saved, self._plan, runner, judges)
        notes = (*run.notes, *grading.notes)
        run = replace(run, judges=grading.uses, audit=audit, unjudged=grading.unjudged, notes=notes)
        save_run(self._project, run)
        return run

    def _how_to_resume(self) -> str:
        return f"Every finished call is saved; continue with: replay --resume {self._id}"

    def _entries(self, saved: Mapping[TrialKey, Entry]) -> dict[TrialKey, Entry]:
        """Return the saved answers: this run's own, and those taken from another run."""
        if self._saved.regrades and not self._resumes:
            saved = entries_of(self._project, self._saved.regrades)
        return {**self._borrowed, **saved}

    def _work(self, entries: dict[TrialKey, Entry], outdated: Container[str] = ()) -> Work:
        unasked: Unanswered | None = None
        if source := self._saved.regrades:
            # A finished run asked all of its cases, so a case with no answer was added later, and
            # is skipped. In an unfinished run, it is missing.
            unasked = "skipped" if source in run_ids(self._project) else "missing"
        work = find_work(self._plan, entries, self._pricer, unasked, outdated)
        candidates = [trial for trial in work.trials.values() if trial.side]
        if not work.calls and all(trial.status == "skipped" for trial in candidates):
            fix = "Make a new run" if source else "Choose other cases, or another model"
            if self._saved.experiment.baseline_run and not source:
                fix = "Leave out --baseline-run, so that the baseline runs again"
            first = min(candidates, key=lambda trial: trial.case)
            raise UserError(
                f"No case can be compared. The first, {first.case}, is skipped: "
                f"{first.note}. {fix}."
            )
        return work

    def _targets(self, work: Work) -> list[Target]:
        called = {call.request.target.name: call.request.target for call in work.calls}
        return [*called.values(), *self._judges.named.values()]

    async def _estimate(self, work: Work) -> DryRun:
        cache: Cache = judgements(self._project) if self._judges.by_suite else {}
        budget = self._limits.budget
        return await estimate(self._plan, work, self._pricer, self._judges, cache, budget)

    def _refuse_over_budget(self, dry: DryRun, so_far: Budget) -> None:
        spent = so_far.spent
        left = max(0.0, dry.budget_usd - spent)
        budget = f"the budget of {dollars(dry.budget_usd)}"
        budget = f"the {dollars(left)} left of {budget}" if spent else budget
        calls, cost = dry.required_calls, dry.required_cost_usd
        allowed = min(calls, so_far.max_calls - so_far.calls) if so_far.max_calls else calls
        if cost * allowed > left * calls + 1e-12:
            raise UserError(
                f"These {counted(calls, 'call')} would cost about "
                f"{dollars(cost)}, over {budget}, so none was made. Raise --budget, "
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

    def _begin(self, folder: Path, entries: Mapping[TrialKey, Entry], runner: Runner) -> None:
        """Save the plan and any answers to regrade, and tell the client of rejected parameters."""
        if self._saved.regrades and not self._resumes:
            for entry in entries.values():
                runner.client.record(entry)
        runner.client.save()
        write_atomic(folder / PLAN_FILE, msgspec.json.encode(self._saved))
        refusals = [entry for entry in entries.values() if entry.rejected]
        jobs = {(job.case.id, job.side): job for row in self._plan.rows for job in row}
        for entry in refusals:
            if (job := jobs.get(entry.key[:2])) and job.request:
                runner.client.remember(job.request.target, entry)


def _remove_if_never_begun(folder: Path) -> None:
    if not (folder / PLAN_FILE).exists():
        shutil.rmtree(folder, ignore_errors=True)
