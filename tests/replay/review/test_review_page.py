import json

import pytest

from relevo.cases.labels import read_labels
from relevo_proxy.keys import load_key
from support import judged
from support.browser import DESKTOP, HOSTILE, PHONE, assert_unharmed, expect
from support.harvesting import cases, write

pytestmark = pytest.mark.browser

COMMENTED = """
# Asked most often in January.
input: Soy Ana Ruiz, amiga de Okafor. ¿Dónde está el pedido 48213?
category: orders  # until there is a better one
expect:
  - contains: "48213"  # the customer's own number
  - same_tool  # no lookup was needed
  - must: Gives a date.
    reviewed: false
surrogates: {person: [Ana Ruiz], order_id: ["48213"]}
"""


@pytest.fixture
def files(project):
    return [write(project, f"new/{name}.yaml", COMMENTED) for name in ("a", "b", "c")]


@pytest.fixture
def page(files, review, visit):
    opened = visit(review().single_use_address)
    expect(opened.locator(".pane h3")).to_have_text("a")
    return opened


def accepted(project):
    return {case.id.removeprefix("shop/"): case.accepted for case in cases(project)}


def test_accepting_and_dropping_by_keyboard(project, page):
    page.keyboard.type("aa")
    expect(page.locator(".pane h3")).to_have_text("c")
    assert accepted(project) == {"a": True, "b": True, "c": False}

    page.keyboard.press("d")
    page.get_by_role("dialog").press("Escape")
    page.keyboard.press("d")
    expect(page.get_by_role("dialog")).to_contain_text("Drop c?")
    assert "c" in accepted(project)
    page.keyboard.press("Enter")
    expect(page.locator(".count")).to_have_text("2 cases")
    assert accepted(project) == {"a": True, "b": True}


def test_only_a_case_on_the_screen_is_acted_on(project, files, page):
    before = files[1].read_text()
    page.get_by_role("button", name="Accept", exact=True).dblclick(delay=100)
    expect(page.locator(".pane h3")).to_have_text("b")
    page.get_by_label("Search").fill("nowhere")
    page.keyboard.press("Escape")
    page.keyboard.type("ca/")
    expect(page.get_by_label("Search")).to_be_focused()
    assert accepted(project) == {"a": True, "b": False, "c": False}
    assert files[1].read_text() == before


def test_edits_land_in_the_file_with_its_comments(files, page):
    before = files[0].read_text()
    page.keyboard.press("g")
    expect(page.get_by_label("Category", exact=True)).to_be_focused()
    page.keyboard.type("delays\n")
    expect(page.locator(".row").first).to_contain_text("delays")
    page.keyboard.press("e")
    expect(page.get_by_label("Expectations")).to_be_focused()
    page.keyboard.press("Control+End")
    page.keyboard.type("- not_contains: SEUR")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("button", name="Save")).to_be_hidden()
    assert files[0].read_text() == before.replace("orders ", "delays ").replace(
        "surrogates:", "  - not_contains: SEUR\nsurrogates:"
    )


def test_a_mistake_is_explained_and_nothing_is_lost(project, files, page):
    before = files[0].read_text()
    page.get_by_label("Expectations").fill("- contians: 14 días")
    page.keyboard.press("Escape")
    page.keyboard.type("ja")
    expect(page.locator(".error")).to_contain_text("did you mean `contains`")
    expect(page.get_by_label("Expectations")).to_have_value("- contians: 14 días")
    assert files[0].read_text() == before and not any(accepted(project).values())
    page.get_by_role("button", name="Discard").click()
    expect(page.locator(".error")).to_be_hidden()


def test_confirming_makes_derived_checks_count(project, files, page):
    page.keyboard.press("c")
    expect(page.get_by_role("button", name="Confirm")).to_be_hidden()
    assert [check.role for check in cases(project)[0].checks] == ["content"] * 3
    assert "same_tool: confirmed  # no lookup was needed" in files[0].read_text()


