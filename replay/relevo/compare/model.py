"""The report. Its JSON form is a public interface: add to it, and rename nothing."""

from typing import Literal

from msgspec import Struct

from relevo.compare.action_faults import FaultKind
from relevo.grading import Doubt
from relevo.stats.estimate import Estimate as Estimate
from relevo_graders import Fault

Verdict = Literal["safe", "worse", "inconclusive"]
CostBasis = Literal["production", "cold", "billed"]
"""How a cost is computed: at production's cache hit rate, with no cache, or as the replay's own
calls were billed."""


class Latency(Struct, frozen=True):
    p50: float
    p95: float


class Group(Struct, frozen=True, kw_only=True):
    """Results for one category, call site or other group, on the cases that both sides answered."""

    name: str
    cases: int
    baseline: Estimate | None
    candidate: Estimate | None
    delta: Estimate | None
    verdict: Verdict
    """The group's verdict. It is corrected for multiple comparisons, but the intervals are not."""
    regressed: int = 0
    improved: int = 0


class Site(Group, frozen=True, kw_only=True):
    """Results for one call site. Costs are per task, computed as `Delta.cost_basis` says. Latencies
    are means."""

    baseline_cost_usd: float | None = None
    cost_usd: float | None = None
    cost_change: Estimate | None = None
    baseline_latency_s: float | None = None
    latency_s: float | None = None
    latency_change: Estimate | None = None
    monthly_saving_usd: Estimate | None = None
    """The projected saving per month. It needs a random sample of at least twelve hours of
    traffic."""


class GraderResult(Struct, frozen=True, kw_only=True):
    """The results of one named check, on the cases that have it."""

    name: str
    role: str
    cases: int
    pass_rate: Estimate | None
    score: Estimate | None
    ungraded: int = 0
    corrected: Estimate | None = None
    """The pass rate corrected for the judge's errors. It is set only if there are enough labels."""


class FieldResult(Struct, frozen=True, kw_only=True):
    """The accuracy of one field of the JSON answers, on the cases whose checks compare it."""

    name: str
    role: str
    """It is `content` if the field is compared with an expected value, and `agreement` if it is
    compared with an unconfirmed recording."""
    cases: int
    accuracy: Estimate | None


class LabelResult(Struct, frozen=True, kw_only=True):
    label: str
    cases: int
    precision: float | None
    """The label's precision, or None if the model never gave this label."""
    recall: float | None
    """The label's recall, or None if no case expected this label."""
    f1: float


class Classification(Struct, frozen=True, kw_only=True):
    """Classification metrics for one suite. They are macro averages over the expected labels, in
    which an undefined value counts as 0."""

    suite: str
    precision: float
    recall: float
    f1: Estimate
    labels: tuple[LabelResult, ...]
    confusion: dict[str, dict[str, int]]
    """The confusion matrix: the number of answers by expected label, and then by given label."""


class Cost(Struct, frozen=True, kw_only=True):
    """A model's costs in USD. The `production` fields assume production's cache hit rate, and the
    `cold` fields assume no cache."""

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
    """The mean number of tokens in a turn, counting input and output of every kind."""
    cost_usd: float | None
    latency_s: float | None
    left_recording: float | None
    """The share of turns in which the model called a read tool for which no result was
    available."""
    step_limit: int
    """The number of cases in which a turn was stopped at the step limit."""


class ModelResult(Struct, frozen=True, kw_only=True):
    """The results of one model.

    Rates and means cover only the cases that the other model answered too. If the run has a random
    sample, they cover only that sample, weighted to stand for the traffic.
    """

    model: str
    cases: int
    """The number of cases that the model answered, whether or not the other model did."""
    pass_rate: Estimate | None
    agreement: Estimate | None
    tokens: dict[str, float] | None
    """The mean number of tokens per task, by kind of token."""
    cost_usd: float | None
    latency_s: Latency | None
    first_token_s: Latency | None = None
    mean_latency_s: Estimate | None = None
    cost: Cost = Cost()
    turns: Turns | None = None
    graders: tuple[GraderResult, ...] = ()
    fields: tuple[FieldResult, ...] = ()
    """The accuracy of each JSON field, with the least accurate first."""
    classification: tuple[Classification, ...] = ()
    thresholds: tuple[ThresholdResult, ...] = ()
    noise: Estimate | None = None
    """The chance that two repeats of the same case disagree. It is None without repeats."""
    flaky: tuple[str, ...] = ()
    """The cases that both passed and failed."""
    ungraded: int = 0
    skipped: int = 0
    missing: int = 0
    skip_reasons: dict[str, int] = {}
    failure_reasons: dict[str, int] = {}
    """The number of cases that failed for each reason that lies with the model or its limits, such
    as a context window that is too small."""
    changes: dict[str, int] = {}
    """The number of cases affected by each change that was made to the request to suit this
    model."""


