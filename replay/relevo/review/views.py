"""A case, in the forms that the review page draws."""

import re
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from relevo.cases import edit, task_of
from relevo.cases.conversations import conversation_paths, shared_name
from relevo.cases.model import Case
from relevo.cases.turns import as_messages
from relevo.grading.probing import tests_content
from relevo.project import Project
from relevo.web.answers import shown_answer
from relevo_proxy.dialects import DecodeError, decode_request
from relevo_proxy.dialects.neutral import Message, Request
from relevo_proxy.errors import UserError

_ROW_CHARACTERS = 400
_BARE_AGREEMENT = re.compile(r"^( *- +same_(?:label|json|tool|figures))(?= *(?:#.*)?$)", re.M)
_DRAFT_MARK = re.compile(r"^ +reviewed: false *\n|, *reviewed: false", re.M)


class Row(Struct, frozen=True, kw_only=True):
    """What the list shows, searches and filters by."""

    id: str
    question: str
    answer: str
    category: str | None
    origin: str
    signals: tuple[str, ...]
    accepted: bool
    tests_content: bool


def row_of(case: Case) -> Row:
    return Row(
        id=case.id,
        question=_request(case).last_user_text[:_ROW_CHARACTERS],
        answer=case.recorded.answer.whole[:_ROW_CHARACTERS] if case.recorded else "",
        category=case.category,
        origin=case.origin,
        signals=tuple(case.signals),
        accepted=case.accepted,
        tests_content=tests_content(case),
    )


def detail_of(project: Project, case: Case) -> dict[str, Any]:
    request = _request(case)
    expect = edit.read_expect(case)
    inside = case.path.is_relative_to(project.root)
    return {
        "row": row_of(case),
        "path": str(case.path.relative_to(project.root) if inside else case.path),
        "file": _files_of(case),
        "messages": [
            {"role": message.role, "text": _as_text(case, request, message)}
            for message in (
                *request.messages,
                *as_messages(case.turn.own_calls if case.turn else ()),
            )
        ],
        "model": case.request.model,
        "recorded": shown_answer(case.recorded.answer) if case.recorded else None,
        "signals": case.signals,
        "surrogates": case.surrogates,
        "expect": expect,
        "confirmed": _confirmed(expect),
    }


def _files_of(case: Case) -> str:
    """Return the case's file, and for a turn also the conversation file that goes with it."""
    text = edit.read_text(case.path)
    shared = conversation_paths(case.path.parent.parent) if case.turn else ()
    named = [path for path in shared if shared_name(path) in text]
    return "\n".join([text, *(f"# {shared_name(path)}\n{edit.read_text(path)}" for path in named)])


def _request(case: Case) -> Request:
    try:
        return decode_request(case.request)
    except DecodeError as error:
        raise UserError(f"{case.path}: {error}. Correct its `request`, and reload.") from None


def _as_text(case: Case, request: Request, message: Message) -> str:
    """As a judge reads it, without the line that names its role."""
    return task_of(case, replace(request, messages=(message,))).transcript.partition("\n")[2]


def _confirmed(expect: str) -> str:
    """The same expectations, with those drafted or taken from the recording made a person's own."""
    return _DRAFT_MARK.sub("", _BARE_AGREEMENT.sub(r"\1: confirmed", expect))
