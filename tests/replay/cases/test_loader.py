import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import HealthCheck, given, settings, strategies as st

from relevo.cases import load_suites, task_of, with_prompt
from relevo.cases.formats import CaseFile, SuiteFile
from relevo.cases.loader import SuiteReader
from relevo.cases.schema import schema_of
from relevo.project import Project
from relevo_proxy.errors import UserError
from support.harvesting import cases, write

FIXTURES = Path(__file__).parents[3] / "fixtures"
HARVESTED = FIXTURES / "formats" / "case-1"
SHARING = """
slots: {name: Ana}
request:
  dialect: openai-chat
  model: small
  body:
    messages:
      - role: system
        content: {$file: %s}
      - {role: user, content: Hola}
"""


@pytest.fixture
def shop(project):
    shutil.copytree(FIXTURES / "suites" / "shop", project.evals / "shop")
    return project


def system_of(case):
    return case.request.body["messages"][0]["content"]


def test_a_case_needs_no_suite_file(project):
    write(project, "cases/a.yaml", (FIXTURES / "suites/shop/cases/return-window.yaml").read_bytes())
    (case,) = cases(project)
    assert (case.id, case.category, case.conversation) == ("shop/a", "returns", "ticket-17")
    assert [check.grader for check in case.checks] == ["contains", "contains", "not_contains"]
    assert task_of(case).question == "Hola, ¿cuánto tiempo tengo para devolver el pedido 48213?"


def test_the_suite_gives_its_prompt_tools_parameters_and_checks(shop):
    (suite,) = load_suites(shop)
    case = suite.cases[1]
    assert system_of(case).endswith("free for 14 days.")
    assert case.request.body["temperature"] == 0.2
    assert task_of(case).tools["find_order"]["additionalProperties"] is False
    assert task_of(case).question == case.checks[0].spec.arguments["number"] == "012345"
    assert [check.name for check in case.checks] == [
        "tool",
        "no_promises",
        "finishes",
        "not_contains",
    ]
    assert (suite.rubrics["no_promises"].passes_on, suite.thresholds[0].min) == ("no", 0.85)


def test_the_first_stored_format_opens(project):
    shutil.copytree(HARVESTED, project.evals / "shop")
    (suite,) = load_suites(project)
    (case,) = suite.cases
    assert (case.origin, case.weight, suite.production.calls) == ("sample", 3, 3)
    assert "{{" not in system_of(case)
    assert task_of(case).recorded == case.recorded.answer
    assert "find_order" in task_of(case).tools


def test_a_copied_case_does_not_double_the_weight(project):
    shutil.copytree(HARVESTED, project.evals / "shop")
    write(project, "cases/zz.yaml", cases(project)[0].path.read_bytes())
    assert [(case.origin, case.weight) for case in cases(project)] == [
        ("sample", 3),
        ("written", 1),
    ]


