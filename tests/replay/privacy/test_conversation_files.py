"""Every tool that reads or cleans a suite must see the text that turns share."""

import json

import pytest

from relevo.privacy.leftovers import leftovers
from relevo.privacy.missed import add_missed
from relevo.privacy.restore import restore
from relevo.privacy.scan import scan
from relevo.review.case_editor import CaseEditor, CaseId
from support.agents import open_shop, run_tool
from support.harvesting import cases, everything_written

EMAIL = "marta.vidal@gmail.com"
MISSED = "Zorblatt"


@pytest.fixture
def shop(project):
    def tool(name, arguments):
        if name == "get_order" and arguments["order"] == 1:
            return json.dumps({"contact": EMAIL, "remark": f"It was left with {MISSED} next door"})
        return run_tool(name, arguments)

    with open_shop(project) as shop:
        [shop.theirs, _] = shop.record([1, 2], thanks=True, tool=tool)
        shop.harvest(accept=True)
        [shop.file] = (p for p in project.evals.rglob("*.yaml") if MISSED in p.read_text())
        yield shop


def test_scan_knows_its_surrogates_and_finds_a_real_value(shop):
    assert scan(shop.project).findings == []
    shop.file.write_text(shop.file.read_text().replace("next door", "at jordi.puig@gmail.com"))
    assert [(f.path, f.kind) for f in scan(shop.project).findings] == [(shop.file, "email")]


def test_a_missed_value_is_listed_and_then_replaced_there_and_in_runs(shop):
    shop.replay(shop.models["old"])
    assert MISSED in [found.word for found in leftovers(cases(shop.project))]

    fixed = add_missed(shop.project, MISSED, "person")

    assert len(fixed) == 2
    assert MISSED.lower().encode() not in everything_written(shop.project)
    assert scan(shop.project).findings == []
    assert shop.replay(shop.models["old"]).candidates[0].actions.doubtful == 0


def test_a_replaced_value_can_be_restored(shop):
    assert len(restore(shop.project, cases(shop.project), EMAIL)) == 2
    case = shop.recorder.case(shop.theirs[0])
    assert EMAIL in case.turn.calls[0].result
    assert "email" not in case.surrogates


@pytest.mark.parametrize("value", [EMAIL, MISSED])
def test_forget_lists_the_file_with_its_cases_and_erases_the_routes(shop, replay, value):
    shop.replay(shop.models["old"])

    listed = replay("forget", "--yes", value).stdout.split()

    assert len(listed) == 3
    assert str(shop.file.relative_to(shop.project.root)) in listed
    for path in listed:
        (shop.project.root / path).unlink()
    assert MISSED.lower().encode() not in everything_written(shop.project)
    assert len(cases(shop.project)) == 2


def test_the_review_page_and_an_export_show_the_results(shop, replay):
    detail = CaseEditor(shop.project, ()).open(CaseId(shop.recorder.case(shop.theirs[0]).id))
    assert MISSED in detail["file"]
    assert MISSED in detail["route"][0]["result"]
    rows = [json.loads(line) for line in replay("export").stdout.splitlines()]
    assert sum(MISSED in call["result"] for row in rows for call in row["turn"]["calls"]) == 1
    assert "$file" not in json.dumps(rows)