class Delta(Struct, frozen=True, kw_only=True):
    """The candidate's results minus the baseline's, paired by case."""

    pass_rate: Estimate | None
    """The difference in pass rate, on which the verdict rests. With enough audit labels, it is
    corrected for the judge's errors."""
    cost_usd: Estimate | None
    latency_s: Estimate | None
    agreement: Estimate | None = None
    uncorrected_pass_rate: Estimate | None = None
    """The difference before correction. It is set only if `pass_rate` is corrected."""
    cost_ratio: float | None = None
    """The relative change in cost that the headline shows: -0.4 means 40% less."""
    cost_basis: CostBasis | None = None
    latency_ratio: float | None = None
    cost_change: Estimate | None = None
    """`cost_usd` as a share of the baseline's, with an interval of its own."""
    latency_change: Estimate | None = None


class ByWords(Struct, frozen=True, kw_only=True):
    """The answers that were settled only by containing the right words, and how much they differ
    from the baseline's."""

    answers: int
    overlap: float
    """Their mean ROUGE-L with the baseline's answers: 1 is the same words in the same order."""
    other_facts: int
    """The number of these answers that differ from the baseline's in a number or a negation."""
    spot_checked: int
    """The number of similar answers that a judge compared as a spot check."""
    unconfirmed: int = 0
    """The number of these answers that are in suites with no spot check."""


class FormatChange(Struct, frozen=True, kw_only=True):
    """The answers at one call site that depart from its usual format."""

    site: str
    """The call site, or the suite for cases that have none."""
    cases: int
    commonest: str
    """The commonest departure, in words."""
    example: str = ""
    """The id of a case with that departure."""


class RareKind(Struct, frozen=True, kw_only=True):
    """A kind of call that is too rare for the pass rate to protect, and that may be broken."""

    name: str
    """What the calls share, such as `the answer says “block”`."""
    conversations: int
    lost: int
    """The candidate's losses minus its wins in them, if every unsettled case is a loss."""
    cases: tuple[str, ...]
    """The cases that it lost, or that are unsettled."""


class Evidence(Struct, frozen=True, kw_only=True):
    """What the verdict rests on. Counts are of cases."""

    enough: bool
    """True if the evidence could carry `safe`: enough cases are settled, the worst case stays
    within the margin, no rare kind is broken, and the judges are trusted."""
    content_share: float
    """The weighted share of the cases whose comparison is settled."""
    margin: float
    """The margin that `safe` must meet. It is the suite's margin, reduced if the baseline seldom
    passes or a judge misses errors."""
    share_caught: float = 1.0
    """The share of planted errors that the weakest judge caught, which multiplies the margin."""
    settled_by: dict[str, int] = {}
    """The number of cases settled by each of `same`, `checks`, `words`, `judge` and `failure`."""
    by_words: ByWords | None = None
    unread_commentary: int = 0
    """The number of turns that count as the same, although the candidate says something else
    between its tool calls. A judge would have read that text."""
    other_format: tuple[FormatChange, ...] = ()
    """The cases whose answer the app may not be able to read, by call site, largest first."""
    unsettled: int
    """Cases whose answers differ in a part that no check tests, and that no judge has compared."""
    ungraded: int
    """Cases that lack an answer or a grade."""
    skipped: int = 0
    suspect_checks: int = 0
    """Cases left unsettled because both models fail so often that the checks may be at fault."""
    left_recording: int = 0
    """Cases that a model lost after it asked for a tool result that was not recorded."""
    worst_case: Estimate | None
    """The difference if every case that is not settled went against the candidate."""
    groups_in_doubt: tuple[str, ...] = ()
    """The categories, sites and suites that would be clearly worse in that worst case."""
    broken_kinds: tuple[RareKind, ...] = ()
    unproven_judges: tuple[str, ...] = ()


class Confirmation(Struct, frozen=True, kw_only=True):
    """The size and cost of a run on new cases that has an 80% chance of settling the verdict."""

    cases: int
    conversations: int
    """The independent conversations that those cases must come from."""
    cost_usd: float | None


class Failures(Struct, frozen=True, kw_only=True):
    """Of the cases that failed in production, how many now pass. Repeats count as fractions."""

    cases: int
    fixed: float
    fixed_by_baseline: float | None
    """How many of them a new run of the baseline passes. It is None if the baseline is the
    recording."""


