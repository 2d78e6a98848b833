"""Values that their shape gives away."""

import ipaddress
import re
from collections.abc import Iterator

from stdnum import iban, luhn

from relevo.anonymize.lexicon import FUNCTION_WORDS, Sort, is_familiar, is_ordinary
from relevo.anonymize.spans import Span
from relevo.anonymize.text import Text
from relevo.letters import digits_of

_MAILBOX = r"(?<![\w.+-])\w[\w.+'-]{0,63}"
_HOSTS = "gmail|hotmail|outlook|yahoo|icloud"
_EMAIL = re.compile(
    rf"{_MAILBOX}(?:@(?:[\w-]{{1,63}}\.){{1,5}}[a-z]{{2,24}}\b"
    rf"| ?@ ?(?:{_HOSTS})\b(?:[ .,]{{1,2}}(?:com|es)\b)?"
    r"| ?@ ?[\w-]{2,63} ?\. ?(?:com|es|org|net)\b)"
)
_DOT = r"(?: ?[(\[](?:dot|punto)[)\]] ?| (?:dot|punto) |\.)"
_SPELLED_EMAIL = re.compile(
    rf"(?<![\w.+-])([\w+-]{{1,40}}+)(?:{_DOT}[\w+-]{{1,40}}+){{0,3}}"
    rf"(?: ?[(\[](?:at|arroba)[)\]] ?| arroba | at (?=\w+ (?:dot|punto) |{_HOSTS}))"
    rf"[\w-]{{1,40}}(?:{_DOT}[a-z]{{2,12}}\b){{1,3}}"
)
_SECRET = re.compile(
    r"(?<![\w-])(?:(?:sk|pk|rk|gh[pousr]|github_pat|glpat|xox[abprs]|whsec|hf|gsk|xai|npm|shpat)"
    r"[-_](?=[\w-]{0,40}[\dA-Z])[\w-]{12,}+|(?:AKIA|ASIA)[A-Z\d]{16}\b|AIza[\w-]{30,}+"
    r"|eyJ[\w-]{8,}+\.[\w-]{4,}+(?:\.[\w-]*+)?)"
)
_BEARER = re.compile(r"\b(?:[Bb]earer|Basic) ((?=[\w.+/-]{0,40}[\d=])[\w.+/=-]{12,}+)")
_PEM = re.compile(r"PRIVATE KEY-----\s*+([A-Za-z\d+/=\s]{20,}+)")
# The providers' own ids look as random, and a replay needs them as they are.
_OPAQUE = re.compile(
    r"(?<![\w+/.-])(?<!base64,)"
    r"(?!(?:file|vs|container|call|toolu|msg|resp|fc|pmpt|chatcmpl)[-_]|cachedContents/)"
    r"[A-Za-z\d+/_-]{24,}+"
)
_PASSWORD = re.compile(r"(?<![^\s\"'])[\w!#$%&*^@+()?]{8,40}+(?=[.,\"']?(?:\s|$))")
_CLASS_CHANGE = re.compile(r"[a-z](?=[A-Z\d])|\d(?=[A-Za-z])|[A-Z](?=\d)")
_IBAN = re.compile(r"\b[a-z]{2}\d\d(?:[ -]?[a-z\d]){11,30}")
_CARD = re.compile(r"(?<![\w.-])(?:\d{12,19}|\d{4}([ .-])\d{4,6}(?:\1\d{3,5}){1,3})(?![\w-])")
_MASKED_CARD = re.compile(r"(?:[*•]{4}|\bxxxx)[ -]?(\d{4})\b(?!\*\*)")
_NATIONAL_ID = re.compile(
    r"(?<![\w-])(?:\d\d\.?\d{3}\.?\d{3}-?[a-z]|[xyz]-?\d{7}-?[a-z]"  # DNI, NIE
    r"|[a-z]{4}\d{6}[hmx][a-z]{5}[a-z\d]\d|[a-z]{4}\d\d[01]\d[0-3]\d[a-z\d]{3}"  # CURP, RFC
    r"|\d{3}-\d\d-\d{4}|[a-z]{2} ?\d\d ?\d\d ?\d\d ?[a-d]"  # SSN, National Insurance
    r"|\d\d?\.\d{3}\.\d{3}-[\dk]|\d\d-\d{8}-\d|\d{3}\.\d{3}\.\d{3}-\d\d)(?![\w-])"  # RUT, CUIT, CPF
)
_IP = re.compile(
    r"(?<![\w.])(?:\d{1,3}\.){3}\d{1,3}(?!\w|\.\d)|(?<![\w:])(?:[\da-f]{0,4}:){3,7}[\da-f]{1,4}\b"
)
_A_VERSION = re.compile(r"(?:version|build|release|\bv|==|/)[ :]{0,2}(?<!//)$")
_MAC = re.compile(r"(?<![\w:-])[\da-f]{2}(?:[:-][\da-f]{2}){5}(?![\w:-])")
_HANDLE = re.compile(r"(?<![\w@./])@(\w[\w.]{1,30}\w)(?![\w(/@])")
_HOME_FOLDER = re.compile(r"(?:(?<![\w.])/home|[/\\]Users)[/\\]{1,2}(\w[\w.-]{1,30})")
_NAMED_ID = re.compile(r"(?<![\w.-])[a-z]{2,20}(?:[_.][a-z]{2,20}){0,2}[_.]?\d{2,6}(?![\w-])")


