"""What became of each job, as CSV for an analysis of one's own."""

import csv
from collections.abc import Iterable
from typing import TextIO

from pykueue.simulator.simulation import Result

_HEADER = "setup name local_queue cluster_queue state submit start end wait slowdown size evictions lost reason"


def write_outcomes(results: Iterable[Result], file: TextIO) -> None:
    writer = csv.writer(file)
    writer.writerow(_HEADER.split())
    for result in results:
        for outcome in result.outcomes:
            runs = outcome.runs
            names = result.name, outcome.job.name, outcome.local_queue, outcome.cluster_queue, outcome.state
            times: list[float | None] = [None] * 5
            if outcome.state != "Stuck":
                times = [runs[0].start, runs[-1].end, outcome.wait, outcome.slowdown, outcome.size]
            losses = sum(bool(run.eviction) for run in runs), outcome.lost
            numbers = (
                "" if each is None else f"{round(each, 4):.15g}" for each in (outcome.job.submit, *times, *losses)
            )
            writer.writerow([*map(_as_text, names), *numbers, _as_text(outcome.reason)])


def _as_text(cell: str) -> str:
    """The cell, escaped if a spreadsheet would take it for a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
