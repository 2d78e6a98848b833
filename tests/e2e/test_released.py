"""A whole project that each release made opens, regrades and takes another harvest."""

import json
import re
import shutil
from pathlib import Path

import pytest

from relevo.cases import load_suites
from relevo.cases.labels import read_labels
from relevo.project import Project
from support.agent_provider import serve_agents
from support.agents import agent
from support.provider import serve

RELEASED = Path(__file__).parents[2] / "fixtures" / "released"
RUN = "20270102-153850-c8d00c"
AGENT_RUN = "20270103-015233-45aa4c"
RECOMMENDATION = "20270103-015241-351267"
UNUSED_ARGUMENT_RUN = "20270104-110605-04b73b"


def answer(call):
    if call.model != "judge":
        return "You can return it within 14 days."
    graded = json.loads(call.question)
    if "answer" not in graded:
        return json.dumps({"reasoning": "They are alike.", "verdict": "tie"})
    verdict = "no" if "cannot" in graded["answer"] else "yes"
    return json.dumps({"reasoning": "Compared.", "verdict": verdict})


@pytest.fixture
def enter(tmp_path, monkeypatch):
    """Makes a copy of a release's project the current folder, with its models at a URL."""

    def copy(release, url):
        root = shutil.copytree(RELEASED / release / "project", tmp_path / "project")
        (root / "state").rename(root / ".relevo")
        monkeypatch.chdir(root)
        monkeypatch.setenv("RELEVO_KEY", (RELEASED / release / "key.txt").read_text())
        config = root / "replay.toml"
        config.write_text(re.sub(r"http://[\d.:]+", url, config.read_text()))

    return copy


@pytest.fixture
def provider(enter):
    """The project of 0.1.0, and its models."""
    with serve(answer) as served:
        enter("0.1.0", served.url)
        yield served


@pytest.fixture
def agents(enter):
    """The project of 0.2.0, and its models."""
    with serve_agents({"old": agent(), "new": agent()}) as served:
        enter("0.2.0", served.url)
        yield served


def case_files():
    return {path: path.read_text() for path in Path("evals/shop").glob("[cn]*/*.yaml")}


def test_all_that_it_stored_opens(provider, replay):
    (suite,) = load_suites(Project.find())
    assert len(suite.cases) == 7
    assert len(read_labels(suite.path)) == 12
    assert re.search(r"^\W*all\W+8\W", replay("traffic").stdout, re.MULTILINE)
    assert RUN in replay("history").stdout
    report = json.loads(replay("report", RUN, "--format", "json", status=None).stdout)
    assert (report["cases"], report["candidates"][0]["model"]) == (6, "local:new")
    assert report["spent_usd"] == pytest.approx(0.0045)
    assert "Mohamed Blackwell" in replay("report", "--format", "html", status=None).stdout
    replay("scan")
    assert not provider.calls


def test_its_run_is_regraded_and_reused_without_asking_its_models_again(provider, replay):
    regraded = replay("--regrade", RUN, "--no-embeddings", "--json", status=None)
    (candidate,) = json.loads(regraded.stdout)["candidates"]
    assert (candidate["cases"], candidate["missing"]) == (6, 0)
    assert candidate["pass_rate"]["value"] == pytest.approx(5 / 6)
    assert {call.model for call in provider.calls} <= {"judge"}

    replay("--against", "local:other", "--baseline-run", RUN, "--no-embeddings", status=None)
    assert {call.model for call in provider.calls} - {"judge"} == {"other"}


@pytest.mark.parametrize("options", [(), ("--rules-only",)])
def test_a_harvest_adds_only_the_new_call_with_the_old_surrogates(provider, replay, options):
    before = case_files()
    replay("harvest", "--suite", "shop", "--all", *options)
    after = case_files()
    (added,) = after.keys() - before.keys()
    assert {path: after[path] for path in before} == before
    # The first is Marta Quintero in the old cases, and the second stands for the missed value.
    assert "Teresita Arnaiz" in after[added] and "Ask gimeno" in after[added]


def test_a_person_is_erased_from_it(provider, replay):
    done = replay("forget", "Oliver Brandt", "--yes")
    assert "shop-returns-d17165-01-8b36" in done.stdout + done.stderr
    assert re.search(r"^\W*all\W+7\W", replay("traffic").stdout, re.MULTILINE)
    assert "Blackwell" not in replay("report", "--format", "html", status=None).stdout


def test_all_that_an_agents_project_stored_opens(agents, replay):
    (suite,) = load_suites(Project.find())
    assert len(suite.cases) == 11
    assert "29 calls in 6 conversations" in replay("traffic").stdout
    assert AGENT_RUN in replay("history").stdout
    assert "too little traffic" in replay("report", RECOMMENDATION, status=None).stdout
    for command in (("report", AGENT_RUN, "--format", "json"), ("--regrade", AGENT_RUN, "--json")):
        (candidate,) = json.loads(replay(*command, status=None).stdout)["candidates"]
        (fault,) = candidate["actions"]["faults"]
        assert (candidate["cases"], fault["tool"], fault["argument"]) == (11, "refund", "amount")
    replay("scan")
    assert not agents.seen


def test_an_agents_suite_gains_only_the_new_turn_and_runs(agents, replay):
    before = case_files()
    replay("harvest", "--suite", "shop", "--all")
    after = case_files()
    (added,) = after.keys() - before.keys()
    assert {path: after[path] for path in before} == before
    # This stands for Marta Quintero in the old cases.
    assert "Raquel Fabra" in after[added]

    replay("accept")
    done = replay("--against", "local:new", "--no-judge", "--no-embeddings", "--json", status=None)
    (candidate,) = json.loads(done.stdout)["candidates"]
    assert (candidate["cases"], candidate["pass_rate"]["value"]) == (12, 1)


def test_a_run_that_ignored_an_argument_is_regraded_and_its_suite_grows(enter, replay):
    def regrade(status=None):
        return replay("--regrade", UNUSED_ARGUMENT_RUN, "--json", status=status)

    with serve_agents({}) as served:
        enter("0.3.0", served.url)
        assert "16 calls in 4 conversations" in replay("traffic").stdout
        assert UNUSED_ARGUMENT_RUN in replay("history").stdout
        (candidate,) = json.loads(regrade().stdout)["candidates"]
        assert (candidate["cases"], candidate["skipped"]) == (3, 0)

        before = case_files()
        replay("harvest", "--suite", "shop", "--all")
        (added,) = case_files().keys() - before.keys()
        assert "Amaya Vendrell" in added.read_text()

        settings = Path("evals/shop/suite.yaml")
        settings.write_text(settings.read_text().replace("[amount]", "[]"))
        assert "have changed since the run" in regrade(status=2).stderr
        assert not served.seen
