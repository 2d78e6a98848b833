"""Marks the answers whose format differs from the usual one at their call site."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from msgspec.structs import replace

from relevo.grading.evidence import baseline_of
from relevo.grading.grader import Subject
from relevo.grading.usual_format import baseline_formats, final_text, recorded_format
from relevo.runs import TrialKey
from relevo.runs.model import Trial
from relevo.wording import listed
from relevo_graders import USUAL_SHARE, Task

_REASONING = "the answer starts with the model's reasoning"
_NO_LOGPROBS = "the answer has no log probabilities"


def mark_format_changes(
    subjects: Mapping[tuple[str, int], Subject],
    trials: dict[TrialKey, Trial],
    any_format: Collection[str],
) -> None:
    """Set each trial's `format_change`, in place.

    `any_format` names the call sites and suites whose answers may be in any format.
    """
    by_site: defaultdict[tuple[str, str | None, bool], dict[TrialKey, Subject]]
    by_site = defaultdict(dict)
    for key, trial in trials.items():
        if trial.format_change:
            trials[key] = replace(trial, format_change="")
        subject = subjects[key[:2]]
        site = subject.suite, subject.case.site
        if not any(name in any_format for name in site):
            by_site[*site, _is_from_production(subject.task)][key] = subject
    for own in by_site.values():
        _mark_site(own, trials)


def any_format_notes(any_format: Collection[str], known: Collection[str]) -> Iterator[str]:
    """Say where the format went unchecked, and which names are not among the `known` ones."""
    if used := [name for name in any_format if name in known]:
        yield f"The output format was not checked at {listed(used)}, as --any-format asks."
    if unknown := [repr(name) for name in any_format if name not in known]:
        yield (
            f"--any-format has no effect on {listed(unknown)}, which this run does not have. "
            f"It has {listed(sorted(known), 12)}."
        )


def _mark_site(subjects: Mapping[TrialKey, Subject], trials: dict[TrialKey, Trial]) -> None:
    # The baseline's subject comes last, and so stands for its case.
    by_case = {case: subject for (case, _, _), subject in sorted(subjects.items(), reverse=True)}
    if _is_from_production(next(iter(by_case.values())).task):
        shared = recorded_format(list(by_case.values()))
        usual = {case: [shared] for case in by_case}
    else:
        usual = baseline_formats(by_case, trials)
    # Recordings are stored without their reasoning, so only the baseline's answers can show it.
    baselines = [trials[key] for key in subjects if key[1] == 0 and trials[key].answer]
    without_reasoning = sum(not trial.reasoning_in_text for trial in baselines)
    reasoning_is_usual = without_reasoning < USUAL_SHARE * len(baselines)
    for key, subject in subjects.items():
        trial, baseline = trials[key], baseline_of(key, trials)
        lacks_logprobs = baseline and baseline.has_logprobs and not trial.has_logprobs
        if trial.reasoning_in_text and not reasoning_is_usual:
            change = _REASONING
        elif lacks_logprobs and final_text(trial.answer):
            change = _NO_LOGPROBS
        else:
            changes = (each.change_in(trial, subject) for each in usual[trial.case])
            change = next(filter(None, changes), "")
        if change:
            trials[key] = replace(trial, format_change=change)


def _is_from_production(task: Task) -> bool:
    return bool(task.recorded or task.failed)
