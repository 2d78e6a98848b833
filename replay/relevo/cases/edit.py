"""Changes to case files. What a change does not touch stays as it was, comments included."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from relevo.cases.conversations import conversation_paths
from relevo.cases.document import Document
from relevo.cases.formats import CASES, NEW, SUITE_FILE, CaseFile, FromFile
from relevo.cases.labels import move_labels
from relevo.cases.loader import SuiteReader, case_path, case_paths, expect_items
from relevo.cases.model import Case
from relevo.cases.new_folder import hide_new_from_git
from relevo.cases.reading import Place, parse, places, read_bytes
from relevo.cases.shared import references
from relevo.cases.writing import dump
from relevo.formats import write_atomic
from relevo.project import Project
from relevo_proxy.errors import UserError

_DASH = re.compile(r"( *)- ")
_INDENTED_COMMENT = re.compile(r" +#.*\n")


def accept(project: Project, case_ids: Iterable[str]) -> list[Path]:
    """Move new cases into cases/, with the shared files and labels that go with them.

    Return the new paths of those shared files.
    """
    moved = []
    for folder, paths in _by_suite(project, case_ids, NEW).items():
        (folder / CASES).mkdir(exist_ok=True)
        new = folder / NEW
        waiting = {
            file.relative_to(new).as_posix() for file in new.glob("*/**/*") if file.is_file()
        }
        for path in paths:
            # Shared files go first, so that an accepted case never names one that git lacks.
            if waiting:
                used = waiting & shared_names(Document(read_bytes(path), path).read(CaseFile))
                for name in used:
                    _move(new / name, folder / name)
                    moved.append(folder / name)
                waiting -= used
            _move(path, folder / CASES / path.name)
        move_labels(folder, {path.stem for path in paths}, into_git=True)
        for inner in sorted(new.rglob("*/"), reverse=True):
            if inner.is_dir() and not any(inner.iterdir()):
                inner.rmdir()
    return moved


def unaccept(project: Project, case_ids: Iterable[str], shared: Collection[Path]) -> None:
    """Undo `accept`, which returned `shared`. A file that an accepted case names stays in git."""
    for folder, paths in _by_suite(project, case_ids, CASES).items():
        hide_new_from_git(folder)
        move_labels(folder, {path.stem for path in paths}, into_git=False)
        for path in paths:
            _move(path, folder / NEW / path.name)
        own = (path for path in shared if path.is_relative_to(folder) and path.exists())
        unused = [path.relative_to(folder).as_posix() for path in own]
        for path in (*folder.glob(SUITE_FILE), *case_paths(project, folder)):
            if unused and path.parent.name != NEW:
                text = read_bytes(path)
                unused = [name for name in unused if name.encode() not in text]
        for name in unused:
            _move(folder / name, folder / NEW / name)


def _by_suite(project: Project, case_ids: Iterable[str], part: str) -> dict[Path, list[Path]]:
    """Find the files of those cases that lie in one part of their suite, new/ or cases/."""
    by_suite = defaultdict(list)
    for case_id in dict.fromkeys(case_ids):
        path = case_path(project, case_id)
        if path.parent.name == part:
            by_suite[path.parent.parent].append(path)
    return by_suite


def remove_unused_conversations(project: Project, folder: Path) -> None:
    """Delete the conversation files of a suite that none of its cases names."""
    unused = list(conversation_paths(folder))
    for case in case_paths(project, folder) if unused else ():
        text = read_bytes(case)
        unused = [path for path in unused if path.name.encode() not in text]
    for path in unused:
        path.unlink()


def read_expect(case: Case) -> str:
    """Return the YAML under a case's `expect`, as `update` takes it."""
    return expect_text(read_text(case.path))


def expect_text(text: str) -> str:
    """Cut the YAML under `expect` out of a case's file."""
    if (span := _spans(text).get("expect")) is None:
        return ""
    first, _, rest = text[span[0] : span[1]].partition(":")[2].partition("\n")
    return "".join(filter(str.strip, (f"{first.strip()}\n", textwrap.dedent(rest))))


def update(
    project: Project, case_id: str, *, expect: str | None = None, category: str | None = None
) -> None:
    """Set a case's expectations, from YAML text, or its category. Empty text removes either."""
    path = case_path(project, case_id)
    reader = SuiteReader(project, case_id.partition("/")[0])
    text = read_text(path)
    if category is not None:
        text = with_category(text, category)
    if expect is not None:
        text = with_expect_text(text, expect, reader)
    reader.case(path, text.encode())
    write_text(path, text)


def with_category(text: str, category: str) -> str:
    return with_key(text, "category", dump({"category": category}) if category else "")


def with_expect_text(text: str, expect: str, reader: SuiteReader) -> str:
    """Put typed YAML under `expect`. An error gives the line within what was typed."""
    expect = textwrap.dedent(expect.replace("\r\n", "\n")).strip("\n").rstrip(" ")
    typed = Document(f"{expect}\n".encode(), "expect", "expect")
    reader.read_checks(typed, typed.value, ())
    entry = f"expect:\n{textwrap.indent(expect, '  ')}\n" if expect.strip() else ""
    return with_key(text, "expect", entry)


