"""Reads the chosen exchanges whole, as drafts of cases."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from relevo.answers import answer_of
from relevo.cases.formats import Recording, Source
from relevo.cases.turns import RecordedCall, ToolKind, is_action, is_write, kind_by_evidence
from relevo.harvest.attachments import has_attachment
from relevo.harvest.left_out import LeftOut
from relevo.harvest.selection.choose import Pick
from relevo.harvest.turns import ConversationPart, TurnReader
from relevo.pricing import Prices
from relevo.stats.sums import total
from relevo.traffic import Traffic
from relevo.traffic.joins import NONE
from relevo.traffic.units import Units
from relevo_proxy import dialects
from relevo_proxy.dialects import DecodeError
from relevo_proxy.dialects.neutral import Request, Usage, WireRequest
from relevo_proxy.records import Exchange, Feedback


class Draft(Struct, frozen=True, kw_only=True):
    pick: Pick
    wire: WireRequest
    recording: Recording
    """For a turn, its answer is the last message and the turn's actions."""
    request: Request
    category: str | None = None
    ok: bool | None = None
    """What feedback said of the answer."""
    note: str | None = None
    expected: str | None = None
    surrogates: dict[str, tuple[str, ...]] = {}
    feedback_fingerprint: str = ""
    original: WireRequest
    """The request before anonymizing. It is compared with the app's prompt files, and never
    written."""
    turn: ConversationPart | None = None
    """For an agent's turn, the part of the conversation that it belongs to."""
    turn_number: int = 1
    usage_by_step: tuple[Usage | None, ...] = ()
    later_calls: int = 0

    @property
    def own_calls(self) -> list[RecordedCall]:
        calls = self.turn.calls if self.turn else ()
        return [call for call in calls if call.turn == self.turn_number]


def feedback_fingerprint(signals: Iterable[str], feedback: Sequence[Feedback]) -> str:
    """Summarize what is known for and against an answer, so that a change can be noticed."""
    return " ".join([*sorted(signals), *("+" if one.ok else "-" for one in feedback)])


def guess_tool_kinds(drafts: Sequence[Draft]) -> dict[str, ToolKind]:
    tools = {tool.name: tool for draft in drafts for tool in draft.request.tools}
    results: dict[str, set[str]] = {name: set() for name in tools}
    for call in (call for draft in drafts for call in draft.own_calls):
        if call.tool in tools and not (call.error or call.final):
            results[call.tool].add(call.result_text)
    return {name: kind_by_evidence(tool, results[name]) for name, tool in tools.items()}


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


