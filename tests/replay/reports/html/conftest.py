import pytest

from relevo.compare import compare
from relevo.reports import render
from support.browser import browser, visit  # noqa: F401


@pytest.fixture
def show(visit, tmp_path):  # noqa: F811
    def open_report(run, fragment="", **options):
        path = tmp_path / "report.html"
        path.write_text(render("html", compare(run), run), "utf-8")
        return visit(path.as_uri() + fragment, **options)

    return open_report
