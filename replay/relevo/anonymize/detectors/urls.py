"""The personal parts of a URL. Its host and ordinary path stay, so that it still reads right."""

import re
from collections.abc import Iterator

from relevo.anonymize import fields
from relevo.anonymize.detectors.labels import under_key
from relevo.anonymize.lexicon import is_given_name, is_ordinary, is_surname
from relevo.anonymize.spans import Span
from relevo.anonymize.text import Text
from relevo.letters import RUN, digits_of

URL = re.compile(r"(?:\b[a-z]{2,12}://|\bwww\.|\b[a-z]{1,30}\.(?:com|me)/)[^\s<>\"')\]]++")
_CREDENTIALS = re.compile(r"://([^/:@]{0,100}):([^/@]{1,200})@")
_PARAMETER = re.compile(r"[?&#;]([\w.-]{1,40})=([^&#;]*[^&#;.,])")
_PROFILE = re.compile(
    r"(?:/(?:u|users?|usuarios?|profiles?|perfil|in|people|members?|customers?|clientes?)/"
    r"|(?:facebook|instagram|twitter|tiktok|paypal|\bx|\bt|\bwa)\.(?:com|me)/@?|/[~@])([\w.-]*\w)"
)
_FULL_NAME = re.compile(r"[/=](([a-z]{3,20})[-_.+]([a-z]{2,20}))\b")
_RECORD = re.compile(r"/([a-z]{3,20})/(?=([\w-]{1,80}))")
_PARAMETER_KINDS = {"key": "secret", "sig": "secret", "code": "secret", "auth": "secret"}
_PARAMETER_KINDS |= {"name": "person", "nombre": "person", "id": "order_id", "uid": "order_id"}


def find(text: Text) -> Iterator[Span]:
    for url in URL.finditer(text.folded):
        where = url.span()
        for match in _CREDENTIALS.finditer(text.folded, *where):
            if not is_ordinary(match[1]):
                yield Span(*match.span(1), "username")
            yield Span(*match.span(2), "secret")
        for match in _PROFILE.finditer(text.folded, *where):
            if not all(word.isalpha() and is_ordinary(word) for word in RUN.findall(match[1])):
                yield Span(*match.span(1), "username")
        for match in _FULL_NAME.finditer(text.folded, *where):
            if is_given_name(match[2]) and is_surname(match[3]) and not is_ordinary(match[2]):
                yield Span(*match.span(1), "person")
        for match in _RECORD.finditer(text.folded, *where):
            if digits_of(match[2]) and fields.kind_of_key(match[1]) == "order_id":
                yield Span(*match.span(2), "order_id")
        for match in _PARAMETER.finditer(text.folded, *where):
            start, end = match.span(2)
            kind = _PARAMETER_KINDS.get(match[1]) or fields.kind_of_key(match[1])
            if kind != "secret" or end - start > 5:
                for span in under_key(text.raw[start:end], kind):
                    yield Span(start + span.start, start + span.end, span.kind)
