"""A run's paid calls, written as each one ends, so that none is lost or paid for twice."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout
from msgspec import Struct

from relevo.kv import KeyValueStore
from relevo.runs.model import Trial
from relevo_proxy.errors import UserError

PLAN_FILE = "plan.json"
_CALLS = "calls"
_SPENDING = b"spending"

Slot = tuple[str, int, int]
"""A case's id, a side and a repeat."""


class Entry(Struct, frozen=True, omit_defaults=True):
    trial: Trial
    """Without grades."""
    asked: str
    """A hash of the model and request, which tells whether the answer still belongs to the case."""
    rejected: tuple[str, ...] = ()
    """The parameters that the provider refused, and that the call went without."""
    cut_at: int | None = None
    """The output limit, set for the budget's sake, that cut the answer short."""
    exchange: str | None = None

    @property
    def slot(self) -> Slot:
        return (self.trial.case, self.trial.side, self.trial.repeat)


class Spending(Struct, frozen=True):
    """All that a run has been, or may have been, charged."""

    usd: float = 0.0
    assumed_usd: float = 0.0
    """The part of it that is a worst case: for calls that gave no usage, or are still in flight."""
    calls: int = 0
    judge_usd: float | None = 0.0


class Journal:
    """An entry is written by the next `flush`, in one commit with what it cost."""

    def __init__(self, folder: Path) -> None:
        self._shelf = KeyValueStore(folder / _CALLS)
        self._next = len(self._shelf)
        self._pending: dict[bytes, bytes] = {}

    def history(self) -> Iterator[Entry]:
        decode = msgspec.msgpack.Decoder(Entry).decode
        return (decode(self._shelf[key]) for key in self._shelf if key != _SPENDING)

    def entries(self) -> dict[Slot, Entry]:
        """The latest entry of each slot."""
        return {entry.slot: entry for entry in self.history()}

    def spending(self) -> Spending:
        stored = self._shelf.get(_SPENDING)
        return msgspec.msgpack.decode(stored, type=Spending) if stored else Spending()

    def add(self, entry: Entry) -> None:
        self._pending[self._next.to_bytes(8)] = msgspec.msgpack.encode(entry)
        self._next += 1

    def flush(self, spending: Spending) -> None:
        self._pending[_SPENDING] = msgspec.msgpack.encode(spending)
        self._shelf.put_all(self._pending)
        self._pending.clear()

    def sync(self) -> None:
        self._shelf.sync()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Two processes at work on one run would each pay for its remaining calls."""
    lock = FileLock(folder / "lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(
            f"Run {folder.name} is going on in another process. Wait for it to end, or stop it."
        ) from None
    try:
        yield
    finally:
        lock.release()


def erase_from_journal(folder: Path, cases: Collection[str], exchanges: Collection[str]) -> None:
    """LMDB's delete leaves the bytes in the file, so what stays is copied to a new one."""
    with locked(folder):
        old = Journal(folder)
        entries = list(old.history())
        kept = [e for e in entries if e.trial.case not in cases and e.exchange not in exchanges]
        if len(kept) == len(entries):
            return
        scratch = folder / "rewrite"
        shutil.rmtree(scratch, ignore_errors=True)
        new = Journal(scratch)
        for entry in kept:
            new.add(entry)
        new.flush(old.spending())
        new.sync()
        del old, new
        (scratch / _CALLS / "data.mdb").replace(folder / _CALLS / "data.mdb")
        shutil.rmtree(scratch)
