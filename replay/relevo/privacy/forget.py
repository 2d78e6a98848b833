"""Erasing a person: their conversations, and all that was derived from them."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from msgspec import Struct, structs

from relevo.audit.labels import erase_labels
from relevo.cases.loader import stored_cases, suite_names
from relevo.privacy.anonymizer import purge_caches
from relevo.privacy.mentions import Mentions
from relevo.privacy.missed import forget_missed, missed_values
from relevo.project import Project
from relevo.runs import erase_cases
from relevo.traffic import Traffic, open_traffic
from relevo.traffic.index import Index, Progress
from relevo.traffic.joins import NONE, lookup
from relevo.traffic.reading import NoTraffic
from relevo.traffic.rows import digest
from relevo_proxy.dialects import read_reply
from relevo_proxy.keys import load_key
from relevo_proxy.records import Feedback
from relevo_proxy.store import Store
from relevo_proxy.store.files import segment_paths

_RECORDS_WORTH_A_BAR = 20_000


class Found(Struct, frozen=True, kw_only=True):
    exchanges: frozenset[str] = frozenset()
    """Those that mention the person, and the other turns of their conversations."""
    feedback: frozenset[str] = frozenset()
    """The ids under which feedback on them, or about the person, may be kept."""
    mentions: int = 0
    conversations: int = 0
    share: float = 0.0
    """Of all the conversations."""
    span: tuple[float, float] | None = None
    cases: tuple[Path, ...] = ()
    """Those made from the exchanges, or that hold a value."""
    missed: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    """The segments that could not be searched."""


def find(project: Project, mentions: Mentions, progress: Progress | None = None) -> Found:
    found = _in_store(project, mentions, progress)
    return structs.replace(
        found,
        cases=tuple(_cases(project, found.exchanges, mentions)),
        missed=tuple(filter(mentions.in_text, missed_values(project))),
    )


def erase(project: Project, found: Found) -> None:
    """The store goes last, so that running this again finishes an erasure that was cut short."""
    suites: defaultdict[Path, list[str]] = defaultdict(list)
    for path in found.cases:
        suites[path.parents[1]].append(path.stem)
    for suite, names in suites.items():
        erase_labels(suite, names)
    case_ids = [f"{suite.name}/{name}" for suite, names in suites.items() for name in names]
    erase_cases(project, case_ids, found.exchanges)
    purge_caches(project)
    for value in found.missed:
        forget_missed(project, value)
    if ids := found.exchanges | found.feedback:
        key = load_key()
        with Store(project.stores, key) as store:
            store.erase(ids)
            Index(project, key).prune(store)


def _in_store(project: Project, mentions: Mentions, progress: Progress | None) -> Found:
    if not any(map(segment_paths, project.stores)):
        return Found()
    calls: set[str] = set()
    notes: set[str] = set()
    with Store(project.stores, load_key()) as store:
        segments = store.segments()
        done, total = 0, sum(segment.length for segment in segments)
        for segment in segments:
            for _, record in store.read(segment):
                if mentions.in_record(record):
                    (notes if isinstance(record, Feedback) else calls).add(record.id)
            done += segment.length
            if progress and total >= _RECORDS_WORTH_A_BAR:
                progress(done, total)
        found = Found(
            feedback=frozenset(notes), mentions=len(calls | notes), problems=tuple(store.problems)
        )
    if calls or notes:
        with suppress(NoTraffic), open_traffic(project) as traffic:
            return _with_conversations(traffic, found, calls)
    return found


def _with_conversations(traffic: Traffic, found: Found, calls: set[str]) -> Found:
    """A person's first turn seldom names them, and a later one may point only at a response id."""
    table, conversations = traffic.table, traffic.links.conversations
    by_response = lookup(np.array([digest(id) for id in found.feedback], "u8"), table["response"])
    named = np.concatenate((traffic.rows_of(calls | found.feedback), by_response))
    theirs = np.unique(conversations[named[named != NONE]])
    rows = np.flatnonzero(np.isin(conversations, theirs)).tolist()
    exchanges = filter(None, map(traffic.exchange_at, rows))
    return structs.replace(
        found,
        exchanges=frozenset((*calls, *map(table.id_at, rows))),
        feedback=found.feedback.union(filter(None, (read_reply(e).id for e in exchanges))),
        conversations=len(theirs),
        share=len(theirs) / len(np.unique(conversations)),
        span=(float(table["at"][rows[0]]), float(table["at"][rows[-1]])) if rows else None,
    )


def _cases(project: Project, exchanges: frozenset[str], mentions: Mentions) -> Iterator[Path]:
    for suite in suite_names(project):
        for path, case in stored_cases(project, project.evals / suite):
            made_from = case.source is not None and case.source.id in exchanges
            if made_from or mentions.in_text(path.read_text("utf-8", errors="replace")):
                yield path
