"""The page says what broke, and shows all of the case."""

import pytest
from benchmarks.recommend.app import CANDIDATES, Models, record, serving

import relevo
from relevo.compare import compare
from relevo.project import Project
from relevo.reports import render, render_recommendation
from relevo.runs import load_run
from relevo.runs.messages import Message
from relevo_graders import Answer, Judgement
from support import planted
from support.browser import DESKTOP, PHONE, assert_unharmed, expect
from support.runs import busy_run, case, run_from, run_of, trial

pytestmark = pytest.mark.browser


def recommendation(project):
    with serving(project, Models()) as models:
        record(project, models, {"labels": 100, "extract": 100}, sample_rate=0.1)
        found = relevo.recommend(CANDIDATES, judge="shop:judge", rules_only=True, margin=0.15)
    return found, load_run(project)


@pytest.fixture(scope="module", autouse=True)
def made(tmp_path_factory):
    """Real runs, made before the browser starts, as they need an event loop in this thread."""
    makers = {
        "dates": planted.swapped_dates,
        "must": planted.dropped_fact,
        "judge": lambda project: planted.dropped_fact(project, must=False),
        "agent": planted.wrong_amount,
        "recommendation": recommendation,
    }
    found = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        for name, make in makers.items():
            root = tmp_path_factory.mktemp(name)
            (root / "replay.toml").touch()
            patch.chdir(root)
            found[name] = make(Project.find())
    return found


@pytest.mark.parametrize(
    ("name", "cause", "count"),
    [
        ("dates", "Wrong invoice_date", "8 of 12"),
        ("must", f"Fails “{planted.POLICY}”", "8 of 12"),
        ("judge", "Judged worse: incomplete", "8 of 12"),
        ("agent", "Wrong amount in refund", "2 of"),
    ],
)
def test_the_first_cause_names_the_planted_fault_and_opens_its_cases(
    show, made, name, cause, count
):
    page = show(made[name])
    expect(page.locator(".cause").first).to_have_text(cause)
    page.locator(".cause").first.click()
    expect(page.locator(".count")).to_contain_text(count)
    expect(page.locator(".case-causes")).to_contain_text(cause)


def test_a_failure_shows_a_cross_with_its_statement_or_the_judges_reason(show, made):
    for name, words in (("must", planted.POLICY), ("judge", "leaves out the 14 days")):
        page = show(made[name])
        page.locator(".causes .aside a").first.click()
        first = page.locator(".answer").last.locator(".grades li").first
        expect(first).to_contain_text(words)
        expect(first.get_by_label("Failed")).to_be_visible()


def test_a_baseline_that_lost_before_the_judge_is_shown_to_fail(show):
    one = case(0)
    won = {"preference": "better", "judgement": Judgement(reason="The baseline's date is wrong.")}
    page = show(run_from([one], [trial(one, 0, ()), trial(one, 1, (), **won)]))
    expect(page.locator(".answer > header .badge")).to_have_text(["fail", "pass"])
    expect(page.locator(".answer").first).to_contain_text("date is wrong")


def test_equal_shares_of_repeats_are_flaky_with_both_counts(show):
    page = show(run_of([[True, True, False]], [[False, True, True]]))
    expect(page.locator(".case-head .badge")).to_have_text("flaky")
    expect(page.locator(".answer > header .badge")).to_have_text(["2 of 3 pass"] * 2)
    expect(page.locator(".repeat[aria-current]")).to_have_class(["repeat bad"] * 2)


def test_both_routes_stand_side_by_side_with_their_writes_marked(show, made):
    routes = show(made["agent"]).locator(".answer .route")
    for route in routes.all():
        expect(route.locator(".call b")).to_have_text(["get_order", "get_policy", "refund"])
        expect(route.locator(".write")).to_contain_text(["refund"])
        expect(route.locator(".call", has_text="only here")).to_contain_text(["refund"])
    expect(routes.last.locator(".write")).to_contain_text("999")
    left, right = (route.bounding_box() for route in routes.all())
    assert left["y"] == right["y"] and left["x"] < right["x"]


