"""Labelling, and its findings, in a terminal."""

from collections.abc import Iterable, Sequence

import click
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from relevo.audit.draw import Drawn, record
from relevo.audit.findings import Finding
from relevo.grading.questions import Question
from relevo.project import Project
from relevo.runs.model import Run
from relevo.wording import counted, one_line, printable

_QUIT, _CONVERSATION = "q", "c"


class _Quit(Exception):
    pass


def ask_for_labels(project: Project, run: Run, drawn: Iterable[Drawn], wanted: int) -> int:
    """Ask about whole cases until `wanted` answers have labels. Returns how many have."""
    console = Console(stderr=True, highlight=False)
    done = 0
    for one in drawn:
        if done >= wanted:
            break
        console.print()
        title = f"{one_line(one.case.id)} ({done} of {wanted} labelled)"
        console.rule(Text(title, "bold"), align="left", style="dim")
        _quote(console, "The user asked", one.task.question)
        try:
            choices = _compare(console, one) if one.is_comparison else _grade(console, one)
        except (_Quit, click.Abort):
            break
        record(project, run, one, choices)
        done += len(choices)
    console.print(f"\nYou labelled {counted(done, 'answer')}.\n")
    return done


def show_findings(found: Sequence[Finding]) -> None:
    console = Console(highlight=False)
    for finding in found:
        console.print(Text(one_line(finding.check), "bold"))
        for name, value in finding.figures():
            console.print(Text.assemble((f"  {name:<25}", "dim"), value))
        for one in finding.disagreements:
            verdicts = "you passed it, the judge failed it"
            if not one.person:
                verdicts = "you failed it, the judge passed it"
            console.print()
            console.print(Text(one_line(f"{one.case}, {one.model}: {verdicts}"), "yellow"))
            _quote(console, "The user asked", one.question)
            _quote(console, "The answer", one.answer.whole)
            for reference in one.references:
                _quote(console, "Held against", reference)
            _quote(console, "The judge's reason", one.judge_reason)
        console.print()


def _grade(console: Console, drawn: Drawn) -> list[dict[str, str]]:
    choices: list[dict[str, str]] = []
    for number, blind in enumerate(drawn.answers, start=1):
        _quote(console, f"Answer {number}", blind.answer.whole)
        choices.append({})
        for question in drawn.questions:
            for reference in question.references:
                _quote(console, "The reference", reference)
            choices[-1][question.name] = _ask(console, drawn, question)
    return choices


def _compare(console: Console, drawn: Drawn) -> list[dict[str, str]]:
    for number, blind in enumerate(drawn.answers, start=1):
        _quote(console, f"Answer {number}", blind.answer.whole)
    return [{question.name: _ask(console, drawn, question) for question in drawn.questions}]


def _ask(console: Console, drawn: Drawn, question: Question) -> str:
    console.print(Text(printable(question.text), "cyan"))
    if len(question.choices) > 2:
        for choice in question.choices:
            console.print(Text(printable(f"  {choice.key}  {choice.text}")))
    keys = {word: c.key for c in question.choices for word in (c.key, c.text.lower()) if word}
    hint = "/".join(choice.key for choice in question.choices)
    while True:
        prompt = f"{hint}, {_CONVERSATION} for the whole conversation, {_QUIT} to stop"
        typed: str = click.prompt(prompt, err=True).strip().lower()
        if typed in keys:
            return keys[typed]
        if typed == _QUIT:
            raise _Quit
        if typed == _CONVERSATION:
            _quote(console, "The whole conversation", drawn.task.transcript)


def _quote(console: Console, heading: str, text: str) -> None:
    """Indented, so that no answer can pass itself off as our own words."""
    console.print(Text(heading, "dim"))
    console.print(Padding(Text(printable(text.strip()) or "(empty)"), (0, 0, 0, 2), expand=False))
