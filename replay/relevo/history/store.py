"""Summaries on disk: one file for each run, so that two branches never conflict."""

from pathlib import Path

from msgspec import DecodeError, convert, json, structs

from relevo.compare.model import Report
from relevo.formats import write_atomic
from relevo.history.summary import FORMAT, Summary
from relevo.project import Project
from relevo.runs.model import Run
from relevo_proxy.errors import UserError


def folder(project: Project) -> Path:
    return project.evals / ".history"


def save(project: Project, run: Run, report: Report) -> Path:
    fields = structs.asdict(Summary.of(run, report))
    # A line for each field keeps the file small, and its first lines readable in a diff.
    lines = (b'  "%s": %s' % (name.encode(), json.encode(value)) for name, value in fields.items())
    path = folder(project) / f"{run.id}.json"
    write_atomic(path, b"{\n" + b",\n".join(lines) + b"\n}\n")
    return path


def run_ids(project: Project) -> list[str]:
    """Oldest first."""
    return sorted(path.stem for path in folder(project).glob("[!.]*.json"))


def load(project: Project, run: str) -> Summary:
    """The summary whose id is `run`, or starts or ends with it."""
    path = folder(project) / f"{run}.json"
    if not path.is_file():
        ids = run_ids(project)
        found = [each for each in ids if each.startswith(run) or each.endswith(f"-{run}")]
        found = ids[-1:] if run == "latest" else found
        if len(found) > 1:
            raise UserError(f"{run!r} fits {len(found)} runs. Give more of the id.")
        if not found:
            raise UserError(f"There is no run {run!r} in {path.parent}. See: replay history")
        path = path.with_name(f"{found[0]}.json")
    return _read(path)


def _read(path: Path) -> Summary:
    try:
        fields = json.decode(path.read_text("utf-8-sig"), type=dict)
        if convert(fields.get("format", FORMAT), int) > FORMAT:
            raise UserError(f"{path} was written by a newer version. Update Relevo to read it.")
        return convert(fields, Summary)
    except (DecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is damaged: {error}. Restore it from git, or delete it.") from None