class DraftReader:
    """Reads picks as drafts. `left_out` counts those that cannot be replayed."""

    def __init__(
        self, units: Units, prices: Prices, kinds: Mapping[str, ToolKind], *, keep_media: bool
    ) -> None:
        self.left_out: Counter[LeftOut] = Counter()
        self._units = units
        self._prices = prices
        self._kinds = kinds
        self._keep_media = keep_media
        self._turns = TurnReader(units, keep_media=keep_media)

    def read(self, picks: Iterable[Pick]) -> list[Draft]:
        picks = list(picks)
        rows = self._units.traffic.rows_of(pick.id for pick in picks).tolist()
        drafts = []
        for pick, row in zip(picks, rows, strict=True):
            try:
                draft = self._read(pick, row)
            except DecodeError:
                self.left_out[LeftOut.UNREADABLE] += 1
                continue
            if reason := self._why_unusable(draft):
                self.left_out[reason] += 1
            else:
                drafts.append(draft)
        return self._without_unfinished(drafts)

    def _read(self, pick: Pick, row: int) -> Draft:
        units, traffic = self._units, self._units.traffic
        rows = units.steps(row) if row != NONE else [row]
        steps = [exchange for exchange in map(traffic.exchange_at, rows) if exchange]
        if len(steps) < len(rows):
            raise DecodeError("an exchange is no longer in the store")
        first = steps[0]
        wire = dialects.strip_opaque(_whole_request(traffic, first))
        replies = [dialects.read_reply(exchange) for exchange in steps]
        costs = [
            self._prices.cost(first.provider, wire.model, reply.usage, first.at)
            if reply.usage
            else None
            for reply in replies
        ]
        cost, latency_s = total(costs), total(exchange.latency_s for exchange in steps)
        all_feedback = units.feedback(row)
        feedback = all_feedback[-1] if all_feedback else None
        draft = Draft(
            pick=pick,
            wire=wire,
            original=wire,
            request=dialects.decode_request(wire),
            recording=Recording(
                provider=first.provider,
                at=datetime.fromtimestamp(int(first.at), UTC),
                answer=answer_of(replies[-1]),
                usage=replies[0].usage,
                cost_usd=cost and float(f"{cost:.6g}"),
                latency_s=latency_s and round(latency_s, 3),
            ),
            category=first.category,
            feedback_fingerprint=feedback_fingerprint(pick.signals, all_feedback),
            ok=feedback.ok if feedback else None,
            note=feedback.note if feedback else None,
            expected=feedback.expected if feedback else None,
        )
        if not units.is_turn[row]:
            return draft
        part, number = self._turns.read(row)
        usage = tuple(reply.usage for reply in replies)
        draft = replace(draft, turn=part, turn_number=number, usage_by_step=usage)
        actions = tuple(call.call for call in draft.own_calls if is_action(call, self._kinds))
        answer = replace(draft.recording.answer, tool_calls=actions)
        return replace(
            draft,
            recording=replace(draft.recording, answer=answer, usage=None),
            later_calls=self._turns.later_calls(row, draft.own_calls),
        )

    def _why_unusable(self, draft: Draft) -> LeftOut | None:
        whole = (draft.wire.body, draft.recording.answer)
        if not self._keep_media and has_attachment(draft.request, whole):
            return LeftOut.MEDIA
        if dialects.why_not_replayable(draft.request):
            return LeftOut.PROVIDER_STATE
        if draft.turn and draft.turn_number in draft.turn.with_media:
            return LeftOut.MEDIA_RESULT
        if draft.turn and draft.turn_number in draft.turn.unreadable:
            return LeftOut.UNREADABLE
        return None

    def _without_unfinished(self, drafts: list[Draft]) -> list[Draft]:
        """Leave out the turns whose recording stops at a read, which is no outcome to compare.

        A call to a tool that never returns anything is the turn's output, so such a turn stays.
        So does a failure, such as a loop that the app broke off.
        """
        parts = {draft.turn.exchanges[0]: draft.turn for draft in drafts if draft.turn}
        answered = {call.tool for part in parts.values() for call in part.calls if not call.final}
        reads = {tool for tool in answered if not is_write(tool, self._kinds)}

        def is_cut_off(call: RecordedCall) -> bool:
            return call.final and call.tool in reads

        finished = {
            first: replace(part, calls=tuple(c for c in part.calls if not is_cut_off(c)))
            for first, part in parts.items()
        }
        kept = []
        for draft in drafts:
            if draft.turn is None:
                kept.append(draft)
            elif draft.pick.signals or not any(map(is_cut_off, draft.own_calls)):
                kept.append(replace(draft, turn=finished[draft.turn.exchanges[0]]))
            else:
                self.left_out[LeftOut.UNFINISHED] += 1
        return kept


def read_endings(traffic: Traffic, drafts: Sequence[Draft], prices: Prices) -> list[Draft]:
    """Read the last exchange of each draft's conversation, unless it was chosen itself.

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
    return DraftReader(Units(traffic, by_turn=False), prices, {}, keep_media=True).read(endings)


def _whole_request(traffic: Traffic, exchange: Exchange) -> WireRequest:
    """Read a request with the history that `previous_response_id` left with the provider."""
    wire = dialects.read_request(exchange)
    seen = {exchange.id}
    while earlier_id := dialects.decode_request(wire).previous_response_id:
        earlier = traffic.by_response_id(earlier_id)
        if earlier is None or earlier.id in seen:
            raise DecodeError("the chain's start is not in the store")
        seen.add(earlier.id)
        wire = dialects.continue_chain(dialects.read_request(earlier), earlier, wire)
    return wire
