import json

import pytest

from relevo.grading import probing
from relevo_proxy.keys import load_key
from support.browser import DESKTOP, HOSTILE, PHONE, assert_unharmed, expect
from support.harvesting import Recorder, cases, write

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
recorded: {provider: local, at: 2027-01-02T10:00:00Z, answer: {text: Llega el viernes.}}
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


def musts(project, at=0):
    return [check.spec.must for check in cases(project)[at].checks if check.grader == "must"]


def saved(page):
    """Wait until every check that left the form has reached the file."""
    expect(page.locator(".notice")).to_contain_text("Saved.")
    expect(page.get_by_text("not saved")).to_have_count(0)


def list_those_that_test_no_content(page):
    expect(page.get_by_label("All kinds")).to_contain_text("tests no content (3)")
    page.get_by_label("All kinds").evaluate("menu => menu.hidden = false")
    page.get_by_label("All kinds").select_option("tests no content")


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
    page.keyboard.type("cadw")
    expect(page.get_by_role("dialog")).to_contain_text("Leftover words")
    assert accepted(project) == {"a": True, "b": False, "c": False}
    assert files[1].read_text() == before


def test_edits_land_in_the_file_with_its_comments(files, page):
    before = files[0].read_text()
    page.keyboard.press("g")
    expect(page.get_by_label("Category", exact=True)).to_be_focused()
    page.keyboard.type("delays\n")
    expect(page.locator(".row").first).to_contain_text("delays")
    page.keyboard.press("Escape")
    page.keyboard.press("E")
    expect(page.get_by_label("Expectations")).to_be_focused()
    page.keyboard.press("Control+End")
    page.keyboard.type("- not_contains: SEUR")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("button", name="Save")).to_be_hidden()
    assert files[0].read_text() == before.replace("orders ", "delays ").replace(
        "recorded:", "  - not_contains: SEUR\nrecorded:"
    )


def test_a_mistake_is_explained_and_nothing_is_lost(project, files, page):
    before = files[0].read_text()
    page.get_by_text("Edit as YAML").click()
    page.get_by_label("Expectations").fill("- contians: 14 días")
    page.keyboard.press("Escape")
    page.keyboard.type("ja")
    expect(page.locator(".error")).to_contain_text("Did you mean `contains`")
    expect(page.get_by_label("Expectations")).to_have_value("- contians: 14 días")
    assert files[0].read_text() == before and not any(accepted(project).values())
    page.get_by_role("button", name="Discard").click()
    expect(page.locator(".error")).to_be_hidden()


def test_confirming_makes_derived_checks_count(project, files, page):
    page.keyboard.press("c")
    expect(page.get_by_role("button", name="Confirm", exact=True)).to_be_hidden()
    assert [check.role for check in cases(project)[0].checks] == ["content"] * 3
    assert files[0].read_text() == files[1].read_text().replace(
        "same_tool", "same_tool: confirmed"
    ).replace("    reviewed: false\n", "")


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
        "source": {"origin": "failure", "signals": {"refusal": HOSTILE}, "note": HOSTILE},
        "expected": HOSTILE,
        "surrogates": {"<b>": ["<img src=x", "(.*", ""]},
    }
    write(project, "new/<img src=x onerror=1>.yaml", json.dumps(case))
    page = visit(review().address, viewport=viewport)
    page.locator(".row").click()
    page.get_by_text("The whole file").click()
    assert page.locator(".turn .prose").all_text_contents() == [HOSTILE] * 4
    page.keyboard.press("w")
    expect(page.get_by_role("dialog")).to_contain_text("new cases")
    assert_unharmed(page)


def test_an_audit_with_no_run_says_what_to_do(page):
    page.keyboard.press("v")
    expect(page.locator(".sheet")).to_contain_text("replay --against MODEL")


def test_a_sentence_becomes_a_must_and_the_next_line_goes_into_the_field(project, page):
    page.keyboard.type("eSays when it arrives: by Friday #1")
    page.keyboard.press("Control+Enter")
    page.keyboard.type("add a date\nand a")
    expect(page.locator(".checks li", has_text="add a date")).to_contain_text("needs a judge")
    saved(page)
    expect(page.get_by_label("New check")).to_have_value("and a")
    assert musts(project)[1:] == ["Says when it arrives: by Friday #1", "add a date"]
    assert accepted(project) == {"a": False, "b": False, "c": False}


