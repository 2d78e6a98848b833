"""The second phase of a run: grade the answers. It calls judges, and never a candidate."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from msgspec.structs import replace

from relevo.client import Client, Limits, Target
from relevo.display import SILENT, Display
from relevo.engine.judge_choice import JudgeChoice, compared_models
from relevo.engine.plan import Job, Plan, Row
from relevo.grading import (
    PaidJudge,
    Subject,
    TrialGrader,
    edits_to_plant,
    judgements,
    mark_format_changes,
    same_model,
    score_labels,
)
from relevo.kv import KeyValueStore
from relevo.local_models import open_embedder
from relevo.project import Project
from relevo.runs import TrialKey, cache_folder
from relevo.runs.model import AuditPair, JudgeUse, Trial
from relevo_graders import AskModel, Cache, Check, CheckError, Judge, Services
from relevo_proxy.errors import UserError

# Enough answers at once to fill the embedder's batches, on a cluster too.
_EMBEDDING_AT_ONCE = 1024


def subjects_of(plan: Plan) -> dict[tuple[str, int], Subject]:
    """Describe each job for grading, by its case and side."""
    return {
        (job.case.id, job.side): Subject(
            case=job.case,
            suite=job.suite.name,
            task=job.task,
            checks=_checks_of(job, plan),
            expected_reach=job.reach or "none",
            made_the_recording=_baseline_made_the_recording(row, plan),
        )
        for row in plan.rows
        for job in row
    }


def judges_of(
    plan: Plan, targets: Mapping[str, Target], asks: Mapping[str, AskModel], cache: Cache
) -> dict[str, Judge]:
    """Make each suite's judge. `targets` is keyed by suite name, and `asks` by model name."""
    # Model names are hidden from the judge, except plain words such as `small`, since hiding those
    # would remove real words from the answers.
    hidden = {name for name in compared_models(plan) if not name.isalpha()}
    judges = {name: Judge(ask, name, cache, hidden) for name, ask in asks.items()}
    return {suite: judges[target.name] for suite, target in targets.items()}


def edits_for(plan: Plan) -> int:
    return edits_to_plant(len(plan.rows), max(suite.margin for suite in plan.suites))


def _checks_of(job: Job, plan: Plan) -> tuple[Check, ...]:
    if job.side == 0 and plan.sides[0].recorded:
        # A recorded baseline would always agree with the recording, so it gets no agreement checks.
        return tuple(check for check in job.case.checks if check.role != "agreement")
    return job.case.checks


def _baseline_made_the_recording(row: Row, plan: Plan) -> bool:
    """Tell whether the baseline is the recorded model, with its prompt and settings unchanged."""
    side, first = plan.sides[0], row[0]
    if first.case.recorded is None or side.prompt or side.effort or side.parameters:
        return False
    names = [first.request.target.name] if first.request else side.models
    return any(same_model(name.partition(":")[2], first.case.request.model) for name in names)


