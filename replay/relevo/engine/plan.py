"""From an experiment and the suites to the sides, and to what each side is asked."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from relevo.cases import load_suites, task_of, with_prompt
from relevo.cases.model import Case, Suite
from relevo.cases.shared import as_text
from relevo.client import ModelRequest, Target, model_request, resolve
from relevo.engine.options import RECORDED, Experiment
from relevo.errors import NothingToCompare
from relevo.project import Project
from relevo.runs.model import Side
from relevo.wording import listed
from relevo_graders import Task
from relevo_proxy.dialects import DecodeError, decode_request
from relevo_proxy.dialects.neutral import Request, WireRequest
from relevo_proxy.dialects.table import DIALECTS
from relevo_proxy.errors import UserError

_MOST_PROMPT_BYTES = 16 << 20


class Job(Struct, frozen=True, kw_only=True):
    """One case on one side."""

    case: Case
    suite: Suite
    side: int
    task: Task
    ask: ModelRequest | None
    """None on a side that makes no calls."""
    asked: str = ""


class Plan(Struct, frozen=True, kw_only=True):
    suites: tuple[Suite, ...]
    """With only the chosen cases."""
    sides: tuple[Side, ...]
    rows: tuple[tuple[Job, ...], ...]
    """For each case, its job on each side."""
    repeats: int


class _Variant(Struct, frozen=True):
    model: str | None
    """None is each case's baseline model."""
    prompt: str | None
    effort: str | None
    parameters: dict[str, Any]


def make_plan(project: Project, experiment: Experiment, earlier: Side | None = None) -> Plan:
    """`earlier` is the side of another run whose answers are the baseline."""
    suites = _chosen(project, experiment)
    at_revision = _requests_at_revision(project, experiment, suites)
    variants = _variants(experiment)
    prompts = {each.prompt: _read_prompt(Path(each.prompt)) for each in variants if each.prompt}
    calls_baseline = earlier is None and experiment.baseline != RECORDED
    models = _Models(project, experiment, earlier)
    rows = []
    for suite in suites:
        recordings = (case.recorded.provider for case in suite.cases if case.recorded)
        usual = Counter(recordings).most_common(1)
        for case in suite.cases:
            request = _decoded(case, case.request)
            plain = task_of(case, request)
            row = []
            for side, variant in enumerate(variants):
                if side == 0 and not calls_baseline:
                    row.append(Job(case=case, suite=suite, side=0, task=plain, ask=None))
                    continue
                wire = case.request if side else at_revision.get(case.id, case.request)
                if variant.prompt:
                    wire = with_prompt(replace(case, request=wire), prompts[variant.prompt])
                varied = request if wire is case.request else _decoded(case, wire)
                ask = model_request(
                    models.target(variant.model, suite, case, usual[0][0] if usual else None),
                    wire,
                    varied,
                    effort=variant.effort,
                    parameters=variant.parameters,
                    seen=case.recorded.usage if case.recorded else None,
                )
                task = plain if varied is request else task_of(case, varied)
                row.append(
                    Job(case=case, suite=suite, side=side, task=task, ask=ask, asked=_hash(ask))
                )
            rows.append(tuple(row))
    sides = _sides(experiment, variants, rows, earlier)
    return Plan(suites=tuple(suites), sides=sides, rows=tuple(rows), repeats=experiment.repeat)


def _variants(experiment: Experiment) -> list[_Variant]:
    e = experiment
    combinations = itertools.product(
        dict.fromkeys(e.against or [None]),
        dict.fromkeys(e.prompts or [None]),
        dict.fromkeys(e.efforts or [None]),
    )
    return [
        _Variant(None, e.baseline_prompt, e.baseline_effort, e.baseline_parameters),
        *(_Variant(model, prompt, effort, e.parameters) for model, prompt, effort in combinations),
    ]


