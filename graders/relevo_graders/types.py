"""What goes into a grader and what comes out."""

from typing import Any, Literal, Protocol

from msgspec import Struct, json

Role = Literal["form", "content", "agreement"]
"""What a check tests: that an answer is well formed, that it is right, or that it matches the
recording. The pass rate counts `form` and `content` checks."""

Fault = Literal[
    "wrong_fact",
    "wrong_action",
    "incomplete",
    "ignores_instructions",
    "refusal",
    "off_topic",
    "harmful",
    "style",
]
"""The kind of fault that a judge found in an answer."""


class CheckError(ValueError):
    """An expectation or rubric is written wrongly. The message names the field and the fix."""


class Call(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    name: str
    arguments: Any
    """Parsed JSON, or the model's raw text where that is not JSON."""
    id: str = ""
    """The provider's id for the call. It is random, so it plays no part in comparing calls."""

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Call):
            return NotImplemented
        return (self.name, self.arguments) == (other.name, other.arguments)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.name)

    def render(self, indent: int | None = None) -> str:
        """Write the call as `name(arguments)`, on one line unless `indent` is given."""
        if isinstance(self.arguments, str):
            return f"{self.name}({self.arguments})"
        # Sorted, so that the order of keys does not show as a difference between two models.
        arguments = json.encode(self.arguments, order="sorted").decode()
        return f"{self.name}({json.format(arguments, indent=indent) if indent else arguments})"


class Answer(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    text: str = ""
    tool_calls: tuple[Call, ...] = ()
    finish: str = "stop"
    """Why the model stopped: `stop`, `tool_calls`, `length`, `refusal` or `content_filter`. Any
    other value means that the answer is unfinished."""

    @property
    def whole(self) -> str:
        """Return the text and the tool calls as one readable string."""
        if not self.tool_calls:
            return self.text
        calls = (call.render() for call in self.tool_calls)
        return "\n".join(filter(None, (self.text, *calls)))


class Task(Struct, frozen=True, kw_only=True):
    """What a model was asked, as far as graders need it."""

    question: str = ""
    """The user's last message."""
    system: str = ""
    """The system prompt."""
    transcript: str = ""
    """Everything that the model saw, as plain text for a judge."""
    tools: dict[str, dict[str, Any]] = {}
    """Each tool's JSON Schema, by name."""
    tool_descriptions: dict[str, str] = {}
    output_schema: dict[str, Any] | None = None
    recorded: Answer | None = None
    """The production answer that agreement checks compare with. None if there is none, or if it is
    known to be bad."""
    failed: Answer | None = None
    """The recorded answer, where it is known to be bad."""
    earlier_calls: tuple[Call, ...] = ()
    """The tool calls made since the user last spoke."""
    unused_fields: tuple[str, ...] = ()
    """The JSON fields and arguments that the app ignores, in which answers may differ."""
    peers: tuple[Answer, ...] = ()
    """The same model's other answers to this question: its repeats and rephrasings."""


class Outcome(Struct, frozen=True):
    """A grader's result."""

    passed: bool | None
    """Whether the answer passed. None means ungraded, which is neither a pass nor a failure."""
    reason: str = ""
    score: float | None = None
    rubric: str | None = None
    """For a judge's grade, the hash of its rubric."""
    label: str | None = None
    """For a label match, the label that the answer gave."""
    expected_label: str | None = None
    unread: bool = False
    """True if the check failed because no label or value was found, not because it was wrong."""
    field: str | None = None
    """The JSON field or argument that failed the check, as keys joined by dots."""
    fault: Fault | None = None
    tool: str | None = None
    """The tool whose call, or missing call, failed the check."""
    fields: tuple[str, ...] = ()
    """For a check of JSON, the fields that it compared."""
    wrong_fields: tuple[str, ...] = ()
    """The fields that differ. An object or list of the wrong shape counts as one field, and the
    empty string means the whole answer."""


class Grade(Outcome, frozen=True, kw_only=True, omit_defaults=True):
    """An outcome with the check that it came from."""

    name: str
    """The name that reports group checks by: the user's, or else the rubric's or the grader's."""
    grader: str
    role: Role
    statement: str = ""
    """What a judge was asked to confirm, where the check's name does not say."""

    @property
    def title(self) -> str:
        return f"{self.name} “{self.statement}”" if self.statement else self.name


class Rubric(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A question for a judge: yes/no, or 1 to 5 when it has `levels`."""

    question: str
    levels: dict[int, str] = {}
    at_least: int = 4
    """The lowest score that passes."""
    passes_on: Literal["yes", "no"] = "yes"
    bad_answers: tuple[str, ...] = ()
    """Answers that must fail on any case. They are used as controls, to test the judge."""

    def __post_init__(self) -> None:
        if self.levels and not ({1, 5} <= self.levels.keys() <= {1, 2, 3, 4, 5}):
            raise CheckError("`levels` describes scores from 1 to 5, and needs at least 1 and 5")
        if not 2 <= self.at_least <= 5:
            raise CheckError("`at_least` is a score from 2 to 5")


class Cache(Protocol):
    def get(self, key: bytes, /) -> bytes | None: ...

    def __setitem__(self, key: bytes, value: bytes, /) -> None: ...


class Embedder(Protocol):
    """What the cosine checks need from a sentence embedding model."""

    async def vector(self, text: str) -> Any:
        """Embed a text as a NumPy vector of length 1. Raise CheckError if the model cannot run."""
