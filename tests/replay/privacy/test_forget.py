import json
import os
import pty
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

from relevo.anonymize import missed_values, purge_caches
from relevo.cases import load_suites
from relevo.cases.labels import Asked, Labelled, LabelledAnswer, read_labels, save_labels
from relevo.cli import main
from relevo.privacy import forget, recordings
from relevo.privacy.mentions import Mentions
from relevo.privacy.missed import add_missed
from relevo.runs import load_run
from relevo.traffic import index, open_traffic
from relevo_graders import Answer
from relevo_proxy.keys import Key, load_key
from relevo_proxy.records import Feedback
from relevo_proxy.store import files
from relevo_proxy.store.writing import SegmentWriter
from support.harvesting import PROMPT, Recorder, cases, write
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
    her_ids = {exchange.id for exchange in hers}
    deleted, kept = (c.path for c in load_suites(project)[0].cases if c.source_id in her_ids)
    suite = kept.parents[1]
    for path in (deleted, kept):
        label(suite, path.stem, "My quokka costume is late")
    label(suite, "another", "Where is my wombat?")
    deleted.unlink()
    indexed = set(project.state.glob("index/*"))
    assert holding(project.state, b"quokka")

    shown = replay("forget", "--dry-run", "Ana.Ruiz@correo.es")
    assert "2 exchanges in 1 conversation" in shown.stderr
    assert len(remaining(project)) == 4

    done = replay("forget", "Ana.Ruiz@correo.es")
    assert done.stdout == shown.stdout == f"{kept.relative_to(project.root)}\n"
    assert "correo" not in done.stderr
    assert remaining(project) == {other.id}
    assert indexed and not any(path.exists() for path in indexed)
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
    monkeypatch.setattr(recordings, "_RECORDS_PER_JOB", 7)
    monkeypatch.setattr(index, "_RECORDS_FOR_A_POOL", 10)
    made = Calls()
    for number in range(30):
        surname = "Peña" if number % 2 else "Gil"
        made.chat(f'{{"first_name": "José", "last_name": "{surname}", "visit": {number}}}')
    store(project, made.made)
    found = recordings.find_recordings(project, Mentions(["jose pena"]))
    assert found.exchanges == {exchange.id for exchange in made.made[1::2]}


def find(project, *values):
    return forget.find(project.find(), Mentions(values))


def names(paths):
    return [path.name for path in paths]


@pytest.mark.parametrize("state", ["absent", "an empty mount point", "a dangling link"])
@pytest.mark.parametrize("has_own_store", [False, True])
def test_a_store_that_is_not_mounted_is_named(project, state, has_own_store):
    (project.root / "replay.toml").write_text('stores = ["web1"]')
    if state == "an empty mount point":
        (project.root / "web1").mkdir()
    elif state == "a dangling link":
        (project.root / "web1").symlink_to("gone")
    if has_own_store:
        store(project, Calls().dialogue(*ANA))
    done = CliRunner().invoke(main, ["forget", "ana.ruiz@correo.es"])
    assert done.exit_code == 3, done.stderr
    assert "web1" in done.stderr and "Mount it" in done.stderr
    assert "Erased" not in done.stderr and "No recorded" not in done.stderr


@pytest.mark.parametrize(
    ("closed", "mode"), [("web1", 0), ("web1/old", 0), ("web1/old/*.mdb", 0), ("web1/old", 0o500)]
)
def test_a_store_that_another_user_owns_is_named(project, closed, mode):
    (project.root / "replay.toml").write_text('stores = ["web1"]')
    store(project, Calls().dialogue(*ANA), project.root / "web1" / "old")
    command = [sys.executable, "-m", "relevo", "forget", "ana.ruiz@correo.es"]
    if os.geteuid() == 0:
        # Root reads any file, unless it gives that power up.
        if not shutil.which("setpriv"):
            pytest.skip("root cannot be refused a file here")
        command = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", *command]
    (path,) = project.root.glob(closed)
    path.chmod(mode)
    done = subprocess.run(command, input="", capture_output=True, text=True)
    path.chmod(0o700)
    assert done.returncode == 3, done.stderr
    assert str(path) in done.stderr and "Permission denied" in done.stderr
    assert "Erased" not in done.stderr

    sealed = files.blocks_after(next(project.root.glob("web1/old/*.mdb")), 0, 1)[0].body
    assert CliRunner().invoke(main, command[-2:]).exit_code == 0
    assert not holding(project.root, sealed)


PROFILE = PROMPT + "\n" + "Check each dose with a pharmacist before you answer. " * 12


@pytest.mark.parametrize("named", ["Patient name: Ana Ruiz.", ""])
def test_a_prompt_with_her_profile_is_listed_with_her_cases(project, named):
    traffic = Recorder(project)
    for question in ("Is it safe?", "How much?"):
        traffic.chat(f"{question} ana@correo.es", system=f"{PROFILE}\n{named} Has lupus.")
    for number in range(2):
        traffic.chat(f"Where is parcel {number}?", system="You track parcels for a shop. " * 20)
    traffic.harvest(accept=True)

    found = find(project, "Ana Ruiz" if named else "ana@correo.es")
    assert [path.parent.name for path in found.own_files] == ["prompts"]
    for path in (*found.cases, *found.own_files):
        path.unlink()
    assert not holding(project.evals, b"lupus")
    assert len(cases(project)) == 2


