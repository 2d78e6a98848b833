"""Finds a person's conversations in the stores."""

from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from msgspec import Struct, structs

from relevo.privacy.mentions import Mentions
from relevo.project import Project
from relevo.traffic import (
    NONE,
    RECORDS_WORTH_A_BAR,
    NoTraffic,
    Progress,
    Traffic,
    cores_for,
    fingerprint,
    open_traffic,
)
from relevo_proxy.dialects import read_reply
from relevo_proxy.keys import Key, load_key
from relevo_proxy.records import Feedback
from relevo_proxy.store import Segment, Store, paths_in, segment_paths, unreachable

_RECORDS_PER_JOB = 2**15


class Recordings(Struct, frozen=True, kw_only=True):
    exchanges: frozenset[str] = frozenset()
    """The exchanges that mention the person, and the other turns of their conversations."""
    feedback: frozenset[str] = frozenset()
    """The ids under which feedback on these exchanges, or about the person, may be stored."""
    fingerprints: frozenset[str] = frozenset()
    """The fingerprints by which an import recognizes exchanges that version 0.1.0 imported."""
    conversations: int = 0
    share: float = 0.0
    """The person's conversations as a fraction of all recorded conversations."""
    span: tuple[float, float] | None = None
    """The times of the first exchange and the last."""
    problems: tuple[str, ...] = ()
    """A sentence for each store or segment that could not be searched."""


def find_recordings(
    project: Project, mentions: Mentions, progress: Progress | None = None
) -> Recordings:
    problems = _absent_stores(project.stores)
    if not any(map(segment_paths, project.stores)):
        return Recordings(problems=tuple(problems))
    key = load_key()
    with Store(project.stores, key) as store:
        segments = store.segments()
        problems += store.problems
    jobs = [(one, start) for one in segments for start in range(0, one.length, _RECORDS_PER_JOB)]
    total = sum(segment.length for segment in segments)
    cores = cores_for(total, len(jobs))
    exchanges: set[str] = set()
    feedback: set[str] = set()
    executor = ProcessPoolExecutor if cores > 1 else ThreadPoolExecutor
    with executor(max(cores, 1)) as pool:
        search = partial(_search, project.stores, key, mentions)
        for done, part in enumerate(pool.map(search, jobs), 1):
            exchanges |= part.exchanges
            feedback |= part.feedback
            problems += part.problems
            if progress and total >= RECORDS_WORTH_A_BAR:
                progress(total * done // len(jobs), total)
    found = Recordings(
        exchanges=frozenset(exchanges),
        feedback=frozenset(feedback),
        problems=tuple(dict.fromkeys(problems)),
    )
    if exchanges or feedback:
        # Missing stores are already reported in `problems`. They are left out here, so that the
        # traffic of the other stores can still be opened.
        missing = unreachable(project.stores)
        present = tuple(str(root) for root in project.stores[1:] if root not in missing)
        project = structs.replace(project, config=structs.replace(project.config, stores=present))
        with suppress(NoTraffic), open_traffic(project) as traffic:
            return _with_conversations(traffic, found)
    return found


def _absent_stores(roots: Sequence[Path]) -> list[str]:
    """Name the stores that cannot be listed, and the empty folders that unmounted disks leave."""
    problems = unreachable(roots)
    for root in roots[1:]:
        if root not in problems and not any(paths_in(root, "[!.]*")):
            problems[root] = (
                f"{root} is empty. Mount it, or take it out of `stores` in replay.toml."
            )
    return list(problems.values())


def _search(
    roots: Sequence[Path], key: Key, mentions: Mentions, job: tuple[Segment, int]
) -> Recordings:
    """Search one stretch of a segment."""
    segment, start = job
    exchanges: set[str] = set()
    feedback: set[str] = set()
    with Store(roots, key) as store:
        stretch = store.read(segment, start, start + _RECORDS_PER_JOB)
        for record in mentions.in_records(record for _, record in stretch):
            found = feedback if isinstance(record, Feedback) else exchanges
            found.add(record.id)
        return Recordings(
            exchanges=frozenset(exchanges),
            feedback=frozenset(feedback),
            problems=tuple(store.problems),
        )


def _with_conversations(traffic: Traffic, found: Recordings) -> Recordings:
    """Add the other exchanges of the conversations found, since not every turn names the person."""
    table, conversations = traffic.table, traffic.links.conversations
    by_response = traffic.rows_of(found.feedback, by="response")
    named = np.concatenate((traffic.rows_of(found.exchanges | found.feedback), by_response))
    theirs = np.unique(conversations[named[named != NONE]])
    rows = np.flatnonzero(np.isin(conversations, theirs)).tolist()
    exchanges = filter(None, map(traffic.exchange_at, rows))
    secret = load_key().derive("imports")
    names = ("at", "latency_s", "header", "response", "answered")
    old_rows = [row for row in rows if not table.id_at(row).startswith("log-")]
    columns = (table[name][old_rows].tolist() for name in names)
    return structs.replace(
        found,
        fingerprints=frozenset(fingerprint(secret, *row) for row in zip(*columns, strict=True)),
        exchanges=found.exchanges.union(map(table.id_at, rows)),
        feedback=found.feedback.union(filter(None, (read_reply(e).id for e in exchanges))),
        conversations=len(theirs),
        share=len(theirs) / len(np.unique(conversations)),
        span=(float(table["at"][rows[0]]), float(table["at"][rows[-1]])) if rows else None,
    )
