"""A run's paid calls, written as each one ends, so that none is lost or paid for twice."""

import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from relevo.answers import without_reasoning
from relevo.kv import KeyValueStore
from relevo.runs.model import Trial
from relevo_proxy.dialects.neutral import Usage
from relevo_proxy.errors import UserError
from relevo_proxy.providers import DialectName

PLAN_FILE = "plan.json"
CALLS = "calls"
_SPENDING = b"spending"

TrialKey = tuple[str, int, int]
"""What identifies a trial in a run: its case's id, its side and its repeat."""


class SavedStep(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One model call of a turn, with what a resume needs to go on from it."""

    number: int
    """The step's position in the turn, counted from 0."""
    dialect: DialectName
    priced_as: str
    usage: Usage | None = None
    items: tuple[dict[str, Any], ...] = ()
    """The reply as the next request must repeat it. Empty if the turn ends at this step."""
    call_ids: tuple[str, ...] = ()
    settings: str = ""
    """A hash of the suite's settings that decided the turn's tool results."""


class Entry(Struct, frozen=True, omit_defaults=True):
    trial: Trial
    """The trial, without its grades."""
    asked: str
    """A hash of the model and request, which tells whether the answer still belongs to the case."""
    rejected: tuple[str, ...] = ()
    """The parameters that the provider refused, and that the call went without."""
    cut_at: int | None = None
    """The output limit that cut the answer short, if Relevo set it to stay within the budget."""
    exchange: str | None = None
    step: SavedStep | None = None
    """Set if `trial` holds only one step of a turn that was still going on."""

    @property
    def key(self) -> TrialKey:
        return (self.trial.case, self.trial.side, self.trial.repeat)


class Spending(Struct, frozen=True):
    """All that a run has been, or may have been, charged."""

    usd: float = 0.0
    assumed_usd: float = 0.0
    """The part of the spending that is assumed at the worst case, for calls that reported no usage
    or are still in flight."""
    calls: int = 0
    judge_usd: float | None = 0.0


class Journal:
    """The log of a run's paid calls. `flush` writes new entries and their cost in one commit."""

    def __init__(self, folder: Path) -> None:
        self._store = KeyValueStore(folder / CALLS)
        # Entries are numbered. Erasing leaves gaps, so continue from the highest number.
        numbers = (int.from_bytes(key) for key in self._store if key != _SPENDING)
        self._next = max(numbers, default=0) + 1
        self._pending: dict[bytes, bytes] = {}

    def history(self) -> Iterator[Entry]:
        decode = msgspec.msgpack.Decoder(Entry).decode
        return (decode(self._store[key]) for key in self._store if key != _SPENDING)

    def read(self) -> tuple[dict[TrialKey, Entry], dict[TrialKey, list[Entry]]]:
        """Return each key's latest trial, and the steps so far of each unfinished turn.

        The first release left a model's reasoning in its answer, so that is removed here.
        """
        trials: dict[TrialKey, Entry] = {}
        steps: dict[TrialKey, list[Entry]] = {}
        for entry in self.history():
            if entry.step:
                steps.setdefault(entry.key, [])[entry.step.number :] = [entry]
                continue
            trials[entry.key] = entry
            if answer := entry.trial.answer:
                trial = replace(entry.trial, answer=without_reasoning(answer))
                trials[entry.key] = replace(entry, trial=trial)
            if entry.trial.status == "answered":
                steps.pop(entry.key, None)
        return trials, steps

    def entries(self) -> dict[TrialKey, Entry]:
        """Return each key's latest trial."""
        return self.read()[0]

    def without(self, erased: Callable[[Entry], bool]) -> dict[bytes, bytes]:
        """Return what the store would hold if these entries were erased."""
        decode = msgspec.msgpack.Decoder(Entry).decode
        return {k: v for k, v in self._store.items() if k == _SPENDING or not erased(decode(v))}

    def spending(self) -> Spending:
        stored = self._store.get(_SPENDING)
        return msgspec.msgpack.decode(stored, type=Spending) if stored else Spending()

    def add(self, entry: Entry) -> None:
        self._pending[self._next.to_bytes(8)] = msgspec.msgpack.encode(entry)
        self._next += 1

    def flush(self, spending: Spending) -> None:
        self._pending[_SPENDING] = msgspec.msgpack.encode(spending)
        self._store.put_all(self._pending)
        self._pending.clear()

    def sync(self) -> None:
        self._store.sync()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Lock a run's folder, since two processes would each pay for its remaining calls."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(
                f"Run {folder.name} is going on in another process. Wait for it to end, or stop it."
            ) from None
        try:
            yield
        finally:
            # Closing the file would not unlock it if a forked process still had it open.
            fcntl.flock(file, fcntl.LOCK_UN)
