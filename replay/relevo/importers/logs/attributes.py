"""Reads a call from the attributes of a span, in the conventions of any instrumentation.

They are OpenTelemetry's GenAI conventions, OpenLLMetry's older indexed attributes,
OpenInference's, and those of Vercel's AI SDK, Pydantic AI, Strands and Google's ADK.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, lru_cache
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
_TOOLS = ("gen_ai.tool.definitions", "ai.prompt.tools", "llm.tools", "llm.request.functions")
_SYSTEM = ("gen_ai.system_instructions", "system_prompt")
_MODELS = ("llm.request.model_name", "ai.model.id", "llm.model_name")
_PROVIDERS = ("gen_ai.provider.name", "llm.provider", "gen_ai.system", "llm.system")
_SESSIONS = ("gen_ai.conversation.id", "session.id", "traceloop.association.properties.session_id")
_KINDS = (
    *("openinference.span.kind", "ai.operation_id", "gen_ai.operation.name", "llm.request.type"),
    *("gen_ai.span.kind", "traceloop.span.kind"),
)
_LONGEST_PREFIX = 3
_CALL_KIND = re.compile(r"llm|chat.*|.*(completions?|generatecontent|dogenerate|dostream)")
_RESPONSES = re.compile(r"^responses$|\.responses?$")
_OPENAI_CONVERSATION = re.compile("conv_[0-9a-f]{48}")
_OTHER_KIND = re.compile("agent|workflow|chain|task|tool|embed|retriev|rerank|guardrail")


class _Names:
    """An index of a span's attribute names. It is cached, since many spans have the same names."""

    def __init__(self, keys: tuple[str, ...]) -> None:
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
        self.among = cache(self._among)

    def _among(self, paths: tuple[str, ...]) -> list[str]:
        return [path for path in paths if plain(path) in self.keys or plain(path) in self.groups]


_names = lru_cache(maxsize=256)(_Names)


