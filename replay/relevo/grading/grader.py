"""Runs each trial's checks, pairs it with the baseline's, and asks a judge about unsettled pairs.

A dry run rehearses these same steps with a judge that only counts its calls.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from statistics import fmean

from msgspec import Struct
from msgspec.structs import replace

from relevo.cases.model import Case
from relevo.grading.evidence import (
    Basis,
    baseline_of,
    group_of,
    has_only_the_words,
    has_other_commentary,
    needs_judge,
    passed_checks,
    settle_all,
)
from relevo.grading.pairing import as_seen_by, pair_up
from relevo.grading.probing import is_instant
from relevo.grading.vetting import Each, Vetting, has_prose
from relevo.runs import TrialKey, with_routes
from relevo.runs.model import Pairing, Reach, Trial
from relevo_graders import Answer, Check, Grade, Judge, Judged, Services, Task, grade

SPOT_CHECKS = 50
"""How many of the pairs that were settled only by word checks are also shown to the judge."""
_SHARE_OF_SPOT_CHECKS = 0.8
"""Word checks settle nothing unless the judge gave a verdict on this share of the spot checks."""
_PAIRS_READ = 100
_OPEN = frozenset(
    {Basis.WORDS, Basis.UNTESTED, Basis.SUSPECT_CHECKS, Basis.LEFT_RECORDING, Basis.OTHER_FORMAT}
)


class Subject(Struct, frozen=True, kw_only=True):
    """One case on one side, as grading needs it."""

    case: Case
    suite: str
    task: Task
    checks: tuple[Check, ...]
    expected_reach: Reach = "none"
    """How well the case's checks are expected to test an answer, before there is one."""
    made_the_recording: bool = False
    """True if the baseline is the model that was recorded, and gets the same request as it did
    then."""