@pytest.mark.parametrize("how", ["keys", "button"])
def test_after_saving_yaml_the_next_line_goes_into_the_field(project, files, page, how):
    page.keyboard.press("E")
    page.get_by_label("Expectations").fill("- contains: one")
    if how == "keys":
        page.keyboard.press("Control+Enter")
    else:
        page.get_by_role("button", name="Save").click()
    page.keyboard.type("\n- contains: ")
    expect(page.locator(".checks li")).to_have_text(["Contains one ×"])
    page.keyboard.type("add\n")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".checks li")).to_have_count(2)
    assert "  - contains: one\n  - contains: add\n" in files[0].read_text()
    assert accepted(project) == {"a": False, "b": False, "c": False}


def test_text_typed_while_the_next_case_loads_reaches_its_field(project, page):
    held = []
    page.route("**/api/open", lambda route: held.append(route))
    page.keyboard.type("jeadd a dx")
    page.keyboard.press("Backspace")
    page.keyboard.type("ay\n")
    page.unroute("**/api/open")
    expect(page.locator(".checks")).to_contain_text("add a day")
    saved(page)
    assert musts(project, 1)[1:] == ["add a day"]
    assert accepted(project) == {"a": False, "b": False, "c": False}


def test_a_case_that_leaves_the_filter_stays_while_it_is_edited(project, page):
    list_those_that_test_no_content(page)
    page.get_by_label("New check").fill("- contains: Friday")
    page.keyboard.press("Enter")
    expect(page.locator(".testing")).to_contain_text("fail a wrong answer")
    page.keyboard.type("and a date\n")
    saved(page)
    expect(page.locator(".pane h3")).to_have_text("a")
    assert musts(project)[1:] == ["and a date"]


def test_typing_outside_a_field_or_in_a_menu_changes_nothing(project, files, page):
    page.clock.set_fixed_time(0)
    page.keyboard.type("Say a date, and add cause\n")
    expect(page.locator(".notice")).to_contain_text("looked like typing")
    page.clock.set_fixed_time(60)
    page.get_by_label("Kind of check").focus()
    page.keyboard.type("adc")
    page.get_by_label("Kind of check").blur()
    page.keyboard.press("j")
    expect(page.locator(".pane h3")).to_have_text("b")
    assert len({path.read_text() for path in files}) == 1


@pytest.mark.parametrize("word", ["answers", "again", "add ", "accept"])
def test_a_word_that_starts_with_shortcuts_changes_nothing(project, files, page, word):
    page.clock.install(time=0)
    page.clock.pause_at(60)
    page.keyboard.type(word)
    page.clock.resume()
    expect(page.locator(".notice .bad")).to_contain_text("looked like typing")
    expect(page.locator(".pane h3")).to_have_text("a")
    assert len({path.read_text() for path in files}) == 1


def test_the_form_adds_checks_and_says_which_need_a_judge(project, files, page):
    def add(phrase, text):
        page.get_by_label("Kind of check").select_option(label=phrase)
        page.get_by_label("New check").fill(text)
        page.get_by_role("button", name="Add", exact=True).click()

    expect(page.locator(".check-form")).to_contain_text("needs a judge. This suite names none")
    add("Holds the number", "twelve")
    expect(page.locator(".error")).to_contain_text("in digits")
    expect(page.get_by_label("New check")).to_have_value("twelve")
    expect(page.locator(".check-form")).to_contain_text("needs no judge")
    add("Has the JSON field", "order.id")
    page.keyboard.type("7\n")
    saved(page)
    assert "  - json:\n      order:\n        id: 7\n" in files[0].read_text()

    before = files[0].read_text()
    page.get_by_label("Remove: Contains 48213").dblclick()
    expect(page.locator(".checks li")).to_have_count(3)
    page.locator(".notice").get_by_role("button", name="Undo").click()
    expect(page.locator(".checks li")).to_have_count(4)
    assert files[0].read_text() == before


