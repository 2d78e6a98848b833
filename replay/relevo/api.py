"""The Python API. `replay --against` runs the same code, and its options have the same names."""

import asyncio
import os
import sys
from collections.abc import Coroutine, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypedDict, TypeVar, Unpack

from relevo import history
from relevo.client import Limits
from relevo.compare import compare, exit_status
from relevo.compare.model import Report as Report
from relevo.display import Display
from relevo.engine.estimate import DryRun
from relevo.engine.options import Experiment
from relevo.engine.session import Session
from relevo.engine.start import checked, choose_start, merge_base
from relevo.errors import Incomplete as Incomplete
from relevo.errors import NothingToCompare as NothingToCompare
from relevo.project import Project
from relevo.runs.model import Run
from relevo_proxy.dialects.rules import Effort
from relevo_proxy.errors import UserError as UserError

T = TypeVar("T")
PathLike = str | os.PathLike[str]

# The options that take one value or several, and their fields.
_MANY = {
    "against": "against",
    "prompt": "prompts",
    "effort": "efforts",
    "suite": "suites",
    "category": "categories",
    "case": "cases",
}


class Options(TypedDict, total=False):
    """Each is the command's option of the same name; `parameters` is `--set`."""

    prompt: PathLike | Sequence[PathLike] | None
    effort: Effort | Sequence[Effort] | None
    parameters: Mapping[str, Any] | None
    baseline: str | None
    baseline_prompt: PathLike | None
    baseline_effort: Effort | None
    baseline_parameters: Mapping[str, Any] | None
    baseline_rev: str | None
    merge_base: str | None
    baseline_run: str | None
    suite: str | Sequence[str] | None
    category: str | Sequence[str] | None
    case: str | Sequence[str] | None
    repeat: int | None
    judge: str | None
    allow_self_judge: bool | None
    budget: float | None
    max_calls: int | None
    concurrency: int | None
    timeout: float | None
    retry_for: float | None
    embeddings: bool | None
    embedding_model: str | None
    cluster: str | None
    resume: bool | str | None
    regrade: bool | str | None
    project: PathLike | None
    """A folder in the project; by default, the current one."""
    display: Display | None


def replay(against: str | Sequence[str] = (), **options: Unpack[Options]) -> Report:
    """Replay, grade and compare. It blocks, and also works inside a running event loop.

    Raises UserError for bad input, and Incomplete if a provider cannot be reached at all.
    """
    return blocking(replay_async(against, **options))


async def replay_async(against: str | Sequence[str] = (), **options: Unpack[Options]) -> Report:
    report, _ = await run_and_compare(against, **options)
    return report


def dry_run(against: str | Sequence[str] = (), **options: Unpack[Options]) -> DryRun:
    """The calls, changes and estimated spend of a run. Nothing is sent, and no key is needed."""
    _, session = _session(against, options)
    return blocking(session.dry_run())


def assert_safe(report: Report) -> None:
    """Fail a test wherever `--require safe` would fail the command, and say why."""
    __tracebackhide__ = True
    if exit_status(report, require_safe=True):
        lines = [candidate.sentence for candidate in report.candidates]
        lines += (advice for candidate in report.candidates for advice in candidate.advice)
        lines += (
            f"{candidate.model}: {each.suite} {each.metric}: {each.status.replace('_', ' ')}."
            for candidate in report.candidates
            for each in candidate.thresholds
            if each.status != "met"
        )
        raise AssertionError("\n".join((*lines, *report.notes, f"See: replay report {report.run}")))


async def run_and_compare(
    against: str | Sequence[str] = (), **options: Unpack[Options]
) -> tuple[Report, Run]:
    project, session = _session(against, options)
    run = await session.run()
    report = compare(run)
    history.save(project, run, report)
    return report, run


def blocking(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end, on a thread of its own if this one already runs a loop."""
    results: list[T] = []

    # Runner takes the repr of its task as it restores SIGINT, and so of a whole run, were that
    # the task's result.
    async def keep() -> None:
        results.append(await work)

    with asyncio.Runner(loop_factory=_new_loop) if _no_loop() else _Beside() as runner:
        runner.run(keep())
    return results[0]


def _no_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return True
    return False


def _new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


class _Beside(ThreadPoolExecutor):
    def run(self, work: Coroutine[Any, Any, T]) -> T:
        loop = _new_loop()
        task = loop.create_task(work)
        done = self.submit(loop.run_until_complete, asyncio.wait([task]))
        done.add_done_callback(lambda _: loop.close())
        try:
            done.result()
        except KeyboardInterrupt:
            # A notebook's stop button must also stop the spending.
            loop.call_soon_threadsafe(task.cancel)
            raise
        return task.result()


def _session(against: str | Sequence[str], options: Options) -> tuple[Project, Session]:
    for name in options.keys() - Options.__annotations__.keys():
        raise TypeError(f"replay() got an unexpected keyword argument {name!r}")
    given: dict[str, Any] = {k: v for k, v in options.items() if v is not None}
    given["against"] = against
    for option, field in _MANY.items():
        values = given.pop(option, ())
        values = [values] if isinstance(values, str | os.PathLike) else values
        given[field] = [os.fspath(value) for value in values]
    if "baseline_prompt" in given:
        given["baseline_prompt"] = os.fspath(given["baseline_prompt"])
    project = Project.find(Path(given.get("project", ".")))
    if "merge_base" in given:
        if "baseline_rev" in given:
            raise UserError("Give --merge-base or --baseline-rev, not both.")
        given["baseline_rev"] = merge_base(project, given["merge_base"])
    experiment = {name: given[name] for name in Experiment.__struct_fields__ if name in given}
    limits = {name: given[name] for name in Limits.__struct_fields__ if name in given}
    resume, regrade = (
        "latest" if given.get(name) is True else given.get(name) for name in ("resume", "regrade")
    )
    display = given.get("display", Display())
    start = choose_start(project, checked(experiment, Experiment), limits, resume, regrade, display)
    return project, Session(project, start, display)
