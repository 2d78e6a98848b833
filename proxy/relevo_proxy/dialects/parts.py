"""Pieces of a conversation that several dialects read and write alike."""

import binascii
import re
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence

from relevo_proxy.dialects.bodies import Json, parse_object, to_json
from relevo_proxy.dialects.body_editor import BodyEditor, Path, present
from relevo_proxy.dialects.neutral import (
    DecodeError,
    Finish,
    Kind,
    Media,
    Message,
    Opaque,
    Part,
    Reasoning,
    Request,
    Role,
    Text,
    Tool,
    ToolCall,
    ToolResult,
    Untranslatable,
    WireRequest,
)
from relevo_proxy.dialects.schemas import object_schema

DEFERRED_TOOLS = "deferred tool loading"
PDF = "application/pdf"
COMMON_IMAGES = (None, "image/png", "image/jpeg", "image/gif", "image/webp")
# A message is copied each time it grows, so its size is capped. Further parts start a new message.
_MAX_PARTS = 256
_TOOL_NAME = re.compile(r"[\w-]+", re.ASCII)
_PDF_IN_BASE64 = "JVBERi0"
_KINDS: dict[str, Kind] = {"image": "image", "audio": "audio", "video": "video"}
_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "model": "assistant",
}


class RequestBuilder:
    """Builds a neutral `Request` while a body is decoded, and notes what does not fit in one."""

    __slots__ = ("cache", "calls", "messages", "remote", "state", "tools", "unmapped", "waiting")

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.tools: dict[str, Tool] = {}
        # Dicts serve as sets that keep their order.
        self.state: dict[str, None] = {}
        self.remote: dict[str, None] = {}
        self.unmapped: dict[str, None] = {}
        self.cache = False
        # The tool's name for each call id, and the ids of each tool's unanswered calls.
        self.calls: dict[str, str] = {}
        self.waiting: dict[str, OrderedDict[str, None]] = {}

    def add(self, role: str | None, parts: Sequence[Part]) -> None:
        """Add a message. Any tool results in it become a separate message, placed first."""
        for part in parts:
            if type(part) is ToolResult:
                results = [part for part in parts if type(part) is ToolResult]
                self.messages.append(Message(role="tool", parts=tuple(results)))
                parts = [part for part in parts if type(part) is not ToolResult]
                break
        if parts:
            self.messages.append(Message(role=_ROLES.get(role or "", "user"), parts=tuple(parts)))

    def extend(self, role: str, parts: Sequence[Part]) -> None:
        """Add a message, merging consecutive assistant ones, as some APIs split one turn up."""
        last = self.messages[-1] if self.messages else None
        if last and last.role == role == "assistant" and len(last.parts) < _MAX_PARTS:
            self.messages[-1] = Message(role="assistant", parts=(*last.parts, *parts))
        else:
            self.add(role, parts)

    def call(self, call_id: str | None, name: str, arguments: str) -> ToolCall:
        call_id = call_id or numbered_id(len(self.calls))
        self.calls[call_id] = name
        self.waiting.setdefault(name, OrderedDict())[call_id] = None
        return ToolCall(call_id, name, arguments)

    def result(
        self, call_id: str | None, name: str | None, parts: Iterable[Part], is_error: bool = False
    ) -> ToolResult:
        """Make a tool result. With no known id, it answers that tool's oldest unanswered call."""
        if call_id not in self.calls:
            call_id = next(iter(self.waiting.get(name or "", ())), call_id)
        call_id = call_id or ""
        name = self.calls.get(call_id, name or "")
        if name in self.waiting:
            self.waiting[name].pop(call_id, None)
        kept: list[Text | Media] = []
        for part in parts:
            if type(part) is Text or type(part) is Media:
                kept.append(part)
            elif isinstance(part, Opaque):
                self.mark_lost(f"{part.kind} in a tool result")
        return ToolResult(call_id, name, tuple(kept), is_error)

    def mark_server_state(self, field: str) -> Opaque:
        """Record that a field points at something that the provider holds."""
        self.state[field] = None
        return Opaque(field)

    def mark_lost(self, detail: str, found: object = True) -> None:
        """Record a detail that the neutral form has no place for, unless `found` is falsy."""
        if found:
            self.unmapped[detail] = None

    def mark_remote_tool(self, kind: str) -> None:
        """Record a tool that the provider would run."""
        self.remote[kind] = None

    def build(self, wire: WireRequest) -> Request:
        """Return the request so far. The caller sets its parameters, with `structs.replace`."""
        return Request(
            model=wire.model,
            messages=tuple(self.messages),
            stream=wire.stream,
            tools=tuple(self.tools.values()),
            server_state=tuple(self.state),
            remote_tools=tuple(self.remote),
            cache=self.cache,
            unmapped=tuple(self.unmapped),
        )


def numbered_id(index: int) -> str:
    """Make a call id of nine alphanumerics, which every provider accepts."""
    return f"call{index + 1:05d}"


