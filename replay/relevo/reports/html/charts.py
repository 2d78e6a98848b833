"""The geometry of the charts that show every model: cost, latency and tokens."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from relevo import wording
from relevo.compare.model import Latency, ModelResult, Report
from relevo.compare.scores import Population
from relevo.reports.html.axis import Axis, place
from relevo.runs.model import Run
from relevo.stats.estimate import Estimate

_TOKEN_KINDS = {
    "input": "Input",
    "cache_read": "Cache read",
    "cache_write": "Cache write",
    "output": "Output",
    "reasoning": "Reasoning",
}
# In pixels: the scatter plot's height and least width, and the room that a point's marker takes.
_HEIGHT, _LEAST_WIDTH, _MARKER = 152, 200, 21


class Point(Struct, frozen=True):
    side: int
    cost: Estimate
    quality: Estimate
    text: str
    shift: int = 0
    """How many pixels below its place its marker is drawn, so that it hides no other."""


class Scatter(Struct, frozen=True):
    x: Axis
    y: Axis
    points: tuple[Point, ...]
    left_out: tuple[str, ...]
    """Models whose cost or pass rate is unknown."""


class Histogram(Struct, frozen=True):
    side: int
    marks: Latency
    text: str
    outline: str
    """An SVG path in a box of 100 by 100."""


class Latencies(Struct, frozen=True):
    axis: Axis
    histograms: tuple[Histogram, ...]


class Segment(Struct, frozen=True):
    kind: str
    start: str
    width: str
    text: str


class TokenBar(Struct, frozen=True):
    side: int
    total: str
    segments: tuple[Segment, ...]
    """Empty where the model reported no usage."""


class TokenBars(Struct, frozen=True):
    kinds: dict[str, str]
    bars: tuple[TokenBar, ...]


def quality_against_cost(report: Report) -> Scatter | None:
    points, left_out = [], []
    for side, model in enumerate(_models(report)):
        cost, quality = model.cost.per_task, model.pass_rate
        if cost and quality:
            text = f"{wording.interval(quality)} at {wording.dollars(cost.value)}"
            points.append(Point(side, cost, quality, text))
        else:
            left_out.append(model.model)
    if not points:
        return None
    # A cost's upper end can be far out with few cases, and would crowd the points together.
    dearest = max(min(p.cost.high or 0, 2 * p.cost.value) or p.cost.value for p in points)
    lowest = min(p.quality.value if p.quality.low is None else p.quality.low for p in points)
    highest = max(p.quality.high or p.quality.value for p in points)
    x = Axis.over(0, dearest or 0.001, _round_dollars, steps=3)
    y = Axis.over(max(min(lowest, highest - 0.1), 0), max(highest, 0.1), wording.percent)
    return Scatter(x, y, tuple(_spread(points, x, y)), tuple(left_out))


def _spread(points: Sequence[Point], x: Axis, y: Axis) -> Iterator[Point]:
    """Move each marker up or down by the least that keeps it clear of the earlier ones."""
    taken: list[tuple[float, float]] = []
    for point in points:
        left = x.share(point.cost.value) * _LEAST_WIDTH
        top = (1 - y.share(point.quality.value)) * _HEIGHT
        free = (
            shift
            for shift in sorted(range(-int(top), int(_HEIGHT - top) + 1), key=abs)
            if all(math.dist((left, top + shift), other) >= _MARKER for other in taken)
        )
        shift = next(free, 0)
        taken.append((left, top + shift))
        yield replace(point, shift=shift)


def latencies(report: Report, run: Run) -> Latencies | None:
    """Draw histograms, weighted as the percentiles are. The last bin takes the far tail."""
    timed = {side: m.latency_s for side, m in enumerate(_models(report)) if m.latency_s}
    if not timed:
        return None
    slowest = 1.15 * max(marks.p95 for marks in timed.values())
    per_second, unit = (1000, "ms") if slowest < 1 else (1, "s")
    axis = Axis.over(0, slowest, lambda duration: f"{duration * per_second:g} {unit}")
    weights = Population.of(run.cases).weight.tolist()
    weight = {case.id: share for case, share in zip(run.cases, weights, strict=True)}
    bins = 16 if len(run.cases) * run.repeats < 100 else 32
    counts = np.zeros((len(run.sides), bins))
    for trial in run.trials:
        if trial.status == "answered" and trial.latency_s is not None:
            bin_ = min(int(axis.share(trial.latency_s) * bins), bins - 1)
            counts[trial.side, bin_] += weight[trial.case]
    histograms = []
    for side, marks in timed.items():
        heights = 100 * counts[side] / (counts[side].max() or 1)
        outline = "".join(
            f"M{100 * bin_ / bins:.1f} 100v-{height:.1f}h{86 / bins:.1f}V100z"
            for bin_, height in enumerate(heights)
            if height
        )
        text = f"p50 {wording.seconds(marks.p50)} · p95 {wording.seconds(marks.p95)}"
        histograms.append(Histogram(side, marks, text, outline))
    return Latencies(axis, tuple(histograms))


def tokens(report: Report) -> TokenBars | None:
    # Reasoning is a part of output, so it is drawn once, as its own kind.
    split = [
        m.tokens | {"output": m.tokens["output"] - m.tokens["reasoning"]} if m.tokens else {}
        for m in _models(report)
    ]
    kinds = {kind: name for kind, name in _TOKEN_KINDS.items() if any(s.get(kind) for s in split)}
    if not kinds:
        return None
    most = max(sum(counts.values()) for counts in split)
    bars = []
    for side, counts in enumerate(split):
        sizes = [counts[kind] for kind in kinds] if counts else []
        segments = tuple(
            Segment(kind, place(start / most), place(size / most), wording.number(size))
            for kind, size, start in zip(kinds, sizes, accumulate(sizes, initial=0), strict=False)
        )
        bars.append(TokenBar(side, wording.number(sum(sizes) if counts else None), segments))
    return TokenBars(kinds, tuple(bars))


def _models(report: Report) -> list[ModelResult]:
    return [report.baseline, *report.candidates]


def _round_dollars(usd: float) -> str:
    text = wording.dollars(usd)
    return text.rstrip("0") if 0 < usd < 0.1 else text
