"""Classification: the answer is one label."""

import re

from relevo_graders.base import Grader
from relevo_graders.structured import NOT_JSON, parse_json
from relevo_graders.text import Words, fold
from relevo_graders.types import Answer, Outcome, Task

LONGEST_LABEL = 60
_NAMES = "label|category|class|classification|intent|answer|etiqueta|categor[ií]a|clase|respuesta"
_PREFIX = re.compile(rf"(?:{_NAMES})\W{{0,2}}:")
_MARKDOWN = re.compile(r"^(?:#+|[-•>]) ")
_DECORATION = " .,;:!¡*_`\"'«»()[]"


def label_of(text: Words) -> str:
    """The label in `Billing.`, `**billing**`, `Category: billing` or `{"label": "billing"}`."""
    value = parse_json(str(text)) if "{" in str(text) else NOT_JSON
    if isinstance(value, dict):
        named = [field for key, field in value.items() if re.fullmatch(_NAMES, key.lower())]
        fields = named or list(value.values())
        if len(fields) == 1 and isinstance(fields[0], Words):
            text = fields[0]
    label = _MARKDOWN.sub("", fold(text)).strip(_DECORATION)
    if prefix := _PREFIX.match(label):
        label = label[prefix.end() :].strip(_DECORATION)
    return label or fold(text)


class Label(Grader, frozen=True):
    label: Words

    def check(self, task: Task, answer: Answer) -> Outcome:
        given, expected = label_of(answer.text), label_of(self.label)
        shown = given if len(given) <= LONGEST_LABEL or given == expected else "(not a label)"
        reason = "" if given == expected else f"gave “{shown}”, not “{expected}”"
        return Outcome(given == expected, reason, label=shown, expected_label=expected)
