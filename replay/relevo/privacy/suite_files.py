"""Lists the files of the suites, and tells our own places in them from those that hold text."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from relevo.cases.document import Document
from relevo.cases.formats import CASES, NEW, CaseFile
from relevo.cases.ledger import LEDGER_FILE
from relevo.cases.reading import Where
from relevo.cases.schema import CASE_SCHEMA, SUITE_SCHEMA
from relevo.cases.shared import FILE_KEY, is_reference
from relevo_proxy.dialects import is_protocol
from relevo_proxy.errors import UserError

T = TypeVar("T")

COMMENT = re.compile(r"(?:^[ \t]*#|[ \t]#[ \t])(?! ?yaml-language-server)(.*)", re.MULTILINE)
"""A comment in YAML."""

_GENERATED = (LEDGER_FILE, CASE_SCHEMA, SUITE_SCHEMA, "dropped.json", ".gitignore", ".DS_Store")
# The places in a case that hold ids, numbers and names of our own making.
_OURS = {
    "request": ("dialect", "model", "stream", "headers"),
    "recorded": ("provider", "at", "usage", "cost_usd", "latency_s"),
    "turn": ("file", "number", "usage"),
    "source": ("origin", "id", "site", "extreme", "feedback", "weight"),
}
_SETTINGS_WITH_TEXT = ("system", "tools", "parameters", "expect", "rubrics", "thresholds")


def files_in(folder: Path) -> Iterator[Path]:
    """Yield every file under a folder, which may be a git repository of its own."""
    for path in sorted(folder.rglob("*")):
        if path.is_file() and ".git" not in path.relative_to(folder).parts:
            yield path


def is_generated(path: Path) -> bool:
    """Tell whether Relevo fills this file with hashes and figures, and with no customer's text."""
    return path.name in _GENERATED or ".history" in path.parts


def is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def is_case(path: Path) -> bool:
    return is_yaml(path) and path.absolute().parent.name in (CASES, NEW)


def name_in_suite(suite: Path, path: Path) -> str:
    """Return the name by which cases refer to a file, whether it is accepted or new."""
    return path.relative_to(suite).as_posix().removeprefix(f"{NEW}/")


def parsed_as(kind: type[T], text: str) -> tuple[Any, T] | None:
    """Parse YAML as plain data and as `kind`. A broken file, which gives None, is only text."""
    try:
        document = Document(text.encode(), "the file")
        return document.value, document.read(kind)
    except UserError:
        return None


def is_ours_in_case(stored: CaseFile, path: Where) -> bool:
    """Tell whether a place in a case file holds protocol or our own ids, and no customer text."""
    if path in (("format",), ("surrogates",), ("system", "file")) or path[-1:] == (FILE_KEY,):
        return True
    if path == ("conversation",):
        return stored.source is not None
    if stored.request and path[:2] == ("request", "body") and len(path) > 2:
        body, inner = stored.request.body, path[2:]
        return is_reference(body, inner) or is_protocol(stored.request.dialect, inner, body)
    if path[:2] == ("turn", "calls"):
        return path[3:] in (("turn",), ("step",), ("tool",))
    return len(path) == 2 and path[1] in _OURS.get(str(path[0]), ())


def is_ours_in_suite(path: Where) -> bool:
    """Tell whether a place in suite.yaml holds a model, a figure or a path, and no text."""
    return bool(path) and (path[0] not in _SETTINGS_WITH_TEXT or path[1:] == ("file",))
