"""Which exchanges a harvest adds to a suite."""

from collections.abc import Collection
from typing import Literal

import numpy as np
from msgspec import Struct, structs

from relevo.cases.model import Production
from relevo.cases.weights import Sample, weights
from relevo.harvest.selection.drawing import draw, shuffled
from relevo.harvest.selection.duplicates import Duplicates
from relevo.harvest.selection.hard import hard_cases
from relevo.traffic import Traffic
from relevo.traffic.filters import Filter, matching
from relevo.traffic.joins import NONE
from relevo.traffic.rows import Column, Error, Flag


class Wanted(Filter, frozen=True, kw_only=True):
    sample: int = 200
    """The size of the random sample, and the most failures and extremes beside it."""
    failures_only: bool = False
    everything: bool = False
    """Every replayable call that passes the filters, with nothing collapsed or capped."""
    seed: int | None = None
    """None keeps the suite's."""
    media: bool = False


class Pick(Struct, frozen=True, kw_only=True):
    id: str
    origin: Literal["sample", "failure", "extreme"]
    signals: dict[str, str]
    extreme: str | None
    site: str
    conversation: str
    weight: float
    duplicates: int
    """The other calls met while choosing that were folded into this one."""


class Selection(Struct, frozen=True, kw_only=True):
    picks: tuple[Pick, ...]
    """Only those that the suite has never had, oldest first."""
    sample: Sample
    production: Production | None
    """None if no random sample was drawn."""
    left_out: dict[str, int]
    """Answered calls that cannot become cases, by reason."""
    errors: int
    """Calls with no answer."""


def select(
    traffic: Traffic, wanted: Wanted, taken: Collection[str] = (), previous: Sample | None = None
) -> Selection:
    """`taken` is every exchange that the suite has ever had, and `previous` its last record."""
    table = traffic.table
    sample = previous or Sample()
    if wanted.seed is not None:
        sample = structs.replace(sample, seed=wanted.seed)
    failures_only = wanted.failures_only or bool(wanted.signals)
    passes = matching(traffic, wanted)
    answered = passes & (table["error"] == Error.none)
    frame = answered & (traffic.links.signals != 0) if failures_only else answered.copy()
    left_out, unusable = {}, np.zeros(len(table), bool)
    for reason, rows in _unusable(traffic, wanted.media).items():
        if count := int((frame & rows).sum()):
            left_out[reason] = count
            unusable |= frame & rows
            frame &= ~rows
    ranked = shuffled(traffic, np.flatnonzero(frame), sample.seed)

    duplicates = Duplicates(traffic)
    drawn: dict[int, int] = {}
    production = None
    if len(ranked) and not failures_only and (wanted.everything or wanted.sample):
        size = None if wanted.everything else wanted.sample
        sample, drawn = draw(traffic, duplicates, ranked, size, sample)
        production = _production(traffic, sample, frame, unusable)
    hard: dict[int, tuple[str | None, int]] = {}
    if not wanted.everything:
        hard = hard_cases(traffic, duplicates, ranked, wanted.sample, list(drawn), failures_only)
    elif failures_only:
        hard = dict.fromkeys(ranked.tolist(), (None, 0))

    old = traffic.rows_of(taken)
    had = set(old.tolist())
    if hard and not wanted.everything:
        known = {duplicates.group(row) for row in old[frame[old] & (old != NONE)].tolist()}
        hard = {row: how for row, how in hard.items() if duplicates.group(row) not in known}
    new = sorted((drawn.keys() | hard.keys()) - had)
    weight = weights(sample, {share.exchange for shares in sample.strata for share in shares})
    picks = []
    for row, conversation in zip(new, traffic.conversation_ids(np.array(new, int)), strict=True):
        extreme, copies = hard[row] if row in hard else (None, drawn[row] - 1)
        picks.append(
            Pick(
                id=table.id_at(row),
                origin="sample" if row in drawn else "extreme" if extreme else "failure",
                signals=traffic.reasons(row),
                extreme=extreme,
                site=traffic.sites[traffic.site_of[row]].id,
                conversation=conversation,
                weight=weight.get(table.id_at(row), 1.0),
                duplicates=copies,
            )
        )
    return Selection(
        picks=tuple(picks),
        sample=sample,
        production=production,
        left_out=left_out,
        errors=int(passes.sum() - answered.sum()),
    )


def _unusable(traffic: Traffic, media: bool) -> dict[str, Column]:
    table, links = traffic.table, traffic.links
    reasons = {
        "they continue a response that was not recorded": (table["previous"] != 0)
        & (links.chained == NONE),
        "they use files, tools or state that the provider holds": table.has(Flag.server_state),
        "they hold images, audio or documents": table.has(Flag.media) & (not media),
    }
    return {reason: links.inherited(rows) for reason, rows in reasons.items()}


def _production(traffic: Traffic, sample: Sample, frame: Column, unusable: Column) -> Production:
    table = traffic.table
    measured = frame & table.has(Flag.usage)
    read, *rest = (int(table[k][measured].sum()) for k in ("cache_read", "input", "cache_write"))
    return Production(
        calls=round(sum(share.calls for stratum in sample.strata for share in stratum)),
        days=(sample.periods[-1] - (sample.since or 0)) / 86400,
        left_out=round(table["stands_for"][unusable].sum(dtype=float)),
        cache_rate=read / (read + sum(rest)) if read + sum(rest) else None,
    )
