"""Fixing a value that the detectors missed in every case there is."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from relevo.anonymize import Anonymized, Anonymizer, Document, keyed_anonymizer, remember
from relevo.cases import edit
from relevo.cases.conversations import (
    conversation_paths,
    conversation_text,
    is_ours_in_conversation,
    shared_name,
)
from relevo.cases.document import Document as CaseDocument
from relevo.cases.formats import NEW, CaseFile, ConversationFile
from relevo.cases.labels import rewrite_labels
from relevo.cases.loader import case_paths, suite_names
from relevo.cases.reading import Where, parse
from relevo.cases.shared import FILE_KEY, is_reference
from relevo.cases.writing import dump
from relevo.letters import RUN, squeeze
from relevo.project import Project
from relevo.runs import erase_cases
from relevo_proxy.dialects import is_protocol
from relevo_proxy.errors import UserError

_LONGEST = 500
# The places in a case that hold ids, numbers and names of our own making.
_OURS = {
    "request": ("dialect", "model", "stream", "headers"),
    "recorded": ("provider", "at", "usage", "cost_usd", "latency_s"),
    "turn": ("file", "number", "usage"),
    "source": ("origin", "id", "site", "extreme", "feedback", "weight"),
}

Surrogates = Mapping[str, tuple[str, ...]]


def add_missed(project: Project, value: str, kind: str | None = None) -> list[str]:
    """Replace a value everywhere, now and in later harvests. Returns the ids of the cases fixed."""
    value = " ".join(value.split())
    if not 2 <= len(squeeze(value)) <= _LONGEST:
        raise UserError(f"A missed value needs from 2 to {_LONGEST} letters or digits.")
    anonymizer = keyed_anonymizer(project)
    kind = kind or _guess_kind(anonymizer, value)
    remember(project, value, kind)
    fixer = _Fixer(anonymizer, value, kind)
    fixed = [
        f"{name}/{stem}" for name in suite_names(project) for stem in fixer.suite(project, name)
    ]
    if fixed:
        # Earlier runs quote these cases as they were.
        erase_cases(project, fixed)
    if fixer.unfixed:
        files = ", ".join(map(str, fixer.unfixed))
        raise UserError(f"The value could not be replaced safely in {files}. Edit or delete those.")
    return fixed


def _guess_kind(anonymizer: Anonymizer, value: str) -> str:
    ((_, spans),) = anonymizer.texts([value])
    if len(spans) == 1 and squeeze(value[spans[0].start : spans[0].end]) == squeeze(value):
        return spans[0].kind
    return "person" if squeeze(value).isalpha() else "order_id"


class _Fixer:
    def __init__(self, anonymizer: Anonymizer, value: str, kind: str) -> None:
        self._replace = partial(anonymizer.replace_known, originals={value: kind})
        # A date matches in other spellings too, so no file can be passed over.
        self._words = [""] if kind == "birth_date" else [squeeze(w) for w in RUN.findall(value)]
        self.unfixed: list[Path] = []

    def suite(self, project: Project, name: str) -> list[str]:
        """Fix a suite's shared files, cases and labels. Returns the names of the cases."""
        folder = project.evals / name
        shared = {
            path.relative_to(base).as_posix(): surrogates
            for base in (folder, folder / NEW)
            for path in (*base.glob("prompts/*.md"), *base.glob("tools/*.yaml"))
            if (surrogates := self._shared_file(path))
        }
        for path in conversation_paths(folder):
            if surrogates := self._conversation(path):
                shared[shared_name(path)] = surrogates
        fixed = [path.stem for path in case_paths(project, folder) if self._case(path, shared)]
        rewrite_labels(folder, lambda _, quoted: self._fixed(quoted, folder).value)
        return fixed

    def _may_hold(self, text: str) -> bool:
        squeezed = squeeze(text)
        return "\\u" in text or any(word in squeezed for word in self._words)

    def _fixed(self, value: Any, path: Path, **known: Any) -> Anonymized:
        result = self._replace(Document(value, **known))
        if result.blocked:
            self.unfixed.append(path)
            return Anonymized(value, {})
        return result

    def _shared_file(self, path: Path) -> Surrogates:
        text = edit.read_text(path)
        if not self._may_hold(text):
            return {}
        value = text if path.suffix == ".md" else parse(text.encode(), path, "tools")
        result = self._fixed(value, path)
        if result.value != value:
            edit.write_text(path, result.value if path.suffix == ".md" else dump(result.value))
        return result.surrogates

    def _conversation(self, path: Path) -> Surrogates:
        """Fix a conversation file. Return the made-up values that this put in it."""
        text = edit.read_text(path)
        if not self._may_hold(text):
            return {}
        document = CaseDocument(text.encode(), path)
        stored = document.read(ConversationFile)
        keep = partial(is_ours_in_conversation, stored)
        result = self._fixed(document.value, path, keep=keep, surrogates=stored.surrogates)
        if result.value == document.value:
            return {}
        listed = {
            kind: sorted({*stored.surrogates.get(kind, ()), *result.surrogates.get(kind, ())})
            for kind in sorted({*stored.surrogates, *result.surrogates})
        }
        edit.write_text(path, conversation_text(result.value | {"surrogates": listed}))
        return result.surrogates

    def _case(self, path: Path, shared: Mapping[str, Surrogates]) -> bool:
        before = text = edit.read_text(path)
        if not shared and not self._may_hold(text):
            return False
        document = CaseDocument(text.encode(), path)
        stored = document.read(CaseFile)
        keep = partial(is_ours, stored)
        result = self._fixed(document.value, path, keep=keep, surrogates=stored.surrogates)

        # Replacing in the file's own text keeps its layout and mends its comments, where it works.
        as_text = self._replace(Document(text, surrogates=stored.surrogates)).value
        if as_text and _reads_as(as_text, result.value):
            text = as_text
        else:
            for key, value in result.value.items():
                if value != document.value.get(key):
                    text = edit.with_key(text, key, dump({key: value}))

        through_files = [shared[name] for name in edit.shared_names(stored) if name in shared]
        listed = defaultdict[str, set[str]](set)
        for surrogates in (stored.surrogates, result.surrogates, *through_files):
            for kind, values in surrogates.items():
                listed[kind].update(values)
        if text == before and not through_files:
            return False
        entry = dump({"surrogates": {kind: sorted(listed[kind]) for kind in sorted(listed)}})
        edit.write_text(path, edit.with_key(text, "surrogates", entry))
        return True


def _reads_as(text: str, value: Any) -> bool:
    try:
        return bool(parse(text.encode(), "the case") == value)
    except UserError:
        return False


def is_ours(stored: CaseFile, path: Where) -> bool:
    """Whether a place in a case file holds protocol or our own ids, and no customer text."""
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
