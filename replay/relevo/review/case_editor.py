"""Edits the cases under review. Each edit is written to its file at once, and then read back.

Every request to change a case names the version that the person was looking at, and is refused
if the case has changed since.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from relevo.cases import (
    Document,
    SuiteReader,
    accept,
    case_path,
    case_paths,
    category_key,
    change_files,
    drop,
    edit,
    require_suites,
    suite_names,
    unaccept,
)
from relevo.cases.model import Case
from relevo.cases.reading import read_bytes
from relevo.project import Project
from relevo.review.case_index import CaseIndex
from relevo.review.check_form import FilledForm, item_from
from relevo.review.undo import UndoHistory, UndoOffer
from relevo.review.views import OpenCase, Row, detail_of
from relevo_proxy.errors import UserError

_CHANGED = "has changed since it was shown here"
_GONE = "is no longer there"


class CaseId(Struct, frozen=True):
    id: str


class ShownCases(Struct, frozen=True):
    versions: dict[str, str]
    """The version of each case that the person was looking at, by the case's id."""


class Change(Struct, frozen=True):
    id: str
    version: str
    category: str | None = None
    expect: str | None = None
    """The YAML that replaces all of the case's `expect`."""
    add: FilledForm | None = None
    remove: int | None = None
    """The index of the item to remove from `expect`."""


class Missed(Struct, frozen=True):
    value: str
    kind: str | None = None


class UndoId(Struct, frozen=True):
    id: int


class Outcome(Struct, frozen=True, kw_only=True):
    """What an action did, and the new state of the cases that it touched."""

    rows: list[Row]
    gone: list[str] = []
    done: list[str] = []
    refused: dict[str, str] = {}
    """Why each case was left unchanged, by its id."""
    undo: UndoOffer | None