class _Models:
    """Which model answers a case. Names resolve once, since a suite has few of them."""

    def __init__(self, project: Project, experiment: Experiment, earlier: Side | None) -> None:
        self._project = project
        self._providers = project.providers
        self._experiment = experiment
        self._earlier = earlier
        self._resolved: dict[tuple[str, str | None], Target] = {}
        self._usual: dict[str, str | None] = {}

    def target(self, name: str | None, suite: Suite, case: Case, usual: str | None) -> Target:
        provider = case.recorded.provider if case.recorded else usual
        if name is None:
            name = self._baseline(suite, case)
            if name == recorded_model(case) and provider not in self._providers:
                raise UserError(
                    f"{case.path} was recorded on the provider {provider!r}, which is not set up. "
                    f"Give its url under [providers.{provider}] in replay.toml, or pass "
                    "--baseline MODEL or --baseline recorded."
                )
        elif provider is None and ":" in (baseline := self._named_baseline(suite) or ""):
            provider = baseline.partition(":")[0]
        if (name, provider) not in self._resolved:
            self._resolved[name, provider] = resolve(self._project, name, provider)
        return self._resolved[name, provider]

    def _named_baseline(self, suite: Suite) -> str | None:
        given = self._experiment.baseline
        if self._earlier and ", " not in self._earlier.model:
            given = self._earlier.model
        return suite.baseline if given in (None, RECORDED) else given

    def _baseline(self, suite: Suite, case: Case) -> str:
        if name := self._named_baseline(suite) or recorded_model(case):
            return name
        if suite.name not in self._usual:
            counts = Counter(filter(None, map(recorded_model, suite.cases)))
            self._usual[suite.name] = counts.most_common(1)[0][0] if counts else None
        if name := self._usual[suite.name]:
            return name
        if len(self._experiment.against) == 1 and self._experiment.varies:
            return self._experiment.against[0]
        raise UserError(
            f"The cases of the suite {suite.name!r} were not recorded, so they have no model to "
            f"compare with. Pass --baseline MODEL, or set `baseline` in {suite.path}/suite.yaml."
        )


def recorded_model(case: Case) -> str | None:
    if case.recorded is None or not case.request.model:
        return None
    return f"{case.recorded.provider}:{case.request.model}"


def _sides(
    experiment: Experiment,
    variants: Sequence[_Variant],
    rows: Sequence[Sequence[Job]],
    earlier: Side | None,
) -> tuple[Side, ...]:
    sides: list[Side] = []
    for index, variant in enumerate(variants):
        jobs = [row[index] for row in rows]
        recorded = index == 0 and experiment.baseline == RECORDED
        if index == 0 and earlier:
            sides.append(replace(earlier, label=f"{earlier.label} in {experiment.baseline_run}"))
            continue
        names = (job.ask.target.name if job.ask else recorded_model(job.case) for job in jobs)
        used = [name for name, _ in Counter(filter(None, names)).most_common()]
        if not used:
            raise UserError(
                "--baseline recorded needs harvested cases, and none of these has a recorded "
                "answer. Pass --baseline MODEL."
            )
        revision = experiment.baseline_rev if index == 0 else None
        unique_name = len({Path(each).name for each in experiment.prompts}) == len(
            set(experiment.prompts)
        )
        prompt = variant.prompt and (Path(variant.prompt).name if unique_name else variant.prompt)
        details = [
            "recorded" if recorded else None,
            revision and f"prompts at {revision[:7]}",
            prompt and f"prompt {prompt}",
            variant.effort and f"effort {variant.effort}",
            *(f"{k}={msgspec.json.encode(v).decode()}" for k, v in variant.parameters.items()),
        ]
        shown = ", ".join(filter(None, details))
        label = listed(used, 2) + (f" ({shown})" if shown else "")
        while any(side.label == label for side in sides):
            label += " again"
        sides.append(
            Side(
                label=label,
                model=", ".join(used),
                recorded=recorded,
                effort=variant.effort,
                prompt=prompt,
                parameters=variant.parameters,
            )
        )
    return tuple(sides)


def _refuse_idle_thresholds(suite: Suite) -> None:
    """One on a misspelt check would stay "not yet shown" for ever, and never fail a build."""
    for name in (threshold.grader for threshold in suite.thresholds if threshold.grader):
        known = {check.name for case in suite.cases for check in case.checks}
        if name not in known:
            raise UserError(
                f"{suite.path / 'suite.yaml'}: a threshold's `grader` is `{name}`, but no case has "
                f"such a check. Use one of: {', '.join(sorted(known))}."
            )


