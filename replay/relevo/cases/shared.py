"""Text that cases share: `{$file: prompts/support.md}` in a request stands for that file."""

import re
from collections.abc import Mapping
from hashlib import blake2b
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from relevo.cases.document import Document
from relevo.cases.folders import is_readable
from relevo.cases.formats import NEW, CaseFile, ConversationFile, FromFile
from relevo.cases.reading import MAX_BYTES, Where, parse, read_bytes
from relevo.cases.revision import Revision
from relevo.cases.slots import fill, renamed
from relevo.project import Project
from relevo_proxy.dialects import system_paths, value_at
from relevo_proxy.dialects.neutral import WireRequest

T = TypeVar("T")

FILE_KEY = "$file"
_FILE_KEYS = re.compile(r"\$+file")


class SharedFileError(Exception):
    """A reference cannot be followed. The message gives the fix."""

    where: Where = ()


class _Reference(msgspec.Struct, forbid_unknown_fields=True, rename={"name": FILE_KEY}):
    name: str
    slots: dict[str, str | int | float] = {}


class _Messages(
    msgspec.Struct, forbid_unknown_fields=True, rename={"name": FILE_KEY, "first": "from"}
):
    """A reference in a list to a range of a conversation file's messages, counted from 1."""

    name: str
    first: int
    to: int


class _Result(msgspec.Struct, forbid_unknown_fields=True, rename={"name": FILE_KEY}):
    """A reference to the result of one call in a conversation file. Calls are counted from 1."""

    name: str
    result: int
    json: bool = False


def system_slots(stored: WireRequest, resolved: WireRequest) -> dict[str, str]:
    """Return the slot values in the `$file` references of a request's system prompt."""
    found = (value_at(stored.body, (*path, "slots")) for path in system_paths(resolved))
    return {k: str(v) for slots in found if isinstance(slots, dict) for k, v in slots.items()}


def escape(value: Any) -> Any:
    """Add a `$` to a recorded body's own `$file` keys, so that none reads as a reference."""
    if isinstance(value, dict):
        return {f"${k}" if _FILE_KEYS.fullmatch(k) else k: escape(v) for k, v in value.items()}
    return [escape(item) for item in value] if isinstance(value, list) else value


def references(value: Any) -> set[str]:
    """List the shared files that a stored body names."""
    if isinstance(value, dict):
        if isinstance(name := value.get(FILE_KEY), str):
            return {name}
        value = list(value.values())
    return set().union(*map(references, value)) if isinstance(value, list) else set()


def shared_names(stored: CaseFile) -> set[str]:
    """List the shared files that a case names."""
    names = references(stored.request.body) if stored.request else set()
    if stored.turn and stored.turn.file:
        names.add(stored.turn.file)
    return names | {stored.system.file} if isinstance(stored.system, FromFile) else names


def is_reference(body: Any, path: Where) -> bool:
    """Tell whether a place in a stored body is a reference's file name or one of its numbers."""
    if not path or path[-1] not in (FILE_KEY, "from", "to", "result", "json"):
        return False
    holder = value_at(body, path[:-1])
    return isinstance(holder, dict) and FILE_KEY in holder


def as_text(data: bytes) -> str:
    """Decode a prompt file, without the last line break or carriage returns that tools add."""
    return data.decode("utf-8-sig").replace("\r\n", "\n").removesuffix("\n")


