"""Searching, reading and printing, in any script and at any width."""

from itertools import combinations
from math import dist

import pytest
from msgspec.structs import replace

from relevo_graders import Answer
from support.browser import PHONE, assert_unharmed, expect
from support.runs import busy_run, case, run_from, run_of, shop_run, trial

pytestmark = pytest.mark.browser

BACKGROUND = "getComputedStyle(document.body).backgroundColor"
A4 = {"width": 718, "height": 1040}
WRITTEN_AND_TYPED = {
    "مَرْحَبًا بِكُم": "مرحبا بكم",
    "أهـــلاً": "اهلا",
    "مدرسة": "مَدْرَسَة",
    "שָׁלוֹם": "שלום",
    "Łódź": "lodz",
    "København": "KOBENHAVN",
    "Straße": "strasse",
    "Grosse": "große",
    "It’s “free”": 'it\'s "free"',
    "don't": "don’t",
    "3–5 days": "3-5",
    "İstanbul ılık": "istanbul ilik",
    "Đà Nẵng": "da nang",
    "ΟΔΌΣ": "οδος",
    "ＡＢＣ-9": "abc-9",
    "हिन्दी": "हिन्दी",
    "한국어": "한국",
    "a+b [x] 🙂": "a+b [x] 🙂",
}


def test_search_finds_text_as_people_type_it(show):
    size = len(WRITTEN_AND_TYPED)
    page = show(run_of([True] * size, [True] * size, each={"question": list(WRITTEN_AND_TYPED)}))
    for written, typed in WRITTEN_AND_TYPED.items():
        page.get_by_label("Search the cases").fill(typed)
        assert page.locator(".row-text").all_text_contents() == [written]
        assert page.locator(".conversation mark").count()


def test_each_line_keeps_its_own_direction(show):
    text = "مرحبا بكم\n14 days to return it!"
    one = case(0, question=text)
    page = show(run_from([one], [trial(one, side, True, answer=Answer(text)) for side in (0, 1)]))
    lefts = page.locator(".pane .prose").evaluate_all(
        """(all) => all.map((prose) => ["14", "days", "!"].map((word) => {
            const node = [...prose.childNodes].find(({ data }) => data?.includes(word));
            const range = new Range();
            range.setStart(node, node.data.indexOf(word));
            range.setEnd(node, node.data.indexOf(word) + word.length);
            return range.getBoundingClientRect().left;
        }))"""
    )
    assert len(lefts) == 3
    assert all(each == sorted(each) for each in lefts)


@pytest.mark.parametrize("width", [375, 800, 1360])
def test_a_long_category_name_leaves_room_for_the_plot(show, width):
    names = ["returns and exchanges of items that were bought with a gift card " * 2, "W" * 90]
    run = run_of([True] * 8, [True, False] * 4, each={"category": names * 4})
    page = show(run, viewport={"width": width, "height": 800})
    assert page.locator(".overall svg").bounding_box()["width"] > 200
    assert page.locator(".card:has(.intervals)").evaluate("(c) => c.scrollWidth <= c.clientWidth")
    for link in page.locator(".intervals th:has(a)").all():
        assert link.evaluate("(cell) => cell.scrollWidth <= cell.clientWidth")
    assert_unharmed(page)


def test_models_with_equal_figures_are_all_visible(show):
    run = run_of(*[[True, True, False]] * 5)
    run = replace(run, trials=tuple(replace(one, cost_usd=0.002) for one in run.trials))
    boxes = [one.bounding_box() for one in show(run, viewport=PHONE).locator(".point circle").all()]
    assert len(boxes) == 5
    assert all(dist((a["x"], a["y"]), (b["x"], b["y"])) >= 20 for a, b in combinations(boxes, 2))


def test_the_theme_is_kept_after_a_reload(show):
    page = show(shop_run())
    light = page.evaluate(BACKGROUND)
    page.keyboard.press("t")
    page.reload()
    assert page.evaluate(BACKGROUND) != light


@pytest.mark.parametrize("dark_by", ["system", "choice"])
def test_a_printout_is_whole_and_light(show, dark_by):
    run = busy_run(90, sides=3)
    cases = (replace(one, category=f"kind {n % 15}") for n, one in enumerate(run.cases))
    page = show(
        replace(run, cases=tuple(cases)),
        viewport=A4,
        color_scheme="dark" if dark_by == "system" else "light",
    )
    if dark_by == "choice":
        page.keyboard.press("t")
    page.get_by_label("All results").select_option("got worse")
    worse = int(page.locator(".count").inner_text().split()[0])
    page.emulate_media(media="print")

    assert page.evaluate(BACKGROUND) == "rgb(255, 255, 255)"
    expect(page.locator(".intervals").first.locator("a:visible", has_text="kind")).to_have_count(15)
    expect(page.locator(".overall .counts").first).to_be_visible()
    expect(page.locator(".print-only").first.locator("tbody tr:visible")).to_have_count(worse)
    expect(page.get_by_role("button")).to_have_count(0)
    # Only cards that follow one another in the page's own flow are safe across a page break.
    cards = [card.bounding_box() for card in page.locator(".figures .card").all()]
    assert all(a["y"] + a["height"] <= b["y"] for a, b in combinations(cards, 2))
    assert page.evaluate("getComputedStyle(document.querySelector('.figures')).display") == "block"
    assert_unharmed(page)
