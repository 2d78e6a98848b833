"""Describes a case for the review page: as a row of the list, and in full."""

import hashlib
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from relevo.answers import call_of
from relevo.cases import Document, SuiteReader, edit, expect_items, is_action, is_write, task_of
from relevo.cases.formats import CaseFile
from relevo.cases.model import Case
from relevo.formats import decode_text
from relevo.grading import expected_reach, tests_content
from relevo.project import Project
from relevo.review.check_form import confirmed_items, shown_checks, suggestions
from relevo.web import shown_answer
from relevo_graders import Answer
from relevo_proxy.dialects import DecodeError, decode_request
from relevo_proxy.dialects.neutral import Media, Message, Request, Text, ToolResult
from relevo_proxy.errors import UserError

_ROW_CHARACTERS = 400

Testing = Literal["nothing", "recording", "unknown", "partial", "full"]
"""How fully a case's checks test content. `recording`: only against an unconfirmed recording."""


class Row(Struct, frozen=True, kw_only=True):
    """One case in the list, with all that the list can search and filter by."""

    id: str
    version: str
    question: str
    answer: str
    category: str | None
    origin: str
    signals: tuple[str, ...]
    accepted: bool
    can_confirm: bool
    tests_content: bool | None = None
    """None until the case has been probed. That is slow, so the list does not wait for it."""


class OpenCase:
    """A case together with the parsed file that it was read from."""

    def __init__(self, reader: SuiteReader, case: Case, document: Document) -> None:
        self.reader = reader
        self.case = case
        self.document = document
        self._data = document.data
        # `case.digest` is included so that editing a shared file or the suite changes the version.
        identity = f"{case.path}\0{case.digest}\0".encode() + self._data
        self.version = hashlib.sha256(identity).hexdigest()[:24]

    @property
    def text(self) -> str:
        return decode_text(self._data, self.case.path).replace("\r\n", "\n")

    def encoded(self, text: str) -> bytes:
        """Encode a new text for this case's file, keeping its kind of line break."""
        return (text.replace("\n", "\r\n") if b"\r\n" in self._data else text).encode()

    @cached_property
    def stored(self) -> CaseFile:
        return self.document.read(CaseFile)

    @property
    def items(self) -> list[Any]:
        return expect_items(self.stored.expect)

    @property
    def confirmed_items(self) -> list[Any]:
        return confirmed_items(self.case, self.items, self.stored.expected)

    @cached_property
    def request(self) -> Request:
        try:
            return decode_request(self.case.request)
        except DecodeError as error:
            problem = f"{self.case.path}: {error}. Correct its `request`, and reload."
            raise UserError(problem) from None

    @cached_property
    def row(self) -> Row:
        case = self.case
        return Row(
            id=case.id,
            version=self.version,
            question=self.request.last_user_text[:_ROW_CHARACTERS],
            answer=case.recorded.answer.whole[:_ROW_CHARACTERS] if case.recorded else "",
            category=case.category,
            origin=case.origin,
            signals=tuple(case.signals),
            accepted=case.accepted,
            can_confirm=self.confirmed_items != self.items,
        )

    def probe(self) -> bool:
        """Find out whether the case's checks test content, and note that in its row."""
        if (found := self.row.tests_content) is None:
            found = tests_content(self.case, task_of(self.case, self.request))
            self.row = replace(self.row, tests_content=found)
        return found


def detail_of(project: Project, opened: OpenCase) -> dict[str, Any]:
    """Describe all that the page shows of one case, apart from its row."""
    case, stored, reader = opened.case, opened.stored, opened.reader
    inside = case.path.is_relative_to(project.root)
    answer = case.recorded.answer if case.recorded else None
    if answer and case.turn:
        # Leave out a turn's tool calls, because `route` lists them with their results.
        answer = Answer(answer.text, finish=answer.finish)
    return {
        "path": str(case.path.relative_to(project.root) if inside else case.path),
        "file": _files_of(opened),
        "messages": [shown for each in opened.request.messages for shown in _shown(each)],
        "route": _route(opened) if case.turn else None,
        "model": case.request.model,
        "recorded": shown_answer(answer) if answer else None,
        "signals": case.signals,
        "feedback": stored.source.feedback if stored.source else None,
        "note": case.note,
        "expected": stored.expected,
        "surrogates": case.surrogates,
        "expect": edit.expect_text(opened.text),
        "checks": shown_checks(case, opened.items, stored.expected, reader),
        "testing": _testing(opened),
        "judge": reader.settings.judge,
        "suggestions": suggestions(reader, opened.request),
    }


def _testing(opened: OpenCase) -> Testing:
    """Say how much of an answer's content the case's checks test."""
    if not opened.probe():
        return "nothing"
    reach = expected_reach(opened.case, task_of(opened.case, opened.request), unconfirmed=False)
    if reach is None:
        return "unknown"
    return "recording" if reach == "none" else reach


def _files_of(opened: OpenCase) -> str:
    """Return the case's file, and for a turn also the conversation file that goes with it."""
    turn = opened.stored.turn
    if not (turn and turn.file):
        return opened.text
    return f"{opened.text}\n# {turn.file}\n{edit.read_text(opened.reader.shared.find(turn.file))}"


def _shown(message: Message) -> Iterator[dict[str, Any]]:
    """Describe a message. Each tool result in it is shown as a message of its own."""
    lines = []
    for part in message.parts:
        if isinstance(part, Text):
            lines.append(part.text)
        elif isinstance(part, Media):
            lines.append(f"({part.kind} not shown)")
        elif isinstance(part, ToolResult):
            yield {"role": "tool", "tool": part.name, "failed": part.is_error, "text": part.text}
    calls = message.tool_calls
    if lines or calls:
        rendered = "\n".join(call_of(call).render() for call in calls)
        yield {"role": message.role, "text": "\n".join(lines), "calls": rendered}


def _route(opened: OpenCase) -> list[dict[str, Any]]:
    """List the tool calls of a turn, with their results."""
    kinds = opened.reader.settings.tool_kinds
    return [
        {
            "call": call.call.render(),
            "result": None if call.final else call.result_text,
            "writes": is_write(call.tool, kinds),
            "is_action": is_action(call, kinds),
            "failed": call.error,
        }
        for call in (opened.case.turn.own_calls if opened.case.turn else ())
    ]