def _chosen(project: Project, experiment: Experiment) -> list[Suite]:
    suites = [suite for suite in load_suites(project, experiment.suites) if suite.cases]
    for suite in suites:
        _refuse_idle_thresholds(suite)
    if not suites:
        where = project.evals / (experiment.suites[0] if experiment.suites else "SUITE")
        raise UserError(
            f"There are no cases to replay. Make them from recorded traffic with `replay harvest`, "
            f"or write one in {where}/cases/NAME.yaml. `replay demo` shows both."
        )
    if not (experiment.categories or experiment.cases):
        return suites
    cases = [case for suite in suites for case in suite.cases]
    known = sorted({case.category for case in cases if case.category})
    categories = {category.casefold() for category in experiment.categories}
    for category in experiment.categories:
        if category.casefold() not in map(str.casefold, known):
            have = f"They are {listed(known, 12)}." if known else "No case has one."
            raise UserError(f"No case is in the category {category!r}. {have}")
    named: set[str] = set()
    for pattern in experiment.cases:
        if not (fitting := {case.id for case in cases if _fits(case, pattern)}):
            raise UserError(f"No case fits {pattern!r}. Name one as in --case {cases[0].id}")
        named |= fitting
    kept = {
        case.id
        for case in cases
        if (not categories or (case.category or "").casefold() in categories)
        and (not named or case.id in named)
    }
    if not kept:
        raise UserError("No case fits both --category and --case. Leave one of them out.")
    return [part for suite in suites if (part := _only(suite, kept)).cases]


def _fits(case: Case, pattern: str) -> bool:
    if pattern.endswith((".yaml", ".yml")):
        return case.path.match(pattern)
    return any(fnmatchcase(name, pattern) for name in (case.id, case.id.partition("/")[2]))


def _only(suite: Suite, kept: set[str]) -> Suite:
    """Part of a sample stands for that part of the traffic, not for all of it."""
    cases = tuple(case for case in suite.cases if case.id in kept)
    production = suite.production
    if production and (whole := sum(c.weight for c in suite.cases if c.origin == "sample")):
        share = sum(case.weight for case in cases if case.origin == "sample") / whole
        calls, left_out = round(production.calls * share), round(production.left_out * share)
        production = replace(production, calls=calls, left_out=left_out) if share else None
    return replace(suite, cases=cases, production=production)


def _requests_at_revision(
    project: Project, experiment: Experiment, suites: Sequence[Suite]
) -> dict[str, WireRequest]:
    revision = experiment.baseline_rev
    if revision is None:
        return {}
    old = load_suites(project, [suite.name for suite in suites], prompts_at=revision)
    requests = {case.id: case.request for suite in old for case in suite.cases}
    same = all(requests[case.id] == case.request for suite in suites for case in suite.cases)
    if same and not experiment.against and not replace(experiment, baseline_rev=None).varies:
        raise NothingToCompare(f"No prompt has changed since {revision[:7]}. Nothing was run.")
    return requests


def _read_prompt(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_PROMPT_BYTES + 1)
        text = as_text(data[:_MOST_PROMPT_BYTES])
    except OSError as error:
        raise UserError(f"The prompt {path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        text = "\0"
    if len(data) > _MOST_PROMPT_BYTES:
        raise UserError(f"The prompt {path} is over 16 MB. Check that it is the right file.")
    if "\0" in text:
        raise UserError(f"The prompt {path} is not UTF-8 text. Save it as UTF-8.")
    if not text.strip():
        raise UserError(f"The prompt {path} is empty. Write the system prompt in it.")
    return text


def _decoded(case: Case, wire: WireRequest) -> Request:
    # A header such as Host would let a case file steer a call, and the key with it.
    for name, value in wire.headers.items():
        if name not in DIALECTS[wire.dialect].headers or not value.isprintable():
            raise UserError(f"{case.path}: a replay cannot send the header {name!r}. Remove it.")
    try:
        return decode_request(wire)
    except DecodeError as error:
        raise UserError(f"{case.path}: its request cannot be read ({error}). Correct it.") from None


def _hash(ask: ModelRequest) -> str:
    asked = msgspec.json.encode((ask.target.name, ask.wire, ask.effort, ask.parameters))
    return hashlib.blake2b(asked, digest_size=8).hexdigest()