class Grading:
    """Grades a run's trials, and collects the notes about grading that the report must show.

    It sets up the paid judges and the embedder for a `TrialGrader`, which does the grading.
    `grade_all` may be called after each batch of answers, with all the trials so far.
    """

    def __init__(
        self,
        project: Project,
        plan: Plan,
        limits: Limits,
        display: Display,
        client: Client,
        judges: JudgeChoice,
    ) -> None:
        self._project = project
        self._plan = plan
        self._limits = limits
        self._display = display
        self._client = client
        self._choice = judges
        self._notes: list[str] = []
        self._unaffordable_grades = 0
        self._embedding = False
        self._paid = {target.name: PaidJudge(client, target) for target in judges.by_suite.values()}
        cache: Cache = judgements(project) if self._paid else {}
        self.grader = TrialGrader(
            subjects_of(plan),
            judges_of(plan, judges.by_suite, self._paid, cache),
            Services(root=project.root),
            self._each,
            edits_for(plan),
            out_of_budget=lambda: any(paid.unaffordable for paid in self._paid.values()),
        )

    def prepare(self, resources: ExitStack) -> None:
        """Set up the judges, embedder and checks, so errors show before answers are paid for."""
        checks = {id(c): (c, row[0]) for row in self._plan.rows for c in row[0].case.checks}
        for target in self._choice.named.values():
            self._client.admit(target)
        try:
            for target in self._choice.picked.values():
                self._client.admit(target)
        except UserError as error:
            self._go_on_without_picked_judges(error)
        if self._limits.embeddings and any(c.spec.needs == "embedder" for c, _ in checks.values()):
            embedder = open_embedder(
                self._display,
                "--no-embeddings leaves out the cosine checks, which need it.",
                model=self._limits.embedding_model,
                cluster=self._limits.cluster,
                cache=KeyValueStore(cache_folder(self._project, "embeddings")),
            )
            opened = resources.enter_context(embedder)
            self.grader.services = replace(self.grader.services, embedder=opened)
        for check, job in checks.values():
            try:
                check.spec.prepare(self.grader.services)
            except CheckError as error:
                raise UserError(f"{job.case.path}: `{check.name}`: {error}") from None
        unjudged = {
            job.suite.name
            for check, job in checks.values()
            if check.spec.needs == "judge" and job.suite.name not in self.grader.judges
        }
        if unjudged:
            self._notes.append(
                f"Checks in {', '.join(sorted(unjudged))} need a judge, and are ungraded. Grade "
                "these answers with: replay --regrade --judge MODEL"
            )
            self._display.say(self._notes[-1])

    async def plant_controls(self) -> None:
        """Test the user-named judges on known wrong answers, before any answer is paid for.

        A judge that was chosen automatically is tested later, since it may spend only what the
        answers leave of the budget.
        """
        await self.grader.vet_rubrics(self._choice.named)

    async def grade_all(self, trials: dict[TrialKey, Trial]) -> None:
        """Grade, in place, the trials that have not been graded yet."""
        try:
            await self._grade(trials)
        except CheckError as error:
            if self.grader.services.embedder is None:
                raise UserError(str(error)) from None
            self._notes.append(f"{error} Then grade the cosine checks with: replay --regrade")
            self.grader.services = replace(self.grader.services, embedder=None)
        except UserError as error:
            if not any(self._paid[each.name].problem for each in self._choice.picked.values()):
                raise
            self._client.fatal = None
            self._go_on_without_picked_judges(error)
        else:
            return
        self._client.go_on()
        for paid in self._paid.values():
            paid.forget_failures()
        self.grader.start_over(trials)
        await self.plant_controls()
        await self.grade_all(trials)

    async def audit(self) -> tuple[AuditPair, ...]:
        """Have each suite's judge grade the answers that a person has labelled."""
        pairs: list[AuditPair] = []

        async def one(index: int) -> None:
            suite = self._plan.suites[index]
            if judge := self.grader.judges.get(suite.name):
                pairs.extend(await score_labels(suite, judge))

        if self.grader.judges:
            await self._client.each(range(len(self._plan.suites)), one, 1)
        return tuple(pairs)

    @property
    def uses(self) -> tuple[JudgeUse, ...]:
        return self.grader.vetting.uses

    @property
    def unjudged(self) -> int:
        """Count the missing judgements that make the run incomplete.

        These are any lost to an outage, and the grades of a user-named judge that a spending limit
        prevented. Other judgements that such a limit prevents only leave their case unsettled.
        """
        return sum(paid.lost for paid in self._paid.values()) + self._unaffordable_grades

    @property
    def problems(self) -> list[str]:
        """List what kept a check or a judge from working."""
        failed = {name: paid.problem for name, paid in self._paid.items() if paid.problem}
        lost = (f"The judge {name} left answers ungraded: {why}." for name, why in failed.items())
        return [*self._notes, *lost]

    @property
    def notes(self) -> list[str]:
        notes = self.problems
        used = {use.model for use in self.uses}
        for name in dict.fromkeys(target.name for target in self._choice.picked.values()):
            if name in used:
                notes.append(
                    f"No judge was named, so {name} judged. --judge MODEL names another, and "
                    "--no-judge declines."
                )
        for name, paid in self._paid.items():
            if paid.unaffordable:
                notes.append(
                    f"The judge {name} stopped early, as {paid.cap}, so it saw a random part of "
                    "the answers. Go on with: replay --regrade --budget USD"
                )
        return notes

    async def _grade(self, trials: dict[TrialKey, Trial]) -> None:
        await self.grader.vet_rubrics(self._choice.picked)
        named = [self._paid[name] for name in {each.name for each in self._choice.named.values()}]
        before = sum(paid.unaffordable for paid in named)
        self._embedding = self.grader.services.embedder is not None
        try:
            await self.grader.grade_answers(trials)
            mark_format_changes(self.grader.subjects, trials, self._limits.any_format)
        finally:
            self._embedding = False
        self._unaffordable_grades += sum(paid.unaffordable for paid in named) - before
        await self.grader.judge_pairs(trials)

    def _go_on_without_picked_judges(self, error: UserError) -> None:
        picked = self._choice.picked
        names = ", ".join(dict.fromkeys(target.name for target in picked.values()))
        self._notes.append(f"No judge was named, and {names} could not be used. {error}")
        self._display.say(self._notes[-1])
        self.grader.judges = {s: j for s, j in self.grader.judges.items() if s not in picked}
        self._choice = JudgeChoice(self._choice.named, {})

    async def _each(
        self, title: str | None, items: Sequence[Any], work: Callable[[Any], Awaitable[None]]
    ) -> None:
        done = 0
        at_once = _EMBEDDING_AT_ONCE if self._embedding else self._client.concurrency
        with (self._display if title and items else SILENT).progress(title or "") as advance:

            async def counted(item: object) -> None:
                nonlocal done
                await work(item)
                done += 1
                advance(done, len(items))

            await self._client.each(items, counted, max(1, min(at_once, len(items))))
