"""The rules. Each takes a text and yields spans, which may overlap.

Every pattern has bounded or possessive repeats, so time stays linear on hostile input.
"""

from collections.abc import Callable, Iterable

from relevo.anonymize.detectors import (
    addresses,
    answers,
    cues,
    formats,
    forms,
    labels,
    names,
    numbers,
    questions,
    roles,
    tables,
    urls,
)
from relevo.anonymize.spans import Span
from relevo.anonymize.text import Text

Detector = Callable[[Text], Iterable[Span]]

# These are sure enough to run even on a product code or a setting.
CERTAIN: tuple[Detector, ...] = (
    formats.emails,
    formats.secrets,
    formats.ibans,
    urls.find,
)
DETECTORS: tuple[Detector, ...] = (
    *CERTAIN,
    formats.cards,
    formats.national_ids,
    formats.ips,
    formats.hardware_addresses,
    formats.handles,
    numbers.find,
    cues.find,
    labels.find,
    forms.find,
    tables.find,
    answers.find,
    questions.find,
    addresses.find,
    names.find,
    roles.find,
)
