"""Harvests a site's cases as they are drawn. They are anonymized, and kept only in memory."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from relevo.anonymize import Anonymizer
from relevo.cases.dropped import read_dropped
from relevo.cases.loader import SuiteReader, suite_names
from relevo.cases.model import Case, Suite
from relevo.harvest.anonymizing import anonymize_drafts
from relevo.harvest.case_files import case_in_memory, expectations
from relevo.harvest.drafts import DraftReader, read_endings
from relevo.harvest.dropped import without_dropped
from relevo.harvest.left_out import LeftOut
from relevo.harvest.selection.actions import whole_conversations, writing_turns
from relevo.harvest.selection.choose import Pick
from relevo.harvest.selection.drawing import shuffled
from relevo.pricing import Prices
from relevo.project import Project
from relevo.recommender.draws import Draws
from relevo.recommender.sites import SiteTraffic
from relevo.traffic.units import Units
from relevo_proxy.errors import UserError

_NO_SUITE = "traffic"
_BLOCKED = "they could not be anonymized"
_FIRST_CONVERSATIONS = 250


class SuiteSettings:
    """Finds the suite whose settings apply to a site: its margin, judge, checks and tools."""

    def __init__(self, project: Project, units: Units) -> None:
        readers = (SuiteReader(project, name) for name in suite_names(project))
        self._suites = [(reader, reader.load()) for reader in readers]
        self._project = project
        self._former_ids = {site.id: site.inferred_ids for site in units.traffic.sites}

    def of(self, site: SiteTraffic) -> tuple[SuiteReader, Suite]:
        """Return the suite with most cases from the site, or else a blank one, without cases."""
        ids = {site.id, *self._former_ids[site.id]}
        counts = [sum(case.site in ids for case in suite.cases) for _, suite in self._suites]
        if any(counts):
            reader, suite = self._suites[counts.index(max(counts))]
        else:
            name = _NO_SUITE
            while any(reader.name == name for reader, _ in self._suites):
                name += "-sample"
            reader = SuiteReader(self._project, name)
            suite = reader.load()
        # The baseline is what the site runs today, whatever the suite compares with.
        return reader, replace(suite, cases=(), baseline=None, production=site.production)


class SiteCases:
    """One site's draws and cases, shared by its candidates. A case's first traffic row is its
    key."""

    def __init__(
        self, project: Project, units: Units, site: SiteTraffic, reader: SuiteReader, suite: Suite
    ) -> None:
        self.site = site
        self.suite = suite
        self.left_out: Counter[str] = Counter()
        self._units = units
        self._reader = reader
        self._prices = Prices(project.config.prices, project.providers)
        self._keep_media = project.config.privacy.keep_media
        self._dropped = read_dropped(project)
        self._cases: dict[int, Case | None] = {}
        self._writing: list[int] = []
        self._writing_sought = 0

    @cached_property
    def draws(self) -> Draws:
        table, rows = self._units.traffic.table, self.site.rows
        return Draws(table["id"][rows], table["stands_for"][rows].astype(float))

    def __getitem__(self, row: int) -> Case | None:
        """Return a harvested row's case, or None if it cannot be replayed."""
        return self._cases[row]

    def conversations_of(self, rows: Sequence[int]) -> list[int]:
        found: list[int] = self._units.traffic.links.conversations[np.array(rows, int)].tolist()
        return found

    def harvest(self, rows: Iterable[int], anonymizer: Anonymizer) -> None:
        """Make the cases of the rows that have not been harvested yet."""
        new = [row for row in dict.fromkeys(rows) if row not in self._cases]
        if not new:
            return
        picks = self._picks(new)
        kinds, traffic = self.suite.tool_kinds, self._units.traffic
        reader = DraftReader(self._units, self._prices, kinds, keep_media=self._keep_media)
        readable = reader.read(picks)
        drafts = without_dropped(readable, self._units, self._dropped)
        reader.left_out[LeftOut.DROPPED] += len(readable) - len(drafts)
        endings = read_endings(traffic, drafts, self._prices)
        drafts, blocked = anonymize_drafts(drafts, endings, anonymizer, None)
        classifying = {self.site.id} if self.site.gives_labels else set()
        made: dict[str, Case] = {}
        for draft in drafts:
            expect = expectations(draft, classifying=classifying, cosine=False)
            try:
                made[draft.pick.id] = case_in_memory(self._reader, draft, expect)
            except UserError:
                reader.left_out[LeftOut.TOO_LARGE] += 1
        self.left_out += Counter({reason.value: n for reason, n in reader.left_out.items()})
        self.left_out += Counter({_BLOCKED: len(blocked)})
        self._cases |= {row: made.get(pick.id) for row, pick in zip(new, picks, strict=True)}

    def writing_conversations(self, wanted: int) -> list[int]:
        """List random conversations in which the agent wrote: so many, or all that there are."""
        while len(self._writing) < wanted and self._writing_sought < self.site.conversations:
            self._writing_sought = max(2 * self._writing_sought, _FIRST_CONVERSATIONS)
            ranked = shuffled(self._units.traffic, self.site.rows, seed=0)
            rows = writing_turns(self._units, ranked, self._writing_sought, self.suite.tool_kinds)
            self._writing = list(dict.fromkeys(self.conversations_of(rows)))
        return self._writing[:wanted]

    def turns_of(self, conversations: Sequence[int]) -> list[int]:
        """List the rows of the turns of those of these conversations in which the agent wrote."""
        traffic, rows = self._units.traffic, self.site.rows
        rows = rows[np.isin(traffic.links.conversations[rows], np.array(conversations, "u8"))]
        writing = writing_turns(self._units, rows, len(conversations), self.suite.tool_kinds)
        return whole_conversations(self._units, rows, writing)

    def _picks(self, rows: Sequence[int]) -> list[Pick]:
        traffic = self._units.traffic
        return [
            Pick(
                id=traffic.table.id_at(row),
                origin="sample",
                signals=self._units.reasons(row),
                extreme=None,
                site=self.site.id,
                conversation=conversation,
                weight=1.0,
            )
            for row, conversation in zip(
                rows, traffic.conversation_ids(np.array(rows)), strict=True
            )
        ]
