"""Works out how a suite's files and their names change when one value is replaced."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from relevo.anonymize import Anonymized, Anonymizer, Document, JsonPath, Search
from relevo.cases import (
    FILE_NAME as LABELS_FILE,
    SharedFileError,
    SharedFiles,
    Surrogates,
    dump,
    edit,
    is_conversation,
    label_lines,
    merged,
    quoted_in,
    rename_labels,
    rewrite_labels,
    shared_names,
)
from relevo.cases.formats import SUITE_FILE, CaseFile, FromFile, SuiteFile
from relevo.cases.reading import COMMENT, parse
from relevo.formats import write_atomic
from relevo.letters import RUN, squeeze
from relevo.privacy.suite_files import (
    OwnFile,
    files_in,
    is_case,
    is_generated,
    is_yaml,
    name_in_suite,
    read_own_file,
)
from relevo.project import Project
from relevo_proxy.errors import UserError


class ValueReplacer:
    """Replaces one value in text and in JSON."""

    def __init__(self, anonymizer: Anonymizer, value: str, kind: str, search: Search) -> None:
        self.replace = partial(anonymizer.replace_known, originals={value: kind})
        self._search = search
        # A date also matches in other spellings, so no file can be ruled out. The empty string
        # occurs in every text.
        self._words = [""] if kind == "birth_date" else [squeeze(w) for w in RUN.findall(value)]

    def may_be_in(self, text: str) -> bool:
        """Test quickly whether the text might hold the value. False means that it does not."""
        squeezed = squeeze(text)
        return any(word in squeezed for word in self._words) or self._search.in_text(text)

    def is_in(self, text: str, surrogates: Mapping[str, Sequence[str]] = {}) -> bool:
        document = Document(text, surrogates=surrogates)
        return self.may_be_in(text) and self.replace(document).value != text

    def is_in_name(self, name: str) -> bool:
        # `Search` is asked too because it ignores digits that occur by chance in a hash, and file
        # names hold hashes.
        return self._search.in_text(name) and self.is_in(name)

    def is_in_file(self, path: Path) -> bool:
        # Dropping NULs makes most of a UTF-16 file readable.
        return self.is_in(path.read_text("utf-8", errors="replace").replace("\0", ""))


class SuiteEdits:
    """The changes that replace one value in one suite. No file changes until `write` is called."""

    def __init__(self, project: Project, name: str, replacer: ValueReplacer) -> None:
        self.folder = project.evals / name
        self.cases: dict[str, str] = {}
        """The id of each case that changes, and its id afterwards."""
        self.left: set[Path] = {self.folder} if replacer.is_in_name(name) else set()
        """The files and folders that will still hold the value."""
        self._project = project
        self._replacer = replacer
        self._texts = self._read()
        self._before = dict(self._texts)
        self._moves: dict[Path, Path] = {}
        self._added: dict[Path, Surrogates] = {}
        """The surrogates that each file gains."""
        self._used: set[str] = set()
        """The names of the files that cases and suite.yaml refer to."""

        for path in self._texts:
            self._rename(path)
        self._own = {
            path: own for path, text in self._texts.items() if (own := read_own_file(path, text))
        }
        for path in self._texts:
            self._fix(path)
        self._list_surrogates()
        self._check_outside_files()

    def write(self) -> None:
        """Write the changes.

        Cases and suite.yaml, which list the new surrogates, go first. After a crash, the other
        files then still hold the real value, so a second run finds them and finishes.
        """
        for path in sorted(self._texts, key=lambda p: not (is_case(p) or p.name == SUITE_FILE)):
            if path in self._moves or path not in self._before:
                write_atomic(self._moves.get(path, path), self._texts[path])
            elif self._texts[path] != self._before[path]:
                edit.write_text(path, self._texts[path])
        rewrite_labels(self.folder, lambda _, quoted: self._in_label(quoted).value)
        renamed = {old.stem: new.stem for old, new in self._moves.items() if is_case(old)}
        rename_labels(self.folder, renamed)
        for path in self._moves:
            path.unlink()

    def _read(self) -> dict[Path, str]:
        """Read the files that may be edited: text files, but not code or links out of the suite."""
        texts = {}
        for path in files_in(self.folder):
            if is_generated(path) or path.name == LABELS_FILE:
                continue
            if not path.is_symlink() and path.suffix != ".py":
                with suppress(UserError):
                    if "\0" not in (text := edit.read_text(path)):
                        texts[path] = text
            if path not in texts and (
                self._replacer.is_in_name(path.name) or self._replacer.is_in_file(path)
            ):
                self.left.add(path)
            for folder in path.relative_to(self.folder).parents[:-1]:
                if self._replacer.is_in_name(folder.name):
                    self.left.add(self.folder / folder)
        return texts

    def _rename(self, path: Path) -> None:
        if path.name == SUITE_FILE or not self._replacer.is_in_name(path.stem):
            return
        result = self._replacer.replace(Document(path.stem))
        if result.blocked:
            self.left.add(path)
            return
        self._moves[path] = path.with_stem(result.value)
        self._added[path] = result.surrogates
        if not is_case(path):
            old, new = (name_in_suite(self.folder, one) for one in (path, self._moves[path]))
            for other, text in self._texts.items():
                self._texts[other] = text.replace(old, new)

    def _fix(self, path: Path) -> None:
        text = self._texts[path]
        if not self._replacer.may_be_in(text):
            return
        if is_yaml(path) and (old := _parsed(text)) is not None:
            self._fix_yaml(path, old, self._own.get(path))
        else:
            result = self._replacer.replace(Document(text))
            self._accept(path, result.value, result.surrogates)

    def _fix_yaml(self, path: Path, old: Any, own: OwnFile | None) -> None:
        text = self._texts[path]
        listed = own.stored.surrogates if own else {}

        def is_kept(place: JsonPath) -> bool:
            # The file's `surrogates` list is searched too, because the surrogate of an address
            # keeps the real city, which may be the value to replace.
            return own is not None and own.is_ours(place) and place[:1] != ("surrogates",)

        result = self._replacer.replace(Document(old, is_kept, listed))
        # Replacing in the raw text is tried first, since it keeps the layout and also covers
        # comments.
        as_text = self._replacer.replace(Document(text, surrogates=listed))
        if result.blocked:
            self.left.add(path)
            return
        if not as_text.blocked and _parsed(as_text.value) == result.value:
            text, result = as_text.value, as_text
        elif not isinstance(old, dict):
            text = dump(result.value)
        else:
            for key, value in result.value.items():
                if value != old.get(key):
                    text = edit.with_key(text, key, dump({key: value}))
            if self._replacer.is_in("\n".join(COMMENT.findall(text)), result.surrogates):
                self.left.add(path)
        is_sound = own is None or read_own_file(path, text) is not None
        added = {
            name: new
            for name, values in result.surrogates.items()
            if (new := tuple(one for one in values if one not in listed.get(name, ())))
        }
        self._accept(path, text if is_sound else None, added)

    def _accept(self, path: Path, text: str | None, surrogates: Surrogates) -> None:
        if text is None:
            self.left.add(path)
        elif text != self._texts[path]:
            self._texts[path] = text
            self._added[path] = merged(self._added.get(path, {}), surrogates)

    def _in_label(self, quoted: Any) -> Anonymized:
        result = self._replacer.replace(Document(quoted))
        if result.blocked:
            self.left.add(self.folder / LABELS_FILE)
            return Anonymized(quoted, {})
        return result

    def _list_surrogates(self) -> None:
        """List the new surrogates, so that `replay scan` does not take them for real values.

        A case lists those in it and in the files that it uses. suite.yaml lists the rest.
        """
        cases = {p: own.stored for p, own in self._own.items() if isinstance(own.stored, CaseFile)}
        shared: dict[str, Surrogates] = {}
        for path, added in self._added.items():
            if path not in cases:
                name = name_in_suite(self.folder, self._moves.get(path, path))
                shared[name] = merged(shared.get(name, {}), added)
            if is_conversation(path) and path in self._own:
                self._list(path, [added])
        for path, case in cases.items():
            names = shared_names(case)
            self._used |= names
            added_here = [self._added[path]] if path in self._added else []
            if gained := [*added_here, *(shared[name] for name in names & shared.keys())]:
                self._list(path, gained)
                old, new = (
                    f"{self.folder.name}/{one.stem}" for one in (path, self._moves.get(path, path))
                )
                self.cases[old] = new
        rest = [added for name, added in shared.items() if name not in self._used]
        for line in label_lines(self.folder):
            if f"{self.folder.name}/{line.case}" not in self.cases:
                rest.append(self._in_label(quoted_in(line)).surrogates)
        settings = self.folder / SUITE_FILE
        if any(rest) and read_own_file(settings, self._texts.get(settings, "")):
            self._list(settings, rest)
        for path, target in self._moves.items():
            # A target with the same text was left by an interrupted run, and can be overwritten.
            if target.exists() and edit.read_text(target) != self._texts[path]:
                raise UserError(f"{path} would be renamed to {target}. Rename one of them first.")

    def _list(self, path: Path, gained: Iterable[Surrogates]) -> None:
        """Add surrogates to the `surrogates` list of a file."""
        text = self._texts.get(path, "")
        listed = (_parsed(text) or {}).get("surrogates") or {}
        entry = dump({"surrogates": merged(listed, *gained)})
        self._texts[path] = edit.with_key(text, "surrogates", entry) if text else entry

    def _check_outside_files(self) -> None:
        """Add to `left` the app's own prompt files that hold the value, which are never edited."""
        path = self.folder / SUITE_FILE
        own = read_own_file(path, self._texts.get(path, ""))
        settings = own.stored if own and isinstance(own.stored, SuiteFile) else SuiteFile()
        named = (one.file for one in (settings.system, settings.tools) if isinstance(one, FromFile))
        files = SharedFiles(self._project, self.folder, settings.app_prompts)
        for name in self._used.union(named, settings.app_prompts):
            with suppress(SharedFileError):
                path = files.find(name)
                is_outside = not path.is_relative_to(self._project.evals.resolve())
                if is_outside and self._replacer.is_in_file(path):
                    self.left.add(path)


def _parsed(text: str) -> Any:
    """Parse YAML, or return None if it is broken. A list is parsed as tool definitions."""
    try:
        value = parse(text.encode(), "the file")
        return parse(text.encode(), "the file", "tools") if isinstance(value, list) else value
    except UserError:
        return None
