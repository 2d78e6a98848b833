"""Reads a file of JSON, JSON lines, YAML or mitmproxy flows as numbered entries."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from io import BufferedIOBase
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct

from relevo.importers.logs import flows
from relevo_proxy.dialects import DecodeError, parse_object, without_lone_surrogates
from relevo_proxy.errors import UserError

YAML = (".yaml", ".yml")
LARGEST_DOCUMENT = 512 * 2**20
"""The limit in bytes for one line, one flow, or a file that is a single JSON value."""
# A document of millions of tiny values is refused, because decoding it would exhaust the memory.
# Real logs have 20 bytes or more for each value.
_MANY_VALUES, _FEWEST_BYTES_A_VALUE = 2_000_000, 6

# The keys under which a document usually lists its entries. Those are decoded one at a time, to
# save memory. Entries under other keys are found too, after the whole document has been decoded.
_LISTS = re.compile(
    r"log|entries|data|runs|traces|batches|\w*spans|\w+logs|log_?records", re.IGNORECASE
)
_DEEPEST_LIST = 8
# Python writes NaN and Infinity, which are not valid JSON. The first alternative skips strings.
_NOT_A_NUMBER = re.compile(rb'("(?:[^"\\]++|\\.?)*+"?)|-?Infinity|NaN')
_NEXT_OBJECT = re.compile(rb"\n\},?\s*\n\{")
_LONGEST_LINE_AT_ONCE = 2**20
# Decodes one level of a document, and leaves what is inside as bytes.
_ONE_LEVEL = msgspec.json.Decoder(list[Raw] | dict[str, Raw])


class Entry(Struct, frozen=True):
    where: str
    """Its place in the file, for messages."""
    number: int
    """The number of its row, line or item."""
    value: Any
    fault: str | None = None
    size: int = LARGEST_DOCUMENT
    """Its length in bytes, if that is known."""


def kind_of(path: Path) -> str:
    """Return a file's suffix in lower case, ignoring a final `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def entries(path: Path) -> Iterator[Entry]:
    if kind_of(path) in YAML:
        yield from _yaml_entries(path)
        return
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            if flows.START.match(file.peek(16)):
                for number, flow in enumerate(flows.values(file, LARGEST_DOCUMENT), 1):
                    yield Entry(f"flow {number}", number, flow)
            else:
                yield from _json_entries(path, file)
    except (gzip.BadGzipFile, EOFError, zlib.error, flows.Damaged):
        raise UserError(f"{path} is cut short or damaged. Export it again.") from None
    except MemoryError:
        raise UserError(f"{path} does not fit in memory. Export it as JSON lines.") from None


def is_empty_log(entry: Entry) -> bool:
    """Tell whether an entry only wraps an empty list of entries, as `{"data": []}` does."""
    if not isinstance(entry.value, dict):
        return False
    items = _listed(msgspec.json.encode(entry.value))
    return items is not None and next(items, None) is None


def _yaml_entries(path: Path) -> Iterator[Entry]:
    from relevo.cases import reading

    document = reading.parse(reading.read_bytes(path), path, section="request")
    items = document if isinstance(document, list) else [document] if document else []
    for number, item in enumerate(items, 1):
        fault = None if isinstance(item, dict) else "is not a mapping of keys to values"
        yield Entry(f"entry {number}", number, item, fault)


