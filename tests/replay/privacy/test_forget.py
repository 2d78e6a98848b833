import os
import pty
import shutil
import subprocess
import sys

import pytest

from relevo.anonymize import missed_values
from relevo.cases import cases_from
from relevo.cases.labels import Asked, Labelled, LabelledAnswer, read_labels, save_labels
from relevo.privacy import forget
from relevo.privacy.mentions import Mentions
from relevo.privacy.missed import add_missed
from relevo.runs import load_run
from relevo.traffic import index
from relevo_graders import Answer
from relevo_proxy.keys import Key, load_key
from relevo_proxy.records import Feedback
from support.provider import serve
from support.recording import stored
from support.traffic import START, Calls, store

ANA = [("My quokka costume is late", "Who is this?"), ("ana.ruiz@correo.es", "Thank you.")]


def remaining(project):
    return {record.id for record in stored(*project.stores, key=load_key())}


def holding(folder, text):
    return [path for path in folder.rglob("*") if path.is_file() and text in path.read_bytes()]


def label(suite, case, transcript):
    answer = LabelledAnswer(model="local:small", passed={"tone": True}, answer=Answer(text="Hi"))
    task = Asked("", transcript)
    line = Labelled(case=case, run="r", at="2027-01-31", answers=(answer,), task=task)
    save_labels(suite, line, accepted=True)


def test_a_person_goes_from_the_store_index_runs_and_missed_values(project, replay):
    made = Calls()
    hers = made.dialogue(*ANA, provider="local")
    other = made.chat("Where is my wombat?", provider="local")
    notes = [Feedback(id=id, at=START, ok=True) for id in ("chatcmpl-x0", other.id)]
    store(project, made.made)
    store(project, notes)
    with serve() as provider:
        (project.root / "replay.toml").write_text(provider.table())
        replay("harvest", "--rules-only", "--all", "--accept")
        replay("--against", "local:small")
    add_missed(project, "ana.ruiz@correo.es")
    deleted, kept = cases_from(project, [exchange.id for exchange in hers])
    suite = kept.parents[1]
    for path in (deleted, kept):
        label(suite, path.stem, "My quokka costume is late")
    label(suite, "another", "Where is my wombat?")
    deleted.unlink()
    segments = {path.stem for path in project.stores[0].glob("*.mdb")}
    assert holding(project.state, b"quokka")

    shown = replay("forget", "--dry-run", "Ana.Ruiz@correo.es")
    assert "2 exchanges in 1 conversation" in shown.stderr
    assert len(remaining(project)) == 4

    done = replay("forget", "Ana.Ruiz@correo.es")
    assert done.stdout == shown.stdout == f"{kept.relative_to(project.root)}\n"
    assert "correo" not in done.stderr
    assert remaining(project) == {other.id}
    assert not [path for path in project.state.rglob("*") if path.name.split(".")[0] in segments]
    assert not holding(project.state, b"quokka")
    assert [case.exchange for case in load_run(project).cases] == [other.id]
    assert holding(project.root, b"quokka") == [kept]
    assert [each.case for each in read_labels(suite)] == ["another"]
    assert missed_values(project) == {}
    assert "No recorded exchange" in replay("forget", "ana.ruiz@correo.es").stderr


def test_chained_turns_copies_in_other_stores_and_stray_feedback_go_too(project, replay):
    made = Calls()
    made.responses("I am José Peña", "Hello.", "r1")
    made.responses("And my parcel?", "Tomorrow.", "r2", "r1")
    other = made.chat("Hello")
    store(project, [*made.made, Feedback(id="gone", at=START, ok=False, note="jose pena rang")])
    shutil.copytree(project.stores[0], project.root / "replica")
    (project.root / "replay.toml").write_text('stores = ["replica"]')
    assert "quotes" in replay("forget", "jose", "pena", status=2).stderr
    replay("forget", "jose pena")
    assert remaining(project.find()) == {other.id}


def test_a_word_of_the_prompt_erases_nothing_without_yes(project, replay):
    made = Calls()
    store(project, [made.chat(f"Question {number}") for number in range(60)])
    assert "--yes" in replay("forget", "carrier", status=2).stderr
    assert len(remaining(project)) == 60
    replay("forget", "carrier", "--yes")
    assert remaining(project) == set()


def test_a_store_that_cannot_be_searched_is_not_reported_as_clean(project, replay, monkeypatch):
    store(project, Calls().dialogue(*ANA))
    monkeypatch.setenv("RELEVO_KEY", Key.generate().export())
    assert "another key" in replay("forget", "ana.ruiz@correo.es", status=3).stderr


def test_a_corrected_case_goes_from_old_runs_and_labels_and_a_prompt_is_named(project, replay):
    suite = project.evals / "support"
    (suite / "cases").mkdir(parents=True)
    case = suite / "cases" / "late.yaml"
    case.write_text("input: Soy Ana Ruiz\nexpect: [{contains: Ana Ruiz}]\n")
    (suite / "cases" / "other.yaml").write_text("input: Hola\nexpect: [{contains: Hola}]\n")
    with serve() as provider:
        (project.root / "replay.toml").write_text(provider.table())
        replay("--against", "local:small", "--baseline", "local:big")
    label(suite, "late", "Soy Ana Ruiz")
    case.write_text("input: Soy Eva Gil\n")
    (notes := suite / "prompt.md").write_text("Be kind to Ana Ruiz.")
    assert len(holding(project.root, b"Ana Ruiz")) > 2

    assert replay("forget", "ana ruiz").stdout == "evals/support/prompt.md\n"
    assert holding(project.root, b"Ana Ruiz") == [notes]
    assert [each.id for each in load_run(project).cases] == ["support/other"]


@pytest.mark.parametrize(("typed", "status", "left"), [(b"\n", 1, 2), (b"y\n", 0, 0)])
def test_a_terminal_is_asked_first(project, typed, status, left):
    store(project, Calls().dialogue(*ANA))
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    command = [sys.executable, "-m", "relevo", "forget", "ana.ruiz@correo.es"]
    done = subprocess.run(command, stdin=terminal, capture_output=True, timeout=120)
    os.close(keyboard)
    os.close(terminal)
    assert b"Erase for good?" in done.stderr
    assert (done.returncode, len(remaining(project))) == (status, left)


def test_several_processes_find_a_name_that_is_split_over_two_fields(project, monkeypatch):
    monkeypatch.setattr(forget, "_AT_ONCE", 7)
    monkeypatch.setattr(index, "_RECORDS_FOR_A_POOL", 10)
    made = Calls()
    for number in range(30):
        surname = "Peña" if number % 2 else "Gil"
        made.chat(f'{{"first_name": "José", "last_name": "{surname}", "visit": {number}}}')
    store(project, made.made)
    found = forget.find(project, Mentions(["jose pena"]))
    assert found.exchanges == {exchange.id for exchange in made.made[1::2]}
