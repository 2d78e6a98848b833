"""On a full disk a command gives one message, and finishes its job once there is space."""

import shutil
import subprocess
import sys

import pytest

from relevo.runs import load_run
from relevo_proxy.keys import load_key
from support.lab import open_lab
from support.recording import stored
from support.traffic import Calls, store

# It runs a command on a small disk that only it can see, and copies the project back afterwards.
SCRIPT = """
project=$1 disk=$2 free_kb=$3; shift 3
mount -t tmpfs -o size=4m tmpfs "$disk" && cp -a "$project" "$disk/project" || exit 77
head -c "${free_kb}k" /dev/zero > "$disk/free"
cat /dev/zero > "$disk/filler" 2> /dev/null
rm "$disk/free"
(cd "$disk/project" && "$@")
status=$?
find "$project" -mindepth 1 -delete && cp -a "$disk/project/." "$project"
exit $status
"""
UNSHARE = ("unshare", "--user", "--map-root-user", "--mount")


@pytest.fixture
def on_full_disk(project, tmp_path):
    if (
        not shutil.which("unshare")
        or subprocess.run([*UNSHARE, "true"], capture_output=True).returncode
    ):
        pytest.skip("mounting is not allowed here")
    (disk := tmp_path / "disk").mkdir()

    def run(free_kb, *arguments):
        places = (project.root, disk, str(free_kb))
        command = [*UNSHARE, "sh", "-c", SCRIPT, "sh", *places, sys.executable, "-m", "relevo"]
        done = subprocess.run([*command, *arguments], input="", capture_output=True, text=True)
        if done.returncode == 77:
            pytest.skip("mounting is not allowed here")
        assert done.returncode in (2, 3) and "Traceback" not in done.stderr, done.stderr
        about_space = [
            line for line in done.stderr.splitlines() if "disk" in line or "space" in line
        ]
        assert len(about_space) == 1, done.stderr
        return done

    return run


@pytest.fixture
def recorded(project):
    made = Calls()
    made.chat("I am ana.ruiz@correo.es")
    for number in range(40):
        made.chat(f"Question {number}")
    store(project, made.made)
    return made.made


def test_traffic(project, recorded, on_full_disk, replay):
    on_full_disk(0, "traffic")
    assert "41" in replay("traffic").stdout


@pytest.mark.parametrize("free_kb", [0, 12, 20])
def test_forget(project, recorded, on_full_disk, replay, free_kb):
    (segment,) = project.stores[0].iterdir()
    before = segment.read_bytes()
    assert "Erased" not in on_full_disk(free_kb, "forget", "ana.ruiz@correo.es").stderr
    assert segment.read_bytes() == before
    replay("forget", "ana.ruiz@correo.es")
    assert segment.read_bytes() != before
    assert stored(*project.stores, key=load_key()) == recorded[1:]


@pytest.mark.parametrize("free_kb", [0, 12, 24, 64])
def test_a_run(project, on_full_disk, replay, free_kb):
    with open_lab(project.root) as lab:
        lab.cases(12)
        lab.provider.answer = lambda call: "A long answer. " * 400
        run = ("--against", "local:new", "--concurrency", "2")
        stopped = on_full_disk(free_kb, *run)
        replay(*(("--resume",) if "--resume" in stopped.stderr else run), status=None)
        assert [trial.status for trial in load_run(project).trials] == ["answered"] * 24
        # Only the calls that were under way when the disk filled up are made again.
        assert len(lab.provider.calls) <= 24 + 4, stopped.stderr
