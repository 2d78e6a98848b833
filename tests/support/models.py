"""Downloads the local models before the tests start, so that no test's time limit covers that."""

from relevo.anonymize.models.loading import MODELS
from relevo.console import TERMINAL
from relevo.local_models.embedder import DEFAULT_MODEL

if __name__ == "__main__":
    for model in (*MODELS, DEFAULT_MODEL):
        model.fetch(TERMINAL, "`make test-quick` needs none.")