def joined(parts: Sequence[Part]) -> tuple[Part, ...]:
    """Join each run of text or of reasoning into one part, and leave out empty ones."""
    if len(parts) == 1 and type(only := parts[0]) is Text and only.text and not only.cache:
        return (only,)  # Most replies are like this.
    merged: list[Part] = []
    run: list[str] = []
    kind: type[Text] | type[Reasoning] = Text
    for part in (*parts, None):
        if run and type(part) is not kind:
            merged.append(kind("".join(run)))
            run = []
        if type(part) is Text or type(part) is Reasoning:
            if part.text:
                kind = type(part)
                run.append(part.text)
        elif part is not None:
            merged.append(part)
    return tuple(merged)


def stop_or_calls(parts: Iterable[Part]) -> Finish:
    """Return `tool_calls` if there are any, else `stop`. Some providers report `stop` for both."""
    return "tool_calls" if ToolCall in map(type, parts) else "stop"


def kind_of(mime: str | None) -> Kind:
    return _KINDS.get((mime or "").partition("/")[0], "document")


def media_at(source: str, kind: Kind | None = None, name: str | None = None) -> Media:
    """Read media given as a link, a `data:` URL or bare base64."""
    if source.startswith("data:"):
        header, _, data = source.partition(",")
        mime = header[5:].partition(";")[0] or None
        return Media(kind or kind_of(mime), mime, data=data, name=name)
    if "://" in source[:16]:
        return Media(kind or "document", url=source, name=name)
    mime = PDF if source.startswith(_PDF_IN_BASE64) else _guess(name or "")
    return Media(kind or kind_of(mime), mime, data=source, name=name)


def media_url(media: Media) -> str:
    return media.url or f"data:{media.mime};base64,{standard_base64(media)}"


def standard_base64(media: Media) -> str:
    """Return standard base64. Google's SDKs write the URL-safe kind, which others refuse."""
    data = (media.data or "").replace("-", "+").replace("_", "/")
    return data + "=" * (-len(data) % 4)


def document_text(media: Media) -> str | None:
    """Return the content of an attached text file."""
    mime = media.mime or ""
    if media.data is None or not (mime.startswith("text/") or mime.endswith(("/json", "/xml"))):
        return None
    try:
        return binascii.a2b_base64(standard_base64(media)).decode()
    except ValueError:
        return None


def mime_of(media: Media) -> str | None:
    return media.mime or _guess((media.url or "").partition("?")[0])


def _guess(name: str) -> str | None:
    import mimetypes

    return mimetypes.guess_type(name.rpartition("/")[2])[0]


def is_pdf(media: Media) -> bool:
    """Tell whether a document is a PDF. A link of unknown type is assumed to be one."""
    return media.kind == "document" and (mime_of(media) or (media.url and PDF)) == PDF


def unsupported(media: Media, dialect: str) -> Untranslatable:
    how = "linked" if media.url else "attached"
    return Untranslatable(f"{dialect} takes no {how} {media.kind} of this type")


def arguments_text(given: object) -> str:
    """Return a call's arguments as JSON text, whether they came as text or as an object."""
    return given if isinstance(given, str) else to_json(given or {})


def arguments_of(call: ToolCall) -> Json:
    try:
        return parse_object(call.arguments.strip().encode() or b"{}")
    except DecodeError:
        raise Untranslatable("a tool call in the history has no JSON object as arguments") from None


def refuse_media(parts: Iterable[Part], place: str) -> None:
    """Raise `Untranslatable` if any part is media. `place` names the message in the error."""
    for part in parts:
        if isinstance(part, Media):
            raise unsupported(part, place)


def checked_name(name: str, api: str, longest: int = 64) -> str:
    if not _TOOL_NAME.fullmatch(name) or len(name) > longest:
        raise Untranslatable(
            f"{api} allows only {longest} letters, digits, _ or - in a tool's name"
        )
    return name


def write_function(
    tool: Tool, schema_field: str, make_strict: Callable[[Json], Json | None], editor: BodyEditor
) -> Json:
    """Write a tool definition. `make_strict` returns None for a schema that cannot be strict."""
    schema = object_schema(tool.schema)
    strict = make_strict(schema) if tool.strict else None
    if tool.strict and strict is None:
        editor.note("a tool's schema is not enforced: it does not fit strict mode")
    fields = {schema_field: strict or schema, "strict": True if strict else None}
    return present(name=tool.name, description=tool.description or None, **fields)


def split_system(
    messages: Sequence[Message], editor: BodyEditor
) -> tuple[list[Text], list[Message]]:
    """Separate the system prompt from the turns, for a dialect that has no system turn."""
    start = next((i for i, message in enumerate(messages) if message.role != "system"), 0)
    parts = [part for message in messages[:start] for part in message.parts]
    turns = list(messages[start:])
    if others := tuple(part for part in parts if not isinstance(part, Text)):
        turns.insert(0, Message(role="system", parts=others))
    if any(turn.role == "system" for turn in turns):
        editor.note("a system message is sent as the user's")
    return [part for part in parts if isinstance(part, Text)], turns


def text_paths(content: object, path: Path) -> list[Path]:
    """Return the paths of the text in a content field, which is a string or a list of parts."""
    if isinstance(content, list):
        return [
            (*path, index, "text")
            for index, part in enumerate(content)
            if isinstance(part, dict) and isinstance(part.get("text"), str)
        ]
    return [path] if isinstance(content, str) else []


def objects(value: object) -> list[Json]:
    """Return the objects in what should be a list of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
