"""What would settle an inconclusive verdict."""

import shlex
from collections.abc import Iterator, Mapping

from relevo.compare.action_words import advice_on
from relevo.compare.evidence import within
from relevo.compare.judges import Audits
from relevo.compare.model import CandidateResult, Confirmation, Evidence
from relevo.grading import EDITS_PLANTED, PAIRWISE, SETTLED_SHARE, SHARE_TO_CATCH, Doubt
from relevo.runs.model import Run
from relevo.wording import counted, dollars, listed, number, percent

_MOST_EXAMPLES = 3
# What to do about each kind of unsettled case, by the field of `Evidence` that counts it.
_GAPS = {
    "unsettled": "Settle the {cases} where the answers differ and no check tells which is right. "
    "{judging}; or say what the right answer holds in `replay review`.",
    "suspect_checks": "Look at the checks of the {cases} that both models fail: they may not read "
    "a right answer. Then run `replay --regrade`.",
    "left_recording": "Name a `read_function` in suite.yaml, for the {cases} where a model needed "
    "a tool result that was not recorded.",
    "skipped": "The notes say why {cases} had to be skipped. Remove the cause, or leave out the "
    "cases if the candidate will never get such traffic.",
    "ungraded": "Grade the {cases} left without an answer or a grade. `replay report --format csv` "
    "gives each reason.",
}
_DOUBTS = {
    Doubt.TOO_FEW_CONTROLS: (
        "has not been tested on enough wrong answers. A rubric's `bad_answers` sets what is "
        "planted; or check it with {audit}"
    ),
    Doubt.MISSED_CONTROLS: (
        "missed too many of the planted wrong answers. Use a stronger one, or check it with {audit}"
    ),
    Doubt.CONTRADICTS_ITSELF: (
        "changed its mind with the order of the answers on over a third of the pairs. Use a "
        "stronger one"
    ),
    Doubt.FAILS_EVERYTHING: "fails every answer. Look at its rubric, and try {audit}",
    Doubt.DISAGREES_WITH_LABELS: (
        "disagrees with too many labels from `replay audit`. Use a stronger one, or mend its rubric"
    ),
}


def advice(result: CandidateResult, run: Run, audits: Audits) -> tuple[str, ...]:
    evidence = result.evidence
    if result.verdict != "inconclusive" or evidence is None:
        return ()
    if not result.coverage:
        return ("Get answers from both models first: the notes say what stopped them.",)
    steps = list(advice_on(result.actions))
    # Advise on the unsettled cases only if they could be what keeps the verdict from `safe`.
    survives = within(evidence.worst_case, evidence.margin) and not evidence.groups_in_doubt
    if evidence.content_share < SETTLED_SHARE or not survives:
        steps += _close_the_gaps(evidence, run) or _read_hidden_losses(result, evidence)
    steps += (
        f"Read the cases where {kind.name}, such as {listed(kind.cases[:_MOST_EXAMPLES])}. They "
        "are too rare for the pass rate to protect. If the candidate's answers are right, a "
        "trusted `--judge` or an expectation in `replay review` can show it."
        for kind in evidence.broken_kinds[:_MOST_EXAMPLES]
    )
    steps += _prove_the_judges(audits.unproven(evidence.unproven_judges), result.confirmation)
    if not evidence.margin and not evidence.suspect_checks:
        steps.append("Look at the checks: the baseline passes none of its cases.")
    if result.delta.uncorrected_pass_rate:
        steps.append(
            "Label more answers with `replay audit`: the judge's error widens the interval."
        )
    if plan := result.confirmation:
        steps.append(_confirm(plan))
    return tuple(steps)


def _close_the_gaps(evidence: Evidence, run: Run) -> list[str]:
    judging = (
        "The judge did not reach them: `replay --regrade --budget USD` goes on"
        if any(use.name == PAIRWISE for use in run.judges)
        else "Have a judge compare them with `replay --regrade --judge MODEL`"
    )
    formats = [
        f"In {counted(change.cases, 'case')} of {change.site}, {change.commonest}"
        f"{change.example and f' (see {change.example})'}. Ask for the "
        "format in the prompt; or, if your app reads such answers too, run "
        f"`replay --regrade --any-format {shlex.quote(change.site)}`."
        for change in evidence.other_format
    ]
    return formats + [
        text.format(cases=counted(count, "case"), judging=judging)
        for gap, text in _GAPS.items()
        if (count := getattr(evidence, gap))
    ]


def _read_hidden_losses(result: CandidateResult, evidence: Evidence) -> list[str]:
    """Give advice for when all cases are settled, yet the worst case is below the difference."""
    worst, difference = evidence.worst_case, result.delta.pass_rate
    if not (evidence.groups_in_doubt or (worst and difference and worst.value < difference.value)):
        return []
    return [
        "Read the answers with `replay report -o report.html`. The candidate loses on content, "
        "which the pass rate hides because the baseline fails other checks or calls."
    ]


def _prove_the_judges(doubts: Mapping[str, Doubt], plan: Confirmation | None) -> Iterator[str]:
    for name, doubt in doubts.items():
        audit = f"`replay audit --check {shlex.quote(name)}`"
        if doubt is not Doubt.TOO_FEW_CONTROLS or name not in (PAIRWISE, "reference"):
            yield f"The {name} judge {_DOUBTS[doubt].format(audit=audit)}."
        elif plan is None:
            # A confirmation run would test the judge fully, so this is said only without one.
            yield (
                f"The {name} judge must catch {percent(SHARE_TO_CATCH)} of {EDITS_PLANTED} planted "
                "errors, and has met fewer. If the budget cut that short, run `replay --regrade "
                f"--budget USD`. Otherwise give it more cases, or check it with {audit}."
            )


def _confirm(plan: Confirmation) -> str:
    price = f", about {dollars(plan.cost_usd)}" if plan.cost_usd else ""
    cases = f"{number(plan.cases)} fresh cases"
    if plan.conversations < plan.cases:
        cases += f" from {number(plan.conversations)} conversations"
    return (
        f"Make one confirmation run of {cases}{price}. Adding a few at a time until it passes "
        "risks a false `safe`."
    )
