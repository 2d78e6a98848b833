"""Loads suites from their folders. Every run imports this module, so it avoids slow imports."""

import unicodedata
from collections.abc import Iterable, Sequence
from datetime import UTC
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from relevo.answers import without_reasoning
from relevo.cases.cost_weights import with_cost_weights
from relevo.cases.document import Document
from relevo.cases.folders import (
    case_path,
    case_paths,
    require_readable,
    require_suites,
    suite_names,
)
from relevo.cases.formats import NEW, SUITE_FILE, CaseFile, Source, SuiteFile
from relevo.cases.ledger import read_ledger
from relevo.cases.model import Case, Recording, Suite
from relevo.cases.reading import Where, read_bytes
from relevo.cases.requests import RequestReader
from relevo.cases.revision import Revision
from relevo.cases.shared import SharedFileError, SharedFiles, system_slots
from relevo.cases.suite_upgrade import read_settings
from relevo.cases.surrogates import Surrogates, merged
from relevo.cases.turns import Turn, is_action, kind_by_evidence
from relevo.cases.weights import uncovered, weights
from relevo.project import Project
from relevo.wording import did_you_mean
from relevo_graders import Call, Check, CheckError, is_label, parse_check, parse_json
from relevo_proxy.errors import UserError

_WRITTEN = Source(origin="written")
_RATES = ("pass_rate", "f1", "flagged")


def load_suites(
    project: Project, names: Sequence[str] = (), *, prompts_at: str | None = None
) -> list[Suite]:
    """Load the named suites, or all that have cases, with both accepted and new cases.

    `prompts_at` is a git revision at which to read shared files, and the prompt, tools and
    parameters in suite.yaml. What the revision lacks is read as it is now.
    """
    revision = Revision(project.root, prompts_at) if prompts_at else None
    require_suites(project, names)
    wanted = dict.fromkeys(names) or suite_names(project)
    suites = [SuiteReader(project, name, revision).load() for name in wanted]
    return suites if names else [suite for suite in suites if suite.cases]


@lru_cache(1024)
def category_key(category: str) -> str:
    """Normalize a category's letter case and spaces, so that its spellings compare as equal."""
    return " ".join(unicodedata.normalize("NFC", category).casefold().split())


def category_spellings(cases: Iterable[Case]) -> dict[str, str]:
    """Map each `category_key` to the spelling in the first case that has that category."""
    spellings: dict[str, str] = {}
    for case in cases:
        if case.category:
            spellings.setdefault(category_key(case.category), case.category.strip())
    return spellings


def reload_case(project: Project, case_id: str) -> Case:
    """Load one case from its file. Its weight comes from that file, not from the ledger."""
    path = case_path(project, case_id)
    return SuiteReader(project, case_id.partition("/")[0]).case(path, read_bytes(path))


def named_cases(project: Project, suites: Sequence[str], names: Sequence[str]) -> list[Case]:
    """Load the cases with these ids, names or paths, or all cases if no name is given."""
    cases = [case for suite in load_suites(project, suites) for case in suite.cases]
    chosen: dict[str, Case] = {}
    for name in names:
        path = Path(name).resolve()
        found = [c for c in cases if name in (c.id, c.path.stem) or path == c.path.resolve()]
        if not found:
            raise UserError(f"There is no case {name!r}. Give its file, or SUITE/NAME.")
        chosen |= {case.id: case for case in found}
    return list(chosen.values()) if names else cases


