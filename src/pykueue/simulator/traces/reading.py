"""Reads a trace from a file, in the format that its name gives: a table, or the Standard Workload Format.

That is the format of the Parallel Workloads Archive: a job on each line, in 18 numbers, where -1 is unknown.
"""

import gzip
import io
import math
import os
import re
import zlib
from pathlib import Path

from pykueue.api.config import ConfigurationError
from pykueue.api.validation.common import quoted
from pykueue.simulator.jobs import Job, Trace
from pykueue.simulator.traces.rows import Rows
from pykueue.simulator.traces.table import read_table

MAX_BYTES = 256 * 2**20
MAX_EXPANSION = 50
"""How many times its size a gzip file may unpack to, once that is over `ALWAYS_UNPACKED`. Real logs reach about 10."""
ALWAYS_UNPACKED = 4 * 2**20
NO_LIMIT = "having no time limit"

_FIELDS = 18
_NUMBER, _SUBMIT, _RUN_TIME, _GIVEN, _REQUESTED, _LIMIT, _STATUS, _USER = 0, 1, 3, 4, 7, 8, 10, 11
_PARTIAL = (2, 3, 4)
_LISTS_PARTS_TOO = re.compile(r"; *Preemption:\s*Double", re.IGNORECASE)


def read_jobs(
    path: str | os.PathLike[str], *, skip_bad_rows: bool = False, resource: str = "cpu", keep_unlimited: bool = False
) -> Trace:
    """The jobs in a file: the Standard Workload Format if it ends in `.swf`, else CSV. Either may add `.gz`.

    `resource` is what a processor of such a log stands for. `keep_unlimited` keeps its jobs that have no time limit.
    Raises `ConfigurationError`.
    """
    rows = Rows(Path(path), skip_bad=skip_bad_rows)
    name, data = rows.path.name.lower(), _content(rows.path)
    if name.removesuffix(".gz").endswith(".swf"):
        # Old logs have comments in any encoding, and nothing else in them is text.
        read_swf(data.decode("utf-8-sig", "replace"), rows, resource=resource, keep_unlimited=keep_unlimited)
        return rows.trace()
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigurationError(rows.path, "is not UTF-8 text; save it as CSV UTF-8") from None
    read_table(text, rows)
    return rows.trace()


def _content(path: Path) -> bytes:
    packed, most = path.suffix.lower() == ".gz", MAX_BYTES
    try:
        if packed and path.is_file():
            most = min(max(MAX_EXPANSION * path.stat().st_size, ALWAYS_UNPACKED), MAX_BYTES)
        with gzip.open(path) if packed else path.open("rb") as file:
            data = file.read(most + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise ConfigurationError(path, "is not a whole gzip file; fetch it again, or drop the .gz") from None
    except OSError as error:
        raise ConfigurationError(path, f"{error.strerror}; give the path of a readable file") from None
    if len(data) > MAX_BYTES:
        raise ConfigurationError(path, f"is too large; keep it within {MAX_BYTES // 2**20} MiB, unpacked")
    if len(data) > most:
        raise ConfigurationError(path, f"unpacks to over {MAX_EXPANSION} times its size; if it is a trace, gunzip it")
    return data


def read_swf(text: str, rows: Rows, *, resource: str, keep_unlimited: bool) -> None:
    """Add the jobs of a log to `rows`. Each processor becomes a pod that requests 1 of `resource`."""
    lists_parts_too = bool(_LISTS_PARTS_TOO.search(text[:20_000]))
    requests = {resource: 1}
    for line, content in enumerate(io.StringIO(text, newline=None), 1):
        if not (words := content.partition(";")[0].split(maxsplit=_FIELDS)[:_FIELDS]):
            continue
        try:
            fields = _numbers(words)
            processors = fields[_REQUESTED] if fields[_REQUESTED] > 0 else fields[_GIVEN]
            limit = math.ceil(fields[_LIMIT]) if fields[_LIMIT] > 0 else None
            flaws = {
                "being part of a job that has a row of its own": lists_parts_too and fields[_STATUS] in _PARTIAL,
                "having no submit time": fields[_SUBMIT] < 0,
                "having no processors": processors <= 0,
                "having no run time": fields[_RUN_TIME] <= 0,
                NO_LIMIT: limit is None and not keep_unlimited,
            }
            if reason := next((reason for reason, applies in flaws.items() if applies), ""):
                rows.drop(line, reason)
                if reason == NO_LIMIT and not rows.notes:
                    rows.notes.append("--keep-unlimited keeps the jobs that have no time limit.")
                continue
            user = words[_USER] if fields[_USER] >= 0 else ""
            times = fields[_SUBMIT], fields[_RUN_TIME]
            job = Job(words[_NUMBER], *times, requests, pods=math.ceil(processors), user=user, time_limit=limit)
            rows.add(line, job)
        except ValueError as error:
            rows.reject(line, error)


def _numbers(words: list[str]) -> list[float]:
    if len(words) < _FIELDS:
        raise ValueError(f"has {len(words)} of the {_FIELDS} fields; write -1 for those that are unknown")
    return [_number(position, word) for position, word in enumerate(words[: _USER + 1], 1)]


def _number(position: int, word: str) -> float:
    try:
        if math.isfinite(number := float(word)):
            return number
    except ValueError:
        pass
    raise ValueError(f"field {position}: {quoted(word)} is not a number; write -1 if it is unknown")
