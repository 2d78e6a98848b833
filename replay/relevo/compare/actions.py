"""The verdict on an agent's writes, the tool calls that change something. Overall `safe` needs it.

Writes are a small part of an agent's calls, so in a pass rate the harm of wrong ones is diluted.
Here each conversation that writes counts once, and any wrong write fails it.
"""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from msgspec.structs import replace

from relevo.compare.action_faults import FaultKind
from relevo.compare.action_outcomes import (
    CaseOutcome,
    State,
    Writes,
    by_conversation,
    case_outcomes,
    writes_unasked,
)
from relevo.compare.evidence import within
from relevo.compare.judges import Audits
from relevo.compare.model import ActionFault, Actions, Verdict
from relevo.compare.unasked_writes import QuietConversations, shares_answered
from relevo.grading import PAIRWISE, SETTLED_SHARE
from relevo.runs import calls_of
from relevo.runs.model import Run, RunCase
from relevo.stats import ALPHA, DIFFERENCE, SAFE_ALPHA, Clusters, bounded
from relevo.stats.estimate import Estimate

_EXAMPLES = 3


class ActionTest:
    """The writes of one candidate in a run, and the verdict on all of them or on a part."""

    def __init__(self, run: Run, side: int, audits: Audits) -> None:
        trusted = not audits.unproven([PAIRWISE])
        self.outcomes = case_outcomes(run, side, trust_judge=trusted)
        self._run = run
        self._caught = audits.caught.get(PAIRWISE, 1.0)
        self._answered = shares_answered(run, side)
        self.overall = self._among(lambda case: True)

    def hold_in(self, group: str, name_of: Callable[[RunCase], str | None]) -> bool:
        """Return whether a group's own writes, if it has any, are shown to be safe."""
        actions = self._among(lambda case: name_of(case) == group)
        return actions is None or actions.verdict == "safe"

    def _among(self, is_inside: Callable[[RunCase], bool]) -> Actions | None:
        """Give the verdict on some of the cases. Return None if they show that nobody writes.

        The tests are corrected for the number of candidates (Bonferroni).
        """
        margin, candidates = self._run.margin, len(self._run.sides) - 1
        quiet = QuietConversations(list(filter(is_inside, self._run.cases)), self._answered)
        outcomes = [outcome for outcome in self.outcomes if is_inside(outcome.case)]
        by_name = by_conversation(outcomes)
        conversations = list(by_name.values())
        safe_alpha = min(SAFE_ALPHA / candidates, ALPHA)
        most_unasked = quiet.most_with_a_write(by_name, safe_alpha)
        if not conversations and most_unasked < margin:
            return None
        if any(outcome.candidate.cleared_by_judge for outcome in outcomes):
            margin *= self._caught

        def interval(values: Clusters, alpha: float = ALPHA) -> Estimate | None:
            return bounded(values, DIFFERENCE, alpha).estimate()

        differences = Clusters.of(np.array([each.difference for each in conversations], float))
        columns = list(zip(*(each.worst_cases for each in conversations), strict=True))
        worst_cases = list(map(Clusters.of, columns))
        if writes_unasked(outcomes) and (weights := quiet.weights(list(by_name))):
            # Conversations that were added because they have writes would dilute the rate of
            # unwanted writes in the others, so the test is also made at the traffic's proportions.
            worst_cases += (Clusters.of(column, weights) for column in columns)
        holds = all(within(interval(column, safe_alpha), margin) for column in worst_cases)
        holds &= most_unasked < margin
        corrected = interval(differences, ALPHA / candidates)
        settled_share = sum(each.settled for each in conversations) / max(len(conversations), 1)
        unmatched = slips_that_the_baseline_never_makes(outcomes)
        verdict: Verdict = "inconclusive"
        if holds and settled_share >= SETTLED_SHARE and not unmatched:
            verdict = "safe"
        elif corrected and (corrected.high or 0) < 0:
            verdict = "worse"
        baselines = [(outcome.case, outcome.baseline) for outcome in outcomes]
        ours = [(outcome.case, outcome.candidate) for outcome in outcomes]
        wrong, doubtful = _count_wrong_and_doubtful(ours)
        baseline_wrong, baseline_doubtful = _count_wrong_and_doubtful(baselines)
        guessed = {fault.tool for _, writes in ours for fault in writes.faults if fault.guessed}
        worst = filter(None, map(interval, worst_cases))
        return Actions(
            verdict=verdict,
            conversations=len(conversations),
            margin=margin,
            delta=interval(differences),
            worst_case=min(worst, key=lambda one: one.low or 0, default=None),
            settled_share=settled_share,
            wrong=wrong,
            baseline_wrong=baseline_wrong,
            doubtful=doubtful,
            baseline_doubtful=baseline_doubtful,
            faults=_faults(baselines, ours),
            unmatched=tuple(unmatched),
            most_unasked=round(most_unasked, 4),
            guessed_reads=tuple(sorted(guessed)),
        )


