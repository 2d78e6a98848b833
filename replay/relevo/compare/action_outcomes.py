"""Decides, for each case and each conversation, whether a model's writes were right."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from enum import Enum, auto

from msgspec import Struct
from msgspec.structs import replace

from relevo.cases import is_write
from relevo.compare.action_faults import Fault, find_faults
from relevo.compare.guessed_reads import GuessedReads
from relevo.grading import baseline_of, failed_to_answer, passed_checks
from relevo.runs import calls_of
from relevo.runs.model import Run, RunCase, Trial
from relevo_graders import Answer, Call, groups


class State(Enum):
    RIGHT = auto()
    WRONG = auto()
    """A person, positive feedback or a judge shows that the writes are wrong."""
    DIFFERENT = auto()
    """The writes differ from the recording's, and nobody has said which are right."""
    EXCUSED = auto()
    """The writes differ from the recording's, perhaps only because of the replay. Either the model
    lacked a tool result, or the case is one step and the model might have written in the next."""
    UNANSWERED = auto()


class Writes(Struct, frozen=True):
    """What one model wrote on one case."""

    state: State
    calls: tuple[Call, ...] = ()
    faults: tuple[Fault, ...] = ()
    cleared_by_judge: bool = False
    cut_short: bool = False
    """True if the replay stopped the turn at a write that is not in the recording, while some
    expected writes were still to be made."""

    @property
    def made_a_wrong_one(self) -> bool:
        return self.state is not State.RIGHT and any(f.kind != "missing" for f in self.faults)

    @property
    def plain_faults(self) -> list[Fault]:
        """List the faults that are neither a change of wording nor caused by the replay."""
        unexcused = self.state in (State.WRONG, State.DIFFERENT)
        return [fault for fault in self.faults if unexcused and not fault.free_text]


class CaseOutcome(Struct, frozen=True, kw_only=True):
    case: RunCase
    repeat: int
    baseline: Writes
    candidate: Writes
    same: bool
    """True if both models made the same writes, so that the case cannot favour either."""
    settled: bool
    unread_wording: bool = False
    """True if the candidate put other free text into a write, and no judge has compared it."""

    @property
    def involves_a_write(self) -> bool:
        return bool(self.case.expected_writes or self.baseline.calls or self.candidate.calls)


class ConversationOutcome(Struct, frozen=True):
    """The candidate's result minus the baseline's on one conversation, averaged over repeats. A
    single wrong write fails the conversation, unless both models made it."""

    difference: float | None
    """The difference in results, or None if it is not known."""
    worst_cases: tuple[float, ...]
    """The difference if every doubtful write was wrong, once for each kind of mistake. `safe` must
    hold for each kind, so that the baseline's mistakes of one kind cannot offset the candidate's of
    another. `_mistakes` lists the kinds, and the last entry is for wording that no judge
    compared."""
    settled: float
    """The share of repeats in which it is known whose writes are right."""


def case_outcomes(
    run: Run, side: int, *, trust_judge: bool, doubt_reads: bool = True
) -> list[CaseOutcome]:
    """Compare both models' writes, on each case in which either model or the recording writes.

    A `likely_read` tool is only guessed to change nothing. With `doubt_reads`, a case is also
    included if the candidate calls such a tool in a way that would do harm if the guess is wrong.
    """
    trials = {(t.case, t.side, t.repeat): t for t in run.trials if t.side in (0, side)}
    calling = {t.case for t in trials.values() if t.route or (t.answer and t.answer.tool_calls)}
    pairs = [
        (case, repeat, baseline_of(key, trials), trials.get(key))
        for case in run.cases
        if case.expected_writes or case.id in calling or (case.recorded or Answer()).tool_calls
        for repeat in range(run.repeats)
        for key in [(case.id, side, repeat)]
    ]
    answered = [(case, old, new) for case, _, old, new in pairs if new]
    doubts = GuessedReads(run).doubts(answered) if doubt_reads else {}
    outcomes = []
    for case, repeat, baseline, candidate in pairs:
        outcome = _outcome(run, case, repeat, baseline, candidate, trust_judge)
        if faults := doubts.get((case.id, repeat)):
            outcomes.append(_with_doubts(outcome, faults))
        elif outcome.involves_a_write:
            outcomes.append(outcome)
    return _unsettled_if_most_stall(outcomes)


def _unsettled_if_most_stall(outcomes: list[CaseOutcome]) -> list[CaseOutcome]:
    """Mark the cases on which neither model gets to its writes as unsettled, if most are so.

    Then the replay is likelier to be at fault than both models, for example through a broken
    `read_function`, and it shows nothing of how the candidate writes.
    """

    def stalls(outcome: CaseOutcome) -> bool:
        return outcome.same and bool(outcome.case.expected_writes) and not outcome.candidate.calls

    expected = sum(bool(outcome.case.expected_writes) for outcome in outcomes)
    if 2 * sum(map(stalls, outcomes)) <= expected:
        return outcomes
    return [replace(each, settled=False) if stalls(each) else each for each in outcomes]


