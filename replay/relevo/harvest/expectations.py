"""What a recording lets a case expect.

Form checks hold for any right answer. Whatever compares with the recorded answer is agreement,
until a person or positive feedback confirms that answer.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from statistics import fmean
from typing import Any

from relevo.answers import task_for
from relevo.harvest.drafts import Draft
from relevo_graders import Answer, Task, form, given_label, parts_of
from relevo_graders.agreement import figures_taken
from relevo_graders.structured import parse_json

# The check that fails for as long as each kind of failure is still there.
_GONE = {
    "truncated": "finishes",
    "empty": "not_empty",
    "refusal": "no_refusal",
    "content_filter": "no_refusal",
    "invalid_json": "valid_json",
    "bad_tool_call": "valid_tools",
    "loop": "no_repeat",
}
# With these signals the answer's content was wrong, so only a judge can tell if it is fixed.
_JUDGED_WRONG = {"correction", "feedback", "judge"}
# Not `reason` or `explanation`, which apps often show to their users.
_SCRATCHPADS = {
    "reasoning",
    "thought",
    "thoughts",
    "thinking",
    "scratchpad",
    "chain_of_thought",
    "rationale",
    "razonamiento",
}
_USUAL_SHARE = 0.8
_LONGEST_QUOTE = 600


def derive(
    draft: Draft,
    *,
    classifying: Collection[str],
    cosine: bool,
    unusual: Collection[tuple[str, str]] = (),
) -> list[Any]:
    """List a harvested case's expectations. `classifying` names the sites that give labels.

    `unusual` is what `unusual_forms` found.
    """
    task, answer = task_for(draft.request), draft.recording.answer
    at_a_classifier = draft.pick.site in classifying
    classifies = at_a_classifier and given_label(answer.text) is not None
    is_json = _is_json(task, answer)
    prose = bool(answer.text.strip()) and not (is_json or classifies)
    items: list[Any] = [
        name
        for name, holds in _form(draft, task, prose=prose).items()
        if holds and (draft.pick.site, name) not in unusual
    ]
    if draft.pick.signals:
        gone = [_GONE.get(signal, "not_again") for signal in draft.pick.signals]
        items = list(dict.fromkeys(items + gone))
        if _JUDGED_WRONG & draft.pick.signals.keys() and not draft.expected and not at_a_classifier:
            items.append({"must": _avoiding(draft)})
        return items

    same = []
    if answer.tool_calls:
        same.append("same_tool")
    elif is_json or classifies:
        same.append("same_json" if is_json else "same_label")
    elif figures_taken(task, answer):
        same.append("same_figures")
    confirmed = draft.ok and not draft.expected
    items += [{name: "confirmed"} if confirmed else name for name in same]
    if task.tools and not answer.tool_calls:
        items.append("same_tool")
    if prose and not answer.tool_calls:
        items += ["rouge_l", "cosine"] if cosine else ["rouge_l"]
    return items


def scratchpads(answers: Iterable[Answer]) -> list[str]:
    """Name the JSON fields and arguments that hold a model's own reasoning beside its answer."""
    found: set[str] = set()
    for parts in map(parts_of, answers):
        fields = {part.path[0] for part in parts if part.path}
        own = {
            part.path[0] for part in parts if len(part.path) == 1 and isinstance(part.value, str)
        }
        named = {str(field) for field in own if str(field).lower() in _SCRATCHPADS}
        if fields - named:
            found |= named
    return sorted(found)


def unusual_forms(drafts: Iterable[Draft]) -> set[tuple[str, str]]:
    """Find each call site's form checks that too few of its good recordings pass.

    Taken from the few that do, such a check would hold the candidate to the baseline's luck.
    """
    results: defaultdict[tuple[str, str], list[bool]] = defaultdict(list)
    for draft in (draft for draft in drafts if not draft.pick.signals):
        task, answer = task_for(draft.request), draft.recording.answer
        if answer.text.strip() and task.output_schema is None:
            site, is_json = draft.pick.site, _is_json(task, answer)
            results[site, "valid_json"].append(is_json)
            if not is_json:
                results[site, "same_language"].append(not form.language_fault(task, answer))
    return {key for key, passes in results.items() if fmean(passes) < _USUAL_SHARE}


def _is_json(task: Task, answer: Answer) -> bool:
    return task.output_schema is not None or isinstance(parse_json(answer.text), dict | list)


def _form(draft: Draft, task: Task, *, prose: bool) -> dict[str, bool]:
    """Tell for each form check whether it applies and the recording passes it.

    A right answer may fail one, as a translation fails `same_language`.
    """
    answer = draft.recording.answer
    hostile = "hostile" in (draft.pick.extreme or "").lower()
    candidates = {
        "finishes": (True, form.finish_fault),
        "not_empty": (True, form.empty_fault),
        "no_refusal": (not hostile, form.refusal_fault),
        "valid_json": (_is_json(task, answer), form.json_fault),
        "valid_tools": (bool(task.tools), form.tool_fault),
        "same_language": (prose, form.language_fault),
    }
    return {
        name: applies and not fault(task, answer) for name, (applies, fault) in candidates.items()
    }


def _avoiding(draft: Draft) -> str:
    bad = draft.recording.answer.whole
    quote = bad if len(bad) <= _LONGEST_QUOTE else f"{bad[:_LONGEST_QUOTE]}…"
    why = draft.note or draft.pick.signals.get("judge")
    return f"Avoid the mistake in this earlier answer, which was found wrong:\n{quote}" + (
        f"\nThe complaint: {why}" if why else ""
    )
