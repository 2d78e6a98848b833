"""Erasing a person: their conversations, and all that was derived from them."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct, structs

from relevo.anonymize import forget_missed, missed_values, purge_caches
from relevo.cases.conversations import conversation_paths, read_conversation, shared_name
from relevo.cases.labels import FILE_NAME as LABELS_FILE
from relevo.cases.labels import erase_labels, rewrite_labels
from relevo.cases.loader import stored_cases, suite_names
from relevo.privacy.mentions import Mentions
from relevo.project import Project
from relevo.runs import erase_cases, load_run, run_ids
from relevo.runs.journal import CALLS, Journal
from relevo.runs.model import Trial
from relevo.runs.store import run_folder
from relevo.traffic import Traffic, open_traffic
from relevo.traffic.index import RECORDS_WORTH_A_BAR, Index, Progress, cores_for
from relevo.traffic.joins import NONE, lookup
from relevo.traffic.reading import NoTraffic
from relevo.traffic.rows import digest
from relevo_proxy.dialects import read_reply
from relevo_proxy.keys import Key, load_key
from relevo_proxy.records import Feedback
from relevo_proxy.store import Segment, Store
from relevo_proxy.store.files import segment_paths

_AT_ONCE = 2**15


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
    conversation_files: tuple[Path, ...] = ()
    """The files that hold the history and tool results of such cases."""
    traces: frozenset[str] = frozenset()
    """The ids of such cases in runs and labels, whether or not their files are still there."""
    files: tuple[Path, ...] = ()
    """The other files among the suites that hold a value, such as a prompt."""
    missed: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    """The segments that could not be searched."""


def find(project: Project, mentions: Mentions, progress: Progress | None = None) -> Found:
    found = _in_store(project, mentions, progress)
    holding = {
        path
        for path in project.evals.rglob("*")
        if path.is_file()
        and path.name != LABELS_FILE
        and mentions.in_text(f"{path.name}\0{path.read_text('utf-8', errors='replace')}")
    }
    shared = tuple(
        path
        for suite in suite_names(project)
        for path in conversation_paths(project.evals / suite)
        if path in holding or not found.exchanges.isdisjoint(read_conversation(path).exchanges)
    )
    names = set(map(shared_name, shared))
    cases = tuple(
        path
        for suite in suite_names(project)
        for path, case in stored_cases(project, project.evals / suite)
        if path in holding
        or (case.source and case.source.id in found.exchanges)
        or (case.turn and case.turn.file in names)
    )
    return structs.replace(
        found,
        cases=cases,
        conversation_files=shared,
        traces=frozenset(_traces(project, found.exchanges, mentions)),
        files=tuple(sorted(holding.difference(cases, shared))),
        missed=tuple(filter(mentions.in_text, missed_values(project))),
    )


def erase(project: Project, found: Found) -> None:
    """The store goes last, so that running this again finishes an erasure that was cut short."""
    case_ids = found.traces | {f"{path.parents[1].name}/{path.stem}" for path in found.cases}
    for suite in suite_names(project):
        names = {id.removeprefix(f"{suite}/") for id in case_ids}
        erase_labels(project.evals / suite, names)
    erase_cases(project, case_ids, found.exchanges)
    purge_caches(project)
    for value in found.missed:
        forget_missed(project, value)
    if ids := found.exchanges | found.feedback:
        key = load_key()
        with Store(project.stores, key) as store:
            store.erase(ids)
            Index(project, key).prune(store)


def _traces(project: Project, exchanges: frozenset[str], mentions: Mentions) -> Iterator[str]:
    """Runs and labels keep a case's text after its file has been corrected or deleted."""

    def holds(value: object) -> bool:
        return mentions.in_text(msgspec.json.encode(value).decode())

    for run_id in run_ids(project):
        run = load_run(project, run_id)
        yield from (case.id for case in run.cases if case.exchange in exchanges or holds(case))
        yield from (trial.case for trial in run.trials if holds(_words_of(trial)))
    for run_id in run_ids(project, CALLS):
        for entry in Journal(run_folder(project, run_id)).history():
            if entry.exchange in exchanges or holds(
                (_words_of(entry.trial), entry.step and entry.step.items)
            ):
                yield entry.trial.case
    for suite in suite_names(project):
        for case, quoted in _quoted_in_labels(project.evals / suite):
            if holds(quoted):
                yield f"{suite}/{case}"


def _quoted_in_labels(suite: Path) -> list[tuple[str, object]]:
    """Of every line, also those that a newer label has replaced."""
    lines: list[tuple[str, object]] = []

    def unchanged(case: str, quoted: object) -> object:
        lines.append((case, quoted))
        return quoted

    rewrite_labels(suite, unchanged)
    return lines


def _words_of(trial: Trial) -> object:
    """Without its figures, which could pass for a short number."""
    return trial.case, trial.answer, trial.route, [grade.reason for grade in trial.grades]


def _in_store(project: Project, mentions: Mentions, progress: Progress | None) -> Found:
    if not any(map(segment_paths, project.stores)):
        return Found()
    key = load_key()
    with Store(project.stores, key) as store:
        segments, problems = store.segments(), store.problems
    jobs = [(each, start) for each in segments for start in range(0, each.length, _AT_ONCE)]
    total = sum(segment.length for segment in segments)
    cores = cores_for(total, len(jobs))
    calls: set[str] = set()
    notes: set[str] = set()
    with (ProcessPoolExecutor if cores > 1 else ThreadPoolExecutor)(max(cores, 1)) as pool:
        search = partial(_search, project.stores, key, mentions)
        for done, (in_calls, in_notes, unread) in enumerate(pool.map(search, jobs), 1):
            calls |= in_calls
            notes |= in_notes
            problems += unread
            if progress and total >= RECORDS_WORTH_A_BAR:
                progress(total * done // len(jobs), total)
    found = Found(
        feedback=frozenset(notes),
        mentions=len(calls | notes),
        problems=tuple(dict.fromkeys(problems)),
    )
    if calls or notes:
        with suppress(NoTraffic), open_traffic(project) as traffic:
            return _with_conversations(traffic, found, calls)
    return found


def _search(
    roots: Sequence[Path], key: Key, mentions: Mentions, job: tuple[Segment, int]
) -> tuple[set[str], set[str], list[str]]:
    """The exchanges and the feedback in one stretch of a segment, and what could not be read."""
    segment, start = job
    calls: set[str] = set()
    notes: set[str] = set()
    with Store(roots, key) as store:
        for position, record in store.read(segment, start):
            if position >= start + _AT_ONCE:
                break
            if mentions.in_record(record):
                (notes if isinstance(record, Feedback) else calls).add(record.id)
        return calls, notes, store.problems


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
