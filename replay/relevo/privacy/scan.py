"""Looks for real personal data in the suites. It needs no key: cases list their surrogates."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from relevo.anonymize import (
    RESERVED_DOMAINS,
    RESERVED_NETWORKS,
    Document,
    Finder,
    Findings,
    JsonPath,
    Tagging,
    is_ordinary,
    missed_values,
)
from relevo.cases import FILE_NAME as LABELS_FILE, Surrogates, case_paths, merged, shared_names
from relevo.cases.formats import CASES, NEW, SUITE_FILE, CaseFile, SuiteFile
from relevo.cases.reading import MAX_BYTES, comments_in, parse, read_bytes
from relevo.letters import RUN, digits_of, fold, squeeze
from relevo.privacy.suite_files import (
    OwnFile,
    files_in,
    is_case,
    is_generated,
    is_yaml,
    read_own_file,
)
from relevo.project import Project
from relevo_proxy.errors import UserError
from relevo_proxy.keys import find_key

FICTIONAL = "relevo: fictional"
"""A comment with this text declares that the values in a file are made up."""

_DECLARED = re.compile(rf"^[ \t]*(?:#|<!--) ?{FICTIONAL}\b", re.MULTILINE | re.IGNORECASE)
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+\.[a-zA-Z][\w.-]*")
_HASH = re.compile(r"-(?:[\da-f]{4}|(?=\d*[a-f])[\da-f]{6,})\b")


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
    """Scan these files and folders, or else all the suites.

    With the key, the values that were reported as missed are looked for too.
    """
    files = list(dict.fromkeys(_files(paths or [project.evals])))
    suites = _Suites(project)
    parts = [(folder, Document(_name_of(folder))) for folder in _folders(project, files)]
    unread = []
    for path in files:
        data = read_bytes(path)
        if len(data) > MAX_BYTES:
            raise UserError(f"{path} is over the limit of {MAX_BYTES >> 20} MB. Split it.")
        if b"\0" in data:
            unread.append(path)
            parts.append((path, Document(_name_of(path))))
        elif not _DECLARED.search(text := _text_of(path)):
            parts += ((path, document) for document in _documents(path, text, suites))

    finder = Finder(project.config.privacy, tagging)
    given = missed_values(project) if find_key() else {}
    findings: dict[tuple[Path, str], Finding] = {}
    results = finder.find([document for _, document in parts], given)
    for (path, _), found in zip(parts, results, strict=True):
        if found.blocked:
            raise UserError(f"{path} cannot be scanned: {found.blocked}. Simplify or remove it.")
        real = sorted(
            (value, kind)
            for value, kind in set(_real_values(found, finder))
            if not _is_a_word_of_the_prompt(value, path, suites)
        )
        text = fold(_text_of(path)) if real and path.is_file() else ""
        for value, kind in real:
            findings[path, squeeze(value)] = Finding(path, _line_of(value, text), kind, value)
    return Scanned(len(files), sorted(findings.values()), unread)


def _files(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.exists():
            raise UserError(f"There is no {path}. Name a file or folder, or run `replay harvest`.")
        files = files_in(path) if path.is_dir() else [path]
        yield from (file for file in files if file.name != ".DS_Store")


def _folders(project: Project, files: Sequence[Path]) -> list[Path]:
    """List the folders under evals/ that hold these files. Their names are committed too."""
    folders = {folder for file in files for folder in file.absolute().parents}
    return sorted(folder for folder in folders if project.evals in folder.parents)


def _text_of(path: Path) -> str:
    return read_bytes(path).decode("utf-8-sig", errors="replace")


def _name_of(path: Path, *, numbers: bool = True) -> dict[str, str]:
    """Return a file's name as a JSON object to scan, without its extension and hashes.

    A bare string would be read as a chat message, in which lower-case words can count as names.
    With `numbers=False`, words that hold digits are left out.
    """
    name = path.name if path.is_dir() else path.stem
    name = name if "@" in name else _HASH.sub("", name).replace("-", " ")
    return {"called": name if numbers else re.sub(r"\w*\d\w*", "", name)}


class _Suite:
    """The surrogates that a suite lists, and the shared files that each of its cases uses."""

    def __init__(self, project: Project, folder: Path | None) -> None:
        self._public_sites = project.config.privacy.public.sites
        paths = case_paths(project, folder) if folder else []
        if folder and (folder / SUITE_FILE).is_file():
            paths = [*paths, folder / SUITE_FILE]
        self._cases: dict[str, CaseFile] = {}
        self._cases_by_file: dict[str, list[CaseFile]] = {}
        self._own: Surrogates = {}
        for path in paths:
            match own.stored if (own := read_own_file(path, _text_of(path))) else None:
                case CaseFile() as case:
                    self._cases[path.stem] = case
                    for name in shared_names(case):
                        self._cases_by_file.setdefault(name, []).append(case)
                case SuiteFile() as settings:
                    self._own = settings.surrogates
        self.surrogates = _pooled(self._own, *(case.surrogates for case in self._cases.values()))

    def surrogates_of(self, case: str) -> Surrogates:
        """Return the surrogates that a label of this case may quote."""
        if case not in self._cases:
            return self.surrogates
        return _pooled(self._own, self._cases[case].surrogates)

    def shared_by(self, case: str) -> set[str]:
        return shared_names(self._cases[case]) if case in self._cases else set()

    def is_public(self, path: Path) -> bool:
        """Tell whether all the cases that use a shared file come from public call sites."""
        users = self._cases_by_file.get(f"{path.parent.name}/{path.name}", [])
        return bool(users) and all(_is_public(case, self._public_sites) for case in users)


class _Suites:
    """Reads each suite once, and only when a file of it needs that."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._read: dict[Path | None, _Suite] = {}

    def around(self, path: Path) -> _Suite:
        folder = next(filter(_is_suite, path.absolute().parents[:4]), None)
        if folder not in self._read:
            self._read[folder] = _Suite(self.project, folder)
        return self._read[folder]


