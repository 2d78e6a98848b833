import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from distributed import Client

from relevo.privacy.anonymizer import purge_caches
from support.harvesting import Recorder
from support.processes import free_port
from support.recording import eventually

NAMES = ["dave okafor", "Marta Olmedo", "Priya Raman", "nuria casals", "Wei Chen", "Blas Ferrán"]


def suite(project, name):
    new = project.evals / name / "new"
    return {path.relative_to(new): path.read_bytes() for path in new.rglob("*.*")}


@pytest.mark.models
@pytest.mark.timeout(900)
def test_a_cluster_that_loses_a_worker_gives_the_same_cases(project, replay):
    traffic = Recorder(project)
    for name in NAMES:
        traffic.chat(f"the parcel for {name} went to the neighbour at 14 Larch Road again")
    traffic.flush()
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:

        def start(*arguments):
            process = subprocess.Popen(arguments, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        dask, local = Path(sys.executable).with_name("dask"), ["--host", "127.0.0.1"]
        quiet = [*local, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        start(dask, "scheduler", *quiet, "--port", str(port))
        options = [*quiet, "--no-nanny", "--nthreads", "1", "--memory-limit", "0"]
        workers = {name: start(dask, "worker", address, *options, "--name", name) for name in "ab"}
        client = stack.enter_context(Client(address, timeout=120, set_as_default=False))
        client.wait_for_workers(2, timeout=120)

        harvest = start(
            sys.executable, "-m", "relevo", "harvest", "--suite", "far", "--cluster", address
        )
        busy = eventually(lambda: [at for at, tasks in client.processing().items() if tasks], 200)
        workers[client.scheduler_info()["workers"][busy[0]]["name"]].kill()
        assert harvest.wait(600) == 0

    # Without this, the local harvest would reuse what the cluster found.
    purge_caches(project)
    replay("harvest", "--suite", "near")
    assert suite(project, "far") == suite(project, "near")
    assert len(suite(project, "far")) > len(NAMES)
    assert b"Olmedo" not in b"".join(suite(project, "far").values())
