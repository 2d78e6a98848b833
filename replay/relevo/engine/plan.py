"""Plans a run: its sides, and the request that each side gets for each case."""

import itertools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import astuple, replace

from relevo.cases import digest_of, is_write, load_suites, task_of, with_prompt
from relevo.cases.model import Case, Suite
from relevo.client import ModelRequest, Target, model_request, resolve
from relevo.engine.choose_cases import chosen_suites
from relevo.engine.saved_turns import would_run_alike
from relevo.errors import NothingToCompare
from relevo.formats import read_text
from relevo.grading import expected_reach, tests_content
from relevo.options import RECORDED, Experiment
from relevo.project import Project
from relevo.runs import Entry, Message, messages_of
from relevo.runs.model import Reach, Side, Trial
from relevo.wording import listed
from relevo_graders import Task, groups
from relevo_proxy.dialects import DecodeError, decode_request, dialect_named
from relevo_proxy.dialects.neutral import Request, Tokens, Usage, WireRequest
from relevo_proxy.errors import UserError


class Job(Struct, frozen=True, kw_only=True):
    """One case on one side."""

    case: Case
    suite: Suite
    side: int
    task: Task
    messages: tuple[Message, ...]
    """The case's own conversation, whatever prompt this side is given."""
    request: ModelRequest | None
    """The request to send, or None on a side that makes no calls."""
    asked: str = ""
    """A hash of the model, the request and a turn's recording. A saved answer is reused only if
    it matches."""
    reach: Reach | None = None
    """How far the case's own and confirmed checks are expected to test an answer."""
    untested: bool = False
    """True if a fluent but wrong answer would pass the case's checks."""
    forces_first_call: bool = False
    """True if the request forces a tool call. The later steps of the turn must not force one."""

    def own(self, entry: Entry | None) -> Entry | None:
        """Return `entry` if it was saved for this job and still holds, and None otherwise."""
        if entry is None or (entry.asked != self.asked and entry.asked != _released_hash(self)):
            return None
        # A step is saved without its tool results, so its settings are compared. A step that has
        # none is from a version that kept them in `asked`.
        if entry.step:
            return entry if entry.step.settings in ("", self.tool_settings) else None
        return entry if self.would_run_alike(entry.trial) else None

    @property
    def tool_settings(self) -> str:
        """Hash the suite's settings that decide which results a turn's tool calls get."""
        return digest_of(_writes(self), self.task.unused_fields, self.suite.read_function_digest)

    def would_run_alike(self, trial: Trial) -> bool:
        return would_run_alike(trial, self.case.turn, self.suite, self.task)


Row = tuple[Job, ...]
"""One case's job on each side."""


class Plan(Struct, frozen=True, kw_only=True):
    suites: tuple[Suite, ...]
    """The run's suites, each reduced to the chosen cases."""
    sides: tuple[Side, ...]
    rows: tuple[Row, ...]
    repeats: int


class _Variant(Struct, frozen=True):
    model: str | None
    """The model's name, or None to use each case's baseline model."""
    prompt: str | None
    effort: str | None
    parameters: dict[str, Any]


class Planner:
    """Turns cases into jobs. It can be given new cases while a run is going on."""

    def __init__(
        self, project: Project, experiment: Experiment, earlier: Side | None = None
    ) -> None:
        """Set up planning. `earlier` is the side of another run whose answers are the baseline."""
        self._experiment = experiment
        self._earlier = earlier
        self._variants = _variants(experiment)
        self._prompts = {v.prompt: _read_prompt(Path(v.prompt)) for v in self._variants if v.prompt}
        self._calls_baseline = earlier is None and experiment.baseline != RECORDED
        self._models = _Models(project, experiment, earlier)

    def row(self, suite: Suite, case: Case, baseline_request: WireRequest | None = None) -> Row:
        """Make a case's job on each side. `baseline_request` is its request at `--baseline-rev`."""
        request = _decoded(case, case.request)
        plain = task_of(case, request)
        reach = expected_reach(case, plain, unconfirmed=False)
        has_matches = any(check.grader in groups.SAME_AS_RECORDED for check in case.checks)
        untested = reach == "none" and not (has_matches and tests_content(case, plain))
        uncalled = Job(
            case=case,
            suite=suite,
            side=0,
            task=plain,
            messages=tuple(messages_of(request, suite.tool_kinds)),
            request=None,
            reach=reach,
            untested=untested,
        )
        jobs = [] if self._calls_baseline else [uncalled]
        for side, variant in enumerate(self._variants[len(jobs) :], len(jobs)):
            wire = baseline_request if side == 0 and baseline_request else case.request
            if variant.prompt:
                wire = with_prompt(replace(case, request=wire), self._prompts[variant.prompt])
            varied = request if wire is case.request else _decoded(case, wire)
            sent = model_request(
                self._models.target(variant.model, suite, case),
                wire,
                varied,
                effort=variant.effort,
                parameters=variant.parameters,
                seen=_usage_of_one_call(case),
            )
            job = replace(
                uncalled,
                side=side,
                task=plain if varied is request else task_of(case, varied),
                request=sent,
                asked=_hash(sent, (case.turn.calls, case.turn.number) if case.turn else ()),
                forces_first_call=_forces_first_call(case, varied),
            )
            jobs.append(job)
        return tuple(jobs)

    def plan(self, suites: Sequence[Suite], rows: Sequence[Row]) -> Plan:
        """Build the plan, naming each side after the models that its jobs use."""
        sides = _sides(self._experiment, self._variants, rows, self._earlier)
        repeats = self._experiment.repeat
        return Plan(suites=tuple(suites), sides=sides, rows=tuple(rows), repeats=repeats)


