"""Reads a call from the attributes of a span, in the conventions of any instrumentation.

They are OpenTelemetry's GenAI conventions, OpenLLMetry's older indexed attributes,
OpenInference's, and those of Vercel's AI SDK, Pydantic AI, Strands and Google's ADK.
"""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any
from urllib.parse import urlsplit

from msgspec.structs import replace

from relevo.importers.calls import (
    Json,
    LeftOut,
    LoggedCall,
    Note,
    Origin,
    Reason,
    fields_of,
    first,
    items_of,
    plain,
)
from relevo.importers.calls.values import parsed

# Where conventions put each part of a call, the most faithful copy first.
_INPUTS = (
    *("gcp.vertex.agent.llm_request", "input.value", "gen_ai.input.messages"),
    *("ai.prompt.messages", "llm.input_messages", "gen_ai.prompt", "llm.prompts"),
)
_OUTPUT_MESSAGES = ("gen_ai.output.messages", "llm.output_messages", "gen_ai.completion")
_OUTPUTS = ("gcp.vertex.agent.llm_response", "output.value")
_OUTPUT_TEXTS = ("gen_ai.output", "gen_ai.output.text", "gen_ai.response.text")
# The attributes that may hold each of a span's other facts. The first that has a value counts.
_FACTS = {
    "kind": (
        *("openinference.span.kind", "ai.operation_id", "gen_ai.operation.name"),
        *("llm.request.type", "gen_ai.span.kind", "traceloop.span.kind"),
    ),
    "model": ("gen_ai.request.model",),
    "other_model": ("llm.request.model_name", "ai.model.id", "llm.model_name"),
    "provider": (
        *("gen_ai.provider.name", "llm.provider", "gen_ai.system", "llm.system"),
        "ai.model.provider",
    ),
    "session": (
        "gen_ai.conversation.id",
        "session.id",
        "traceloop.association.properties.session_id",
    ),
    "api": ("openai.api.type", "ai.model.provider", "span_name"),
    "base_url": ("gen_ai.openai.api_base",),
    "address": ("server.address",),
    "port": ("server.port",),
    "body": ("http.request.body.content",),
    "invocation": ("llm.invocation_parameters",),
    "events": ("events",),
    "status": ("otel.status_code",),
    "is_streaming": ("llm.is_streaming",),
    "output": _OUTPUTS + _OUTPUT_TEXTS,
    "vercel_response": ("ai.response",),
    "response_id": ("gen_ai.response.id", "ai.response.id"),
    "response_model": ("gen_ai.response.model", "llm.model_name"),
    "finish": ("gen_ai.response.finish_reasons", "llm.finish_reason"),
    "usage": ("llm.token_count",),
}
_PARAMETERS = {
    "tool_choice": ("ai.prompt.tool_choice",),
    "schema": ("ai.schema",),
    "output_type": ("gen_ai.output.type",),
    "model_request_parameters": ("model_request_parameters",),
    "system_instructions": ("gen_ai.system_instructions", "system_prompt"),
    "reasoning_effort": ("gen_ai.response.reasoning_effort",),
    "tools": ("gen_ai.tool.definitions", "ai.prompt.tools", "llm.tools", "llm.request.functions"),
}
_LONGEST_PREFIX = 3
_CALL_KIND = re.compile(r"llm|chat.*|.*(completions?|generatecontent|dogenerate|dostream)")
_OPENAI_CONVERSATION = re.compile("conv_[0-9a-f]{48}")
_OTHER_KIND = re.compile("agent|workflow|chain|task|tool|embed|retriev|rerank|guardrail")


class _Names:
    """An index of a span's attribute names. It is cached, since many spans have the same names."""

    def __init__(self, keys: tuple[str, ...], is_nested: bool) -> None:
        self.keys = {plain(key): key for key in keys}
        self.groups: dict[str, list[tuple[str, str]]] = {}
        """The keys under each prefix, as pairs of the part after the prefix and the whole key."""
        for key in keys:
            words = key.split(".")
            for end in range(1, min(len(words), _LONGEST_PREFIX + 1)):
                group = self.groups.setdefault(plain(".".join(words[:end])), [])
                group.append((".".join(words[end:]), key))
        for name in self.keys.keys() & self.groups.keys():
            # `gen_ai.prompt` may be both an attribute and a prefix. It is read as a prefix only if
            # numbered keys follow it, and not for a key such as `gen_ai.prompt.name`.
            if not any(rest[:1].isdecimal() for rest, _ in self.groups[name]):
                del self.groups[name]
        self.is_nested = is_nested
        self.among = cache(self._among)
        self.facts, self.parameters = (
            [(name, path) for name, paths in table.items() for path in self.among(paths)[::-1]]
            for table in (_FACTS, _PARAMETERS)
        )

    def _among(self, paths: tuple[str, ...]) -> list[str]:
        """Return the paths that a span with these names may have a value for."""
        known = self.keys.keys() | self.groups.keys()
        return [path for path in paths if self.is_nested or plain(path) in known]


