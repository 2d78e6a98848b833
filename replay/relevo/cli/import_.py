import gc
from pathlib import Path
from typing import Any

import click

from relevo.console import TERMINAL, say
from relevo_proxy.errors import UserError

_FAULTS_SHOWN = 20


def _columns(_: object, __: object, pairs: tuple[str, ...]) -> dict[str, str]:
    from relevo.importers import COLUMNS

    renamed = {
        ours.strip().lower(): theirs for ours, _, theirs in (p.partition("=") for p in pairs)
    }
    if not renamed.keys() <= COLUMNS.keys() or not all(renamed.values()):
        raise click.BadParameter(f"write it as NAME=HEADER, where NAME is {' or '.join(COLUMNS)}")
    return renamed


@click.command()
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--suite", metavar="NAME", help="The suite for a table's cases. [default: imported]")
@click.option(
    "--column",
    "columns",
    metavar="NAME=HEADER",
    multiple=True,
    callback=_columns,
    help="Your table's own header for input, expected, category or conversation. Repeats.",
)
@click.option("--sheet", metavar="NAME", help="The workbook's sheet, if several hold cases.")
@click.option("--accept", is_flag=True, help="Write a table's cases straight to cases/, for git.")
@click.option("--rules-only", is_flag=True, help="Skip the tagger, and so miss most names.")
@click.option("--cluster", metavar="ADDRESS", help="Anonymize on this Dask scheduler.")
@click.option("--provider", metavar="NAME", help="Who answered a log's calls, if it does not say.")
@click.option(
    "--trust-prompts",
    is_flag=True,
    help="Take a logged prompt as whole, even if its bill or its log casts doubt on that.",
)
def command(files: tuple[Path, ...], **options: Any) -> None:
    """Bring other tools' logs into the store, or a table of cases into a suite.

    Logs are HAR, mitmproxy flows, LiteLLM, Langfuse, LangSmith, OpenTelemetry spans, Bedrock's
    invocation logs, and chat or batch JSONL. A table is CSV, TSV, xlsx or JSONL with `input`, and
    optionally `expected`, `category` and `conversation`. promptfoo's tests become cases too.
    Importing twice changes nothing.

    \b
    Examples:
      replay import failures.xlsx --suite tickets
      replay import tickets.csv --column input=Message --column expected=Team
      replay import promptfooconfig.yaml --suite support
      replay import observations.jsonl.gz
      replay import batch-input.jsonl batch-output.jsonl
    """
    from relevo.importers import ImportOptions, import_files
    from relevo.project import Project

    # Parsing logs makes many objects but no reference cycles, so run the garbage collector less.
    gc.freeze()
    gc.set_threshold(50_000)
    imported = import_files(Project.find(), files, ImportOptions(**options), TERMINAL)
    if imported.cases:
        click.echo("\n".join(imported.cases.lines()))
    if imported.calls:
        click.echo("\n".join(imported.calls.lines()))
    for line in (*imported.remarks, *imported.faults[:_FAULTS_SHOWN]):
        say(line)
    if imported.faults:
        raise UserError(
            f"{len(imported.faults):,} could not be read; any others are in. Mend the file and "
            "import it again: nothing is added twice."
        )
    if imported.calls and not (imported.calls.added or imported.calls.already_stored):
        raise UserError("No call could be imported, for the reasons above.")
