"""`replay import`."""

import sys
from pathlib import Path

import click

from relevo.console import TERMINAL, progress, say
from relevo_proxy.errors import UserError

_FAULTS_SHOWN = 20


def _columns(_: object, __: object, pairs: tuple[str, ...]) -> dict[str, str]:
    from relevo.importers.table import COLUMNS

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
    "renamed",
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
def command(
    files: tuple[Path, ...],
    suite: str | None,
    renamed: dict[str, str],
    sheet: str | None,
    accept: bool,
    rules_only: bool,
    cluster: str | None,
    provider: str | None,
) -> None:
    """Bring other tools' logs into the store, or a table of cases into a suite.

    Logs are HAR, mitmproxy flows, LiteLLM, Langfuse, OpenTelemetry GenAI spans, and chat or batch
    JSONL. A table is CSV, TSV, xlsx or JSONL with `input`, and optionally `expected`, `category`
    and `conversation`. Importing twice changes nothing.

    \b
    Examples:
      replay import failures.xlsx --suite tickets
      replay import tickets.csv --column input=Message --column expected=Team
      replay import observations.jsonl.gz
      replay import batch-input.jsonl batch-output.jsonl
    """
    from relevo.anonymize import open_anonymizer
    from relevo.harvest.written import add_rows
    from relevo.importers.sources import open_source, store_logs
    from relevo.importers.table import read_table
    from relevo.project import Project

    project = Project.find()
    sources = [open_source(path, renamed, sheet) for path in files]
    tables = [read_table(path, found, renamed) for path, found, is_table in sources if is_table]
    faults = [fault for table in tables for fault in table.faults]
    if rows := [row for table in tables for row in table.rows]:
        with (
            open_anonymizer(
                project, rules_only=rules_only, cluster=cluster, display=TERMINAL
            ) as anonymizer,
            progress("Anonymizing") as update,
        ):
            summary = add_rows(project, suite or "imported", rows, anonymizer, accept, update)
        click.echo("\n".join(summary.lines()))
        if ignored := sorted({header for table in tables for header in table.ignored}):
            say(f"Columns not read: {', '.join(map(repr, ignored[:10]))}. --column names them.")
    elif tables and not faults:
        raise UserError(f"{files[0]} has a header, but no rows below it.")

    if logs := [source for source in sources if not source.is_table]:
        reader = store_logs(project, logs, provider)
        click.echo("\n".join(reader.lines()))
        faults += reader.faults
        if suite and not tables:
            say(f"Logs go to the store. For cases, run: replay harvest --suite {suite}")
        if not (reader.added or reader.already or faults):
            raise UserError("No call could be imported, for the reasons above.")

    if faults:
        say("\n".join(faults[:_FAULTS_SHOWN]))
        say(
            f"Error: {len(faults):,} could not be read; any others are in. Mend the file and "
            "import it again: nothing is added twice."
        )
        sys.exit(2)
