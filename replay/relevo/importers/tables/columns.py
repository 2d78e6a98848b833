"""Identifies a table's columns, and converts its rows to the input for writing cases."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct

from relevo.importers.calls import Json, LeftOut, embedded
from relevo.importers.calls.messages import read_messages, role_of
from relevo.importers.entries import Entry
from relevo.importers.tables.grids import cell_text
from relevo.wording import counted
from relevo_proxy.dialects import Untranslatable, encode_request
from relevo_proxy.dialects.neutral import Request
from relevo_proxy.errors import UserError

if TYPE_CHECKING:
    from relevo.harvest import Row

COLUMNS = {
    "input": ("input", "entrada", "question", "pregunta"),
    "expected": ("expected", "expectedoutput", "expectedanswer", "esperado", "respuestaesperada"),
    "category": ("category", "categoria"),
    "conversation": ("conversation", "conversationid", "conversacion"),
    "rephrases": ("rephrases",),
}
# These headers are read as `expected` only if the table has no other column for it, because an
# `answer` column may hold a model's answer instead of the right one.
_ALSO_EXPECTED = ("target", "answer")
PROMPTFOO_CONFIG_KEYS = frozenset({"tests", "prompts", "scenarios", "redteam"})
MOST_ROWS = 100_000
_LONGEST_HEADER = 100
_PLACES_SHOWN = 10
_PROMPTFOO_EXPECTED = re.compile(r"\s*__expected\d*\s*", re.IGNORECASE)
_ASSERTION = re.compile(r"(not-)?(i?contains(-all|-any)?|equals|regex|starts-with|llm-rubric):")


class BadRow(Exception):
    """A row cannot become a case. The message quotes none of it."""


class Table(Struct):
    """What was read from the tables of one import."""

    rows: "list[Row]" = []
    faults: list[str] = []
    ignored: set[str] = set()
    """The headers of columns that were not read."""
    unconverted: dict[tuple[str, str], list[str]] = {}
    """The rows of promptfoo's assertions that could not be converted, by file and reason."""
    spellings: dict[str, str] = {}

    def add(self, **fields: Any) -> None:
        from relevo.harvest import Row

        self.rows.append(Row(**fields))

    def require_room(self, path: Path) -> None:
        if len(self.rows) + len(self.faults) > MOST_ROWS:
            raise UserError(f"{path} has over {MOST_ROWS:,} rows. Import a sample of it.")

    def name(self, typed: str | None) -> str | None:
        """Return a name as it was first spelled, so that `Billing` and `billing.` are one name."""
        from relevo_graders import label_of

        return typed and self.spellings.setdefault(label_of(typed), typed)

    def remarks(self) -> Iterable[str]:
        if self.ignored:
            headers = ", ".join(map(repr, sorted(self.ignored)[:_PLACES_SHOWN]))
            yield f"Columns not read: {headers}. --column names them."
        for (path, what), places in self.unconverted.items():
            count = counted(len(places), "assertion")
            yield f"{path}: {count} not converted, {what}: {', '.join(dict.fromkeys(places))}."


class Columns:
    """Maps headers to the columns in `COLUMNS`, including the headers that `--column` names."""

    def __init__(self, renamed: Mapping[str, str]) -> None:
        usual = {name: ours for ours in COLUMNS.keys() - renamed.keys() for name in COLUMNS[ours]}
        self._by_header = usual | {_plain(header): ours for ours, header in renamed.items()}
        self.renamed = renamed

    def of(self, header: str) -> str | None:
        if len(header) > _LONGEST_HEADER or is_promptfoo_expected(header):
            return None
        return self._by_header.get(_plain(header))

    def in_header(self, row: Sequence[str]) -> list[str]:
        """List the known headers of a row, if it is the header of a table of cases."""
        known = [cell for cell in row if self.of(cell) or is_promptfoo_expected(cell)]
        is_header = any(self.of(cell) == "input" or is_promptfoo_expected(cell) for cell in known)
        return [_plain(cell) if self.of(cell) else cell for cell in known] if is_header else []

    def assign(self, headers: Iterable[str]) -> dict[str, str | None]:
        """Map each of a row's headers to its name in `COLUMNS`, or to None."""
        columns = {header: self.of(header) for header in headers}
        if "expected" not in columns.values() and "expected" not in self.renamed:
            spare = {_plain(header): header for header, ours in columns.items() if not ours}
            if name := next((name for name in _ALSO_EXPECTED if name in spare), None):
                columns[spare[name]] = "expected"
        return columns


def is_promptfoo_expected(header: str) -> bool:
    return _PROMPTFOO_EXPECTED.fullmatch(header) is not None


def is_promptfoo_entry(value: Json) -> bool:
    """Tell whether an entry is a configuration, a test, or a row of a promptfoo CSV."""
    has_keys = not value.keys().isdisjoint((*PROMPTFOO_CONFIG_KEYS, "vars", "assert"))
    return (has_keys and "input" not in value) or any(map(is_promptfoo_expected, value))


def _plain(header: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", header).casefold()))


def read_table(table: Table, path: Path, entries: Iterable[Entry], columns: Columns) -> None:
    """Add a file's rows to the table."""
    for entry in entries:
        try:
            if entry.fault:
                raise BadRow(entry.fault)
            _add_row(table, entry, columns)
        except BadRow as fault:
            table.faults.append(f"{path}: {entry.where} {fault}.")
        table.require_room(path)


def _add_row(table: Table, entry: Entry, columns: Columns) -> None:
    cells: dict[str, Any] = {}
    for header, column in columns.assign(entry.value).items():
        value = entry.value[header]
        if column is None:
            table.ignored.add(header)
            continue
        found = read_input(value) if column == "input" else cell_text(_only_item(value))
        if found and cells.setdefault(column, found) != found:
            raise BadRow(f"has two columns for `{column}`; choose with --column {column}=HEADER")
    if not cells:
        return
    if "input" not in cells:
        raise BadRow("has no `input`; fill it in or remove the row")
    if _ASSERTION.match(cells.get("expected", "")):
        raise BadRow("has a promptfoo assertion as `expected`; name that column `__expected`")
    for column in cells.keys() & {"category", "conversation", "rephrases"}:
        cells[column] = table.name(cells[column])
    table.add(**cells, number=entry.number)


def _only_item(value: Any) -> Any:
    """Unwrap a list of one text, as Inspect AI's targets may be."""
    return (
        value[0]
        if isinstance(value, list) and len(value) == 1 and isinstance(value[0], str)
        else value
    )


def read_input(value: Any) -> str | list[Json]:
    """Read an `input` cell as text, or convert its list of messages to OpenAI Chat's form."""
    listed = embedded(value)
    if isinstance(listed, dict) and "messages" in listed and not isinstance(value, str):
        listed = listed["messages"]
    if not isinstance(listed, list) or not any(map(role_of, listed)):
        if isinstance(value, list | dict):
            raise BadRow("has an `input` that is neither text nor a list of messages")
        return cell_text(value)
    try:
        request = Request(model="", messages=tuple(read_messages(listed)[0]))
        messages = encode_request("openai-chat", request).body["messages"]
        return msgspec.convert(messages, list[Json])
    except (LeftOut, Untranslatable, TypeError, AttributeError):
        raise BadRow(
            "has messages that cannot be read; each needs a `role` and `content`, and each tool "
            "call its result"
        ) from None
