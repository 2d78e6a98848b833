import re

import pytest
from msgspec.structs import replace

from relevo.compare import compare
from relevo.reports import render
from relevo.runs.messages import Message
from relevo_graders import Answer, Call
from support.browser import DESKTOP, HOSTILE, PHONE, assert_unharmed, expect
from support.runs import busy_run, case, grade, run_from, run_of, shop_run, trial

pytestmark = pytest.mark.browser


def pair(before, after, **fields):
    one = case(0, **fields)
    return run_from([one], [trial(one, 0, True, answer=before), trial(one, 1, False, answer=after)])


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_hostile_text_stays_text(show, viewport):
    run = busy_run(14, sides=3, text=HOSTILE, notes=(HOSTILE,), commit=HOSTILE)
    kinds = ("system", "user", "call", "result")
    messages = tuple(Message(kind, HOSTILE, HOSTILE) for kind in kinds)
    run = replace(
        run,
        sides=tuple(replace(side, label=side.label + HOSTILE) for side in run.sides),
        cases=tuple(replace(one, site=one.site + HOSTILE, messages=messages) for one in run.cases),
    )
    page = show(run, viewport=viewport)
    assert_unharmed(page)
    page.locator(".row").first.click()
    page.get_by_text("What production answered").click()
    page.get_by_text("System prompt").click()
    expect(page.locator(".pane .prose")).to_have_count(5)
    for text in page.locator(".pane .prose, .grades .reason:has-text('Ok.')").all_text_contents():
        assert text.endswith(HOSTILE)
    assert_unharmed(page)


def test_the_policy_stops_markup_and_requests(browser, tmp_path):
    run = shop_run()
    (tmp_path / "report.html").write_text(render("html", compare(run), run), "utf-8")
    page = browser.new_page()
    page.goto((tmp_path / "report.html").as_uri())
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>x</b>'")
    assert page.evaluate("fetch('data:,x').then(() => 'fetched', () => 'refused')") == "refused"
    page.close()


def test_it_leads_with_the_verdict_and_needs_no_script_for_that(show):
    run = shop_run()
    page = show(run, java_script_enabled=False)
    assert page.locator("h2").first.text_content() == "Worse"
    assert page.locator(".sentence").text_content() == compare(run).candidates[0].sentence
    assert page.locator(".intervals circle").count() == 6
    assert page.locator(".point").count() == page.locator(".histogram").count() == 2


def test_intervals_are_drawn_on_their_side_of_zero(show):
    page = show(shop_run())

    def box(name, part):
        return page.locator(".intervals tr", has_text=name).locator(part).bounding_box()

    broken, mended = box("returns", ".span"), box("sizes", ".span")
    assert broken["x"] + broken["width"] < box("returns", ".zero")["x"] < mended["x"]


def test_keys_walk_the_cases_worst_first_and_the_address_follows(show, visit):
    page = show(shop_run())
    expect(page.locator(".pane .case-head")).to_contain_text("got worse")
    page.keyboard.type("jjjk")
    expect(page.locator(".pane h3")).to_have_text("case-13")
    expect(visit(page.url).locator(".pane h3")).to_have_text("case-13")
    page.get_by_role("listbox").press("End")
    expect(page.locator(".pane .case-head")).to_contain_text("both pass")
    expect(page.locator(".row[aria-selected=true]")).to_be_in_viewport()
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Next case")


def test_search_and_filters(show):
    page = show(busy_run(40))
    page.keyboard.press("/")
    page.keyboard.type("DONDE esta 48017")
    expect(page.locator(".count")).to_have_text("1 of 40 cases")
    page.keyboard.type(" (.*")
    expect(page.locator(".pane")).to_have_text("No case matches.")

    page = show(shop_run())
    page.get_by_role("link", name="sizes").click()
    expect(page.locator(".count")).to_have_text("10 of 40 cases")
    page.get_by_label("All results").select_option("got better")
    expect(page.locator(".count")).to_have_text("8 of 40 cases")


