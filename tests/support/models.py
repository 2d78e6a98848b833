"""Downloads the embedding model before the tests start, outside every test's time limit."""

from relevo.console import TERMINAL
from relevo.local_models.embedder import DEFAULT_MODEL

if __name__ == "__main__":
    DEFAULT_MODEL.fetch(TERMINAL, "`make test-quick` needs none.")
