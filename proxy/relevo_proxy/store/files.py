"""A segment's file: an LMDB environment that maps each block's end position to the block.

Whoever touches a segment holds `flock` on it, and opens it for that one short visit. LMDB's own
lock file is not used: it identifies readers by process id, which containers share, and it cannot
be made on a read-only mount.

Commits are not synced, so a busy disk cannot delay them. After a power cut the B-tree may then
point at unwritten pages, and `salvage` finds the blocks without it.
"""

import fcntl
import mmap
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import lmdb
import msgspec

from relevo_proxy.store.blocks import FORMAT, MARK, Block, Header
from relevo_proxy.store.tree import Damaged, Tree

SUFFIX = ".mdb"


def segment_paths(root: Path) -> list[Path]:
    """List the segments, oldest first. Subfolders count, so copying a store in merges it."""
    return sorted(root.rglob(f"*T??????.*{SUFFIX}"), key=lambda path: path.name)


@contextmanager
def locked(path: Path, patience_s: float = 120) -> Iterator[None]:
    """Lock a segment. Raises FileNotFoundError if it is erased or expires, even during the wait."""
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
    file = lmdb.open(str(path), room, subdir=False, lock=False, sync=False, lib_version=0)
    with file, file.begin(write=True) as transaction:
        for block in blocks:
            transaction.put(block.end.to_bytes(8), block.framed(), append=True)


def outline(path: Path) -> tuple[Header, Block]:
    """Read the header and the last block through the tree. Raises `Damaged`."""
    with path.open("rb", buffering=0) as file:
        tree = Tree(file.fileno())
        tree.check_newest()
        first, last = (_block(next(tree.items(start), (b"", b""))) for start in (b"", None))
    return header_in(first, path), last


def blocks_after(path: Path, position: int, enough: int) -> list[Block]:
    """Read blocks from the one that holds `position`, until there are `enough` bytes or no more."""
    blocks: list[Block] = []
    with path.open("rb", buffering=0) as file:
        for block in map(_block, Tree(file.fileno()).items((position + 1).to_bytes(8))):
            if block.end <= position:
                raise Damaged
            blocks.append(block)
            position = block.end
            enough -= len(block.body)
            if enough <= 0:
                break
    return blocks


def salvage(path: Path) -> Iterator[Block]:
    """Yield whatever looks like a block, in order. Some may be repeats, or fail to decrypt."""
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
    FORMAT.require_known(header.format, path)
    return header


def _block(item: tuple[bytes, bytes]) -> Block:
    key, value = item
    block = Block.unframe(value)
    if block is None or block.end.to_bytes(8) != key:
        raise Damaged
    return block
