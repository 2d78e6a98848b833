"""How quickly the HTML report and the review page answer, in Chromium.

python -m benchmarks.pages [--quick]
"""

import argparse
import contextlib
import os
import random
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import psutil
from msgspec.structs import replace
from playwright.sync_api import Browser, Page
from tests.support.browser import DESKTOP, chromium
from tests.support.runs import busy_run

from benchmarks.harness import REPLAY, measure, print_table
from relevo.project import Project
from relevo.runs import save_run
from relevo.runs.messages import Message
from relevo.runs.model import Run
from relevo.runs.routes import RouteCall, Step

ROUNDS = 5
_PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def random_texts() -> Callable[[int], str]:
    """Return a function that makes a text of so many made-up words."""
    rng = random.Random(0)
    words = ["".join(rng.choices("aeioulnrstdcmpñ", k=rng.randint(2, 8))) for _ in range(5000)]

    return lambda length: " ".join(rng.choices(words, k=length))


def wordy_run(size: int) -> Run:
    """Each answer has 100 words of its own, and each question and judge's reason 35."""
    text = random_texts()
    run = busy_run(size)
    cases = (
        replace(case, question=text(35), recorded=replace(case.recorded, text=text(100)))
        for case in run.cases
    )
    trials = (
        replace(
            trial,
            answer=replace(trial.answer, text=text(100)),
            grades=tuple(replace(g, reason=text(35)) if g.rubric else g for g in trial.grades),
        )
        for trial in run.trials
    )
    return replace(run, cases=tuple(cases), trials=tuple(trials))


def agent_run(size: int) -> Run:
    """Each case is a conversation of its own, of 62 messages and 30 KB, and a turn of three calls.

    All share a prompt of 9 KB, whose first line differs.
    """
    text = random_texts()
    rules = "\n".join(text(25) for _ in range(60))

    def exchange() -> tuple[Message, ...]:
        call = Message("call", f'{{"query": "{text(4)}"}}', "search")
        result = Message("result", text(180), "search")
        return Message("user", text(15)), call, result, Message("assistant", text(40))

    run = wordy_run(size)
    routes = {
        case.id: tuple(
            Step(calls=(RouteCall(name="search", arguments={"query": text(4)}, result=text(180)),))
            for _ in range(3)
        )
        for case in run.cases
    }
    cases = (
        replace(
            case,
            is_turn=True,
            route=routes[case.id],
            messages=(
                Message("system", f"The customer is {text(2)}.\n{rules}"),
                *(message for _ in range(15) for message in exchange()),
                Message("user", "Yes please"),
            ),
        )
        for case in run.cases
    )
    trials = (replace(trial, route=routes[trial.case]) for trial in run.trials)
    return replace(run, cases=tuple(cases), trials=tuple(trials))


def until(page: Page, action: Callable[[], object], condition: str) -> float:
    """Seconds from an action until the page has drawn its result."""
    start = time.perf_counter()
    action()
    while not page.evaluate(f"Boolean({condition})"):
        page.evaluate(_PAINTED)
        if time.perf_counter() - start > 120:
            raise TimeoutError(condition)
    page.evaluate(_PAINTED)
    return time.perf_counter() - start


def key_ms(page: Page, key: str) -> float:
    """The median time from a key until another case is on the screen."""
    title = "document.querySelector('.pane h3').textContent"
    times = [
        until(page, lambda: page.keyboard.press(key), f"{title} !== {page.evaluate(title)!r}")
        for _ in range(2 * ROUNDS)
    ]
    return 1000 * statistics.median(times)


def search_ms(page: Page) -> float:
    narrowed = "document.querySelector('.count').textContent.includes(' of ')"
    return 1000 * until(page, lambda: page.fill("[type=search]", "zzz"), narrowed)


def browser_cpu_s() -> float:
    total = 0.0
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(child.cpu_times()[:4])
    return total


def report_row(browser: Browser, folder: Path, run: Run) -> list[object]:
    folder.mkdir()
    save_run(Project.find(folder), run)
    written = measure([REPLAY, "report", "--format", "html"], ok=(0, 1), cwd=folder)
    path = folder / "report.html"
    path.write_text(written.output)
    opening, cpu_s = [], []
    for _ in range(ROUNDS):
        page = browser.new_page(viewport=DESKTOP)
        before = browser_cpu_s()
        visit = partial(page.goto, path.as_uri())
        opening.append(until(page, visit, "document.querySelector('.answer')"))
        cpu_s.append(browser_cpu_s() - before)
        rest = key_ms(page, "j"), search_ms(page)
        page.close()
    megabytes = path.stat().st_size / 1e6
    name = f"{len(run.cases):,}{' agent turns' if run.cases[0].is_turn else ''}"
    return [name, megabytes, written.cpu_s, *map(statistics.median, (opening, cpu_s)), *rest]


def new_cases(demo: Path, folder: Path, size: int) -> None:
    """The demo's harvested cases over again, each copy with its own order numbers."""
    shutil.copytree(demo, folder, ignore=shutil.ignore_patterns("cases", ".relevo", "harvested.*"))
    originals = [path.read_text() for path in sorted(demo.glob("evals/support/cases/*.yaml"))]
    for index in range(size):
        copy = index // len(originals)
        text = re.sub(
            r"(?<![\w.-])[1-9]\d{4}(?![\w-])",
            lambda found, copy=copy: str(10000 + (int(found[0]) + copy) % 90000),
            originals[index % len(originals)],
        )
        (folder / "evals" / "support" / "new" / f"case-{index:05}.yaml").write_text(text)


def review_row(browser: Browser, folder: Path, size: int) -> list[object]:
    page = browser.new_page(viewport=DESKTOP)
    command = [REPLAY, "review", "--no-open"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(command, cwd=folder, **options) as server:
        try:
            editing = "document.querySelector('.editor')"
            first = until(page, lambda: page.goto(server.stdout.readline()), editing)
            moving, accepting = key_ms(page, "j"), key_ms(page, "a")
            listed = "document.querySelector('.leftovers')"
            words = until(page, lambda: page.keyboard.press("w"), listed)
            page.keyboard.press("Escape")
            searching = search_ms(page)
            process = psutil.Process(server.pid)
            cpu_s, megabytes = sum(process.cpu_times()[:2]), process.memory_info().rss / 1e6
        finally:
            server.terminate()
            page.close()
    return [size, first, moving, accepting, searching, words, cpu_s, megabytes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only the smaller sizes")
    sizes = 1 if parser.parse_args().quick else 2
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        root = Path(scratch)
        os.environ["XDG_CONFIG_HOME"] = str(root / "config")
        reports = [(wordy_run, 1000), (wordy_run, 10000), (agent_run, 2000)][: 2 * sizes - 1]
        header = ["Report, cases", "MB", "Write, CPU s", "Open, s", "Open, CPU s"]
        print_table(
            [*header, "Next, ms", "Search, ms"],
            [report_row(browser, root / f"report-{n}", make(n)) for make, n in reports],
        )
        measure([REPLAY, "demo", "--quick", root / "demo"])
        rows = []
        for size in (400, 4000)[:sizes]:
            new_cases(root / "demo", root / f"review-{size}", size)
            rows.append(review_row(browser, root / f"review-{size}", size))
        header = ["Review, cases", "Command to first case, s", "Next, ms", "Accept, ms"]
        print_table([*header, "Search, ms", "Wait for words, s", "Server CPU s", "MB"], rows)


if __name__ == "__main__":
    main()
