"""A suite once loaded: shared text filled in, weights worked out and expectations parsed."""

from datetime import datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct

from relevo.cases.turns import ToolKind, Turn
from relevo_graders import Answer, Check, Rubric
from relevo_proxy.dialects.neutral import Usage, WireRequest

Origin = Literal["written", "imported", "sample", "failure", "extreme", "action"]
"""Why a case is in its suite. Only `sample` cases were drawn at random, so only they estimate
production. `action` cases are whole conversations' turns, added to test an agent's write calls."""


class Recording(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """What production answered. It may be wrong."""

    provider: str
    at: datetime
    answer: Answer
    usage: Usage | None = None
    cost_usd: float | None = None
    latency_s: float | None = None


class Case(Struct, frozen=True, kw_only=True):
    id: str
    """`SUITE/NAME`, where NAME is the file's stem."""
    path: Path
    digest: str
    """A hash of the request and expectations."""
    own_digest: str = ""
    """A hash of the case without shared text and the suite's settings, so that editing a prompt
    does not change it."""
    request: WireRequest
    """The request to replay. For an `input` case it is an OpenAI Chat request with no model
    name."""
    checks: tuple[Check, ...] = ()
    """The case's own checks and those of its suite."""
    recorded: Recording | None = None
    turn: Turn | None = None
    """The agent's whole turn, or None if the case is a single model call."""
    origin: Origin = "written"
    extreme: str | None = None
    """What harvest found unusual about the call, such as `hostile`."""
    signals: dict[str, str] = {}
    """Why the recorded answer is a failure: each signal's reason, by name."""
    note: str | None = None
    """The comment that came with feedback on the recorded answer."""
    weight: float = 1.0
    """For a `sample` case, how many recorded calls it stands for."""
    category: str | None = None
    site: str | None = None
    conversation: str
    """The conversation's id. The statistics treat cases with the same id as one cluster."""
    rephrases: str | None = None
    """A key shared by the cases that ask the same question in different words."""
    surrogates: dict[str, tuple[str, ...]] = {}
    """The made-up values that replace personal data in this case, by kind of data."""
    accepted: bool = True
    unused_fields: tuple[str, ...] = ()
    """The JSON fields and tool arguments that the suite ignores when it compares two answers."""
    slots: dict[str, str] = {}
    """The values that fill the variable parts (slots) of the case's system prompt."""
    source_id: str | None = None
    """The id of the recorded exchange or table row that the case was made from."""


class Threshold(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    metric: Literal["pass_rate", "f1", "mean", "flagged", "cost_usd", "latency_p95_s"]
    grader: str | None = None
    """The name of the check that a `mean` or `flagged` threshold applies to."""
    min: float | None = None
    max: float | None = None


class Production(Struct, frozen=True, kw_only=True):
    """The traffic that a suite's sample was drawn from."""

    calls: int
    days: float
    left_out: int = 0
    """The number of calls that no case stands for, so that no verdict covers them."""
    cache_rate: float | None = None
    """The share of input tokens that was read from a cache."""
    filtered: bool = False
    """True if the sample was drawn only from some call sites, models or categories."""


class Suite(Struct, frozen=True, kw_only=True):
    name: str
    path: Path
    cases: tuple[Case, ...]
    baseline: str | None = None
    judge: str | None = None
    rubrics: dict[str, Rubric] = {}
    margin: float = 0.05
    thresholds: tuple[Threshold, ...] = ()
    production: Production | None = None
    cost_weights: dict[str, float] = {}
    """The weights that predict production's cost, by case id. See `cases.cost_weights`."""
    tool_kinds: dict[str, ToolKind] = {}
    """Whether each tool reads or writes. For a tool that is not listed, its name decides."""
    max_steps: int | None = None
    read_function: str | None = None
    read_function_digest: str = ""
    """A hash of that function's name and, if it is in the project, of its file."""
