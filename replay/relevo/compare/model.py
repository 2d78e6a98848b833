"""The report. Its JSON form is a public interface: add to it, and rename nothing."""

from typing import Literal

from msgspec import Struct

from relevo.compare.action_faults import FaultKind
from relevo.grading.trust import Doubt
from relevo.stats.estimate import Estimate as Estimate
from relevo_graders import Fault

Verdict = Literal["safe", "worse", "inconclusive"]
CostBasis = Literal["production", "cold", "billed"]
"""At production's cache rate, with no cache, or as the replay's own calls were billed."""


class Latency(Struct, frozen=True):
    p50: float
    p95: float


class Group(Struct, frozen=True, kw_only=True):
    """One category, call site or other part of the cases, on those that both sides answered."""

    name: str
    cases: int
    baseline: Estimate | None
    candidate: Estimate | None
    delta: Estimate | None
    verdict: Verdict
    """Corrected for the number of groups. The intervals are not."""
    regressed: int = 0
    improved: int = 0


class Site(Group, frozen=True, kw_only=True):
    """A call site. Costs are per task, on the basis of the headline's, and latencies are means."""

    baseline_cost_usd: float | None = None
    cost_usd: float | None = None
    cost_change: Estimate | None = None
    baseline_latency_s: float | None = None
    latency_s: float | None = None
    latency_change: Estimate | None = None
    monthly_saving_usd: Estimate | None = None
    """None without a random sample of at least twelve hours of traffic."""


class GraderResult(Struct, frozen=True, kw_only=True):
    """One named check, on the cases that have it."""

    name: str
    role: str
    cases: int
    pass_rate: Estimate | None
    score: Estimate | None
    ungraded: int = 0
    corrected: Estimate | None = None
    """For a judge with enough labels, the pass rate with its errors taken out."""


class FieldResult(Struct, frozen=True, kw_only=True):
    """One field of the JSON answers, on the cases whose checks compare it."""

    name: str
    role: str
    """`content` is against an expected value, and `agreement` against an unconfirmed recording."""
    cases: int
    accuracy: Estimate | None


class LabelResult(Struct, frozen=True, kw_only=True):
    label: str
    cases: int
    precision: float | None
    """None where the label was never given."""
    recall: float | None
    """None where the label was never expected."""
    f1: float


class Classification(Struct, frozen=True, kw_only=True):
    """One suite's labels. Averages are macro, over the expected labels; undefined counts as 0."""

    suite: str
    precision: float
    recall: float
    f1: Estimate
    labels: tuple[LabelResult, ...]
    confusion: dict[str, dict[str, int]]
    """Answers, by expected label and then by given label."""


class Cost(Struct, frozen=True, kw_only=True):
    """In USD. `production` is at production's cache rate, and `cold` is with no cache."""

    per_task: Estimate | None = None
    per_passing_task: float | None = None
    production_per_task: float | None = None
    cold_per_task: float | None = None
    production_monthly: float | None = None
    cold_monthly: float | None = None
    spent: float | None = None
    """What this model's calls cost in this run."""


class ThresholdResult(Struct, frozen=True, kw_only=True):
    suite: str
    metric: str
    grader: str | None
    min: float | None
    max: float | None
    estimate: Estimate | None
    status: Literal["met", "missed", "not_shown"]
    reason: str = ""
    """Why there is no estimate."""


class Turns(Struct, frozen=True, kw_only=True):
    """One model's means over the cases that are an agent's whole turn."""

    cases: int
    model_calls: float | None
    tool_calls: float | None
    tokens: float | None
    """Of every kind, read and written."""
    cost_usd: float | None
    latency_s: float | None
    left_recording: float | None
    """The share of turns in which it asked for a read that could not be answered."""
    step_limit: int
    """The turns that were stopped at the step limit."""


