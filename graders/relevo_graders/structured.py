"""Checks on JSON answers and tool calls."""

import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import msgspec

from relevo_graders.base import Grader, pass_or_fail
from relevo_graders.sql import same_sql
from relevo_graders.text import fold
from relevo_graders.types import Answer, CheckError, Outcome, Task

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

NOT_JSON = object()
_INDEX = re.compile(r"^(?:\[\d+\])+\.|\[\d+\]")


class BadSchema(CheckError):
    """The schema is at fault, so nothing is known of the answer."""


def parse_json(text: str) -> Any:
    """Parse a text, also from inside a Markdown fence. Return NOT_JSON if it is not JSON."""
    text = text.strip()
    if text.startswith("```") and text.endswith("```"):
        text = text[7 if text[3:7].lower() == "json" else 3 : -3]
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return NOT_JSON


@lru_cache(maxsize=512)
def _validator(encoded: bytes) -> "Validator":
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry

    schema = msgspec.json.decode(encoded)
    if not isinstance(schema.get("$schema", ""), str):
        raise BadSchema("the schema's $schema is not a URI")
    kind = validators.validator_for(schema, default=Draft202012Validator)
    try:
        kind.check_schema(schema)
    except SchemaError as error:
        raise BadSchema(f"the schema is not valid at {error.json_path}") from None
    # With an empty registry a remote $ref is an error, where the default would fetch it.
    return kind(schema, registry=Registry())


def schema_fault(schema: dict[str, Any], value: Any) -> str | None:
    """Name the rule that `value` breaks, if any, without quoting the value."""
    from referencing.exceptions import Unresolvable

    try:
        error = next(_validator(msgspec.json.encode(schema)).iter_errors(value), None)
    except (Unresolvable, RecursionError):
        raise BadSchema("the schema has a $ref that is remote, missing or endless") from None
    if error is None:
        return None
    place = ".".join(str(step) for step in error.schema_path if step != "properties")
    return f"breaks its schema at {place or 'the top'}"


def _same_scalar(one: Any, other: Any) -> bool:
    """Compare loosely, as a schema checks types: `1.5` is `"1.50"`, but `"007"` is not `"7"`."""
    if isinstance(one, str) and isinstance(other, str) and same_sql(one, other):
        return True
    if type(one) in (int, float) or type(other) in (int, float):
        with suppress(InvalidOperation):
            return Decimal(str(one)) == Decimal(str(other))
    return (one is None) == (other is None) and fold(str(one)) == fold(str(other))


class Mismatch(msgspec.Struct, frozen=True):
    """The first place where a value differs from the wanted one."""

    field: str
    """Its keys, joined by dots, without list indexes. Empty for the whole value."""
    reason: str


def mismatch(wanted: Any, given: Any) -> str | None:
    """Describe the first place where `given` differs."""
    found = find_mismatch(wanted, given)
    return found.reason if found else None


def find_mismatch(wanted: Any, given: Any) -> Mismatch | None:
    """Find the first place where `given` differs. Its objects may have further fields."""
    return next(_mismatches(wanted, given, ""), None)


def _mismatches(wanted: Any, given: Any, place: str) -> Iterator[Mismatch]:
    if isinstance(wanted, dict) and isinstance(given, dict):
        for key, value in wanted.items():
            yield from _mismatches(value, given.get(key, NOT_JSON), f"{place}.{key}".lstrip("."))
    elif isinstance(wanted, list) and isinstance(given, list) and len(wanted) == len(given):
        for index, (one, other) in enumerate(zip(wanted, given, strict=True)):
            yield from _mismatches(one, other, f"{place}[{index}]")
    elif given is NOT_JSON:
        yield Mismatch(_INDEX.sub("", place), f"{place} is missing")
    elif isinstance(given, dict | list) or not _same_scalar(wanted, given):
        reason = f"{place or 'the value'} is not {msgspec.json.encode(wanted).decode()}"
        yield Mismatch(_INDEX.sub("", place), reason)


def _field_names(value: Any, field: str = "") -> Iterator[str]:
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from _field_names(inner, f"{field}.{key}".lstrip("."))
    elif isinstance(value, list) and value:
        for item in value:
            yield from _field_names(item, field)
    elif field:
        yield field


def compare_fields(wanted: Any, given: Any) -> Outcome:
    """Compare a parsed answer, or NOT_JSON, with the wanted value, field by field."""
    fields = tuple(dict.fromkeys(_field_names(wanted)))
    if given is NOT_JSON:
        return Outcome(False, "is not JSON", unread=True, fields=fields, wrong_fields=("",))
    if not (found := list(_mismatches(wanted, given, ""))):
        return Outcome(True, fields=fields)
    wrong = tuple(dict.fromkeys(each.field for each in found))
    return Outcome(
        False, found[0].reason, field=wrong[0] or None, fields=fields, wrong_fields=wrong
    )


class JsonSchema(Grader, frozen=True):
    json_schema: dict[str, Any]

    def __post_init__(self) -> None:
        _validator(msgspec.json.encode(self.json_schema))

    def check(self, task: Task, answer: Answer) -> Outcome:
        value = parse_json(answer.text)
        return pass_or_fail(
            "is not JSON" if value is NOT_JSON else schema_fault(self.json_schema, value)
        )


class JsonFields(Grader, frozen=True):
    json: dict[str, Any] | list[Any]

    def check(self, task: Task, answer: Answer) -> Outcome:
        value = parse_json(answer.text)
        outcome = compare_fields(self.json, value)
        if outcome.passed or self._has_a_field(value):
            return outcome
        return msgspec.structs.replace(outcome, unread=True)

    def _has_a_field(self, value: Any) -> bool:
        """Return whether the answer has any of the expected fields, right or wrong."""
        if isinstance(self.json, list):
            return isinstance(value, list)
        return isinstance(value, dict) and (not self.json or any(key in value for key in self.json))


class Tool(Grader, frozen=True):
    tool: str
    arguments: dict[str, Any] = {}

    def check(self, task: Task, answer: Answer) -> Outcome:
        calls = (call for call in answer.tool_calls if call.name == self.tool)
        faults = [find_mismatch(self.arguments, call.arguments) for call in calls]
        if not faults:
            return Outcome(False, f"does not call {self.tool}", tool=self.tool)
        if None in faults or (first := faults[0]) is None:
            return Outcome(True)
        reason = f"calls {self.tool}, but {first.reason}"
        return Outcome(False, reason, field=first.field or None, tool=self.tool)


class NoTool(Grader, frozen=True):
    no_tool: str | None = None
    """The tool that must not be called, or None to forbid every tool."""

    def check(self, task: Task, answer: Answer) -> Outcome:
        called = [call.name for call in answer.tool_calls if self.no_tool in (None, call.name)]
        return Outcome(False, f"calls {called[0]}", tool=called[0]) if called else Outcome(True)
