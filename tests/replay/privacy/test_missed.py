import pytest

from relevo.anonymize import missed_values
from relevo.cases.labels import Asked, Labelled, LabelledAnswer, read_labels, save_labels
from relevo.compare import compare
from relevo.privacy import forget, replacing
from relevo.privacy.mentions import Mentions
from relevo.privacy.missed import add_missed
from relevo.privacy.scan import scan
from relevo.runs import load_run, run_ids
from relevo.runs.journal import locked
from relevo.runs.store import run_folder
from relevo_graders import Answer
from relevo_proxy.errors import UserError
from relevo_proxy.keys import load_key
from support.harvesting import cases, everything_written, write
from support.lab import number, open_lab, right


@pytest.fixture(autouse=True)
def key():
    load_key(create=True)


@pytest.fixture
def lab(project):
    """A judged run of three cases. The first names Okafor, as do its answers and judgements."""

    def answer(call):
        if call.model == "judge":
            names = "It thanks Okafor." if "Okafor" in str(call.body) else "It is polite."
            return f'{{"reasoning": "{names}", "verdict": "yes"}}'
        return "Thank you, Okafor." if number(call) == 0 else right(call)

    with open_lab(project.root) as lab:
        lab.cases(3, expect=[{"must": "is polite"}])
        first = project.evals / "shop/cases/c0.yaml"
        first.write_text(first.read_text() + "\n# Sent by Dave Okafor\n")
        lab.provider.answer = answer
        lab.replay(judge="local:judge")
        yield lab


def files_of(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and "lock" not in path.name)
    return {path: path.read_bytes() for path in paths}


def test_nothing_changes_during_a_run_and_a_repeat_does_it_all(project, lab):
    before = files_of(project.root)
    with locked(run_folder(project, run_ids(project)[0])):
        with pytest.raises(UserError, match="going on"):
            add_missed(project, "Dave Okafor")
        with pytest.raises(UserError, match="going on"):
            forget.erase(project, forget.find(project, Mentions(["Okafor"])))
    assert files_of(project.root) == before

    assert add_missed(project, "Dave Okafor") == ["shop/c0"]
    assert b"okafor" not in everything_written(project)


def test_runs_are_cleaned_even_when_no_case_holds_the_value_any_more(project, lab):
    (project.evals / "shop/cases/c0.yaml").unlink()
    assert add_missed(project, "Okafor") == []
    assert b"okafor" not in everything_written(project)


def test_the_other_judgements_are_not_paid_for_again(project, lab):
    add_missed(project, "Dave Okafor")
    lab.provider.calls.clear()
    lab.replay(judge="local:judge")
    asked = [str(call.body) for call in lab.provider.calls if call.model == "judge"]
    assert asked and all("Okafor" in text for text in asked)


def test_a_report_says_that_cases_were_erased_from_its_run(project, lab, replay):
    assert not any("erased" in note for note in compare(load_run(project)).notes)
    add_missed(project, "Okafor")
    assert "1 case had to be erased" in compare(load_run(project)).notes[0]
    forget.erase(project, forget.find(project, Mentions(["shop/c1", "shop/c2"])))
    shown = replay("report", status=None)
    assert "3 cases" in shown.stdout + shown.stderr and "erased" in shown.stdout + shown.stderr


def test_a_cached_judgement_is_found_after_its_run_is_deleted(project, lab):
    (project.evals / "shop/cases/c0.yaml").unlink()
    (project.state / "runs").rename(project.root.parent / "runs")
    found = forget.find(project, Mentions(["Okafor"]))
    assert found.judgements and forget.erase(project, found) == []
    assert b"okafor" not in everything_written(project)


@pytest.fixture
def suite(project):
    """A suite with Okafor in every kind of file, and in their names."""
    settings = """
        baseline: local:old  # Okafor chose it
        system: Escalate to Okafor.
        tools: {file: tools/okafor.yaml}
        """
    write(project, "suite.yaml", settings)
    write(
        project,
        "tools/okafor.yaml",
        "- {type: function, function: {name: ring, description: Ring Okafor}}",
    )
    write(project, "prompts/es/for-okafor.txt", "Habla con Okafor.")
    write(project, "notes.md", "OKAFOR wrote these.")
    write(
        project, "cases/okafor-late.yaml", "input: Hola\nsystem: {file: prompts/es/for-okafor.txt}"
    )
    write(project, "cases/other.yaml", "input: Hello\n")
    for case in ("okafor-late", "other"):
        answer = LabelledAnswer(model="m", passed={"tone": True}, answer=Answer(text="Ask Okafor"))
        line = Labelled(case=case, run="r", at="2027", answers=(answer,), task=Asked("", "Hi"))
        save_labels(project.evals / "shop", line, accepted=True)


def check_replaced(project):
    assert b"okafor" not in everything_written(project)
    loaded = cases(project)
    assert {label.case for label in read_labels(project.evals / "shop")} == {
        case.path.stem for case in loaded
    }
    assert len(loaded) == 2 and "Habla con" in str([case.request.body for case in loaded])


def test_settings_prompts_labels_and_file_names_are_covered(project, suite):
    (renamed,) = add_missed(project, "Okafor")
    check_replaced(project)
    assert renamed in [case.id for case in cases(project)]
    assert scan(project).findings == []
    surrogate = renamed.removeprefix("shop/").removesuffix("-late").title()
    assert f"# {surrogate} chose it" in (project.evals / "shop/suite.yaml").read_text()


@pytest.mark.parametrize("writes", range(4))
def test_a_repeat_finishes_what_a_crash_left(project, suite, monkeypatch, writes):
    allowed = iter(range(writes))

    def failing(write):
        def limited(path, text):
            if next(allowed, None) is None:
                raise KeyboardInterrupt
            write(path, text)

        return limited

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(replacing, "write_atomic", failing(replacing.write_atomic))
        patch.setattr(replacing.edit, "write_text", failing(replacing.edit.write_text))
        add_missed(project, "Okafor")
    add_missed(project, "Okafor")
    check_replaced(project)


def test_what_cannot_be_changed_is_named(project):
    (project.root / "app.md").write_text("Ask Okafor.")
    write(project, "suite.yaml", "system: {file: app.md}\n")
    write(project, "cases/a.yaml", "input: I am Okafor\n")
    write(project, "check.py", "NAME = 'Okafor'\n")
    write(project, "okafor/notes.md", "Nothing.")
    write(project, "notes.txt", "Okafor".encode("utf-16"))
    write(project, "../README.md", "By Okafor.")
    with pytest.raises(UserError) as error:
        add_missed(project, "Okafor")
    for name in ("app.md", "check.py", "shop/okafor", "notes.txt", "README.md"):
        assert name in str(error.value)
    assert "Okafor" not in (project.evals / "shop/cases/a.yaml").read_text()
    assert (project.root / "app.md").read_text() == "Ask Okafor."
    assert missed_values(project) == {"Okafor": "person"}


@pytest.mark.parametrize("value", ["Tampa", "Ryan Brown"])
def test_a_value_that_shares_a_word_with_a_surrogate_is_replaced(project, value):
    path = project.evals / "shop" / "cases" / "a.yaml"
    path.parent.mkdir(parents=True)
    path.write_text(
        "input: Ryan Brown sent it to 81 Elm Way, Tampa\n"
        "surrogates:\n  address: ['81 Elm Way, Tampa']\n  person: [Ryan Cobb]\n"
    )
    assert add_missed(project, value) == ["shop/a"]
    assert value not in path.read_text() and "81 Elm Way" in path.read_text()
