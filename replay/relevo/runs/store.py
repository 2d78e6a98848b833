"""Runs on disk: `.relevo/runs/ID/` holds `run.json` once graded, and the journal of its calls."""

import os
import shutil
import time
from collections.abc import Collection
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct, structs

from relevo.formats import write_atomic
from relevo.project import Project
from relevo.runs.journal import PLAN_FILE, erase_from_journal
from relevo.runs.model import Run
from relevo_proxy.errors import UserError

FORMAT = 1
RUN_FILE = "run.json"
CACHES = "grading"

T = TypeVar("T")


class _Versioned(Struct):
    format: int = FORMAT


def new_run_id() -> str:
    """Ids sort by the time of their start, in UTC."""
    seconds, fraction = divmod(time.time(), 1)
    stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime(seconds))
    return f"{stamp}-{int(fraction * 0x1000):03x}{os.urandom(2).hex()[:3]}"


def run_ids(project: Project, holding: str = RUN_FILE) -> list[str]:
    """Oldest first."""
    return sorted(path.parent.name for path in project.state.glob(f"runs/*/{holding}"))


def run_folder(project: Project, run_id: str) -> Path:
    return project.state / "runs" / run_id


def find_run(project: Project, run: str | None = None, holding: str = RUN_FILE) -> str:
    """The id of the latest run, or of the one whose id starts or ends with `run`."""
    ids = run_ids(project, holding)
    if not ids:
        raise UserError(
            f"There are no runs in {project.state} yet. Make one with: replay --against MODEL"
        )
    if run in (None, "latest"):
        return ids[-1]
    found = [each for each in ids if each.startswith(str(run)) or each.endswith(f"-{run}")]
    if len(found) == 1:
        return found[0]
    if found:
        raise UserError(
            f"{run!r} fits {len(found)} runs, such as {found[-1]}. Give more of the id."
        )
    raise UserError(f"There is no run {run!r} on this machine. The latest is {ids[-1]}.")


def read_versioned(path: Path, kind: type[T]) -> T:
    data = path.read_bytes()
    try:
        if msgspec.json.decode(data, type=_Versioned).format > FORMAT:
            raise UserError(f"{path} was written by a newer version. Update Relevo to read it.")
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise UserError(f"{path} is damaged. Delete it, or name another run.") from None


def load_run(project: Project, run: str | None = None) -> Run:
    return read_versioned(run_folder(project, find_run(project, run)) / RUN_FILE, Run)


def save_run(project: Project, run: Run) -> None:
    write_atomic(project.state_folder("runs") / run.id / RUN_FILE, msgspec.json.encode(run))


def cache_folder(project: Project, name: str) -> Path:
    """Where judgements or embeddings are kept. A new format takes a new folder."""
    return project.state_folder(CACHES) / f"{name}-{FORMAT}"


def erase_cases(
    project: Project, case_ids: Collection[str], exchange_ids: Collection[str] = ()
) -> None:
    """Leave no byte of these cases, or those made from these exchanges, in any run or cache."""
    named, exchanges = set(case_ids), set(exchange_ids)
    if not (named or exchanges):
        return
    # Caches are keyed by hashes, so they cannot tell which entries quote a case.
    if (project.state / CACHES).exists():
        shutil.rmtree(project.state / CACHES)
    for run_id in run_ids(project, PLAN_FILE):
        erase_from_journal(run_folder(project, run_id), named, exchanges)
    for run_id in run_ids(project):
        run = load_run(project, run_id)
        gone = named | {each.id for each in run.cases if each.exchange in exchanges}
        kept = structs.replace(
            run,
            cases=tuple(each for each in run.cases if each.id not in gone),
            trials=tuple(each for each in run.trials if each.case not in gone),
            audit=tuple(each for each in run.audit if each.case not in gone),
        )
        if kept != run:
            save_run(project, kept)
