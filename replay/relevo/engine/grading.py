"""The second phase: grade the answers. It calls judges, and never a candidate."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from msgspec.structs import replace

from relevo.client import Client, Limits, Target, resolve
from relevo.display import Display
from relevo.engine.plan import Job, Plan
from relevo.grading.judging import PaidJudge, judgements, refuse_self_judging
from relevo.kv import KeyValueStore
from relevo.local_models.embedder import open_embedder
from relevo.project import Project
from relevo.runs.journal import Slot
from relevo.runs.model import AuditPair, JudgeUse, Trial
from relevo.runs.store import cache_folder
from relevo_graders import (
    PAIRWISE_HASH,
    Answer,
    Check,
    CheckError,
    Embedder,
    Judge,
    Judged,
    Services,
    Task,
    grade,
    plant,
    plant_pairwise,
    rubric_hash,
)
from relevo_proxy.errors import UserError

# Enough answers at once to fill the embedder's batches, on a cluster too.
_EMBEDDING_AT_ONCE = 1024


def judge_targets(project: Project, plan: Plan, limits: Limits) -> dict[str, Target]:
    """By suite."""
    named = {suite.name: limits.judge or suite.judge for suite in plan.suites}
    targets = {suite: resolve(project, name) for suite, name in named.items() if name}
    if not limits.allow_self_judge:
        for target in set(targets.values()):
            refuse_self_judging(target, compared_models(plan))
    return targets


def compared_models(plan: Plan) -> set[str]:
    return {name.partition(":")[2] for side in plan.sides for name in side.models}


def hidden_names(plan: Plan) -> set[str]:
    """To keep from a judge. Hiding a name such as `small` would take real words from answers."""
    return {name for name in compared_models(plan) if not name.isalpha()}


def checks_of(job: Job, plan: Plan) -> tuple[Check, ...]:
    if job.side == 0 and plan.sides[0].recorded:
        # The recording's agreement with itself would say nothing.
        return tuple(check for check in job.case.checks if check.role != "agreement")
    return job.case.checks


def needs_preference(baseline: Trial, candidate: Trial) -> bool:
    """Whether only a judge can say which answer is better.

    Alike words can still say the opposite, so only exact agreement of both with the recording
    spares the question. Asking only where the candidate strays would never count for it.
    """
    if any(each.role == "content" for each in candidate.grades):
        return False
    agreement = [
        g for trial in (baseline, candidate) for g in trial.grades if g.role == "agreement"
    ]
    return not (any(g.exact for g in agreement) and all(g.passed is not False for g in agreement))


class Grading:
    def __init__(
        self,
        project: Project,
        plan: Plan,
        limits: Limits,
        display: Display,
        client: Client,
        targets: Mapping[str, Target],
    ) -> None:
        self.notes: list[str] = []
        self.uses: list[JudgeUse] = []
        self._project = project
        self._plan = plan
        self._limits = limits
        self._display = display
        self._client = client
        self._jobs = {(job.case.id, job.side): job for row in plan.rows for job in row}
        self._paid = {target.name: PaidJudge(client, target) for target in targets.values()}
        judges = {
            name: Judge(paid, name, judgements(project), hidden_names(plan))
            for name, paid in self._paid.items()
        }
        self._judges = {suite: judges[target.name] for suite, target in targets.items()}
        self._checks = {id(c): (c, row[0]) for row in plan.rows for c in row[0].case.checks}
        self._embedder: Embedder | None = None

    def prepare(self, resources: ExitStack) -> None:
        """Find all that would keep a check from working, before any answer is paid for."""
        limits = self._limits
        if limits.embeddings and self._needs("embedder"):
            embedder = open_embedder(
                self._display,
                "--no-embeddings leaves out the cosine checks, which need it.",
                model=limits.embedding_model,
                cluster=limits.cluster,
                cache=KeyValueStore(cache_folder(self._project, "embeddings")),
            )
            self._embedder = resources.enter_context(embedder)
        for check, job in self._checks.values():
            try:
                check.spec.prepare(self._services(job))
            except CheckError as error:
                raise UserError(f"{job.case.path}: `{check.name}`: {error}") from None
        unjudged = {
            job.suite.name
            for check, job in self._checks.values()
            if check.spec.needs == "judge" and job.suite.name not in self._judges
        }
        if unjudged:
            self.notes.append(
                f"Checks in {', '.join(sorted(unjudged))} need a judge, and are ungraded. Grade "
                "these answers with: replay --regrade --judge MODEL"
            )
            self._display.say(self.notes[-1])

    async def plant_controls(self) -> None:
        """They need no real answer, so they go first, and show early that the judge works."""
        groups: dict[tuple[str, str, str], list[tuple[Check, Task]]] = {}
        for first, *_ in self._plan.rows:
            for check in first.case.checks:
                if isinstance(check.spec, Judged) and (judge := self._judges.get(first.suite.name)):
                    key = (check.name, rubric_hash(check.spec.rubric), judge.model)
                    groups.setdefault(key, []).append((check, first.task))
        judges = {judge.model: judge for judge in self._judges.values()}

        async def one(key: tuple[str, str, str]) -> None:
            self._record(*key, await plant(judges[key[2]], groups[key]))

        await self._client.each(groups, one, 1)

    async def grade_all(self, trials: dict[Slot, Trial]) -> None:
        before = {paid: (paid.lost, paid.problem) for paid in self._paid.values()}
        try:
            await self._grade(trials)
        except CheckError as error:
            if self._embedder is None:
                raise UserError(str(error)) from None
            self.notes.append(f"{error} Then grade the cosine checks with: replay --regrade")
            self._embedder = None
            self._client.go_on()
            for paid, state in before.items():
                paid.lost, paid.problem = state
            await self._grade(trials)
        await self._prefer(trials)

    async def audit(self) -> tuple[AuditPair, ...]:
        pairs: list[AuditPair] = []

        async def one(index: int) -> None:
            from relevo.grading.label_scores import score_labels

            suite = self._plan.suites[index]
            if judge := self._judges.get(suite.name):
                pairs.extend(await score_labels(suite, judge))

        if self._judges:
            await self._client.each(range(len(self._plan.suites)), one, 1)
        return tuple(pairs)

    @property
    def unjudged(self) -> int:
        return sum(paid.lost for paid in self._paid.values())

    @property
    def problems(self) -> list[str]:
        failed = (paid for paid in self._paid.values() if paid.problem)
        return [f"The judge {p.target.name} left answers ungraded: {p.problem}." for p in failed]

    def _needs(self, service: str) -> bool:
        return any(check.spec.needs == service for check, _ in self._checks.values())

    def _services(self, job: Job) -> Services:
        judge = self._judges.get(job.suite.name)
        return Services(judge=judge, embedder=self._embedder, root=self._project.root)

    async def _grade(self, trials: dict[Slot, Trial]) -> None:
        answers = {slot: trial.answer for slot, trial in trials.items() if trial.answer}
        peers = self._peers(answers)

        async def one(slot: Slot) -> None:
            job = self._jobs[slot[:2]]
            task = replace(job.task, peers=found) if (found := peers(slot)) else job.task
            checks = checks_of(job, self._plan)
            grades = await grade(checks, task, answers[slot], self._services(job))
            trials[slot] = replace(trials[slot], grades=grades)

        slow = self._embedder or (self._judges and self._needs("judge"))
        at_once = _EMBEDDING_AT_ONCE if self._embedder else self._client.concurrency
        await self._each("Grading" if slow else None, list(answers), one, at_once)

    def _peers(self, answers: Mapping[Slot, Answer]) -> Callable[[Slot], tuple[Answer, ...]]:
        """The same side's other answers to one question: its repeats and its rephrasings."""
        if not any(check.grader == "consistent" for check, _ in self._checks.values()):
            return lambda _: ()

        def question(slot: Slot) -> tuple[str, str, int]:
            job = self._jobs[slot[:2]]
            return (job.suite.name, job.case.rephrases or job.case.id, job.side)

        groups: dict[tuple[str, str, int], list[Slot]] = {}
        for slot in sorted(answers):
            groups.setdefault(question(slot), []).append(slot)
        return lambda slot: tuple(answers[each] for each in groups[question(slot)] if each != slot)

    def _pairs(self, trials: Mapping[Slot, Trial]) -> Iterator[tuple[Slot, Answer, Answer]]:
        for slot in sorted(trials) if self._judges else ():
            case, side, repeat = slot
            trial = trials[slot]
            baseline = trials.get((case, 0, repeat)) or trials.get((case, 0, 0))
            judged = side and self._jobs[case, side].suite.name in self._judges
            if not (judged and trial.answer and baseline and baseline.answer):
                continue
            if needs_preference(baseline, trial):
                yield slot, baseline.answer, trial.answer

    async def _prefer(self, trials: dict[Slot, Trial]) -> None:
        pairs = list(self._pairs(trials))
        samples: dict[Judge, list[tuple[Task, Answer]]] = {}
        for slot, baseline, _ in pairs:
            job = self._jobs[slot[:2]]
            samples.setdefault(self._judges[job.suite.name], []).append((job.task, baseline))

        async def controls(judge: Judge) -> None:
            caught = await plant_pairwise(judge, samples[judge])
            self._record("pairwise", PAIRWISE_HASH, judge.model, caught)

        async def one(pair: tuple[Slot, Answer, Answer]) -> None:
            slot, baseline, candidate = pair
            job = self._jobs[slot[:2]]
            preference = await self._judges[job.suite.name].prefer(job.task, baseline, candidate)
            trials[slot] = replace(trials[slot], preference=preference)

        if pairs:
            await self._client.each(samples, controls, 1)
            await self._each("Comparing answers", pairs, one, self._client.concurrency)

    def _record(self, name: str, rubric: str, model: str, controls: tuple[int, int]) -> None:
        planted, caught = controls
        self.uses.append(
            JudgeUse(
                name=name,
                rubric=rubric,
                model=model,
                controls_planted=planted,
                controls_caught=caught,
            )
        )

    async def _each(
        self, title: str | None, items: list[Any], work: Callable[[Any], Any], at_once: int
    ) -> None:
        done = 0
        with (self._display if title else Display()).progress(title or "") as advance:

            async def counted(item: object) -> None:
                nonlocal done
                await work(item)
                done += 1
                advance(done, len(items))

            await self._client.each(items, counted, at_once)
