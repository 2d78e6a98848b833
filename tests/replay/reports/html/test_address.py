"""The page's address says what is on screen, and Back goes where a reader expects."""

import pytest

from support.browser import PHONE, expect
from support.runs import busy_run, run_of, shop_run

pytestmark = pytest.mark.browser


def on_screen(page):
    controls = page.locator(".toolbar :is(select, [type=search])").evaluate_all(
        "(all) => all.map((control) => control.value)"
    )
    return controls, page.locator(".count").inner_text(), page.locator(".pane").inner_text()


def test_a_copied_address_opens_what_is_on_screen(show, visit):
    page = show(busy_run(40, sides=3))
    copy = visit(page.url)
    for step in (
        lambda: page.keyboard.type("jj"),
        lambda: page.get_by_label("Search the cases").fill("pedido 4801"),
        lambda: page.get_by_label("All categories").select_option("returns"),
        lambda: page.get_by_label("Candidate").select_option("2"),
        lambda: page.get_by_label("Search the cases").fill("nothing & #has=this"),
    ):
        step()
        copy.goto("about:blank")
        copy.goto(page.url)
        assert on_screen(copy) == on_screen(page)


def test_the_address_follows_a_link_of_the_summary_and_the_candidate_key(show):
    page = show(run_of([True] * 2, [False, True], [True, False], each={"category": ["a&b", "c"]}))
    page.locator(".intervals").last.get_by_role("link", name="a&b").click()
    expect(page.locator(".count")).to_have_text("1 of 2 cases")
    page.keyboard.press("c")
    page.reload()
    expect(page.locator(".answer h4").last).to_contain_text("acme:small")
    expect(page.locator(".pane h3")).to_have_text("case-0")
    expect(page.locator(".count")).to_have_text("1 of 2 cases")


@pytest.mark.parametrize(
    ("fragment", "message"),
    [
        ("#case=support/gone&side=1", "This report has no case support/gone."),
        ("#case=support/case-1&side=7", "a model that is not in this report"),
        ("#category=gone&side=1", "No case matches."),
    ],
)
@pytest.mark.parametrize("size", [{}, {"viewport": PHONE}], ids=["desktop", "phone"])
def test_a_link_to_what_is_not_in_the_file_says_so(show, fragment, message, size):
    page = show(shop_run(), fragment, **size)
    expect(page.get_by_text(message)).to_be_in_viewport()
    expect(page.locator(".answer")).to_have_count(0)
    page.evaluate("location.hash = '#case=support/case-3&category=returns'")
    expect(page.locator(".pane h3")).to_have_text("case-3")


def test_no_category_lists_only_the_cases_without_one(show):
    page = show(run_of([True] * 5, [True] * 5, each={"category": ["a", None, "a", None, "a"]}))
    page.get_by_role("link", name="(no category)").click()
    expect(page.locator(".count")).to_have_text("2 of 5 cases")
    expect(page.locator(".row")).to_contain_text(["case-1", "case-3"])


def test_back_on_a_phone_returns_to_the_list(show):
    page = show(shop_run(), viewport=PHONE)
    page.get_by_label("All categories").select_option("returns")
    page.locator(".row").nth(1).click()
    page.get_by_role("button", name="Next").click()
    page.go_back()
    expect(page.locator(".row[aria-selected=true]")).to_contain_text("case-13")
    expect(page.locator(".row[aria-selected=true]")).to_be_in_viewport()
    expect(page.locator(".count")).to_have_text("10 of 40 cases")
    page.go_forward()
    expect(page.locator(".pane h3")).to_be_in_viewport()
    page.reload()
    page.get_by_role("button", name="All cases").click()
    expect(page.locator(".row").first).to_be_in_viewport()