def test_the_diff_marks_changed_words_and_arguments(show):
    long_id = 2**63 - 1
    page = show(
        pair(
            Answer("Tienes 14 días. 请等待", (Call("find", {"id": long_id, "all": True}),)),
            Answer(
                "Tienes solo 30 días. 请稍待", (Call("find", {"all": True, "id": 7}),), "length"
            ),
        )
    )
    assert page.locator("del").all_text_contents() == ["14", "等", str(long_id)]
    assert page.locator("ins").all_text_contents() == ["solo 30", "稍", "7"]
    expect(page.locator(".answer").last).to_contain_text("Cut off at the token limit")
    expect(page.locator(".answer").last).to_contain_text("It does not hold the return window.")
    page.keyboard.press("w")
    expect(page.locator("del, ins")).to_have_count(0)


def test_huge_unrelated_answers_are_shown_without_a_diff(show):
    before, after = (" ".join(f"{side}{n}" for n in range(100_000)) for side in "ab")
    page = show(pair(Answer(before), Answer(after)))
    expect(page.get_by_text("differ too much")).to_be_visible()
    assert page.locator(".answer .prose").all_text_contents() == [before, after]


def test_repeats_open_on_the_pair_that_shows_the_change(show):
    page = show(run_of([[True, True]], [[True, False]]))
    candidate = page.locator(".answer").last
    expect(candidate).to_contain_text("30 days")
    candidate.get_by_label("Repeat 1: pass").click()
    expect(candidate).to_contain_text("14 days")


def test_each_candidate_has_its_own_order(show):
    page = show(run_of([True, True], [False, True], [True, False]))
    expect(page.locator(".verdict")).to_have_count(2)
    expect(page.locator(".row").first).to_contain_text("case-0")
    page.keyboard.press("c")
    expect(page.locator(".row").first).to_contain_text("case-1")
    expect(page.locator(".answer h4").last).to_contain_text("acme:tiny")


def test_what_is_unknown_is_shown_as_unknown(show):
    one, two = case(0), case(1)
    unknown = dict.fromkeys(("tokens", "cost_usd", "cold_cost_usd", "latency_s"))
    trials = [
        trial(one, 0, (grade(None),), **unknown),
        trial(one, 1, "skipped"),
        trial(two, 0, "missing"),
    ]
    page = show(run_from([one, two], trials))
    expect(page.locator(".banner")).to_contain_text("incomplete")
    expect(page.locator(".charts .nothing")).to_have_count(3)
    expect(page.locator(".pane")).to_contain_text("It has audio.")
    page.keyboard.press("j")
    assert "$0" not in page.locator("main").inner_text()


def test_the_theme_follows_the_system_until_switched(show):
    background = "getComputedStyle(document.body).backgroundColor"
    light = show(shop_run()).evaluate(background)
    page = show(shop_run(), color_scheme="dark")
    assert page.evaluate(background) != light
    page.keyboard.press("t")
    assert page.evaluate(background) == light


def test_a_phone_shows_the_list_or_one_case(show):
    page = show(shop_run(), viewport=PHONE)
    expect(page.locator(".pane")).to_be_hidden()
    page.locator(".row").nth(1).click()
    expect(page.get_by_role("listbox")).to_be_hidden()
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".pane h3")).to_have_text("case-13")
    page.get_by_role("button", name="All cases").click()
    expect(page.locator(".row[aria-selected=true]")).to_contain_text("case-13")


def test_a_long_list_of_categories_unfolds(show):
    page = show(run_of([True] * 30, [True] * 30, each={"category": list(map(str, range(30)))}))
    expect(page.locator(".intervals a:visible")).to_have_count(12)
    page.get_by_role("button", name="Show 18 more").click()
    expect(page.locator(".intervals a:visible")).to_have_count(30)


def test_ten_thousand_cases_draw_only_what_is_in_view(show):
    page = show(run_of([True] * 10_000, [True] * 9_999 + [False]))
    expect(page.locator(".count")).to_have_text("10,000 cases")
    expect(page.locator(".pane h3")).to_have_text("case-9999")
    page.get_by_role("listbox").evaluate("list => list.scrollTo(0, list.scrollHeight)")
    expect(page.locator(".row").last).to_contain_text("case-9998")
    assert page.locator("*").count() < 1500
    page.get_by_label("Search the cases").fill("order 53250")
    expect(page.locator(".row")).to_have_text([re.compile(r"order 53250\?case-5250")])
