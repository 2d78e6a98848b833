"""Install Presidio with its default English model on first use, and run it on sets of texts.

Set RELEVO_PRESIDIO_PYTHON to use an interpreter that has both already.
"""

import json
import os
import tempfile
from pathlib import Path

from benchmarks.harness import PEERS, loopback_only, measure


def presidio_python() -> Path:
    """conda-forge is where spaCy's model is published as a package."""
    folder = PEERS / "presidio"
    if not (folder / "installed").exists():
        packages = ["python=3.11", "pip", "spacy", "spacy-model-en_core_web_lg"]
        measure(["micromamba", "create", "-y", "-p", folder, "-c", "conda-forge", *packages])
        measure([folder / "bin" / "pip", "install", "presidio-analyzer", "presidio-anonymizer"])
        (folder / "installed").touch()
    return folder / "bin" / "python"


def run_presidio(sets: dict[str, list[str]]) -> dict[str, dict]:
    python = os.environ.get("RELEVO_PRESIDIO_PYTHON") or presidio_python()
    with tempfile.TemporaryFile("w+") as texts, loopback_only() as isolated:
        json.dump(sets, texts)
        texts.seek(0)
        script = Path(__file__).with_name("presidio_peer.py")
        return json.loads(measure([*isolated, python, script], stdin=texts).output)
