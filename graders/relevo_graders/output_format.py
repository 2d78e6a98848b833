"""Learns the output format of a call site from its recorded answers, and finds departures from it.

An app's parser breaks on changes that a judge thinks slight, such as a Markdown fence around JSON,
a renamed key, or `Billing.` in place of `billing`. Nobody tells us what the parser accepts, so we
assume that it needs whatever nearly all recorded answers have in common.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from relevo_graders.conclusion import is_label
from relevo_graders.fields import Path, field_name, leaves
from relevo_graders.format_features import Feature, Kind, features_of, field_at
from relevo_graders.label import given_label, label_of
from relevo_graders.parts import is_prose
from relevo_graders.patterns import lazy_pattern
from relevo_graders.structured import parse_json
from relevo_graders.types import Task

USUAL_SHARE = 0.9
"""A feature is part of the format if this share of the answers have it."""
FEWEST_ANSWERS = 5
"""No format is learned from fewer answers than this."""
# A line that ends in a sentence's closing mark, or in an emoji as chat messages do.
_SENTENCE_END = lazy_pattern(r"[.!?…。！？؟।\u2600-\u27bf\U0001f300-\U0001faff]\W{0,9}$", re.M)
# Thai and Lao put no mark at the end of a sentence.
_THAI_OR_LAO = lazy_pattern("[\u0e00-\u0eff]")
_LAYOUT: set[Kind] = {"line", "lines", "no_preamble", "line_start", "separator", "columns"}

_CHANGES: dict[Kind, str] = {
    "fenced": "the answer is not one Markdown code block",
    "unfenced": "the answer has a Markdown code fence",
    "json": "the answer is not JSON alone",
    "sql": "the answer is not SQL alone",
    "type": "{place} is not {detail}",
    "holds_json": "the answer holds no JSON",
    "key": "{place} lacks the key `{detail}`",
    "fence": "the answer has no line that starts with {detail}",
    "marker": "the answer lacks `{detail}`",
    "line": "the answer has several lines",
    "label": "the answer is not a label alone",
    "pattern": "{place} is not written like `{detail}`, with 9 for digits and a for letters",
    "lines": "the answer is all on one line",
    "no_preamble": "the answer has a preamble or a heading",
    "line_start": "a line does not start with {detail}",
    "separator": "a line lacks the separator {detail}",
    "columns": "a line is not {detail}",
}
"""How to report each kind of feature. If an answer lacks several, the first here is reported."""


class OutputFormat:
    """The features that nearly all of a call site's recorded answers share."""

    def __init__(self, recorded: Sequence[str], unused_fields: Collection[str] = ()) -> None:
        self._unused = tuple(unused_fields)
        values = _values_by_field(recorded, unused_fields)
        self._choices = {field: each for field, each in values.items() if _are_choices(each)}
        self._spellings = {field: _usual_spellings(each) for field, each in self._choices.items()}
        found: defaultdict[str, list[set[Feature]]] = defaultdict(list)
        for text in recorded:
            for place, features in features_of(text, self._unused).items():
                found[place].append(features)
        whole = _shared(found.pop("", []))
        # Short answers are labels only if they repeat. Otherwise they are prose that is short.
        if not _repeated_labels(values.get("", Counter())):
            whole.discard(Feature("label"))
        if not whole & {Feature("label"), Feature("json")}:
            self._choices.pop("", None)
        # Prose is for people, who can read it in any layout.
        if Feature("label") not in whole and 2 * sum(map(_has_sentence, recorded)) > len(recorded):
            whole = {feature for feature in whole if feature.kind not in _LAYOUT}
        self._usual = {"": whole}
        # JSON that only some answers hold, such as an example in a reply, has no format to keep.
        if Feature("holds_json") in whole or _count_json(recorded) >= FEWEST_ANSWERS:
            self._usual |= {place: _shared(each) for place, each in found.items()}

    def change_in(
        self,
        text: str,
        task: Task,
        *,
        optional_keys: Collection[str] = (),
        new_labels: bool = False,
    ) -> str:
        """Describe how an answer departs from the format, or return "" if it does not.

        A feature is not required where the task's own recorded answer lacks it too. The
        answer may leave out `optional_keys`. With `new_labels`, it may give labels that no recorded
        answer has.
        """
        recorded = task.recorded.text if task.recorded else ""
        lacking = [
            (list(_CHANGES).index(feature.kind), place, feature)
            for place, features in features_of(text, self._unused).items()
            for feature in self._usual.get(place, set()) - features
            if feature.kind != "key" or feature.detail not in optional_keys
            if feature.kind != "marker" or _is_asked_for(feature.detail, task)
        ]
        if lacking and recorded.strip():
            own = features_of(recorded, self._unused)
            lacking = [one for one in lacking if one[1] not in own or one[2] in own[one[1]]]
        if lacking:
            _, place, (kind, detail) = min(lacking)
            return _CHANGES[kind].format(place=_name(place), detail=detail)
        return self._unknown_label(text, recorded, task, new_labels)

    def _unknown_label(self, text: str, recorded: str, task: Task, new_labels: bool) -> str:
        """Describe a label that the app may not recognize, or return "" if there is none."""
        if not self._choices:
            return ""
        recorded_values = dict(_strings(recorded, self._unused))
        for path, value in _strings(text, self._unused):
            field, spelling = field_name(path), recorded_values.get(path, "")
            if field not in self._choices or value == spelling:
                continue
            known = self._choices[field]
            spellings = (
                _usual_spellings(Counter([spelling])) if recorded else self._spellings[field]
            )
            readings = (label_of(value), given_label(value) or "") if is_label(value) else ()
            if any(spellings.get(label, value) != value for label in readings):
                return f"{_name(field)} is the same label, but written another way"
            is_new = not new_labels and _is_closed(known) and value not in known
            if is_new and not _is_offered(value, task):
                return f"{_name(field)} is a label that no earlier answer or prompt has"
        return ""


