"""Reads promptfoo's configurations and test files. Each pair of a prompt and a test is one case.

Nothing in them is run. A prompt or an assertion that is code is reported to the user instead.
"""

import csv
import io
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from relevo.cases import reading
from relevo.formats import read_text
from relevo.importers.calls import Json, embedded
from relevo.importers.entries import YAML, Entry, entries, kind_of
from relevo.importers.tables.assertions import NotConverted, from_cell, to_check
from relevo.importers.tables.columns import (
    MOST_ROWS,
    PROMPTFOO_CONFIG_KEYS,
    BadRow,
    Columns,
    Table,
    is_promptfoo_expected,
    read_input,
)
from relevo.importers.tables.grids import GRIDS, LARGEST_TABLE, cell_text, grid_entries
from relevo.importers.tables.templates import rendered, resolved, variables_in
from relevo_proxy.errors import UserError

_FILE = "file://"
_TEXT_FILES = (".txt", ".md", ".j2", ".njk", ".prompt", ".html", ".xml", ".sql")
_DATA_FILES = (*YAML, ".json")
_VALUE_FILES = (*_TEXT_FILES, *_DATA_FILES)
# promptfoo takes a prompt for a path, with or without `file://`, if it looks like one.
_PATH = re.compile(r"file://.*|[\w./*-]+\.\w{1,6}(:[\w.]+)?")
_PROMPT_SEPARATOR = re.compile(r"^---\s*$", re.MULTILINE)
_LARGEST_FILE_MB = 8
_DEEPEST_REFERENCE = 20


def read_promptfoo(
    table: Table, path: Path, found: Iterable[Entry], columns: Columns, root: Path
) -> None:
    """Add a file's tests to the table. It may name other files in its own folder or in `root`."""
    listed = list(itertools.islice(found, MOST_ROWS + 1))
    head = listed[0].value
    is_config = isinstance(head, dict) and bool(head.keys() & PROMPTFOO_CONFIG_KEYS)
    reader = _Reader(table, path, head if is_config else {}, columns, root)
    try:
        tests = list(reader.configured_tests()) if is_config else [(path, e) for e in listed]
        prompts = reader.prompts()
    except BadRow as fault:
        raise UserError(f"{path} {fault}.") from None
    except (AttributeError, TypeError):
        raise UserError(
            f"{path} has `prompts` or `tests` in a form that is not promptfoo's."
        ) from None
    for source, entry in tests:
        try:
            if entry.fault:
                raise BadRow(entry.fault)
            reader.add_test(source, entry, prompts)
        except BadRow as fault:
            table.faults.append(f"{source}: {entry.where} {fault}.")
        except (AttributeError, TypeError):
            table.faults.append(f"{source}: {entry.where} has a field of the wrong type.")
        table.require_room(path)


