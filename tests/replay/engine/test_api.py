import asyncio
import gc
import subprocess
import sys

import pytest

import relevo
from support.lab import right


def test_assert_safe_says_why_not(lab):
    lab.cases(120)
    lab.provider.answer = lambda call: "No." if call.model == "bad" else right(call)
    relevo.assert_safe(relevo.replay(against="local:new"))
    with pytest.raises(AssertionError, match=r"local:bad.*worse"):
        relevo.assert_safe(relevo.replay(against="local:bad"))


async def test_the_blocking_form_works_inside_a_running_loop(lab):
    lab.cases(2)
    assert relevo.replay("local:new").baseline.cases == 2
    assert relevo.dry_run("local:new").calls == 4
    with pytest.raises(relevo.UserError, match="no provider"):
        relevo.replay("nowhere:new")


async def test_runs_side_by_side_share_the_caches(lab):
    lab.cases(2, expect=[{"must": "is polite"}])
    lab.provider.answer = lambda call: '{"verdict": "yes"}'
    runs = (relevo.replay_async(f"local:{name}", judge="local:judge") for name in ("a", "b"))
    first, second = await asyncio.gather(*runs)
    assert first.run != second.run
    assert first.complete and second.complete


def test_a_project_elsewhere_and_a_mistyped_option(lab, tmp_path, monkeypatch):
    lab.cases(1)
    monkeypatch.chdir(tmp_path)
    assert relevo.replay("local:new", project=lab.root / "evals").cases == 1
    with pytest.raises(TypeError, match="budgt"):
        relevo.replay("local:new", budgt=1)


async def test_runs_leave_the_garbage_collector_as_they_found_it(lab):
    lab.cases(2)
    before = gc.get_threshold()
    gc.set_threshold(700, 11, 12)
    try:
        await asyncio.gather(relevo.replay_async("local:a"), relevo.replay_async("local:b"))
        assert gc.get_threshold() == (700, 11, 12)
    finally:
        gc.set_threshold(*before)


def test_a_dry_run_does_not_import_the_http_client(lab):
    lab.cases(2)
    program = "import sys, relevo; print(relevo.dry_run('local:new').calls, *sys.modules)"
    calls, *loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert calls == "4" and "aiohttp" not in loaded