@pytest.mark.parametrize(
    ("expected", "grader"),
    [("no", "label"), ("'{\"a\": 1}'", "json"), ("You have 14 days to return it.", "reference")],
)
def test_expected_is_a_persons_expectation(project, expected, grader):
    write(project, "cases/a.yaml", f"input: x\nexpected: {expected}")
    assert [(c.grader, c.role) for c in cases(project)[0].checks] == [(grader, "content")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_read_the_same(shop, encoding):
    before = cases(shop)
    for case in before:
        case.path.write_bytes(case.path.read_text("utf-8").replace("\n", "\r\n").encode(encoding))
    assert cases(shop) == before


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("cases/a.yaml", "input: a\ncategroy: b", "a.yaml:2: .*Did you mean `category`"),
        ("cases/a.yaml", "Input: a", "a.yaml:1: .*Did you mean `input`"),
        ("cases/a.yaml", "input: a\nassert: []", "a.yaml:2: .*Did you mean `expect`"),
        ("cases/a.yaml", "input: a\nexpect:\n- finishes\n- contians: b", "a.yaml:4: .*`contains`"),
        ("cases/a.yaml", "input: a\nsource:\n  origin: failur", "a.yaml:3: .*`failure`"),
        ("cases/a.yaml", "input: a\nslots:\n  a: b\n  c: [d]", "a.yaml:4: `slots.c` must be text"),
        ("cases/a.yaml", "input: {a: 1}", "a.yaml:1: `input` must be text or a list"),
        ("cases/a.yaml", "", "a.yaml:1: a case needs `input`"),
        ("cases/a.yaml", "- input: a", "a.yaml:1: .*each case its own file"),
        ("cases/a.yaml", "input:a\ncategory: b", ":1: a space must follow"),
        ("cases/a.yaml", "```yaml\ninput: a\n```", ":1: this is a Markdown fence"),
        ("cases/a.yaml", "input: a\nexpect:\n\t- finishes", ":3: .*with a tab"),
        ("cases/a.yaml", 'input: a\nexpect:\n- regex: "\\d"', ":3: .*single quotes"),
        ("cases/a.yaml", "input: a\nexpect:\n- not_contains: “SEUR”", ":3: curly quotes"),
        ("cases/a.yaml", "input:\n- role: user\n  content: {a: b}", ":2: .*text as `content`"),
        ("cases/a.yaml.txt", "input: a", "End its name with .yaml"),
        ("a.yaml", "input: a", "Move it into .*cases"),
        ("suite.yaml", "system: prompts/a.md", ":1: .*{file: prompts/a.md}"),
        ("suite.yaml", "margin: 5%", ":1: .*as 0.05"),
        ("suite.yaml", "thresholds:\n- {metric: pass_rate, min: 85}", ":2: .*as 0.85"),
        ("cases/a.yaml", "format: 99\nnew_key: 1", "Update Relevo"),
        ("cases/a.yaml", SHARING % "absent.md", "a.yaml:8: absent.md is in neither"),
        ("cases/old/a.yaml", "input: a", "would not run"),
        ("suite.yaml", "rubrics:\n  a: {question: q}\n  b:\n    questoin: q", ":4: .*`question`"),
        ("suite.yaml", "thresholds:\n- metric: f1\n  mni: 1", ":3: .*`min`"),
        ("suite.yaml", "thresholds:\n- metric: f1", ":2: a threshold needs"),
        ("suite.yaml", "judge: a\nmargin: 5", ":2: `margin`.*< 1"),
        ("suite.yaml", "system:\n  flie: a", ":2: .*`file`"),
        ("suite.yaml", "parameters:\n  model: a", ":2: the run sets `model`"),
        ("suite.yaml", "parameters:\n  top_p: 0,5", ":2: `top_p` must be a number"),
        ("cases/a.yaml", "input: a\ncategory:\xa0b\nexpect:", ":2: a no-break space"),
        ("harvested.json", '{"format": 99, "other": 1}', "Update Relevo"),
        ("harvested.json", "<<<<<<< HEAD", "merge conflict"),
    ],
)
def test_mistakes_get_a_file_a_line_and_a_fix(project, name, text, message):
    write(project, "cases/good.yaml", "input: a")
    write(project, name, text)
    with pytest.raises(UserError, match=message):
        load_suites(project)


def test_keys_left_empty_are_absent_and_a_number_may_start_with_its_point(project):
    write(project, "suite.yaml", "thresholds:\n#  - later\nmargin:\nparameters: {top_p: .5}")
    write(project, "cases/a.yaml", "input: a\nslots:\nexpect:\n- contains: '“b”'")
    (suite,) = load_suites(project)
    assert (suite.margin, suite.thresholds) == (0.05, ())
    assert suite.cases[0].request.body["top_p"] == 0.5
    assert suite.cases[0].checks[0].spec.contains == "“b”"


def test_a_category_is_one_in_any_letter_case(project):
    write(project, "cases/a.yaml", "input: a\ncategory: Returns")
    write(project, "cases/b.yaml", "input: b\ncategory: returns")
    assert {case.category for case in cases(project)} == {"Returns"}


def test_errors_do_not_quote_a_message(project):
    write(project, "cases/a.yaml", "input: Hola\nSoy Marta Quintana: mi pedido no llega")
    with pytest.raises(UserError, match=r"a\.yaml:2: unknown key\.") as caught:
        load_suites(project)
    assert "Marta" not in str(caught.value)


def test_an_unknown_suite_gets_a_suggestion(shop):
    with pytest.raises(UserError, match="Did you mean `shop`"):
        load_suites(shop, ["shpo"])


@pytest.mark.parametrize(
    "name", ["../../../private.txt", "ABSOLUTE", "link.md", ".env", "../../.env"]
)
def test_references_stay_inside_the_project(project, name):
    outside = project.root.parent / "private.txt"
    outside.write_text("private")
    (project.root / ".env").write_text("private")
    write(project, "cases/a.yaml", SHARING % name.replace("ABSOLUTE", str(outside)))
    (project.evals / "shop" / "link.md").symlink_to(outside)
    with pytest.raises(UserError, match="outside the project"):
        load_suites(project)


