"""Reading several stores as one, and erasing from them. Both work while proxies write."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Self

import msgspec
import zstandard
from msgspec import Struct

from relevo_proxy.keys import Key, PublicKey, SealError, SymmetricKey
from relevo_proxy.records import Record
from relevo_proxy.store import files
from relevo_proxy.store.blocks import FORMAT, Block, Cipher, Header
from relevo_proxy.store.tree import Damaged
from relevo_proxy.store.writing import remove_abandoned, write_segment

_RECORDS = msgspec.msgpack.Decoder(list[Record])
_RECORD = msgspec.msgpack.Decoder(Record)
_UNDECODED = msgspec.msgpack.Decoder(list[msgspec.Raw])


class Segment(Struct, frozen=True):
    name: str
    """Unique. A position in it always means the same record: rewriting gives a new name."""
    length: int
    """Its records have the positions 0 to length - 1."""
    path: Path
    written_at: int
    """Unix time of its last write."""


class Store:
    def __init__(self, roots: Sequence[Path], key: Key) -> None:
        self._roots = roots
        self._key = key
        self._public = key.public
        self._zstd = zstandard.ZstdDecompressor()
        self._segments: dict[str, Segment] = {}
        self._headers: dict[Path, Header] = {}
        self._ciphers: dict[Path, Cipher] = {}
        self._problems: dict[Path, str] = {}
        # The block last fetched from: neighbours are often asked for together.
        self._recent: tuple[str, int, list[msgspec.Raw]] = ("", 0, [])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._ciphers.clear()
        self._recent = ("", 0, [])

    @property
    def problems(self) -> list[str]:
        """List a sentence for each segment met so far that could not be read in full."""
        return list(self._problems.values())

    def segments(self) -> list[Segment]:
        """List the readable segments, oldest first. Of a segment's copies, list the longest."""
        found: dict[str, Segment] = {}
        for path in self._paths():
            try:
                with files.locked(path):
                    segment = self._describe(path)
            except FileNotFoundError:
                continue
            except OSError as error:
                self._problems[path] = f"{path} was skipped: {error.strerror}."
                continue
            if segment and segment.length > getattr(found.get(segment.name), "length", 0):
                found[segment.name] = segment
        self._segments = found
        return list(found.values())

    def read(self, segment: Segment, start: int = 0) -> Iterator[tuple[int, Record]]:
        """Yield each position and its record, from `start` up to `segment.length`."""
        if segment.path not in self._headers:
            self.segments()
        with suppress(FileNotFoundError):
            for first, records in self._runs(segment, start):
                skipped = max(start - first, 0)
                yield from enumerate(records[skipped:], first + skipped)

    def get(self, segment_name: str, position: int) -> Record:
        """Fetch one record. Raises KeyError if it has been erased, has expired or is damaged."""
        name, first, run = self._recent
        if name != segment_name or not first <= position < first + len(run):
            first, run = self._fetch(segment_name, position)
            self._recent = (segment_name, first, run)
        record: Record = _RECORD.decode(run[position - first])
        return record

    def derived_key(self, segment: Segment, purpose: str) -> SymmetricKey:
        """Derive a key for data made from a listed segment.

        It depends on random bytes that only the segment holds. So once the segment is gone, not
        even the private key decrypts that data.
        """
        secret = self._headers[segment.path].sealed_key
        return SymmetricKey(self._key.derive(f"{purpose} {secret.hex()}"))

    def erase(self, ids: Collection[str]) -> int:
        """Erase the exchanges and feedback with these ids, from every copy; count the records.

        A segment that holds any is replaced whole, since LMDB's delete leaves the bytes in place.
        """
        ids = frozenset(ids)
        erased: set[tuple[str, int]] = set()
        seen: set[Path] = set()
        self._recent = ("", 0, [])
        for root in self._roots:
            remove_abandoned(root)
        while ids and (paths := [path for path in self._paths() if path not in seen]):
            seen.update(paths)
            vanished = False
            for path in paths:
                try:
                    with files.locked(path):
                        erased.update((path.stem, at) for at in self._erase_from(path, ids))
                except FileNotFoundError:
                    # Another erasure has moved its records to a segment that is not listed yet.
                    vanished = True
            if not vanished:
                break
        return len(erased)

    def _erase_from(self, path: Path, ids: frozenset[str]) -> list[int]:
        segment = self._describe(path)
        if segment is None:
            return []
        positions = [
            position
            for first, records in self._runs(segment, 0, held=True)
            for position, record in enumerate(records, first)
            if record.id in ids
        ]
        if positions:
            runs = self._runs(segment, 0, held=True)
            kept = (record for _, records in runs for record in records if record.id not in ids)
            write_segment(path.parent, self._public, kept, segment.written_at)
            path.unlink()
        return positions

    def _paths(self) -> list[Path]:
        for root in self._roots[1:]:
            if not root.is_dir():
                self._problems[root] = f"{root} is not a folder. Correct `stores` in replay.toml."
        paths = (path for root in self._roots for path in files.segment_paths(root))
        return sorted(paths, key=lambda path: path.name)

    def _describe(self, path: Path) -> Segment | None:
        try:
            header, last = files.outline(path)
        except Damaged:
            return self._describe_damaged(path)
        if header.public_key != self._public.raw:
            self._problems[path] = (
                f"{path} was skipped: it is sealed to another key, {PublicKey(header.public_key)}. "
                "Set RELEVO_KEY to that key's private half to read it."
            )
            return None
        self._headers[path] = header
        return Segment(path.stem, last.end, path, last.written_at)

    def _describe_damaged(self, path: Path) -> Segment | None:
        self._note_damage(path)
        segment = None
        for block in files.salvage(path):
            with suppress(Damaged, SealError):
                if block.end:
                    self._unpack(path, block)
                    segment = Segment(path.stem, block.end, path, block.written_at)
                elif path not in self._ciphers:
                    self._headers[path] = files.header_in(block, path)
                    self._cipher(path)
        return segment

    def _fetch(self, name: str, position: int) -> tuple[int, list[msgspec.Raw]]:
        if name not in self._segments or position >= self._segments[name].length:
            self.segments()
        with suppress(FileNotFoundError):
            for end, data in self._opened(self._segments[name], position, enough=1):
                run = _UNDECODED.decode(data)
                if end - len(run) <= position:
                    return end - len(run), run
                break
        raise KeyError((name, position))

    def _runs(
        self, segment: Segment, start: int, held: bool = False
    ) -> Iterator[tuple[int, list[Record]]]:
        for end, data in self._opened(segment, start, held=held):
            records = _RECORDS.decode(data)
            if end - len(records) > start:
                self._note_damage(segment.path)
            yield end - len(records), records
            start = end

    def _opened(
        self, segment: Segment, position: int, enough: int = 2**21, held: bool = False
    ) -> Iterator[tuple[int, bytes]]:
        """Yield the end and content of each sound block after `position`.

        `held` says that the caller already holds the segment's lock.
        """
        path = segment.path
        try:
            while position < segment.length:
                lock: AbstractContextManager[None] = nullcontext() if held else files.locked(path)
                with lock:
                    blocks = files.blocks_after(path, position, enough)
                if not blocks:
                    raise Damaged
                for block in blocks:
                    if block.end <= segment.length:
                        yield block.end, self._unpack(path, block)
                    position = block.end
        except (Damaged, SealError):
            self._note_damage(path)
            for block in files.salvage(path):
                if position < block.end <= segment.length:
                    with suppress(SealError):
                        yield block.end, self._unpack(path, block)
                        position = block.end

    def _unpack(self, path: Path, block: Block) -> bytes:
        data = self._cipher(path).unpack(block, self._zstd)
        version = self._headers[path].format
        if version == FORMAT.version:
            return data
        records = msgspec.msgpack.decode(data)
        return msgspec.msgpack.encode([FORMAT.upgrade(one, version, path) for one in records])

    def _cipher(self, path: Path) -> Cipher:
        if path not in self._ciphers:
            if path not in self._headers:
                raise SealError
            self._ciphers[path] = Cipher(self._key.open(self._headers[path].sealed_key))
        return self._ciphers[path]

    def _note_damage(self, path: Path) -> None:
        self._problems[path] = (
            f"{path} is damaged, and only its sound parts were read. "
            "Restore it from a copy, or delete it."
        )
