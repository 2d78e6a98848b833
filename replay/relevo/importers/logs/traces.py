"""Completes a call from the other spans and records of its trace, and finds duplicate spans."""

from collections import OrderedDict, defaultdict
from typing import Any

from msgspec.structs import replace

from relevo.importers.calls import (
    UNKNOWN_MODEL,
    HttpCall,
    Json,
    LeftOut,
    LoggedCall,
    Note,
    Origin,
    Reason,
    embedded,
)
from relevo.importers.calls.logged import Rebuilt
from relevo.importers.calls.rebuilding import rebuild
from relevo.importers.logs.records import lacks_texts, with_records
from relevo_proxy.dialects import decode_request, estimate_tokens

_MOST_ANCESTORS = 20
# An agent's prompt and tools are not added to a call that was billed for less than this share of
# the tokens that it would then have, since it cannot have sent them.
_LEAST_SHARE_BILLED = 0.6
# The most time that a framework's span adds before or after the SDK's span of the same call.
_FRAMEWORK_S = 0.1
_RECENT_CALLS = 200


def _are_one_call(one: Rebuilt, other: Rebuilt) -> bool:
    """Tell whether two spans are one call, as logged by a framework and by the SDK under it.

    One must enclose the other closely in time. They must have different names, the same last user
    message, and no conflicting token counts. The caller has checked that their answers match.
    """
    ours, theirs = one.call.origin, other.call.origin
    if not (ours.start and ours.end and theirs.start and theirs.end):
        return False
    before, after = theirs.start - ours.start, ours.end - theirs.end
    return (
        ours.span_name != theirs.span_name
        and before * after >= 0
        and max(abs(before), abs(after)) <= _FRAMEWORK_S
        and (one.billed == other.billed or not (one.billed and other.billed))
        and decode_request(one.wire).last_user_text == decode_request(other.wire).last_user_text
    )


class Traces:
    """Remembers each span's parent, agents' prompts and tools, log records and recent calls."""

    def __init__(self) -> None:
        self._parents: dict[str | None, str | None] = {}
        self._with_children: set[str | None] = set()
        self._around_calls: set[str | None] = set()
        self._agents: dict[str | None, Json] = {}
        self._system_prompts: dict[str | None, Any] = {}
        self._settings: dict[str | None, Json] = {}
        self._records: defaultdict[str | None, list[Note]] = defaultdict(list)
        self._seen: dict[tuple[Any, ...], str] = {}
        self._recent: OrderedDict[tuple[str, int], list[Rebuilt]] = OrderedDict()

    def is_wrapper(self, rebuilt: Rebuilt) -> bool:
        """Tell whether a supposed call only wraps other spans: it has no model or token count."""
        span = rebuilt.call.origin.span
        is_bare = rebuilt.wire.model == UNKNOWN_MODEL and not rebuilt.billed
        return is_bare and span is not None and span in self._with_children

    def add(self, entry: HttpCall | LoggedCall | Note) -> None:
        """Remember what an entry tells of the other spans of its trace."""
        if not (span := entry.origin.span) or isinstance(entry, HttpCall):
            return
        parent = entry.origin.parent_span
        self._with_children.add(parent)
        if isinstance(entry, LoggedCall):
            self._around_calls.add(parent)
            if lacks_texts(entry):
                self._parents[span], self._settings[span] = parent, entry.parameters
        elif entry.is_record:
            self._records[span] += [entry] if entry.asked or entry.answered else []
            if system := entry.parameters.get("system_instructions"):
                self._system_prompts[span] = system
        else:
            self._parents[span] = parent
            if entry.parameters:
                self._agents[span] = entry.parameters

    def rebuild(self, call: LoggedCall) -> Rebuilt:
        """Rebuild a call with its log records, and with what only the spans around it hold."""
        try:
            if not (records := self._records.pop(call.origin.span, None)):
                return self._with_agent(call)
            # A framework's span of the same call may have the tools that the SDK's span lacks.
            parameters = self._settings.get(call.origin.parent_span, {}) | call.parameters
            return self._with_agent(with_records(replace(call, parameters=parameters), records))
        except LeftOut:
            # The span inside this one is counted for the call, whether it is whole or not.
            if call.origin.span and call.origin.span in self._around_calls and lacks_texts(call):
                raise LeftOut(Reason.DUPLICATE) from None
            raise

    def _with_agent(self, call: LoggedCall) -> Rebuilt:
        if not call.origin.parent_span or not (agent := self._agent_of(call.origin)):
            return rebuild(call)
        try:
            alone = rebuild(call)
        except LeftOut as left_out:
            if left_out.reason is not Reason.TOOLS_LOST or "tools" not in agent:
                raise
            call = replace(call, parameters=call.parameters | {"tools": agent["tools"]})
            alone = rebuild(call)
        request = decode_request(alone.wire)
        has = {"tools": request.tools, "system_prompt": request.messages[0].role == "system"}
        missing = {name: value for name, value in agent.items() if not has[name]}
        if alone.is_as_sent or not missing:
            return alone
        whole = rebuild(replace(call, parameters=call.parameters | missing))
        expected = estimate_tokens(decode_request(whole.wire))
        return alone if 0 < whole.billed < _LEAST_SHARE_BILLED * expected else whole

    def _agent_of(self, origin: Origin) -> Json:
        """Return the tools and system prompt of the nearest agent around a span."""
        span, found = origin.parent_span, dict[str, Any]()
        for _ in range(_MOST_ANCESTORS):
            if span in self._system_prompts:
                found.setdefault("system_prompt", self._system_prompts[span])
            if span is None or span in self._agents:
                break
            span = self._parents.get(span)
        return found | self._agents.get(span, {})

    def is_logged_twice(self, rebuilt: Rebuilt) -> bool:
        """Tell whether a call was read already, from a span around or inside this one.

        That happens when both a framework and the provider's SDK under it are instrumented.
        """
        origin, reply = rebuilt.call.origin, rebuilt.reply
        if not origin.span or not (origin.parent_span or origin.trace):
            return False
        answer = hash(reply.text)
        for call in reply.tool_calls:
            answer = hash((answer, call.name, repr(embedded(call.arguments))))
        span, parent, seen = origin.span, origin.parent_span, self._seen
        response = (origin.trace, reply.id, answer)
        for relative in (("span", parent, answer), ("child of", span, answer), response):
            if seen.get(relative, span) != span:
                return True
        seen["span", span, answer] = span
        if parent:
            seen["child of", parent, answer] = span
        if reply.id:
            seen[response] = span
        # A framework's span is not always the parent of its SDK's, but their times still match.
        if not (origin.trace and origin.span_name):
            return False
        alike = self._recent.setdefault((origin.trace, answer), [])
        if alike and any(_are_one_call(rebuilt, other) for other in alike):
            return True
        alike.append(rebuilt)
        del alike[:-_RECENT_CALLS]
        if len(self._recent) > _RECENT_CALLS:
            self._recent.popitem(last=False)
        return False
