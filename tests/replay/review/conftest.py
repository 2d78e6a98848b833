import asyncio
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from relevo.project import Project
from relevo.review.labelling import LabellingOptions
from relevo.review.server import serving
from relevo.runs import run_ids
from support import judged
from support.agents import open_shop
from support.browser import HOSTILE, browser, visit  # noqa: F401
from support.harvesting import write


@contextmanager
def in_a_thread(manager):
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    def finish(step):
        return asyncio.run_coroutine_threadsafe(step, loop).result()

    try:
        yield finish(manager.__aenter__())
        finish(manager.__aexit__(None, None, None))
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@pytest.fixture
def review(project):
    """Starts the page's server on the project, and gives its addresses."""
    with ExitStack() as servers:
        yield lambda **options: servers.enter_context(
            in_a_thread(serving(Project.find(project.root), (), LabellingOptions(**options)))
        )


@pytest.fixture(scope="module", autouse=True)
def judged_folder(tmp_path_factory):
    """Made before the browser starts, since the provider needs an event loop in this thread."""
    root = tmp_path_factory.mktemp("judged")
    with pytest.MonkeyPatch.context() as patch, judged.provider(HOSTILE) as served:
        patch.chdir(root)
        judged.write_suite(Project.find(), served, size=4, text=HOSTILE)
        judged.run_suite(Project.find())
        judged.without_rubrics(Project.find())
        judged.run_suite(Project.find())
    return root


@pytest.fixture
def agent_suite(project):
    """Harvest two turns of one conversation, in a thread, as the browser has this one's loop."""

    def harvest():
        with open_shop(project) as shop:
            shop.record([1], thanks=True)
            shop.harvest()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(harvest).result()


@pytest.fixture
def after_a_run(project, judged_folder):
    shutil.copytree(judged_folder, project.root, dirs_exist_ok=True)
    write(project, "suite.yaml", judged.SUITE.format(question=judged.LAX))
    shutil.rmtree(project.state / "runs" / run_ids(project)[-1])


@pytest.fixture
def after_a_comparison(project, judged_folder):
    shutil.copytree(judged_folder, project.root, dirs_exist_ok=True)
