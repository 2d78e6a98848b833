"""A segment's file: an LMDB environment that maps each block's end position to the block.

Whoever touches a segment holds `flock` on it, and opens it for that one short visit. LMDB's own
lock file is not used: it identifies readers by process id, which containers share, and it cannot
be made on a read-only mount.

Commits are not synced, so a busy disk cannot delay them past a `kill -9`. What that risks in a
power cut, a B-tree that points at unwritten pages, is met by finding the blocks without the tree.
"""

import fcntl
import mmap
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import lmdb
import msgspec

from relevo_proxy.errors import UserError
from relevo_proxy.store.blocks import FORMAT, MARK, Block, Header

SUFFIX = ".mdb"


class Damaged(Exception):
    """The file is not as its writer left it."""


def segment_paths(root: Path) -> list[Path]:
    """Oldest first. Folders inside the store count, so copying one in merges it."""
    return sorted(root.rglob(f"*{SUFFIX}"), key=lambda path: path.name)


@contextmanager
def locked(path: Path, patience_s: float = 120) -> Iterator[None]:
    """Raises FileNotFoundError if the segment was erased or expired, even during the wait."""
    deadline = time.monotonic() + patience_s
    with path.open("rb", buffering=0) as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError as busy:
                if time.monotonic() > deadline:
                    raise TimeoutError(busy.errno, "another process holds it", str(path)) from None
                time.sleep(0.002)
        path.stat()
        yield


def put(path: Path, blocks: Sequence[Block]) -> None:
    """Commit blocks to the end of a segment, whose lock the caller holds."""
    # A block just over half a page takes a whole one, and the tree needs a few more.
    room = path.stat().st_size + sum(len(block.body) + 2**17 for block in blocks) + 2**22
    with lmdb.open(
        str(path), room, subdir=False, lock=False, sync=False, mode=0o600, lib_version=0
    ) as environment:
        with environment.begin(write=True) as transaction:
            for block in blocks:
                transaction.put(block.end.to_bytes(8), block.framed(), append=True)
        # LMDB may leave its last free pages unwritten, which readers would take for truncation.
        if (size := _size_in_use(environment)) > path.stat().st_size:
            os.truncate(path, size)


def outline(path: Path) -> tuple[Header, Block]:
    """The header and the last block, by way of the tree."""
    with _cursor(path) as cursor:
        first = _block_at(cursor, cursor.first())
        return header_in(first, path), _block_at(cursor, cursor.last())


def blocks_after(path: Path, position: int, enough: int) -> list[Block]:
    """Blocks from the one that holds `position`, until there are `enough` bytes or no more."""
    blocks: list[Block] = []
    with _cursor(path) as cursor:
        more = cursor.set_range((position + 1).to_bytes(8))
        while more and enough > 0:
            blocks.append(_block_at(cursor, more))
            if blocks[-1].end <= position:
                raise Damaged
            position = blocks[-1].end
            enough -= len(blocks[-1].body)
            more = cursor.next()
    return blocks


def salvage(path: Path) -> Iterator[Block]:
    """Whatever looks like a block, in order. Stale pages give repeats, and some may not open."""
    if not path.stat().st_size:
        return
    with (
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
        memoryview(content) as view,
    ):
        starts = [mark.start() for mark in re.finditer(re.escape(MARK), content)]
        for start in sorted(starts, key=lambda at: content[at : at + len(MARK) + 8]):
            if block := Block.unframe(view[start:]):
                yield block


def header_in(block: Block, path: Path) -> Header:
    try:
        header = msgspec.msgpack.decode(block.body, type=Header)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise Damaged from None
    if header.format > FORMAT:
        raise UserError(f"{path} is in store format {header.format}. Update Relevo to read it.")
    return header


@contextmanager
def _cursor(path: Path) -> Iterator[lmdb.Cursor]:
    try:
        with lmdb.open(str(path), subdir=False, readonly=True, lock=False) as environment:
            # Touching a mapped page beyond the end of the file would kill the process.
            if _size_in_use(environment) > path.stat().st_size:
                raise Damaged
            with environment.begin(buffers=True) as transaction:
                yield transaction.cursor()
    except lmdb.Error:
        raise Damaged from None


def _block_at(cursor: lmdb.Cursor, found: bool) -> Block:
    block = Block.unframe(cursor.value()) if found else None
    if block is None or block.end.to_bytes(8) != cursor.key():
        raise Damaged
    return block


def _size_in_use(environment: lmdb.Environment) -> int:
    return (environment.info()["last_pgno"] + 1) * environment.stat()["psize"]
