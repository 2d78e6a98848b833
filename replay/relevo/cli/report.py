import sys
from pathlib import Path

import click

from relevo import reports
from relevo.cli.output import show_recommendation, show_report
from relevo.cli.process import collect_garbage_rarely, import_numpy_without_threads
from relevo_proxy.errors import UserError


@click.command()
@click.argument("run_id", metavar="[RUN]", required=False)
@click.option(
    "--format",
    type=click.Choice(list(reports.FORMATS), case_sensitive=False),
    help="By default the terminal's, or what the ending of --output implies.",
)
@click.option("--json", "as_json", is_flag=True, help="Short for --format json.")
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file."
)
@click.option("--site", metavar="SITE", help="For a recommendation: show one site's candidate.")
@click.option("--against", metavar="MODEL", help="The candidate to show at that --site.")
@click.option("--check", is_flag=True, help="Exit as the run did: 1 if worse, 3 if incomplete.")
@click.option(
    "--require",
    type=click.Choice(["safe"]),
    help="Like --check, and also fail unless the verdict is safe.",
)
def command(
    run_id: str | None,
    format: str | None,
    as_json: bool,
    output: Path | None,
    site: str | None,
    against: str | None,
    check: bool,
    require: str | None,
) -> None:
    """Show or save the report of a run, by default the latest. No model is called.

    RUN is an id from `replay history`, or the start of one.

    \b
    Examples:
      replay report
      replay report -o report.html
      replay report --format markdown >> "$GITHUB_STEP_SUMMARY"
      replay report 20270102-1015 -o answers.csv
      replay report --site extract --against gpt-6-luna
    """
    collect_garbage_rarely()
    import_numpy_without_threads()

    from relevo.compare import compare, exit_status
    from relevo.compare.recommendation import find_candidate, run_of_candidate, with_plans_verdict
    from relevo.grading import with_labels
    from relevo.history import recommendations
    from relevo.project import Project
    from relevo.runs import load_run, run_ids

    if as_json:
        format = format or "json"
    format = format or (reports.format_of(output) if output else "terminal")
    project = Project.find()
    if run_id in (None, "latest"):
        run_id = max(run_ids(project), default=None)
    run = load_run(project, run_id)
    found = recommendations.of_run(project, run.id)
    tested = find_candidate(found, site, against) if found and site and against else None
    if tested:
        run = run_of_candidate(run, *tested)
    elif site or against:
        raise UserError("--site and --against go together, on the run of `replay recommend`.")
    elif found:
        show_recommendation(format, found, run, output)
        sys.exit(3 if (check or require) and not found.complete else 0)
    run = with_labels(project, run)
    report = with_plans_verdict(compare(run), *tested) if tested else compare(run)
    show_report(format, report, run, output)
    if check or require:
        sys.exit(exit_status(report, require_safe=bool(require)))
