"""Runs many trials at once, with one client, one budget and one journal."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import ExitStack, asynccontextmanager, nullcontext
from functools import partial
from itertools import chain
from pathlib import Path

from relevo.cases.model import Suite
from relevo.client import Cause, Client, Limits, RequestPricer, Target
from relevo.display import SILENT, Display
from relevo.engine.plan import Job
from relevo.engine.read_function import ReadFunction
from relevo.engine.recorded_tools import RecordedTools
from relevo.engine.saved_turns import gets_same_reads
from relevo.engine.trial import TurnLoop, run_step
from relevo.engine.unseen_tokens import result_sizes
from relevo.engine.work import PendingTrial, Work, unanswered
from relevo.project import Project
from relevo.runs import Journal, TrialKey, locked
from relevo.runs.model import Trial
from relevo_proxy.dialects import Untranslatable
from relevo_proxy.errors import UserError

_FIRST_ANSWER_WAIT_S = 10.0
_REFUSALS_BEFORE_GIVING_UP = 50
_AT_ONCE_IN_OUTAGE = 4

Advance = Callable[[int, int], None]
_SideModel = tuple[int, str]


class Runner:
    """Runs trials in as many batches as the caller likes. `trials` holds every result so far."""

    def __init__(self, root: Path, client: Client, journal: Journal, resources: ExitStack) -> None:
        self._resources = resources
        self.client = client
        client.journal = journal
        self.trials: dict[TrialKey, Trial] = {}
        self._root = root
        self.saved, self._saved_steps = journal.read()
        """`saved` holds the trials that were in the journal when the run was opened."""
        self._functions: dict[str, ReadFunction] = {}
        self._result_sizes: dict[str, dict[str, float]] = {}
        self.answering: set[_SideModel] = set()
        """The models that have accepted a request."""
        self._few_at_once = asyncio.Semaphore(_AT_ONCE_IN_OUTAGE)

    async def answer(self, jobs: Sequence[Job]) -> list[Trial]:
        """Return each job's trial, paying only for those that the journal does not hold.

        A trial that a spending limit or an outage stopped is `missing`, and is retried if its job
        is passed again. Raises UserError if a model cannot be used at all.
        """
        pending = []
        for key, job in {(job.case.id, job.side, 0): job for job in jobs}.items():
            known = self.trials.get(key)
            if job.request is None or (known and known.status != "missing"):
                continue
            self.client.admit(job.request.target)
            if saved := job.own(self.saved.get(key)):
                self.client.remember(job.request.target, saved)
                if saved.trial.status == "answered":
                    self.trials[key] = saved.trial
                    continue
            try:
                priced = self.client.pricer.price(job.request)
            except Untranslatable as reason:
                self.trials[key] = unanswered(job, 0, str(reason), cause=Cause.UNTRANSLATABLE)
            else:
                cut_at = saved.cut_at if saved else None
                pending.append(PendingTrial(job, 0, job.request, priced, cut_at))
        await self.run(pending)
        return [self.trials[job.case.id, job.side, 0] for job in jobs]

    async def run(self, pending: Sequence[PendingTrial], advance: Advance | None = None) -> None:
        """Run these trials, starting them in order. Call `Client.admit` on their models first."""
        if pending:
            self.load_read_functions(each.job.suite for each in pending)
            await _Batch(self, pending, advance).run()

    async def run_one(self, pending: PendingTrial) -> Trial:
        case, suite = pending.job.case, pending.job.suite
        # During an outage, run only a few trials at once. Otherwise the working side would pay for
        # many answers that may never get an answer from the other side to be compared with.
        async with self._few_at_once if self.client.in_outage else nullcontext():
            if case.turn:
                if suite.name not in self._result_sizes:
                    self._result_sizes[suite.name] = result_sizes(suite.cases)
                sizes = self._result_sizes[suite.name] or result_sizes([case])
                function = self._functions.get(suite.read_function or "")
                loop = TurnLoop(pending, case.turn, self.client, function, sizes)
                entry = await loop.run(self._saved_steps.pop(pending.key, ()))
                if entry.trial.status == "missing":
                    # A retry goes on from the steps that were completed and paid for.
                    paid = [each for each in loop.entries if each.step and each.step.items]
                    self._saved_steps[pending.key] = paid
            else:
                entry = await run_step(pending, self.client)
            self.client.record(entry)
        self.trials[pending.key] = entry.trial
        return entry.trial

    def load_read_functions(self, suites: Iterable[Suite]) -> None:
        for suite in suites:
            if (name := suite.read_function) and name not in self._functions:
                self._functions[name] = ReadFunction(name, suite, self._root)
                self._resources.callback(self._functions[name].close)

    async def outdated_baselines(self, work: Work) -> set[str]:
        """Find the cases still to run whose baseline got other results from `read_function`."""
        jobs = {each.job.case.id: each.job for each in work.calls}
        outdated: set[str] = set()
        for (case, side, _), trial in work.trials.items():
            job = jobs.get(case)
            if side or not (job and job.case.turn and job.suite.read_function):
                continue
            tools = RecordedTools(job.case.turn, job.suite, job.task)
            if not await gets_same_reads(trial, tools, self._functions[job.suite.read_function]):
                outdated.add(case)
        return outdated

    def notes(self) -> list[str]:
        """List the report's notes on the model calls and on failures of a `read_function`."""
        functions = self._functions.values()
        return [*self.client.notes(), *(note for each in functions for note in each.notes())]


