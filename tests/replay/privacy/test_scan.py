import json
import shutil

import pytest
from benchmarks.anonymize import conversations

from relevo.cases import load_suites
from relevo.privacy.leftovers import leftovers
from relevo.privacy.missed import add_missed
from relevo.privacy.scan import scan
from relevo_proxy.keys import key_path, load_key

TALK = [
    {"role": "system", "content": "You answer for a shop, whose phone is +34 911 23 45 67. " * 12},
    {"role": "user", "content": "Soy Ana Ruiz, pedido 48213. ana@correo.es"},
    {"role": "assistant", "content": "Gracias, Ana. El pedido 48213 lo tiene zorblat."},
]


def write(project, name, text):
    path = project.evals / "shop" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def found(project):
    return [(one.path.name, one.line, one.kind, one.value) for one in scan(project).findings]


@pytest.fixture
def harvested(project, replay):
    conversations.record(project, load_key(create=True).public, [{"id": "a", "messages": TALK}])
    replay("harvest", "--all", "--accept", "--rules-only", "--suite", "shop")
    (path,) = (project.evals / "shop" / "cases").glob("*.yaml")
    return path


def test_a_teammate_without_the_key_sees_real_values_and_no_surrogates(project, replay, harvested):
    key_path().unlink()
    shutil.rmtree(project.state)
    assert "no personal data" in replay("scan", "--rules-only").stderr

    lines = harvested.read_text().count("\n")
    harvested.write_text(harvested.read_text() + "# she rang from 655 01 92 83\n")
    done = replay("scan", "--rules-only", "--json", status=1)
    assert json.loads(done.stdout) | {"path": ""} == {
        "path": "",
        "line": lines + 1,
        "kind": "phone",
        "value": "6** ** ** **",
    }
    assert not key_path().exists()


def test_the_command_finds_a_name_that_only_the_tagger_sees(project, replay):
    write(project, "cases/a.yaml", "input: The parcel for Marta Olmedo never came.\n")
    assert "a.yaml:1: person: Marta Olmedo" in replay("scan", "--show", status=1).stdout
    replay("scan", "--models", status=1)
    replay("scan", "--rules-only")


def test_a_missed_value_tops_the_leftovers_and_is_then_looked_for(project, harvested):
    (suite,) = load_suites(project)
    first = leftovers(suite.cases)[0]
    assert (first.word, first.cases) == ("zorblat", (suite.cases[0].id,))

    add_missed(project, "zorblat")
    assert found(project) == []
    write(project, "cases/again.yaml", "input: ask zorblat\n")
    assert found(project) == [("again.yaml", 1, "person", "zorblat")]


def test_every_kind_of_file_is_read(project):
    write(project, "cases/pedido-77310.yaml", "conversation: ticket-17\ninput: hola\n")
    write(project, "cases/broken.yaml", "input: [\n  DNI 12345678Z")
    write(project, "prompts/system.md", "Rules.\nEscalate to ana@correo.es")
    assert found(project) == [
        ("broken.yaml", 2, "national_id", "12345678Z"),
        ("pedido-77310.yaml", 1, "order_id", "77310"),
        ("system.md", 2, "email", "ana@correo.es"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "# relevo: fictional\ninput: Soy Ana Ruiz\n",
        "input: Soy Ana Ruiz\nsurrogates: {person: [Ana Ruiz]}\n",
        "input: write to someone@example.com from 192.0.2.7\n",
    ],
)
def test_made_up_values_can_be_declared(project, text):
    write(project, "cases/a.yaml", text)
    assert found(project) == []


def test_an_audit_label_may_quote_its_own_cases_surrogates_only(project):
    write(project, "cases/a.yaml", "input: Soy Ana Ruiz\nsurrogates: {person: [Ana Ruiz]}\n")
    label = {
        "case": "a",
        "run": "20270102-1",
        "task": {"question": "Soy Ana Ruiz"},
        "answers": ["Hola Pedro Gimeno"],
    }
    write(project, "labels.jsonl", json.dumps(label) + "\n")
    assert found(project) == [("labels.jsonl", 1, "person", "Pedro Gimeno")]
