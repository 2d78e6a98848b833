"""The types that the log readers yield, and the reasons for leaving a call out."""

from datetime import UTC, datetime
from enum import Enum
from typing import Any

import msgspec
from msgspec import Struct

from relevo.importers.calls.values import Json
from relevo_proxy.dialects.neutral import Reply, WireRequest
from relevo_proxy.providers import DialectName

UNKNOWN_MODEL = "unknown"
_YEAR_2100 = 4_102_444_800
_JSON_HEADERS = {"content-type": "application/json"}


class Reason(Enum):
    """Why an entry of a log does not become a call. Each value is shown to the user."""

    NOT_A_CALL = "it is not a call to a chat model"
    OTHER_API = "it uses an API that Relevo does not read, such as text completions"
    DUPLICATE = "another span logs the same call"
    CACHE_HIT = "a gateway answered it from its cache"
    FAILED = "the log says that it failed"
    NO_PROMPT = "it was logged without its prompt"
    NO_ANSWER = "it was logged without its answer, or without a part of it"
    CUT = "the log cut or masked some of its text"
    HISTORY_LOST = "the log lacks some of its earlier messages"
    ORDER_LOST = "the log does not show the order of its messages"
    ROLES_LOST = "the log holds its messages without their roles"
    TOOLS_LOST = "it uses tools, and the log lacks their definitions"
    SCHEMA_LOST = "it answers in JSON, and the log lacks the schema that asked for it"
    TOOL_NAME = "the log does not show for certain which tool it called"
    MEDIA_LOST = "the log lacks an image or a file that it sent"
    PROVIDER_TOOL = "it uses a tool that the provider runs"
    UNKNOWN_SHAPE = "its prompt or answer is logged in a form that Relevo does not know"
    FORGOTTEN = "`replay forget` erased it"
    HALF_A_BATCH = "it is half of a batch; name the input and result files in one command"


class LeftOut(Exception):
    """Raised for a log entry that is valid, but is not a call or lacks a part of one."""

    def __init__(self, reason: Reason, group_key: int | None = None) -> None:
        self.reason = reason
        self.group_key = group_key
        """Calls that have this among their `Rebuilt.group_keys` are left out as well."""


class BadField(Exception):
    """The entry is malformed. The message names the field, and quotes nothing of it."""


class Origin(Struct, frozen=True, kw_only=True):
    """When and where a call was made, as far as its log says."""

    start: float | None = None
    end: float | None = None
    provider: str | None = None
    """The provider's name, as the log spells it."""
    host: str | None = None
    conversation: str | None = None
    category: str | None = None
    trace: str | None = None
    span: str | None = None
    parent_span: str | None = None
    span_name: str | None = None

    @property
    def latency_s(self) -> float | None:
        if self.start and self.end and self.end >= self.start:
            return round(self.end - self.start, 6)
        return None


class HttpCall(Struct, frozen=True, kw_only=True):
    """A call as the HTTP request and response that a provider's API would exchange."""

    path: str
    request_headers: dict[str, str] = msgspec.field(default_factory=_JSON_HEADERS.copy)
    request: bytes
    status: int = 200
    response_headers: dict[str, str] = msgspec.field(default_factory=_JSON_HEADERS.copy)
    response: bytes
    origin: Origin


class LoggedCall(Struct, frozen=True, kw_only=True):
    """A call as parsed values, in whatever shapes a framework or a gateway logged them."""

    inputs: list[Any]
    """Each copy of the request or of its messages that the log holds, the best first."""
    outputs: list[Any]
    """Each copy of the response or of its message, the best first."""
    origin: Origin
    model: str | None = None
    parameters: Json = {}
    """Whatever was logged beside the messages, such as tools, under the log's own names."""
    usage: Json = {}
    usage_is_disjoint: bool = False
    """The log's input count excludes cached tokens, and its output count excludes reasoning."""
    finish: Any = None
    dialect: DialectName | None = None
    """The request's dialect, if the log names it."""
    response_id: str | None = None
    response_model: str | None = None
    status: int = 200
    is_body: bool = False
    """The input is a request's body, and not a framework's arguments."""
    is_filtered: bool = False
    """With `is_body`: the gateway logged only some of the body's fields."""
    is_unsure: bool = False
    """The log is known to drop system prompts from this kind of call, and this call has none."""
    has_all_settings: bool = False
    """The log holds every argument of the call, and not only those that a tracer chose."""
    is_batch: bool = False
    lacks: Reason | None = None
    """What the log is known to have dropped from `inputs`."""


class Note(Struct, frozen=True):
    """A log entry that is not a call but may complete one: a parent span, or a log record."""

    origin: Origin
    parameters: Json = {}
    """An agent's system prompt and tools."""
    asked: list[Any] = []
    answered: list[Any] = []
    lacks: Reason | None = None
    """What a log record shows to be missing from its call."""
    is_record: bool = False
    """It is an OpenTelemetry log record, and not a span.

    `asked` and `answered` then hold the prompt's and the answer's messages for the call whose span
    is `origin.span`.
    """


class Rebuilt(Struct, frozen=True):
    """A call as it will be stored, and what is known of how faithful it is."""

    call: HttpCall
    wire: WireRequest
    reply: Reply
    is_from_http: bool = False
    """The log captured the HTTP traffic itself, as a HAR file does."""
    is_as_sent: bool = True
    """The log held the provider's own request and response."""
    has_all_settings: bool = True
    is_unsure: bool = False
    billed: int = 0
    """The number of input tokens that the provider reported, or 0 if the log has none."""
    group_keys: tuple[int, ...] = ()
    """Hashes of the groups of related calls that this one belongs to, such as an agent's turn.

    A log may lose a call's tools or schema without a sign. If another call of the group shows that
    loss, this one is left out too. `wholeness.py` defines the groups.
    """


def timestamp(value: Any) -> float | None:
    """Convert a logged time to Unix seconds.

    It may be Unix time in seconds, milliseconds, microseconds or nanoseconds, or ISO 8601. A time
    without a zone is taken to be in UTC.
    """
    if value in (None, "", 0):
        return None
    try:
        if isinstance(value, str) and value.isdecimal():
            value = int(value)  # This is much faster than `float` for the digits of nanoseconds.
        elif isinstance(value, list):
            seconds, nanoseconds = value  # This is how JavaScript's spans hold a time.
            value = seconds + nanoseconds / 1e9
        elif isinstance(value, str) and not value.replace(".", "", 1).isdigit():
            moment = datetime.fromisoformat(value.strip().removesuffix(" UTC"))
            value = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        number = float(value)
        for per_second in (1, 1e3, 1e6, 1e9):
            if 0 < (seconds := number / per_second) < _YEAR_2100:
                return seconds
    except (ValueError, TypeError, OverflowError):
        pass
    raise BadField("has a start or end time that is not like 2027-01-31T09:00:00Z")
