import csv
import io
import json
import subprocess
import sys
from xml.etree import ElementTree

import click
import msgspec
import pytest
from hypothesis import given, settings, strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace
from rich.cells import cell_len

from relevo import wording
from relevo.compare import Report, compare
from relevo.history.summary import Summary
from relevo.reports import render
from relevo.reports.content import blocks
from relevo.reports.terminal import draw
from relevo.runs import save_run
from relevo.runs.model import Side
from relevo_graders import Answer
from support.runs import busy_run, case, grade, judged, run_from, run_of, shop_run, trial

HOSTILE = " \x1b]0;x\x07\x1b[2J\x00\u202e|\n# <img src=x> [a](http://e.test) **b** @team $x$ 漢字🙂"


def text(format, run):
    return render(format, compare(run), run)


def test_the_terminal_leads_with_the_verdict_and_names_what_broke():
    first, figures, categories, *_ = text("terminal", shop_run()).split("\n\n")
    assert " ".join(first.split()) == f"WORSE: {compare(shop_run()).candidates[0].sentence}"
    assert "Pass rate 72% (57–84%) 72% (57–84%) 0.0 pts" in " ".join(figures.split())
    row = categories.splitlines()[2].split()
    assert (row[0], row[-1]) == ("returns", "worse")


@pytest.mark.parametrize("width", [50, 80, 110])
def test_nothing_overflows_the_terminal_or_controls_it(width):
    names = ("openai:gpt-5.1-2025-11-13 effort=low", "local:" + "x" * 90, "anthropic:claude-haiku")
    run = busy_run(60, 3, 2, text=HOSTILE)
    run = replace(run, sides=tuple(Side(label=name, model=name) for name in names))
    plain = click.unstyle(draw(blocks(compare(run)), width))
    assert max(map(cell_len, plain.splitlines())) <= width
    assert not set(plain) & set("\x1b\x07\x00\u202e")
    assert "[2J" in plain


def test_a_long_list_of_categories_is_cut_but_keeps_the_broken_one():
    each = {"category": ["refunds"] * 30 + [f"kind {i % 100}" for i in range(500)]}
    written = text("terminal", run_of([True] * 530, [False] * 30 + [True] * 500, each=each))
    assert len(written.splitlines()) < 50
    assert "\nrefunds " in written and "90 more" in written


def test_the_report_says_what_a_reader_must_know():
    written = " ".join(text("terminal", busy_run(200, 2, 2)).split())
    for phrase in (
        *("has never been audited", "Noise floor", "flaky on", "past failures; asking the"),
        *("of the traffic that was sampled", "a month, cold", "to first token", "not yet shown"),
    ):
        assert phrase in written


def test_markdown_keeps_users_text_as_text():
    run = busy_run(100, text=HOSTILE)
    tokens = MarkdownIt("commonmark").enable("table").parse(text("markdown", run))
    inline = [child for token in tokens for child in token.children or ()]
    assert not {"link_open", "image"} & {child.type for child in inline}
    assert {child.content for child in inline if child.type == "html_inline"} == {"<sub>", "</sub>"}
    assert not any(token.type == "heading_open" for token in tokens)
    assert any("<img src=x>" in child.content and "**b**" in child.content for child in inline)
    assert not any("@team" in child.content or "://" in child.content for child in inline)


def test_json_holds_the_fixed_keys_and_round_trips():
    run = busy_run(50)
    written = text("json", run)
    assert msgspec.json.decode(written, type=Report) == compare(run)
    (candidate,) = json.loads(written)["candidates"]
    assert set(candidate["tokens"]) == {"input", "cache_read", "cache_write", "output", "reasoning"}
    assert set(candidate["latency_s"]) == {"p50", "p95"}
    for name in ("pass_rate", "cost_usd", "latency_s"):
        assert set(candidate["delta"][name]) == {"value", "low", "high"}
    assert json.loads(text("json", shop_run()))["baseline"]["agreement"] is None


def test_junit_counts_verdicts_and_cases_apart():
    verdicts, cases = ElementTree.fromstring(text("junit", shop_run()))
    failed = [test.get("name") for test in verdicts if test.find("failure") is not None]
    assert failed == ["verdict", "category: returns"]
    assert (cases.get("tests"), cases.get("failures")) == ("40", "11")
    gaps = ElementTree.fromstring(text("junit", run_of([True] * 3, ["missing", "skipped", None])))
    assert [gaps[1].get(name) for name in ("failures", "errors", "skipped")] == ["0", "1", "2"]
    assert ElementTree.fromstring(text("junit", busy_run(30, text=HOSTILE))).get("tests")


