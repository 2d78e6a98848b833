"""A recommendation as blocks."""

import math
from collections.abc import Iterator, Sequence

from relevo.compare.recommendation import (
    CandidateResult,
    CandidateStatus,
    Recommendation,
    SiteResult,
    SiteStatus,
)
from relevo.reports.layout import Block, Cell, Footer, Headline, Remarks, Table
from relevo.stats.estimate import Estimate
from relevo.wording import (
    change,
    counted,
    dollars,
    listed,
    percent,
    points,
    points_apart,
    printable,
    span,
)

_MOST_SITES = 8
"""Past this many, the sites that keep their model are summed up in one row."""
_KEPT = {
    SiteStatus.UNDECIDED: "undecided",
    SiteStatus.NONE_SAFE: "none is safe",
    SiteStatus.TOO_LITTLE_TRAFFIC: "too little traffic",
    SiteStatus.TOO_LITTLE_TO_SAVE: "too little to save",
    SiteStatus.NOTHING_CHEAPER: "nothing is cheaper",
    SiteStatus.UNTESTABLE: "cannot be tested",
}
# A budget is rounded up by this much, as noisy candidates take longer than planned.
_HEADROOM = 2


def blocks(found: Recommendation, with_rejected: bool = True) -> list[Block]:
    """List the headline, the plan, what was rejected and what is left to do."""
    plan = _Plan(found)
    if found.run is None:
        return plan.preview()
    notes = (*plan.obstacles(), *found.notes)
    rejected = plan.rejected() if with_rejected else None
    shown: list[Block | None] = [plan.headline(), plan.table(), rejected, plan.undecided()]
    shown += [Remarks("Notes", notes) if notes else None, plan.footer()]
    return [block for block in shown if block]


def preview_lines(found: Recommendation) -> Iterator[str]:
    """Say, before anything is paid, what will be tried at each site and what that should cost."""
    plan = _Plan(found)
    for site in plan.open_sites:
        names = listed([plan.name(one.label) for one in site.undecided], 5)
        yield printable(f"{site.site} uses {plan.name(site.current)}. To try: {names}")
    if plan.open_sites:
        yield plan.estimate()


