"""What the formats of tables share: a row's cells, a run's times, and the division of a job among pods."""

import math
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, TypeVar

from pykueue.api import quantity
from pykueue.simulator.jobs import Job
from pykueue.simulator.traces import cells
from pykueue.simulator.traces.rows import NEVER_STARTED, NO_REQUESTS, NOT_ENDED, Dropped

T = TypeVar("T")

GPU = "nvidia.com/gpu"
_MAX_CELL = 1000


@dataclass(frozen=True, slots=True)
class Row:
    """One row of a table. Its methods parse a cell, and name the column in any ValueError."""

    line: int
    cells: Mapping[str, str]
    """The text under each column of the header, which may be empty."""
    separator: str
    memory_unit: str
    note: Callable[[str], None]

    def text(self, column: str, parse: Callable[[str], T]) -> T | None:
        """The value of a cell, or None if it is empty."""
        if not (text := self.cells.get(column)):
            return None
        try:
            if len(text) > _MAX_CELL:
                raise ValueError(f"is too long; keep it within {_MAX_CELL} characters")
            return parse(text)
        except ValueError as error:
            raise ValueError(f"{column}: {error}") from None

    def number(self, column: str, parse: Callable[[str], T]) -> T | None:
        """The value of a cell that may have a decimal comma."""
        return self.text(column, lambda text: parse(cells.with_decimal_point(text, self.separator)))


class Format(NamedTuple):
    """One kind of table."""

    column: Callable[[str], str]
    """The column that a title stands for, or "" if none."""
    lacks: Callable[[Set[str]], str]
    """What a header with these columns lacks, with the fix, or "" if jobs can be read under it."""
    job: Callable[[Row], Job]
    """Raises ValueError or `Dropped`."""
    blanks: Set[str] = frozenset()
    """The words, in lower case, that stand for an empty cell."""


def times_of(row: Row, duration: float | None) -> tuple[float, float]:
    """The submit time and duration of a recorded job. Its start and end stand in for whichever is not given."""
    submit, start, end = (row.number(column, cells.moment) for column in ("submit", "start", "end"))
    if start is None and "start" in row.cells and not duration:
        raise Dropped(NEVER_STARTED)
    if "submit" not in row.cells:
        row.note("There is no column for the submit time, so each job is submitted when it started.")
        submit = start
    if submit is None:
        raise ValueError("submit: is empty; fill it in")
    if duration is not None:
        # Some traces, such as Acme's Kalos, count the wait into the duration.
        includes_wait = start is not None and end is not None and submit < start <= end == submit + duration
        return submit, duration - (start - submit if includes_wait and start else 0)
    if start is None or end is None:
        raise Dropped(NOT_ENDED)
    if cells.is_date(row.cells["start"]) != cells.is_date(row.cells["end"]):
        raise ValueError("only one of start and end is a date; use one form for both")
    if end < start:
        raise ValueError("end: is before start; correct one of them")
    return submit, end - start


def divided(totals: Mapping[str, Fraction], nodes: int) -> tuple[int, dict[str, str]]:
    """The pods of a job and the requests of each: a pod for each node, or fewer if its GPUs do not divide evenly."""
    if negative := next((name for name, total in totals.items() if total < 0), ""):
        raise ValueError(f"{negative}: is negative; use 0 or more")
    amounts = {name: quantity.to_amount(name, total) for name, total in totals.items() if total}
    if not amounts:
        raise Dropped(NO_REQUESTS)
    pods = math.gcd(max(nodes, 1), amounts.get(GPU, 0))
    return pods, {name: quantity.format_amount(name, amount // pods) for name, amount in amounts.items()}
