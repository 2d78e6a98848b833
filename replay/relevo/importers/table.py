"""A table of cases, as spreadsheets really save it."""

import csv
import io
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from relevo.harvest.written import Row
from relevo.importers.entries import Entry, kind_of
from relevo_graders.label import label_of
from relevo_proxy.errors import UserError

GRIDS = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm")
COLUMNS = {
    "input": ("input", "entrada", "question", "pregunta"),
    "expected": ("expected", "expectedoutput", "expectedanswer", "esperado", "respuestaesperada"),
    "category": ("category", "categoria"),
    "conversation": ("conversation", "conversationid", "conversacion"),
    "rephrases": ("rephrases",),
}
LARGEST_TABLE = 200 * 2**20
MOST_ROWS = 100_000
_HEADER_WITHIN = 50
# No text holds the last one, so under it each line is a single cell.
_SEPARATORS = ",;\t|\x1f"

Grid = Iterator[Sequence[str]]


class Table(Struct):
    rows: list[Row] = []
    faults: list[str] = []
    ignored: set[str] = set()
    """The headers of columns that were not read."""
    spellings: dict[str, str] = {}


def read_table(path: Path, entries: Iterable[Entry], renamed: Mapping[str, str]) -> Table:
    """`renamed` gives the file's own header for any of COLUMNS."""
    names = column_names(renamed)
    table = Table()
    for entry in entries:
        fault = entry.fault or _add(table, entry, names)
        if fault:
            table.faults.append(f"{path}: {entry.where} {fault}.")
        if len(table.rows) + len(table.faults) > MOST_ROWS:
            raise UserError(f"{path} has over {MOST_ROWS:,} rows. Import a sample of it.")
    return table


def column_names(renamed: Mapping[str, str]) -> dict[str, str]:
    """Our column for each header, as `plain` spells it."""
    usual = {name: column for column in COLUMNS.keys() - renamed.keys() for name in COLUMNS[column]}
    return usual | {plain(header): column for column, header in renamed.items()}


def plain(header: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", header).casefold()))


def _add(table: Table, entry: Entry, names: Mapping[str, str]) -> str | None:
    cells = entry.value
    if not isinstance(cells, dict):
        return "is not an object with an `input`"
    row: dict[str, str] = {}
    for header, value in cells.items():
        column = names.get(plain(header))
        if column is None:
            table.ignored.add(header)
        elif column == "input" and isinstance(value, list | dict):
            return "has an `input` that is not text"
        elif (text := _text(value)) and row.setdefault(column, text) != text:
            return f"has two columns for `{column}`; choose one with --column {column}=HEADER"
    if "input" not in row:
        return "has no `input`; fill it in or remove the row" if row else None
    # Typed by hand, `Billing` and `billing.` are one category.
    for column in row.keys() & {"category", "conversation", "rephrases"}:
        row[column] = table.spellings.setdefault(label_of(row[column]), row[column])
    table.rows.append(Row(**row, number=int(entry.where.rpartition(" ")[2])))
    return None


def _text(value: Any) -> str:
    match value:
        case None:
            return ""
        case float() if value.is_integer():
            return str(int(value))
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case dict() | list() | bool():
            return msgspec.json.encode(value).decode()
    return unicodedata.normalize("NFC", str(value).replace("\r\n", "\n")).strip()


def grid_entries(path: Path, renamed: Mapping[str, str], sheet: str | None) -> Iterator[Entry]:
    """Each row below the header, by header, under the number that a spreadsheet shows."""
    _check_size(path, path.stat().st_size)
    names = column_names(renamed)
    workbook = kind_of(path).startswith(".xls")
    grid = _sheet(path, names, sheet) if workbook else _separated(path, names)
    rows = enumerate(grid, 1)
    number = 0
    try:
        number, header = next((n, row) for n, row in rows if _known(row, names))
        given = [plain(cell) for cell in header if plain(cell) in names]
        if twice := next((name for name in given if given.count(name) > 1), None):
            raise UserError(f"{path}: row {number} has two `{names[twice]}` columns. Keep one.")
        for number, cells in rows:
            if any(cell.strip() for cell in cells[len(header) :]) and not workbook:
                fault = "has more cells than the header; put text with separators in quotes"
                yield Entry(f"row {number}", None, fault)
            # A repeated header, or the end of a Markdown fence around a pasted table.
            elif cells not in (header, ["```"]):
                named = {name.strip(): cell for name, cell in zip(header, cells, strict=False)}
                named.pop("", None)
                yield Entry(f"row {number}", named)
    except csv.Error:
        raise UserError(
            f"{path}: row {number + 1} has a quote that is not closed, or text after it. "
            'Inside quotes, write a quote as "".'
        ) from None


def _known(row: Sequence[str], names: Mapping[str, str]) -> int:
    """For a header, how many of our columns it has; else 0."""
    columns = {names.get(plain(cell)) for cell in row if len(cell) < 100} - {None}
    return len(columns) if "input" in columns else 0


def _no_header(path: Path) -> UserError:
    return UserError(
        f"{path} has no column named `input` in its first {_HEADER_WITHIN} rows. "
        "Add that header, or name yours with --column input=HEADER."
    )


def _separated(path: Path, names: Mapping[str, str]) -> Grid:
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8", or as xlsx.') from None
    csv.field_size_limit(LARGEST_TABLE)

    def rows(separator: str, strict: bool) -> Grid:
        lines = io.StringIO(text)
        return csv.reader(lines, delimiter=separator, strict=strict, skipinitialspace=True)

    def fit(separator: str) -> tuple[int, int, bool]:
        top = islice(rows(separator, strict=False), _HEADER_WITHIN)
        header = next((row for row in top if _known(row, names)), ())
        return _known(header, names), len(header), separator == _SEPARATORS[-1]

    separator = max(_SEPARATORS, key=fit)
    if not fit(separator)[0]:
        raise _no_header(path)
    # Tab-separated text is often written with no quoting at all.
    return rows(separator, strict=separator != "\t")


def _sheet(path: Path, names: Mapping[str, str], wanted: str | None) -> Grid:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        try:
            grids = {}
            for sheet in book.worksheets:
                if (wanted or sheet.title).casefold() == sheet.title.casefold():
                    # Some writers state a wrong size, which would hide rows.
                    sheet.reset_dimensions()
                    rows = islice(sheet.iter_rows(values_only=True), 2**20)
                    grids[sheet.title] = [[_text(cell) for cell in row[:256]] for row in rows]
        finally:
            book.close()
    except (UserError, PermissionError):
        raise
    except Exception:
        # openpyxl has no error type of its own for a damaged file.
        raise UserError(f"{path} is not a readable workbook. Save it again as xlsx.") from None
    if wanted and not grids:
        raise UserError(f"{path} has no sheet `{wanted}`; it has {', '.join(book.sheetnames)}.")
    tables = [
        t for t, grid in grids.items() if any(_known(r, names) for r in grid[:_HEADER_WITHIN])
    ]
    if len(tables) > 1:
        raise UserError(f"{path} has cases in {', '.join(tables)}. Choose one with --sheet NAME.")
    if not tables:
        raise _no_header(path)
    return iter(grids[tables[0]])


def _check_size(path: Path, size: int) -> None:
    if size > LARGEST_TABLE:
        raise UserError(f"{path} holds over {LARGEST_TABLE >> 20} MB. Import a sample of it.")
