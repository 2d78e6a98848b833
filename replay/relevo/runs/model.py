"""A run: all that comparing and reporting need, with no suite or provider at hand."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from relevo.cases.model import Origin, Production, Threshold
from relevo.cases.turns import ToolKind
from relevo.runs.causes import Cause
from relevo.runs.messages import Message
from relevo.runs.routes import Route
from relevo_graders import Answer, Call, Grade, Judgement, Preference
from relevo_proxy.dialects.neutral import Tokens

FORMAT = 2
"""The version of a run's files: its result, its plan and its journal."""


Reach = Literal["none", "partial", "full"]
"""How far checks tell right from wrong. `partial` ones look for words that a denial holds too."""
ControlKind = Literal["edits", "known", "guessed"]
"""Minimal edits of real answers, answers known to be bad, or answers only guessed to be."""


class Side(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One thing under test: a model, with whatever was varied."""

    label: str
    """Unique in its run: `provider:model`, and what sets it apart."""
    model: str
    """For display. It lists several names where cases were recorded on several models."""
    models: tuple[str, ...] = ()
    """Each `provider:model` that answers on this side, the most used first."""
    recorded: bool = False
    """Its answers are the recordings, not fresh calls."""
    effort: str | None = None
    prompt: str | None = None
    parameters: dict[str, Any] = {}


class RunCase(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    digest: str
    own_digest: str = ""
    """A hash of the case without its shared text, so that editing a prompt does not change it."""
    exchange: str | None = None
    """What it was made from, so that it can be erased after its file is gone."""
    suite: str
    conversation: str
    origin: Origin = "written"
    weight: float = 1.0
    category: str | None = None
    site: str | None = None
    rephrases: str | None = None
    signals: tuple[str, ...] = ()
    untested: bool = False
    """A fluent but wrong answer would pass its checks."""
    question: str = ""
    """The user's last message, for reports."""
    messages: tuple[Message, ...] = ()
    """The whole conversation. Runs of the first release have only `question`."""
    recorded: Answer | None = None
    """For a turn, its final message and its writes."""
    is_turn: bool = False
    route: Route = ()
    """For a turn, the route of the recording, or the calls that a person wrote."""
    expected_writes: tuple[Call, ...] | None = None
    """What the recording wrote, or a person expects. None if unknown, or if the recording failed.
    Arguments of None match any."""
    writes_confirmed: bool = False
    """A person or positive feedback vouches for `expected_writes`."""
    unused_fields: tuple[str, ...] = ()
    earlier_writes: tuple[Call, ...] = ()
    """Those that the conversation had made before this case."""


class Pairing(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What is known, without a judge, of a candidate's answer beside the baseline's."""

    same: bool = False
    reach: Reach = "none"
    """How far the checks test the parts in which the two differ."""
    content_gap: int = 0
    """1 if the candidate passes more of the checks that test those parts, and -1 if fewer."""
    allowance: int | None = None
    """The points that the worst case gives back, where short answers differ from the recording."""
    overlap: float = 0.0
    """Where the reach is partial, the ROUGE-L of the two answers."""
    other_facts: bool = False
    """Where the reach is partial, whether they differ in a figure or a negation."""


class Trial(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One case on one side, once."""

    case: str
    side: int
    """An index into `Run.sides`."""
    repeat: int = 0
    status: Literal["answered", "skipped", "missing"] = "answered"
    """`skipped` cannot be asked fairly. `missing` met an outage or a cap: the run is incomplete."""
    cause: Cause | None = None
    """What went wrong with the call. Runs of the first release have none."""
    note: str = ""
    """The cause, in words for the report."""
    changes: tuple[str, ...] = ()
    """What was changed or lost on the way to this model."""
    answer: Answer | None = None
    """For a turn, its final message and its writes."""
    route: Route = ()
    """For a turn, each of its model calls. Tokens, costs and times are sums over them."""
    left_recording: bool = False
    """The model asked for a read that could not be answered, so it knew less than it would."""
    tokens: Tokens | None = None
    cost_usd: float | None = None
    """What the reported usage costs."""
    cold_cost_usd: float | None = None
    """The same tokens with no cache."""
    production_cost_usd: float | None = None
    """The same tokens at the cache rate seen in production."""
    latency_s: float | None = None
    first_token_s: float | None = None
    grades: tuple[Grade, ...] = ()
    pairing: Pairing | None = None
    preference: Preference | None = None
    """A blind pairwise judge's view of a candidate's answer beside the baseline's."""
    judgement: Judgement | None = None
    """The reason for that view, and the kind of fault."""

    def ungraded(self) -> "Trial":
        return replace(self, grades=(), pairing=None, preference=None, judgement=None)


class JudgeUse(Struct, frozen=True, kw_only=True):
    """One rubric under one judge, and how it did on the bad answers planted as controls."""

    name: str
    """`Grade.name` of its grades, or `pairwise`."""
    rubric: str
    model: str
    controls: ControlKind = "known"
    controls_planted: int = 0
    controls_caught: int = 0
    pairs: int = 0
    """For the pairwise judge, the real pairs that it compared."""
    contradictions: int = 0


class AuditPair(Struct, frozen=True, kw_only=True):
    """A person's label on one answer, beside what the run's judge says of the same answer."""

    name: str
    """`Grade.name` of the judge's check."""
    case: str
    model: str
    """`Side.label` of the answer's author."""
    person: bool
    judge: bool | None
    judge_reason: str = ""
    answer_hash: str = ""
    """The same for the models that gave the same answer, which the person labelled once."""


class Run(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    id: str
    at: float
    commit: str | None = None
    sides: tuple[Side, ...]
    """The baseline, then the candidates."""
    repeats: int = 1
    margin: float = 0.05
    thresholds: dict[str, tuple[Threshold, ...]] = {}
    """By suite."""
    production: dict[str, Production] = {}
    """By suite."""
    tool_kinds: dict[str, dict[str, ToolKind]] = {}
    """By suite: which tools only read. Those left out are guessed from their names."""
    prices: dict[str, Any] = {}
    """The prices used, by model."""
    cases: tuple[RunCase, ...]
    trials: tuple[Trial, ...]
    judges: tuple[JudgeUse, ...] = ()
    audit: tuple[AuditPair, ...] = ()
    judge_cost_usd: float | None = 0.0
    spent_usd: float | None = None
    """What all of the run's reported usage costs, with judges. None if any is unpriced."""
    unjudged: int = 0
    """Judgements lost to an outage or a cap. Like a `missing` trial, they leave it incomplete."""
    erased_cases: int = 0
    """How many cases were erased from it afterwards, because they held personal data."""
    notes: tuple[str, ...] = ()
    """Sentences that the report must carry, such as a parameter adapted or a judge missing."""
