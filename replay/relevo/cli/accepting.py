"""The actions of `replay accept`. Each reloads the project, as an earlier one may have edited
it."""

from collections.abc import Sequence

import click

from relevo.cases import accept, named_cases
from relevo.cases.model import Case
from relevo.console import say
from relevo.privacy.leftovers import leftovers
from relevo.project import Project
from relevo.wording import counted, one_line, printable
from relevo_proxy.errors import UserError


def list_and_accept(
    suites: Sequence[str], names: Sequence[str], words: int, *, only_list: bool, asks: bool
) -> None:
    """List the leftover words, let a person have some replaced, and then accept the new cases."""
    project = Project.find()
    while cases := [case for case in named_cases(project, suites, names) if not case.accepted]:
        listed, subject = _list_leftovers(project, cases, words), counted(len(cases), "case")
        if only_list:
            return
        question = f"Numbers or a value to replace; y accepts {subject}, n stops"
        answer = click.prompt(question, err=True).strip() if asks else "y"
        if answer.lower() in ("n", "no", "q"):
            return
        if answer.lower() in ("y", "yes"):
            accept(project, [case.id for case in cases])
            say(f"Accepted {subject}. Commit {project.evals} when you are ready.")
            if listed and not asks:
                say("If a listed word is personal, first run: replay accept --missed VALUE")
            return
        numbers = answer.replace(",", " ").split()
        are_listed = set(numbers) <= set(listed)
        # Other text may be a slip, such as "ok" for "y", and replacing erases cases from runs.
        if not (are_listed or click.confirm(f"Replace {answer!r} in every case?", err=True)):
            continue
        for value in [listed[n] for n in numbers] if are_listed else [answer]:
            try:
                replace_missed(value, None)
            except UserError as error:
                say(str(error))
    say("There are no new cases. `replay harvest` makes them.")


def replace_missed(value: str, kind: str | None) -> None:
    from relevo.privacy import add_missed

    fixed = add_missed(Project.find(), value, kind)
    say(
        f"Replaced it in {counted(len(fixed), 'case')} and in the suites' other files, and will in "
        "every later harvest."
    )
    if fixed:
        say("Earlier runs no longer hold those cases. If they were committed, git's history does.")


def restore_value(value: str, suites: Sequence[str], names: Sequence[str]) -> None:
    from relevo.privacy.restore import restore

    project = Project.find()
    restored = restore(project, named_cases(project, suites, names), value)
    say(f"Restored it in {counted(len(restored), 'case')}. replay.toml now allows it.")


def list_replaced(suites: Sequence[str], names: Sequence[str]) -> None:
    from relevo.privacy.restore import replaced_in

    project = Project.find()
    found = replaced_in(project, named_cases(project, suites, names))
    for one in found:
        change = f"{one_line(one.replacement.real)} -> {one_line(one.replacement.surrogate)}"
        click.echo(f"{one.replacement.kind:<11} {change}  in {_first_of(one.cases)}")
    if found:
        say("If one of these is not personal, run: replay accept --restore VALUE")
    else:
        say("No replacement is on record. A harvest or import keeps them here for 30 days.")


def _list_leftovers(project: Project, cases: Sequence[Case], most: int) -> dict[str, str]:
    """Print a numbered list of leftover words that may be personal, and return them by number."""
    found = leftovers(cases, most + 1, project.config.privacy.allow)
    say(
        "Leftover words, the most likely to be personal first:"
        if found
        else "No leftover word looks personal."
    )
    width = min(24, max((len(one.word) for one in found), default=0))
    for number, one in enumerate(found[:most], start=1):
        click.echo(f"{number:>3}  {printable(one.word):<{width}}  …{printable(one.context)}…")
        click.echo(f"{'':>{width + 7}}{one.reason}; in {_first_of(one.cases)}")
    if len(found) > most:
        say(f"There are more, less likely ones: --words {most * 3} lists them.")
    return {str(number): one.word for number, one in enumerate(found[:most], start=1)}


def _first_of(case_ids: Sequence[str]) -> str:
    others = f" and {len(case_ids) - 1} more" if len(case_ids) > 1 else ""
    return printable(case_ids[0]) + others
