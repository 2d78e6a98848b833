"""Stores the index as one encrypted file per chunk, and keeps it up to date with the store.

A chunk depends only on its own records, so segments may be added, extended and removed in any
order. The index is a cache: a file that is damaged, or from another key or version, is rebuilt.

A chunk's encryption key depends on random bytes that only its segment holds. So once a segment is
deleted, not even the private key can decrypt the chunks that were made from it.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.metadata import version
from pathlib import Path

import msgspec
from filelock import FileLock

from relevo.formats import write_atomic
from relevo.pricing import Prices
from relevo.project import Project
from relevo.traffic import signals
from relevo.traffic.chunks import Chunk, extended, priced
from relevo.traffic.rows import ROW, digest
from relevo_proxy.keys import DecryptionError, Key, SymmetricKey
from relevo_proxy.store import Segment, Store

FORMAT = 4
CHUNK_RECORDS = 2**14
_RECORDS_FOR_A_POOL = 20_000
RECORDS_WORTH_A_BAR = 5000

Progress = Callable[[int, int], None]


class Index:
    def __init__(self, project: Project, key: Key) -> None:
        self._project = project
        self._key = key
        self._folder = project.state_folder("index")
        self._lock = FileLock(self._folder.with_suffix(".lock"))
        self._layout = repr((FORMAT, version("relevo"), ROW, signals.NAMES)).encode()
        prices = (project.config.prices, project.providers, version("genai-prices"))
        self._prices = digest(msgspec.json.encode(prices).decode())

    def update(self, store: Store, progress: Progress) -> list[Chunk]:
        """Bring every chunk up to date, and return them by segment and position."""
        with self._lock:
            chunks: dict[Path, Chunk] = {}
            stale: list[tuple[Segment, Chunk]] = []
            ciphers: dict[str, SymmetricKey] = {}
            for segment in store.segments():
                cipher = ciphers[segment.name] = store.derived_key(segment, "traffic index")
                for start in range(0, segment.length, CHUNK_RECORDS):
                    blank = Chunk(segment=segment.name, start=start, end=start)
                    chunk = self._load(blank, _end(segment, blank), cipher)
                    chunks[self._path(blank)] = chunk
                    if chunk.end < _end(segment, chunk) or chunk.prices != self._prices:
                        stale.append((segment, chunk))
            self._remove_all_but(list(chunks))
            done, total = 0, sum(_end(segment, chunk) - chunk.end for segment, chunk in stale)
            for (_, old), new in zip(stale, self._refreshed(store, stale, total), strict=True):
                chunks[self._path(new)] = new
                self._save(new, ciphers[new.segment])
                done += new.end - old.end
                if total >= RECORDS_WORTH_A_BAR:
                    progress(done, total)
            return list(chunks.values())

    def prune(self, store: Store) -> None:
        """Remove what came from segments that have since been erased or have expired."""
        with self._lock:
            names = {segment.name for segment in store.segments()}
            paths = self._folder.glob("*.chunk")
            self._remove_all_but([p for p in paths if p.stem.rpartition(".")[0] in names])

    def _refreshed(
        self, store: Store, stale: Sequence[tuple[Segment, Chunk]], records: int
    ) -> Iterator[Chunk]:
        prices = Prices(self._project.config.prices, self._project.providers)
        if (cores := cores_for(records, len(stale))) <= 1:
            yield from (_refresh(store, prices, self._prices, *job) for job in stale)
            return
        work = partial(_refresh_in_worker, self._project, self._key, self._prices)
        packed = ((segment, msgspec.msgpack.encode(chunk)) for segment, chunk in stale)
        with ProcessPoolExecutor(cores) as pool:
            for (segment, old), result in zip(stale, pool.map(work, packed), strict=True):
                chunk = msgspec.msgpack.decode(result, type=Chunk)
                # A worker cannot report damaged records, so reread an incomplete chunk here.
                yield (
                    chunk
                    if chunk.is_complete
                    else _refresh(store, prices, self._prices, segment, old)
                )

    def _path(self, chunk: Chunk) -> Path:
        return self._folder / f"{chunk.segment}.{chunk.start}.chunk"

    def _load(self, blank: Chunk, end: int, cipher: SymmetricKey) -> Chunk:
        path = self._path(blank)
        try:
            data = cipher.decrypt(path.read_bytes(), self._context(path))
        except (FileNotFoundError, DecryptionError):
            return blank
        chunk = msgspec.msgpack.decode(data, type=Chunk)
        # Rebuild if records were unreadable (they may be repaired now) or the segment is shorter.
        return chunk if chunk.is_complete and chunk.end <= end else blank

    def _save(self, chunk: Chunk, cipher: SymmetricKey) -> None:
        path = self._path(chunk)
        data = msgspec.msgpack.encode(chunk)
        write_atomic(path, cipher.encrypt(data, self._context(path)))

    def _context(self, path: Path) -> bytes:
        return self._layout + path.name.encode()

    def _remove_all_but(self, kept: Sequence[Path]) -> None:
        for path in set(self._folder.iterdir()).difference(kept):
            if path.is_file():
                path.unlink()


def cores_for(records: int, jobs: int) -> int:
    """Choose how many processes to use. For a few records, starting them costs too much."""
    return 1 if records < _RECORDS_FOR_A_POOL else min(os.cpu_count() or 1, jobs, 8)


def _end(segment: Segment, chunk: Chunk) -> int:
    return min(segment.length, chunk.start + CHUNK_RECORDS)


def _refresh(store: Store, prices: Prices, version: int, segment: Segment, chunk: Chunk) -> Chunk:
    if chunk.end < (end := _end(segment, chunk)):
        chunk = extended(chunk, store.read(segment, chunk.end, end, blanks=True), end)
    return priced(chunk, prices, version)


def _refresh_in_worker(
    project: Project, key: Key, version: int, job: tuple[Segment, bytes]
) -> bytes:
    """Refresh a chunk in a worker. It is sent as msgpack, as its columns cannot be pickled."""
    prices = Prices(project.config.prices, project.providers)
    chunk = msgspec.msgpack.decode(job[1], type=Chunk)
    with Store(project.stores, key) as store:
        return msgspec.msgpack.encode(_refresh(store, prices, version, job[0], chunk))
