import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.recording import ANSWER, KEY, Provider, recording

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


@pytest.mark.installs
def test_the_recorder_runs_from_its_requirements_without_torch(tmp_path):
    """Installs as the container recipe does, from the package index."""
    source, python = tmp_path / "source", tmp_path / "venv" / "bin" / "python"
    source.mkdir()
    for line in (DEPLOY / "Dockerfile").read_text().splitlines():
        if line.startswith("COPY") and " /source" in line:
            for name in line.split()[1:-1]:
                copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
                copy(ROOT / name, source / Path(name).name)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", python.parents[1]], check=True)
    install = [sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-compile"]
    subprocess.run([*install, "-r", source / "requirements.txt"], check=True)
    subprocess.run([*install, "--no-deps", source], check=True)
    for heavy in ("torch", "numpy"):
        assert subprocess.run([python, "-c", f"import {heavy}"], capture_output=True).returncode

    assert subprocess.check_output([python.with_name("replay"), "key"]).startswith(b"relevo-public")
    with (
        Provider() as provider,
        recording(
            tmp_path / "data", {"up": provider.url}, "--sample", "0.999999", python=python
        ) as proxy,
    ):
        assert proxy.recorded(proxy.call()).response == ANSWER
        proxy.stop()


@pytest.mark.parametrize(
    ("env", "missing"),
    [({}, "RELEVO_PUBLIC_KEY"), ({"RELEVO_PUBLIC_KEY": str(KEY.public)}, "RELEVO_TOKEN")],
)
def test_the_container_needs_a_public_key_and_a_token(tmp_path, env, missing):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"
    done = subprocess.run(
        [DEPLOY / "entrypoint"],
        cwd=tmp_path,
        env={"PATH": path, **env},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and missing in done.stderr
    assert list(tmp_path.iterdir()) == []
