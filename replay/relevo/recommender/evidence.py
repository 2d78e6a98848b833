"""Reads one candidate's trials by the rules of an ordinary run, for the sequential tests."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from msgspec import Struct

from relevo.compare.action_outcomes import CaseOutcome, by_conversation, case_outcomes
from relevo.compare.actions import slips_that_the_baseline_never_makes
from relevo.compare.groups import Grouping, broken_groups, groups_in_doubt
from relevo.compare.judges import Audits
from relevo.compare.pairs import Pair, pair_sides
from relevo.compare.scores import Population, numbered, score_sides
from relevo.grading.trust import Doubt, margin_to_meet
from relevo.recommender.standing import Results
from relevo.runs.model import Run
from relevo.stats.clusters import Floats


class Evidence(Struct, frozen=True, kw_only=True):
    run: Run
    """The baseline and the candidate, on the candidate's cases."""
    pair: Pair
    sample: Population
    doubt: Doubt | None
    """The reason why a `safe` verdict may not rest on the judge that graded these results, if
    any."""
    caught: float
    """The share of planted errors that the judge caught."""
    margin: float
    """The margin that `safe` must meet, adjusted for the baseline's pass rate and the judge's
    misses."""
    actions: list[CaseOutcome]

    @classmethod
    def of(cls, run: Run) -> Self:
        (pair,) = pair_sides(run, score_sides(run))
        sample, audits = Population.of(run.cases), Audits.of(run)
        # The turns that were added for their writes may need the judge too.
        everything = Population(run.cases, np.ones(len(run.cases)), sample.cluster, False)
        deciding = audits.deciding(pair, everything)
        doubts = {result.name: result.doubt for result in audits.results}
        unproven = [
            doubts.get(name) or Doubt.TOO_FEW_CONTROLS for name in audits.unproven(deciding)
        ]
        caught = 1.0 if unproven else audits.share_caught(deciding)
        return cls(
            run=run,
            pair=pair,
            sample=sample,
            doubt=unproven[0] if unproven else None,
            caught=caught,
            margin=margin_to_meet(run.margin, sample.mean(pair.baseline_by_checks), caught),
            # A judge that has yet to be tested must not get a candidate rejected by its absence.
            actions=case_outcomes(run, 1, trust_judge=set(unproven) <= {Doubt.TOO_FEW_CONTROLS}),
        )

    def of_draws(
        self,
        cases: Sequence[str | None],
        draws: Floats,
        conversations: Sequence[int],
        unseen_cases: int,
        unseen_conversations: int,
    ) -> Results:
        """Line up the results of these cases. None is a call that could not become a case."""
        places = {case.id: place for place, case in enumerate(self.run.cases)}
        rows = np.array([places.get(case or "", len(places)) for case in cases])

        def column(values: Floats, without_case: float) -> Floats:
            return np.asarray(np.append(values, without_case)[rows], float)

        return Results(
            draws=draws,
            conversation=numbered(conversations)[0],
            difference=column(self.pair.difference, np.nan),
            worst=tuple(column(worst, -1) for worst in self.pair.worst_differences),
            settled=column(self.pair.settled, 0),
            unseen_cases=unseen_cases,
            unseen_conversations=unseen_conversations,
        )

    def of_actions(self, unseen: int, only_drawn: bool = False) -> Results | None:
        """Line up the result of each conversation that writes. Return None if none does.

        `only_drawn` leaves out those that were added for their recorded writes.
        """
        drawn = {each.case.conversation for each in self.actions if each.case.origin == "sample"}
        outcomes = by_conversation(self.actions)
        found = [each for name, each in outcomes.items() if name in drawn or not only_drawn]
        if not found:
            return None
        return Results(
            draws=np.ones(len(found)),
            conversation=np.arange(len(found)),
            difference=np.array([each.difference for each in found], float),
            worst=tuple(np.array([each.worst_cases for each in found], float).T),
            settled=np.array([each.settled for each in found], float),
            unseen_cases=unseen,
            unseen_conversations=unseen,
        )

    @property
    def has_broken_group(self) -> bool:
        """Tell whether a category has clearly broken, which rules out `safe` in any run."""
        (broken,) = broken_groups(Grouping.of(self.sample), [self.pair], self.run.margin)
        return bool(broken.any() or groups_in_doubt(self.sample, self.pair, self.run.margin))

    @property
    def margin_for_actions(self) -> float:
        cleared = any(outcome.candidate.cleared_by_judge for outcome in self.actions)
        return self.run.margin * (self.caught if cleared else 1.0)

    @property
    def unmatched_slips(self) -> int:
        """Count the candidate's wrong writes of a kind that the baseline never made."""
        return len(slips_that_the_baseline_never_makes(self.actions))
