"""What `pykueue simulate` shows and saves. Figures go to standard output, and progress and notes to standard error."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from pykueue.cli._output import print_data, print_table, printable
from pykueue.simulator import Result, html_report
from pykueue.simulator.report.measures import group_tables, measures_of, notes_of, write_outcomes

LINE_INTERVAL = 5.0
"""Seconds between lines of progress, where there is no terminal to draw a bar on."""


@contextmanager
def progress_of(name: str, jobs: int) -> Iterator[Callable[[int], None]]:
    console, name = Console(stderr=True), printable(name)
    if console.is_interactive:
        columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
        with Progress(*columns, TimeRemainingColumn(), console=console, transient=True) as bar:
            task = bar.add_task(name, total=jobs)
            yield lambda ended: bar.update(task, completed=ended)
        return
    last = time.monotonic()

    def tell(ended: int) -> None:
        nonlocal last
        if time.monotonic() >= last + LINE_INTERVAL:
            last = time.monotonic()
            click.echo(f"{name}: {ended:,} of {jobs:,} jobs have ended", err=True)

    yield tell


def show(results: Sequence[Result], output: str | None) -> None:
    notes = [printable(note) for note in notes_of(results)]
    if not any(outcome.runs for result in results for outcome in result.outcomes):
        raise click.ClickException("\n".join(["No job could start.", *notes]))
    if output:
        data = [result.as_json() for result in results]
        print_data({"setups": data} if data[1:] else data[0], output)
    else:
        _print_tables(results)
    for note in notes:
        click.echo(f"Note: {note}", err=True)


def save(results: Sequence[Result], html: Path | None, outcomes: Path | None) -> None:
    try:
        if html:
            html.write_text(html_report(*results), encoding="utf-8", errors="replace")
        if outcomes:
            with outcomes.open("w", encoding="utf-8", errors="replace", newline="") as file:
                write_outcomes(results, file)
    except OSError as error:
        raise click.ClickException(printable(f"cannot write {error.filename or 'a file'}: {error.strerror}")) from None


def _print_tables(results: Sequence[Result]) -> None:
    measures, names = measures_of(results), [printable(result.name) for result in results]
    print_table(["", *names], ([each.title, *(each.text(result.overall) for result in results)] for each in measures))
    brief = [each for each in measures if not each.minor]
    for kind, rows in group_tables(results).items():
        table = [[kind.upper(), "SETUP", *(each.title.upper() for each in brief), "CHANGE IN WAIT"]]
        for row in rows:
            table += (
                [printable(row.name), names[index], *(each.text(one) for each in brief), row.change_text(index)]
                for index, one in enumerate(row.figures)
            )
        if len(results) == 1:
            table = [[cells[0], *cells[2:-1]] for cells in table]
        click.echo()
        print_table(table[0], table[1:])