@pytest.mark.parametrize("answer", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1"])
def test_csv_cells_never_start_a_formula(answer):
    one = case(0, category=answer, question="x" * 40_000)
    run = run_from([one], [trial(one, side, bool(side), answer=Answer(answer)) for side in (0, 1)])
    first, second = csv.DictReader(io.StringIO(text("csv", run), newline=""))
    assert first["answer"] == first["category"] == f"'{answer}"
    assert (first["passed"], second["passed"], second["input_tokens"]) == ("0", "1", "400")
    assert len(first["question"]) < 32_767


def test_csv_says_why_an_answer_is_in_another_format():
    one, why = case(0), "the answer is in a code fence"
    run = run_from([one], [trial(one, 0, True), trial(one, 1, True, format_change=why)])
    rows = csv.DictReader(io.StringIO(text("csv", run), newline=""))
    assert [row["other_format"] for row in rows] == ["", why]


results = st.sampled_from([True, False, None])
grades = st.one_of(
    st.builds(grade, results, role=st.sampled_from(["form", "content", "agreement"])),
    st.builds(judged, results, score=st.sampled_from([None, 1, 5])),
    st.builds(grade, results, label=st.text(max_size=2), expected_label=st.sampled_from("ab")),
)
amounts = st.sampled_from([None, 0.0, 1e-7, 0.3, 5000.0])
trials = st.tuples(
    st.sampled_from(["skipped", "missing"]) | st.lists(grades, max_size=3).map(tuple),
    st.fixed_dictionaries(
        dict.fromkeys(("cost_usd", "cold_cost_usd", "production_cost_usd", "latency_s"), amounts)
        | {"preference": st.sampled_from([None, None, "better", "worse"])}
    ),
)
cases = st.fixed_dictionaries(
    {
        "origin": st.sampled_from(["sample", "written", "failure"]),
        "weight": st.sampled_from([0.5, 1000.0]),
        "category": st.none() | st.text(max_size=3),
        "conversation": st.sampled_from("abc"),
        "suite": st.sampled_from(["support", "other"]),
    }
)


@settings(max_examples=80)
@pytest.mark.filterwarnings("error")
@given(st.lists(st.tuples(cases, st.lists(trials, min_size=2, max_size=4)), min_size=1, max_size=6))
def test_any_run_renders_in_every_format(rows):
    made = [case(index, **fields) for index, (fields, _) in enumerate(rows)]
    tried = [
        trial(one, place % 2, outcome, place // 2, **fields)
        for one, (_, each) in zip(made, rows, strict=True)
        for place, (outcome, fields) in enumerate(each)
    ]
    busy = busy_run(1)
    run = run_from(made, tried, thresholds=busy.thresholds, production=busy.production)
    report = compare(run)
    assert report.candidates[0].verdict != "safe"
    assert msgspec.json.decode(render("json", report, run), type=Report) == report
    assert ElementTree.fromstring(render("junit", report, run)).tag == "testsuites"
    assert Summary.of(run, report).run == run.id
    for format in ("terminal", "markdown", "csv"):
        assert "nan" not in render(format, report, run).split()


@pytest.mark.parametrize(
    ("write", "value", "written"),
    [
        (wording.percent, 0.996, "99.6%"),
        (wording.percent, 0.0004, "0.04%"),
        (wording.percent, 1, "100%"),
        (wording.points, -0.0001, "0.0"),
        (wording.points, 0.025, "+2.5"),
        (wording.dollars, 0.000412, "$0.000412"),
        (wording.dollars, 1240.2, "$1,240"),
        (wording.dollars, None, "unknown"),
        (wording.seconds, 0.9999, "1.00 s"),
        (wording.dollars, -3.2, "-$3.20"),
    ],
)
def test_numbers(write, value, written):
    assert write(value) == written


def test_comparing_and_rendering_load_nothing_heavy():
    code = (
        "import sys, relevo.history, relevo.reports.terminal; from relevo.compare import compare;"
        "from relevo.grading import with_labels; print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"scipy", "rich", "jinja2", "asyncio", "filelock"} & set(loaded.stdout.split())


def test_the_command(project, replay):
    assert "no runs" in replay("report", status=2).stderr
    save_run(project, shop_run())
    assert replay("report").stdout == text("terminal", shop_run())
    assert json.loads(replay("report", "2027", "--json", "--check", status=1).stdout)["run"]
    replay("report", "-o", "out/answers.CSV")
    assert (project.root / "out/answers.CSV").read_bytes().startswith(b'\xef\xbb\xbf"case"')
    assert "--format" in replay("report", "-o", "report.pdf", status=2).stderr


def test_a_small_category_that_looks_broken_is_pointed_out_and_is_not_safe():
    each = {"category": ["refunds"] * 4 + ["chat"] * 396}
    written = text("terminal", run_of([True] * 400, [False] * 4 + [True] * 396, each=each))
    assert written.startswith("INCONCLUSIVE")
    assert "Look at “refunds”" in written


def test_a_suite_that_no_model_passes_is_called_out():
    assert "Look at the checks" in " ".join(text("terminal", run_of(*[[False] * 9] * 2)).split())


def test_a_stream_that_is_not_unicode_gets_plain_characters(project, replay, monkeypatch):
    save_run(project, shop_run())
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    written = replay("report").stdout
    assert "72% (57-84%)" in written and "?" not in written
