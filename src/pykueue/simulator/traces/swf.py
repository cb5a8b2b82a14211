"""The Standard Workload Format of the Parallel Workloads Archive: a job on each line, in 18 numbers. -1 is unknown."""

import io
import math
import re

from pykueue.api.validation.common import quoted
from pykueue.simulator.jobs import Job
from pykueue.simulator.traces.rows import NO_RUN_TIME, Rows

NO_LIMIT = "having no time limit"

_FIELDS = 18
_NUMBER, _SUBMIT, _RUN_TIME, _GIVEN, _REQUESTED, _LIMIT, _STATUS, _USER = 0, 1, 3, 4, 7, 8, 10, 11
_PARTIAL = (2, 3, 4)
_LISTS_PARTS_TOO = re.compile(r"; *Preemption:\s*Double", re.IGNORECASE)
_START = re.compile(r"; *UnixStartTime:\s*([0-9]{1,10})\b", re.IGNORECASE)


def read_swf(text: str, rows: Rows, *, resource: str, keep_unlimited: bool) -> None:
    """Add the jobs of a log to `rows`. Each processor becomes a pod that requests 1 of `resource`."""
    lists_parts_too = bool(_LISTS_PARTS_TOO.search(text[:20_000]))
    requests, rows.epoch = {resource: 1}, float(start[1]) if (start := _START.search(text[:20_000])) else 0.0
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
                NO_RUN_TIME: fields[_RUN_TIME] <= 0,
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
