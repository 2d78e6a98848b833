"""Sends each distinct passage to the models once, in batches, and remembers what they said."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from typing import Protocol

from relevo.anonymize.models import people, values
from relevo.anonymize.models.opinions import Opinions, Tag
from relevo.anonymize.models.passages import passages
from relevo.anonymize.pieces import Field
from relevo.anonymize.spans import Span, mask
from relevo.anonymize.text import Text

_OPEN_ENDED = ("person", "address", "order_id")
_BATCH_CHARACTERS = 32_000
"""Enough tokens to give each of 128 experts a worthwhile matrix product."""


class Memory(Protocol):
    def recall(self, passages: Iterable[str]) -> dict[str, list[Tag]]: ...

    def remember(self, tags: Mapping[str, list[Tag]]) -> None: ...


class Scanner:
    def __init__(
        self,
        tag_batch: Callable[[list[str]], list[list[Tag]]],
        executor: Executor,
        memory: Memory | None = None,
    ) -> None:
        """`tag_batch` may run on another machine, so it must be a module-level function."""
        self._tag_batch = tag_batch
        self._executor = executor
        self._memory = memory

    def find(
        self,
        found: Mapping[tuple[str, Field], list[Span]],
        progress: Callable[[int, int], None] | None,
    ) -> list[list[Span]]:
        chosen = [list(passages(Text(raw), field, spans)) for (raw, field), spans in found.items()]
        tags = self._tags({passage.text for some in chosen for passage in some}, progress)
        results = []
        for ((raw, _), spans), some in zip(found.items(), chosen, strict=True):
            moved = (
                (start + passage.offset, end + passage.offset, label, chance)
                for passage in some
                for start, end, label, chance in tags[passage.text]
            )
            results.append(_read(Text(raw), moved, spans) if some else [])
        return results

    def _tags(
        self, wanted: set[str], progress: Callable[[int, int], None] | None
    ) -> dict[str, list[Tag]]:
        tags = self._memory.recall(wanted) if self._memory else {}
        # The batches depend on the text alone, not on its order or the number of workers.
        batches = list(_batches(sorted(wanted - tags.keys(), key=lambda text: (len(text), text))))
        if not batches:
            return tags
        futures = [self._executor.submit(self._tag_batch, batch) for batch in batches]
        try:
            for batch, future in zip(batches, futures, strict=True):
                fresh = dict(zip(batch, future.result(), strict=True))
                if self._memory:
                    self._memory.remember(fresh)
                tags |= fresh
                if progress:
                    progress(len(tags), len(wanted))
        finally:
            for future in futures:
                future.cancel()
        return tags


def _read(text: Text, tags: Iterable[Tag], found: Iterable[Span]) -> list[Span]:
    # A rule knows better than a model what an IBAN is and where it ends.
    exact = mask(len(text.raw), (span for span in found if span.kind not in _OPEN_ENDED))
    opinions = Opinions(len(text.raw), (tag for tag in tags if not exact[max(tag[1] - 1, 0)]))
    return [*people.find(text, opinions), *values.find(text, opinions)]


def _batches(texts: Sequence[str]) -> Iterator[list[str]]:
    """Batches of equal size, since a small last one would cost nearly as much as a full one."""
    total = sum(map(len, texts))
    share = total / max(-(-total // _BATCH_CHARACTERS), 1)
    batch, size = [], 0
    for text in texts:
        batch.append(text)
        size += len(text)
        if size >= share:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