def test_a_selected_value_is_replaced_in_every_case(files, page):
    load_key(create=True)
    assert page.locator(".turn .made-up").all_text_contents() == ["Ana Ruiz", "48213"]
    page.locator(".turn .suspect", has_text="Okafor").dblclick()
    page.keyboard.press("m")
    expect(page.get_by_label("The real value")).to_have_value("Okafor")
    page.keyboard.press("Enter")
    expect(page.locator(".notice")).to_have_text("Replaced in 3 cases.")
    expect(page.locator("main")).not_to_contain_text("Okafor")
    expect(page.locator(".turn .made-up")).to_have_count(3)
    assert not any("Okafor" in path.read_text() for path in files)


def test_accepting_all_lists_the_leftover_words_first(project, page):
    page.keyboard.press("A")
    expect(page.locator(".leftovers")).to_contain_text("Okafor")
    assert not any(accepted(project).values())
    page.get_by_role("button", name="Accept 3 cases").click()
    expect(page.locator(".notice")).to_contain_text("0 new cases left")
    assert all(accepted(project).values())


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_hostile_cases_stay_text(project, review, visit, viewport):
    answer = {"text": HOSTILE, "tool_calls": [{"name": HOSTILE, "arguments": {"a": HOSTILE}}]}
    case = {
        "input": HOSTILE,
        "category": HOSTILE,
        "expect": [{"contains": HOSTILE}],
        "recorded": {"provider": "local", "at": "2027-01-02T10:00:00Z", "answer": answer},
        "source": {"origin": "failure", "signals": {"refusal": HOSTILE}},
        "surrogates": {"<b>": ["<img src=x", "(.*", ""]},
    }
    write(project, "new/<img src=x onerror=1>.yaml", json.dumps(case))
    page = visit(review().address, viewport=viewport)
    page.locator(".row").click()
    page.get_by_text("The whole file").click()
    assert page.locator(".turn .prose").all_text_contents() == [HOSTILE, HOSTILE]
    page.keyboard.press("w")
    expect(page.get_by_role("dialog")).to_contain_text("new cases")
    assert_unharmed(page)


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_an_audit_by_keyboard(project, after_a_run, review, visit, viewport):
    page = visit(review(answers=8).address + "#audit", viewport=viewport)

    def label(done, wrongly=False):
        expect(page.locator(".case-head")).to_contain_text(f"{done} of 8")
        assert_unharmed(page)
        for text in page.locator(".answer .prose").all_text_contents():
            assert text.endswith(HOSTILE)
            page.keyboard.press("n" if judged.is_rude(text) != wrongly else "y")

    label(0, wrongly=True)
    expect(page.locator(".case-head")).to_contain_text("2 of 8")
    page.keyboard.press("k")
    for done in (0, 2, 4, 6):
        label(done)

    expect(page.locator(".figures")).to_contain_text("88% (53–98%)")
    expect(page.locator(".disagreements li")).to_contain_text("shop/order-2")
    expect(page.locator(".disagreements li")).to_contain_text("Thought it over.")
    assert_unharmed(page)
    labels = read_labels(project.evals / "shop")
    assert [one.passed for one in labels] == [not judged.is_rude(one.answer.text) for one in labels]


def test_comparing_two_answers(after_a_comparison, review, visit):
    page = visit(review(answers=4).address + "#audit")
    for done in range(4):
        expect(page.locator(".case-head")).to_contain_text(f"{done} of 4")
        expect(page.get_by_text("Happy to help")).to_have_count(1)
        rude = tuple(map(judged.is_rude, page.locator(".answer").all_text_contents()))
        page.keyboard.press({(True, False): "2", (False, True): "1"}.get(rude, "s"))
    expect(page.locator(".figures")).to_contain_text("75%")
    expect(page.locator(".disagreements li")).to_contain_text("as good as the baseline's")


def test_an_audit_with_no_run_says_what_to_do(page):
    page.keyboard.press("v")
    expect(page.locator(".sheet")).to_contain_text("replay --against MODEL")
