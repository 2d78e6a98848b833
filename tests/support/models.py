"""Downloads the local models before the tests start, so that no test's time limit covers that."""

from relevo.anonymize.models.loading import MODELS
from relevo.local_models.downloads import EMBEDDER, fetch

if __name__ == "__main__":
    fetch([*MODELS, EMBEDDER], "`.venv/bin/pytest -m 'not models'` needs none.")