def shared_names(stored: CaseFile) -> set[str]:
    names = references(stored.request.body) if stored.request else set()
    if stored.turn and stored.turn.file:
        names.add(stored.turn.file)
    return names | {stored.system.file} if isinstance(stored.system, FromFile) else names


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def write_text(path: Path, text: str) -> None:
    """Replace a file's text, keeping its kind of line break."""
    crlf = b"\r\n" in path.read_bytes()
    write_atomic(path, text.replace("\n", "\r\n") if crlf else text)


def with_key(text: str, key: str, entry: str) -> str:
    """Put `entry`, a whole `key: value`, in place of that top-level key, or else at the end."""
    text = text if text.endswith("\n") else f"{text}\n"
    spans = _spans(text)
    if any(text[start - 1] != "\n" for start, _ in spans.values() if start):
        # In JSON or indented YAML the keys do not start their own lines, so rewrite the file first.
        return with_key(dump(parse(text.encode(), "the case")), key, entry)
    start, end = spans.get(key, (len(text), len(text)))
    old = text[start:end]
    if old.count("\n") == entry.count("\n") == 1 and old.rstrip()[-1] not in "\"'":
        value, mark, comment = old.partition(" #")
        entry = entry[:-1] + value[len(value.rstrip()) :] + mark + comment if mark else entry
    return text[:start] + entry + text[end:]


def with_entries(text: str, key: str, entries: Mapping[str, Any], comment: str) -> str:
    """Add entries to the mapping under a top-level key. A new key gets `comment` above it."""
    text = text if text.endswith("\n") or not text else f"{text}\n"
    before = parse(text.encode(), "the file") or {}
    wanted = {**(before.get(key) or {}), **entries}
    if key not in before:
        edited = f"{text}\n{comment}{dump({key: wanted})}"
    else:
        start, end = _spans(text)[key]
        indent = re.search(r"\n( +)[^\s#]", text[start:end])
        added = textwrap.indent(dump(dict(entries)), indent[1] if indent else "  ")
        edited = text[:end] + added + text[end:]
    with suppress(UserError):
        if parse(edited.encode(), "the file") == before | {key: wanted}:
            return edited
    # The file is JSON, or the mapping is on one line, so the key is written anew.
    return with_key(text, key, dump({key: wanted}))


def with_expect_changed(text: str, remove: Sequence[Any], add: Sequence[Any]) -> str:
    """Take some items out of `expect`, and add others at its end."""
    if not remove and not add:
        return text
    text = text if text.endswith("\n") else f"{text}\n"
    items = expect_items(parse(text.encode(), "the case").get("expect"))
    wanted = [item for item in items if item not in remove] + list(add)
    start, end = _spans(text).get("expect", (0, 0))
    lines = text[start:end].splitlines(keepends=True)
    dash = next(filter(None, map(_DASH.match, lines)), None)
    if dash:
        head, *blocks = re.split(rf"(?m)^(?={dash[0]})", text[start:end])
        if len(blocks) == len(items):
            kept = (block for block, item in zip(blocks, items, strict=True) if item not in remove)
            more = textwrap.indent(dump(list(add)), dash[1]) if add else ""
            return with_key(text, "expect", head + "".join(kept) + more)
    return with_key(text, "expect", dump({"expect": wanted}))


def with_items_replaced(text: str, wanted: Sequence[Any]) -> str:
    """Give each item of `expect` its new value, changing only the keys that differ."""
    items = expect_items(parse(text.encode(), "the case").get("expect"))
    found = {place.where: place for place in places(text.encode())}
    edits: list[tuple[Place | None, str]] = []
    for index, (old, new) in enumerate(zip(items, wanted, strict=True)):
        if old == new:
            continue
        if isinstance(old, str):
            edits.append((found.get(("expect", index)), dump(new)))
            continue
        for key in old:
            if key not in new or old[key] != new[key]:
                entry = dump({key: new[key]}) if key in new else ""
                edits.append((found.get(("expect", index, key)), entry))
    edited = text
    for place, entry in reversed(edits):
        if place:
            before, after = edited[: place.start], edited[place.end :]
            # A removed key takes its line, or its comma, with it.
            if not entry and before.rstrip().endswith(("-", "{")):
                after = after.removeprefix(",").lstrip()
            elif not entry:
                before = before.rstrip().removesuffix(",")
            edited = before + entry.rstrip("\n") + after
    with suppress(UserError):
        if parse(edited.encode(), "the case").get("expect") == list(wanted):
            return edited
    # The layout is an unusual one, so the key is written anew.
    return with_key(text, "expect", dump({"expect": list(wanted)}))


def _spans(text: str) -> dict[str | int, tuple[int, int]]:
    """Find each top-level key's offsets, from the key to the end of its last indented line."""
    spans = {}
    for place in places(text.encode()):
        if len(place.where) == 1:
            end = text.find("\n", place.end - 1) + 1 or len(text)
            while comment := _INDENTED_COMMENT.match(text, end):
                end = comment.end()
            spans[place.where[0]] = (place.start, end)
    return spans


def _move(source: Path, target: Path) -> None:
    if target.exists() and target.read_bytes() != source.read_bytes():
        raise UserError(f"{source} would overwrite {target}. Rename or remove one of them.")
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