class ModelResult(Struct, frozen=True, kw_only=True):
    """Rates and means are on the cases that it shares with the model that it is compared with.

    Where the run has a random sample, they are on that, weighted back to traffic.
    """

    model: str
    cases: int
    """Every case that it answered."""
    pass_rate: Estimate | None
    agreement: Estimate | None
    tokens: dict[str, float] | None
    """Means per task, by kind."""
    cost_usd: float | None
    latency_s: Latency | None
    first_token_s: Latency | None = None
    mean_latency_s: Estimate | None = None
    cost: Cost = Cost()
    turns: Turns | None = None
    graders: tuple[GraderResult, ...] = ()
    fields: tuple[FieldResult, ...] = ()
    """The least accurate first."""
    classification: tuple[Classification, ...] = ()
    thresholds: tuple[ThresholdResult, ...] = ()
    noise: Estimate | None = None
    """How often one repeat of a case passes and another fails. None without repeats."""
    flaky: tuple[str, ...] = ()
    """The cases that both passed and failed."""
    ungraded: int = 0
    skipped: int = 0
    missing: int = 0
    skip_reasons: dict[str, int] = {}
    failure_reasons: dict[str, int] = {}
    """Where the model or its limits were at fault, such as its context, and in how many cases."""
    changes: dict[str, int] = {}
    """What was changed or lost on the way to this model, and in how many cases."""


class Delta(Struct, frozen=True, kw_only=True):
    """Candidate minus baseline, paired by case."""

    pass_rate: Estimate | None
    """What the verdict rests on. With enough audit labels it carries the judge's error."""
    cost_usd: Estimate | None
    latency_s: Estimate | None
    agreement: Estimate | None = None
    uncorrected_pass_rate: Estimate | None = None
    """The plain difference, where `pass_rate` carries the judge's error."""
    cost_ratio: float | None = None
    """The headline's change in cost: -0.4 is 40% less."""
    cost_basis: CostBasis | None = None
    latency_ratio: float | None = None
    cost_change: Estimate | None = None
    """`cost_usd` as a share of the baseline's, with an interval of its own."""
    latency_change: Estimate | None = None


class ByWords(Struct, frozen=True, kw_only=True):
    """The answers that were settled only by holding the right words, and how far they moved."""

    answers: int
    overlap: float
    """Their mean ROUGE-L with the baseline's answers: 1 is the same words in the same order."""
    other_facts: int
    """Those that differ from the baseline's in a figure or a negation."""
    spot_checked: int
    """Others like them that a judge compared."""


class Evidence(Struct, frozen=True, kw_only=True):
    """What the verdict rests on. Counts are of cases."""

    enough: bool
    content_share: float
    """The share of the weight that is settled."""
    margin: float
    """The suite's, reduced for a baseline that seldom passes and a judge that misses errors."""
    share_caught: float = 1.0
    """The share of planted errors that the weakest judge caught, which multiplies the margin."""
    settled_by: dict[str, int] = {}
    """By `same`, `checks`, `words`, `judge` and `failure`."""
    by_words: ByWords | None = None
    unsettled: int
    """The answers differ where no check looks, and no judge has compared them."""
    ungraded: int
    """An answer or a grade is missing."""
    skipped: int = 0
    suspect_checks: int = 0
    """Both models fail so many cases that the checks may be at fault."""
    left_recording: int = 0
    """A model lost after it asked for a tool's result that was not recorded."""
    worst_case: Estimate | None
    """The difference if every case that is not settled went against the candidate."""
    groups_in_doubt: tuple[str, ...] = ()
    """The categories, sites and suites that have clearly broken in that worst case."""
    unproven_judges: tuple[str, ...] = ()


class Confirmation(Struct, frozen=True, kw_only=True):
    """One run on fresh cases that has an 80% chance of settling the verdict."""

    cases: int
    conversations: int
    """The independent conversations that those cases must come from."""
    cost_usd: float | None


class Failures(Struct, frozen=True, kw_only=True):
    """Of the cases that failed in production, how many now pass. Repeats count as fractions."""

    cases: int
    fixed: float
    fixed_by_baseline: float | None
    """By a second run of the baseline. None when the baseline is the recording."""


class Preference(Struct, frozen=True, kw_only=True):
    """A blind pairwise judge's view of the candidate's answers. Only a material gap counts."""

    better: int
    same: int
    worse: int
    win_share: float | None = None
    """How often it preferred the candidate, however slightly, with a tie as half. It decides
    nothing."""


class ActionFault(Struct, frozen=True, kw_only=True):
    """One way in which writes differ from the expected ones, and in how many cases."""

    kind: FaultKind
    tool: str
    argument: str | None
    cases: int
    baseline_cases: int
    examples: tuple[str, ...]


class Actions(Struct, frozen=True, kw_only=True):
    """The verdict on writes. Counts are of the conversations in which anyone writes."""

    verdict: Verdict
    conversations: int
    margin: float
    delta: Estimate | None
    """The difference in the share of conversations whose writes are all right."""
    worst_case: Estimate | None
    """The same if every doubtful write was wrong."""
    settled_share: float
    wrong: int
    baseline_wrong: int
    doubtful: int
    """Its writes differ from the recording's, or are unknown, and nothing shows which is right."""
    baseline_doubtful: int
    faults: tuple[ActionFault, ...] = ()
    unmatched: tuple[str, ...] = ()
    """The turns with a kind of slip that the baseline never makes. Each rules out `safe`."""


