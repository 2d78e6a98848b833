"""Telling tables from logs, and bringing each to where it goes."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from relevo.importers import batch, langfuse, otel
from relevo.importers.entries import Entry, entries, kind_of
from relevo.importers.logs import LogReader, format_of
from relevo.importers.table import GRIDS, column_names, grid_entries, plain
from relevo.project import Project
from relevo_proxy.errors import UserError

_ENTRIES_TO_TELL = 50


class Source(NamedTuple):
    path: Path
    entries: Iterator[Entry]
    is_table: bool


def open_source(path: Path, renamed: Mapping[str, str], sheet: str | None) -> Source:
    if kind_of(path) in (".xls", ".ods", ".numbers", ".parquet", ".zip"):
        raise UserError(f"{path}: {kind_of(path)} files are not read. Save it as xlsx or CSV.")
    if kind_of(path) in GRIDS and path.suffix.lower() == ".gz":
        raise UserError(f"{path}: a compressed table is not read. Unpack it with gunzip.")
    found = grid_entries(path, renamed, sheet) if kind_of(path) in GRIDS else entries(path)
    first = list(islice(found, _ENTRIES_TO_TELL))
    if not first:
        raise UserError(f"{path} holds nothing to import.")
    names = column_names(renamed)
    objects = [entry.value for entry in first if isinstance(entry.value, dict)]
    has_input = any(names.get(plain(key)) == "input" for value in objects for key in value)
    if has_input:
        # A table may have other columns called `key`, `result` or `messages`.
        is_log = any(map(langfuse.matches, objects))
    else:
        is_log = any(format_of(v) or batch.half_of(v) or otel.is_export(v) for v in objects)
    if not (is_log or has_input or kind_of(path) in GRIDS):
        raise UserError(
            f"{path}: {first[0].where} {first[0].fault or 'is in no format that can be imported'}. "
            "A table needs an `input` field (or --column input=NAME); "
            "docs/importing.md lists the log formats."
        )
    return Source(path, chain(first, found), not is_log)


def store_logs(project: Project, sources: Sequence[Source], provider: str | None) -> LogReader:
    """Seal the logs' calls into one new segment of the store."""
    from relevo.traffic.reading import NoTraffic, open_traffic
    from relevo_proxy.keys import load_key
    from relevo_proxy.store import append

    if provider and provider not in project.providers:
        raise UserError(
            f"There is no provider {provider}. Add [providers.{provider}] to replay.toml."
        )
    try:
        with open_traffic(project) as traffic:
            stored = traffic.ids()
    except NoTraffic:
        stored = set()
    key = load_key(create=True)
    reader = LogReader(project.providers, key.derive("imports"), stored, provider)
    exchanges = chain.from_iterable(reader.exchanges(path, found) for path, found, _ in sources)
    append(project.state_folder("store"), key.public, exchanges)
    reader.finish()
    return reader
