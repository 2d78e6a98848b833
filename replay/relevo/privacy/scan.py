"""Looks for real personal data in the suites. It needs no key: cases list their surrogates."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct

from relevo.anonymize import (
    RESERVED_DOMAINS,
    RESERVED_NETWORKS,
    Document,
    Finder,
    JsonPath,
    Tagging,
    missed_values,
)
from relevo.cases.conversations import is_conversation, is_ours_in_conversation
from relevo.cases.document import Document as CaseDocument
from relevo.cases.edit import shared_names
from relevo.cases.formats import CASES, NEW, CaseFile, ConversationFile
from relevo.cases.ledger import LEDGER_FILE
from relevo.cases.loader import case_paths
from relevo.cases.reading import MAX_BYTES, parse, read_bytes
from relevo.cases.schema import CASE_SCHEMA, SUITE_SCHEMA
from relevo.letters import RUN, fold, squeeze
from relevo.privacy.missed import is_ours
from relevo.project import Project
from relevo_proxy.errors import UserError
from relevo_proxy.keys import find_key

FICTIONAL = "relevo: fictional"
"""In a comment, it declares that the values in a file are made up."""

_GENERATED = (LEDGER_FILE, CASE_SCHEMA, SUITE_SCHEMA, ".gitignore", ".DS_Store")
_NOT_SUITES = frozenset((".git", ".history"))
_DECLARED = re.compile(rf"^[ \t]*(?:#|<!--) ?{FICTIONAL}\b", re.MULTILINE | re.IGNORECASE)
_COMMENT = re.compile(r"(?:^[ \t]*#|[ \t]#[ \t])(?! ?yaml-language-server)(.*)", re.MULTILINE)
_HASH = re.compile(r"-(?:[\da-f]{4}|(?=\d*[a-f])[\da-f]{6,})\b")

Surrogates = Mapping[str, Sequence[str]]


class Finding(Struct, frozen=True, order=True):
    path: Path
    line: int
    kind: str
    value: str


class Scanned(Struct, frozen=True):
    files: int
    findings: list[Finding]
    unread: list[Path]
    """Files that are not text."""


def scan(project: Project, paths: Sequence[Path] = (), tagging: Tagging | None = None) -> Scanned:
    """With the key, the values that were reported as missed are looked for too."""
    files = list(dict.fromkeys(_files(paths or [project.evals])))
    suites = _Suites(project)
    parts: list[tuple[Path, Document]] = []
    unread = []
    for path in files:
        data = read_bytes(path)
        if len(data) > MAX_BYTES:
            raise UserError(f"{path} is over the limit of {MAX_BYTES >> 20} MB. Split it.")
        if b"\0" in data:
            unread.append(path)
        elif not _DECLARED.search(text := _decoded(data)):
            parts += ((path, document) for document in _documents(path, text, suites))

    finder = Finder(project.config.privacy, tagging)
    given = missed_values(project) if find_key() else {}
    findings: dict[tuple[Path, str], Finding] = {}
    results = finder.find([document for _, document in parts], given)
    for (path, _), found in zip(parts, results, strict=True):
        if found.blocked:
            raise UserError(f"{path} cannot be scanned: {found.blocked}. Simplify or remove it.")
        real = [value for value in found.values() if not _is_reserved(*value)]
        text = fold(_decoded(read_bytes(path))) if real else ""
        for value, kind in real:
            findings[path, squeeze(value)] = Finding(path, _line_of(value, text), kind, value)
    return Scanned(len(files), sorted(findings.values()), unread)


def _files(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.exists():
            raise UserError(f"There is no {path}. Name a file or folder, or run `replay harvest`.")
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if (
                file.is_file()
                and file.name not in _GENERATED
                and _NOT_SUITES.isdisjoint(file.parts)
            ):
                yield file


def _decoded(data: bytes) -> str:
    return data.decode("utf-8-sig", errors="replace")


class _Suites:
    """The surrogates of each case in a suite, for the files that its cases share."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._read: dict[Path, dict[str, CaseFile]] = {}

    def around(self, path: Path) -> dict[str, Surrogates]:
        return {name: case.surrogates for name, case in self._cases_around(path).items()}

    def is_public(self, case: CaseFile) -> bool:
        return bool(case.source and case.source.site in self._project.config.privacy.public.sites)

    def only_public_cases_name(self, path: Path) -> bool:
        if not self._project.config.privacy.public.sites:
            return False
        name = f"{path.parent.name}/{path.name}"
        users = [case for case in self._cases_around(path).values() if name in shared_names(case)]
        return bool(users) and all(map(self.is_public, users))

    def _cases_around(self, path: Path) -> dict[str, CaseFile]:
        nearby = path.absolute().parents[:3]
        folders = (
            f for f in nearby if f.name != NEW and ((f / CASES).is_dir() or (f / NEW).is_dir())
        )
        if (folder := next(folders, None)) is None:
            return {}
        if folder not in self._read:
            cases = ((p.stem, _case(p, read_bytes(p))) for p in case_paths(self._project, folder))
            self._read[folder] = {name: case[1] for name, case in cases if case}
        return self._read[folder]


