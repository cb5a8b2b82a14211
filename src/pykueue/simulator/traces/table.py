"""A table of jobs: finds its header and its format, and cuts it into rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import chain, islice
from typing import NamedTuple

from pykueue.api.config import ConfigurationError
from pykueue.api.validation.common import quoted
from pykueue.simulator.traces import columns, gpu_traces, sacct
from pykueue.simulator.traces.cells import is_date
from pykueue.simulator.traces.formats import Format, Row
from pykueue.simulator.traces.rows import Rows

_FORMATS = (columns.FORMAT, sacct.FORMAT, gpu_traces.FORMAT)
"""In order of preference."""
_SEPARATORS = ",;\t|"
_ALIGNED = " "
"""The separator of columns of a fixed width, which the dashes under their titles give."""
_DASHES = re.compile(r" *-+(?: +-+)+\s*")
_HEADER_WITHIN = 30
_MAX_TITLES_SHOWN = 20
_DAY_NUMBERS = range(36_526, 54_789)  # the years 2000 to 2049


class _Header(NamedTuple):
    above: int
    """How many lines stand above it."""
    separator: str
    titles: list[str]
    format: Format

    @property
    def columns(self) -> set[str]:
        return set(map(self.format.column, self.titles)) - {""}


def read_table(text: str, rows: Rows, memory_unit: str) -> None:
    lines = io.StringIO(text, newline="")
    header = _find_header(list(islice(lines, _HEADER_WITHIN)), rows)
    lines.seek(0)
    records = _records(islice(lines, header.above, None), header, rows)
    _, titles = next(records)
    names, dated = _columns(titles, header.format, rows), {}
    for line, given in records:
        if not any(given) or given == titles:  # files that were joined repeat the header
            continue
        with rows.reading(line):
            if any(given[len(names) :]):
                fix = f"quote those that hold {header.separator!r}"
                raise ValueError(f"has {len(given)} cells but the header has {len(names)}; {fix}")
            cells = dict.fromkeys(filter(None, names), "")
            cells.update(
                (name, cell)
                for name, cell in zip(names, given, strict=False)
                if name and cell.lower() not in header.format.blanks
            )
            rows.add(line, header.format.job(Row(line, cells, header.separator, memory_unit, rows.note)))
            dated[is_date(cells.get("submit") or cells["start"])] = line
    if len(dated) > 1:
        problem = f"submit is a date on line {dated[True]} but a length of time on line {dated[False]}"
        raise ConfigurationError(rows.path, f"{problem}; use one form throughout")
    submits = [job.submit for job in rows.jobs]
    if all(int(submit) in _DAY_NUMBERS for submit in submits) and any(submit % 1 for submit in submits):
        problem = "submit seems to hold a spreadsheet's day numbers"
        raise ConfigurationError(rows.path, f"{problem}; format it like 2026-03-01 14:30:00, or count seconds from 0")


def _find_header(lines: list[str], rows: Rows) -> _Header:
    """The first line with the columns that a format needs. `csv.Sniffer` would be misled by titles above it."""
    splits = []
    for index, (line, below) in enumerate(zip(lines, [*lines[1:], ""], strict=False)):
        for separator in _SEPARATORS + _ALIGNED * bool(_DASHES.fullmatch(below)):
            splits.append((index, separator, [title.strip().strip('"') for title in line[:10_000].split(separator)]))
    candidates = [_Header(*split, each) for each in _FORMATS for split in splits]
    for header in candidates:
        if not header.format.lacks(header.columns):
            if any(text.strip(f"{_SEPARATORS} \r\n") and not text.startswith("sep=") for text in lines[: header.above]):
                rows.note(f"The header is on line {header.above + 1}. What stands above it was not read.")
            return header
    closest = max(candidates, key=lambda header: len(header.columns), default=_Header(0, ",", [], columns.FORMAT))
    if closest.columns:
        _columns(closest.titles, closest.format, rows)
    raise ConfigurationError(rows.path, closest.format.lacks(closest.columns), *rows.notes)


def _records(lines: Iterator[str], header: _Header, rows: Rows) -> Iterator[tuple[int, list[str]]]:
    """The line and the cells of each row, the header first."""
    line = header.above + 1
    if header.separator == _ALIGNED:
        titles, dashes = next(lines), next(lines)
        ends = [match.end() for match in re.finditer("-+", dashes)]
        yield line, _aligned_cells(titles, ends)
        yield from ((at, _aligned_cells(text, ends)) for at, text in enumerate(lines, line + 2) if text != dashes)
        return
    first = next(lines)
    unquoted = header.format is sacct.FORMAT and header.separator == "|" and '"' not in first  # as sacct writes it
    reader = csv.reader(
        chain([first], lines),
        delimiter=header.separator,
        skipinitialspace=True,
        strict=True,
        quoting=csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL,
    )
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = header.above + reader.line_num + 1
    except csv.Error as error:
        raise ConfigurationError(rows.path, f"line {line}: {error}; check its quotation marks") from None


def _aligned_cells(text: str, ends: list[int]) -> list[str]:
    """The cells of a line. A value that is too wide, such as `14-00:00:00` in sacct, pushes the rest to the right."""
    cells, start, shift = [], 0, 0
    for end in ends:
        stop = f"{text} ".find(" ", end + shift)
        stop = len(text) if stop < 0 else stop
        cells.append(text[start:stop].strip())
        start, shift = stop, stop - end
    return cells


def _columns(titles: list[str], table: Format, rows: Rows) -> list[str]:
    names = [table.column(title) for title in titles]
    if repeated := next((name for name, times in Counter(names).items() if name and times > 1), ""):
        raise ConfigurationError(rows.path, f"has several columns for {repeated}; keep one")
    if unknown := [title for title, name in zip(titles, names, strict=True) if title.strip() and not name]:
        unused = [name for name in columns.COLUMNS if name not in names and table is columns.FORMAT]
        listed = ", ".join(_with_guess(title, unused) for title in unknown[:_MAX_TITLES_SHOWN])
        rows.note(f"Unknown columns were not read: {listed}{', ...' * (len(unknown) > _MAX_TITLES_SHOWN)}.")
    return names


def _with_guess(title: str, unused: list[str]) -> str:
    close = get_close_matches(gpu_traces.meaning(title) or title.lower()[:100], unused, n=1)
    return f"{quoted(title)} (is it {close[0]}?)" if close else quoted(title)
