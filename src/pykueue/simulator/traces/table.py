"""Jobs as CSV: a header, then a job in each row."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from difflib import get_close_matches
from itertools import islice
from typing import Any

from pykueue.api.clock import UNITS, parse_duration
from pykueue.api.config import ConfigurationError
from pykueue.api.validation import is_dns_subdomain, is_qualified_name
from pykueue.api.validation.common import quoted
from pykueue.simulator.jobs import Job
from pykueue.simulator.traces.rows import Rows

_UNITS = {unit: UNITS[unit] for unit in "dhms"}
_PLAIN = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?")  # float() also takes "nan"
_CLOCK = re.compile(r"(?:([0-9]+)-)?([0-9]+):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)")
_DATE = re.compile(r"[0-9]{1,4}[-/. ](?:[0-9]{1,2}|[A-Za-z]{3,9})[-/. ][0-9]{1,4}(?:$|[ Tt])")
_DECIMAL_COMMA = re.compile(r"[-+]?[0-9]+,[0-9]+[A-Za-z]{0,2}")
_THOUSANDS = r"[-+]?[1-9][0-9]{{0,2}}{}[0-9]{{3}}[A-Za-z]{{0,2}}".format


# The values in cells, as people and spreadsheets write them. Each function raises ValueError with the fix.


def with_decimal_point(text: str, separator: str) -> str:
    """The text with its decimal comma as a point. `1,500` is refused, and between semicolons so is `1.500`."""
    if re.fullmatch(_THOUSANDS("[.,]" if separator == ";" else ","), text):
        raise ValueError(f"{quoted(text)} could be a fraction or thousands; save it with no thousands separator")
    return text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text


def whole(text: str) -> int:
    if not (_PLAIN.fullmatch(text) and float(text).is_integer()):
        raise ValueError(f"{quoted(text)} is not a whole number")
    return int(float(text))


def seconds(text: str) -> float:
    if _PLAIN.fullmatch(text):
        return float(text)
    if clock := _CLOCK.fullmatch(text):
        return sum(float(part) * unit for part, unit in zip(clock.groups("0"), _UNITS.values(), strict=True))
    if (length := parse_duration(re.sub(" ?([dhms]) ?", r"\1", text.lower()), _UNITS)) is not None:
        return length
    raise ValueError(f"{quoted(text)} is not a length of time; write seconds, 1h30m, 01:30:00 or 2-01:30:00")


def limit(text: str) -> int | None:
    return None if text.lower() in ("none", "unlimited") else math.ceil(min(seconds(text), 2**63))


def is_date(text: str) -> bool:
    return _DATE.match(text) is not None


def moment(text: str) -> float:
    """Seconds since the start, or for a date since 1970. A date without a zone is in UTC."""
    if not is_date(text):
        return seconds(text)
    try:
        when = datetime.fromisoformat(text.upper().replace("/", "-"))
    except ValueError:
        raise ValueError(f"{quoted(text)} is not an ISO date; write it like 2026-03-01 14:30:00") from None
    return when.replace(tzinfo=when.tzinfo or UTC).timestamp()


def priority(text: str) -> int | str:
    if _PLAIN.fullmatch(text):
        return whole(text)
    if not is_dns_subdomain(text.lower()):
        raise ValueError(f"{quoted(text)} is neither a whole number nor the name of a priority class")
    return text.lower()


def object_name(text: str) -> str:
    """A `name` or `namespace/name` in lower case, whatever a spreadsheet made of it."""
    if not all(map(is_dns_subdomain, text.lower().split("/", 1))):
        raise ValueError(f"{quoted(text)} is not a name in Kubernetes; use letters, digits and '-'")
    return text.lower()


def words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\s,;]+", text))


def labels(text: str) -> dict[str, str]:
    pairs = [word.partition("=") for word in words(text)]
    if not all(key and equals for key, equals, _ in pairs):
        raise ValueError(f"{quoted(text)} is not a list of labels; write it like pool=spot zone=a")
    return {key: value for key, _, value in pairs}


_NUMERIC: dict[str, Callable[[str], Any]] = {
    "submit": moment,
    "duration": seconds,
    "time_limit": limit,
    "checkpoint": seconds,
    "pods": whole,
    "min_pods": whole,
    "priority": priority,
}
_TEXT: dict[str, Callable[[str], Any]] = {
    "name": str,
    "user": str,
    "queue": object_name,
    "namespace": object_name,
    "node_selector": labels,
    "tolerations": words,
    "required_topology": str,
    "preferred_topology": str,
}
_RESOURCES = ("cpu", "memory", "ephemeral-storage", "nvidia.com/gpu")
_ALIASES = {
    "name": ("job", "job_name"),
    "submit": ("submit_time", "submitted", "arrival", "arrival_time"),
    "duration": ("run_time",),
    "time_limit": ("limit",),
    "pods": ("count", "parallelism"),
    "priority": ("priority_class",),
    "queue": ("local_queue", "queue_name"),
    "cpu": ("cpus",),
    "nvidia.com/gpu": ("gpu", "gpus"),
}
_SPELLINGS = {
    re.sub(r"[-_]", "", spelling): column
    for column in (*_NUMERIC, *_TEXT, *_RESOURCES)
    for spelling in (column, *_ALIASES.get(column, ()))
}
_REQUIRED = ("submit", "duration")
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 30
_MAX_TITLES_SHOWN = 20
_MAX_CELL = 1000
_DAY_NUMBERS = range(36_526, 54_789)  # the years 2000 to 2049


def read_table(text: str, rows: Rows) -> None:
    lines = io.StringIO(text, newline="")
    above, separator = _find_header(list(islice(lines, _HEADER_WITHIN)), rows)
    lines.seek(0)
    reader = csv.reader(islice(lines, above, None), delimiter=separator, skipinitialspace=True, strict=True)
    line, dated = above + 1, {}
    try:
        columns = _columns(next(reader), rows)
        line = above + reader.line_num + 1
        for row in reader:
            given = [cell.strip() for cell in row]
            try:
                if any(given):
                    rows.add(line, _job(columns, given, separator, line))
                    dated[is_date(given[columns.index("submit")])] = line
            except ValueError as error:
                rows.reject(line, error)
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise ConfigurationError(rows.path, f"line {line}: {error}; check its quotation marks") from None
    if len(dated) > 1:
        problem = f"submit is a date on line {dated[True]} but a length of time on line {dated[False]}"
        raise ConfigurationError(rows.path, f"{problem}; use one form throughout")
    submits = [job.submit for job in rows.jobs]
    if all(int(submit) in _DAY_NUMBERS for submit in submits) and any(submit % 1 for submit in submits):
        problem = "submit seems to hold a spreadsheet's day numbers"
        raise ConfigurationError(rows.path, f"{problem}; format it like 2026-03-01 14:30:00, or count seconds from 0")


def _column(title: str) -> str:
    """The column that a title stands for, or "" if none."""
    name = title.strip().lower()
    if known := _SPELLINGS.get(re.sub(r"[-_\s]|(?:[_\s]s|seconds|\(s\)|\(seconds\))$", "", name)):
        return known
    if name.startswith("hugepages-"):
        return f"hugepages-{name.removeprefix('hugepages-').replace('mi', 'Mi').replace('gi', 'Gi')}"
    return name if "." in name.partition("/")[0] and "/" in name and is_qualified_name(name) else ""


def _find_header(lines: list[str], rows: Rows) -> tuple[int, str]:
    """How many lines are above the header, and its separator.

    The header is the first line with the required columns. `csv.Sniffer` would be misled by titles above it.
    """
    closest: set[str] = set()
    for index, line in enumerate(lines):
        for separator in _SEPARATORS:
            found = {_column(title.strip().strip('"')) for title in line[:10_000].split(separator)} - {""}
            if found.issuperset(_REQUIRED):
                if any(text.strip(f"{_SEPARATORS} \r\n") and not text.startswith("sep=") for text in lines[:index]):
                    rows.notes.append(f"The header is on line {index + 1}. What stands above it was not read.")
                return index, separator
            closest = max(closest, found, key=len)
    missing = " or ".join(name for name in _REQUIRED if name not in closest)
    fix = "start with a header like name,submit,duration,cpu (a log in the Standard Workload Format ends in .swf)"
    raise ConfigurationError(rows.path, f"has no column {missing}; {fix}")


def _columns(titles: list[str], rows: Rows) -> list[str]:
    columns = [_column(title) for title in titles]
    if repeated := next((column for column, times in Counter(columns).items() if column and times > 1), ""):
        raise ConfigurationError(rows.path, f"has several columns for {repeated}; keep one")
    if unknown := [title for title, column in zip(titles, columns, strict=True) if title.strip() and not column]:
        unused = [column for column in (*_NUMERIC, *_TEXT, *_RESOURCES) if column not in columns]
        listed = ", ".join(_with_guess(title, unused) for title in unknown[:_MAX_TITLES_SHOWN])
        rows.notes.append(f"Unknown columns were not read: {listed}{', ...' * (len(unknown) > _MAX_TITLES_SHOWN)}.")
    if all(column in _NUMERIC or column in _TEXT for column in columns if column):
        problem = "has no column for a resource; add one like cpu, memory or nvidia.com/gpu"
        raise ConfigurationError(rows.path, problem, *rows.notes)
    return columns


def _with_guess(title: str, columns: list[str]) -> str:
    close = get_close_matches(title.lower()[:100], columns, n=1)
    return f"{quoted(title)} (is it {close[0]}?)" if close else quoted(title)


def _job(columns: list[str], row: list[str], separator: str, line: int) -> Job:
    if any(row[len(columns) :]):
        raise ValueError(f"has {len(row)} cells but the header has {len(columns)}; quote those that hold {separator!r}")
    fields: dict[str, Any] = {"name": f"job-{line}", "requests": {}}
    for column, text in zip(columns, row, strict=False):
        try:
            if not (column and text):
                continue
            if len(text) > _MAX_CELL:
                raise ValueError(f"is too long; keep it within {_MAX_CELL} characters")
            if column in _TEXT:
                fields[column] = _TEXT[column](text)
            elif column in _NUMERIC:
                fields[column] = _NUMERIC[column](with_decimal_point(text, separator))
            else:
                fields["requests"][column] = with_decimal_point(text, separator)
        except ValueError as error:
            raise ValueError(f"{column}: {error}") from None
    if missing := [name for name in _REQUIRED if name not in fields]:
        raise ValueError(f"{missing[0]}: is empty; fill it in")
    if not fields["requests"]:
        raise ValueError("requests nothing; fill in a resource")
    if (namespace := fields.pop("namespace", "")) and "/" not in fields.get("queue", ""):
        fields["queue"] = f"{namespace}/{fields.get('queue', '')}"
    return Job(**fields)
