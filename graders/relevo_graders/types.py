"""What goes into a grader and what comes out."""

from typing import Any, Literal

from msgspec import Struct

Role = Literal["form", "content", "agreement"]
"""Pass rate counts `form` and `content`. Only `content` shows that an answer is right."""


class CheckError(ValueError):
    """An expectation or rubric is written wrongly. The message names the field and the fix."""


class Call(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    arguments: Any
    """Parsed JSON, or the model's raw text where that is not JSON."""


class Answer(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    text: str = ""
    tool_calls: tuple[Call, ...] = ()
    finish: str = "stop"
    """`stop`, `tool_calls`, `length`, `refusal` or `content_filter`; else it ended badly."""


class Task(Struct, frozen=True, kw_only=True):
    """What a model was asked, as far as graders need it."""

    question: str = ""
    """The user's last message."""
    transcript: str = ""
    """All that the model saw, as plain text for a judge."""
    tools: dict[str, dict[str, Any]] = {}
    """Each tool's JSON Schema, by name."""
    output_schema: dict[str, Any] | None = None
    recorded: Answer | None = None
    """The reference for agreement. None where nothing was recorded, or the recording failed."""


class Grade(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    """The same for one check across cases: the user's name for it, else its rubric or grader."""
    grader: str
    role: Role
    passed: bool | None
    """None is ungraded: neither pass nor fail."""
    score: float | None = None
    reason: str = ""
    exact: bool = False
    """Agreement on a label, tool call or JSON field, which counts as evidence on content."""
    rubric: str | None = None
    """For a judge's grade, the hash of its rubric."""
    label: str | None = None
    """For a label match, the label that the answer gave."""
    expected_label: str | None = None


class Rubric(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A question for a judge: yes/no, or 1 to 5 when it has `levels`."""

    question: str
    levels: dict[int, str] = {}
    at_least: int = 4
    """The lowest score that passes."""
    passes_on: Literal["yes", "no"] = "yes"


class Check(Struct, frozen=True, kw_only=True):
    """One expectation, parsed."""

    name: str
    grader: str
    role: Role
    spec: Any
    """The grader's own settings."""
    reviewed: bool = True
    """False for a model's draft, which is shown but decides nothing until a person confirms it."""