def emails(text: Text) -> Iterator[Span]:
    if "@" in text.folded:
        yield from (Span(*match.span(), "email") for match in _EMAIL.finditer(text.folded))
    if re.search(r"arroba|\bat\b", text.folded):
        for match in _SPELLED_EMAIL.finditer(text.folded):
            if len(match[1]) == 1 or match[1] not in FUNCTION_WORDS:
                yield Span(*match.span(), "email")


def secrets(text: Text) -> Iterator[Span]:
    yield from (Span(*match.span(), "secret") for match in _SECRET.finditer(text.raw))
    for pattern in (_BEARER, _PEM):
        yield from (Span(*match.span(1), "secret") for match in pattern.finditer(text.raw))
    for match in _PASSWORD.finditer(text.raw):
        mixed = all(
            re.search(kind, match[0])
            for kind in (r"\d", "[a-z]", "[A-Z]", r"[!#$%&*^]\w|\w[#$%&^]")
        )
        if (
            mixed
            and "**" not in match[0]
            and not text.is_code(match.start())
            and not re.search(r"\$\d+$|\d%$", match[0])
        ):
            yield Span(*match.span(), "secret")
    for match in _OPAQUE.finditer(text.raw):
        # Random text changes between cases and digits far more often than any identifier.
        changes = len(_CLASS_CHANGE.findall(match[0]))
        if (
            changes * 4 > len(match[0])
            and digits_of(match[0])
            and not text.is_public(*match.span())
        ):
            yield Span(*match.span(), "secret")


def ibans(text: Text) -> Iterator[Span]:
    for match in _IBAN.finditer(text.folded):
        # The pattern runs on into the next words, so try each place where it could end.
        ends = [word.end() for word in re.finditer(r"\w+", match[0]) if word.end() > 14]
        end = next((end for end in ends if iban.is_valid(match[0][:end], check_country=False)), 0)
        if end:
            yield Span(match.start(), match.start() + end, "iban")


def cards(text: Text) -> Iterator[Span]:
    for match in _CARD.finditer(text.folded):
        number = digits_of(match[0])
        if len(number) >= 12 and luhn.is_valid(number) and not text.is_public(*match.span()):
            yield Span(*match.span(), "card")
    yield from (Span(*match.span(1), "card") for match in _MASKED_CARD.finditer(text.folded))


def national_ids(text: Text) -> Iterator[Span]:
    for match in _NATIONAL_ID.finditer(text.folded):
        if not text.is_public(*match.span()) and not re.match(r"(?:de|el|al|es|is) ", match[0]):
            yield Span(*match.span(), "national_id")


def ips(text: Text) -> Iterator[Span]:
    for match in _IP.finditer(text.folded):
        try:
            address = ipaddress.ip_address(match[0])
        except ValueError:
            continue
        nobodys = address.is_loopback or address.is_unspecified or match[0].startswith("255.")
        if not nobodys and not _A_VERSION.search(
            text.folded[max(match.start() - 10, 0) : match.start()]
        ):
            yield Span(*match.span(), "ip")


def hardware_addresses(text: Text) -> Iterator[Span]:
    yield from (Span(*match.span(), "order_id") for match in _MAC.finditer(text.folded))


def handles(text: Text) -> Iterator[Span]:
    for match in _HANDLE.finditer(text.folded):
        if not text.is_code(match.start()) and not is_ordinary(match[1]):
            yield Span(*match.span(), "username")
    for match in _HOME_FOLDER.finditer(text.raw):
        if not is_ordinary(match[1].lower()):
            yield Span(*match.span(1), "username")
    for word in text.words:
        if word.sort is Sort.UNKNOWN and not word.capital and _is_two_names(word.folded):
            number = re.split(r"\D", text.raw[word.end : word.end + 6])[0]
            yield Span(word.start, word.end + len(number), "username")
    for match in _NAMED_ID.finditer(text.folded):
        if any(map(_holds_a_name, re.findall("[a-z]{3,}", match[0]))):
            yield Span(*match.span(), "username")


def _is_two_names(word: str) -> bool:
    cuts = range(4, len(word) - 3) if len(word) < 25 else ()
    halves = ((word[:cut], word[cut:]) for cut in cuts)
    return any(all(map(is_familiar, pair)) and not all(map(is_ordinary, pair)) for pair in halves)


def _holds_a_name(word: str) -> bool:
    """A name, perhaps with an initial or a second name run into it."""
    if is_ordinary(word):
        return False
    ends = (part for cut in range(5, len(word)) for part in (word[:cut], word[-cut:]))
    return any(is_familiar(part) and not is_ordinary(part) for part in (word, *ends))
