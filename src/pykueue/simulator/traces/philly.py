"""The file `cluster_job_log` of the Philly trace: a JSON list of jobs, each with its attempts to run."""

import json
import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import msgspec

from pykueue.api.config import ConfigurationError
from pykueue.simulator.jobs import Job
from pykueue.simulator.traces.cells import moment
from pykueue.simulator.traces.formats import GPU, divided
from pykueue.simulator.traces.rows import NEVER_STARTED, NOT_ENDED, Dropped, Rows

_OPENING = re.compile(r"\s*\[\s*(?=\{)")
_COMMA = re.compile(r"\s*,\s*")
_UNKNOWN = (None, "", "None")


class _Server(msgspec.Struct):
    gpus: list[str]


class _Attempt(msgspec.Struct):
    start_time: str | None = None
    end_time: str | None = None
    detail: list[_Server] = []


class _Entry(msgspec.Struct):
    jobid: str
    submitted_time: str
    attempts: list[_Attempt]
    user: str = ""
    vc: str = ""


def is_job_log(text: str) -> bool:
    return _OPENING.match(text) is not None


def read_job_log(text: str, rows: Rows) -> None:
    try:
        for line, entry in _entries(text):
            with rows.reading(line):
                rows.add(line, _job(msgspec.convert(entry, _Entry)))
    except (ValueError, RecursionError) as error:
        raise ConfigurationError(rows.path, f"is not a whole JSON list ({error}); fetch it again") from None


def _entries(text: str) -> Iterator[tuple[int, Any]]:
    """Each item of the list, with the line on which it starts."""
    decoder, gap, line, counted, end = json.JSONDecoder(), _OPENING.match(text), 1, 0, 0
    while gap:
        line, counted = line + text.count("\n", counted, gap.end()), gap.end()
        entry, end = decoder.raw_decode(text, gap.end())
        yield line, entry
        gap = _COMMA.match(text, end)
    if text[end:].strip() != "]":
        raise json.JSONDecodeError("Expecting ',' or ']'", text, end)


def _job(entry: _Entry) -> Job:
    """A job that runs for as long as all its attempts together, on the servers of the last."""
    started = [each for each in entry.attempts if each.start_time not in _UNKNOWN]
    if not started:
        raise Dropped(NEVER_STARTED)
    if started[-1].end_time in _UNKNOWN:
        raise Dropped(NOT_ENDED)
    ended = [each for each in started if each.end_time not in _UNKNOWN]
    duration = sum(moment(str(each.end_time)) - moment(str(each.start_time)) for each in ended)
    servers = started[-1].detail
    pods, requests = divided({GPU: Fraction(sum(len(server.gpus) for server in servers))}, len(servers))
    groups = (entry.vc,) if entry.vc else ()
    return Job(entry.jobid, moment(entry.submitted_time), duration, requests, pods=pods, user=entry.user, groups=groups)
