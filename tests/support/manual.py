"""Runs a page of the manual: its titled blocks are files, and its `sh` blocks are one session."""

import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from support.processes import free_port

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.DOTALL | re.MULTILINE)


def follow(page, folder, swaps=()):
    """All that the page's commands print. Any command that fails, fails the test."""
    text = (ROOT / page).read_text()
    for old, new in {"8787": str(free_port()), **dict(swaps)}.items():
        text = text.replace(old, new)
    script = ["set -e"]
    for language, title, body in BLOCK.findall(text):
        if title:
            script.append(f"printf %s {shlex.quote(body)} > {title}")
        elif language == "sh":
            script.append(body)
    tools = os.environ.get("RELEVO_TEST_BIN", Path(sys.executable).parent)
    env = {**os.environ, "PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"}
    with tempfile.TemporaryFile("w+") as log:
        shell = subprocess.Popen(
            ["bash", "-c", "\n".join(script)],
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            status = shell.wait()
        finally:
            # A failed step would leave its proxy running.
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGTERM)
        log.seek(0)
        printed = log.read()
    assert status == 0, printed
    assert "Traceback" not in printed
    return printed