class Attributes:
    """Finds attributes by their dotted names, whether a file holds them flat or nested."""

    def __init__(self, given: Json) -> None:
        self._given = given
        self._names = _names(tuple(given))
        self._is_nested = dict in map(type, given.values())

    def get(self, path: str) -> Any:
        name, names = plain(path), self._names
        if name in names.groups:
            return {rest: self._given[key] for rest, key in names.groups[name]}
        if name in names.keys:
            return self._given[names.keys[name]]
        if self._is_nested and "." in name:
            parent, _, last = name.rpartition(".")
            return self.under(parent).get(last)
        return None

    def under(self, *paths: str) -> Json:
        """Merge the fields under the paths. Later ones win."""
        merged: Json = {}
        for value in self.each(*paths):
            merged |= fields_of(value)
        return merged

    def each(self, *paths: str) -> Iterator[Any]:
        """Yield the values at the paths, if they hold something."""
        return filter(None, map(self.get, paths if self._is_nested else self._names.among(paths)))

    def first(self, *paths: str) -> Any:
        return next(self.each(*paths), None)

    @cached_property
    def kind(self) -> str:
        """Return the span's kind of operation, such as `chat` or `agent`, or an empty string."""
        return plain(str(self.first(*_KINDS) or ""))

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
    given = {"tools": items_of(tools), "system_prompt": parsed(attributes.first(*_SYSTEM))}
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
    get, each = attributes.get, attributes.each
    asked, answered = read_events([*events, *items_of(get("events"))])
    inputs, answers = list(each(*_INPUTS)), list(each(*_OUTPUT_MESSAGES))
    if some_dropped:
        # The SDK dropped attributes because the span had too many. Messages that were spread over
        # numbered attributes may be incomplete, so keep only the copies that are one JSON string.
        inputs = [copy for copy in inputs if isinstance(copy, str) and parsed(copy) is not copy]
        answers = [copy for copy in answers if isinstance(copy, str)]
        if not inputs:
            raise LeftOut(Reason.CUT)
    inputs = sorted(map(parsed, [*inputs, asked]), key=lambda copy: isinstance(copy, str))

    outputs = [*map(_as_answers, answers), answered, *each(*_OUTPUTS)]
    outputs += [text for text in each(*_OUTPUT_TEXTS) if isinstance(text, str)]
    if vercel := attributes.under("ai.response"):
        text, calls = first(vercel, "text", "object"), vercel.get("toolcalls")
        outputs.insert(
            0, (text or calls) and {"role": "assistant", "content": text, "tool_calls": calls}
        )
    # Prefer LangChain's own result, which has more fields than the attributes made from it.
    if "generations" in fields_of(result := get("output.value")):
        outputs.insert(0, result)

    parameters = read_parameters(attributes)
    response_id = attributes.first("gen_ai.response.id", "ai.response.id")
    session = attributes.first(*_SESSIONS)
    api = attributes.first("openai.api.type", "ai.model.provider", "span_name")
    is_responses = bool(_RESPONSES.search(str(api))) or str(response_id).startswith("resp_")
    # In its indexed form, OpenLLMetry drops the calls and results from a Responses history.
    is_indexed = (
        is_responses and "tools" in parameters and attributes.under("gen_ai.prompt").get("0")
    )
    # Such an id names a conversation that OpenAI stores, so the request held only its new messages.
    is_stored = is_responses and _OPENAI_CONVERSATION.fullmatch(str(session))
    # From a Claude stream, the indexed form keeps only the last tool call and numbers it 0. So an
    # answer with a single call may have had more.
    if get("llm.is_streaming") and get("gen_ai.system") == "Anthropic":
        numbered = [name for name in get("gen_ai.completion") or () if ".tool_calls." in name]
        if numbered and all(".tool_calls.0." in name for name in numbered):
            raise LeftOut(Reason.NO_ANSWER)
    usage = get("llm.token_count") or attributes.under("ai.usage", "llm.usage", "gen_ai.usage")
    return LoggedCall(
        inputs=inputs,
        outputs=outputs,
        model=get("gen_ai.request.model") or parameters.get("model") or attributes.first(*_MODELS),
        parameters=parameters,
        usage=usage,
        finish=attributes.first("gen_ai.response.finish_reasons", "llm.finish_reason"),
        dialect="openai-responses" if is_responses else None,
        response_id=response_id,
        response_model=attributes.first("gen_ai.response.model", "llm.model_name"),
        has_all_settings=bool(get("llm.invocation_parameters")),
        lacks=Reason.HISTORY_LOST if is_indexed or is_stored else None,
        origin=replace(
            origin,
            provider=origin.provider or attributes.first(*_PROVIDERS, "ai.model.provider"),
            host=_host(attributes),
            conversation=origin.conversation or (str(session) if session else None),
        ),
    )


def _as_answers(messages: Any) -> Any:
    """Add the role `assistant` to output messages, since some instrumentations omit it."""
    if (
        not isinstance(messages, dict | list)
        or not (items := items_of(messages))
        or items == [messages]
    ):
        return messages
    return [_as_answer(item) if isinstance(item, dict) else item for item in items]


def _as_answer(message: Json) -> Json:
    # OpenLLMetry's indexed form lists Claude's reasoning as a message of its own.
    if message.get("role") == "thinking":
        return message | {"role": "assistant", "content": None}
    return {"role": "assistant"} | message


def read_parameters(attributes: Attributes) -> Json:
    get = attributes.get
    invocation = parsed(get("llm.invocation_parameters"))
    if isinstance(invocation, str) and invocation.startswith("{"):
        raise LeftOut(Reason.CUT)
    found = {
        "tool_choice": get("ai.prompt.tool_choice"),
        "schema": get("ai.schema"),
        "output_type": get("gen_ai.output.type"),
        "model_request_parameters": get("model_request_parameters"),
        "system_instructions": parsed(attributes.first(*_SYSTEM)),
        "reasoning_effort": get("gen_ai.response.reasoning_effort"),
        "tools": attributes.first(*_TOOLS),
    }
    found |= attributes.under("ai.settings", "gen_ai.request")
    found |= {name: value for name, value in fields_of(invocation).items() if value != []}
    return {name: value for name, value in found.items() if value is not None}


def _host(attributes: Attributes) -> str | None:
    if base := attributes.get("gen_ai.openai.api_base"):
        return str(urlsplit(base).netloc)
    address, port = attributes.get("server.address"), attributes.get("server.port")
    return f"{address}:{port}" if address and port else address