class TrialGrader:
    """Grades trials as they come. Calling it again grades only those that are new."""

    def __init__(
        self,
        subjects: Mapping[tuple[str, int], Subject],
        judges: Mapping[str, Judge],
        services: Services,
        each: Each,
        edits: int,
        out_of_budget: Callable[[], bool] = lambda: False,
    ) -> None:
        """Set up grading. `subjects` is keyed by case id and side, and `judges` by suite name.

        `edits` is the number of slightly altered, wrong answers on which each judge is tested.
        """
        self.subjects = subjects
        self.judges = judges
        self.services = services
        self.vetting = Vetting(each, edits, out_of_budget)
        self._each = each
        self._out_of_budget = out_of_budget
        self._graded: set[TrialKey] = set()

    async def vet_rubrics(self, suites: Collection[str]) -> None:
        """Test the judges of these suites' rubrics on wrong answers. No trial is needed yet."""
        await self.vetting.test_rubrics(
            (self.judges[subject.suite], check, subject.task)
            for (_, side), subject in self.subjects.items()
            if side == 0 and subject.suite in suites and subject.suite in self.judges
            for check in subject.case.checks
        )

    async def grade_answers(self, trials: dict[TrialKey, Trial]) -> None:
        """Grade each new answer, and pair each candidate's answer with the baseline's, in place."""
        fresh = [key for key, t in trials.items() if t.answer and key not in self._graded]
        peers = self._peers(trials)

        async def grade_one(key: TrialKey) -> None:
            subject = self.subjects[key[:2]]
            grades = await self._grades(subject, subject.checks, trials[key], peers(key))
            trials[key] = replace(trials[key], grades=grades)

        async def pair_one(key: TrialKey) -> None:
            await self._pair(key, trials, self.subjects[key[:2]].checks)

        slow = any(not is_instant(c) for key in fresh for c in self.subjects[key[:2]].checks)
        await self._each("Grading" if slow else None, fresh, grade_one)
        await self._each(None, self._unpaired(trials), pair_one)
        self._graded.update(fresh)

    async def judge_pairs(self, trials: dict[TrialKey, Trial]) -> None:
        """Have the judge compare the pairs that it can settle, in place.

        The order is random, so a budget that runs out leaves a random part unsettled.
        """

        async def judge_one(key: TrialKey) -> None:
            subject, trial = self.subjects[key[:2]], trials[key]
            baseline = baseline_of(key, trials)
            theirs = baseline.answer_with_commentary if baseline else None
            ours = trial.answer_with_commentary
            if self._out_of_budget() or not (baseline and theirs and ours):
                return
            judge = self.judges[subject.suite]
            task = with_routes(subject.task, baseline, trial)
            preference, judgement = await judge.compare(task, theirs, ours)
            if judgement or not self._out_of_budget():
                trials[key] = replace(trial, preference=preference, judgement=judgement)
            if judgement:
                self.vetting.count_pair(judge, judgement)

        async def one_round() -> list[TrialKey]:
            spot_checks, unsettled = self._pairs_to_judge(trials)
            await self._vet_for(spot_checks + unsettled, trials)
            await self._each("Comparing answers", spot_checks + unsettled, judge_one)
            return spot_checks

        # If a spot check finds a loss, all the pairs that word checks settled become unsettled. A
        # second round then judges those.
        if await one_round():
            self._unsettle_unchecked_words(await one_round(), trials)

    async def vet_pairwise(self, trials: Mapping[TrialKey, Trial]) -> None:
        """Finish testing, on wrong answers, each judge that has compared a pair of these trials."""
        await self._vet_for([key for key, trial in trials.items() if trial.preference], trials)

    async def rehearse_answers(
        self, trials: dict[TrialKey, Trial], awaited: Collection[TrialKey]
    ) -> None:
        """Imitate `grade_answers` for a dry run, to count the calls that a judge would get.

        The `awaited` trials have no real answer yet. They are assumed to differ from the baseline's
        and to pass their checks, which takes the most calls.
        No embedding is computed, and none of the user's code runs.
        """
        await self.vet_rubrics(self.judges)
        for key, trial in trials.items():
            subject = self.subjects[key[:2]]
            checks = [
                check
                for check in subject.checks
                if isinstance(check.spec, Judged) or (is_instant(check) and key not in awaited)
            ]
            if checks and trial.answer and subject.suite in self.judges:
                grades = await self._grades(subject, checks, trial, ())
                known = tuple(each for each in grades if each.passed is not None)
                trials[key] = replace(trial, grades=known)
        for key in self._unpaired(trials):
            subject = self.subjects[key[:2]]
            if subject.suite not in self.judges:
                continue
            if key in awaited or (key[0], 0, key[2]) in awaited:
                trials[key] = replace(trials[key], pairing=Pairing(reach=subject.expected_reach))
            else:
                checks = [c for c in subject.checks if is_instant(c) or isinstance(c.spec, Judged)]
                await self._pair(key, trials, checks)

    def start_over(self, trials: dict[TrialKey, Trial]) -> None:
        """Forget all grades, as after a judge or the embedder turned out not to work."""
        self.vetting.forget()
        self._graded.clear()
        for key, trial in trials.items():
            trials[key] = trial.ungraded()

    async def _grades(
        self, subject: Subject, checks: Sequence[Check], trial: Trial, peers: tuple[Answer, ...]
    ) -> tuple[Grade, ...]:
        assert trial.answer
        task = with_routes(replace(subject.task, peers=peers) if peers else subject.task, trial)
        services = replace(self.services, judge=self.judges.get(subject.suite))
        grades: list[Grade] = []
        for check in checks:
            grades += await grade([check], task, as_seen_by(check, trial, trial.answer), services)
        return tuple(grades)

    def _unpaired(self, trials: Mapping[TrialKey, Trial]) -> list[TrialKey]:
        return [
            key
            for key, trial in trials.items()
            if trial.side and trial.answer and not trial.pairing
            if (baseline := baseline_of(key, trials)) and baseline.answer
        ]

    async def _pair(
        self, key: TrialKey, trials: dict[TrialKey, Trial], checks: Sequence[Check]
    ) -> None:
        subject, baseline = self.subjects[key[:2]], baseline_of(key, trials)
        assert baseline
        pairing = await pair_up(
            checks,
            subject.task,
            baseline,
            trials[key],
            self.services,
            made_the_recording=subject.made_the_recording,
        )
        trials[key] = replace(trials[key], pairing=pairing)

    def _pairs_to_judge(
        self, trials: Mapping[TrialKey, Trial]
    ) -> tuple[list[TrialKey], list[TrialKey]]:
        """List the spot checks that are still due, and the pairs that only a judge can settle."""
        if not self.judges:
            return [], []
        groups = {case: group_of(s.suite, s.case.site) for (case, _), s in self.subjects.items()}
        comparisons = settle_all(trials, groups)
        by_words, unsettled = [], []
        open_keys = (
            key
            for key, comparison in comparisons.items()
            if comparison.basis in _OPEN or has_other_commentary(trials[key])
        )
        for key in sorted(open_keys, key=_random_order):
            subject, pair = self.subjects[key[:2]], (baseline_of(key, trials), trials[key])
            if subject.suite not in self.judges or _only_talked(subject.case, *pair):
                continue
            if needs_judge(comparisons[key], *pair):
                unsettled.append(key)
            elif comparisons[key].basis is Basis.WORDS:
                by_words.append(key)
        return self._spot_checks(by_words, trials), unsettled

    def _spot_checks(
        self, by_words: Iterable[TrialKey], trials: Mapping[TrialKey, Trial]
    ) -> list[TrialKey]:
        """Choose each candidate's first `SPOT_CHECKS` pairs, and one of each category not in them.

        Pairs that were already judged count. The total is at most twice `SPOT_CHECKS`.
        """

        def category(key: TrialKey) -> tuple[object, ...]:
            subject = self.subjects[key[:2]]
            return key[1], subject.suite, subject.case.site, subject.case.category

        done = [key for key, t in trials.items() if t.preference and has_only_the_words(t)]
        checked, seen = Counter(key[1] for key in done), set(map(category, done))
        chosen = []
        for key in by_words:
            if checked[key[1]] < SPOT_CHECKS * (1 if category(key) in seen else 2):
                checked[key[1]] += 1
                seen.add(category(key))
                chosen.append(key)
        return chosen

    def _unsettle_unchecked_words(
        self, due: Collection[TrialKey], trials: dict[TrialKey, Trial]
    ) -> None:
        """Unsettle the cases that word checks settled, if too few spot checks got a verdict."""
        by_words = {key: trial for key, trial in trials.items() if has_only_the_words(trial)}
        wanted = Counter(key[1] for key, t in by_words.items() if t.preference or key in due)
        made = Counter(key[1] for key, trial in by_words.items() if trial.judgement)
        for key, trial in by_words.items():
            if made[key[1]] < _SHARE_OF_SPOT_CHECKS * wanted[key[1]] and not trial.preference:
                trials[key] = replace(trial, pairing=Pairing())

    async def _vet_for(self, keys: Iterable[TrialKey], trials: Mapping[TrialKey, Trial]) -> None:
        """Test the judges of these pairs, on controls with at least the pairs' share of prose."""
        is_prose: defaultdict[Judge, list[bool]] = defaultdict(list)
        for key in keys:
            subject, baseline = self.subjects[key[:2]], baseline_of(key, trials)
            found = is_prose[self.judges[subject.suite]]
            if baseline and baseline.answer and len(found) < _PAIRS_READ:
                found.append(has_prose(subject.task, baseline.answer))
        for judge, found in is_prose.items():
            await self.vetting.test_pairwise(judge, self._real_answers(judge, trials), fmean(found))

    def _real_answers(
        self, judge: Judge, trials: Mapping[TrialKey, Trial]
    ) -> list[tuple[Task, Answer]]:
        """List the baseline's answers to make controls from: those that pass, or else all."""
        answers = {
            key: (with_routes(subject.task, trial), trial.answer)
            for key, trial in sorted(trials.items())
            if trial.side == 0 and trial.answer and trial.answer.whole
            if self.judges.get((subject := self.subjects[key[:2]]).suite) is judge
        }
        sound = [one for key, one in answers.items() if passed_checks(trials[key]) is not False]
        return sound or list(answers.values())

    def _peers(self, trials: Mapping[TrialKey, Trial]) -> Callable[[TrialKey], tuple[Answer, ...]]:
        """Return a function that finds a side's other answers to the same question."""
        if not any(c.grader == "consistent" for s in self.subjects.values() for c in s.checks):
            return lambda _: ()

        def question(key: TrialKey) -> tuple[str, str, int]:
            subject = self.subjects[key[:2]]
            return subject.suite, subject.case.rephrases or subject.case.id, key[1]

        groups: defaultdict[tuple[str, str, int], dict[TrialKey, Answer]] = defaultdict(dict)
        for key, trial in sorted(trials.items()):
            if trial.answer:
                groups[question(key)][key] = trial.answer
        return lambda own: tuple(a for key, a in groups[question(own)].items() if key != own)


def _random_order(key: TrialKey) -> tuple[int, bytes, int]:
    """Order trials at random, but alike in every run, so that the judgements are cached."""
    case, side, repeat = key
    return repeat, hashlib.sha256(case.encode()).digest(), side


def _only_talked(case: Case, *trials: Trial | None) -> bool:
    """Tell whether a judge can skip a turn that was harvested only to check an agent's writes.

    It can unless the turn has a write, or a failed call that a model might report as done.
    """
    if case.origin != "action" or (case.turn and any(call.error for call in case.turn.own_calls)):
        return False
    answers = [case.recorded and case.recorded.answer, *(t and t.answer for t in trials)]
    return not any(answer and answer.tool_calls for answer in answers)