def _json_entries(path: Path, file: BufferedIOBase) -> Iterator[Entry]:
    number, started = 0, False
    named_lines = kind_of(path) in (".jsonl", ".ndjson")
    while line := file.readline(LARGEST_DOCUMENT + 1):
        number += 1
        line = line.removeprefix(codecs.BOM_UTF8)
        if not line.strip():
            continue
        if (value := _whole_entry(line)) is not None:
            started = True
            yield Entry(f"line {number}", number, value, size=len(line))
            continue
        _check_size(path, line)
        line, fault = _checked(line)
        if fault and not started and (not named_lines or line.strip() in (b"[", b"{")):
            # The first line is not valid JSON by itself, so read the whole file as one document.
            while len(line) <= LARGEST_DOCUMENT and (rest := file.read(max(len(line), 2**24))):
                line += rest
            _check_size(path, line)
            # Console exporters print one indented object after another.
            if _NEXT_OBJECT.search(line) and line.lstrip().startswith(b"{"):
                line = b"[%b]" % _NEXT_OBJECT.sub(b"},{", line)
            line, fault = _checked(line)
            if fault:
                raise UserError(
                    f"{path} {fault}. Logs are read as JSON, JSON lines, HAR or mitmproxy flows, "
                    "in UTF-8; a table's name must end in .csv, .tsv or .xlsx."
                )
        started = True
        if fault:
            yield Entry(f"line {number}", number, None, fault)
        elif (items := _listed(line)) is None:
            yield _entry(f"line {number}", number, line)
        else:
            line_name = f"line {number}, " if number > 1 else ""
            yield from (_entry(f"{line_name}entry {n}", n, item) for n, item in enumerate(items, 1))


def _whole_entry(line: bytes) -> dict[str, Any] | None:
    """Decode a line that is a single valid entry, as most are. Return None for any other."""
    try:
        value = parse_object(line) if len(line) < _LONGEST_LINE_AT_ONCE else None
    except DecodeError:
        return None
    # `data` or `entries` may list a table's rows, which `_listed` must split into entries.
    return value if value is not None and value.keys().isdisjoint(("data", "entries")) else None


def _listed(document: bytes | Raw, depth: int = 0) -> Iterator[Raw] | None:
    """Return the entries that a document lists, undecoded, or None if it is an entry itself."""
    try:
        level = _ONE_LEVEL.decode(document) if depth < _DEEPEST_LIST else None
    except msgspec.ValidationError:
        return None
    if isinstance(level, list):
        return (entry for item in level for entry in _listed(item, depth + 1) or [item])
    if isinstance(level, dict) and not level.keys() & {"input", "question", "messages"}:
        lists = (_listed(level[name], depth + 1) for name in level if _LISTS.fullmatch(name))
        found = list(filter(None, lists))
        return chain(*found) if found else None
    return None


def _entry(where: str, number: int, text: bytes | Raw) -> Entry:
    try:
        return Entry(where, number, parse_object(bytes(text)), size=len(text))
    except DecodeError as error:
        return Entry(where, number, None, f"cannot be read: {str(error).replace('the body', 'it')}")


def _checked(text: bytes) -> tuple[bytes, str | None]:
    """Repair NaN, Infinity and lone surrogates in JSON. Return the text, and any other fault."""
    try:
        try:
            msgspec.json.decode(text, type=Raw)
        except msgspec.DecodeError:
            text = _NOT_A_NUMBER.sub(lambda m: m[1] or b"null", without_lone_surrogates(text))
            msgspec.json.decode(text, type=Raw)
        text.decode()
    except UnicodeDecodeError:
        return text, "is not UTF-8 text"
    except msgspec.DecodeError as error:
        return text, f"is not valid JSON ({str(error).removeprefix('JSON is malformed: ')})"
    except RecursionError:
        return text, "is nested too deeply"
    return text, None


def _check_size(path: Path, text: bytes) -> None:
    if len(text) > LARGEST_DOCUMENT:
        raise UserError(
            f"{path} holds one JSON value of over {LARGEST_DOCUMENT >> 20} MB. "
            "Export it as JSON lines, or in several files."
        )
    if len(text) > _MANY_VALUES:
        values = sum(map(text.count, b"[{,"))
        if values > max(_MANY_VALUES, len(text) // _FEWEST_BYTES_A_VALUE):
            raise UserError(
                f"{path} holds over {_MANY_VALUES:,} tiny values in one JSON document, which no "
                "log does. If it is one, export it as JSON lines."
            )
