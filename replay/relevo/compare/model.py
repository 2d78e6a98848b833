"""The report. Its JSON form is a public interface: add to it, and rename nothing."""

from typing import Literal

from msgspec import Struct

Verdict = Literal["safe", "worse", "inconclusive"]


class Estimate(Struct, frozen=True):
    """A plain weighted mean and its 95% interval. An end that is undefined is None."""

    value: float
    low: float | None
    high: float | None


class Latency(Struct, frozen=True):
    p50: float
    p95: float


class Group(Struct, frozen=True, kw_only=True):
    """One category or call site, on the cases that both sides answered."""

    name: str
    cases: int
    baseline: Estimate | None
    candidate: Estimate | None
    delta: Estimate | None
    verdict: Verdict


class Delta(Struct, frozen=True, kw_only=True):
    """Candidate minus baseline."""

    pass_rate: Estimate | None
    cost_usd: Estimate | None
    latency_s: Estimate | None


class ModelResult(Struct, frozen=True, kw_only=True):
    model: str
    cases: int
    pass_rate: Estimate | None
    agreement: Estimate | None
    tokens: dict[str, float] | None
    """Means per task, by kind."""
    cost_usd: float | None
    latency_s: Latency | None


class CandidateResult(ModelResult, frozen=True, kw_only=True):
    verdict: Verdict
    sentence: str
    delta: Delta
    categories: tuple[Group, ...] = ()
    sites: tuple[Group, ...] = ()


class Report(Struct, frozen=True, kw_only=True):
    run: str
    at: str
    margin: float
    baseline: ModelResult
    candidates: tuple[CandidateResult, ...]
    complete: bool = True
    notes: tuple[str, ...] = ()
