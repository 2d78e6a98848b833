"""`replay --against`, which is short for `replay run --against`."""

import gc
import importlib
import json
import os
import signal
import sys
from contextlib import redirect_stdout
from typing import Any

import click

from relevo.console import progress, say
from relevo.errors import Incomplete, NothingToCompare

_EFFORT = click.Choice(["none", "minimal", "low", "medium", "high", "xhigh", "max"], False)
_FORMAT = click.Choice(["terminal", "json", "markdown", "junit", "csv", "html"], False)
_INCOMPLETE = 3


def _parameters(_: object, __: object, pairs: tuple[str, ...]) -> dict[str, Any] | None:
    found = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not (equals and name.strip()):
            raise click.BadParameter("write it as NAME=VALUE, such as temperature=0.2")
        try:
            found[name.strip()] = json.loads(text, parse_constant=str)
        except ValueError:
            found[name.strip()] = text
    return found or None


@click.command()
@click.option(
    "--against", metavar="MODEL", multiple=True, help="A candidate, as provider:model. Repeats."
)
@click.argument("more_models", metavar="", nargs=-1)
@click.option(
    "--prompt", metavar="FILE", multiple=True, help="A system prompt for the candidates. Repeats."
)
@click.option(
    "--effort", type=_EFFORT, multiple=True, help="The candidates' reasoning effort. Repeats."
)
@click.option(
    "--set",
    "parameters",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_parameters,
    help="A parameter for the candidates; null removes it. Repeats.",
)
@click.option(
    "--baseline",
    metavar="MODEL",
    help="The model to compare with, or `recorded` for the recorded answers. "
    "[default: the suite's, else each case's recorded model]",
)
@click.option("--baseline-prompt", metavar="FILE", help="A system prompt for the baseline.")
@click.option(
    "--baseline-effort", metavar="EFFORT", type=_EFFORT, help="The baseline's reasoning effort."
)
@click.option(
    "--baseline-set",
    "baseline_parameters",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_parameters,
    help="A parameter for the baseline. Repeats.",
)
@click.option(
    "--baseline-rev", metavar="REV", help="The baseline uses the prompts at this git revision."
)
@click.option(
    "--merge-base", metavar="BRANCH", help="The same, at the merge base of HEAD and BRANCH."
)
@click.option(
    "--baseline-run",
    metavar="RUN",
    help="The baseline is an earlier run's answers: an id, or `latest`.",
)
@click.option("--suite", metavar="NAME", multiple=True, help="Only this suite. Repeats.")
@click.option("--category", metavar="NAME", multiple=True, help="Only this category. Repeats.")
@click.option(
    "--case",
    metavar="NAME",
    multiple=True,
    help="Only the cases that fit this name or glob. Repeats.",
)
@click.option(
    "--repeat", metavar="K", type=int, help="Ask each case K times, with fresh calls. [default: 1]"
)
@click.option("--judge", metavar="MODEL", help="The judge. [default: the suite's]")
@click.option(
    "--allow-self-judge", is_flag=True, default=None, help="Let a compared model be the judge."
)
@click.option(
    "--budget",
    metavar="USD",
    type=float,
    help="A hard cap on the run, judges included. [default: 5]",
)
@click.option(
    "--max-calls",
    metavar="N",
    type=int,
    help="A cap on paid calls; an unpriced remote model needs one.",
)
@click.option(
    "--concurrency",
    metavar="N",
    type=int,
    help="The most calls at once. [default: 4 for each provider, rising to 32]",
)
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=float,
    help="A fixed wait for each attempt. [default: from the answers so far, up to 600]",
)
@click.option(
    "--retry-for",
    metavar="SECONDS",
    type=float,
    help="How long to retry through an outage; ten times that through rate limits. [default: 30]",
)
@click.option(
    "--embeddings/--no-embeddings",
    default=None,
    help="Whether to grade the cosine checks, which load a model. [default: yes]",
)
@click.option(
    "--embedding-model", metavar="NAME", help="Another sentence-transformers model, or its folder."
)
@click.option("--cluster", metavar="ADDRESS", help="Compute embeddings on this Dask scheduler.")
@click.option(
    "--dry-run", is_flag=True, help="Show the calls, changes and estimated spend, and send nothing."
)
@click.option(
    "--resume",
    metavar="[RUN]",
    is_flag=False,
    flag_value="latest",
    help="Finish a run; the latest by default.",
)
@click.option(
    "--regrade",
    metavar="[RUN]",
    is_flag=False,
    flag_value="latest",
    help="Grade a run's answers again, calling no candidate.",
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
    _start_lightly()

    from relevo import api
    from relevo.display import Display

    models = (*against, *more_models)
    format_ = "json" if as_json else format_
    options["display"] = Display(say, progress)
    # A stop from CI or a shell's background job is handled as Ctrl-C is: paid calls are saved.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        if dry_run:
            _show_dry_run(api.dry_run(models, **options), format_)
            return
        with redirect_stdout(sys.stderr):  # A user's check may print, and the report is data.
            report, run = api.blocking(api.run_and_compare(models, **options))
    except NothingToCompare as nothing:
        from relevo.reports import unchanged

        click.echo(unchanged.render(format_, str(nothing)))
        return
    except Incomplete as error:
        say(f"Error: {error}")
        sys.exit(_INCOMPLETE)
    except KeyboardInterrupt:
        sys.exit(_INCOMPLETE)

    from relevo import reports
    from relevo.compare import exit_status

    if format_ == "terminal":
        reports.show(report, run)
    else:
        click.echo(reports.render(format_, report, run).removesuffix("\n"))
        if not report.complete:
            say(f"The run is incomplete. Continue with: replay --resume {run.id}")
    gc.freeze()  # Else the interpreter scans every trial once more on its way out.
    sys.exit(exit_status(report, require_safe=require is not None))


def _start_lightly() -> None:
    # Imports and loading make many objects and no garbage, which the collector would only rescan.
    gc.set_threshold(100_000, 50, 100)
    # NumPy's BLAS starts a spinning thread per core, which the statistics never use. torch may.
    if "OPENBLAS_NUM_THREADS" not in os.environ:
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        importlib.import_module("numpy")
        del os.environ["OPENBLAS_NUM_THREADS"]


def _show_dry_run(dry: Any, format_: str) -> None:
    import msgspec

    from relevo.engine.estimate import describe

    click.echo(msgspec.json.encode(dry) if format_ == "json" else describe(dry))
    if dry.priced_cost_usd > dry.budget_usd:
        say("That is over the budget, so the run would not start. Raise it with --budget.")
