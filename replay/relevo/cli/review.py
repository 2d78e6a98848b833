from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from relevo.cli.process import collect_garbage_rarely
from relevo.console import say

if TYPE_CHECKING:
    from relevo.project import Project
    from relevo.review import LabellingOptions


def browser_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add --port and --no-open to a command."""
    port = click.option(
        "--port",
        type=click.IntRange(0, 65535),
        default=0,
        metavar="PORT",
        help="The page's port on 127.0.0.1. [default: any free one]",
    )
    no_open = click.option("--no-open", is_flag=True, help="Print the address; open no browser.")
    return port(no_open(function))


@click.command()
@click.option("--suite", "suites", metavar="NAME", multiple=True, help="Only this suite. Repeats.")
@browser_options
def command(suites: tuple[str, ...], port: int, no_open: bool) -> None:
    """Go through new cases, or label answers, in the browser.

    See what was replaced, mark a value that was missed, add checks, set categories, and
    accept or drop each case. Every change is written to the case's file at once.

    \b
    Examples:
      replay review                          press ? on the page for its keys
      replay review --suite support
      replay review --port 8790 --no-open    over ssh -L 8790:127.0.0.1:8790
    """
    collect_garbage_rarely()

    from relevo.project import Project
    from relevo.review import LabellingOptions

    open_page(Project.find(), suites, LabellingOptions(), port, no_open)


def open_page(
    project: "Project",
    suites: tuple[str, ...],
    options: "LabellingOptions",
    port: int,
    no_open: bool,
    view: str = "cases",
) -> None:
    """Serve the review page until Ctrl-C, and open it in a browser unless `no_open`."""
    import asyncio
    import contextlib
    import sys
    import threading
    import webbrowser

    from relevo.review import serving

    # While slow work runs in the background, an action waits this long after each read of a file.
    sys.setswitchinterval(0.0005)

    async def serve() -> None:
        async with serving(project, suites, options, port) as page:
            click.echo(f"{page.address}#{view}")
            say("The page is at that address, for this machine only. Ctrl-C stops it.")
            if not no_open:
                # A text browser blocks `webbrowser.open` until it exits, hence the thread.
                link = f"{page.single_use_address}#{view}"
                threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()
            await asyncio.Event().wait()

    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(serve())