def test_a_linked_case_stays_inside_the_project(shop):
    (shop.root.parent / "other.yaml").write_text("input: private")
    (shop.evals / "shop/cases/link.yaml").symlink_to(shop.root.parent / "other.yaml")
    with pytest.raises(UserError, match="may not read"):
        load_suites(shop)


def test_suites_can_live_outside_the_repository(project):
    (project.root / "replay.toml").write_text('evals = "../private-evals"')
    project = Project.find()
    write(project, "prompts/a.md", "Help {{name}}. Reply as {{json}}.\r\n")
    write(project, "cases/a.yaml", SHARING % "prompts/a.md")
    assert system_of(cases(project)[0]) == "Help Ana. Reply as {{json}}."


def test_an_edited_prompt_changes_the_digest_but_not_the_cases_own(project):
    write(project, "cases/a.yaml", SHARING % "a.md")
    write(project, "a.md", "Be brief.")
    (before,) = cases(project)
    write(project, "a.md", "Be kind.")
    (after,) = cases(project)
    assert before.digest != after.digest
    assert before.own_digest == after.own_digest


def test_the_apps_own_prompt_is_read_now_or_at_a_revision(project):
    def git(*arguments):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)

    write(project, "suite.yaml", "system: Old.\napp_prompts: {prompts/a.md: prompt.txt}")
    write(project, "cases/a.yaml", SHARING % "prompts/a.md")
    write(project, "cases/b.yaml", "input: Hola")
    (project.root / "prompt.txt").write_text("Serve {customer}.\n")
    git("init")
    git("add", ".")
    git("commit", "-m", "Start")
    write(project, "suite.yaml", "system: New.\napp_prompts: {prompts/a.md: prompt.txt}")
    (project.root / "prompt.txt").write_text("Greet ${customer}.\n")
    assert list(map(system_of, cases(project))) == ["Greet Ana.", "New."]
    (earlier,) = load_suites(project, prompts_at="HEAD")
    assert list(map(system_of, earlier.cases)) == ["Serve Ana.", "Old."]
    with pytest.raises(UserError, match="no revision"):
        load_suites(project, prompts_at="--absent")


def test_another_prompt_keeps_the_slots(project):
    write(project, "a.md", "Help {{name}}.")
    write(project, "cases/a.yaml", SHARING % "a.md")
    request = with_prompt(cases(project)[0], "Greet {{ name }}.")
    assert request.body["messages"][0]["content"] == "Greet Ana."


def test_the_schema_takes_good_files_and_flags_mistakes():
    for_cases = jsonschema.Draft7Validator(schema_of(CaseFile))
    for_cases.check_schema(for_cases.schema)
    for path in [*FIXTURES.glob("suites/shop/cases/*"), *HARVESTED.glob("cases/*")]:
        for_cases.validate(yaml.safe_load(path.read_bytes()))
    jsonschema.validate(
        yaml.safe_load(
            (FIXTURES / "suites/shop/suite.yaml").read_text().replace(": no\n", ": 'no'\n")
        ),
        schema_of(SuiteFile),
    )
    assert for_cases.is_valid({"input": 7, "expect": [{"same_tool": "confirmed"}, "cosine"]})
    assert not for_cases.is_valid({"inptu": "a"})
    assert not for_cases.is_valid({"input": "a", "expect": [{"contians": "a"}]})


def test_loading_imports_nothing_heavy(shop):
    program = (
        "import sys; from relevo.cases import load_suites; from relevo.project import Project;"
        "load_suites(Project.find()); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    heavy = {"numpy", "torch", "jsonschema", "faker", "cryptography", "rich", "asyncio"}
    assert not heavy & set(loaded)


SPLICES = [b"", b"\n", b": ", b"- ", b"[", b"{", b"}", b"&a ", b"*a", b"<<: ", b"$file", b"null"]
SPLICES += [b"\xff", b"? ", b"'", b" #x", b"|\n", b"  ", b"[]", b"{}", b"1e999", b"../", b"\t"]


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_a_damaged_file_loads_or_gets_a_clear_error(shop, data):
    shutil.copytree(HARVESTED, shop.evals / "shop", dirs_exist_ok=True)
    original = data.draw(st.sampled_from(sorted(shop.evals.rglob("*.yaml"))))
    good = text = original.read_bytes()
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(text)))
        text = (
            text[:at]
            + data.draw(st.sampled_from(SPLICES))
            + text[at + data.draw(st.integers(0, 30)) :]
        )
    original.write_bytes(text)
    try:
        assert len(SuiteReader(shop, "shop").load().cases) == 3
    except UserError as error:
        assert str(shop.evals) in str(error)
    finally:
        original.write_bytes(good)
