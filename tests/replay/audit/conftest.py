import pytest

from support import judged


@pytest.fixture
def provider():
    with judged.provider() as served:
        yield served


@pytest.fixture
def run(project, provider):
    """Eight cases, of which order-7 and order-8 are not accepted yet."""
    judged.write_suite(project, provider, new=(7, 8))
    return judged.run_suite(project)
