"""Reading several stores as one, and erasing from them. Both work while proxies write."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Self

import msgspec
import zstandard
from msgspec import Struct

from relevo_proxy.keys import DecryptionError, Key, PublicKey, SymmetricKey
from relevo_proxy.records import Record
from relevo_proxy.store import files
from relevo_proxy.store.blocks import FORMAT, Block, Cipher, Header
from relevo_proxy.store.erasures import (
    BLANK,
    cannot_erase,
    encode_patch,
    erased_positions,
    note_erased,
)
from relevo_proxy.store.tree import Damaged
from relevo_proxy.store.writing import remove_unpublished, replace_segment, unpublished_paths

_RECORDS = msgspec.msgpack.Decoder(list[Record])
_RECORD = msgspec.msgpack.Decoder(Record)
_UNDECODED = msgspec.msgpack.Decoder(list[msgspec.Raw])


class Segment(Struct, frozen=True):
    name: str
    """The file's stem, plus `~N` if N records are erased, so that erasing invalidates caches."""
    length: int
    """The number of positions in the segment, which run from 0 to length - 1."""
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
        self._erased: dict[str, set[int]] = {}
        # A cache of the last block read: its segment's name, its first position and its records.
        self._recent: tuple[str, int, list[msgspec.Raw]] = ("", 0, [])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._ciphers.clear()
        self._recent = ("", 0, [])

    @property
    def problems(self) -> list[str]:
        """Describe each file or folder that this object has failed to read or to erase from."""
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

    def read(
        self, segment: Segment, start: int = 0, end: int | None = None, blanks: bool = False
    ) -> Iterator[tuple[int, Record]]:
        """Yield each position and its record, from `start` up to `end` or `segment.length`.

        Erased positions are left out, or with `blanks` are given as `BLANK`.
        """
        if segment.path not in self._headers:
            self.segments()
        erased = self._erased.get(segment.path.stem, ())
        end = segment.length if end is None else end
        with suppress(FileNotFoundError):
            for block, data in self._decrypt(segment, start):
                records = _RECORDS.decode(data)
                first = block.end - len(records)
                if first > start:
                    self._note_damage(segment.path)
                skipped, start = max(start - first, 0), block.end
                wanted = records[skipped : max(end - first, 0)]
                for position, record in enumerate(wanted, first + skipped):
                    if record.id and position not in erased:
                        yield position, record
                    elif blanks:
                        yield position, BLANK
                if block.end >= end:
                    return

    def get(self, segment_name: str, position: int) -> Record:
        """Fetch one record. Raises KeyError if it has been erased, has expired or is damaged."""
        name, first, run = self._recent
        if name != segment_name or not first <= position < first + len(run):
            first, run = self._fetch(segment_name, position)
            self._recent = (segment_name, first, run)
        record: Record = _RECORD.decode(run[position - first])
        if not record.id or position in self._erased.get(segment_name.partition("~")[0], ()):
            raise KeyError((segment_name, position))
        return record

    def derived_key(self, segment: Segment, purpose: str) -> SymmetricKey:
        """Derive a key to encrypt data made from a segment that `segments` has returned.

        The key depends on random bytes that only the segment holds. So once the segment is gone,
        not even the private key decrypts that data.
        """
        secret = self._headers[segment.path].sealed_key
        return SymmetricKey(self._key.derive(f"{purpose} {secret.hex()}"))

    def erase(self, ids: Collection[str]) -> int:
        """Erase the exchanges and feedback with these ids, in every copy, and return how many.

        It also redoes earlier erasures that were interrupted, or undone by copying in an old
        segment. What cannot be erased is added to `problems`.
        """
        ids = frozenset(ids)
        found: dict[str, set[int]] = {}
        for segment in self.segments() if ids else ():
            if positions := {at for at, record in self.read(segment) if record.id in ids}:
                found[segment.path.stem] = positions
        for root in self._roots:
            for path in unpublished_paths(root):
                with self._erasing_from(path):
                    remove_unpublished(path)
        for root in self._roots if found else ():
            # Other projects may read a store too, so each gets its own list of erased positions.
            held = {path.stem for path in files.segment_paths(root)}
            if names := found.keys() if root == self._roots[0] else held & found.keys():
                with self._erasing_from(root):
                    note_erased(root, {name: found[name] for name in names})
        for path in self._paths():
            if path.stem in self._erased:
                with self._erasing_from(path), files.locked(path):
                    self._blank_out(path)
        self._segments, self._recent = {}, ("", 0, [])
        return sum(map(len, found.values()))

    def patch(self) -> bytes:
        """Encode all erasures as a patch, for the host that the segments were copied from."""
        blocks = {
            segment.path.stem: [block for block, _ in self._blanked(segment, locked=False)]
            for segment in self.segments()
            if segment.path.stem in self._erased
        }
        return encode_patch(self._erased, blocks)

    @contextmanager
    def _erasing_from(self, path: Path) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            pass  # It has expired meanwhile.
        except OSError as error:
            self._problems[path] = cannot_erase(path, error)

    def _blank_out(self, path: Path) -> None:
        """Rewrite a segment if it still holds an erased record. The caller holds its lock."""
        if (segment := self._describe(path)) is None:
            return
        new = {block.end: block for block, is_new in self._blanked(segment, locked=True) if is_new}
        if new:
            header = Block(0, segment.written_at, msgspec.msgpack.encode(self._headers[path]))
            old = self._decrypt(segment, 0, locked=True)
            rest = (new.get(block.end, block) for block, _ in old)
            replace_segment(path, chain([header], rest))

    def _blanked(self, segment: Segment, locked: bool) -> Iterator[tuple[Block, bool]]:
        """Yield each block with erased records, now blanked, and whether it had to be changed."""
        erased, done = self._erased[segment.path.stem], 0
        for position in sorted(erased):
            if position < done:
                continue
            for block, data in islice(self._decrypt(segment, position, 1, locked), 1):
                done = block.end
                old = _RECORDS.decode(data)
                first = block.end - len(old)
                new = [BLANK if at in erased else one for at, one in enumerate(old, first)]
                if new == old:
                    yield block, False
                else:
                    yield self._cipher(segment.path).repack(block, new), True

    def _paths(self) -> list[Path]:
        self._problems |= files.unreachable(self._roots)
        self._erased = erased_positions(self._roots)
        paths = (path for root in self._roots for path in files.segment_paths(root))
        return sorted(paths, key=lambda path: path.name)

    def _segment(self, path: Path, last: Block) -> Segment:
        erased = self._erased.get(path.stem)
        name = f"{path.stem}~{len(erased)}" if erased else path.stem
        return Segment(name, last.end, path, last.written_at)

    def _describe(self, path: Path) -> Segment | None:
        try:
            header, last = files.header_and_last(path)
        except Damaged:
            return self._describe_damaged(path)
        if header.public_key != self._public.raw:
            self._problems[path] = (
                f"{path} was skipped: it is sealed to another key, {PublicKey(header.public_key)}. "
                "Set RELEVO_KEY to that key's private half to read it."
            )
            return None
        self._headers[path] = header
        return self._segment(path, last)

    def _describe_damaged(self, path: Path) -> Segment | None:
        self._note_damage(path)
        segment = None
        for block in files.salvage(path):
            with suppress(Damaged, DecryptionError):
                if block.end:
                    self._unpack(path, block)
                    segment = self._segment(path, block)
                elif path not in self._ciphers:
                    self._headers[path] = files.header_in(block, path)
                    self._cipher(path)
        return segment

    def _fetch(self, name: str, position: int) -> tuple[int, list[msgspec.Raw]]:
        if name not in self._segments or position >= self._segments[name].length:
            self.segments()
        with suppress(FileNotFoundError):
            for block, data in self._decrypt(self._segments[name], position, enough=1):
                run = _UNDECODED.decode(data)
                if block.end - len(run) <= position:
                    return block.end - len(run), run
                break
        raise KeyError((name, position))

    def _decrypt(
        self, segment: Segment, position: int, enough: int = 2**21, locked: bool = False
    ) -> Iterator[tuple[Block, bytes]]:
        """Yield each undamaged block from `position` on, with its decrypted content.

        `locked` says that the caller already holds the segment's lock.
        """
        path = segment.path
        try:
            while position < segment.length:
                with nullcontext() if locked else files.locked(path):
                    blocks = files.blocks_after(path, position, enough)
                if not blocks:
                    raise Damaged
                for block in blocks:
                    if block.end <= segment.length:
                        yield block, self._unpack(path, block)
                    position = block.end
        except (Damaged, DecryptionError):
            self._note_damage(path)
            for block in files.salvage(path):
                if position < block.end <= segment.length:
                    with suppress(DecryptionError):
                        yield block, self._unpack(path, block)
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
                raise DecryptionError
            self._ciphers[path] = Cipher(self._key.open(self._headers[path].sealed_key))
        return self._ciphers[path]

    def _note_damage(self, path: Path) -> None:
        self._problems[path] = (
            f"{path} is damaged, and only its sound parts were read. "
            "Restore it from a copy, or delete it."
        )
