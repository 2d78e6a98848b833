"""harvested.json: what a suite remembers between harvests. It holds ids and numbers only."""

from pathlib import Path

import msgspec
from msgspec import Struct

from relevo.cases.document import require_known_format
from relevo.cases.formats import FORMAT
from relevo.cases.model import Production
from relevo.cases.weights import Sample
from relevo.formats import write_atomic
from relevo_proxy.errors import UserError

LEDGER_FILE = "harvested.json"


class Ledger(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: int = FORMAT
    production: Production | None = None
    sample: Sample | None = None
    heard: dict[str, str] = {}
    """The signals and feedback already written into each case, which a person may have undone."""
    taken: tuple[str, ...] = ()
    """Every exchange or row that became a case, so that a deleted case stays deleted."""


class _Version(Struct):
    format: int = FORMAT


def read_ledger(folder: Path) -> Ledger:
    path = folder / LEDGER_FILE
    if not path.is_file():
        return Ledger()
    try:
        text = path.read_text("utf-8-sig")
        require_known_format(msgspec.json.decode(text, type=_Version).format, path)
        return msgspec.json.decode(text, type=Ledger)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UserError(
            f"{path} is damaged ({error}). Restore it from git; after a merge conflict, keep "
            "either side and harvest again."
        ) from None


def write_ledger(folder: Path, ledger: Ledger) -> None:
    text = msgspec.json.format(msgspec.json.encode(ledger), indent=1)
    write_atomic(folder / LEDGER_FILE, text + b"\n")
