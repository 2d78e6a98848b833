"""Both pages work in Firefox. The other browser tests use Chromium."""

import subprocess
import sys

import pytest

from relevo.compare import compare
from relevo.reports import render
from relevo.runs.messages import Message
from support import judged, planted
from support.firefox import firefox
from support.runs import run_of

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    with firefox(tmp_path_factory.mktemp("firefox") / "profile") as running:
        yield running


def test_the_report(page, project):
    run = planted.wrong_amount(project)
    path = project.root / "report.html"
    path.write_text(render("html", compare(run), run), "utf-8")
    page.open(path.as_uri())
    page.click(".cause")
    page.wait_for_text(".count", "2 of")
    page.wait_for_text(".route .write", "999")
    # A bare number would also be found in a case's id, which is random.
    page.type('t/"ORDER":13')
    page.wait_for_text(".count", "1 of")
    address = page.evaluate("location.href")
    page.open("about:blank")
    page.open(address)
    page.wait_for_text(".conversation", "Order 13 arrived broken.")
    assert page.evaluate("getComputedStyle(document.documentElement).colorScheme") == "dark"
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_report_with_compressed_conversations(page, tmp_path):
    messages = [tuple(Message("user", f"Línea {n}-{k}.") for k in range(300)) for n in range(2)]
    run = run_of([True] * 2, [True] * 2, each={"messages": messages})
    path = tmp_path / "long.html"
    path.write_text(render("html", compare(run), run), "utf-8")
    page.open(f"{path.as_uri()}#side=1&search=1-150.")
    page.wait_for_text(".count", "1 of 2")
    page.wait_for_text(".conversation", "Línea 1-299.")


def test_the_review_page(page, project):
    with judged.provider() as served:
        judged.write_suite(project, served, size=2, new=(1, 2))
    command = [sys.executable, "-m", "relevo", "review", "--no-open"]
    with subprocess.Popen(command, cwd=project.root, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.open(server.stdout.readline().strip())
            page.wait_for_text(".pane", "Where is order 1?")
            page.type("a")
            page.wait_for_text(".pane", "Where is order 2?")
        finally:
            server.terminate()
    assert [path.name for path in project.evals.glob("*/cases/*")] == ["order-1.yaml"]