@asynccontextmanager
async def open_runner(
    project: Project,
    folder: Path,
    limits: Limits,
    display: Display = SILENT,
    pricer: RequestPricer | None = None,
) -> AsyncIterator[Runner]:
    """Open a run's folder, making it if it is new. What it has spent counts against the budget."""
    project.state_folder("runs")
    folder.mkdir(mode=0o700, exist_ok=True)
    with ExitStack() as resources:
        resources.enter_context(locked(folder))
        journal = Journal(folder)
        async with Client(project, limits, display, journal.spending(), pricer) as client:
            yield Runner(project.root, client, journal, resources)


class _Batch:
    """Runs trials, starting with one for each model, so that a wrong key or name wastes little."""

    def __init__(
        self, runner: Runner, pending: Sequence[PendingTrial], advance: Advance | None
    ) -> None:
        self._runner = runner
        self._client = runner.client
        self._advance = advance
        self._waiting = {each.key: each for each in pending}
        self._size = len(pending)
        self._done = 0
        self._by_model: dict[_SideModel, list[PendingTrial]] = {}
        for each in pending:
            self._by_model.setdefault((each.job.side, each.request.target.name), []).append(each)
        self._untried = [model for model in self._by_model if model not in runner.answering]
        self._refusals = 0
        self._rest_may_start = asyncio.Event()

    async def run(self) -> None:
        if not self._untried:
            self._rest_may_start.set()
        first_tries = [partial(self._try_model, model) for model in self._untried]
        rest = (partial(self._run_when_allowed, key) for key in list(self._waiting))
        at_once = max(
            min(self._client.concurrency, self._size + len(first_tries)), len(first_tries)
        )
        timer = asyncio.create_task(self._stop_waiting())
        try:
            await self._client.each(chain(first_tries, rest), lambda start: start(), at_once)
        finally:
            timer.cancel()

    async def _stop_waiting(self) -> None:
        """Start the other trials after 10 s, unless a model is still refusing requests."""
        while True:
            before = self._refusals
            await asyncio.sleep(_FIRST_ANSWER_WAIT_S)
            if self._refusals == before:
                self._rest_may_start.set()
                return

    async def _try_model(self, model: _SideModel) -> None:
        try:
            await self._until_one_is_accepted(model)
        finally:
            self._untried.remove(model)
            if not self._untried:
                self._rest_may_start.set()

    async def _until_one_is_accepted(self, model: _SideModel) -> None:
        refused = []
        for pending in self._by_model[model][:_REFUSALS_BEFORE_GIVING_UP]:
            trial = await self._run(pending.key)
            if trial is None or trial.status != "skipped":
                self._runner.answering.add(model)
                return
            refused.append(trial)
            self._refusals += 1
        side, name = model
        # If the requests overflow the model's context, that is its result, not a setup error.
        its_own_fault = all(trial.cause and trial.cause.is_models_fault for trial in refused)
        only_model = sum(other == side for other, _ in self._by_model) == 1
        answered = any(t.side == side and t.answer for t in self._runner.trials.values())
        if only_model and not answered and not its_own_fault:
            error = UserError(
                f"{name} took none of the requests. The first was {refused[0].note}. Check the "
                "model's name and the provider's dialect, or drop the parameter under [models] "
                "in replay.toml."
            )
            self._client.stop(str(error), error)

    async def _run_when_allowed(self, key: TrialKey) -> None:
        await self._rest_may_start.wait()
        await self._run(key)

    async def _run(self, key: TrialKey) -> Trial | None:
        """Run a trial, unless it has been started already."""
        if (pending := self._waiting.pop(key, None)) is None:
            return None
        trial = await self._runner.run_one(pending)
        self._done += 1
        if not self._client.stopped:
            if self._advance:
                self._advance(self._done, self._size)
            if trial.status == "missing":
                self._stop_if_unpaired()
        return trial

    def _stop_if_unpaired(self) -> None:
        """Stop if the baseline or every candidate is down, since no answer could be compared."""
        baselines: list[Target] = []
        candidates: list[Target] = []
        for (side, _), trials in self._by_model.items():
            (candidates if side else baselines).append(trials[0].request.target)
        for targets in (baselines, candidates):
            reasons = [self._client.down(target) for target in targets]
            if reasons and all(reasons):
                self._client.stop(str(reasons[0]))
