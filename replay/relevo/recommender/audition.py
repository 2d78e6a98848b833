"""Tests one candidate at one site, a batch of cases at a time."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

from msgspec.structs import replace

from relevo.anonymize import Anonymizer
from relevo.cases.model import Origin
from relevo.client import Cause, Limits, Target
from relevo.compare.action_outcomes import writes_unasked
from relevo.display import Display
from relevo.engine.grading import Grading, subjects_of
from relevo.engine.judge_choice import JudgeChoice
from relevo.engine.plan import Job, Plan, Planner, Row
from relevo.engine.results import run_case
from relevo.engine.runner import Runner
from relevo.grading.trust import EDITS_PLANTED, Doubt
from relevo.grading.vetting import Vetting
from relevo.options import Experiment
from relevo.project import Project
from relevo.recommender.candidates import Candidate
from relevo.recommender.cases import SiteCases
from relevo.recommender.evidence import Evidence
from relevo.recommender.policy import Option
from relevo.recommender.standing import (
    Results,
    Rule,
    Standing,
    State,
    assess,
    assess_conversations,
    together,
    untried,
)
from relevo.runs.journal import Slot
from relevo.runs.model import Run, Side, Trial
from relevo.stats.estimate import Estimate
from relevo.stats.intervals import relative_change
from relevo_proxy.errors import UserError

_VETTING_FROM = 0.8
"""The judge is tested once a candidate has this share of the fewest cases that `safe` needs. Most
bad candidates are rejected sooner, and a rejection does not need a tested judge."""
_CASES_TO_MEASURE_COST = 10
_CASES_TO_MEASURE_PASSES = 50
_LEAST_PASS_RATE = 0.1
_JUDGE_CALLS_PER_PAIR = 2
# Until there are results, this share of the labels or JSON answers is taken to need a judge.
_SHORT_ANSWERS_JUDGED = 0.1
_MOST_UNMATCHED_SLIPS = 5
"""A candidate is unsettled after this many slips of a kind that the baseline has not made. If the
two models are equally good, the candidate makes all of the first five only one time in 32."""
_WAIT_FOR_SLIPS = 4
"""Testing continues in case the baseline makes the same kind of slip, up to this many times the
fewest conversations that `safe` needs."""
_LEAST_MARGIN = 1e-4


@dataclass
class Workbench:
    """What all the tests of one recommendation share."""

    project: Project
    limits: Limits
    display: Display
    runner: Runner
    anonymizer: Anonymizer
    resources: ExitStack
    vettings: dict[str, Vetting] = field(default_factory=dict)
    """The judge tests of each site. They are not shared between sites, because a judge that tells
    labels apart has not shown that it can read long prose."""
    failed_judges: set[Target] = field(default_factory=set)
    """The judges that were chosen automatically and turned out not to work."""


class Audition:
    def __init__(self, cases: SiteCases, candidate: Candidate, side: int, rule: Rule) -> None:
        """Set up the test. `side` is the candidate's place among the sides of the stored run."""
        self.cases = cases
        self.candidate = candidate
        self.side = side
        self.rule = rule
        self.unavailable = ""
        """Why the candidate cannot be called, if so."""
        self.error: UserError | None = None
        """What a provider said when it or the baseline could not be called at all."""
        self.interruption = ""
        """The cap or outage that cut the last batch short."""
        self.evidence: Evidence | None = None
        self.results: Results | None = None
        self.quality = untried(rule)
        self.actions = untried(rule) if cases.writing_conversations(1) else None
        """None for as long as nobody has written."""
        self.grading: Grading | None = None
        self._length = 0
        self._writing_taken = 0
        self._rows: dict[int, Row] = {}
        self._trials: dict[Slot, Trial] = {}

    @property
    def standing(self) -> Standing:
        found = together(self.quality, self.actions) if self.actions else self.quality
        found = replace(found, cases=len(self.evidence.run.cases) if self.evidence else 0)
        cannot_be_safe = self.judge_in_doubt or self.baseline_mostly_fails
        if self.unavailable or (cannot_be_safe and found.state is not State.WORSE):
            return replace(found, state=State.UNSETTLED)
        if found.state is State.SAFE and self.evidence and self.evidence.doubt:
            # The judge has yet to be tested, which takes more answers or more budget.
            return replace(found, state=State.OPEN, cases_needed=EDITS_PLANTED)
        return found

    @property
    def judge_in_doubt(self) -> bool:
        """Tell whether the results rest on a judge that failed its test, or could not take it."""
        doubt = self.evidence and self.evidence.doubt
        if doubt is Doubt.TOO_FEW_CONTROLS:
            tried = self._has_enough_answers_to_edit() and not self.interruption
            return tried and self.quality.state is State.SAFE
        return doubt is not None

    @property
    def baseline_mostly_fails(self) -> bool:
        """Tell whether today's model passes so seldom that no margin is left to be safe within."""
        evidence = self.evidence
        if evidence is None or len(evidence.run.cases) < _CASES_TO_MEASURE_PASSES:
            return False
        rate = evidence.sample.mean(evidence.pair.baseline_by_checks)
        return rate is not None and rate < _LEAST_PASS_RATE

    @property
    def cost_change(self) -> Estimate | None:
        """Return the measured change in cost, or until there is one, that by the list prices."""
        evidence, ratio = self.evidence, self.candidate.cost_ratio
        if evidence:
            before, after = evidence.pair.baseline.fair_cost, evidence.pair.candidate.fair_cost
            if evidence.sample.count(before + after >= 0) >= _CASES_TO_MEASURE_COST:
                return relative_change(*evidence.sample.paired(before, after))
        return None if ratio is None else Estimate(ratio - 1, None, None)

    def option(self) -> Option:
        """Describe the candidate for the policy."""
        site, change = self.cases.site, self.cost_change
        saved = -change.value if change else 0.0
        judged = 1.0 if site.writes_prose else _SHORT_ANSWERS_JUDGED
        if self.evidence:
            trials = self.evidence.pair.candidate.trials
            judged = sum(trial.preference is not None for trial in trials) / max(len(trials), 1)
        answers = (site.usd_per_call or 0.0) * site.steps * (2 - saved)
        judging = judged * _JUDGE_CALLS_PER_PAIR * self.candidate.usd_per_judgement
        return Option(
            standing=self.standing, saving_usd=saved * site.cost_usd, usd_per_case=answers + judging
        )

    async def advance(self, size: int, bench: Workbench) -> bool:
        """Test the candidate on so many more cases, and say where it then stands.

        Return False if a cap or an outage cut the batch short. Its answers then wait in the
        journal, and count once the batch is whole.
        """
        length, taken = self._length, self._writing_taken
        if self._actions_come_next():
            taken += size
            writing = self.cases.writing_conversations(taken)[self._writing_taken :]
            rows = self.cases.turns_of(writing)
        else:
            length = self.cases.draws.longer(length, size)
            rows = self._drawn_rows(length)
        if not await self._ask(rows, length, bench):
            return False
        evidence = self._read()
        if evidence.actions and self.cases.site.is_agent:
            # A conversation's actions count as a whole, so all its turns must run.
            involved = {outcome.case.id for outcome in evidence.actions}
            rows = [row for row, jobs in self._rows.items() if jobs[0].case.id in involved]
            rest = self.cases.turns_of(self.cases.conversations_of(rows))
            if not await self._ask(rest, length, bench):
                return False
            evidence = self._read()
        self._length, self._writing_taken = length, taken
        self._assess(evidence)
        if self._judge_is_due(evidence):
            assert self.grading
            self.grading.grader.vetting.pairwise_edits = EDITS_PLANTED
            await self.grading.grader.vet_pairwise(self._trials)
            if self._is_cut_short(bench):
                return False
            self._assess(self._read())
        return True

    def _actions_come_next(self) -> bool:
        """Let the two tests take turns, as either may be the one that rejects the candidate."""
        if not (self.actions and self.actions.state is State.OPEN and self._unseen_writing()):
            return False
        if self.evidence and writes_unasked(self.evidence.actions):
            return False
        return self.quality.state is State.SAFE or self.actions.cases < self.quality.cases / 2

    def _unseen_writing(self) -> int:
        """Count the further conversations that write, up to as many as a test could want."""
        taken = self._writing_taken
        wanted = taken + 2 * self.rule.fewest_conversations
        return len(self.cases.writing_conversations(wanted)[taken:])

    def _drawn_rows(self, length: int) -> list[int]:
        rows: list[int] = self.cases.site.rows[self.cases.draws.counted(length)[0]].tolist()
        return rows

    async def _ask(self, rows: Sequence[int], length: int, bench: Workbench) -> bool:
        """Have both models answer the cases of these rows, and grade the answers."""
        new = [row for row in rows if row not in self._rows]
        self.cases.harvest(new, bench.anonymizer)
        planner, suite = self._planner(bench.project), self.cases.suite
        jobs = {row: planner.row(suite, case) for row in new if (case := self.cases[row])}
        if not await self._answer(jobs, bench):
            return False
        # A turn that was added for its actions is graded more fully once it is drawn too.
        drawn = set(self._drawn_rows(length))
        for row, pair in self._rows.items():
            origin: Origin = "sample" if row in drawn else "action"
            if pair[0].case.origin != origin:
                case = replace(pair[0].case, origin=origin)
                self._rows[row] = jobs[row] = tuple(replace(job, case=case) for job in pair)
        if jobs:
            plan = planner.plan([suite], list(jobs.values()))
            grading = self._grading(plan, bench)
            await grading.grade_all(self._trials)
            if self.candidate.judge and not grading.grader.judges:
                bench.failed_judges.add(self.candidate.judge)
        return not self._is_cut_short(bench)

    async def _answer(self, jobs: dict[int, Row], bench: Workbench) -> bool:
        # In the journal, each candidate has a side of its own.
        asked = [job for row in jobs.values() for job in (row[0], replace(row[1], side=self.side))]
        try:
            trials = await bench.runner.answer(asked)
            if any(t.cause is Cause.OUTAGE for t in trials) and not self._is_cut_short(bench):
                trials = await bench.runner.answer(asked)
        except UserError as error:
            self.error = error
            return False
        if self._is_cut_short(bench, asked):
            return False
        self._rows |= jobs
        for trial in trials:
            side = min(trial.side, 1)
            self._trials[trial.case, side, 0] = replace(trial, side=side)
        return True

    def _is_cut_short(self, bench: Workbench, asked: Sequence[Job] = ()) -> bool:
        """Tell whether a cap was reached or a model is down, and keep the reason."""
        client = bench.runner.client
        targets = [job.request.target for job in asked if job.request]
        if self.candidate.judge and self.grading and self.grading.grader.judges:
            targets.append(self.candidate.judge)
        self.interruption = client.stopped or next(filter(None, map(client.down, targets)), "")
        return bool(self.interruption)

    def _planner(self, project: Project) -> Planner:
        efforts = (self.candidate.effort,) if self.candidate.effort else ()
        return Planner(project, Experiment(against=(self.candidate.target.name,), efforts=efforts))

    def _grading(self, plan: Plan, bench: Workbench) -> Grading:
        """Return the candidate's grading, ready for the cases of this plan."""
        if self.grading is None:
            judge = self.candidate.judge
            judges = {self.cases.suite.name: judge} if judge else {}
            if self.candidate.judge_is_named:
                choice = JudgeChoice(judges, {})
            else:
                choice = JudgeChoice({}, {} if judge in bench.failed_judges else judges)
            display = Display(say=bench.display.say)
            client = bench.runner.client
            self.grading = Grading(bench.project, plan, bench.limits, display, client, choice)
            self.grading.prepare(bench.resources)
            grader = self.grading.grader
            grader.vetting.reference_edits, grader.vetting.pairwise_edits = EDITS_PLANTED, 0
            grader.vetting = bench.vettings.setdefault(self.cases.site.id, grader.vetting)
        grader = self.grading.grader
        grader.subjects = {**grader.subjects, **subjects_of(plan)}
        return self.grading

    def _judge_is_due(self, evidence: Evidence) -> bool:
        """Tell whether the judge must now be tested, as a `safe` may come to rest on it."""
        # A candidate that wins a few cases can be safe before it has many.
        needed = self._has_enough_answers_to_edit() or self.quality.state is State.SAFE
        return needed and evidence.doubt is Doubt.TOO_FEW_CONTROLS

    def _has_enough_answers_to_edit(self) -> bool:
        if self.results is None:
            return False
        enough = max(_VETTING_FROM * self.rule.fewest_conversations, EDITS_PLANTED)
        return len(self.results.draws) >= enough or not self.results.unseen_cases

    def _read(self) -> Evidence:
        """Put the trials so far together as an ordinary run."""
        suite, judge = self.cases.suite, self.candidate.judge
        uses = self.grading.uses if self.grading else ()
        models = (self.cases.site.current, self.candidate.target.name)
        run = Run(
            id="",
            at=0,
            sides=tuple(Side(label=name, model=name) for name in models),
            margin=self.rule.margin,
            tool_kinds={suite.name: suite.tool_kinds},
            cases=tuple(run_case(jobs[0]) for jobs in self._rows.values()),
            trials=tuple(self._trials.values()),
            judges=tuple(use for use in uses if judge and use.model == judge.name),
        )
        return Evidence.of(run)

    def _assess(self, evidence: Evidence) -> None:
        site, draws = self.cases.site, self.cases.draws
        rows = self._drawn_rows(self._length)
        conversations = self.cases.conversations_of(rows)
        self.evidence = evidence
        self.results = evidence.of_draws(
            [case.id if (case := self.cases[row]) else None for row in rows],
            draws.counted(self._length)[1],
            conversations,
            unseen_cases=draws.population - len(rows),
            unseen_conversations=site.conversations - len(set(conversations)),
        )
        self.quality = assess(self.results, self._rule_at(evidence.margin))
        if self.quality.state is State.SAFE and evidence.has_broken_group:
            self.quality = Standing(State.UNSETTLED, self.quality.cases)
        # Where a tool call is the answer itself, more writes come with more ordinary draws.
        unseen = self._unseen_writing() if site.is_agent else self.results.unseen_cases
        if actions := evidence.of_actions(unseen):
            rule = self._rule_at(evidence.margin_for_actions)
            self.actions = assess_conversations(actions, rule)
            # Conversations that were added for their recorded writes would dilute the candidate's
            # unwanted writes in the others. So the randomly drawn ones must also pass on their own.
            drawn = evidence.of_actions(self.results.unseen_cases, only_drawn=True)
            may_pass = self.actions.state in (State.SAFE, State.OPEN)
            if drawn and may_pass and writes_unasked(evidence.actions):
                alone = assess_conversations(drawn, rule)
                self.actions = self.actions if alone.state is State.SAFE else alone
            if self.actions.state is State.SAFE and (slips := evidence.unmatched_slips):
                self.actions = self._wait_for_the_baseline(self.actions.cases, slips, unseen)
        elif self.actions and not unseen:
            self.actions = Standing(State.UNSETTLED)

    def _wait_for_the_baseline(self, conversations: int, slips: int, unseen: int) -> Standing:
        """Withhold `safe`, but go on for a while: the baseline may yet slip as well."""
        left = min(_WAIT_FOR_SLIPS * self.rule.fewest_conversations - conversations, unseen)
        if slips >= _MOST_UNMATCHED_SLIPS or left <= 0:
            return Standing(State.UNSETTLED, conversations)
        return Standing(State.OPEN, conversations, cases_needed=left)

    def _rule_at(self, margin: float) -> Rule:
        return replace(self.rule, margin=max(margin, _LEAST_MARGIN))
