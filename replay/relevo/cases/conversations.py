"""A conversation's history and tool results, stored once for all the turn cases made from it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from relevo.cases.document import Document
from relevo.cases.formats import CONVERSATIONS, NEW, ConversationFile
from relevo.cases.reading import Where, read_bytes
from relevo_proxy import dialects


def conversation_paths(suite_folder: Path) -> Iterator[Path]:
    """List a suite's conversation files, both accepted and new."""
    for base in (suite_folder, suite_folder / NEW):
        yield from sorted((base / CONVERSATIONS).glob("*.yaml"))


def is_conversation(path: Path) -> bool:
    return path.suffix == ".yaml" and path.absolute().parent.name == CONVERSATIONS


def shared_name(path: Path) -> str:
    """Return the name by which cases refer to a conversation file."""
    return f"{CONVERSATIONS}/{path.name}"


def read_conversation(path: Path) -> ConversationFile:
    return Document(read_bytes(path), path).read(ConversationFile)


def holds_no_text(stored: ConversationFile, path: Where) -> bool:
    """Tell whether a place in a conversation file holds protocol or our own ids."""
    match path:
        case ("format" | "dialect" | "exchanges", *_) | (*_, "$file"):
            return True
        case ("calls", _, "turn" | "step" | "tool"):
            return True
        case ("messages", _, *_):
            field = dialects.history_field(stored.dialect)
            body: dict[str, Any] = {field: stored.messages}
            return dialects.is_protocol(stored.dialect, (field, *path[1:]), body)
    return False
