"""Has the tagger read each distinct passage once, here or on a cluster, and caches its spans."""

import hmac
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from relevo import batching
from relevo.anonymize import fields
from relevo.anonymize.fields import Role
from relevo.anonymize.lexicon import is_ordinary
from relevo.anonymize.pieces import SHORT_TEXT
from relevo.anonymize.spans import Span, mask
from relevo.anonymize.text import Text
from relevo.kv import KeyValueStore
from relevo_proxy.errors import UserError

if TYPE_CHECKING:
    from relevo.local_models import Tagger

Progress = Callable[[int, int], None]
TagBatch = Callable[[list[str]], list[list[Span]]]

_BATCH_CHARACTERS = 32_000
_PARAGRAPH = re.compile(r"\S(?:[^\n]++|\n(?![ \t\r]*\n)|(?<=[:?,])\n\s*+)*+")
_KIND_OF_LABEL = {"name": "person", "id": "order_id"}
_JOINED_WORDS = re.compile(r"[a-z]{2,}(?:[._][a-z]{2,})+[._]?\d*")
_WORTH_READING_IN_CODE = re.compile(r"[A-Z][A-Za-z]|[^\x00-\x7f]|\d{3}|\w \w")
_LOADING = threading.Lock()


class Passage(Struct, frozen=True):
    text: str
    offset: int
    """Where the passage starts in its piece. It is negative if the piece's key was put in front."""


class TagCache:
    """The tagger's spans on disk, under keyed hashes of the passages. It holds no text."""

    def __init__(self, folder: Path, key: bytes, fingerprint: str) -> None:
        self._store = KeyValueStore(folder)
        self._key = hmac.digest(key, fingerprint.encode(), "sha256")

    def recall(self, passages: Iterable[str]) -> dict[str, list[Span]]:
        entries = ((passage, self._store.get(self._name(passage))) for passage in passages)
        decode = msgspec.msgpack.Decoder(list[Span]).decode
        return {passage: decode(entry) for passage, entry in entries if entry is not None}

    def remember(self, tags: Mapping[str, list[Span]]) -> None:
        encode = msgspec.msgpack.encode
        self._store.put_all({self._name(passage): encode(spans) for passage, spans in tags.items()})

    def _name(self, passage: str) -> bytes:
        return hmac.digest(self._key, passage.encode(errors="surrogatepass"), "sha256")[:20]


class Tagging:
    def __init__(
        self, tag_batch: TagBatch, executor: Executor | None = None, cache: TagCache | None = None
    ) -> None:
        """Set up tagging. With an executor, `tag_batch` may run remotely, so it must pickle."""
        self._tag_batch = tag_batch
        self._map = executor.map if executor else map
        self._cache = cache

    @classmethod
    def with_model(
        cls,
        folder: Path | None = None,
        executor: Executor | None = None,
        cache: TagCache | None = None,
    ) -> "Tagging":
        """Use the tagger in a folder, or the one that ships with Relevo."""
        return cls(partial(_tag_batch, folder, load_tagger(folder).fingerprint), executor, cache)

    def read(
        self, passages: Iterable[Passage], progress: Progress | None = None
    ) -> dict[str, list[Span]]:
        """Return the spans in each distinct passage."""
        wanted = {passage.text for passage in passages}
        tags = self._cache.recall(wanted) if self._cache else {}
        batches = list(batching.batches(sorted(wanted - tags.keys()), len, _BATCH_CHARACTERS))
        for batch, spans in zip(batches, self._map(self._tag_batch, batches), strict=True):
            fresh = dict(zip(batch, spans, strict=True))
            if self._cache:
                self._cache.remember(fresh)
            tags |= fresh
            if progress:
                progress(len(tags), len(wanted))
        return tags


def passages_of(text: Text, ruled: Sequence[Span]) -> list[Passage]:
    """Split a piece into the passages that the tagger reads.

    There are none if the piece's key shows it to be harmless, or if the rules cover all of it.
    """
    if not _is_open(text):
        return []
    if ruled and len(text.raw) < 400:
        covered = mask(len(text.raw), ruled)
        if all(covered[at] for at, char in enumerate(text.raw) if char.isalnum()):
            return []
    if len(text.raw) < SHORT_TEXT and text.field.key not in fields.PROSE_KEYS:
        context = f"{fields.label(text.field.key)[-40:]}: "
        return [Passage(context + text.raw, -len(context))]
    # Each paragraph is a passage, so one that several prompts share is read only once.
    paragraphs = [Passage(match[0], match.start()) for match in _PARAGRAPH.finditer(text.raw)]
    if text.field.code:
        return [one for one in paragraphs if _WORTH_READING_IN_CODE.search(one.text)]
    return paragraphs


def spans_in(passages: Iterable[Passage], tags: dict[str, list[Span]]) -> Iterator[Span]:
    """Yield the spans of a piece's passages, with offsets that count from the piece's start."""
    for passage in passages:
        for span in tags[passage.text]:
            if span.end + passage.offset > 0:
                start = max(span.start + passage.offset, 0)
                yield replace(span, start=start, end=span.end + passage.offset)


def load_tagger(folder: Path | None) -> "Tagger":
    """Load a tagger once in each process."""
    with _LOADING:
        return _load(folder)


@cache
def _load(folder: Path | None) -> "Tagger":
    from relevo.local_models import Tagger

    return Tagger.load(folder)


def _tag_batch(folder: Path | None, fingerprint: str, passages: list[str]) -> list[list[Span]]:
    tagger = load_tagger(folder)
    if tagger.fingerprint != fingerprint:
        raise UserError(
            "A worker of the cluster has another tagger than this machine. Install the same "
            "version of Relevo there, and copy any `privacy.tagger` folder to the same path."
        )
    return [
        [
            Span(one.start, one.end, _kind(one.kind, passage[one.start : one.end]), one.score)
            for one in spans
        ]
        for passage, spans in zip(passages, tagger.tag(passages), strict=True)
    ]


def _kind(label: str, value: str) -> str:
    """Convert a tagger's label to a kind of personal data. An unknown label is used as the kind."""
    kind = _KIND_OF_LABEL.get(label, label)
    if kind in ("person", "username", "order_id") and _JOINED_WORDS.fullmatch(value):
        # The kind decides how the surrogate is made. As a username, `mia_li_3668` gets the
        # surrogates of Mia and Li. As an id, `gift_card_7711` keeps its prefix.
        is_plain = all(map(is_ordinary, re.findall("[a-z]+", value)))
        return "order_id" if is_plain and re.search(r"\d{4}", value) else "username"
    return kind


def _is_open(text: Text) -> bool:
    """Tell whether a piece may hold personal data, so that the tagger should read it."""
    field, raw = text.field, text.raw
    if field.number or len(raw) < 2 or field.kind in (Role.SYNTAX, Role.MARKED_PUBLIC):
        return False
    if field.code and not _WORTH_READING_IN_CODE.search(raw):
        return False
    match field.kind:
        case Role.KEY:
            return " " in raw and not raw.islower()
        case Role.PLACE:
            return len(raw.split()) >= 6 or (" " in raw and text.has_digits)
        case Role.FIGURE:
            return " " in raw
    return True
