"""Figures for each call site and for each exchange. Their JSON forms are a public interface."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec import Struct, structs

from relevo.traffic.reading import Traffic
from relevo.traffic.rows import TOKEN_KINDS, Column, Error, Flag
from relevo.traffic.signals import BITS, names_in
from relevo_proxy.dialects.neutral import Tokens

_LINES_AT_ONCE = 20_000


class Estimated(Struct, frozen=True):
    """The tokens and cost of calls that reported no usage, estimated from their text's length."""

    calls: int
    tokens: Tokens
    cost_usd: float | None


class Latency(Struct, frozen=True):
    mean: float
    p50: float
    p95: float


class Figures(Struct, frozen=True, kw_only=True):
    calls: int
    conversations: int
    models: dict[str, int]
    tokens: Tokens | None
    """The sum of the reported usage."""
    cost_usd: float | None
    """The cost of the reported usage, without `unpriced` calls. None if no call has a price."""
    unpriced: int
    estimated: Estimated | None
    latency_s: Latency | None
    """The latency of the answered calls."""
    failures: int
    failure_rate: float | None
    """The share of the answered calls that failed."""
    signals: dict[str, int]
    errors: dict[str, int]
    """The calls with no answer, by cause."""


class SiteFigures(Figures, frozen=True, kw_only=True):
    site: str
    preview: str
    tools: tuple[str, ...]


class Summary(Figures, frozen=True, kw_only=True):
    since: str | None
    until: str | None
    recorded_share: float
    """The share of calls that was recorded, which is under 1 if a recorder was sampling. Every
    figure counts only recorded calls."""
    sites: tuple[SiteFigures, ...]


class Line(Struct, frozen=True, gc=False):
    id: str
    at: str
    provider: str
    dialect: str | None
    model: str | None
    status: int
    tokens: Tokens | None
    cost_usd: float | None
    latency_s: float | None
    site: str
    conversation: str
    signals: list[str]
    error: str | None
    """Why the call has no answer. This is not a failure signal."""


def summarize(traffic: Traffic, passes: Column) -> Summary:
    rows = np.flatnonzero(passes)
    site_of = traffic.site_of[rows].astype("u2")
    calls = np.bincount(site_of, minlength=len(traffic.sites))
    by_site = np.split(rows[np.argsort(site_of, kind="stable")], np.cumsum(calls)[:-1])
    sites = [
        SiteFigures(site=site.id, preview=site.preview, tools=site.tools, **_fields(traffic, own))
        for site, own in zip(traffic.sites, by_site, strict=True)
        if len(own)
    ]
    span = _times(traffic.table["at"][rows[[0, -1]]]) if len(rows) else [None, None]
    stands_for = traffic.table["stands_for"][rows].sum(dtype=float)
    return Summary(
        since=span[0],
        until=span[1],
        recorded_share=float(len(rows) / stands_for) if len(rows) else 1.0,
        sites=tuple(sorted(sites, key=lambda site: -site.calls)),
        **_fields(traffic, slice(None) if passes.all() else rows),
    )


def _fields(traffic: Traffic, rows: Column | slice) -> dict[str, Any]:
    return structs.asdict(figures(traffic, rows))


def figures(traffic: Traffic, rows: Column | slice) -> Figures:
    table = traffic.table
    flags, costs, errors = table["flags"][rows], table["cost_usd"][rows], table["error"][rows]
    reported, guessed = flags & Flag.usage.value != 0, flags & Flag.estimated.value != 0
    priced, answered = ~np.isnan(costs), errors == Error.none
    counts = [table[kind][rows] for kind in TOKEN_KINDS]
    guess = [int(count[guessed].sum()) if guessed.any() else 0 for count in counts]
    tokens = Tokens(*(int(count.sum()) - less for count, less in zip(counts, guess, strict=True)))

    def cost(of: Column) -> float | None:
        return float(costs[of & priced].sum()) if (of & priced).any() else None

    signals = traffic.links.signals[rows]
    signals = signals[signals != 0]
    found = {name: int(np.count_nonzero(signals & bit)) for name, bit in BITS.items()}
    causes = np.bincount(errors[~answered], minlength=len(Error))
    conversations = np.sort(traffic.links.conversations[rows])
    return Figures(
        calls=len(flags),
        conversations=int((conversations[1:] != conversations[:-1]).sum()) + bool(len(flags)),
        models=_models(traffic, rows),
        tokens=tokens if reported.any() else None,
        cost_usd=cost(reported),
        unpriced=int(((reported | guessed) & ~priced).sum()),
        estimated=Estimated(int(guessed.sum()), Tokens(*guess), cost(guessed))
        if guessed.any()
        else None,
        latency_s=_latency(table["latency_s"][rows][answered]),
        failures=len(signals),
        failure_rate=len(signals) / int(answered.sum()) if answered.any() else None,
        signals={name: count for name, count in found.items() if count},
        errors={error.name: int(causes[error]) for error in Error if causes[error]},
    )


def _models(traffic: Traffic, rows: Column | slice) -> dict[str, int]:
    codes, routes = traffic.table.routes
    calls = np.bincount(codes[rows])
    models: Counter[str] = Counter()
    for code in np.flatnonzero(calls):
        if (route := routes[code]).model:
            models[f"{route.provider}:{route.model}"] += int(calls[code])
    return dict(models.most_common())


def _latency(seconds: Column) -> Latency | None:
    known = seconds[~np.isnan(seconds)]
    if not len(known):
        return None
    # A percentile is the lowest value that at least that share of the values do not exceed.
    ranks = [math.ceil(len(known) * percent / 100) - 1 for percent in (50, 95)]
    return Latency(float(known.mean()), *np.sort(known)[ranks].tolist())


def _times(at: Column) -> list[str]:
    times: list[str] = np.datetime_as_string((at * 1e3).astype("M8[ms]"), timezone="UTC").tolist()
    return times


def lines(traffic: Traffic, passes: Column) -> Iterator[list[Line]]:
    """Yield one line for each exchange, oldest first, in batches."""
    table, ids = traffic.table, traffic.table.ids
    codes, routes = table.routes
    sites = [site.id for site in traffic.sites]
    errors = [None, *(error.name for error in Error if error)]
    names = {bits: names_in(bits) for bits in np.unique(traffic.links.signals).tolist()}
    reported = table.has(Flag.usage)
    costs = np.where(reported, table["cost_usd"], np.nan)
    columns = [codes, table["status"], reported, costs, table["latency_s"], traffic.site_of]
    columns += [traffic.links.signals, table["error"], *(table[kind] for kind in TOKEN_KINDS)]
    wanted = np.flatnonzero(passes)
    for start in range(0, len(wanted), _LINES_AT_ONCE):
        rows = wanted[start : start + _LINES_AT_ONCE]
        texts = (rows.tolist(), _times(table["at"][rows]), traffic.conversation_ids(rows))
        numbers = zip(*(column[rows].tolist() for column in columns), strict=True)
        yield [
            Line(
                ids[row],
                at,
                routes[code].provider,
                routes[code].dialect,
                routes[code].model,
                status,
                Tokens(*tokens) if known else None,
                None if math.isnan(cost) else cost,
                None if math.isnan(latency) else latency,
                sites[site],
                conversation,
                names[bits],
                errors[error],
            )
            for row, at, conversation, values in zip(*texts, numbers, strict=True)
            for code, status, known, cost, latency, site, bits, error, *tokens in [values]
        ]
