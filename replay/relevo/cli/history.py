import click

from relevo.cli.process import collect_garbage_rarely, import_numpy_without_threads


@click.command()
@click.argument("runs", metavar="[RUN [RUN]]", nargs=-1)
@click.option("--suite", metavar="NAME", help="List only the runs of this suite.")
@click.option("--model", metavar="TEXT", help="List only the runs with such a model.")
@click.option("--last", type=click.IntRange(1), default=20, show_default=True, help="Runs to list.")
@click.option("--json", "as_json", is_flag=True, help="Write JSON: a list, or one comparison.")
def command(
    runs: tuple[str, ...], suite: str | None, model: str | None, last: int, as_json: bool
) -> None:
    """List past runs with their trend, or compare two on their common cases.

    One RUN is compared with the latest. The start or the last part of an id will do.

    \b
    Examples:
      replay history
      replay history --model gpt-6-luna --last 50
      replay history 20270102-1015 20270109-0930
    """
    collect_garbage_rarely()
    import_numpy_without_threads()

    from msgspec import json

    from relevo.cli.output import show_blocks
    from relevo.console import say
    from relevo.history import recent_recommendations, recent_runs, store
    from relevo.history.between import between
    from relevo.project import Project
    from relevo.reports import history as view

    if len(runs) > 2:
        raise click.UsageError("Name at most two runs.")
    project = Project.find()
    data: object
    if runs:
        before, after = (store.load(project, run) for run in (*runs, "latest")[:2])
        data = between(before, after)
        blocks = view.comparison(data)
    else:
        ids = store.run_ids(project)
        summaries = recent_runs(project, suite, model or "", last)
        plans = [] if suite else recent_recommendations(project, model or "", last)
        if not (summaries or plans):
            say("No run matches." if ids else "No runs yet. Make one with: replay --against MODEL")
        data = [summary.outline() for summary in summaries]
        blocks = view.listing(summaries, len(ids)) if summaries else []
        blocks = [view.recommended(plans), *blocks] if plans else blocks
    if as_json:
        click.echo(json.format(json.encode(data), indent=2))
    elif blocks:
        show_blocks(blocks)