class SuiteReader:
    """Reads a suite's settings, and then its cases under those settings."""

    def __init__(self, project: Project, name: str, revision: Revision | None = None) -> None:
        self._project = project
        self.name = name
        self.folder = project.evals / name
        path = self.folder / SUITE_FILE
        if not path.exists() and (other := path.with_suffix(".yml")).exists():
            raise UserError(f"{other} would not be read. Rename it to {SUITE_FILE}.")
        if path.is_symlink():
            require_readable(project, path)
        document = Document(read_bytes(path) if path.is_file() else b"", path)
        self._settings_data = document.data
        self.settings = settings = read_settings(document)
        _check_thresholds(document, settings)
        self._parsed: dict[bytes, Check] = {}
        self._checks = self.read_checks(document, settings.expect)
        self.shared = SharedFiles(project, self.folder, settings.app_prompts, revision)

        if revision and (earlier := revision.read(path)) is not None:
            document = Document(earlier, f"{path} (at that revision)")
        self._requests = RequestReader(self.shared, document)
        guesses = {tool.name: kind_by_evidence(tool) for tool in self._requests.tools}
        self.tool_kinds = guesses | settings.tool_kinds
        self._request_digest = digest_of(self._requests.system, self._requests.body).encode()
        self._grading_digest = digest_of(settings.expect, settings.rubrics).encode()
        self.shared.end_case()

    def is_current(self) -> bool:
        """Tell whether the settings, and the shared files read so far, are still the same."""
        now = SuiteReader(self._project, self.name)
        return now._settings_data == self._settings_data and self.shared.is_current()

    def load(self) -> Suite:
        paths = case_paths(self._project, self.folder)
        cases = [self.case(path, read_bytes(path)) for path in paths]
        spellings = category_spellings(cases)
        for at, case in enumerate(cases):
            if case.category:
                name = spellings[category_key(case.category)]
                cases[at] = case if name == case.category else replace(case, category=name)
        ledger = read_ledger(self.folder)
        production = ledger.production
        if ledger.sample:
            # If a case file was copied, only the first copy gets the weight of its exchange.
            by_source = {case.source_id: case for case in reversed(cases) if case.source_id}
            shares = weights(ledger.sample, by_source)
            cases = [_with_weight(case, by_source, shares) for case in cases]
            if production:
                lost = uncovered(ledger.sample, by_source)
                calls, left_out = max(production.calls - lost, 0), production.left_out + lost
                production = replace(production, calls=calls, left_out=left_out)
        settings = self.settings
        suite = Suite(
            name=self.name,
            path=self.folder,
            cases=tuple(cases),
            baseline=settings.baseline,
            judge=settings.judge,
            rubrics=settings.rubrics,
            margin=settings.margin,
            thresholds=settings.thresholds,
            production=production,
            tool_kinds=self.tool_kinds,
            max_steps=settings.max_steps,
            read_function=settings.read_function,
            read_function_digest=_function_digest(settings.read_function, self._project.root),
        )
        return with_cost_weights(suite, ledger.sample) if ledger.sample else suite

    def case(self, path: Path, data: bytes) -> Case:
        """Load a case from the bytes of its file. Raises UserError if they are not valid."""
        return self.parsed_case(path, Document(data, path))

    def parsed_case(self, path: Path, document: Document) -> Case:
        """Load a case from its parsed file, which is left unchanged and so can be used again."""
        stored = document.read(CaseFile)
        checks = self.read_checks(document, stored.expect)
        if stored.expected:
            checks += self.read_checks(document, expectation(stored.expected), ("expected",))
        request = self._requests.read(document, stored)
        turn = self._read_turn(document, stored)
        if turn and not stored.recorded:
            checks += self.read_checks(document, self._expected_calls(turn), ("turn",))
        own_digest = digest_of(
            stored.input,
            stored.system,
            stored.slots,
            stored.request,
            stored.expect,
            stored.expected,
            *self._turn_identity(stored),
        )
        shared = self.shared.end_case() + (b"" if stored.request else self._request_digest)
        digest = blake2b(own_digest.encode() + shared + self._grading_digest, digest_size=8)
        case_id = f"{self.name}/{path.name.rpartition('.')[0]}"
        source = stored.source or _WRITTEN
        return Case(
            id=case_id,
            path=path,
            digest=digest.hexdigest(),
            own_digest=own_digest,
            request=request,
            checks=checks + self._checks,
            recorded=_recorded(stored, self._actions(turn) if turn else None),
            turn=turn,
            origin=source.origin,
            extreme=source.extreme,
            signals=source.signals,
            note=source.note,
            weight=source.weight or 1.0,
            category=stored.category,
            site=source.site,
            conversation=stored.conversation or case_id,
            rephrases=stored.rephrases,
            surrogates=self._surrogates(stored),
            accepted=path.parts[-2] != NEW,
            slots=stored.slots | (system_slots(stored.request, request) if stored.request else {}),
            source_id=source.id,
            unused_fields=self.settings.unused_fields,
        )

    def read_checks(
        self, document: Document, expect: Any, where: Where = ("expect",)
    ) -> tuple[Check, ...]:
        checks = []
        for index, item in enumerate(expect_items(expect)):
            text = msgspec.json.encode(item)
            if text not in self._parsed:
                try:
                    self._parsed[text] = parse_check(item, self.settings.rubrics)
                except CheckError as error:
                    raise document.error((*where, index), str(error)) from None
            checks.append(self._parsed[text])
        return tuple(checks)

    def _read_turn(self, document: Document, stored: CaseFile) -> Turn | None:
        if (turn := stored.turn) is None:
            return None
        calls = turn.calls
        if turn.file and calls:
            raise document.error(("turn", "calls"), "give `calls` or `file`, not both.")
        if turn.file:
            try:
                calls = self.shared.conversation(turn.file).calls
            except SharedFileError as error:
                raise document.error(("turn", "file"), str(error)) from None
        elif stored.request is None:
            offered = [tool.name for tool in self._requests.tools]
            if not offered:
                problem = f"a turn needs tools. List them under `tools` in {SUITE_FILE}."
                raise document.error(("turn",), problem)
            for index, call in enumerate(calls):
                if call.tool not in offered:
                    problem = f"the suite has no such tool. {did_you_mean(call.tool, offered)}"
                    raise document.error(("turn", "calls", index, "tool"), problem)
                if not isinstance(call.arguments, dict | None):
                    problem = "`arguments` must be a mapping, such as {order: 7}."
                    raise document.error(("turn", "calls", index, "arguments"), problem)
        return Turn(calls=calls, number=turn.number, usage=turn.usage, later_calls=turn.later_calls)

    def _actions(self, turn: Turn) -> tuple[Call, ...]:
        return tuple(call.call for call in turn.own_calls if is_action(call, self.tool_kinds))

    def _expected_calls(self, turn: Turn) -> list[dict[str, Any]]:
        """Make a `tool` check for each action that a hand-written turn lists under its calls."""
        return [{"tool": c.name, "arguments": c.arguments or {}} for c in self._actions(turn)]

    def _surrogates(self, stored: CaseFile) -> Surrogates:
        """List a case's made-up values, with those of its conversation's file."""
        if not (stored.turn and stored.turn.file):
            return stored.surrogates
        return merged(stored.surrogates, self.shared.conversation(stored.turn.file).surrogates)

    def _turn_identity(self, stored: CaseFile) -> tuple[Any, ...]:
        """Return the values by which a turn's calls and history enter its case's digest."""
        if stored.turn and stored.turn.file:
            return stored.turn, self.shared.conversation_digest(stored.turn.file)
        return (stored.turn,) if stored.turn else ()