class _Reader:
    """Reads tests with the prompts and defaults of one configuration, which may be empty."""

    def __init__(
        self, table: Table, path: Path, config: Json, columns: Columns, root: Path
    ) -> None:
        self._table = table
        self._path = path
        self._config = config
        self._columns = columns
        self._folders = (path.resolve().parent, root.resolve())
        self._stored_answers: set[str] = set()

    def configured_tests(self) -> Iterator[tuple[Path, Entry]]:
        yield from self._tests(self._config.get("tests"))
        for scenario in self._loaded(self._config.get("scenarios")) or ():
            tests = list(self._tests(scenario.get("tests")))
            for shared in self._loaded(scenario.get("config")) or [{}]:
                for source, entry in tests:
                    yield source, replace(entry, value=_merged(shared, _as_test(entry.value)))

    def _tests(self, given: Any) -> Iterator[tuple[Path, Entry]]:
        for number, item in enumerate(
            given if isinstance(given, list) else filter(None, [given]), 1
        ):
            if isinstance(item, dict) and "path" not in item:
                yield self._path, Entry(f"test {number}", number, item)
                continue
            name = item["path"] if isinstance(item, dict) else item
            for path in self._files(name, (*GRIDS, *_DATA_FILES, ".jsonl"), "tests"):
                if kind_of(path) in GRIDS:
                    found = grid_entries(path, lambda row: list(filter(str.strip, row)), None)
                else:
                    found = entries(path)
                yield from ((path, entry) for entry in itertools.islice(found, MOST_ROWS + 1))

    def prompts(self) -> list[Any]:
        """Return each prompt's template, as text or as messages. With `--column input=`, none."""
        if "input" in self._columns.renamed:
            return []
        given = self._config.get("prompts") or []
        templates: list[Any] = []
        for item in [given] if isinstance(given, str) else given:
            prompt = item.get("raw") or item.get("id") if isinstance(item, dict) else item
            if not isinstance(prompt, str) or not _PATH.fullmatch(prompt):
                templates.append(prompt)
                continue
            for path in self._files(prompt, (*_VALUE_FILES, ".csv"), "a prompt"):
                if kind_of(path) in YAML:
                    templates.append(_file_value(path))
                elif kind_of(path) == ".csv":
                    templates += _prompts_in_table(path)
                else:
                    text = read_text(path, _LARGEST_FILE_MB).replace("\r\n", "\n")
                    pieces = _PROMPT_SEPARATOR.split(text) if kind_of(path) == ".txt" else [text]
                    templates += filter(None, map(str.strip, pieces))
        if any("_conversation" in str(template) for template in templates):
            raise BadRow(
                "has a prompt that takes earlier tests' answers from `_conversation`; write each "
                "conversation out as a list of messages"
            )
        return [embedded(t) if isinstance(embedded(t), list) else t for t in templates]

    def add_test(self, source: Path, entry: Entry, prompts: Sequence[Any]) -> None:
        own = _as_test(self._referred(entry.value))
        if not own:
            return
        test = _merged(self._defaults, own | {"vars": self._variables(source, own.get("vars"))})
        options, metadata = test["options"], test.get("metadata") or {}
        needs_answer = any(variables_in(v) & self._stored_answers for v in test["vars"].values())
        if "storeOutputAs" in options:
            self._stored_answers.add(options["storeOutputAs"])
        if needs_answer:
            raise BadRow("takes an earlier test's answer from `storeOutputAs`; write it out")
        if options.get("transformVars"):
            raise BadRow("changes its variables with code in `transformVars`; write them out")
        is_expanded = not options.get("disableVarExpansion")
        for chosen in self._combinations(test["vars"]) if is_expanded else [test["vars"]]:
            variables = resolved({name: self._loaded(value) for name, value in chosen.items()})
            inputs = self._filled(source, entry, prompts, variables)
            inputs = inputs if prompts else [self._input_variable(variables)]
            checks = list(self._checks(source, entry, test, variables))
            for text in inputs:
                if isinstance(text, str):
                    text = f"{options.get('prefix', '')}{text}{options.get('suffix', '')}"
                if not (given := read_input(text)):
                    raise BadRow("has an empty prompt")
                self._table.add(
                    input=given,
                    expect=tuple(checks),
                    category=self._table.name(cell_text(metadata.get("category"))) or None,
                    # Cases from one test with several prompts are not independent. Sharing a
                    # conversation makes the statistics count them as one cluster.
                    conversation=repr(variables) if len(inputs) > 1 else None,
                    number=entry.number,
                )

    def _variables(self, source: Path, given: Any) -> Any:
        """Return a test's variables, loading them if `vars` names files.

        A plain path is relative to the test's file, and a `file://` path to the configuration.
        """
        if not isinstance(given, str | list):
            return given
        variables: Json = {}
        for name in [given] if isinstance(given, str) else given:
            folder = None if name.startswith(_FILE) else source.parent
            for path in self._files(name, _DATA_FILES, "variables", folder):
                variables = {**variables, **_file_value(path)}
        return variables

    def _combinations(self, variables: Json) -> Iterator[Json]:
        """Yield each combination of the variables' values, as promptfoo runs a test for each.

        A variable has several values if it is a list of texts, or a pattern that matches files.
        """
        choices = []
        for value in variables.values():
            if isinstance(value, str) and value.startswith(_FILE) and "*" in value:
                paths = self._files(value, _VALUE_FILES, "a value")
                value = [f"{_FILE}{path.absolute()}" for path in paths]
            is_texts = isinstance(value, list) and value and isinstance(value[0], str)
            choices.append(value if is_texts else [value])
        if math.prod(map(len, choices)) > MOST_ROWS:
            raise BadRow(f"has lists of variables that make over {MOST_ROWS:,} cases")
        for values in itertools.product(*choices):
            yield dict(zip(variables, values, strict=True))

    def _filled(
        self, source: Path, entry: Entry, prompts: Sequence[Any], variables: Json
    ) -> list[Any]:
        """Fill in each prompt. Report and skip any that needs a variable that the test lacks."""
        filled, faults = [], set()
        for prompt in prompts:
            try:
                filled.append(rendered(prompt, variables))
            except BadRow as fault:
                faults.add(f"{source}: {entry.where} {fault}.")
        self._table.faults += faults
        return filled

    @cached_property
    def _defaults(self) -> Json:
        return self._referred(self._loaded(self._config.get("defaultTest"))) or {}

    def _input_variable(self, variables: Json) -> Any:
        names = [name for name in variables if self._columns.of(name) == "input"]
        if not names and "input" not in self._columns.renamed:
            names = list(variables)
        if len(names) != 1:
            raise BadRow(
                "has no one variable that is the input; import the promptfooconfig.yaml that has "
                "its prompt, or choose with --column input=VARIABLE"
            )
        self._table.ignored |= variables.keys() - names
        return variables[names[0]]

    def _checks(
        self, source: Path, entry: Entry, test: Json, variables: Json
    ) -> Iterator[Json | str]:
        def resolve(value: Any) -> Any:
            return rendered(self._loaded(value), variables)

        # `postprocess` is the older name of `transform`.
        for_all = test["options"].get("transform") or test["options"].get("postprocess")
        for assertion in self._assertions(test["assert"], bool(test.get("threshold"))):
            try:
                if assertion.get("is_optional"):
                    raise NotConverted("a `threshold` lets some of them fail")
                transform = assertion.get("transform") or for_all
                yield to_check({**assertion, "transform": transform}, resolve)
            except (NotConverted, BadRow) as reason:
                what = str(reason) if isinstance(reason, NotConverted) else f"one that {reason}"
                self._table.unconverted.setdefault((str(source), what), []).append(entry.where)

    def _assertions(self, listed: Any, has_threshold: bool, depth: int = 0) -> Iterator[Json]:
        """Yield each assertion, also from within sets and references."""
        if depth > _DEEPEST_REFERENCE:
            raise BadRow("has assertions that refer to themselves")
        for item in listed:
            assertion = self._referred(self._loaded(item))
            if isinstance(assertion, list):
                yield from self._assertions(assertion, has_threshold, depth + 1)
            elif assertion.get("type") == "assert-set":
                some_may_fail = has_threshold or (assertion.get("threshold") or 1) < 1
                yield from self._assertions(assertion.get("assert"), some_may_fail, depth + 1)
            else:
                yield {**assertion, "is_optional": has_threshold and len(listed) > 1}

    def _referred(self, value: Any) -> Any:
        """Follow a `$ref` to another place in the configuration."""
        if not isinstance(value, dict) or not isinstance(value.get("$ref"), str):
            return value
        found: Any = self._config
        for key in value["$ref"].removeprefix("#/").split("/"):
            if not isinstance(found, dict) or key not in found:
                raise BadRow("has a `$ref` to something that is not in this file")
            found = found[key]
        return found

    def _loaded(self, value: Any) -> Any:
        """Replace a `file://` value with that file's content."""
        if not isinstance(value, str) or not value.startswith(_FILE):
            return value
        return _file_value(self._files(value, _VALUE_FILES, "a value")[0])

    def _files(
        self, name: str, kinds: Sequence[str], what: str, folder: Path | None = None
    ) -> list[Path]:
        relative = name.removeprefix(_FILE)
        folder = folder or self._path.parent
        is_pattern = "*" in relative and not Path(relative).is_absolute()
        paths = sorted(folder.glob(relative)) if is_pattern else [folder / relative]
        if any(kind_of(path) not in kinds for path in paths) or "://" in relative:
            fix = ", or choose a variable with --column input=NAME" if what == "a prompt" else ""
            raise BadRow(
                f"takes {what} from code, media or a service; save that as a text file{fix}"
            )
        # A configuration may come from someone else, so it must not be able to copy arbitrary files
        # from this machine into cases.
        if not all(any(map(path.resolve().is_relative_to, self._folders)) for path in paths):
            raise BadRow(f"takes {what} from outside its folder and the project; copy it there")
        if not paths or not all(path.is_file() for path in paths):
            raise BadRow(f"takes {what} from {relative}, which is not there")
        return paths


