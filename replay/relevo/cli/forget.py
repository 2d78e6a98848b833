"""`replay forget`."""

import re
import sys
import time

import click

from relevo.console import progress, say
from relevo_proxy.errors import UserError

# A value in so much of the traffic is more likely a word of the prompt than a person.
_MANY_CONVERSATIONS = 50
_LARGE_SHARE = 0.2
_ONE_WORD = re.compile(r"(?:[^\W\d_]|['’-])+\.?,?")


@click.command()
@click.argument("values", metavar="VALUE...", nargs=-1, required=True)
@click.option("--dry-run", is_flag=True, help="Show what would be erased, and erase nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask, however much was found.")
def command(values: tuple[str, ...], dry_run: bool, yes: bool) -> None:
    """Erase every conversation that mentions any VALUE, for good.

    It erases from the stores, the index, the caches and past runs, and prints the cases made from
    those conversations, which are yours to delete. In a terminal it asks first. Put a value of
    several words in quotes.

    \b
    Examples:
      replay forget --dry-run "Ana Ruiz"
      replay forget "Ana Ruiz" ana@example.com "+34 612 345 678"
    """
    from relevo.privacy.forget import erase, find
    from relevo.privacy.mentions import Mentions
    from relevo.project import Project
    from relevo.wording import counted, percent, printable

    if sum(bool(_ONE_WORD.fullmatch(value)) for value in values) > 1:
        raise UserError(
            "That would erase everyone who shares any one of those words. Put a full name in "
            "quotes, or run the command once for each word."
        )
    project = Project.find()
    with progress("Searching") as update:
        found = find(project, Mentions(values), update)
    anything = found.mentions or found.cases or found.traces or found.missed
    if found.span:
        first, last = (time.strftime("%Y-%m-%d", time.gmtime(at)) for at in found.span)
        say(
            f"Found {counted(len(found.exchanges), 'exchange')} in "
            f"{counted(found.conversations, 'conversation')}, from {first} to {last}."
        )
    elif found.mentions:
        say(f"Found feedback on {counted(found.mentions, 'call')} that the store does not hold.")
    else:
        say("No recorded exchange mentions that.")
    if found.missed:
        say(f"Found {counted(len(found.missed), 'value')} in the list of missed values.")
    if found.traces:
        say(f"Found {counted(len(found.traces), 'case')} in past runs or audit labels.")
    for paths, heading in (
        (found.cases, "Cases that came from those exchanges, or mention it:"),
        (found.conversation_files, "Their history and tool results, to delete with them:"),
        (found.files, "Other files that mention it, which are yours to edit:"),
    ):
        if paths:
            say(heading)
        for path in paths:
            shown = path.relative_to(project.root) if path.is_relative_to(project.root) else path
            click.echo(printable(str(shown)))

    if anything and not dry_run:
        if not yes and sys.stdin.isatty():
            click.confirm("Erase for good?", abort=True, err=True)
        elif not yes and found.conversations > _MANY_CONVERSATIONS and found.share > _LARGE_SHARE:
            raise UserError(
                f"That is {percent(found.share)} of all conversations, so nothing was erased. "
                "Give a more specific value, or add --yes."
            )
        elif not yes and len(found.traces) > _MANY_CONVERSATIONS + len(found.exchanges):
            raise UserError(
                "That is too many cases for one person. Narrow the value, or add --yes."
            )
        erase(project, found)
        say("Erased from the stores, the index, the caches, past runs and audit labels.")
        if found.cases or found.conversation_files:
            say("The cases above are still there: delete them, and from git's history if need be.")
    if found.problems:
        say("\n".join(("The search was incomplete:", *found.problems)))
        sys.exit(3)