def test_the_conversation_is_folded_searchable_and_stored_once(show):
    prompt = Message("system", "Never promise a delivery date. " * 30)
    messages = [
        (
            prompt,
            Message("user", f"Cancel my {thing}"),
            Message("call", "{}", "find_order"),
            Message("result", f"{'padding ' * 40} serial-{thing}", "find_order"),
            Message("assistant", "Shall I go ahead?"),
            Message("user", "Yes please"),
        )
        for thing in ("kettle", "lamp")
    ]
    run = run_of([True] * 2, [True] * 2, each={"messages": messages})
    assert render("html", compare(run), run).count(prompt.text) == 1
    page = show(run)
    expect(page.locator(".row-text").last).to_have_text("Cancel my lamp … Yes please")
    expect(page.locator(".message .prose")).to_have_text(["Shall I go ahead?", "Yes please"])
    page.get_by_text("3 earlier messages").click()
    expect(page.locator(".message.user").first).to_contain_text("Cancel my kettle")
    page.get_by_label("Search the cases").fill("SERIAL-LAMP")
    expect(page.locator(".count")).to_have_text("1 of 2 cases")
    expect(page.locator(".result mark")).to_be_visible()


def test_packed_conversations_are_shown_and_searched(show, monkeypatch):
    monkeypatch.setattr("relevo.web.page.LazyLists._PLAIN_BYTES", 1000)
    messages = [
        (*(Message("assistant", f"Línea {n}-{k}.") for k in range(200)), Message("user", f"Q{n}"))
        for n in range(4)
    ]
    run = run_of([True] * 4, [True] * 4, each={"messages": messages})
    assert "Línea 3-7." not in render("html", compare(run), run)
    page = show(run, f"#case={run.cases[2].id}")
    expect(page.locator(".message .prose")).to_have_text(["Línea 2-199.", "Q2"])
    page.get_by_label("Search the cases").fill("linea 3-7.")
    expect(page.locator(".count")).to_have_text("1 of 4 cases")
    expect(page.locator(".message", has_text="Línea 3-7.").locator("mark")).to_have_count(2)
    expect(show(run, "#search=1-150.&side=1").locator(".row-text")).to_have_text(["Q1"])


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_first_screen_has_the_monthly_cost(show, viewport):
    run = busy_run(60)
    monthly = compare(run).candidates[0].cost.production_monthly
    figure = show(run, viewport=viewport).locator(".headlines > div", has_text="Cost a month")
    expect(figure.locator(".figure")).to_have_text(f"${monthly:,.2f}")
    expect(figure).to_be_in_viewport()


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_each_cell_of_a_recommendation_opens_its_cases(visit, made, tmp_path, viewport):
    found, run = made["recommendation"]
    (tmp_path / "plan.html").write_text(render_recommendation("html", found, run), "utf-8")
    page = visit((tmp_path / "plan.html").as_uri(), viewport=viewport)
    assert_unharmed(page)
    tested = [(site, one) for site in found.sites for one in site.candidates if one.cases]
    expect(page.locator(".site-models a")).to_have_count(len(tested))
    for site, one in tested:
        page.locator(f".site-models a[href='#site={site.site}&side={one.side}']").click()
        expect(page.locator(".count")).to_contain_text(f"{one.cases} ")
        page.locator(".row").first.click()
        expect(page.locator(".answer h4")).to_contain_text([site.current, one.model])
        expect(page.locator(".case-head")).to_contain_text(site.site)
        if one.verdict == "worse":
            expect(page.locator(".case-causes")).to_contain_text("Wrong price")


def test_a_dry_run_of_a_recommendation_has_no_list(visit, made, tmp_path):
    (tmp_path / "plan.html").write_text(
        render_recommendation("html", made["recommendation"][0], None)
    )
    page = visit((tmp_path / "plan.html").as_uri())
    expect(page.locator(".plan").first).to_be_visible()
    expect(page.locator("#cases")).to_be_hidden()


def test_the_cases_in_another_format_can_be_listed_and_say_why(show):
    cases, why = [case(number) for number in range(3)], "the answer is in a code fence"
    trials = [
        trial(one, side, True, format_change=why if side and one is cases[1] else "")
        for one in cases
        for side in (0, 1)
    ]
    page = show(run_from(cases, trials))
    page.get_by_label("All results").select_option("in another format")
    expect(page.locator(".count")).to_have_text("1 of 3 cases")
    expect(page.locator(".answer").last).to_contain_text(f"in another format {why}")
    expect(page.locator(".answer").first).not_to_contain_text("another format")


def test_text_that_looks_like_an_entity_stays_as_it_is(show):
    one, text = case(0), "AT&amp;T &quot; &lt; </template>"
    page = show(run_from([one], [trial(one, side, True, answer=Answer(text)) for side in (0, 1)]))
    expect(page.locator(".answer").last).to_contain_text(text)
