"""A file of JSON, JSON lines or mitmproxy flows, as numbered entries."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from relevo.importers import flows
from relevo_proxy.errors import UserError

LARGEST_DOCUMENT = 512 * 2**20
"""For one line, one flow, or a file that is a single JSON value. Files of lines have no limit."""


class Entry(NamedTuple):
    where: str
    value: Any
    fault: str | None = None


def kind_of(path: Path) -> str:
    """The suffix that tells the format, under any `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def entries(path: Path) -> Iterator[Entry]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            if flows.START.match(file.peek(16)):
                for number, flow in enumerate(flows.values(file, LARGEST_DOCUMENT), 1):
                    yield Entry(f"flow {number}", flow)
            else:
                yield from _json_entries(path, file)
    except (gzip.BadGzipFile, EOFError, zlib.error, flows.Damaged):
        raise UserError(f"{path} is cut short or damaged. Export it again.") from None


def _json_entries(path: Path, file: BufferedIOBase) -> Iterator[Entry]:
    number, started = 0, False
    named_lines = kind_of(path) in (".jsonl", ".ndjson")
    while line := file.readline(LARGEST_DOCUMENT + 1):
        number += 1
        _check_size(path, len(line))
        line = line.removeprefix(codecs.BOM_UTF8)
        if not line.strip():
            continue
        value, fault = _parse(line)
        if fault and not started and (not named_lines or line.strip() in (b"[", b"{")):
            # The first line is no value by itself, so the whole file is one.
            document = bytearray(line)
            while chunk := file.read(2**24):
                document += chunk
                _check_size(path, len(document))
            value, fault = _parse(document)
            if fault:
                raise UserError(
                    f"{path} {fault}. Logs are read as JSON, JSON lines, HAR or mitmproxy flows, "
                    "in UTF-8; a table's name must end in .csv, .tsv or .xlsx."
                )
        started = True
        inner = _listed(value)
        if inner is None:
            yield Entry(f"line {number}", value, fault)
        else:
            line_name = f"line {number}, " if number > 1 else ""
            yield from (Entry(f"{line_name}entry {n}", item) for n, item in enumerate(inner, 1))


def _listed(value: Any) -> list[Any] | None:
    """The entries of an array, a HAR file or a page of an API's results."""
    match value:
        case list(items) | {"log": {"entries": list(items)}} | {"data": list(items)}:
            return items
    return None


def _parse(text: bytes | bytearray) -> tuple[Any, str | None]:
    try:
        return msgspec.json.decode(text), None
    except msgspec.DecodeError as error:
        return None, f"is not valid JSON ({str(error).removeprefix('JSON is malformed: ')})"
    except UnicodeDecodeError:
        return None, "is not UTF-8 text"
    except RecursionError:
        return None, "is nested too deeply"


def _check_size(path: Path, size: int) -> None:
    if size > LARGEST_DOCUMENT:
        raise UserError(
            f"{path} holds one JSON value of over {LARGEST_DOCUMENT >> 20} MB. "
            "Export it as JSON lines, or in several files."
        )