def _case(path: Path, data: bytes) -> tuple[Any, CaseFile] | None:
    try:
        document = CaseDocument(data, path)
        return document.value, document.read(CaseFile)
    except UserError:
        # A broken file can be committed too, so it is scanned as plain text.
        return None


def _documents(path: Path, text: str, suites: _Suites) -> Iterator[Document]:
    name = _HASH.sub("", path.stem).replace("-", " ")
    is_yaml = path.suffix.lower() in (".yaml", ".yml")
    if (
        is_yaml
        and path.absolute().parent.name in (CASES, NEW)
        and (case := _case(path, text.encode()))
    ):
        value, stored = case
        # Under its own key any conversation id would count, even `ticket-17`. A harvested case's
        # name holds numbers of our own making.
        names = [re.sub(r"\w*\d\w*", "", name)] if stored.source else [name, stored.conversation]
        notes = [*names, *_COMMENT.findall(text)]
        is_public = suites.is_public(stored)
        keep = partial(_is_kept, stored)
        yield Document([value, notes], keep, stored.surrogates, lambda _: is_public)
        return
    if is_conversation(path) and (document := _conversation(path, text, suites)):
        yield document
        return
    cases = suites.around(path)
    shared = {
        "": [value for case in cases.values() for values in case.values() for value in values]
    }
    if path.name == "labels.jsonl":
        for line in text.splitlines():
            yield _label(line, cases, shared)
        return
    content: object
    try:
        content = [parse(text.encode(), path), _COMMENT.findall(text)] if is_yaml else text
    except UserError:
        content = text
    if path.suffix.lower() == ".jsonl":
        content = text.split("\n")
    is_public = suites.only_public_cases_name(path)
    yield Document([content, name], surrogates=shared, public=lambda _: is_public)


def _conversation(path: Path, text: str, suites: _Suites) -> Document | None:
    try:
        document = CaseDocument(text.encode(), path)
        stored = document.read(ConversationFile)
    except UserError:
        return None  # A broken file is scanned as plain text.

    def is_kept(place: JsonPath) -> bool:
        return place[:1] == (0,) and is_ours_in_conversation(stored, place[1:])

    is_public = suites.only_public_cases_name(path)
    content = [document.value, _COMMENT.findall(text)]
    return Document(content, is_kept, stored.surrogates, lambda _: is_public)


def _is_kept(stored: CaseFile, path: JsonPath) -> bool:
    if path[:1] != (0,) or len(path) == 1:
        return False
    if path[1:] == ("category",):
        return stored.source is not None and stored.category == stored.source.site
    return path[1:] == ("conversation",) or is_ours(stored, path[1:])


def _label(line: str, cases: Mapping[str, Surrogates], shared: Surrogates) -> Document:
    """An audit label quotes one case."""
    try:
        label = json.loads(line)
        return Document(
            [label["task"], label["answers"]], surrogates=cases.get(label["case"], shared)
        )
    except (ValueError, KeyError, TypeError, RecursionError):
        return Document(line, surrogates=shared)


def _is_reserved(value: str, kind: str) -> bool:
    """Set aside for examples, so it is nobody's."""
    if kind == "email":
        domain = "." + value.lower().rpartition("@")[2]
        return domain.endswith((*(f".{name}" for name in RESERVED_DOMAINS), ".example", ".test"))
    # A position's decimals do not survive being read as a float, so its surrogate is not known.
    return kind == "position" or (
        kind == "ip" and value.lower().startswith((*RESERVED_NETWORKS, "2001:db8:"))
    )


def _line_of(value: str, folded: str) -> int:
    """The file may wrap or escape the value; then its longest word will do."""
    for needle in (value, max(RUN.findall(value), key=len)):
        if match := re.search(rf"(?<![^\W_]){re.escape(fold(needle))}(?![^\W_])", folded):
            return folded.count("\n", 0, match.start()) + 1
    return 1