CauseKind = Literal[
    "field",
    "argument",
    "missing_call",
    "extra_call",
    "repeated_call",
    "reordered_call",
    "check",
    "judge",
    "no_answer",
]


class Example(Struct, frozen=True):
    case: str
    reason: str


class LossCause(Struct, frozen=True, kw_only=True):
    """One thing that went wrong, with every case of the run in which it did, sampled or not."""

    name: str
    """The cause in a few words."""
    kind: CauseKind
    check: str | None = None
    tool: str | None = None
    field: str | None = None
    """The JSON field, or the tool's argument."""
    fault: Fault | None = None
    """The kind of fault that a judge named."""
    statement: str | None = None
    """What a `must` asks for, or why there was no answer."""
    regressed: tuple[str, ...]
    """The cases that got worse in this way."""
    unsettled: tuple[str, ...] = ()
    """The cases that differ in this way, where nothing shows which answer is right."""
    example: Example

    @property
    def cases(self) -> tuple[str, ...]:
        return (*self.regressed, *self.unsettled)


class CandidateResult(ModelResult, frozen=True, kw_only=True):
    verdict: Verdict
    sentence: str
    """The verdict in plain words."""
    advice: tuple[str, ...] = ()
    """What would settle an inconclusive verdict."""
    delta: Delta
    baseline: ModelResult | None = None
    """The baseline's figures on this candidate's cases, where they are not the report's."""
    paired: int = 0
    """The cases behind `delta.pass_rate`."""
    clusters: int = 0
    regressed: int = 0
    improved: int = 0
    coverage: float | None = None
    """The share of the traffic, or without a sample of the cases, that both sides answered."""
    causes: tuple[LossCause, ...] = ()
    """Why cases got worse, the largest cause first."""
    evidence: Evidence | None = None
    actions: Actions | None = None
    """None where nobody writes. Otherwise `safe` needs its verdict to be `safe` too."""
    confirmation: Confirmation | None = None
    categories: tuple[Group, ...] = ()
    sites: tuple[Site, ...] = ()
    suites: tuple[Group, ...] = ()
    outside_sample: tuple[Group, ...] = ()
    """Written, extreme and failure cases beside a random sample. They can only make it `worse`."""
    failures: Failures | None = None
    preference: Preference | None = None

    @property
    def groups(self) -> tuple[Group, ...]:
        return (*self.categories, *self.sites, *self.suites, *self.outside_sample)


class JudgeResult(Struct, frozen=True, kw_only=True):
    name: str
    model: str
    controls_planted: int
    controls_caught: int
    labels: int
    """A person's labels that the judge also graded."""
    agreement: Estimate | None
    kappa: Estimate | None
    trusted: bool
    """It may carry a `safe` verdict."""
    doubt: Doubt | None = None
    """Why it is not trusted."""
    pairs: int = 0
    contradictions: int = 0
    """The pairs on which it found a material gap both ways."""


class Report(Struct, frozen=True, kw_only=True):
    format: int = 1
    run: str
    at: str
    commit: str | None = None
    margin: float
    scope: Literal["traffic", "cases"] = "cases"
    """`traffic` has a random sample. `cases` holds on these cases only."""
    suites: tuple[str, ...] = ()
    cases: int = 0
    repeats: int = 1
    baseline: ModelResult
    candidates: tuple[CandidateResult, ...]
    judges: tuple[JudgeResult, ...] = ()
    judge_cost_usd: float | None = 0.0
    spent_usd: float | None = None
    """All that the run was charged, judges included."""
    monthly_calls: float | None = None
    cache_rate: float | None = None
    """The share of production's input tokens that was read from a cache."""
    too_easy: bool = False
    unused_fields: tuple[str, ...] = ()
    """The fields that the suites list as unused, which no comparison looks at."""
    untested: tuple[str, ...] = ()
    """The cases whose checks a fluent but wrong answer would pass."""
    complete: bool = True
    notes: tuple[str, ...] = ()

    def baseline_for(self, candidate: CandidateResult) -> ModelResult:
        """Return the baseline's figures on the same cases as the candidate's."""
        return candidate.baseline or self.baseline