def _with_doubts(outcome: CaseOutcome, faults: Sequence[Fault]) -> CaseOutcome:
    """Add the candidate's faults in calls of `likely_read` tools, and mark the case as in doubt.

    A judge cannot clear these, since it compares only the calls that are known to be writes.
    """
    ours = outcome.candidate
    if ours.state is State.RIGHT:
        ours = replace(ours, faults=())
    wrong = ours.state is State.WRONG
    ours = replace(
        ours, state=State.WRONG if wrong else State.DIFFERENT, faults=(*ours.faults, *faults)
    )
    return replace(outcome, candidate=ours, same=False, settled=wrong)


def by_conversation(outcomes: Iterable[CaseOutcome]) -> dict[str, ConversationOutcome]:
    grouped: defaultdict[str, defaultdict[int, list[CaseOutcome]]]
    grouped = defaultdict(lambda: defaultdict(list))
    faults: dict[Fault, None] = {}
    for outcome in outcomes:
        grouped[outcome.case.conversation][outcome.repeat].append(outcome)
        faults |= dict.fromkeys(outcome.candidate.plain_faults)
    return {
        name: _mean([_combined(repeat, faults) for repeat in repeats.values()])
        for name, repeats in grouped.items()
    }


def writes_unasked(outcomes: Sequence[CaseOutcome]) -> bool:
    """Tell whether the candidate writes more often than the baseline where no write is expected."""
    recorded = {each.case.conversation for each in outcomes if each.case.expected_writes}
    others = [each for each in outcomes if each.case.conversation not in recorded]
    ours = {each.case.conversation for each in others if each.candidate.calls}
    theirs = {each.case.conversation for each in others if each.baseline.calls}
    return len(ours) > len(theirs)


def _outcome(
    run: Run,
    case: RunCase,
    repeat: int,
    baseline: Trial | None,
    candidate: Trial | None,
    trust_judge: bool,
) -> CaseOutcome:
    before, after = (_writes_of(run, case, trial) for trial in (baseline, candidate))
    expected = case.expected_writes
    if expected is None and before is not None:
        # There is no recording, so the baseline's writes are the expected ones.
        expected = before
    theirs = _against(expected, before, case, baseline)
    ours = _against(expected, after, case, candidate)
    if case.expected_writes is None and baseline and baseline.left_recording and ours.faults:
        ours = replace(ours, state=State.EXCUSED)
    if baseline is None or candidate is None or before is None or after is None:
        settled = ours.state in (State.RIGHT, State.WRONG)
        return CaseOutcome(
            case=case, repeat=repeat, baseline=theirs, candidate=ours, same=False, settled=settled
        )

    same = not find_faults(before, after, (), case.unused_fields)
    same = same and _is_reordered(baseline) == _is_reordered(candidate)
    unread_wording = False
    if same:
        # Where both were stopped early, what either would have done next is not known.
        stopped_early = bool(ours.faults) and 0 < len(after) < len(expected or ())
        settled = not stopped_early and ours.state is not State.EXCUSED
    else:
        view = {"better": 1, "same": 0, "worse": -1}.get(candidate.preference or "")
        ours = _with_evidence(ours, candidate, baseline, view, trust_judge)
        theirs = _with_evidence(theirs, baseline, candidate, view and -view, trust_judge)
        judged = trust_judge and view is not None and ours.state is State.DIFFERENT
        settled = (judged and not ours.cut_short) or ours.state in (State.RIGHT, State.WRONG)
        reworded = ours.state is not State.RIGHT and any(fault.free_text for fault in ours.faults)
        unread_wording = reworded and view is None
    return CaseOutcome(
        case=case,
        repeat=repeat,
        baseline=theirs,
        candidate=ours,
        same=same,
        settled=settled,
        unread_wording=unread_wording,
    )


def _writes_of(run: Run, case: RunCase, trial: Trial | None) -> tuple[Call, ...] | None:
    """List a trial's writes. None if it has no answer, unless that is the model's own fault."""
    if trial is None or trial.answer is None:
        return () if trial and failed_to_answer(trial) else None
    if case.is_turn:
        return trial.answer.tool_calls
    kinds = run.tool_kinds.get(case.suite, {})
    return tuple(call for call in trial.answer.tool_calls if is_write(call.name, kinds))


def _against(
    expected: Sequence[Call] | None,
    made: tuple[Call, ...] | None,
    case: RunCase,
    trial: Trial | None,
) -> Writes:
    if trial is None or made is None or expected is None:
        return Writes(State.UNANSWERED, made or ())
    faults = find_faults(expected, made, case.earlier_writes, case.unused_fields)
    stopped = any(call.action and call.source == "not_run" for call in calls_of(trial.route))
    cut_short = stopped and {fault.kind == "missing" for fault in faults} == {True, False}
    if cut_short:
        # The turn was ended at that write, so the model had no chance to make the others.
        faults = [fault for fault in faults if fault.kind != "missing"]
    if not faults and _is_reordered(trial):
        first = next(call for call in calls_of(trial.route) if call.source == "out_of_order")
        faults = [Fault("reordered", first.name)]
    if not faults:
        return Writes(State.RIGHT, made)
    # If the case is a single model call, a model that still calls tools may write in its next call.
    goes_on = not case.is_turn and trial.answer and trial.answer.tool_calls
    if trial.left_recording or (goes_on and all(fault.kind == "missing" for fault in faults)):
        return Writes(State.EXCUSED, made, tuple(faults))
    plain = any(not fault.free_text and fault.kind != "reordered" for fault in faults)
    confirmed = case.writes_confirmed and case.expected_writes is not None
    state = State.WRONG if plain and confirmed else State.DIFFERENT
    return Writes(state, made, tuple(faults), cut_short=cut_short)


