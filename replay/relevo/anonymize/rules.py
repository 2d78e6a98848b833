"""Runs the detectors on one piece of text, under the user's settings."""

import re
from collections.abc import Iterable, Iterator

import regex

from relevo.anonymize import fields
from relevo.anonymize.detectors import CERTAIN, DETECTORS, formats, labels, names, roles
from relevo.anonymize.pieces import KEY, OWN_KEY, Field
from relevo.anonymize.spans import Span, mask, merge
from relevo.anonymize.text import Text
from relevo.letters import fold, squeeze
from relevo.privacy_settings import PrivacySettings
from relevo_proxy.errors import UserError

_EXACT_KEYS = ("address", "order_id", "phone", "national_id", "card")
_IDENTIFIER = re.compile(r"[a-z_$][a-zA-Z_]*\d?|[A-Z_]+")


class Rules:
    """The built-in detectors with the user's patterns and allow-list."""

    def __init__(self, settings: PrivacySettings) -> None:
        self._patterns = {}
        for name, pattern in settings.patterns.items():
            try:
                self._patterns[name] = regex.compile(pattern)
            except regex.error as error:
                raise UserError(
                    f"replay.toml: privacy.patterns.{name} is not a regular expression ({error}). "
                    "Correct it, and write it in single quotes so that backslashes stay."
                ) from None
        allowed = sorted((fold(v.strip()) for v in settings.allow if v.strip()), key=len)[::-1]
        choices = "|".join(map(re.escape, allowed))
        self._allowed = re.compile(rf"(?<!\w)(?:{choices})(?!\w)") if allowed else None
        self._allowed_values = {squeeze(value) for value in allowed}

    def find(self, text: Text, field: Field) -> list[Span]:
        spans = list(self._own_patterns(text))
        if field.kind == OWN_KEY:
            built_in = merge(span for detect in DETECTORS for span in detect(text))
            kind = built_in[0].kind if len(built_in) == 1 else "custom"
            return [*spans, *labels.whole(text.raw, kind)]
        if field.kind == KEY:
            if _IDENTIFIER.fullmatch(text.raw):
                return spans
        elif field.number:
            # 48213.0 is the id 48213, as some languages write it.
            number = text.raw.removesuffix(".0")
            spans += labels.under_key(number, field.kind)
            return (
                [*spans, *formats.cards(text)] if field.kind is None and len(number) > 13 else spans
            )
        else:
            keyed = list(labels.under_key(text.raw, field.kind))
            if (
                keyed
                and field.kind in _EXACT_KEYS
                and not re.search(r"[@:]|[a-z]{3} ", text.folded)
            ):
                # The key knows best: under `zip`, nine digits are no phone number.
                return [*spans, *keyed]
            spans += keyed
        a_code = field.kind == fields.PUBLIC and " " not in text.raw
        for detect in CERTAIN if a_code else DETECTORS:
            if detect not in (names.find, roles.find) or field.kind != fields.PLACE:
                spans += detect(text)
        return spans

    def without_allowed(self, text: Text, spans: Iterable[Span]) -> list[Span]:
        """Drop what lies inside an allowed value. Allowing "Ana" does not allow "Ana Ruiz"."""
        if self._allowed is None:
            return list(spans)
        found = (Span(*match.span(), "") for match in self._allowed.finditer(text.folded))
        allowed = mask(len(text.raw), found)
        return [
            span
            for span in spans
            if allowed.find(0, span.start, span.end) >= 0
            and squeeze(text.raw[span.start : span.end]) not in self._allowed_values
        ]

    def _own_patterns(self, text: Text) -> Iterator[Span]:
        for name, pattern in self._patterns.items():
            try:
                for match in pattern.finditer(text.raw, timeout=2 + len(text.raw) / 100_000):
                    yield Span(*match.span("value" if "value" in pattern.groupindex else 0), name)
            except TimeoutError:
                raise UserError(
                    f"replay.toml: privacy.patterns.{name} backtracks without end on some text. "
                    "Remove its nested repeats, or bound them as in {1,20}."
                ) from None