_names = lru_cache(maxsize=256)(_Names)


class Attributes:
    """Finds attributes by their dotted names, whether a file holds them flat or nested."""

    def __init__(self, given: Json) -> None:
        self._given = given
        self._names = _names(tuple(given), dict in map(type, given.values()))
        self.facts = {name: value for name, path in self._names.facts if (value := self.get(path))}
        """The values for those of `_FACTS` that the span has."""
        self.kind = plain(str(self.facts.get("kind", "")))
        """The span's kind of operation, such as `chat` or `agent`, or an empty string."""

    def get(self, path: str) -> Any:
        name, names = plain(path), self._names
        if name in names.groups:
            return {rest: self._given[key] for rest, key in names.groups[name]}
        if name in names.keys:
            return self._given[names.keys[name]]
        if names.is_nested and "." in name:
            parent, _, last = name.rpartition(".")
            return self.under(parent).get(last)
        return None

    def under(self, *paths: str) -> Json:
        """Merge the fields under the paths. Later ones win."""
        merged: Json = {}
        for value in self.each(paths):
            merged |= fields_of(value)
        return merged

    def each(self, paths: tuple[str, ...]) -> list[Any]:
        """Return the values at the paths, if they hold something."""
        return [value for path in self._names.among(paths) if (value := self.get(path))]

    def first(self, *paths: str) -> Any:
        return next(iter(self.each(paths)), None)

    def parameters(self) -> Json:
        """Return the request's tools, system prompt and settings."""
        found = {name: value for name, path in self._names.parameters if (value := self.get(path))}
        if "system_instructions" in found:
            found["system_instructions"] = parsed(found["system_instructions"])
        found |= self.under("ai.settings", "gen_ai.request")
        if invocation := parsed(self.facts.get("invocation")):
            if isinstance(invocation, str) and invocation.startswith("{"):
                raise LeftOut(Reason.CUT)
            found |= {name: value for name, value in fields_of(invocation).items() if value != []}
        return found

    @property
    def is_call(self) -> bool:
        """Tell whether the span is a model's call. An agent's span may hold messages too."""
        if _CALL_KIND.fullmatch(kind := self.kind):
            return True
        if self.first("openinference.span.kind", "ai.operation_id"):
            return False
        if self.get("gcp.vertex.agent.llm_request") not in (None, "{}", {}):
            return True
        # Not every tracer uses a known kind, so also accept a span that has a prompt or an answer.
        has_answer = self.first("gen_ai.usage.output_tokens", "gen_ai.response.id")
        has_prompt = self.first("gen_ai.prompt", "llm.input_messages")
        is_likely = has_prompt or (has_answer and self.get("gen_ai.request.model"))
        return bool(is_likely) and not _OTHER_KIND.search(kind)


def read_note(attributes: Attributes, origin: Origin) -> Note:
    """Read a span that is not a call: its parent and, for an agent, its tools and prompt."""
    if "tool" in (kind := attributes.kind):
        # A model call made inside a tool must not inherit the agent's prompt and tools.
        return Note(origin=replace(origin, parent_span=None))
    if "agent" not in kind:
        return Note(origin=origin)
    tools = attributes.first("gen_ai.tool.definitions", "gen_ai.agent.tools")
    system = attributes.first(*_PARAMETERS["system_instructions"])
    given = {"tools": items_of(tools), "system_prompt": parsed(system)}
    return Note(origin=origin, parameters={name: value for name, value in given.items() if value})


def read_events(events: Sequence[Json]) -> tuple[list[Any], list[Any]]:
    """Return the prompt's messages and the answer's, where each is an event of its own."""
    asked, answered = [], []
    for given in events:
        event = given | fields_of(given.get("gen_ai.event.content"))
        match str(event.get("event.name")).split("."):
            case ["gen_ai", "choice"]:
                answered.append({"role": "assistant", **event})
            case ["gen_ai", role, "message"]:
                asked.append({"role": role, **event})
            case _ if "role" in event:
                asked.append(event)
    return asked, answered