class SharedFiles:
    """Follows the references to one suite's shared files, and reads each file once."""

    def __init__(
        self,
        project: Project,
        folder: Path,
        app_prompts: Mapping[str, str],
        revision: Revision | None = None,
    ) -> None:
        self._project = project
        self._folder = folder
        self._app_prompts = app_prompts
        self._revision = revision
        self._read: dict[tuple[str, bool], tuple[Any, bytes, int]] = {}
        self._conversations: dict[str, tuple[ConversationFile, bytes]] = {}
        self._messages: dict[str, list[Any]] = {}
        self._sources: dict[str, tuple[Path, bytes]] = {}
        self._used: list[bytes] = []
        self._size = 0

    def find(self, name: str) -> Path:
        """Find the file that a reference names, or the one that `app_prompts` puts in its place."""
        bases = [self._folder, self._folder / NEW, self._project.root]
        if name in self._app_prompts:
            name, bases = self._app_prompts[name], [self._project.root, self._folder]
        if not name.isprintable() or len(name) > 250:
            raise SharedFileError("this is not a file's name. Give a path such as prompts/app.md.")
        allowed = [path for base in bases if is_readable(self._project, path := base / name)]
        for path in allowed:
            if path.is_file():
                return path.resolve()
        if len(allowed) < len(bases):
            raise SharedFileError(
                f"{name} is outside the project, or is a place for secrets. Cases may not read "
                "it: move the text into the suite's folder."
            )
        raise SharedFileError(
            f"{name} is in neither {self._folder} nor {self._project.root}. Correct the path, or "
            "restore the file."
        )

    def is_current(self) -> bool:
        """Tell whether each name that was followed still leads to the same file and content."""
        try:
            for name, source in self._sources.items():
                path = self.find(name)
                if (path, blake2b(read_bytes(path)).digest()) != source:
                    return False
        except SharedFileError:
            return False
        return True

    def _bytes_of(self, name: str) -> tuple[Path, bytes]:
        """Find and read a file, and note what it held, for `is_current`."""
        path = self.find(name)
        data = read_bytes(path)
        self._sources.setdefault(name, (path, blake2b(data).digest()))
        return path, data

    def prompt(self, name: str, slots: Mapping[str, str]) -> str:
        text = self._content(name, structured=False)
        if name in self._app_prompts:
            slots = renamed(slots, text, self._app_prompts[name])
        return fill(text, slots)

    def data(self, name: str) -> Any:
        return self._content(name, structured=True)

    def conversation(self, name: str) -> ConversationFile:
        if name not in self._conversations:
            # A conversation is recorded traffic, not a prompt, so it is never read at another
            # revision.
            path, data = self._bytes_of(name)
            stored = Document(data, path).read(ConversationFile)
            digest = blake2b(msgspec.json.encode((stored.messages, stored.calls)), digest_size=16)
            self._conversations[name] = (stored, digest.digest())
        return self._conversations[name][0]

    def conversation_digest(self, name: str) -> bytes:
        self.conversation(name)
        return self._conversations[name][1]

    def resolve(self, value: Any, slots: Mapping[str, str], key: str | int = "") -> Any:
        """Return `value` with each reference replaced by what it stands for."""
        if type(value) is list:
            return self._resolve_list(value, slots)
        if FILE_KEY in value:
            return self._follow(value, slots, key)
        resolved = value.copy()
        is_escaped = False
        for name, item in value.items():
            is_escaped = is_escaped or name.endswith(FILE_KEY)
            if type(item) is dict or type(item) is list:
                try:
                    resolved[name] = self.resolve(item, slots, name)
                except SharedFileError as error:
                    error.where = (name, *error.where)
                    raise
        if is_escaped:
            return {k[1:] if _FILE_KEYS.fullmatch(k) else k: v for k, v in resolved.items()}
        return resolved

    def _resolve_list(self, items: list[Any], slots: Mapping[str, str]) -> list[Any]:
        resolved = []
        for index, item in enumerate(items):
            try:
                if type(item) is dict and FILE_KEY in item and "from" in item:
                    resolved += self._history(_checked(item, _Messages, "`from` and `to`"))
                elif type(item) is dict or type(item) is list:
                    resolved.append(self.resolve(item, slots, index))
                else:
                    resolved.append(item)
            except SharedFileError as error:
                error.where = (index, *error.where)
                raise
        return resolved

    def _follow(self, value: dict[str, Any], slots: Mapping[str, str], key: str | int) -> Any:
        """Resolve one reference: to a tool result, to a parsed list of tools, or to a prompt."""
        if "result" in value:
            return self._result(_checked(value, _Result, "`result` and `json`"))
        reference = _checked(value, _Reference, "`slots`, with text for each")
        if key in ("tools", "functions"):
            return self.data(reference.name)
        own = {name: str(text) for name, text in reference.slots.items()}
        return self.prompt(reference.name, {**slots, **own})

    def _history(self, wanted: _Messages) -> list[Any]:
        name = wanted.name
        if name not in self._messages:
            messages = list(self.conversation(name).messages)
            # The empty placeholder stops a file that refers to its own messages from recursing.
            self._messages[name] = []
            try:
                self._messages[name] = self._resolve_list(messages, {})
            except SharedFileError as error:
                del self._messages[name]
                raise SharedFileError(f"in {name}: {error}") from None
        messages = self._messages[name]
        if not 1 <= wanted.first <= wanted.to <= len(messages):
            raise SharedFileError(
                f"{name} has {len(messages)} messages. Correct `from` and `to`, or restore it."
            )
        found = messages[wanted.first - 1 : wanted.to]
        self._count(len(msgspec.json.encode(found)), name)
        return found

    def _result(self, wanted: _Result) -> Any:
        calls = self.conversation(wanted.name).calls
        if not 1 <= wanted.result <= len(calls):
            raise SharedFileError(
                f"{wanted.name} has {len(calls)} calls. Correct `result`, or restore the file."
            )
        text = calls[wanted.result - 1].result_text
        try:
            return msgspec.json.decode(text) if wanted.json else text
        except (msgspec.DecodeError, RecursionError):
            raise SharedFileError(
                f"the result of call {wanted.result} in {wanted.name} must be JSON. Correct it."
            ) from None

    def _count(self, size: int, name: str) -> None:
        self._size += size
        if self._size > MAX_BYTES:
            raise SharedFileError(f"{name} takes this case over {MAX_BYTES >> 20} MB. Shorten it.")

    def end_case(self) -> bytes:
        """Return the hashes of the files used since the last call, and reset the size count."""
        used, self._used, self._size = self._used, [], 0
        return b"".join(used)

    def _content(self, name: str, *, structured: bool) -> Any:
        if (name, structured) not in self._read:
            path, data = self._bytes_of(name)
            if self._revision and (earlier := self._revision.read(path)) is not None:
                data = earlier
            try:
                # The section name `tools` makes the parser type numbers and booleans as JSON does.
                content = parse(data, path, "tools") if structured else as_text(data)
            except UnicodeDecodeError:
                raise SharedFileError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
            digest = blake2b(msgspec.json.encode(content), digest_size=16).digest()
            self._read[name, structured] = (content, digest, len(data))
        content, digest, size = self._read[name, structured]
        self._used.append(digest)
        self._count(size, name)
        return content


def _checked(value: dict[str, Any], kind: type[T], beside: str) -> T:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError:
        raise SharedFileError(f"`{FILE_KEY}` takes a path, and beside it only {beside}.") from None
