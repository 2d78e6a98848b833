"""Downloads the local models before the tests start, so that no test's time limit covers that."""

from relevo.downloads import EMBEDDER, fetch
from relevo.privacy.models import MODELS

if __name__ == "__main__":
    fetch([*MODELS, EMBEDDER], "`.venv/bin/pytest -m 'not models'` needs none.")
