"""`replay export`."""

from pathlib import Path

import click

from relevo.console import say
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
    from relevo.cases import load_suites
    from relevo.exporters import EXPORTERS
    from relevo.exporters.chat import as_chat
    from relevo.formats import write_atomic
    from relevo.project import Project
    from relevo_proxy.dialects import DecodeError, Untranslatable

    cases = [case for each in load_suites(Project.find(), suite) for case in each.cases]
    chosen = [case for case in cases if case.accepted or include_new]
    if not cases:
        raise UserError("There are no cases. Make some with `replay harvest` or `replay import`.")
    if not chosen:
        raise UserError("No case is accepted yet. Run `replay accept`, or pass --include-new.")
    exported = []
    for case in chosen:
        try:
            exported.append(as_chat(case))
        except (Untranslatable, DecodeError) as reason:
            say(f"Left out {case.id}: {reason}")
    export = EXPORTERS[format_](exported)
    if output:
        write_atomic(output, export.text)
    else:
        click.echo(export.text, nl=False)
    say(f"Exported {len(exported):,} of {len(cases):,} cases.")
    if len(chosen) < len(cases):
        say(f"{len(cases) - len(chosen):,} are not accepted yet; --include-new takes them too.")
    if format_ != "jsonl" and (turns := sum(each.case.turn is not None for each in exported)):
        say(
            f"{turns:,} are an agent's whole turns, of which {format_} runs only the first call. "
            "Export them as jsonl, or harvest a suite with --steps."
        )
    for what, count in export.lost.most_common():
        say(f"{format_} has nothing like {what}, which {count:,} lose.")
