"""Token counts, under any of the names that logs give them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from relevo.importers.calls.logged import Json
from relevo_proxy.dialects.neutral import Tokens

# Tried in order on a name's letters and digits.
_KINDS = re.compile(
    r"(?P<ignored>.*(cost|miss|uncached|nocache|text|prediction))"
    r"|(?P<write_by_lifetime>.*(ephemeral|cache.*(5m|1h)))"
    r"|(?P<write>.*cache.*(creat|writ))"
    r"|(?P<read>.*cache)"
    r"|(?P<reasoning>.*(reason|thought|thinking))"
    r"|(?P<total>total)"
    r"|(?P<input>(input|prompt)(tokens?(count)?)?$)"
    r"|(?P<output>(output|completion|candidates)(tokens?(count)?)?$)"
    r"|(?P<input_media>(input|prompt).*(audio|image|video))"
)


def read_tokens(usage: Json, disjoint: bool = False) -> Tokens | None:
    """Read token counts. Logs differ in whether the input includes the cache, and the output
    the reasoning. The total tells which, and without one `disjoint` does."""
    found: defaultdict[str | None, list[int]] = defaultdict(list)
    for name, count in _counts(usage):
        found[_kind(name)].append(count)
    prompt, output, read, written, reasoning, total = (
        max(found[kind], default=0)
        for kind in ("input", "output", "read", "write", "reasoning", "total")
    )
    written = written or sum(found["write_by_lifetime"])
    cached, media = read + written, sum(found["input_media"])
    if not prompt + cached + output + reasoning:
        return None

    cache_apart, reasoning_apart = disjoint or prompt < cached, disjoint or output < reasoning
    if total:
        beyond = total - prompt - output
        if media and beyond - media in (0, cached, reasoning, cached + reasoning):
            prompt, beyond = prompt + media, beyond - media
        cache_apart = prompt < cached or (beyond >= cached and beyond != reasoning)
        # Tokens in the total that are neither input nor output are reasoning, even if unnamed.
        hidden = max(beyond - cached if cache_apart else beyond, 0)
        if output or reasoning:
            output, reasoning = output + hidden, reasoning or hidden
        reasoning_apart = output < reasoning
    return Tokens(
        input=prompt if cache_apart else prompt - cached,
        cache_read=read,
        cache_write=written,
        output=output + reasoning if reasoning_apart else output,
        reasoning=reasoning,
    )


def _counts(usage: Json, prefix: str = "") -> Iterator[tuple[str, int]]:
    for name, value in usage.items():
        if isinstance(value, dict):
            yield from _counts(value, prefix + name)
        elif isinstance(value, int | float | str) and str(value).removesuffix(".0").isdecimal():
            yield prefix + name, int(float(value))


@lru_cache(maxsize=1024)
def _kind(name: str) -> str | None:
    match = _KINDS.match("".join(filter(str.isalnum, name.lower())))
    return match.lastgroup if match else None
