"""Whether a record mentions a person, however the value was typed, escaped or streamed."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from urllib.parse import unquote

from relevo.letters import fold
from relevo_proxy.dialects import DecodeError, read_reply
from relevo_proxy.dialects.bodies import decompress
from relevo_proxy.dialects.neutral import Reasoning
from relevo_proxy.errors import UserError
from relevo_proxy.records import Exchange, Feedback, Record

_SHORTEST = 3
_PHONE = re.compile(r"\+?[\d ().-]+")
_NATIONAL_DIGITS = 9
# Any number of backslashes, because JSON is often nested in a JSON string.
_ESCAPE = re.compile(r"\\(?<!\\\\)\\*+(?:u([0-9a-fA-F]{4})|[nrt]|(?=[/\"]))")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
# What lies between a first name and a surname that are fields of their own.
_NEXT_FIELD = r'",\s*"\w{0,20}(?:name|apellido)\w{0,10}":\s*"'
# A short value turns up by chance in base64, and a number among the protocol's own.
_NOISE = re.compile(r'[a-z0-9+/]{200,}|"(?:\w*(?:tokens|tokencount)|created\w*|seed)": ?\d+')


class Mentions:
    """Each value matches as whole words, in any letter case, accents and punctuation."""

    def __init__(self, values: Sequence[str]) -> None:
        self._patterns = [_pattern(_plain(value).strip()) for value in values]

    def in_text(self, text: str) -> bool:
        plain = _plain(text)
        return any(
            clue.search(plain) and pattern.search(_NOISE.sub(" ", plain))
            for clue, pattern in self._patterns
        )

    def in_record(self, record: Record) -> bool:
        if isinstance(record, Feedback):
            return self.in_text(f"{record.id}\0{record.note or ''}\0{record.expected or ''}")
        return self.in_text(_text_of(record))


def _pattern(value: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """A quick test, which starts with plain text, and the exact one."""
    words = re.findall(r"[^\W\d_]+|\d+", value)
    if len("".join(words)) < (_SHORTEST if value.isascii() else 2):
        raise UserError(
            f"A value needs {_SHORTEST} letters or digits. Give a full name, an e-mail address, "
            "a phone or an id."
        )
    digits = "".join(words)
    if "@" in value[1:]:
        # Neither ana@shop.com.mx nor j.ana@shop.com is ana@shop.com.
        before, body, after = r"(?<![\w+-])(?<!\w\.)", re.escape(value), r"(?![\w-]|\.\w)"
    elif _PHONE.fullmatch(value) and len(digits) >= _NATIONAL_DIGITS:
        # A phone is written with or without its country's code.
        optional = len(digits) - _NATIONAL_DIGITS if value.startswith("+") else 0
        body = "[ ().-]{0,2}".join(digits[optional:])
        ends = "|".join("[ ().-]{0,2}".join(digits[at:optional]) for at in range(optional + 1))
        before, after = rf"(?<![^\W_])(?:\+\d{{1,3}}|0{{0,2}}(?:{ends}))[ ().-]{{0,2}}", r"(?!\d)"
    else:
        body = words[0]
        for earlier, word in pairwise(words):
            both_numbers = earlier.isdigit() and word.isdigit() and len(digits) < _NATIONAL_DIGITS
            body += rf"(?:(?:_|[^\w\0]){{{int(both_numbers)},3}}|{_NEXT_FIELD}){word}"
        # Chinese and Japanese put no space between words.
        spaced = words[0][0] < "\u2e80"
        before, after = (r"(?<![^\W_])", r"(?![^\W_])") if spaced else ("", "")
        # Nor is a number the decimals of another.
        before += r"(?<!\d\.)" if digits.isdigit() else ""
    return re.compile(body), re.compile(before + body + after)


def _plain(text: str) -> str:
    if "\\" in text:
        text = _ESCAPE.sub(_unescaped, text)
    if "%" in text:
        text = unquote(text)
    if not text.isascii():
        # Folding is slow, and most of a body is ASCII in any language.
        text = _NOT_ASCII.sub(lambda run: fold(run[0]), unicodedata.normalize("NFC", text))
    return text.lower()


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else " " if escape[0][-1] != "\\" else ""


def _text_of(exchange: Exchange) -> str:
    request = _readable(exchange.request, exchange.request_headers)
    response = _readable(exchange.response, exchange.response_headers)
    pieces = [exchange.id, exchange.path, exchange.category, exchange.conversation]
    pieces += (request, response, *exchange.request_headers.values())
    if not response.startswith("{"):
        # A stream may split the value between two events.
        reply = read_reply(exchange)
        thought = "".join(part.text for part in reply.parts if isinstance(part, Reasoning))
        pieces += (reply.text, thought, *(call.arguments for call in reply.tool_calls))
    return "\0".join(filter(None, pieces))


def _readable(body: bytes, headers: dict[str, str]) -> str:
    with suppress(DecodeError):
        body = decompress(body, headers.get("content-encoding", ""))
    return body.decode(errors="replace")
