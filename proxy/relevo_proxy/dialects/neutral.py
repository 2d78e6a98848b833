"""The neutral form: what a request asks and a reply says, whatever the dialect."""

from typing import Any, Literal

from msgspec import Struct

from relevo_proxy.providers import DialectName

Kind = Literal["image", "audio", "video", "document"]
Role = Literal["system", "user", "assistant", "tool"]


class Tokens(Struct, frozen=True):
    """Token counts. `input` excludes both cache counts, and `output` includes reasoning."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    reasoning: int = 0

    @property
    def total_input(self) -> int:
        return self.input + self.cache_read + self.cache_write


class Usage(Struct, frozen=True, omit_defaults=True):
    """Everything in a reply that its price depends on."""

    tokens: Tokens
    cache_write_long: int = 0
    """The part of `cache_write` that has the longer lifetime (1 or 12 hours)."""
    service_tier: str | None = None
    speed: str | None = None
    web_searches: int = 0
    reported_cost_usd: float | None = None
    inference_geo: str | None = None


class Text(Struct, frozen=True, tag="text"):
    text: str
    cache: bool = False
    """Whether this part has a cache marker, which asks to cache the prompt up to here."""


class Media(Struct, frozen=True, tag="media"):
    kind: Kind
    mime: str | None = None
    data: str | None = None
    """The content, encoded as base64."""
    url: str | None = None
    name: str | None = None


class ToolCall(Struct, frozen=True, tag="tool_call"):
    id: str
    name: str
    arguments: str
    """The JSON text as the model wrote it, which may be invalid."""


class ToolResult(Struct, frozen=True, tag="tool_result"):
    call_id: str
    name: str
    parts: tuple[Text | Media, ...]
    is_error: bool = False

    @property
    def text(self) -> str:
        return "".join([part.text for part in self.parts if type(part) is Text])


class Reasoning(Struct, frozen=True, tag="reasoning"):
    text: str


class Opaque(Struct, frozen=True, tag="opaque"):
    """A part that only its own dialect understands, such as a server tool's result."""

    kind: str


Part = Text | Media | ToolCall | ToolResult | Reasoning | Opaque


class _HasParts(Struct, frozen=True, kw_only=True):
    parts: tuple[Part, ...] = ()

    @property
    def text(self) -> str:
        return "".join([part.text for part in self.parts if type(part) is Text])

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        return tuple([part for part in self.parts if type(part) is ToolCall])

    @property
    def tool_results(self) -> tuple[ToolResult, ...]:
        return tuple([part for part in self.parts if type(part) is ToolResult])


class Message(_HasParts, frozen=True, kw_only=True):
    role: Role
    """Tool results always sit in `tool` messages, and system prompts in `system` ones."""


class Tool(Struct, frozen=True):
    """A tool that the app runs itself."""

    name: str
    description: str = ""
    schema: dict[str, Any] = {}
    strict: bool = False
    native: str | None = None
    """The type of a provider-defined tool, such as a shell. Such a tool has no schema."""


class Request(Struct, frozen=True, kw_only=True):
    model: str
    messages: tuple[Message, ...]
    stream: bool = False
    tools: tuple[Tool, ...] = ()
    tool_choice: str | None = None
    """`auto`, `none`, `required` or `tool:NAME`."""
    output_schema: dict[str, Any] | None = None
    """The JSON Schema of the answer. It is empty when any JSON will do."""
    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    stop: tuple[str, ...] = ()
    effort: str | None = None
    previous_response_id: str | None = None
    server_state: tuple[str, ...] = ()
    """The names of any other fields that point at something held by the provider."""
    remote_tools: tuple[str, ...] = ()
    """The types of the tools that the provider would run."""
    parallel_tool_calls: bool = True
    strict_output: bool = True
    """Whether the provider enforces `output_schema`, rather than only showing it to the model."""
    other_outputs: tuple[str, ...] = ()
    """The kinds of output that the request asks for besides text, such as `audio`."""
    cache: bool = False
    """True if the request has a cache marker somewhere other than on a `Text`."""
    unmapped: tuple[str, ...] = ()
    """Details that the neutral form has no place for, and that a translation therefore loses."""

    @property
    def last_user_text(self) -> str:
        """Return the text of the last user message that has any."""
        texts = (message.text for message in reversed(self.messages) if message.role == "user")
        return next(filter(None, texts), "")


Finish = Literal["stop", "tool_calls", "length", "refusal", "content_filter", "error", "cut"]
"""How a reply ended. `cut` means that a stream ended before its last event. `error` with no
`Reply.error` is the model's own fault, such as a tool call that the provider could not parse."""


ErrorKind = Literal[
    "auth",
    "not_found",
    "bad_request",
    "context_overflow",
    "over_rate_limit",  # This request alone exceeds the account's limit of tokens a minute.
    "rate_limit",
    "quota",
    "overloaded",  # The provider refused before doing any work. In an outage it may have done some.
    "outage",
]


class ReplyError(Struct, frozen=True):
    kind: ErrorKind
    message: str
    """The provider's words, which can echo customer text or a key."""
    parameter: str | None = None
    """The parameter that the provider rejected, if a request can do without it."""
    retry_after_s: float | None = None


class Reply(_HasParts, frozen=True, kw_only=True):
    finish: Finish
    raw_finish: str | None = None
    """The provider's own word for how the reply ended."""
    id: str | None = None
    model: str | None = None
    usage: Usage | None = None
    error: ReplyError | None = None
    has_logprobs: bool = False
    reasoning_in_text: bool = False
    """True if the provider left the reasoning at the start of the text, where an app gets it."""


class WireRequest(
    Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True
):
    """A request in its own dialect, free of any host, path or credential."""

    dialect: DialectName
    model: str
    stream: bool = False
    headers: dict[str, str] = {}
    """Only the headers that change the body's meaning, such as `anthropic-version`."""
    body: dict[str, Any]


class Prepared(Struct, frozen=True):
    """A request that is ready to send to one model."""

    dialect: DialectName
    url: str
    headers: dict[str, str]
    """The headers to send, without the API key, which `auth_headers` supplies."""
    body: dict[str, Any]
    changes: tuple[str, ...]
    """A description of each way in which this request differs from the original."""
    max_output_tokens: int | None
    effort: str | None = None
    """The reasoning effort that the request asks for, if any."""


class DecodeError(ValueError):
    """A body that cannot be read. The message quotes none of it."""


class Untranslatable(Exception):
    """A request that cannot be replayed fairly or safely. The message quotes none of its text."""
