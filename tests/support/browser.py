"""Chromium, driven by Playwright."""

import shutil
from contextlib import contextmanager

import pytest

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
DESKTOP = {"width": 1360, "height": 860}
PHONE = {"width": 375, "height": 740}
HOSTILE = (
    "</script><script>window.broken = 1</script><img src=x onerror='window.broken = 1'>"
    '<!--<script>"><svg onload="window.broken = 1"></style><style>body{display:none}</style>'
    "[a](javascript:1) {{ 7 * 7 }} ${1} `x` &lt; \u2028\u202eevil \x1b[31m " + "W" * 300
)


def chromium_path():
    names = ("chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path(), args=FLAGS)
        try:
            yield browser
        finally:
            browser.close()


# While Playwright runs, this thread can run no other event loop. So it ends with each module.
@pytest.fixture(scope="module")
def browser():
    if chromium_path() is None:
        pytest.skip("there is no Chromium on PATH")
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser):
    """Opens an address. Any script error, policy breach or request to elsewhere fails the test."""
    pages, faults = [], []

    def open_page(address, viewport=DESKTOP, **options):
        page = browser.new_page(viewport=viewport, **options)
        pages.append(page)
        home = address.partition("?")[0].partition("#")[0]

        def on_console(message):
            # The review server refuses a bad edit with 422, which the browser logs.
            if message.type == "error" and "422" not in message.text:
                faults.append(message.text)

        page.on("console", on_console)
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: sent.url.startswith(home) or faults.append(sent.url))
        page.goto(address)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def expect(subject):
    from playwright.sync_api import expect as waiting

    waiting.set_options(timeout=30_000)
    return waiting(subject)


def assert_unharmed(page):
    """No text became markup or script, or pushed the page wider than the screen."""
    assert page.evaluate("window.broken") is None
    assert page.locator("img, [onload], [onerror], a[href^=javascript], body style").count() == 0
    assert page.locator("script:not([type='application/json'])").count() == 1
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
