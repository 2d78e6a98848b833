"""The cases under review. Files are the truth: each edit is written at once and read back."""

import hashlib
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from relevo.cases import edit, load_suites, reload_case
from relevo.cases.model import Case
from relevo.project import Project
from relevo.review.views import Row, detail_of, row_of
from relevo_proxy.errors import UserError

_FEW = 50
"""Each case read alone reads its suite's settings and shared files again."""


class Named(Struct, frozen=True):
    id: str


class Several(Struct, frozen=True):
    ids: list[str]


class Change(Struct, frozen=True):
    id: str
    version: str
    """Of the file that the person was looking at."""
    expect: str | None = None
    category: str | None = None


class Missed(Struct, frozen=True):
    value: str
    kind: str | None = None


class Desk:
    def __init__(self, project: Project, suites: Sequence[str]) -> None:
        self._project = project
        self._suites = suites
        self.cases: dict[str, Case] = {}
        self._load()
        self._just_loaded = True
        if not self.cases:
            raise UserError(
                f"There are no cases in {project.evals}. Make some with `replay harvest` or "
                "`replay import`."
            )

    def rows(self) -> list[Row]:
        """Every case, the new ones first. Reloading the page reads the folders again."""
        if not self._just_loaded:
            self._load()
        self._just_loaded = False
        return [row_of(case) for case in sorted(self.cases.values(), key=lambda c: c.accepted)]

    def open(self, named: Named) -> dict[str, Any]:
        case = self._reload(named.id)
        return detail_of(self._project, case) | {"version": _version(case)}

    def update(self, change: Change) -> dict[str, Any]:
        if _version(self._reload(change.id)) != change.version:
            raise UserError(
                "The case's file has changed since it was shown here. Copy your edit, and discard "
                "it to see the file as it is now."
            )
        edit.update(self._project, change.id, expect=change.expect, category=change.category)
        return self.open(Named(change.id))

    def accept(self, several: Several) -> list[Row]:
        edit.accept(self._project, map(self._known, several.ids))
        return self._changed(several.ids)

    def drop(self, named: Named) -> None:
        edit.drop(self._project, self._known(named.id))
        del self.cases[named.id]

    def replace(self, missed: Missed) -> list[Row]:
        """The rows of the cases in which the value was replaced."""
        from relevo.privacy.missed import add_missed

        changed = add_missed(self._project, missed.value, missed.kind)
        if not self.cases.keys() >= set(changed):
            self._load()  # A case whose name held the value has a new one.
        return self._changed(changed)

    def _changed(self, case_ids: Sequence[str]) -> list[Row]:
        known = [case_id for case_id in case_ids if case_id in self.cases]
        if len(known) > _FEW:
            self._load()
        else:
            for case_id in known:
                self._reload(case_id)
        return [row_of(self.cases[case_id]) for case_id in known if case_id in self.cases]

    def _load(self) -> None:
        suites = load_suites(self._project, self._suites)
        self.cases.clear()
        self.cases.update((case.id, case) for suite in suites for case in suite.cases)

    def _reload(self, case_id: str) -> Case:
        self.cases[case_id] = reload_case(self._project, self._known(case_id))
        return self.cases[case_id]

    def _known(self, case_id: str) -> str:
        if case_id not in self.cases:
            raise UserError("That case is not under review here. Reload the page.")
        return case_id


def _version(case: Case) -> str:
    return hashlib.sha256(case.path.read_bytes()).hexdigest()