class Preference(Struct, frozen=True, kw_only=True):
    """How many of the candidate's answers the pairwise judge found materially better or worse than
    the baseline's. The rest that it compared are `same`."""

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
    """The verdict on an agent's write calls. It counts conversations that have at least one
    write."""

    verdict: Verdict
    conversations: int
    margin: float
    delta: Estimate | None
    """The difference in the share of conversations whose writes are all right."""
    worst_case: Estimate | None
    """The difference if every doubtful write is counted as wrong. The models are compared once
    for each kind of mistake, and this is the result with the lowest lower bound."""
    settled_share: float
    wrong: int
    baseline_wrong: int
    doubtful: int
    """The number of conversations with no known wrong write, in which the candidate's writes are
    unknown or differ from the recording's with nothing to show which is right."""
    baseline_doubtful: int
    faults: tuple[ActionFault, ...] = ()
    unmatched: tuple[str, ...] = ()
    """The ids of the cases in which the candidate made a kind of mistake that the baseline made
    nowhere in the run, such as a wrong or a missing write. Any one rules out `safe`, as the
    margin excuses only the kinds of mistake that the baseline makes too."""
    most_unasked: float = 0.0
    """An upper confidence limit on the candidate's unasked writes: the share of all conversations
    in which it would write while the recording and the baseline do not. `safe` needs this to be
    under the margin."""
    guessed_reads: tuple[str, ...] = ()
    """The `likely_read` tools whose calls differ from the recording's in a way that would do harm
    if the tool writes. They rule out `safe` until a person marks each one as `read` or `write`."""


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


class CauseKey(Struct, frozen=True):
    """What two cases must share to have the same cause."""

    kind: CauseKind
    check: str | None = None
    tool: str | None = None
    field: str | None = None
    """The JSON field or tool argument that was wrong."""
    fault: Fault | None = None
    """The kind of fault that a judge named."""
    statement: str | None = None
    """What a `must` asks for, or why there was no answer."""


class LossCause(CauseKey, frozen=True, kw_only=True):
    """One cause of failure, with every case of the run that it affected, sampled or not."""

    name: str
    """The cause in a few words."""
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
    """The baseline's results on this candidate's cases, if they differ from `Report.baseline`."""
    paired: int = 0
    """The number of paired cases from which `delta.pass_rate` is computed."""
    clusters: int = 0
    regressed: int = 0
    improved: int = 0
    coverage: float | None = None
    """Of the traffic that the sample was drawn from, the share that both sides answered. If there
    is no random sample, it is the share of the cases."""
    causes: tuple[LossCause, ...] = ()
    """Why cases got worse, the largest cause first."""
    evidence: Evidence | None = None
    actions: Actions | None = None
    """The verdict on write calls, or None if there are none. An overall `safe` needs it to be
    `safe`."""
    assumed_reads: tuple[str, ...] = ()
    """The tools that a `safe` candidate calls more or less often, and that are only guessed to
    change nothing."""
    confirmation: Confirmation | None = None
    categories: tuple[Group, ...] = ()
    sites: tuple[Site, ...] = ()
    suites: tuple[Group, ...] = ()
    outside_sample: tuple[Group, ...] = ()
    """Results for the written, extreme and failure cases of a run that also has a random sample.
    They can count against a candidate, but never towards `safe`."""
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
    """The number of answers that both a person and the judge graded."""
    agreement: Estimate | None
    kappa: Estimate | None
    trusted: bool
    """True if a `safe` verdict may rest on this judge's grades."""
    doubt: Doubt | None = None
    """The reason why the judge is not trusted."""
    pairs: int = 0
    contradictions: int = 0
    """The number of pairs in which the judge clearly preferred one answer in one order, and the
    other answer in the other order."""


class Report(Struct, frozen=True, kw_only=True):
    format: int = 1
    run: str
    at: str
    commit: str | None = None
    margin: float
    scope: Literal["traffic", "cases"] = "cases"
    """What the verdict applies to: the `traffic` if the run has a random sample of it, and
    otherwise only these `cases`."""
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
    """True if every case is settled and every model passes at least 98% of them."""
    unused_fields: tuple[str, ...] = ()
    """The fields that the suites list as unused, which no comparison looks at."""
    untested: tuple[str, ...] = ()
    """The cases whose checks a fluent but wrong answer would pass."""
    complete: bool = True
    notes: tuple[str, ...] = ()

    @property
    def models(self) -> tuple[ModelResult, ...]:
        return (self.baseline, *self.candidates)

    def baseline_for(self, candidate: CandidateResult) -> ModelResult:
        """Return the baseline's figures on the same cases as the candidate's."""
        return candidate.baseline or self.baseline