def _is_reordered(trial: Trial) -> bool:
    return any(call.source == "out_of_order" for call in calls_of(trial.route))


def _with_evidence(
    writes: Writes, trial: Trial, other: Trial, view: int | None, trust_judge: bool
) -> Writes:
    """Decide by checks or a judge whether writes that differ from the recording are right.

    `view` is 1 if the judge preferred these writes, and -1 if it preferred the other model's. A tie
    clears only a difference in wording. Two ids or amounts cannot both be right, so there a tie
    more likely means that the judge could not tell.
    """
    if writes.state is not State.DIFFERENT:
        return writes
    if view == -1 or (_fails_a_check_of_calls(trial) and not _fails_a_check_of_calls(other)):
        return replace(writes, state=State.WRONG)
    if writes.cut_short:
        return writes
    pairing = trial.pairing or other.pairing
    only_arguments = all(fault.kind == "wrong" for fault in writes.faults)
    checked = any(grade.grader == "tool" and grade.passed for grade in trial.grades)
    if only_arguments and checked and pairing and pairing.reach == "full" and passed_checks(trial):
        return replace(writes, state=State.RIGHT)
    only_wording = all(fault.free_text for fault in writes.faults)
    if trust_judge and (view == 1 or (view == 0 and only_wording)):
        return replace(writes, state=State.RIGHT, cleared_by_judge=True)
    return writes


def _fails_a_check_of_calls(trial: Trial) -> bool:
    return any(
        grade.grader in groups.CHOICE_OF_TOOLS and grade.passed is False for grade in trial.grades
    )


def _combined(outcomes: Sequence[CaseOutcome], faults: Collection[Fault]) -> ConversationOutcome:
    """Combine the cases of one conversation and repeat."""
    differing = [outcome for outcome in outcomes if not outcome.same]
    theirs = [o.baseline for o in differing if o.baseline.state is not State.UNANSWERED]
    ours = [outcome.candidate for outcome in differing]
    before, after = _is_right(theirs), _is_right(ours)
    known = before is not None and after is not None and len(theirs) == len(ours)
    mistakes = zip(_mistakes(theirs, faults), _mistakes(ours, faults), strict=True)
    worst_cases = [int(baseline) - int(candidate) for baseline, candidate in mistakes]
    # Every model rewords its messages, so the baseline's doing so says nothing about whether the
    # candidate's are right. Here the baseline's mistakes offset nothing.
    worst_cases.append(-any(outcome.unread_wording for outcome in differing))
    return ConversationOutcome(
        difference=int(bool(after)) - int(bool(before)) if known else None,
        worst_cases=tuple(worst_cases),
        settled=all(outcome.settled for outcome in outcomes),
    )


def _is_right(turns: Sequence[Writes]) -> bool | None:
    states = {writes.state for writes in turns}
    if State.WRONG in states:
        return False
    return True if states <= {State.RIGHT} else None


def _mistakes(turns: Sequence[Writes], faults: Collection[Fault]) -> tuple[bool, ...]:
    """Tell which kinds of mistake one model made in a conversation, as a flag for each kind.

    The kinds are, in order: any write that is wrong or in doubt; a write that it should not have
    made; a write that it left out; any fault other than wording; and each one of `faults`. Only the
    first kind includes the `EXCUSED` turns. An unanswered turn counts under the first three.
    """
    plain = {fault for writes in turns for fault in writes.plain_faults}
    unanswered = any(writes.state is State.UNANSWERED for writes in turns)
    unexcused = [writes for writes in turns if writes.state in (State.WRONG, State.DIFFERENT)]
    return (
        any(writes.state is not State.RIGHT for writes in turns),
        unanswered or any(writes.made_a_wrong_one for writes in unexcused),
        unanswered or any(not writes.made_a_wrong_one for writes in unexcused),
        bool(plain),
        *(fault in plain for fault in faults),
    )


def _mean(repeats: Sequence[ConversationOutcome]) -> ConversationOutcome:
    known = [each.difference for each in repeats if each.difference is not None]
    columns = zip(*(each.worst_cases for each in repeats), strict=True)
    return ConversationOutcome(
        difference=sum(known) / len(known) if known else None,
        worst_cases=tuple(sum(column) / len(repeats) for column in columns),
        settled=sum(each.settled for each in repeats) / len(repeats),
    )
