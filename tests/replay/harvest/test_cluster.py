import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import trustme
from distributed import Client, Security

from relevo.anonymize import purge_caches
from support.harvesting import Recorder, cases
from support.processes import free_port
from support.provider import serve
from support.recording import eventually

QUESTIONS = [
    "When will my refund arrive?",
    "I want a refund for this jacket",
    "Can I get a refund to my card?",
    "I forgot my password",
    "How do I reset the password?",
    "The password is rejected at login",
]
NAMES = ["dave okafor", "Marta Olmedo", "Priya Raman", "nuria casals", "Wei Chen", "Blas Ferrán"]


def suite(project, name):
    new = project.evals / name / "new"
    return {path.relative_to(new): path.read_bytes() for path in new.rglob("*.*")}


def cosine(side):
    return next(one["pass_rate"]["value"] for one in side["graders"] if one["name"] == "cosine")


@pytest.fixture
def certificates(tmp_path, monkeypatch):
    """Every Dask process started here speaks TLS only. This is what a client needs."""
    authority, ca, pair = trustme.CA(), str(tmp_path / "ca.pem"), str(tmp_path / "pair.pem")
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pair)
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION", "True")
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TLS__CA_FILE", ca)
    for role in ("CLIENT", "SCHEDULER", "WORKER"):
        monkeypatch.setenv(f"DASK_DISTRIBUTED__COMM__TLS__{role}__CERT", pair)
    return Security(require_encryption=True, tls_ca_file=ca, tls_client_cert=pair)


@pytest.mark.models
@pytest.mark.timeout(900)
def test_a_cluster_that_loses_a_worker_gives_the_same_cases_and_scores(
    project, replay, certificates, monkeypatch, tmp_path
):
    traffic = Recorder(project)
    for name in NAMES:
        traffic.chat(f"the parcel for {name} went to the neighbour at 14 Larch Road again")
    for question in QUESTIONS:
        traffic.chat(question)
    traffic.flush()
    port = free_port()
    address = f"tls://127.0.0.1:{port}"
    with ExitStack() as stack:

        def start(*arguments):
            process = subprocess.Popen(arguments, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        dask = Path(sys.executable).with_name("dask")
        local = ["--host", "127.0.0.1", "--protocol", "tls"]
        quiet = [*local, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        start(dask, "scheduler", *quiet, "--port", str(port))
        options = [*quiet, "--no-nanny", "--nthreads", "1", "--memory-limit", "0"]
        workers = {name: start(dask, "worker", address, *options, "--name", name) for name in "ab"}
        client = Client(address, timeout=120, set_as_default=False, security=certificates)
        stack.enter_context(client).wait_for_workers(2, timeout=120)

        # The commands have no model of their own, so all that they know comes from the workers.
        bare = stack.enter_context(monkeypatch.context())
        bare.setenv("HF_HOME", str(tmp_path / "no models"))
        bare.setenv("HF_HUB_OFFLINE", "1")
        harvest = start(
            sys.executable, "-m", "relevo", "harvest", "--suite", "far", "--cluster", address
        )
        busy = eventually(lambda: [at for at, tasks in client.processing().items() if tasks], 200)
        workers[client.scheduler_info()["workers"][busy[0]]["name"]].kill()
        assert harvest.wait(600) == 0
        assert {"refund", "password"} < {case.category for case in cases(project)}

        recorded = cases(project)[0].recorded.answer.text
        with serve(answer=lambda call: recorded if call.model == "a" else "Pigs fly.") as provider:
            prices = '[prices."up:*"]\ninput = 0\noutput = 0\n'
            (project.root / "replay.toml").write_text(provider.table("up") + prices)
            models = ("--baseline", "up:a", "--against", "up:b")
            done = replay(*models, "--cluster", address, "--json", status=None)
        report = json.loads(done.stdout)
        assert [cosine(report["baseline"]), cosine(report["candidates"][0])] == [1, 0]

    # Without this, the local harvest would reuse what the cluster found.
    purge_caches(project)
    replay("harvest", "--suite", "near")
    assert suite(project, "far") == suite(project, "near")
    assert len(suite(project, "far")) > len(NAMES)
    assert b"Olmedo" not in b"".join(suite(project, "far").values())
