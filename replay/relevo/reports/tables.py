"""The tables that set one candidate beside the baseline."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from relevo import wording
from relevo.compare.groups import Kind
from relevo.compare.model import (
    CandidateResult,
    Classification,
    GraderResult,
    Group,
    ModelResult,
    Report,
    Site,
    ThresholdResult,
)
from relevo.reports.layout import TONES, Cell, Table, Tone
from relevo.stats.estimate import Estimate
from relevo.wording import Format, change, dollars, number, percent, points, score, seconds

MOST_ROWS = 12
_MOST_LABELS = 8
_TOKEN_ROWS = {
    "input": "Input tokens",
    "cache_read": "  plus cache read",
    "cache_write": "  plus cache write",
    "output": "Output tokens",
    "reasoning": "  incl. reasoning",
}
_METRICS: dict[str, tuple[str, Format]] = {
    "pass_rate": ("pass rate", percent),
    "f1": ("F1", score),
    "mean": ("mean", score),
    "flagged": ("flagged", percent),
    "cost_usd": ("cost per task", dollars),
    "latency_p95_s": ("p95 latency", seconds),
}
Row = tuple[Cell, ...]


def overview(report: Report) -> Table:
    def rate(model: ModelResult) -> str:
        return percent(model.pass_rate.value if model.pass_rate else None)

    def rates(one: CandidateResult) -> str:
        """Add the baseline's rate on this candidate's cases, if it is not the one shown above."""
        own = rate(one.baseline or report.baseline)
        return rate(one) if own == rate(report.baseline) else f"{own} → {rate(one)}"

    rows = [
        (
            Cell(one.model),
            Cell(rates(one)),
            difference(one.delta.pass_rate),
            Cell(change(one.delta.cost_ratio)),
            Cell(change(one.delta.latency_ratio)),
            Cell(one.verdict, TONES[one.verdict]),
        )
        for one in report.candidates
    ]
    first = (report.baseline.model, rate(report.baseline), "", "", "", "baseline")
    header = ("Model", "Pass", "Points", "Cost", "Time", "Verdict")
    return Table("", header, (tuple(map(Cell, first)), *rows), words=(0, 5))


def side_by_side(baseline: ModelResult, candidate: CandidateResult) -> Table:
    header = ("", baseline.model, candidate.model, "Difference")
    return Table(
        "", header, (*_quality(baseline, candidate), *_amounts(baseline, candidate)), (0, 1, 2, 3)
    )


def _quality(baseline: ModelResult, candidate: CandidateResult) -> Iterator[Row]:
    delta = candidate.delta
    rates = (estimated(baseline.pass_rate), estimated(candidate.pass_rate))
    plain = difference(delta.uncorrected_pass_rate or delta.pass_rate, " pts")
    yield (Cell("Pass rate"), *rates, plain)
    if delta.uncorrected_pass_rate:
        yield (Cell("  after the audit"), Cell(""), Cell(""), difference(delta.pass_rate, " pts"))
    if baseline.agreement or candidate.agreement:
        # Differing from the recording is not a fault, so it gets no colour.
        gap = difference(delta.agreement, " pts") if delta.agreement else Cell("")
        own = estimated(baseline.agreement) if baseline.agreement else Cell("")
        yield (
            Cell("Agreement"),
            own,
            estimated(candidate.agreement),
            Cell(gap.text, aside=gap.aside),
        )
    before = {one.suite: one.f1 for one in baseline.classification}
    for one in candidate.classification:
        name = f"F1, {one.suite}" if len(candidate.classification) > 1 else "F1"
        yield (
            Cell(name),
            estimated(before.get(one.suite), score),
            estimated(one.f1, score),
            Cell(""),
        )


def _amounts(baseline: ModelResult, candidate: CandidateResult) -> Iterator[Row]:
    def row(
        name: str,
        read: Callable[[ModelResult], float | None],
        write: Format,
        paired: Estimate | None = None,
        always: bool = False,
    ) -> Iterator[Row]:
        before, after = read(baseline), read(candidate)
        if before or after or always:
            moved = relative(before, after, paired)
            yield (Cell(name), Cell(write(before)), Cell(write(after)), moved)

    delta, sides = candidate.delta, (baseline, candidate)
    yield from row("Cost per task", lambda m: m.cost_usd, dollars, delta.cost_change, always=True)
    yield from row("  per passing task", lambda m: m.cost.per_passing_task, dollars)
    if any(m.cost.cold_monthly for m in sides):
        yield from row("  a month, cached", lambda m: m.cost.production_monthly, dollars)
        yield from row("  a month, cold", lambda m: m.cost.cold_monthly, dollars)
    elif any(dollars(m.cost.cold_per_task) != dollars(m.cost_usd) for m in sides) or any(
        dollars(m.cost.production_per_task or m.cost_usd) != dollars(m.cost_usd) for m in sides
    ):
        yield from row("  cached as usual", lambda m: m.cost.production_per_task, dollars)
        yield from row("  cold, no cache", lambda m: m.cost.cold_per_task, dollars)

    yield from row(
        "Latency, mean",
        lambda m: m.mean_latency_s.value if m.mean_latency_s else None,
        seconds,
        delta.latency_change,
        always=True,
    )
    yield from row("  median", lambda m: m.latency_s.p50 if m.latency_s else None, seconds)
    yield from row("  95th percentile", lambda m: m.latency_s.p95 if m.latency_s else None, seconds)
    yield from row(
        "  to first token", lambda m: m.first_token_s.p50 if m.first_token_s else None, seconds
    )
    for kind, name in _TOKEN_ROWS.items():

        def tokens(model: ModelResult, kind: str = kind) -> float | None:
            return model.tokens[kind] if model.tokens else None

        yield from row(name, tokens, number, always=kind in ("input", "output"))


def relative(before: float | None, after: float | None, paired: Estimate | None) -> Cell:
    """Write the change between two amounts, or its `paired` estimate where there is one."""
    if not before or after is None:
        return Cell("")
    if paired is None or paired.low is None or paired.high is None:
        return Cell(change(after / before - 1))
    tone: Tone = "good" if paired.high < 0 else "bad" if paired.low > 0 else "plain"
    wide = change(paired.low) != change(paired.high)
    return Cell(change(paired.value), tone, f"({wording.span(paired, change)})" if wide else "")


def breakdowns(candidate: CandidateResult) -> Iterator[tuple[Kind, Sequence[Group]]]:
    """Yield the ways of grouping the cases that say something which no other way says."""

    def figures(found: Sequence[Group]) -> Counter[tuple[object, ...]]:
        return Counter((one.cases, one.baseline, one.delta, one.regressed) for one in found)

    categories, sites, suites = candidate.categories, candidate.sites, candidate.suites
    # Harvest names a category after its site when it has nothing better.
    named_after = len(sites) == len(categories) == 1 and sites[0].name.startswith(
        categories[0].name
    )
    repeats_sites = figures(categories) == figures(sites) and (len(sites) > 1 or named_after)
    repeats_another = figures(suites) in (figures(categories), figures(sites))
    kinds: tuple[tuple[Kind, Sequence[Group], bool], ...] = (
        ("categories", categories, not repeats_sites),
        ("sites", sites, len(sites) > 1),
        ("suites", suites, len(suites) > 1 and not repeats_another),
        ("outside_sample", candidate.outside_sample, True),
    )
    for kind, found, adds in kinds:
        if adds and any(group.cases for group in found):
            yield kind, found


def site_amounts(sites: Sequence[Site]) -> Table:
    """Show what each site would cost and save, with the largest saving first."""

    def saved(site: Site) -> float:
        return site.monthly_saving_usd.value if site.monthly_saving_usd else 0.0

    monthly = any(site.monthly_saving_usd for site in sites)
    rows = []
    for site in sorted(sites, key=lambda site: (-saved(site), -site.cases))[:MOST_ROWS]:
        cost = f"{dollars(site.baseline_cost_usd)} → {dollars(site.cost_usd)}"
        changes = (
            Cell(change(one.value if one else None))
            for one in (site.cost_change, site.latency_change)
        )
        saving = [estimated(site.monthly_saving_usd, dollars)] if monthly else []
        rows.append((Cell(site.name), Cell(cost), *changes, *saving))
    header = ("Call site", "Cost per task", "Cost", "Time", *(["Saves a month"] if monthly else []))
    return Table("", header, tuple(rows))


def groups(title: str, found: Sequence[Group]) -> Table:
    """List groups, the worst first. A long list keeps each broken one and the ends of the rest."""
    head = max(sum(group.verdict == "worse" for group in found), MOST_ROWS - 3)
    hidden = found[head:-2] if len(found) > head + 3 else ()
    shown: list[Group | None] = [*found[:head], None, *found[-2:]] if hidden else [*found]
    rest = (f"{len(hidden):,} more", number(sum(group.cases for group in hidden)), "", "", "")
    rows = tuple(_group(group) if group else tuple(map(Cell, rest)) for group in shown)
    header = (title, "Cases", "Pass rate", "Points", "Verdict")
    return Table("", header, rows, (0, 4), tuple(group.delta if group else None for group in shown))


def _group(group: Group) -> Row:
    rates = "ungraded"
    if group.baseline and group.candidate:
        rates = f"{percent(group.baseline.value)} → {percent(group.candidate.value):>4}"
    return (
        Cell(group.name, "bad" if group.verdict == "worse" else "plain"),
        Cell(number(group.cases)),
        Cell(rates),
        difference(group.delta, write=_whole_points) if group.delta else Cell(""),
        Cell(group.verdict, TONES[group.verdict]),
    )


def checks(baseline: ModelResult, candidate: CandidateResult) -> Iterator[Table]:
    """List each named check, except the checks of form that no answer failed."""
    before = {(one.name, one.role): one for one in baseline.graders}
    pairs = [(before.get((one.name, one.role)), one) for one in candidate.graders]
    telling = [
        pair
        for pair in pairs
        if pair[1].role != "form" or any(g and g.pass_rate and g.pass_rate.value < 1 for g in pair)
    ]
    if len(pairs) < 2 and not any(one.score for _, one in pairs):
        return
    rows: list[Row] = []
    for old, new in telling[:MOST_ROWS]:
        rows += _check(old, new)
    if rows:
        header = ("Check", "Tests", "Cases", baseline.model, candidate.model)
        yield Table("", header, tuple(rows), words=(0, 1, 3, 4), detail=True)


def _check(old: GraderResult | None, new: GraderResult) -> Iterator[Row]:
    def pair(field: str, write: Format) -> Iterator[Cell]:
        return (estimated(getattr(one, field), write) if one else Cell("") for one in (old, new))

    yield (Cell(new.name), Cell(new.role), Cell(number(new.cases)), *pair("pass_rate", percent))
    if new.corrected:
        yield (Cell("  after the audit"), Cell(""), Cell(""), *pair("corrected", percent))
    if new.score:
        yield (Cell("  mean score"), Cell(""), Cell(""), *pair("score", score))


def labels(baseline: ModelResult, found: Classification) -> Iterator[Table]:
    """Give precision, recall and F1 by label, and what the candidate took each label for."""
    before = {
        one.label: one
        for theirs in baseline.classification
        if theirs.suite == found.suite
        for one in theirs.labels
    }
    expected = sorted((one for one in found.labels if one.cases), key=lambda one: one.f1)
    rows = []
    for new in expected[:MOST_ROWS]:
        old = before.get(new.label)
        moves = (
            " → ".join(_ratio(getattr(one, field, None)) for one in (old, new))
            for field in ("precision", "recall", "f1")
        )
        rows.append(tuple(map(Cell, (new.label, number(new.cases), *moves))))
    title = f"Labels in {found.suite}"
    if len(expected) > MOST_ROWS:
        title += f": the worst {MOST_ROWS} of {len(expected):,}"
    yield Table(title, ("Label", "Cases", "Precision", "Recall", "F1"), tuple(rows), detail=True)
    if any(one.f1 < 1 for one in expected):
        yield _confusion(found)


def _confusion(found: Classification) -> Table:
    names = list(found.confusion)
    if len(names) > _MOST_LABELS:
        mistakes = Counter(
            {
                (meant, said): count
                for meant, given in found.confusion.items()
                for said, count in given.items()
                if said != meant
            }
        )
        rows = [
            (Cell(meant), Cell(said), Cell(number(count)))
            for (meant, said), count in mistakes.most_common(MOST_ROWS)
        ]
        header = ("Expected", "Given", "Answers")
        return Table("The candidate's commonest mistakes", header, tuple(rows), (0, 1), detail=True)
    stray = any(said not in names for given in found.confusion.values() for said in given)
    matrix = []
    for meant, given in found.confusion.items():
        counts = [(said, given.get(said, 0)) for said in names]
        if stray:
            counts.append(("(other)", sum(given.values()) - sum(count for _, count in counts)))
        cells = (
            Cell(number(count), "plain" if said == meant else "bad") if count else Cell("·")
            for said, count in counts
        )
        matrix.append((Cell(meant), *cells))
    columns = ("Expected", *names, *["(other)"] * stray)
    return Table("What the candidate answered", columns, tuple(matrix), detail=True)


def thresholds(candidate: CandidateResult, several_suites: bool) -> Table:
    rows = tuple(
        (
            Cell(f"{one.suite}: {limit(one)}" if several_suites else limit(one)),
            measured(one),
            Cell(one.status.replace("_", " yet "), TONES[one.status]),
        )
        for one in candidate.thresholds
    )
    return Table("", ("Threshold", candidate.model, "Status"), rows, words=(0, 1, 2))


def limit(threshold: ThresholdResult) -> str:
    """Write a threshold in words: `pass rate ≥ 90%`."""
    name, write = _METRICS[threshold.metric]
    ends = (("≥", threshold.min), ("≤", threshold.max))
    bounds = " and ".join(f"{sign} {write(end)}" for sign, end in ends if end is not None)
    return " ".join(filter(None, (threshold.grader, name, bounds)))


def measured(threshold: ThresholdResult) -> Cell:
    if threshold.estimate is None:
        return Cell(threshold.reason)
    return estimated(threshold.estimate, _METRICS[threshold.metric][1])


def estimated(estimate: Estimate | None, write: Format = percent) -> Cell:
    if estimate is None:
        return Cell(wording.UNKNOWN)
    return Cell(write(estimate.value), aside=f"({wording.span(estimate, write)})")


def difference(estimate: Estimate | None, unit: str = "", write: Format = points) -> Cell:
    if estimate is None:
        return Cell(wording.UNKNOWN)
    tone: Tone = (
        "bad" if (estimate.high or 0) < 0 else "good" if (estimate.low or 0) > 0 else "plain"
    )
    return Cell(write(estimate.value) + unit, tone, f"({wording.span(estimate, write)})")


def _whole_points(value: float | None) -> str:
    return change(value).removesuffix("%")


def _ratio(value: float | None) -> str:
    return "none" if value is None else score(value)
