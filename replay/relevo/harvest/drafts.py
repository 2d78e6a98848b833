"""A chosen exchange on its way to becoming a case, read whole."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from relevo.answers import answer_of
from relevo.cases.formats import Recording, Source
from relevo.harvest.attachments import has_attachment
from relevo.harvest.selection.choose import Pick
from relevo.pricing import Prices
from relevo.traffic import Traffic
from relevo_proxy import dialects
from relevo_proxy.dialects import DecodeError
from relevo_proxy.dialects.neutral import Request, WireRequest
from relevo_proxy.records import Exchange, Feedback


class Draft(Struct, frozen=True, kw_only=True):
    pick: Pick
    wire: WireRequest
    recording: Recording
    request: Request
    category: str | None = None
    ok: bool | None = None
    """What feedback said of the answer."""
    note: str | None = None
    expected: str | None = None
    surrogates: dict[str, tuple[str, ...]] = {}
    news: str = ""
    original: WireRequest
    """Not anonymized. It is compared with the app's own prompt files, and never written."""


def news_of(signals: Iterable[str], feedback: Sequence[Feedback]) -> str:
    """A mark of all that is known against or for an answer. It changes when more is learnt."""
    return " ".join([*sorted(signals), *("+" if one.ok else "-" for one in feedback)])


def source_of(draft: Draft) -> Source:
    pick = draft.pick
    return Source(
        origin=pick.origin,
        id=pick.id,
        site=pick.site,
        signals=pick.signals,
        extreme=pick.extreme,
        feedback=None if draft.ok is None else "positive" if draft.ok else "negative",
        note=draft.note,
        weight=round(pick.weight, 3) if pick.origin == "sample" else None,
    )


def read_drafts(
    traffic: Traffic, picks: Iterable[Pick], prices: Prices, *, keep_media: bool
) -> tuple[list[Draft], Counter[str]]:
    """The picks that can be replayed, and a count of the others by reason."""
    drafts, left_out = [], Counter[str]()
    for pick in picks:
        try:
            draft = _read(traffic, pick, prices)
        except (DecodeError, KeyError):
            left_out["they could not be read whole"] += 1
            continue
        said = (draft.wire.body, draft.recording.answer)
        if not keep_media and has_attachment(draft.request, said):
            left_out["they hold images, audio or documents"] += 1
        elif dialects.why_not_replayable(draft.request):
            left_out["they use files, tools or state that the provider holds"] += 1
        else:
            drafts.append(draft)
    return drafts, left_out


def read_endings(traffic: Traffic, drafts: Sequence[Draft], prices: Prices) -> list[Draft]:
    """The last exchange of each draft's conversation, where that was not chosen itself.

    A later tool result often shows that a word in an early turn is a name or an id.
    """
    codes = traffic.links.conversations
    rows = traffic.rows_of(draft.pick.id for draft in drafts)
    picks = dict(zip(codes[rows].tolist(), (draft.pick for draft in drafts), strict=True))
    related = np.flatnonzero(np.isin(codes, codes[rows]))
    last = dict(zip(codes[related].tolist(), related.tolist(), strict=True))
    chosen = set(rows.tolist())
    endings = [
        replace(picks[code], id=traffic.table.id_at(row))
        for code, row in last.items()
        if row not in chosen
    ]
    return read_drafts(traffic, endings, prices, keep_media=True)[0]


def _read(traffic: Traffic, pick: Pick, prices: Prices) -> Draft:
    exchange = traffic.exchange(pick.id)
    wire = dialects.strip_opaque(_whole_request(traffic, exchange))
    reply = dialects.read_reply(exchange)
    usage = reply.usage
    cost = prices.cost(exchange.provider, wire.model, usage, exchange.at) if usage else None
    all_feedback = traffic.feedback(pick.id)
    feedback = all_feedback[-1] if all_feedback else None
    return Draft(
        pick=pick,
        wire=wire,
        original=wire,
        request=dialects.decode_request(wire),
        recording=Recording(
            provider=exchange.provider,
            at=datetime.fromtimestamp(int(exchange.at), UTC),
            answer=answer_of(reply),
            usage=usage,
            cost_usd=cost and float(f"{cost:.6g}"),
            latency_s=exchange.latency_s and round(exchange.latency_s, 3),
        ),
        category=exchange.category,
        news=news_of(pick.signals, all_feedback),
        ok=feedback.ok if feedback else None,
        note=feedback.note if feedback else None,
        expected=feedback.expected if feedback else None,
    )


def _whole_request(traffic: Traffic, exchange: Exchange) -> WireRequest:
    """With the history that `previous_response_id` left on the provider's side."""
    wire = dialects.read_request(exchange)
    seen = {exchange.id}
    while earlier_id := dialects.decode_request(wire).previous_response_id:
        earlier = traffic.by_response_id(earlier_id)
        if earlier is None or earlier.id in seen:
            raise DecodeError("the chain's start is not in the store")
        seen.add(earlier.id)
        wire = dialects.continue_chain(dialects.read_request(earlier), earlier, wire)
    return wire