def read_call(
    attributes: Attributes, origin: Origin, events: Sequence[Json] = (), some_dropped: bool = False
) -> LoggedCall:
    get, each, fact = attributes.get, attributes.each, attributes.facts.get
    inputs, answers = each(_INPUTS), each(_OUTPUT_MESSAGES)
    if some_dropped:
        # The SDK dropped attributes because the span had too many. Messages that were spread over
        # numbered attributes may be incomplete, so keep only the copies that are one JSON string.
        inputs = [copy for copy in inputs if isinstance(copy, str) and parsed(copy) is not copy]
        answers = [copy for copy in answers if isinstance(copy, str)]
        if not inputs:
            raise LeftOut(Reason.CUT)
    inputs, outputs = list(map(parsed, inputs)), list(map(_as_answers, answers))
    if events or fact("events"):
        asked, answered = read_events([*events, *items_of(fact("events"))])
        inputs, outputs = [*inputs, asked], [*outputs, answered]
    if len(inputs) > 1:
        inputs.sort(key=lambda copy: isinstance(copy, str))
    if fact("output"):
        outputs += [*each(_OUTPUTS), *(t for t in each(_OUTPUT_TEXTS) if isinstance(t, str))]
    if fact("vercel_response") and (vercel := fields_of(fact("vercel_response"))):
        text, calls = first(vercel, "text", "object"), vercel.get("toolcalls")
        outputs.insert(
            0, (text or calls) and {"role": "assistant", "content": text, "tool_calls": calls}
        )
    # Prefer LangChain's own result, which has more fields than the attributes made from it.
    if fact("output") and "generations" in fields_of(result := get("output.value")):
        outputs.insert(0, result)
    # From a Claude stream, OpenLLMetry's indexed form keeps only the last tool call and numbers it
    # 0. So an answer with a single call may have had more.
    if fact("is_streaming") and get("gen_ai.system") == "Anthropic":
        numbered = [name for name in get("gen_ai.completion") or () if ".tool_calls." in name]
        if numbered and all(".tool_calls.0." in name for name in numbered):
            raise LeftOut(Reason.NO_ANSWER)

    parameters, session = attributes.parameters(), str(fact("session", "")) or None
    api = str(fact("api") or origin.span_name)
    is_responses = (
        api == "responses"
        or api.endswith((".response", ".responses"))
        or str(fact("response_id")).startswith("resp_")
    )
    lacks_history = is_responses and (
        # The indexed form drops the calls and results from a Responses history.
        ("tools" in parameters and attributes.under("gen_ai.prompt").get("0"))
        # Such an id names a conversation that OpenAI stores, so the request held only its end.
        or _OPENAI_CONVERSATION.fullmatch(str(session))
    )
    host = (
        f"{fact('address')}:{fact('port')}" if fact("port") and fact("address") else fact("address")
    )
    return LoggedCall(
        inputs=inputs,
        outputs=outputs,
        model=fact("model") or parameters.get("model") or fact("other_model"),
        parameters=parameters,
        usage=fact("usage") or attributes.under("ai.usage", "llm.usage", "gen_ai.usage"),
        finish=fact("finish"),
        dialect="openai-responses" if is_responses else None,
        response_id=fact("response_id"),
        response_model=fact("response_model"),
        has_all_settings=bool(fact("invocation")),
        lacks=Reason.HISTORY_LOST if lacks_history else None,
        origin=replace(
            origin,
            provider=origin.provider or fact("provider"),
            host=urlsplit(fact("base_url", "")).netloc if fact("base_url") else host,
            conversation=origin.conversation or session,
        ),
    )


def _as_answers(messages: Any) -> Any:
    """Add the role `assistant` to output messages, since some instrumentations omit it."""
    if isinstance(messages, str) or (items := items_of(messages)) == [messages]:
        return messages
    return [_as_answer(item) if isinstance(item, dict) else item for item in items]


def _as_answer(message: Json) -> Json:
    # OpenLLMetry's indexed form lists Claude's reasoning as a message of its own.
    if message.get("role") == "thinking":
        return message | {"role": "assistant", "content": None}
    return {"role": "assistant"} | message
