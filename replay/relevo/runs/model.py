"""The data of a run. It is enough to compare and report without the suites or any provider."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from relevo.cases import ToolKind
from relevo.cases.model import Origin, Production, Threshold
from relevo.runs.causes import Cause, Status
from relevo.runs.messages import Message
from relevo.runs.routes import Route
from relevo_graders import Answer, Call, Grade, Judgement, Preference
from relevo_proxy.dialects.neutral import Tokens

FORMAT = 3
"""The version of a run's files: its result, its plan and its journal."""


Reach = Literal["none", "partial", "full"]
"""How well checks tell a right answer from a wrong one. `partial` checks only look for words, which
a negated answer would contain too."""
ControlKind = Literal["edits", "known", "guessed"]
"""The kind of wrong answers that a judge was tested on: minimal edits of real answers, answers
known to be bad, or answers only guessed to be bad."""


class Side(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The baseline or one candidate: a model, with any changed effort, prompt or parameters."""

    label: str
    """A name that is unique in the run: `provider:model`, plus whatever tells this side apart."""
    model: str
    """The model name to display. It lists several if the cases were recorded on several models."""
    models: tuple[str, ...] = ()
    """Each `provider:model` that answers on this side, the most used first."""
    recorded: bool = False
    """True if this side's answers come from the recordings instead of new calls."""
    effort: str | None = None
    prompt: str | None = None
    parameters: dict[str, Any] = {}


class RunCase(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    digest: str
    own_digest: str = ""
    """A hash of the case without its shared text, so that editing a prompt does not change it."""
    exchange: str | None = None
    """The id of the case's source exchange, kept so that it can be erased after its file is
    gone."""
    suite: str
    conversation: str
    origin: Origin = "written"
    extreme: str | None = None
    weight: float = 1.0
    cost_weight: float | None = None
    """The case's weight when production's cost is predicted, or None if it has no such weight."""
    category: str | None = None
    site: str | None = None
    rephrases: str | None = None
    signals: tuple[str, ...] = ()
    untested: bool = False
    """True if a fluent but wrong answer would pass the case's checks."""
    question: str = ""
    """The user's last message, for reports."""
    messages: tuple[Message, ...] = ()
    """The whole conversation. Runs of the first release have only `question`."""
    recorded: Answer | None = None
    """The answer recorded in production. For a turn, it is the final message and the writes."""
    is_turn: bool = False
    may_write: bool = True
    """False if the model is offered no tool that writes."""
    conversation_turns: int = 1
    """How many turns its conversation had, whether they are cases or not."""
    conversation_writes: bool = False
    """True if the recorded model took an action, such as a write call, in any of those turns."""
    route: Route = ()
    """For a turn, the route of the recording, or the calls that a person wrote."""
    expected_writes: tuple[Call, ...] | None = None
    """The write calls that the recording made, or that a person expects. It is None if they are
    unknown or the recording failed. A call whose arguments are None matches any arguments."""
    writes_confirmed: bool = False
    """True if a person or positive feedback confirmed `expected_writes`."""
    unused_fields: tuple[str, ...] = ()
    earlier_writes: tuple[Call, ...] = ()
    """The write calls that the conversation made before this case."""


class Pairing(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How a candidate's answer compares with the baseline's, as far as is known without a judge."""

    same: bool = False
    other_commentary: bool = False
    """True if the answers are the same, but the candidate says something between its tool calls
    that the baseline does not."""
    reach: Reach = "none"
    """How well the checks test the parts in which the two answers differ."""
    content_gap: int = 0
    """1 if the candidate passes more of the checks that test those parts, and -1 if fewer."""
    allowance: int | None = None
    """How far to raise the case's worst-case score when short answers differ and no check shows
    which is right: by 1 if the candidate matches the recording, and by 1 if the baseline does not.
    It is None if no allowance applies."""
    overlap: float = 0.0
    """The ROUGE-L score of the two answers. It is set only if `reach` is `partial`."""
    other_facts: bool = False
    """True if the answers differ in a number or a negation. It is set only if `reach` is
    `partial`."""


class Trial(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The result of running one case on one side, once."""

    case: str
    side: int
    """An index into `Run.sides`."""
    repeat: int = 0
    status: Status = "answered"
    """A trial is `skipped` if it or the trial to compare it with cannot be run. It is `missing` if
    an outage or a spending limit stopped it, which leaves the run incomplete."""
    cause: Cause | None = None
    """What went wrong with the call. Runs of the first release have none."""
    note: str = ""
    """The cause, in words for the report."""
    changes: tuple[str, ...] = ()
    """The parts of the request that were changed or dropped to suit this model."""
    answer: Answer | None = None
    """The model's answer. For a turn, it is the final message and the writes."""
    has_logprobs: bool = False
    """True if the reply gave its tokens' log probabilities, which a request must ask for."""
    reasoning_in_text: bool = False
    """True if the reply's text began with reasoning. `answer` omits it, but an app would get it."""
    route: Route = ()
    """The steps of a turn. The trial's tokens, costs and times are sums over them."""
    left_recording: bool = False
    """True if the model called a read tool for which no result was available, so that it had less
    information than it would have in production."""
    read_function_digest: str = ""
    """For a turn, the hash of the suite's `read_function` when it ran."""
    tokens: Tokens | None = None
    cost_usd: float | None = None
    """The cost of the usage that the provider reported."""
    cold_cost_usd: float | None = None
    """The cost of the same tokens without prompt caching."""
    production_cost_usd: float | None = None
    """The cost of the same tokens at the cache hit rate seen in production."""
    later_share: float = 0.0
    """The share of `cold_cost_usd` and `production_cost_usd` that is a predicted change in later
    turns. Those have this turn in their history, so they cost more if it is longer than the
    recorded turn, and less if it is shorter."""
    latency_s: float | None = None
    first_token_s: float | None = None
    grades: tuple[Grade, ...] = ()
    format_change: str = ""
    """How the answer departs from its call site's usual format, if it does."""
    pairing: Pairing | None = None
    preference: Preference | None = None
    """Whether a blind pairwise judge found this answer better or worse than the baseline's."""
    judgement: Judgement | None = None
    """The judge's reason for `preference`, and the kind of fault that it found."""

    @property
    def commentary(self) -> list[str]:
        """List the texts that came with a turn's tool calls, before its final message."""
        return [step.text.strip() for step in self.route[:-1] if step.text.strip()]

    @property
    def answer_with_commentary(self) -> Answer | None:
        """Return the answer with its commentary put first, since many apps show both to users."""
        if self.answer is None or not (commentary := self.commentary):
            return self.answer
        lines = [f"[between tool calls] {text}" for text in commentary]
        return replace(self.answer, text="\n".join([*lines, f"[at the end] {self.answer.text}"]))

    def ungraded(self) -> "Trial":
        return replace(self, grades=(), pairing=None, preference=None, judgement=None)


class JudgeUse(Struct, frozen=True, kw_only=True):
    """One judge model used with one rubric, and how many planted wrong answers it caught."""

    name: str
    """The `Grade.name` of this judge's grades, or `pairwise` for the pairwise judge."""
    rubric: str
    model: str
    controls: ControlKind = "known"
    controls_planted: int = 0
    controls_caught: int = 0
    pairs: int = 0
    """The number of real answer pairs that the pairwise judge compared."""
    contradictions: int = 0


class AuditPair(Struct, frozen=True, kw_only=True):
    """A person's label on one answer, beside what the run's judge says of the same answer."""

    name: str
    """`Grade.name` of the judge's check."""
    case: str
    model: str
    """The `Side.label` of the model that gave the answer."""
    person: bool
    judge: bool | None
    judge_reason: str = ""
    answer_hash: str = ""
    """A hash of the answer. Models that gave the same answer share it, and share one label."""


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
    """Each suite's thresholds, by suite name."""
    production: dict[str, Production] = {}
    """The production traffic that each suite was sampled from, by suite name."""
    tool_kinds: dict[str, dict[str, ToolKind]] = {}
    """Whether each tool reads or writes, by suite name. For a tool not listed, its name decides."""
    prices: dict[str, Any] = {}
    """The prices used, by model."""
    cases: tuple[RunCase, ...]
    trials: tuple[Trial, ...]
    judges: tuple[JudgeUse, ...] = ()
    audit: tuple[AuditPair, ...] = ()
    judge_cost_usd: float | None = 0.0
    spent_usd: float | None = None
    """The cost of all reported usage, including the judges'. It is None if a model has no price."""
    unjudged: int = 0
    """The number of judgements lost to an outage or a spending limit. If there are any, the run is
    incomplete."""
    erased_cases: int = 0
    """How many cases were erased from the run afterwards, because they held personal data."""
    notes: tuple[str, ...] = ()
    """Sentences that the report must carry, such as a parameter adapted or a judge missing."""