def expect_items(expect: Any) -> list[Any]:
    """List the items under `expect`, where a single one may go without its dash."""
    return expect if isinstance(expect, list) else [] if expect is None else [expect]


def expectation(expected: str) -> dict[str, Any]:
    """Turn an `expected` answer into an `expect` item: a `json`, `label` or `reference` check."""
    if isinstance(fields := parse_json(expected), dict) and fields:
        return {"json": fields}
    return {"label" if is_label(expected) else "reference": expected}


def _function_digest(name: str | None, root: Path) -> str:
    """Hash a function that is named as FILE.py:FUNCTION or MODULE:FUNCTION, without loading it."""
    if not name:
        return ""
    source = name.rpartition(":")[0]
    path = root / (source if source.endswith(".py") else source.replace(".", "/") + ".py")
    return digest_of(name, path.read_bytes() if path.is_file() else b"")


def _check_thresholds(document: Document, settings: SuiteFile) -> None:
    for index, threshold in enumerate(settings.thresholds):
        if threshold.min is None and threshold.max is None:
            raise document.error(("thresholds", index), "a threshold needs `min` or `max`.")
        if threshold.metric in ("mean", "flagged") and not threshold.grader:
            raise document.error(("thresholds", index), "name the check, with `grader`.")
        if threshold.metric in _RATES and max(threshold.min or 0, threshold.max or 0) > 1:
            raise document.error(("thresholds", index), "a rate is at most 1. Write 85% as 0.85.")


def _recorded(stored: CaseFile, actions: tuple[Call, ...] | None) -> Recording | None:
    """Return the recording without its reasoning. For a turn, `actions` become its tool calls."""
    if (recording := stored.recorded) is None:
        return None
    answer = without_reasoning(recording.answer)
    if actions is not None:
        answer = replace(answer, tool_calls=actions)
    return replace(
        recording, answer=answer, at=recording.at.replace(tzinfo=recording.at.tzinfo or UTC)
    )


def _with_weight(case: Case, by_source: dict[str, Case], shares: dict[str, float]) -> Case:
    """Set a case's weight from the sample. If it is no longer in it, its origin is `written`."""
    if case.source_id in shares and by_source[case.source_id] is case:
        return replace(case, origin="sample", weight=shares[case.source_id])
    return replace(case, origin="written", weight=1.0) if case.origin == "sample" else case


def digest_of(*values: Any) -> str:
    """Hash some values. Runs store these hashes, so the method must not change."""
    return blake2b(msgspec.json.encode(values), digest_size=8).hexdigest()