class CaseEditor:
    def __init__(self, project: Project, suites: Sequence[str]) -> None:
        require_suites(project, suites)
        self._project = project
        self._suites = suites
        self._history = UndoHistory()
        self._open: dict[str, OpenCase] = {}
        self._readers: dict[str, SuiteReader] = {}
        """The reader with which each suite was last read whole."""
        self._read_all()
        if not self._open:
            raise UserError(
                f"There are no cases in {project.evals}. Make some with `replay harvest` or "
                "`replay import`."
            )

    @property
    def cases(self) -> dict[str, Case]:
        """Return the cases as they were last read."""
        return {case_id: opened.case for case_id, opened in self._open.items()}

    def opened_cases(self) -> list[OpenCase]:
        return list(self._open.values())

    def list_cases(self) -> Outcome:
        """Read the folders again, and list every case, the new ones first."""
        self._read_all()
        return self._outcome(sorted(self._open, key=lambda each: self._open[each].case.accepted))

    def open(self, case: CaseId) -> dict[str, Any]:
        """Read a case again, and describe all that the page shows of it."""
        self._read([case.id])
        if case.id not in self._open:
            raise UserError(f"{case.id} {_GONE}. It was dropped or moved elsewhere.")
        opened = self._open[case.id]
        return detail_of(self._project, opened) | {
            "row": self._rows([case.id])[0],
            "related": {
                each.case.id: each.version for each in self._index.cases_quoting(opened.case)
            },
            "undo": self._history.latest(),
        }

    def update(self, change: Change) -> dict[str, Any]:
        """Apply all the edits in `change` to a case's file, or none if one of them is invalid."""
        current, refused = self._unchanged({change.id: change.version})
        if refused:
            raise UserError(f"Nothing was saved, because this case {refused[change.id]}.")
        (opened,) = current
        text = opened.text
        if change.remove is not None:
            text = edit.with_expect_changed(text, opened.items[change.remove :][:1], [])
        if change.expect is not None:
            text = edit.with_expect_text(text, change.expect, opened.reader)
        if change.add:
            item = item_from(change.add, opened.reader, opened.request)
            if change.expect is not None or item not in opened.items:
                text = edit.with_expect_changed(text, [], [item])
        if change.category is not None:
            text = edit.with_category(text, self._spelled_as_elsewhere(change.category, change.id))
        undo = self._write({opened: text})
        if change.remove is not None:
            self._history.add("Remove a check from", [change.id], undo)
        return self.open(CaseId(change.id))

    def confirm(self, shown: ShownCases) -> Outcome:
        """Mark the recorded answers as right, and drafted checks as reviewed."""
        current, refused = self._unchanged(shown.versions)
        texts = {
            opened: edit.with_items_replaced(opened.text, opened.confirmed_items)
            for opened in current
            if opened.row.can_confirm
        }
        done = [opened.case.id for opened in texts]
        self._history.add("Confirm", done, self._write(texts))
        self._read(done)
        return self._outcome(shown.versions, done, refused)

    def accept(self, shown: ShownCases) -> Outcome:
        current, refused = self._unchanged(shown.versions)
        done = [opened.case.id for opened in current if not opened.case.accepted]
        moved = accept(self._project, done)
        self._history.add("Accept", done, partial(unaccept, self._project, done, moved))
        self._read(done)
        return self._outcome(shown.versions, done, refused)

    def drop(self, shown: ShownCases) -> Outcome:
        """Drop all of these cases, or none if one of them has changed."""
        current, refused = self._unchanged(shown.versions)
        if any(case_id in self._open for case_id in refused):
            return self._outcome(shown.versions, [], refused)
        done = [opened.case.id for opened in current]
        # Dropping a turn edits the file shared by its conversation, so reread the other turns too.
        conversations = {opened.case.conversation for opened in current}
        turns = [each.id for each in self.cases.values() if each.conversation in conversations]
        self._history.add("Drop", done, drop(self._project, done))
        self._read(turns)
        return self._outcome({*shown.versions, *turns}, done, refused)

    def undo(self, step: UndoId) -> None:
        self._history.undo(step.id)

    def replace_missed(self, missed: Missed) -> Outcome:
        """Replace a personal value that the anonymizer missed, in every case."""
        from relevo.privacy import add_missed

        done = add_missed(self._project, missed.value, missed.kind)
        return replace(self.list_cases(), done=done)

    def _unchanged(self, versions: Mapping[str, str]) -> tuple[list[OpenCase], dict[str, str]]:
        """Read cases again. Return those that are unchanged, and why each other one is not."""
        refused = self._read(versions, skip_broken=True)
        current = []
        for case_id, version in versions.items():
            if case_id in refused:
                continue
            if case_id not in self._open:
                refused[case_id] = _GONE
            elif self._open[case_id].version != version:
                refused[case_id] = _CHANGED
            else:
                current.append(self._open[case_id])
        return current, refused

    def _write(self, texts: Mapping[OpenCase, str]) -> Callable[[], None]:
        """Write case files, unless one would no longer load. Return a function that undoes it."""
        contents = {opened.case.path: opened.encoded(text) for opened, text in texts.items()}
        for opened in texts:
            opened.reader.case(opened.case.path, contents[opened.case.path])
        return change_files(self._project, contents)

    def _outcome(
        self,
        case_ids: Iterable[str],
        done: Sequence[str] = (),
        refused: Mapping[str, str] | None = None,
    ) -> Outcome:
        case_ids = list(case_ids)
        return Outcome(
            rows=self._rows([each for each in case_ids if each in self._open]),
            gone=[each for each in case_ids if each not in self._open],
            done=list(done),
            refused=dict(refused or {}),
            undo=self._history.latest(),
        )

    def _rows(self, case_ids: Sequence[str]) -> list[Row]:
        """Make rows, with each category spelled as a report will spell it."""
        spellings = {suite: self._index.spellings(suite) for suite in set(map(_suite_of, case_ids))}
        rows = (self._open[case_id].row for case_id in case_ids)
        return [
            replace(
                row, category=spellings[_suite_of(row.id)].get(category_key(row.category or ""))
            )
            for row in rows
        ]

    def _spelled_as_elsewhere(self, category: str, case_id: str) -> str:
        """Return a category as other cases spell it, preferring the cases of the same suite."""
        for suite in dict.fromkeys(map(_suite_of, (case_id, *self._open))):
            if known := self._index.spellings(suite, without=case_id).get(category_key(category)):
                return known
        return " ".join(category.split())

    def _read_all(self) -> None:
        found = {}
        for suite in self._suites or suite_names(self._project):
            reader = self._readers.get(suite)
            if reader is None or not reader.is_current():
                reader = self._readers[suite] = SuiteReader(self._project, suite)
            for path in case_paths(self._project, reader.folder):
                opened = self._read_file(reader, path)
                found[opened.case.id] = opened
        self._open = found
        self._index = CaseIndex(found)

    def _read(self, case_ids: Iterable[str], skip_broken: bool = False) -> dict[str, str]:
        """Reread cases, and forget deleted ones. With `skip_broken`, return load errors by id."""
        readers: dict[str, SuiteReader] = {}
        broken = {}
        for case_id in [each for each in case_ids if each in self._open]:
            try:
                path = case_path(self._project, case_id)
            except UserError:
                del self._open[case_id]
                self._index = CaseIndex(self._open)
                continue
            suite = _suite_of(case_id)
            if suite not in readers:
                readers[suite] = SuiteReader(self._project, suite)
            try:
                opened = self._read_file(readers[suite], path)
            except UserError as error:
                if not skip_broken:
                    raise
                broken[case_id] = f"does not load ({error})"
                continue
            if opened is not self._open[case_id]:
                self._open[case_id] = opened
                self._index = CaseIndex(self._open)
        return broken

    def _read_file(self, reader: SuiteReader, path: Path) -> OpenCase:
        data = read_bytes(path)
        known = self._open.get(f"{reader.name}/{path.stem}")
        is_unchanged = known and known.case.path == path and known.document.data == data
        if known and is_unchanged and known.reader is reader:
            return known
        document = known.document if known and is_unchanged else Document(data, path)
        opened = OpenCase(reader, reader.parsed_case(path, document), document)
        # Probing a case's checks is slow, so an unchanged case keeps its row, which has the result.
        if known and known.case == opened.case and known.version == opened.version:
            known.reader = reader
            return known
        return opened


def _suite_of(case_id: str) -> str:
    return case_id.partition("/")[0]