def test_a_prompt_that_other_cases_use_too_is_listed_by_her_surrogate(project):
    traffic = Recorder(project)
    for question in ("Is it safe?", "How much?"):
        traffic.chat(question, system=f"{PROFILE}\nPatient name: Ana Ruiz. Has lupus.")
    traffic.harvest(accept=True)
    (prompt,) = project.evals.glob("shop/prompts/*.md")
    write(project, "cases/mine.yaml", f"input: Hi\nsystem: {{file: prompts/{prompt.name}}}\n")
    found = find(project, "Ana Ruiz")
    assert (len(found.cases), found.own_files, found.other_files) == (2, (), (prompt,))


TABLE = """input,conversation
"My name is Ana Ruiz, and I have lupus",a
And what about the dose?,a
"My name is Eva Ruiz, and I have a cold",b
Write to ana.gil@correo.es or ring +34 612 345 678,c
"My name is Zorbalek, hello",d
"""


@pytest.mark.usefixtures("fixed_key")
@pytest.mark.parametrize("has_log", [True, False], ids=["soon after", "after the log has gone"])
def test_an_imported_row_is_found_with_its_conversation(project, replay, has_log):
    (project.root / "rows.csv").write_text(TABLE)
    replay("import", "rows.csv", "--suite", "shop", "--rules-only")
    assert not holding(project.evals, b"Ruiz") and not holding(project.evals, b"Zorbalek")
    if not has_log:
        purge_caches(project)

    def rows(value):
        return [int(name[4:8]) for name in names(find(project, value).cases)]

    first = rows("Ruiz, Ana")[0]
    assert rows("Ruiz, Ana") == [first, first + 1]
    assert rows("Ana.Gil@correo.es") == rows("612345678") == [first + 3]
    assert rows("zorbalek") == [first + 4]
    assert rows("Pedro Ruiz") == []
    assert forget.erase(project, find(project, "Ana Ruiz")) == []
    assert not (project.state / "replaced").exists()


@pytest.mark.usefixtures("fixed_key")
def test_a_case_is_found_after_its_exchange_has_expired(project):
    traffic = Recorder(project)
    hers = traffic.chat("My name is Ana Ruiz")
    traffic.chat("My name is Eva Gil")
    traffic.harvest()
    shutil.rmtree(project.state)
    assert find(project, "Ana Ruiz").cases == (traffic.case(hers).path,)


def test_a_broken_case_file_does_not_stop_an_erasure(project):
    store(project, Calls().dialogue(*ANA))
    broken = write(project, "cases/broken.yaml", "input: [\n  ana.ruiz@correo.es")
    found = find(project, "ana.ruiz@correo.es")
    assert (found.other_files, forget.erase(project, found)) == ((broken,), [])
    assert remaining(project) == set()


def test_what_a_killed_import_left_goes_even_when_nothing_is_found(project):
    killed = SegmentWriter(project.state_folder("store"), load_key(create=True).public)
    killed.write(Calls().dialogue(*ANA))
    assert CliRunner().invoke(main, ["forget", "--dry-run", "ana.ruiz@correo.es"]).exit_code == 0
    assert killed.path.exists()
    assert CliRunner().invoke(main, ["forget", "ana.ruiz@correo.es"]).exit_code == 0
    assert not killed.path.exists()


def test_a_host_with_only_the_public_key_is_erased_from(project, replay, tmp_path, monkeypatch):
    host = tmp_path / "host" / ".relevo" / "store"
    made = Calls()
    made.dialogue(*ANA)
    other = made.chat("Where is my wombat?")
    store(project, made.made, host)
    sealed = files.blocks_after(next(host.iterdir()), 0, 1)[0].body

    def copy_and_list():
        shutil.copytree(host, project.state_folder("store") / "web1", dirs_exist_ok=True)
        with open_traffic(project) as traffic:
            return list(traffic.table.ids), traffic.problems

    assert len(copy_and_list()[0]) == 3
    replay("forget", "ana.ruiz@correo.es", "--export", tmp_path / "erasures.json")
    assert copy_and_list() == ([other.id], [])

    with monkeypatch.context() as there:
        there.setenv("XDG_CONFIG_HOME", str(tmp_path / "no-key"))
        there.chdir(tmp_path / "host")
        assert "1 segment" in replay("forget", "--apply", tmp_path / "erasures.json").stderr
    assert not holding(host, sealed) and not (tmp_path / "no-key").exists()
    assert copy_and_list() == ([other.id], [])


def test_importing_a_log_again_does_not_bring_the_person_back(project, replay):
    log = project.root / "log.jsonl"
    chats = [
        [{"role": "user", "content": text}, {"role": "assistant", "content": "Noted."}]
        for text in ("I am Ana Ruiz", "Where is my wombat?")
    ]
    log.write_text("".join(json.dumps({"messages": chat}) + "\n" for chat in chats))
    replay("import", str(log))
    replay("forget", "--yes", "Ana Ruiz")
    (other,) = remaining(project)
    assert "Left out 1: `replay forget` erased it" in replay("import", str(log)).stdout
    assert remaining(project) == {other}


def test_a_person_who_is_only_in_the_log_of_replacements_is_erased(project, replay):
    (project.root / "rows.csv").write_text(TABLE)
    replay("import", "rows.csv", "--suite", "shop", "--rules-only")
    shutil.rmtree(project.evals / "shop")

    replay("forget", "Pedro Ruiz")
    assert (project.state / "replaced").exists()
    assert "log of replacements" in replay("forget", "Ana Ruiz").stderr
    assert not (project.state / "replaced").exists()
