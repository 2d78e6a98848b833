"""Serves the review page, and one JSON POST endpoint for each of the page's actions."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec import Struct

from relevo.anonymize import KINDS
from relevo.project import Project
from relevo.review.case_editor import CaseEditor, CaseId, Change, Missed, ShownCases, UndoId
from relevo.review.check_form import FORM_CHECKS
from relevo.review.guard import HEADERS, Guard
from relevo.review.labelling import Labelling, LabellingOptions, Labels, Skipped
from relevo.review.leftover_words import LeftoverWords
from relevo.review.priority import Priority
from relevo.web import BLANK_PAGE, render_page
from relevo_proxy.errors import UserError

HOST = "127.0.0.1"
MOST_BODY_BYTES = 16 * 1024 * 1024
_ENTRY = Path(__file__).with_name("assets") / "review"


class Page(Struct, frozen=True):
    address: str
    single_use_address: str
    """An address whose secret works only once. It is the one to pass to a browser, because other
    users of the machine can read a process's arguments."""


@asynccontextmanager
async def serving(
    project: Project, suites: Sequence[str], options: LabellingOptions, port: int = 0
) -> AsyncIterator[Page]:
    """Serve the page on loopback, and yield its addresses."""
    editor = CaseEditor(project, suites)
    guard = Guard()
    # All edits run on one thread, so that no two write to a file at once.
    with ThreadPoolExecutor(1) as edit_thread:
        labelling, allowed = Labelling(project, editor, options), project.config.privacy.allow
        app = _application(guard, editor, labelling, options, allowed, edit_thread)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1, handler_cancellation=True)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, HOST, port).start()
            except OSError:
                raise UserError(f"Port {port} is not free. Choose another with --port.") from None
            root = f"http://{HOST}:{runner.addresses[0][1]}/"
            yield Page(f"{root}?token={guard.token}", f"{root}?ticket={guard.ticket}")
        finally:
            await runner.cleanup()


def _application(
    guard: Guard,
    editor: CaseEditor,
    labelling: Labelling,
    options: LabellingOptions,
    allowed: Sequence[str],
    edit_thread: Executor,
) -> web.Application:
    data = {"kinds": KINDS, "checks": FORM_CHECKS, "answers": options.answers}
    html = render_page(BLANK_PAGE, _ENTRY, data, served=True, title="Review")
    priority = Priority()
    words = LeftoverWords(allowed, priority)

    async def page(_: web.Request) -> web.Response:
        return web.Response(text=html, content_type="text/html")

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    def leftover_words() -> object:
        return words.in_new(edit_thread.submit(editor.opened_cases).result())

    def probe_checks() -> dict[str, bool]:
        """Say whether each case's checks test content, by the case's version."""
        cases = edit_thread.submit(editor.opened_cases).result()
        return {opened.version: opened.probe() for opened in priority.in_background(cases)}

    actions: dict[str, tuple[Callable[..., object], type | None]] = {
        "cases": (editor.list_cases, None),
        "open": (editor.open, CaseId),
        "update": (editor.update, Change),
        "confirm": (editor.confirm, ShownCases),
        "accept": (editor.accept, ShownCases),
        "drop": (editor.drop, ShownCases),
        "undo": (editor.undo, UndoId),
        "replace": (editor.replace_missed, Missed),
        "draw": (labelling.next, Skipped),
        "labelled": (labelling.labelled, None),
        "reopen": (labelling.reopen, CaseId),
        "label": (labelling.label, Labels),
        "findings": (labelling.findings, None),
    }
    app = web.Application(middlewares=[guard.check], client_max_size=MOST_BODY_BYTES)
    app.on_response_prepare.append(add_headers)
    app.router.add_get("/", page)
    for name, (action, body) in actions.items():
        app.router.add_post(f"/api/{name}", _handler(priority.urgent(action), body, edit_thread))
    # These two are slow and change no file, so they run on other threads.
    app.router.add_post("/api/leftovers", _handler(leftover_words, None, None))
    app.router.add_post("/api/probe", _handler(probe_checks, None, None))
    return app


def _handler(action: Callable[..., object], body: Any, executor: Executor | None) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        try:
            arguments = [msgspec.json.decode(await request.read(), type=body)] if body else []
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise web.HTTPBadRequest(
                text="The request is not the JSON that was expected."
            ) from None
        running = asyncio.get_running_loop().run_in_executor(executor, action, *arguments)
        try:
            # A queued edit is still made if the browser's tab is closed before it runs.
            result = await asyncio.shield(running)
        except UserError as error:
            raise web.HTTPUnprocessableEntity(text=str(error)) from None
        except OSError as error:
            raise web.HTTPUnprocessableEntity(text=f"{error.filename}: {error.strerror}.") from None
        return web.Response(body=msgspec.json.encode(result), content_type="application/json")

    return handle
