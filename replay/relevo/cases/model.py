"""A suite once loaded: shared text filled in, weights worked out and expectations parsed."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from relevo.cases.turns import ToolKind, Turn
from relevo_graders import Answer, Check, Rubric
from relevo_proxy.dialects.neutral import Usage, WireRequest

Origin = Literal["written", "imported", "sample", "failure", "extreme", "action"]
"""Only `sample` cases were drawn at random from all traffic, so only they estimate production.
`action` cases are the turns of conversations that write, added for the verdict on actions."""


class Recorded(Struct, frozen=True, kw_only=True):
    """What production answered. It may be wrong."""

    provider: str
    answer: Answer
    at: float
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
    """The same without shared text and the suite's settings, so it outlives an edited prompt."""
    request: WireRequest
    """An `input` case is an OpenAI Chat request whose model is empty."""
    checks: tuple[Check, ...] = ()
    """Its own and the suite's."""
    recorded: Recorded | None = None
    turn: Turn | None = None
    """Set if the case is an agent's whole turn, and not one model call."""
    origin: Origin = "written"
    signals: dict[str, str] = {}
    """Why the recorded answer is a failure: each signal's reason, by name."""
    note: str | None = None
    """What came with feedback."""
    weight: float = 1.0
    """For a `sample` case, how many recorded calls it stands for."""
    category: str | None = None
    site: str | None = None
    conversation: str
    """Cases that share it are one cluster."""
    rephrases: str | None = None
    """Cases that share it ask one question in other words."""
    surrogates: dict[str, tuple[str, ...]] = {}
    """The made-up values in it, by kind."""
    accepted: bool = True
    unused_fields: tuple[str, ...] = ()
    """The suite's: JSON fields and arguments in which answers may differ and still be the same."""
    slots: dict[str, str] = {}
    """The values of its system prompt's slots."""
    source_id: str | None = None
    """The exchange, or the row of a table, that it was made from."""


class Threshold(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    metric: Literal["pass_rate", "f1", "mean", "flagged", "cost_usd", "latency_p95_s"]
    grader: str | None = None
    """For `mean` and `flagged`: the name of the check."""
    min: float | None = None
    max: float | None = None


class Production(Struct, frozen=True, kw_only=True):
    """The traffic that a suite's sample was drawn from."""

    calls: int
    days: float
    left_out: int = 0
    """Calls that could not become cases, and so lie outside any verdict."""
    cache_rate: float | None = None
    """The share of input tokens that was read from a cache."""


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
    tool_kinds: dict[str, ToolKind] = {}
    """Which tools only read. Those left out are guessed from their names."""
    max_steps: int | None = None
    read_function: str | None = None
