"""Finds the cases that runs and labels still quote, also after their files are changed or gone."""

from collections.abc import Collection, Iterator

import msgspec
from msgspec import structs

from relevo.anonymize import Search
from relevo.cases import label_lines, quoted_in, suite_names
from relevo.project import Project
from relevo.runs import CALLS, Journal, read_run, run_folder, run_ids
from relevo.runs.model import RunCase, Trial


def cases_in_runs(project: Project, search: Search, exchanges: Collection[str] = ()) -> set[str]:
    """Return the ids of the cases that mention a value in any run, or came from these exchanges."""
    cases = set()

    def others() -> Iterator[tuple[str, object]]:
        for case, exchange, text in _texts_in_runs(project):
            if exchange in exchanges:
                cases.add(case)
            else:
                yield case, text

    mentioning = {case for case, _ in search.among(others(), lambda each: _as_text(each[1]))}
    return cases | mentioning


def cases_in_labels(project: Project, search: Search) -> set[str]:
    """Return the ids of the cases whose labels mention a value."""
    return {
        f"{suite}/{line.case}"
        for suite in suite_names(project)
        for line in label_lines(project.evals / suite)
        if search.in_text(_as_text((line.case, quoted_in(line))))
    }


def _as_text(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _texts_in_runs(project: Project) -> Iterator[tuple[str, str | None, object]]:
    """Yield each text that a run stores about a case, after the case's id and its exchange's id.

    Costs, token counts and other figures are left out, since one could equal a short id by chance.
    """
    for run_id in run_ids(project):
        run = read_run(project, run_id)
        yield from ((case.id, case.exchange, _text_of_case(case)) for case in run.cases)
        yield from ((trial.case, None, _text_of_trial(trial)) for trial in run.trials)
        yield from ((pair.case, None, pair.judge_reason) for pair in run.audit)
    for run_id in run_ids(project, CALLS):
        for entry in Journal(run_folder(project, run_id)).history():
            history = entry.step.items if entry.step else ()
            yield entry.trial.case, entry.exchange, (_text_of_trial(entry.trial), history)


def _text_of_case(case: RunCase) -> object:
    return structs.replace(case, digest="", own_digest="", exchange=None, weight=1.0)


def _text_of_trial(trial: Trial) -> object:
    reasons = [(grade.name, grade.reason) for grade in trial.grades]
    judgement = trial.judgement.reason if trial.judgement else ""
    return trial.case, trial.answer, trial.route, trial.note, reasons, judgement