def test_it_shows_feedback_and_agrees_with_the_rule_on_what_is_tested(project, review, visit):
    write(project, "new/a.yaml", "input: Hi\nexpect: [not_contains: SEUR, language: en]")
    write(project, "new/b.yaml", "input: Hi\nexpect: [must: Greets.]")
    source = "source: {origin: failure, note: It was no refund}"
    write(project, "new/c.yaml", f"input: Hi\nexpected: billing\n{source}")
    assert [probing.tests_content(case) for case in cases(project)] == [False, False, True]
    page = visit(review().address)
    for text in ("wrong answer would pass", "settle nothing alone", "fail a wrong answer."):
        expect(page.locator(".testing")).to_contain_text(text)
        page.keyboard.press("j")
    expect(page.locator(".turns")).to_contain_text("The expected answerbilling")
    expect(page.locator(".turns")).to_contain_text("It was no refund")
    expect(page.get_by_label("All kinds")).to_contain_text("tests no content (2)")


def test_the_listed_cases_are_confirmed_at_once_and_that_is_undone(files, page):
    before = files[0].read_text()
    files[2].write_text(before.replace("orders", "other"))
    page.reload()
    page.get_by_label("All categories").select_option("orders")
    page.get_by_role("button", name="Confirm all").click()
    page.get_by_role("button", name="Confirm 2 cases").click()
    expect(page.locator(".notice")).to_contain_text("Confirmed 2 cases")
    expect(page.locator(".checks")).not_to_contain_text("draft")
    assert ["confirmed" in path.read_text() for path in files] == [True, True, False]
    page.locator(".toolbar").get_by_role("button", name="Undo").click()
    expect(page.locator(".checks")).to_contain_text("draft")
    assert files[1].read_text() == before


def test_accept_and_drop_are_undone_even_after_a_reload(project, files, page):
    before = files[1].read_text()
    page.keyboard.type("ad")
    page.get_by_role("dialog").get_by_role("button", name="Drop").press("Enter")
    expect(page.locator(".notice")).to_contain_text("Dropped 1 case")
    page.reload()
    expect(page.locator(".count")).to_have_text("2 cases")
    page.keyboard.type("uu")
    expect(page.locator(".notice")).to_have_text("Undone: Accept a.")
    assert accepted(project) == {"a": False, "b": False, "c": False}
    assert files[1].read_text() == before


@pytest.mark.parametrize("key", ["a", "c", "d"])
def test_a_case_changed_elsewhere_is_shown_and_not_acted_on(project, files, page, key):
    changed = files[0].read_text().replace("Okafor", "Zorblatt")
    files[0].write_text(changed)
    page.keyboard.press(key)
    if key == "d":
        page.get_by_role("dialog").get_by_role("button", name="Drop").press("Enter")
    expect(page.locator(".notice")).to_contain_text("a has changed since it was shown")
    expect(page.locator(".turn .suspect", has_text="Zorblatt")).to_be_visible()
    assert files[0].read_text() == changed


def test_a_save_over_a_change_made_elsewhere_is_refused_and_keeps_the_text(project, files, page):
    files[0].write_text(files[0].read_text().replace("Gives a date", "Gives a day"))
    page.keyboard.type("eIs kind\n")
    expect(page.locator(".error")).to_contain_text("has changed")
    expect(page.get_by_label("New check")).to_have_value("Is kind")
    page.keyboard.press("Enter")
    saved(page)
    assert musts(project) == ["Gives a day.", "Is kind"]

    page.get_by_text("Edit as YAML").click()
    page.get_by_label("Expectations").fill("- contains: mine")
    files[0].write_text(files[0].read_text().replace("Is kind", "Is theirs"))
    for _ in range(2):
        with page.expect_response("**/api/open"):
            page.keyboard.press("Control+Enter")
        expect(page.locator(".error")).to_contain_text("has changed")
    assert musts(project)[1] == "Is theirs"


def test_the_leftover_words_are_those_of_the_files_as_they_are_now(files, page):
    files[2].write_text(files[2].read_text().replace("Okafor", "Zorblatt"))
    page.keyboard.press("w")
    expect(page.locator(".leftovers")).to_contain_text("Zorblatt")