def _is_suite(folder: Path) -> bool:
    return folder.name != NEW and any((folder / name).exists() for name in (CASES, NEW, SUITE_FILE))


def _is_public(case: CaseFile, sites: Sequence[str]) -> bool:
    return bool(case.source and case.source.site in sites)


def _pooled(*lists: Surrogates) -> Surrogates:
    """Merge lists of surrogates, and drop their kinds.

    Without the kind `address`, each word of a listed address counts as made up, even if it was
    reported as missed.
    """
    return {"": tuple(value for values in merged(*lists).values() for value in values)}


def _documents(path: Path, text: str, suites: _Suites) -> Iterator[Document]:
    """Read a file in its format. A broken file can be committed too, so it is read as text."""
    if is_generated(path):
        # A generated file is full of hashes and figures that would look like ids, so only its
        # e-mail addresses are scanned.
        yield Document(_EMAIL.findall(text))
    elif path.name == LABELS_FILE:
        yield from (_label(line, suites.around(path)) for line in text.split("\n"))
    elif (own := read_own_file(path, text)) and not isinstance(own.stored, SuiteFile):
        yield _case_or_conversation(path, text, own, suites)
    else:
        yield _shared_file(path, text, suites.around(path))


def _case_or_conversation(path: Path, text: str, own: OwnFile, suites: _Suites) -> Document:
    stored = own.stored
    # The numbers in a harvested file's name are generated by Relevo, so they are not scanned.
    names: list[object] = [_name_of(path, numbers=False)]
    own_places: list[JsonPath] = []
    if isinstance(stored, CaseFile):
        is_public = _is_public(stored, suites.project.config.privacy.public.sites)
        own_places.append(("conversation",))
        if not stored.source:
            # The `conversation` field is scanned as plain text. Under that key, even `ticket-17`
            # would be reported as an id.
            names = [_name_of(path), stored.conversation]
        elif stored.category == stored.source.site:
            own_places.append(("category",))
    else:
        is_public = suites.around(path).is_public(path)

    def is_kept(place: JsonPath) -> bool:
        match place:
            case (0, "recorded", "answer", "tool_calls", _, "name"):
                # A harvest keeps a tool's name, since the request's tools must still have it.
                return True
        return place[:1] == (0,) and (place[1:] in own_places or own.is_ours(place[1:]))

    content = [own.value, [*names, *comments_in(text)]]
    return Document(content, is_kept, stored.surrogates, lambda _: is_public)


