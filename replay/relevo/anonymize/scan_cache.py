"""What the models said of each passage, kept so that none is read twice.

An entry holds offsets and labels under a keyed hash of the passage, and no text.
"""

import hmac
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import lmdb
import msgspec

from relevo.anonymize.models.loading import MODELS
from relevo.anonymize.models.opinions import Tag
from relevo_proxy.errors import UserError

# The version and the models are part of each hash, so other entries are never read.
_FORMAT = 1


class Scans:
    def __init__(self, folder: Path, key: bytes) -> None:
        self._folder = folder
        self._key = hmac.digest(
            key, repr((_FORMAT, [m.revision for m in MODELS])).encode(), "sha256"
        )

    def recall(self, passages: Iterable[str]) -> dict[str, list[Tag]]:
        decode = msgspec.msgpack.Decoder(list[Tag]).decode
        with self._opened() as database, database.begin() as reading:
            entries = ((passage, reading.get(self._name(passage))) for passage in passages)
            return {passage: decode(entry) for passage, entry in entries if entry is not None}

    def remember(self, tags: Mapping[str, list[Tag]]) -> None:
        with self._opened() as database, database.begin(write=True) as writing:
            for passage, found in tags.items():
                writing.put(self._name(passage), msgspec.msgpack.encode(found))

    def _name(self, passage: str) -> bytes:
        return hmac.digest(self._key, passage.encode(), "sha256")[:20]

    @contextmanager
    def _opened(self) -> Iterator[lmdb.Environment]:
        try:
            with lmdb.open(
                str(self._folder), map_size=1 << 36, mode=0o600, lib_version=0
            ) as database:
                yield database
        except (lmdb.Error, msgspec.DecodeError) as error:
            raise UserError(
                f"The cache in {self._folder} cannot be used ({error}). Check that the disk has "
                "room, or delete that folder: it is rebuilt."
            ) from None