def _name(place: str) -> str:
    field = field_at(place)
    name = f"`{field}`" if field else "the answer"
    return f"an item of {name}" if place.endswith("[]") else name


def _has_sentence(text: str) -> bool:
    return bool(_SENTENCE_END.search(text) or (_THAI_OR_LAO.search(text) and is_prose(text)))


def _count_json(texts: Sequence[str]) -> int:
    return sum(isinstance(parse_json(text), dict | list) for text in texts)


def _is_asked_for(marker: str, task: Task) -> bool:
    """Tell whether the prompt names a tag or heading. If not, it is only the model's habit."""
    return marker.strip("</>:").lower() in task.transcript.lower()


def _is_offered(label: str, task: Task) -> bool:
    """Tell whether the prompt or the answer's schema holds a label, spelled exactly so."""
    offered = f"{task.transcript}\n{task.output_schema or ''}"
    return bool(re.search(rf"(?<!\w){re.escape(label)}(?!\w)", offered))


def _is_closed(labels: Counter[str]) -> bool:
    """Tell whether the recordings seem to show all of a field's labels.

    The share of values that were seen only once estimates the chance that the next one is new
    (Good-Turing). Values with digits, such as scores and dates, are never taken for a closed set.
    """
    seen_once = sum(count == 1 for count in labels.values())
    has_digits = any(char.isdigit() for label in labels for char in label)
    return seen_once <= (1 - USUAL_SHARE) * labels.total() and not has_digits


def _shared(answers: Sequence[set[Feature]]) -> set[Feature]:
    needed = max(USUAL_SHARE * len(answers), FEWEST_ANSWERS)
    counts = Counter(feature for features in answers for feature in features)
    return {feature for feature, count in counts.items() if count >= needed}


def _strings(text: str, unused: Collection[str]) -> Iterator[tuple[Path, str]]:
    """Yield the path and value of each string in a JSON answer, or else the whole text."""
    value = parse_json(text)
    for path, leaf in leaves(value if isinstance(value, dict | list) else text.strip(), unused):
        if isinstance(leaf, str) and leaf:
            yield path, leaf


def _values_by_field(recorded: Sequence[str], unused: Collection[str]) -> dict[str, Counter[str]]:
    """Count each field's strings. The field "" is the whole answer."""
    values: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for text in recorded:
        for path, value in _strings(text, unused):
            values[field_name(path)][value] += 1
    return values


def _spellings_by_label(values: Counter[str]) -> list[Counter[str]]:
    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for value, count in values.items():
        if is_label(value) and not is_prose(value):
            spellings[label_of(value)][value] = count
    return list(spellings.values())


def _usual_spellings(values: Counter[str]) -> dict[str, str]:
    """Map each normalized label to its commonest spelling."""
    usual = (each.most_common(1)[0][0] for each in _spellings_by_label(values))
    return {label_of(spelling): spelling for spelling in usual}


def _repeated_labels(values: Counter[str]) -> list[Counter[str]]:
    """List the spellings of each label that repeats, or nothing if too few of the values do."""
    labels = _spellings_by_label(values)
    repeated = [each for each in labels if each.total() > 1]
    needed = max(sum(each.total() for each in labels) / 2, FEWEST_ANSWERS)
    return repeated if sum(each.total() for each in repeated) >= needed else []


def _are_choices(values: Counter[str]) -> bool:
    """Tell whether a field's labels repeat, and are nearly always spelled alike."""
    repeated = _repeated_labels(values)
    alike = sum(max(each.values()) for each in repeated)
    return bool(repeated) and alike >= USUAL_SHARE * sum(each.total() for each in repeated)
