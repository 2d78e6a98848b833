"""`replay --against`, which is short for `replay run --against`."""

import signal
import sys
from contextlib import redirect_stdout
from typing import Any

import click

from relevo import reports
from relevo.cli.options import click_options
from relevo.cli.output import show_report
from relevo.cli.process import collect_garbage_rarely, import_numpy_without_threads
from relevo.console import TERMINAL, say
from relevo.errors import Incomplete, NothingToCompare
from relevo.options import RUN_OPTIONS

_FORMAT = click.Choice(list(reports.FORMATS), case_sensitive=False)
_INCOMPLETE = 3


@click.command(params=[option for kind in RUN_OPTIONS for option in click_options(kind)])
@click.argument("more_models", metavar="", nargs=-1)
@click.option(
    "--dry-run", is_flag=True, help="Show the calls, changes and estimated spend, and send nothing."
)
@click.option(
    "--require",
    type=click.Choice(["safe"], False),
    help="Exit with 1 unless every verdict is safe and every threshold is met.",
)
@click.option("--format", "format_", type=_FORMAT, default="terminal", help="The report's format.")
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
def command(
    against: tuple[str, ...],
    more_models: tuple[str, ...],
    dry_run: bool,
    require: str | None,
    format_: str,
    as_json: bool,
    **options: Any,
) -> None:
    """Replay the cases on a baseline and on candidates, grade the answers and give a verdict.

    \b
    Examples:
      replay --against openai:gpt-6-luna --dry-run     what it would do and cost
      replay --against gpt-6-luna claude-haiku-5-5     two candidates
      replay --effort low --effort high                the same model, at two efforts
      replay --merge-base origin/main --require safe   in CI, after editing a prompt
      replay --resume --budget 10                      finish a run that stopped
      replay --regrade --judge claude-sonnet-5-6       new grades for the same answers

    \b
    Exit status:
      0  done
      1  a verdict is worse, or a threshold is missed
      2  bad usage or input
      3  the run is incomplete
    """
    if more_models and not against:
        raise click.UsageError(f"Unexpected {more_models[0]!r}. Models follow --against.")
    collect_garbage_rarely()
    import_numpy_without_threads()

    from relevo import api
    from relevo.blocking import blocking

    models = (*against, *more_models)
    format_ = "json" if as_json else format_
    options["display"] = TERMINAL
    # Treat SIGTERM, and SIGINT even in a background job, as Ctrl-C, which saves the paid calls.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        if dry_run:
            _show_dry_run(api.dry_run(models, **options), format_)
            return
        # A user's check may print, and that must not end up in the report on standard output.
        with redirect_stdout(sys.stderr):
            report, run = blocking(api.run_and_compare(models, **options))
    except NothingToCompare as nothing:
        click.echo(reports.render_unchanged(format_, str(nothing)), nl=False)
        return
    except Incomplete as error:
        say(f"Error: {error}")
        sys.exit(_INCOMPLETE)
    except KeyboardInterrupt:
        sys.exit(_INCOMPLETE)

    from relevo.compare import exit_status

    show_report(format_, report, run)
    if format_ != "terminal" and not report.complete:
        say(f"The run is incomplete. Continue with: replay --resume {run.id}")
    sys.exit(exit_status(report, require_safe=require is not None))


def _show_dry_run(dry: Any, format_: str) -> None:
    import msgspec

    from relevo.engine import describe

    click.echo(msgspec.json.encode(dry) if format_ == "json" else describe(dry))
    if dry.priced_cost_usd > dry.budget_usd:
        say("That is over the budget, so the run would not start. Raise it with --budget.")
