from pathlib import Path

import click

from relevo.cli.process import collect_garbage_rarely
from relevo.console import say
from relevo.wording import listed
from relevo_proxy.errors import UserError


@click.command()
@click.option("--suite", metavar="NAME", multiple=True, help="Only this suite. Repeats.")
@click.option(
    "--format",
    "format_",
    type=click.Choice(["jsonl", "promptfoo", "inspect"], case_sensitive=False),
    default="jsonl",
    show_default=True,
)
@click.option("--include-new", is_flag=True, help="Also the cases that nobody has accepted yet.")
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file."
)
def command(suite: tuple[str, ...], format_: str, include_new: bool, output: Path | None) -> None:
    """Write the accepted cases for another tool, as OpenAI Chat messages.

    \b
    Examples:
      replay export --suite support > support.jsonl
      replay export --format promptfoo -o promptfooconfig.yaml
      replay export --format inspect -o dataset.jsonl
    """
    collect_garbage_rarely()

    from relevo.cases import load_suites
    from relevo.exporters import export_cases
    from relevo.formats import write_atomic
    from relevo.project import Project

    cases = [case for each in load_suites(Project.find(), suite) for case in each.cases]
    chosen = [case for case in cases if case.accepted or include_new]
    if not cases:
        raise UserError("There are no cases. Make some with `replay harvest` or `replay import`.")
    if not chosen:
        raise UserError("No case is accepted yet. Run `replay accept`, or pass --include-new.")
    export = export_cases(chosen, format_)
    if output:
        write_atomic(output, export.text)
    else:
        click.echo(export.text, nl=False)
    for reason in dict.fromkeys(export.left_out.values()):
        ids = [case_id for case_id, why in export.left_out.items() if why == reason]
        say(f"Left out {listed(ids)}: {reason}.")
    say(f"Exported {len(chosen) - len(export.left_out):,} of {len(cases):,} cases.")
    if len(chosen) < len(cases):
        say(f"{len(cases) - len(chosen):,} are not accepted yet; --include-new takes them too.")
    for check, count in export.lost_checks.most_common():
        say(f"{format_} has nothing like the check `{check}`, which {count:,} lose.")