class _Plan:
    def __init__(self, found: Recommendation) -> None:
        self._found = found
        self._monthly = found.monthly_cost_usd is not None
        self._period = "a month" if self._monthly else "per 1,000 calls"
        self.open_sites = [site for site in found.sites if site.undecided]
        names = [site.current for site in found.sites]
        names += (one.model for site in found.sites for one in site.candidates)
        providers = {name.partition(":")[0] for name in names}
        self._prefix = f"{providers.pop()}:" if len(providers) == 1 else ""

    def name(self, model: str) -> str:
        """Leave out the provider where there is only one."""
        return model.removeprefix(self._prefix)

    def headline(self) -> Headline:
        found = self._found
        switching = sum(site.chosen is not None for site in found.sites)
        saving, cost = self._saving(found), self._cost(found)
        if not (switching and saving and cost):
            text = "No cheaper model is shown to be safe" + ("." if found.complete else " yet.")
            return Headline("inconclusive", text, badge="keep")
        sites = f"{switching} of {counted(len(found.sites), 'call site')}"
        is_a_range = _reach(saving) and dollars(saving.low) != dollars(saving.high)
        bounds = f" ({span(saving, dollars)})" if is_a_range else ""
        text = (
            f"Switch {sites if len(found.sites) > 1 else 'the model'} to save "
            f"{dollars(saving.value)} {self._period}{bounds}, which is "
            f"{percent(saving.value / cost)} of today's {dollars(cost)}."
        )
        return Headline("safe", text, badge="plan")

    def table(self) -> Table:
        found, sites = self._found, self._found.sites
        shown = [s for at, s in enumerate(sites) if at < _MOST_SITES or s.chosen or s.undecided]
        rows = [row for site in shown for row in self._rows(site)]
        if more := len(sites) - len(shown):
            rows.append(_row(Cell(f"{more:,} more"), Cell("keep their models")))
        cost, saving = self._cost(found), self._saving(found)
        if len(sites) > 1 and cost and saving and saving.value:
            rows.append(_row(Cell("All"), Cell("today"), cost=dollars(cost)))
            after = dollars(cost - saving.value)
            rows.append(_row(Cell(""), Cell("→ with this plan"), cost=after, saving=saving))
        period = "A month" if self._monthly else "Per 1,000"
        header = ("Call site", "Model", "At worst", "Latency", period, "Saves")
        return Table("", header, tuple(rows), words=(0, 1))

    def rejected(self) -> Table | None:
        rows = []
        for site in self._found.sites:
            for place, one in enumerate(one for one in site.candidates if one.reason):
                model = Cell(self.name(one.label), "bad" if one.verdict == "worse" else "open")
                rows.append((Cell("" if place else site.site), model, Cell(one.reason)))
        return (
            Table("", ("Call site", "Rejected", "Why"), tuple(rows), words=(0, 1, 2))
            if rows
            else None
        )

    def undecided(self) -> Remarks | None:
        if not self.open_sites:
            return None
        items = []
        for site in self.open_sites:
            hopeful = (c for c in site.undecided if not c.delta or c.delta.value > -site.margin)
            first = next(hopeful, site.undecided[0])
            may_save, saved = self._saving(first), self._saving(site)
            extra = (may_save.value if may_save else 0) - (saved.value if saved else 0)
            items.append(
                f"{site.site}: {self.name(first.label)} might save {dollars(extra)} "
                f"{'more ' if site.chosen else ''}{self._period}. Deciding should cost about "
                f"{dollars(first.usd_to_decide)}."
            )
        needed = self._found.spent_usd + _HEADROOM * self._usd_to_decide(first_only=False)
        budget = _round_up(max(needed, 1.5 * self._found.budget_usd))
        items.append(f"Go on with `replay recommend --resume --budget {budget:g}`")
        return Remarks("Undecided", tuple(items))

    def obstacles(self) -> list[str]:
        sites = [site for site in self._found.sites[:_MOST_SITES] if site.reason]
        found = [f"{site.site}: {site.reason.removesuffix('.')}." for site in sites]
        if any(
            s.status is SiteStatus.NOTHING_CHEAPER and not s.candidates for s in self._found.sites
        ):
            found.append("Name other candidates, also of other providers, with `--against MODEL`.")
        if not self._monthly and self._found.cost_per_1000_calls_usd is not None:
            found.append("Monthly figures need at least twelve hours of traffic.")
        return found

    def footer(self) -> Footer:
        found = self._found
        margin = points_apart(max(site.margin for site in found.sites))
        judges = dict.fromkeys(use.model for site in found.sites for use in site.judges)
        facts = [
            f"Run {found.run}",
            f"spent {dollars(found.spent_usd)} on {counted(found.paid_calls, 'call')}",
            *([f"judged by {listed(list(judges))}"] if judges else []),
        ]
        return Footer(
            f"At each site, the chance of choosing a model that is over {margin} worse is at most "
            f"{percent(found.error_rate)}. {' · '.join(facts)}"
        )

    def preview(self) -> list[Block]:
        """List what a run would try, for a dry run."""
        rows: list[tuple[Cell, ...]] = []
        for site in self._found.sites:
            today = (
                Cell(site.site),
                Cell(self.name(site.current)),
                Cell(dollars(self._cost(site))),
            )
            rows.append((*today, Cell(""), Cell("")))
            for one in site.undecided:
                saving = self._saving(one)
                figures = (
                    "",
                    dollars(saving.value if saving else None),
                    dollars(one.usd_to_decide),
                )
                rows.append((Cell(""), Cell(f"→ {self.name(one.label)}"), *map(Cell, figures)))
            if not site.undecided:
                rows.append((Cell(""), Cell(f"keep: {_KEPT[site.status]}"), *[Cell("")] * 3))
        period = "A month" if self._monthly else "Per 1,000"
        header = ("Call site", "Model", period, "Might save", "To decide")
        unavailable = (
            f"{self.name(one.label)}: {one.reason}."
            for site in self._found.sites
            for one in site.candidates
            if one.status is CandidateStatus.UNAVAILABLE and one.reason
        )
        notes = tuple(dict.fromkeys((*unavailable, *self.obstacles(), *self._found.notes)))
        shown: list[Block] = [Table("", header, tuple(rows), words=(0, 1))]
        shown += [Remarks("Notes", notes)] if notes else []
        estimate = self.estimate() if self.open_sites else "There is nothing to test."
        return [*shown, Footer(f"{estimate} Nothing was sent.")]

    def estimate(self) -> str:
        judges = dict.fromkeys(c.judge for s in self.open_sites for c in s.undecided if c.judge)
        judged = "No judge is set, so answers that differ count against a candidate."
        if judges:
            judged = f"Answers that differ are judged by {listed(list(judges))}."
        return (
            f"If each site's cheapest candidate holds, deciding costs about "
            f"{dollars(self._usd_to_decide(first_only=True))}; the cap is "
            f"{dollars(self._found.budget_usd)}. {judged}"
        )

    def _rows(self, site: SiteResult) -> Iterator[tuple[Cell, ...]]:
        cost, chosen = self._cost(site), site.chosen
        yield _row(Cell(site.site), Cell(self.name(site.current)), cost=dollars(cost))
        saving = self._saving(site)
        if not (chosen and cost and saving):
            yield _row(Cell(""), Cell(f"keep: {_KEPT[site.status]}", "open"))
            return
        latency = chosen.latency_change
        yield _row(
            Cell(""),
            Cell(f"→ {self.name(chosen.label)}", "good"),
            loss=f"{points(-(chosen.worst_loss or 0))} pts",
            latency=change(latency.value if latency else None),
            cost=dollars(cost - saving.value),
            saving=saving,
        )

    def _usd_to_decide(self, first_only: bool) -> float:
        """Sum the cost of testing each open site's first candidate, or its costliest to test."""
        costs: list[Sequence[float]] = [
            [one.usd_to_decide or 0.0 for one in site.undecided] for site in self.open_sites
        ]
        return sum(each[0] if first_only else max(each) for each in costs)

    def _cost(self, of: Recommendation | SiteResult) -> float | None:
        return of.monthly_cost_usd if self._monthly else of.cost_per_1000_calls_usd

    def _saving(self, of: Recommendation | SiteResult | CandidateResult) -> Estimate | None:
        return of.monthly_saving_usd if self._monthly else of.saving_per_1000_calls_usd


def _row(
    site: Cell,
    model: Cell,
    *,
    loss: str = "",
    latency: str = "",
    cost: str = "",
    saving: Estimate | None = None,
) -> tuple[Cell, ...]:
    saves = Cell("")
    if saving:
        reach = _reach(saving)
        saves = Cell(
            dollars(saving.value), "good", f"±{_like(reach, saving.value)}" if reach else ""
        )
    return (site, model, Cell(loss), Cell(latency), Cell(cost), saves)


def _reach(estimate: Estimate) -> float:
    """Return how far the further end of an interval is from its value, or zero if it has none."""
    if estimate.low is None or estimate.high is None:
        return 0.0
    return max(estimate.value - estimate.low, estimate.high - estimate.value)


def _like(amount: float, other: float) -> str:
    """Write an amount with as many decimals as `other` has, rounding up."""
    digits = len(dollars(other).partition(".")[2])
    return f"{math.ceil(amount * 10**digits) / 10**digits:,.{digits}f}"


def _round_up(usd: float) -> float:
    """Round up to one significant digit, and to at least ten cents."""
    unit = 10.0 ** math.floor(math.log10(max(usd, 0.1)))
    return round(math.ceil(max(usd, 0.1) / unit) * unit, 1)
