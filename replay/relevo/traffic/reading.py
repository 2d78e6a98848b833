"""Opens the store together with its index."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Literal

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from relevo.display import SILENT, Display
from relevo.project import Project
from relevo.traffic import signals
from relevo.traffic.index import Index
from relevo.traffic.joins import NONE, lookup
from relevo.traffic.labels import labels_of_site
from relevo.traffic.links import Links
from relevo.traffic.prompts import Prompt, prompt_of
from relevo.traffic.rows import Column, Error, decoded, digest, tools_called
from relevo.traffic.sites import Site, find_sites
from relevo.traffic.table import Table
from relevo_proxy.dialects import read_reply
from relevo_proxy.dialects.neutral import Reply, Request, Tool
from relevo_proxy.errors import UserError
from relevo_proxy.keys import Key, load_key
from relevo_proxy.records import Exchange, Feedback
from relevo_proxy.store import Store, segment_paths, unrecorded_paths

_ANSWERS_READ = 200
_PATHS_NAMED = 8


class NoTraffic(UserError):
    def __init__(self, project: Project, problems: Sequence[str] = ()) -> None:
        nothing = f"Nothing has been recorded in {project.stores[0]} yet."
        if problems:
            sentences = ["No recorded call could be read.", *problems[:3]]
        elif relayed := describe_unrecorded(project):
            sentences = [nothing, relayed]
        else:
            sentences = [
                nothing,
                "Run `replay record` and point your app at it, or bring in old logs with "
                "`replay import FILE`.",
            ]
        super().__init__(" ".join(sentences))


def describe_unrecorded(project: Project) -> str | None:
    """Name the paths that the proxy relayed without recording them, if there were any."""
    paths = unrecorded_paths(project.stores)
    if not paths:
        return None
    more = f" and {len(paths) - _PATHS_NAMED} more" if len(paths) > _PATHS_NAMED else ""
    return (
        f"The proxy relayed calls to {', '.join(paths[:_PATHS_NAMED])}{more} without recording "
        "them. docs/recording.md lists the APIs that it records."
    )


class Traffic:
    """The recorded exchanges. A row is an exchange's index in `table`, which is in time order."""

    def __init__(self, store: Store, table: Table, key: Key) -> None:
        self._store = store
        self._key = key
        self._labels: dict[str, tuple[str, ...]] = {}
        self._tools_called: dict[int, tuple[Tool, ...]] = {0: ()}
        self.table = table
        self.links = Links(table)

    @property
    def problems(self) -> list[str]:
        return self._store.problems

    @property
    def sites(self) -> list[Site]:
        return self._sites[1]

    @property
    def site_of(self) -> Column:
        """Return each row's index in `sites`."""
        return self._sites[0]

    def ids(self) -> set[str]:
        return set(self.table.ids)

    def rows_of(self, ids: Iterable[str], by: Literal["id", "response"] = "id") -> Column:
        """Find each exchange's row, by our id or the provider's. An unknown id gives NONE."""
        return lookup(np.array([digest(each) for each in ids], "u8"), self.table[by])

    def exchange_at(self, row: int) -> Exchange | None:
        """Read a row's exchange, or None if it was erased or expired after the index was read."""
        with suppress(KeyError):
            found = self._store.get(*self.table.place(row)) if row != NONE else None
            return found if isinstance(found, Exchange) else None
        return None

    def decoded_at(self, row: int) -> tuple[Request, Reply] | None:
        exchange = self.exchange_at(row)
        return decoded(exchange) if exchange else None

    def reply_at(self, row: int) -> Reply | None:
        exchange = self.exchange_at(row)
        return read_reply(exchange) if exchange else None

    def tools_called_at(self, row: int) -> tuple[Tool, ...]:
        """Return the tool of each call in a row's reply, with only its name and its description."""
        code = int(self.table["tools_called"][row])
        if code not in self._tools_called and (call := self.decoded_at(row)):
            self._tools_called[code] = tools_called(*call)
        return self._tools_called.get(code, ())

    def by_response_id(self, response_id: str) -> Exchange | None:
        rows = np.flatnonzero(self.table["response"] == digest(response_id))
        return self.exchange_at(int(rows[0])) if len(rows) else None

    def feedback_at(self, row: int) -> list[Feedback]:
        """Read an exchange's feedback, oldest first, sent under our id or under the provider's."""
        index, segments = self.table.feedback
        found = []
        for at in np.flatnonzero(self.links.feedback_rows == row):
            with suppress(KeyError):
                found.append(self._store.get(segments[at], int(index["position"][at])))
        return [record for record in dict.fromkeys(found) if isinstance(record, Feedback)]

    def reasons(self, row: int) -> dict[str, str]:
        """Return the reason for each of a row's failure signals, keyed by the signal's name."""
        names = signals.names_in(int(self.links.signals[row]))
        call = self.decoded_at(row) if self.table["signals"][row] else None
        reasons = {**signals.REASONS, **(signals.in_answer(*call) if call else {})}
        return {name: reasons.get(name, name) for name in names}

    def conversation_ids(self, rows: Column) -> list[str]:
        """Return each row's conversation id, a keyed hash, as the app's own id may be personal."""
        blocks = np.repeat(self.links.conversations[rows], 2).astype("<u8").tobytes()
        # AES on one block per row serves as the keyed hash, and handles all rows in one call.
        cipher = Cipher(algorithms.AES(self._key.derive("conversation ids")), modes.ECB())
        keyed = cipher.encryptor().update(blocks).hex()
        return [f"c-{keyed[at : at + 14]}" for at in range(0, len(keyed), 32)]

    def labels(self, site_id: str) -> tuple[str, ...]:
        """Return the class labels that a site answers with (not anonymized), or () if none."""
        if site_id not in self._labels:
            place = [site.id for site in self.sites].index(site_id)
            healthy = (self.table["error"] == Error.none) & (self.table["signals"] == 0)
            rows = np.flatnonzero((self.site_of == place) & healthy)
            rows = rows[:: len(rows) // _ANSWERS_READ + 1]
            calls = filter(None, map(self.decoded_at, rows.tolist()))
            self._labels[site_id] = labels_of_site(calls, len(rows))
        return self._labels[site_id]

    @cached_property
    def _sites(self) -> tuple[Column, list[Site]]:
        def read(row: int) -> Prompt | None:
            call = self.decoded_at(row)
            return prompt_of(call[0]) if call else None

        return find_sites(self.table, self.links, read)


@contextmanager
def open_traffic(project: Project, display: Display = SILENT) -> Iterator[Traffic]:
    """Open the store and update its index. Raises NoTraffic if no exchange can be read."""
    for root in project.stores[1:]:
        if not root.is_dir():
            raise UserError(f"replay.toml: `stores` names {root}, which is not a folder.")
    if not any(map(segment_paths, project.stores)):
        raise NoTraffic(project)
    key = load_key()
    with Store(project.stores, key) as store:
        with display.progress("Indexing") as progress:
            chunks = Index(project, key).update(store, progress)
        if not any(chunk.rows for chunk in chunks):
            raise NoTraffic(project, store.problems)
        yield Traffic(store, Table(chunks), key)