def make_plan(project: Project, experiment: Experiment, earlier: Side | None = None) -> Plan:
    suites = chosen_suites(project, experiment)
    at_revision = _requests_at_revision(project, experiment, suites)
    planner = Planner(project, experiment, earlier)
    rows = [
        planner.row(suite, case, at_revision.get(case.id))
        for suite in suites
        for case in suite.cases
    ]
    return planner.plan(suites, rows)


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
    """Finds the model that answers a case. Each name is resolved once."""

    def __init__(self, project: Project, experiment: Experiment, earlier: Side | None) -> None:
        self._project = project
        self._experiment = experiment
        self._earlier = earlier
        self._resolved: dict[tuple[str, str | None], Target] = {}
        self._usual: dict[str, str | None] = {}

    def target(self, name: str | None, suite: Suite, case: Case) -> Target:
        if case.recorded:
            provider: str | None = case.recorded.provider
        else:
            provider = (self._most_recorded(suite) or "").partition(":")[0] or None
        if name is None:
            name = self._baseline(suite, case)
            if name == recorded_model(case) and provider not in self._project.providers:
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
        if self._earlier and len(self._earlier.models) == 1:
            given = self._earlier.models[0]
        return suite.baseline if given in (None, RECORDED) else given

    def _most_recorded(self, suite: Suite) -> str | None:
        if suite.name not in self._usual:
            counts = Counter(filter(None, map(recorded_model, suite.cases)))
            self._usual[suite.name] = counts.most_common(1)[0][0] if counts else None
        return self._usual[suite.name]

    def _baseline(self, suite: Suite, case: Case) -> str:
        named = self._named_baseline(suite) or recorded_model(case)
        if name := named or self._most_recorded(suite):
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
        names = (
            job.request.target.name if job.request else recorded_model(job.case) for job in jobs
        )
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
                models=tuple(used),
                recorded=recorded,
                effort=variant.effort,
                prompt=prompt,
                parameters=variant.parameters,
            )
        )
    return tuple(sides)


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
        text = read_text(path, limit_mb=16).replace("\r\n", "\n").removesuffix("\n")
    except OSError as error:
        raise UserError(f"The prompt {path} cannot be read: {error.strerror}.") from None
    if not text.strip():
        raise UserError(f"The prompt {path} is empty. Write the system prompt in it.")
    return text


def _decoded(case: Case, wire: WireRequest) -> Request:
    # A header such as Host would let a case file send a call, and its API key, to another server.
    for name, value in wire.headers.items():
        if name not in dialect_named(wire.dialect).headers or not value.isprintable():
            raise UserError(f"{case.path}: a replay cannot send the header {name!r}. Remove it.")
    try:
        return decode_request(wire)
    except DecodeError as error:
        raise UserError(f"{case.path}: its request cannot be read ({error}). Correct it.") from None


def _usage_of_one_call(case: Case) -> Usage | None:
    """Return what a call used in production. For a turn, that is the mean of its calls."""
    if case.turn is None:
        return case.recorded.usage if case.recorded else None
    counts = [astuple(usage.tokens) for usage in case.turn.usage if usage]
    means = [sum(column) // len(counts) for column in zip(*counts, strict=True)]
    return Usage(Tokens(*means)) if counts else None


def _forces_first_call(case: Case, request: Request) -> bool:
    """Tell whether `tool_choice` forces a tool call in a turn's first step only.

    A model that is always forced can never answer the user, so the app must have lifted it.
    """
    if case.turn is None or request.tool_choice in (None, "auto", "none"):
        return False
    ends_with_call = any(call.final for call in case.turn.own_calls)
    return request.tool_choice != "required" or not ends_with_call


def _writes(job: Job) -> list[str]:
    return [tool for tool in job.task.tools if is_write(tool, job.suite.tool_kinds)]


def _released_hash(job: Job) -> str | None:
    """Return what versions 0.2 and 0.3 saved as a turn's `asked`, which also held its settings."""
    turn, suite = job.case.turn, job.suite
    if turn is None or job.request is None:
        return None
    arguments = [call.arguments for call in turn.calls]
    arguments += [schema.get("properties") for schema in job.task.tools.values()]
    names = {name for each in arguments if isinstance(each, dict) for name in each}
    unused = {field for field in job.case.unused_fields if field.partition(".")[0] in names}
    settings = _writes(job), suite.max_steps, suite.read_function, *sorted(unused)
    return _hash(job.request, (turn.calls, turn.number, *settings))


def _hash(sent: ModelRequest, more: tuple[Any, ...]) -> str:
    return digest_of(sent.target.name, sent.wire, sent.effort, sent.parameters, *more)
