"""Turns one candidate's graded trials into the inputs of the sequential tests.

Answers are compared by the same rules as in an ordinary run.
"""

from typing import Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from relevo.compare import (
    Audits,
    CaseOutcome,
    ConversationOutcome,
    Groups,
    Pair,
    Population,
    by_conversation,
    case_outcomes,
    numbered,
    pair_sides,
    score_sides,
    slips_that_the_baseline_never_makes,
)
from relevo.grading import Doubt, margin_to_meet
from relevo.recommender.cases import SiteCases
from relevo.recommender.standing import Results
from relevo.recommender.strays import Strays
from relevo.runs.model import Run
from relevo.stats import Floats


class Evidence(Struct, frozen=True, kw_only=True):
    run: Run
    """The baseline and the candidate, on the cases that both have answered."""
    cases: int
    """The number of cases that the candidate has answered."""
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
    """The outcomes of the writes. Tools that are guessed to be reads count as reads here, and
    `strays` weighs the doubts about them."""
    conversations: int
    """The number of conversations of which the candidate has answered a case."""
    strays: Strays

    @classmethod
    def of(cls, whole: Run) -> Self:
        """Read the trials so far. A turn that was run for its writes may lack a baseline trial."""
        paired = {trial.case for trial in whole.trials if not trial.side}
        run = replace(
            whole,
            cases=tuple(case for case in whole.cases if case.id in paired),
            trials=tuple(trial for trial in whole.trials if trial.case in paired),
        )
        (pair,) = pair_sides(run, score_sides(run))
        sample, audits = Population.of(run.cases), Audits(run)
        # Look for judges among all cases, as the turns that were added for writes may use one too.
        everything = Population(run.cases, np.ones(len(run.cases)), sample.cluster, False)
        deciding = audits.deciding(pair, everything)
        unproven = list(audits.unproven(deciding).values())
        caught = audits.share_caught(deciding)
        # A judge that is merely untested is trusted for now. Otherwise the writes that it cleared
        # would count against the candidate, which could be rejected before the judge's test.
        trust_judge = set(unproven) <= {Doubt.TOO_FEW_CONTROLS}
        return cls(
            run=run,
            cases=len(whole.cases),
            pair=pair,
            sample=sample,
            doubt=unproven[0] if unproven else None,
            caught=caught,
            margin=margin_to_meet(run.margin, sample.mean(pair.baseline_by_checks), caught),
            actions=case_outcomes(whole, 1, trust_judge=trust_judge, doubt_reads=False),
            conversations=len({case.conversation for case in whole.cases}),
            strays=Strays.of(whole),
        )

    def of_draws(self, cases: SiteCases, draws: int) -> Results:
        """Return the results of the first `draws` draws.

        A call that could not become a case is unknown, and counts as a loss in the worst case.
        """
        drawn = cases.drawn_rows(draws)
        places = {case.id: place for place, case in enumerate(self.run.cases)}
        rows = [places[case.id] if (case := cases[row]) else len(places) for row in drawn]
        conversations = cases.conversations_of(drawn)

        def column(values: Floats, without_case: float) -> Floats:
            return np.asarray(np.append(values, without_case)[rows], float)

        return Results(
            draws=cases.draws.counted(draws)[1],
            conversation=numbered(conversations)[0],
            difference=column(self.pair.difference, np.nan),
            worst=tuple(column(each, -1) for each in self.pair.worst_differences),
            settled=column(self.pair.settled, 0),
            unseen_cases=cases.draws.population - len(drawn),
            unseen_conversations=cases.site.conversations - len(set(conversations)),
        )

    def of_rows(self, cases: SiteCases) -> dict[int, float | None]:
        """Return the worst-case difference on each row that both models have been asked about.

        It is None for a call that could not become a case.
        """
        worst = np.nan_to_num(np.min(self.pair.worst_differences, axis=0)).tolist()
        by_case = {
            case.id: difference
            for case, difference in zip(self.run.cases, worst, strict=True)
            if case.origin != "action"
        }
        return {
            row: by_case[case.id] if case else None
            for row, case in cases.harvested.items()
            if case is None or case.id in by_case
        }

    def of_conversations(self, cases: SiteCases, count: int) -> list[ConversationOutcome]:
        """List an outcome for each conversation with a write, among the first `count`.

        A conversation is a worst-case loss if one of its recorded writes could not be replayed.
        """
        rows = cases.turns_of_first(count)
        taken = set(cases.conversations_of(rows))
        found = by_conversation(each for each in self.actions if each.case.conversation in taken)
        kinds = max((len(each.worst_cases) for each in found.values()), default=1)
        lost = ConversationOutcome(difference=None, worst_cases=(-1.0,) * kinds, settled=0.0)
        untested = [row for row in rows if not cases[row] and cases.writes(row)]
        return list((found | dict.fromkeys(cases.conversations_of(untested), lost)).values())

    @property
    def recorded_writing_share(self) -> float:
        """Return the share of the conversations so far whose recording has a write."""
        writing = {each.case.conversation for each in self.actions if each.case.expected_writes}
        return len(writing) / max(self.conversations, 1)

    @property
    def has_broken_group(self) -> bool:
        """Tell whether a category has clearly broken, which rules out `safe` in any run."""
        return Groups(self.sample, self.run.margin).rule_out_safe(self.pair)

    @property
    def margin_for_actions(self) -> float:
        cleared = any(outcome.candidate.cleared_by_judge for outcome in self.actions)
        return self.run.margin * (self.caught if cleared else 1.0)

    @property
    def unmatched_slips(self) -> int:
        """Count the candidate's wrong writes of a kind that the baseline never made."""
        return len(slips_that_the_baseline_never_makes(self.actions))
