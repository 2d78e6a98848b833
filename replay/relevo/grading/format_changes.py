"""Marks the answers whose format differs from the usual one at their call site.

The usual format is that of the recorded answers. For cases without a recording, it is that of the
baseline's answers that fail no check.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from msgspec.structs import replace

from relevo.grading.evidence import baseline_of, passed_checks
from relevo.grading.grader import Subject
from relevo.runs import TrialKey
from relevo.runs.model import Trial
from relevo.wording import listed
from relevo_graders import USUAL_SHARE, Answer, ArgumentFormats, OutputFormat, Task

_MOST_EXAMPLES_READ = 300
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
    tasks = {case: subject.task for (case, _, _), subject in sorted(subjects.items())}
    baselines = [trials[key] for key in sorted(subjects) if key[1] == 0 and trials[key].answer]
    first = next(iter(tasks.values()))
    if _is_from_production(first):
        examples = [task.recorded for task in tasks.values()]
    else:
        examples = [t.answer for t in baselines if not t.repeat and passed_checks(t) is not False]
    texts = [text for answer in examples if (text := _final_text(answer))]
    usual = OutputFormat(texts[:_MOST_EXAMPLES_READ], first.unused_fields)
    calls = [call for answer in examples if answer for call in answer.tool_calls]
    usual_arguments = ArgumentFormats(calls[:_MOST_EXAMPLES_READ], first.unused_fields)
    # Recordings are stored without their reasoning, so only the baseline's answers can show it.
    without_reasoning = sum(not trial.reasoning_in_text for trial in baselines)
    reasoning_is_usual = without_reasoning < USUAL_SHARE * len(baselines)
    for key, subject in subjects.items():
        trial, text, change = trials[key], _final_text(trials[key].answer), ""
        baseline = baseline_of(key, trials)
        if trial.reasoning_in_text and not reasoning_is_usual:
            change = _REASONING
        elif text and baseline and baseline.has_logprobs and not trial.has_logprobs:
            change = _NO_LOGPROBS
        elif text and text != _final_text(subject.task.recorded):
            change = usual.change_in(text, subject.task)
        # A turn's calls are compared with the recording's as they are made.
        if not change and trial.answer and not trial.route:
            change = usual_arguments.change_in(trial.answer.tool_calls, subject.task)
        if change:
            trials[key] = replace(trial, format_change=change)


def _is_from_production(task: Task) -> bool:
    return bool(task.recorded or task.failed)


def _final_text(answer: Answer | None) -> str:
    """Return the text of an answer, unless it only accompanies a tool call."""
    return answer.text.strip() if answer and answer.finish != "tool_calls" else ""