def slips_that_the_baseline_never_makes(outcomes: Sequence[CaseOutcome]) -> list[str]:
    """List the ids of the cases of which any one is enough to rule out `safe`.

    The margin exists because every model makes some mistakes by chance. But if the baseline never
    makes a kind of mistake in the whole run, chance does not explain the candidate's. The kinds are
    a wrong write, a wrong write in more than wording, and a missing write. A doubt about a
    `likely_read` is always listed, since `GuessedReads.doubts` has already allowed for chance.
    """
    turns = [outcome for outcome in outcomes if outcome.case.is_turn and not outcome.same]
    found = [o.case.id for o in outcomes if any(fault.guessed for fault in o.candidate.faults)]
    for slipped in (_made_a_wrong_write, _changed_more_than_wording, _left_out_a_write):
        if not any(slipped(outcome.case, outcome.baseline) for outcome in turns):
            found += (o.case.id for o in turns if slipped(o.case, o.candidate))
    return list(dict.fromkeys(found))


def _made_a_wrong_write(case: RunCase, writes: Writes) -> bool:
    # A recorded call that never got a result, such as a router's choice, is the turn's answer and
    # changes nothing. A mistake in it does not count here.
    outputs = {call.name for call in calls_of(case.route) if call.source == "not_run"}
    made = (fault.tool for fault in writes.faults if fault.kind != "missing")
    return writes.state is not State.RIGHT and any(tool not in outputs for tool in made)


def _changed_more_than_wording(case: RunCase, writes: Writes) -> bool:
    return _made_a_wrong_write(case, replace(writes, faults=tuple(writes.plain_faults)))


def _left_out_a_write(case: RunCase, writes: Writes) -> bool:
    unexcused = writes.state in (State.WRONG, State.DIFFERENT)
    return unexcused and any(fault.kind == "missing" for fault in writes.faults)


def _count_wrong_and_doubtful(side: Sequence[tuple[RunCase, Writes]]) -> tuple[int, int]:
    """Count the conversations with a wrong write, and the others that are not known to be right."""
    wrong = {case.conversation for case, writes in side if writes.state is State.WRONG}
    not_right = {case.conversation for case, writes in side if writes.state is not State.RIGHT}
    return len(wrong), len(not_right - wrong)


def _faults(
    baselines: Sequence[tuple[RunCase, Writes]], ours: Sequence[tuple[RunCase, Writes]]
) -> tuple[ActionFault, ...]:
    """Count the cases with each fault, by its kind, tool and argument. The commonest come first."""
    theirs, own = _cases_by_fault(baselines), _cases_by_fault(ours)
    counts = Counter({key: len(own.get(key, ())) for key in own | theirs})
    return tuple(
        ActionFault(
            kind=key[0],
            tool=key[1],
            argument=key[2],
            cases=count,
            baseline_cases=len(theirs.get(key, ())),
            examples=tuple(own.get(key, ()))[:_EXAMPLES],
        )
        for key, count in counts.most_common()
    )


def _cases_by_fault(
    side: Sequence[tuple[RunCase, Writes]],
) -> dict[tuple[FaultKind, str, str | None], dict[str, None]]:
    found: dict[tuple[FaultKind, str, str | None], dict[str, None]] = {}
    for case, writes in side:
        for fault in writes.faults if writes.state is not State.RIGHT else ():
            found.setdefault((fault.kind, fault.tool, fault.argument), {})[case.id] = None
    return found
