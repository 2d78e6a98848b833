"""The demo's steps. Each is the real command, run in the demo's folder."""

import asyncio
import re
import shlex
import sys
from asyncio.subprocess import DEVNULL, PIPE
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
import click

from relevo.cases import edit, load_suites
from relevo.cases.formats import SUITE_FILE
from relevo.cases.schema import SUITE_SCHEMA, modeline
from relevo.cases.writing import dump
from relevo.console import say
from relevo.demo import replies, shop, stand_ins
from relevo.formats import write_atomic
from relevo.project import CONFIG_NAME, Project
from relevo_proxy.dialects import decode_request
from relevo_proxy.errors import UserError

SUITE = "support"
_SETTINGS = f"""\
{modeline(f"../{SUITE_SCHEMA}")}\
# What the shop expects of every reply. Small talk would pass this too, so it is only a constraint:
# it counts in the pass rate and settles no case. Each case adds the facts of its own answer.
expect:
  - not_contains: [SEUR, DHL, MRW]   # the policy: never name the carrier
"""
_REPLAY = (sys.executable, "-m", "relevo")


def free_folder(wanted: Path | None) -> Path:
    """An earlier demo's folder may hold the user's edits, so it is never reused."""
    if wanted is None:
        names = (Path(f"relevo-demo-{n}" if n > 1 else "relevo-demo") for n in count(1))
        wanted = next(name for name in names if not name.exists())
    elif wanted.exists() and any(wanted.iterdir()):
        raise UserError(f"{wanted} is not empty. Name a new folder for the demo.")
    return wanted


async def tour(folder: Path, quick: bool) -> None:
    async with stand_ins.serving() as port:
        write_atomic(folder / CONFIG_NAME, stand_ins.CONFIG.format(port=port))
        write_atomic(folder / "evals" / SUITE / SUITE_FILE, _SETTINGS)
        _step("1/3 The shop answers 40 tickets through the proxy", "record")
        tickets = await _record(folder)

        harvest = ["harvest", "--suite", SUITE, "--all", "--accept", *["--no-embeddings"] * quick]
        _step("2/3 The calls become anonymized cases", *harvest)
        await _run(folder, harvest)
        _write_expectations(Project.find(folder), tickets)

        against = ["--against", stand_ins.CHEAPER, *["--no-embeddings"] * quick]
        _step("3/3 Both stand-ins answer the cases again", *against)
        # Status 1 is the verdict `worse`, which is the demo's point.
        await _run(folder, against, fine=(0, 1))
    say(
        f"\nThe cases, with made-up customers, are in {folder}/evals/{SUITE}/cases. To explore:\n"
        f"  cd {shlex.quote(str(folder))}\n"
        "  replay report --format html > report.html\n"
        "  replay review\n"
        "  replay traffic\n"
        f"  replay demo --serve &     # then: replay {' '.join(against)}"
    )


async def serve(project: Project) -> None:
    provider = project.config.providers.get(stand_ins.CURRENT.partition(":")[0])
    if provider is None:
        raise UserError("This is not a demo's folder. Run `replay demo`, then cd to its folder.")
    port = urlsplit(provider.url).port or 0
    try:
        async with stand_ins.serving(port):
            say(f"Serving {stand_ins.CURRENT} and {stand_ins.CHEAPER} on port {port}.")
            await asyncio.Future()
    except OSError:
        raise UserError(
            f"Port {port} is busy. Change it in {CONFIG_NAME}, in both places."
        ) from None


def _step(title: str, *arguments: str) -> None:
    say(f"\n{click.style(title, bold=True)}\n$ replay {' '.join(arguments)}")


async def _record(folder: Path) -> dict[str, shop.Ticket]:
    """Each ticket, by the id of its exchange."""
    proxy = await asyncio.create_subprocess_exec(
        *_REPLAY, "record", "--port", "0", cwd=folder, stdin=DEVNULL, stdout=PIPE
    )
    assert proxy.stdout
    provider, model = stand_ins.CURRENT.split(":")
    try:
        origin = re.search(r"http://[\d.:]+", (await proxy.stdout.readline()).decode())
        if origin is None:
            raise click.exceptions.Exit(await proxy.wait())
        base_url = f"{origin[0]}/{provider}/v1"
        say(f"export OPENAI_BASE_URL={base_url}")
        async with aiohttp.ClientSession(raise_for_status=True) as session:

            async def send(ticket: shop.Ticket) -> tuple[str, shop.Ticket]:
                async with session.post(
                    f"{base_url}/chat/completions",
                    json=shop.request_for(ticket, model),
                    headers={"x-relevo-category": ticket.category},
                ) as response:
                    await response.read()
                    return response.headers.get("x-relevo-id", ""), ticket

            return dict(await asyncio.gather(*map(send, shop.tickets())))
    finally:
        if proxy.returncode is None:
            proxy.terminate()
        await proxy.communicate()


async def _run(folder: Path, arguments: list[str], fine: tuple[int, ...] = (0,)) -> None:
    process = await asyncio.create_subprocess_exec(*_REPLAY, *arguments, cwd=folder, stdin=DEVNULL)
    if (status := await process.wait()) not in fine:
        raise click.exceptions.Exit(status)


def _write_expectations(project: Project, tickets: dict[str, shop.Ticket]) -> None:
    """What a person would do next: add to each case what a right answer must hold."""
    (suite,) = load_suites(project, [SUITE])
    for case in suite.cases:
        orders = replies.looked_up(decode_request(case.request))["orders"]
        ticket = tickets[case.source_id or ""]
        written = shop.expectations(ticket, [order["order_id"] for order in orders])
        edit.update(project, case.id, expect=dump(written) + edit.read_expect(case))
    say(f"The shop wrote what each of the {len(suite.cases)} answers must hold, under `expect`.")