@pytest.mark.parametrize("when", ["before", "during"])
def test_accepting_all_names_what_another_tab_dropped(project, page, visit, when):
    def drop_elsewhere():
        other = visit(page.url)
        expect(other.locator(".pane h3")).to_have_text("a")
        other.keyboard.type("jd")
        other.get_by_role("dialog").get_by_role("button", name="Drop").press("Enter")
        expect(other.locator(".count")).to_have_text("2 cases")

    if when == "before":
        drop_elsewhere()
    page.keyboard.press("A")
    expect(page.locator(".leftovers")).to_be_visible()
    if when == "during":
        drop_elsewhere()
    page.get_by_role("dialog").get_by_role("button", name="Accept").click()
    expect(page.locator(".notice")).to_have_text("Accepted 2 cases. b is no longer there.")
    assert accepted(project) == {"a": True, "c": True}


def test_accepting_all_leaves_a_case_that_changed_after_its_words_were_listed(project, files, page):
    page.keyboard.press("A")
    expect(page.locator(".leftovers")).to_be_visible()
    files[1].write_text("input: I am Zorblatt")
    page.get_by_role("button", name="Accept 3 cases").click()
    expect(page.locator(".notice")).to_contain_text("b has changed")
    assert accepted(project) == {"a": True, "b": False, "c": True}


def test_a_word_that_starts_with_d_drops_nothing(files, page):
    page.clock.set_fixed_time(0)
    page.keyboard.press("d")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.type("o it\n")
    expect(page.get_by_role("dialog")).to_be_hidden()
    page.keyboard.press("j")
    expect(page.locator(".pane h3")).to_have_text("b")
    assert files[0].exists()


def test_a_dropped_case_stays_out_of_another_suite(project, review, visit):
    traffic = Recorder(project)
    traffic.chat("Do you sell teapots?")
    traffic.harvest()
    page = visit(review().address)
    page.get_by_role("button", name="Drop").click()
    page.get_by_role("dialog").get_by_role("button", name="Drop").click()
    expect(page.locator(".notice")).to_contain_text("Dropped 1 case")
    assert traffic.harvest(suite="other").added == ()


def test_a_category_keeps_one_spelling(project, files, page):
    write(project, "new/b.yaml", "input: Hi\ncategory: late returns")
    write(project, "new/c.yaml", "input: Hi\ncategory: LATE RETURNS")
    page.reload()
    expect(page.get_by_label("All categories")).to_contain_text("late returns (2)")
    page.keyboard.type("gLate  Returns\n")
    expect(page.get_by_label("Category", exact=True)).to_have_value("late returns")
    assert page.get_by_label("All categories").text_content() == "All categorieslate returns (3)"
    assert {case.category for case in cases(project)} == {"late returns"}


def test_a_turn_is_shown_confirmed_accepted_and_dropped(project, agent_suite, review, visit):
    page = visit(review().address)
    expect(page.locator(".recorded-route .badge")).to_have_text(["read", "read", "write"])
    expect(page.locator(".recorded-route .acts")).to_contain_text("refund")
    expect(page.locator(".recorded")).to_contain_text("Order 1 is settled.")
    page.keyboard.type("ca")
    expect(page.locator(".turn.user").last).to_contain_text("Thank you.")
    first = cases(project)[0]
    assert first.accepted
    assert [check.role for check in first.checks if check.grader == "same_tool"] == ["content"]

    page.keyboard.type("kd")
    expect(page.get_by_role("dialog")).to_contain_text("Its text stays in 1 other case")
    page.get_by_role("button", name="Drop all 2").click()
    expect(page.locator(".pane")).to_have_text("There are no cases left.")
    assert not any("rder 1" in path.read_text() for path in project.evals.rglob("*.yaml"))

    page.keyboard.type("uu")
    expect(page.locator(".notice")).to_contain_text("Undone: Accept")
    assert [case.accepted for case in cases(project)] == [False, False]


def test_an_accepted_case_stays_in_the_filter_until_it_is_probed_again(page):
    list_those_that_test_no_content(page)
    page.route("**/api/probe", lambda route: route.fulfill(json={}))
    page.get_by_role("button", name="Accept", exact=True).click()
    expect(page.locator(".notice")).to_contain_text("Accepted 1 case")
    expect(page.locator(".row")).to_have_count(3)


def test_a_filter_that_an_unsaved_edit_refuses_is_taken_back(page):
    page.get_by_label("New check").fill("says when")
    page.get_by_label("Search the cases").fill("nowhere")
    expect(page.locator(".notice")).to_contain_text("Save or discard")
    expect(page.get_by_label("Search the cases")).to_have_value("")
    expect(page.get_by_label("New check")).to_have_value("says when")
