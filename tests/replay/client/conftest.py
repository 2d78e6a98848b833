import pytest

from support.lab import open_lab


@pytest.fixture
def lab(project):
    with open_lab(project.root) as opened:
        yield opened
