"""A table as a CSV file that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from pykueue.api import clock, spreadsheets

Cell = str | float | datetime | None


@dataclass(frozen=True, slots=True)
class Table:
    """`titles` are the names of the columns, with spaces between them."""

    titles: str
    rows: Iterable[Sequence[Cell]]

    def as_csv(self) -> bytes:
        text = io.StringIO()
        csv.writer(text).writerows(map(_written, row) for row in (self.titles.split(), *self.rows))
        return text.getvalue().encode("utf-8-sig", "replace")  # without the mark, Excel guesses the encoding


def _written(cell: Cell) -> str:
    match cell:
        case str():
            return spreadsheets.as_text(cell)
        case datetime():
            return clock.as_text(cell.timestamp())
        case None:
            return ""
    return f"{cell:.6f}".rstrip("0").removesuffix(".")
