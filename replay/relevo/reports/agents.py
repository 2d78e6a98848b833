"""The tables about an agent: its actions, and what a turn takes."""

from collections.abc import Iterator

from relevo.compare.model import Actions, CandidateResult, ModelResult, Turns
from relevo.reports.layout import TONES, Cell, Table
from relevo.reports.tables import MOST_ROWS, difference, relative
from relevo.wording import Format, counted, dollars, number, percent, seconds


def agent_tables(baseline: ModelResult, candidate: CandidateResult) -> Iterator[Table]:
    models = (baseline.model, candidate.model)
    if actions := candidate.actions:
        yield _actions(actions, models)
    if baseline.turns and candidate.turns:
        yield _turns(
            baseline.turns, candidate.turns, models, candidate.turns.cases < candidate.cases
        )


def _actions(actions: Actions, models: tuple[str, str]) -> Table:
    def row(name: str, before: int, after: int, change: Cell) -> tuple[Cell, ...]:
        return Cell(name), Cell(number(before)), Cell(number(after)), change

    total = actions.conversations
    rows = (
        row(
            "All writes right",
            total - actions.baseline_wrong - actions.baseline_doubtful,
            total - actions.wrong - actions.doubtful,
            difference(actions.delta, " pts"),
        ),
        row("A wrong write", actions.baseline_wrong, actions.wrong, Cell("")),
        row("In doubt", actions.baseline_doubtful, actions.doubtful, Cell("")),
        (Cell("Worst case"), Cell(""), Cell(""), difference(actions.worst_case, " pts")),
        (Cell("Verdict"), Cell(""), Cell(""), Cell(actions.verdict, TONES[actions.verdict])),
    )
    title = f"Actions, in {counted(total, 'conversation')} with a write"
    return Table(title, ("", *models, "Difference"), rows, (0, 1, 2, 3))


def write_faults(actions: Actions, models: tuple[str, str]) -> Table:
    """Count both models' wrong writes by kind. Only the page shows it, as the causes say most."""
    rows = tuple(
        (
            Cell(fault.kind, "bad" if fault.cases > fault.baseline_cases else "plain"),
            Cell(fault.tool),
            Cell(fault.argument or ""),
            Cell(number(fault.baseline_cases)),
            Cell(number(fault.cases)),
        )
        for fault in actions.faults[:MOST_ROWS]
    )
    title = "Cases whose writes differ from the expected ones"
    if len(actions.faults) > MOST_ROWS:
        title += f": the commonest {MOST_ROWS} of {len(actions.faults):,} ways"
    return Table(title, ("Write", "Tool", "Argument", *models), rows, (0, 1, 2))


def _turns(before: Turns, after: Turns, models: tuple[str, str], with_amounts: bool) -> Table:
    """Build the table that compares two models' turns.

    If every case is a turn, the report's first table already gives the tokens, cost and time.
    """

    def row(name: str, old: float | None, new: float | None, write: Format) -> tuple[Cell, ...]:
        change = Cell("") if write is percent else relative(old, new, None)
        return Cell(name), Cell(write(old)), Cell(write(new)), change

    rows = [
        row("Model calls", before.model_calls, after.model_calls, _two_places),
        row("Tool calls", before.tool_calls, after.tool_calls, _two_places),
    ]
    if with_amounts:
        rows += [
            row("Tokens", before.tokens, after.tokens, number),
            row("Cost", before.cost_usd, after.cost_usd, dollars),
            row("Time", before.latency_s, after.latency_s, seconds),
        ]
    rows.append(row("Left the recording", before.left_recording, after.left_recording, percent))
    if before.step_limit or after.step_limit:
        rows.append(row("Turns at the step limit", before.step_limit, after.step_limit, number))
    return Table("", ("Per turn", *models, "Difference"), tuple(rows), (0, 1, 2, 3))


def _two_places(value: float | None) -> str:
    return number(value) if value is None else f"{value:.2f}"