def _file_value(path: Path) -> Any:
    if kind_of(path) in _DATA_FILES:
        return reading.parse(reading.read_bytes(path), path, section="request")
    return read_text(path, _LARGEST_FILE_MB).strip()


def _prompts_in_table(path: Path) -> list[str]:
    """Read the `prompt` column of a CSV, or each line if it has no such column."""
    text = read_text(path, _LARGEST_FILE_MB)
    csv.field_size_limit(LARGEST_TABLE)
    rows = csv.DictReader(io.StringIO(text, newline=None))
    if "prompt" in (rows.fieldnames or ()):
        return [row["prompt"] for row in rows if row["prompt"]]
    return [line for line in map(str.strip, text.splitlines()) if line]


def _as_test(value: Json) -> Json:
    """Convert a CSV row to a test in promptfoo's YAML form. Return any other test unchanged."""
    if not value or value.keys() & {"vars", "assert"} or list(value) == ["description"]:
        return value
    cells = {header.strip(): cell_text(cell) for header, cell in value.items()}
    if not any(cells.values()):
        return {}
    own = {name.lower(): text for name, text in cells.items() if name.startswith("__") and text}
    return {
        "vars": {name: text for name, text in cells.items() if not name.startswith("__")},
        "assert": [from_cell(text) for name, text in own.items() if is_promptfoo_expected(name)],
        "options": {name: own[f"__{name}"] for name in ("prefix", "suffix") if f"__{name}" in own},
        "metadata": {"category": own.get("__metadata:category")},
        "threshold": own.get("__threshold"),
    }


def _merged(defaults: Json, test: Json) -> Json:
    merged = defaults | test
    for name in ("vars", "options", "metadata"):
        merged[name] = (defaults.get(name) or {}) | (test.get(name) or {})
    inherited = [] if merged["options"].get("disableDefaultAsserts") else defaults.get("assert")
    merged["assert"] = [*(inherited or ()), *(test.get("assert") or ())]
    return merged
