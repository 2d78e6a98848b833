"""What a segment holds.

The header carries the segment's own random key, sealed to the user's public key. Each later
block is a run of records: msgpack, zstd, then AES-GCM under the segment's key. So public-key work
is done once a segment, a run compresses as a whole, and fetching one record opens one small block.
"""

import os
import struct
from collections.abc import Iterable, Iterator
from typing import Self

import msgspec
import zstandard
from msgspec import Struct

from relevo_proxy.keys import SealError
from relevo_proxy.records import Record

FORMAT = 1
BLOCK_BYTES = 256 * 1024

# Each block says where it belongs, so it can be found in a file whose B-tree is damaged.
MARK = b"\x89relevo\n"
_FRAME = struct.Struct(">8sQQQ")
_NONCE_BYTES = 12


class Block(Struct, frozen=True):
    end: int
    """The position after its last record. The header's is 0."""
    written_at: int
    body: bytes

    def framed(self) -> bytes:
        return _FRAME.pack(MARK, self.end, self.written_at, len(self.body)) + self.body

    @classmethod
    def unframe(cls, data: bytes | memoryview) -> Self | None:
        """The block with which `data` starts, if a whole one is there."""
        if len(data) < _FRAME.size:
            return None
        mark, end, written_at, size = _FRAME.unpack_from(data)
        if mark != MARK or len(data) < _FRAME.size + size:
            return None
        return cls(end, written_at, bytes(data[_FRAME.size : _FRAME.size + size]))


class Header(Struct, frozen=True):
    format: int
    public_key: bytes = b""
    sealed_key: bytes = b""


class Cipher:
    """Makes and opens the blocks of one segment."""

    def __init__(self, key: bytes) -> None:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        self._aead = AESGCM(key)

    def pack(
        self, records: Iterable[Record], start: int, now: int, zstd: zstandard.ZstdCompressor
    ) -> Iterator[Block]:
        encode = msgspec.msgpack.Encoder().encode
        run: list[msgspec.Raw] = []
        size = 0
        for end, record in enumerate(records, start + 1):
            encoded = encode(record)
            run.append(msgspec.Raw(encoded))
            size += len(encoded)
            if size >= BLOCK_BYTES:
                yield self._seal(zstd.compress(encode(run)), end, now)
                run, size = [], 0
        if run:
            yield self._seal(zstd.compress(encode(run)), end, now)

    def _seal(self, data: bytes, end: int, now: int) -> Block:
        nonce = os.urandom(_NONCE_BYTES)
        return Block(end, now, nonce + self._aead.encrypt(nonce, data, end.to_bytes(8)))

    def unpack(self, block: Block, zstd: zstandard.ZstdDecompressor) -> bytes:
        """The block's records, as a msgpack list."""
        from cryptography.exceptions import InvalidTag

        body = memoryview(block.body)
        nonce, sealed = body[:_NONCE_BYTES], body[_NONCE_BYTES:]
        try:
            return zstd.decompress(self._aead.decrypt(nonce, sealed, block.end.to_bytes(8)))
        except (InvalidTag, ValueError, zstandard.ZstdError):
            raise SealError from None