def _shared_file(path: Path, text: str, suite: _Suite) -> Document:
    is_public = suite.is_public(path)
    content: object = text.split("\n") if path.suffix.lower() == ".jsonl" else text
    if is_yaml(path):
        with suppress(UserError):
            content = [parse(text.encode(), path), comments_in(text)]

    def is_tool_name(place: JsonPath) -> bool:
        # Each API nests the name differently, but above the properties of the tool's schema.
        is_name = place[-1:] == ("name",) and "properties" not in place
        return is_name and path.parent.name == "tools"

    return Document(
        [content, _name_of(path)],
        keep=is_tool_name,
        surrogates=suite.surrogates,
        public=lambda _: is_public,
    )


def _label(line: str, suite: _Suite) -> Document:
    """Read one line of the labels file.

    Its run, time and models are skipped. So is the case's name, which is scanned as a file name.
    """
    try:
        label = json.loads(line)
        surrogates = suite.surrogates_of(label["case"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return Document(line, surrogates=suite.surrogates)

    def is_kept(place: JsonPath) -> bool:
        is_model = place[:1] == ("answers",) and place[2:] == ("model",)
        return is_model or place in (("format",), ("case",), ("run",), ("at",))

    return Document(label, is_kept, surrogates)


def _real_values(found: Findings, finder: Finder) -> Iterator[tuple[str, str]]:
    """Yield each value that was found and may be somebody's, with its kind."""
    surrogates = found.document.surrogates
    for (text, _), spans in found.spans.items():
        for span in spans:
            value = text[span.start : span.end]
            if span.kind != "position":
                if not _is_reserved(value, span.kind):
                    yield value, span.kind
            elif not _is_made_up_position(value, surrogates):
                # Only the last decimals are replaced, but a person needs to see the whole number.
                start = len(text[: span.start].rstrip("-.0123456789"))
                yield text[start : span.end], span.kind
    # The fields that are skipped, such as headers, are still searched for e-mail addresses.
    if emails := [email for leaf in found.kept for email in _EMAIL.findall(leaf.text)]:
        for inner in finder.find([Document(emails, surrogates=surrogates)]):
            yield from _real_values(inner, finder)


def _is_a_word_of_the_prompt(value: str, path: Path, suites: _Suites) -> bool:
    """Tell whether a value in a case is a dictionary word that also occurs in a file that it uses.

    An example is the answer "Ham", when the prompt lists it as a label. The prompt is scanned too,
    so a real name is still reported there.
    """
    if not (is_case(path) and value.isalpha() and is_ordinary(fold(value))):
        return False
    # The files of new cases lie beside them until they are accepted.
    names = suites.around(path).shared_by(path.stem)
    files = (folder / name for folder in path.absolute().parents[:2] for name in names)
    return any(file.is_file() and value in RUN.findall(_text_of(file)) for file in files)


def _is_reserved(value: str, kind: str) -> bool:
    """Tell whether a value is set aside for examples, and so is nobody's."""
    if kind == "email":
        domain = "." + value.lower().rpartition("@")[2]
        return domain.endswith((*(f".{name}" for name in RESERVED_DOMAINS), ".example", ".test"))
    return kind == "ip" and value.lower().startswith((*RESERVED_NETWORKS, "2001:db8:"))


def _is_made_up_position(decimals: str, surrogates: Mapping[str, Sequence[str]]) -> bool:
    """Tell whether a coordinate's last decimals are those of a listed surrogate.

    Trailing zeros are ignored, since a number loses them when it is read as a float.
    """
    listed = (digits_of(one).rstrip("0") for some in surrogates.values() for one in some)
    return any(one.endswith(decimals.rstrip("0")) for one in listed)


def _line_of(value: str, folded: str) -> int:
    """Return the number of the first line that holds the value, or else its longest word, or 1."""
    for needle in (value, max(RUN.findall(value), key=len)):
        if match := re.search(rf"(?<![^\W_]){re.escape(fold(needle))}(?![^\W_])", folded):
            return folded.count("\n", 0, match.start()) + 1
    return 1
