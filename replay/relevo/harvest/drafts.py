"""A chosen exchange on its way to becoming a case: read whole, then anonymized."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from relevo.cases.formats import Recording, Source
from relevo.cases.reading import Where
from relevo.cases.tasks import answer_of
from relevo.prices import Prices
from relevo.selection.choose import Pick
from relevo.traffic import Traffic
from relevo_graders import Answer
from relevo_proxy import dialects
from relevo_proxy.anonymize.anonymizer import Anonymizer, Document
from relevo_proxy.dialects import DecodeError
from relevo_proxy.dialects.neutral import Media, Request, ToolResult, WireRequest
from relevo_proxy.records import Exchange, Feedback

# A file inside a tool's result or an unknown field: a data URL, or how PNG, JPEG, GIF, RIFF (WebP
# and WAV) and PDF start in base64.
_ENCODED_MEDIA = re.compile(
    rb"(?:;base64,|iVBORw0KGgo|/9j/4|R0lGOD|UklGR|JVBERi0)[A-Za-z0-9+/\\]{64}"
)


class Said(Struct, frozen=True, kw_only=True):
    """All the text of an exchange that can reach a case."""

    body: dict[str, Any]
    answer: Answer
    reasons: tuple[str, ...]
    category: str | None = None
    note: str | None = None
    expected: str | None = None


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
        if not keep_media and _has_media(draft):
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


def _has_media(draft: Draft) -> bool:
    parts = [part for message in draft.request.messages for part in message.parts]
    parts += [inner for part in parts if isinstance(part, ToolResult) for inner in part.parts]
    return any(isinstance(part, Media) for part in parts) or bool(
        _ENCODED_MEDIA.search(msgspec.json.encode(_said(draft)))
    )


def anonymize_drafts(
    drafts: Sequence[Draft],
    endings: Sequence[Draft],
    anonymizer: Anonymizer,
    progress: Callable[[int, int], None] | None,
) -> tuple[list[Draft], dict[str, str]]:
    """The drafts with surrogates, and the reason for each exchange that is blocked instead.

    A conversation is one document, so a value found in any turn is replaced in all of them.
    """
    conversations = defaultdict(list)
    wanted = {draft.pick.id for draft in drafts}
    for draft in (*drafts, *endings):
        conversations[draft.pick.conversation].append(draft)
    documents = [
        Document([msgspec.to_builtins(_said(draft)) for draft in turns], partial(_is_kept, turns))
        for turns in conversations.values()
    ]
    done: list[Draft] = []
    blocked: dict[str, str] = {}
    results = anonymizer.anonymize(documents, progress)
    for turns, result in zip(conversations.values(), results, strict=True):
        try:
            if result.blocked:
                raise DecodeError(result.blocked)
            pairs = zip(turns, result.value, strict=True)
            done += [
                _anonymized(draft, said, result.surrogates)
                for draft, said in pairs
                if draft.pick.id in wanted
            ]
        except (DecodeError, msgspec.ValidationError):
            reason = result.blocked or "replacing its values would break the request"
            blocked |= {draft.pick.id: reason for draft in turns if draft.pick.id in wanted}
    return done, blocked


def _said(draft: Draft) -> Said:
    return Said(
        body=draft.wire.body,
        answer=draft.recording.answer,
        reasons=tuple(draft.pick.signals.values()),
        category=draft.category,
        note=draft.note,
        expected=draft.expected,
    )


def _is_kept(turns: Sequence[Draft], path: Where) -> bool:
    if len(path) < 3:
        return False
    draft, inner = turns[int(path[0])], path[2:]
    if path[1] == "body":
        return dialects.is_protocol(draft.wire.dialect, inner, draft.wire.body)
    return inner == ("finish",) or (len(inner) == 3 and inner[2] == "name")


def _anonymized(draft: Draft, value: Any, surrogates: dict[str, tuple[str, ...]]) -> Draft:
    said = msgspec.convert(value, Said)
    wire = replace(draft.wire, body=said.body)
    return replace(
        draft,
        pick=replace(draft.pick, signals=dict(zip(draft.pick.signals, said.reasons, strict=True))),
        wire=wire,
        request=dialects.decode_request(wire),
        recording=replace(draft.recording, answer=said.answer),
        category=said.category,
        note=said.note,
        expected=said.expected,
        surrogates=occurring(surrogates, value),
    )


def occurring(surrogates: dict[str, tuple[str, ...]], value: Any) -> dict[str, tuple[str, ...]]:
    """Those of a conversation's surrogates that one turn holds, also as JSON inside a string."""
    text = json.dumps(value).replace("\\", "")
    used = {
        kind: tuple(one for one in values if json.dumps(one)[1:-1].replace("\\", "") in text)
        for kind, values in surrogates.items()
    }
    return {kind: values for kind, values in used.items() if values}
