"""The table that Slurm's `sacct` prints."""

import math
import re
from collections.abc import Callable, Set
from fractions import Fraction
from typing import TypeVar

from pykueue.api.validation.common import quoted
from pykueue.simulator.jobs import Job
from pykueue.simulator.traces import cells
from pykueue.simulator.traces.formats import GPU, Format, Row, divided, times_of
from pykueue.simulator.traces.rows import NEVER_STARTED, NO_RUN_TIME, Dropped

T = TypeVar("T")

_COMMAND = "sacct -aXP -S START -o JobID,User,Account,Partition,QOS,Submit,Start,Elapsed,Timelimit,AllocTRES"
_IDS = ("JobID", "JobIDRaw")
_CPUS = ("AllocCPUS", "NCPUS", "ReqCPUS")
_NODES = ("AllocNodes", "NNodes", "ReqNodes")
_TRES = ("AllocTRES", "ReqTRES")
_RESOURCES = {*_TRES, *_CPUS, "AllocGRES", "ReqGRES", "ReqMem"}
_OTHERS = "JobName User UID Account Partition QOS State ExitCode Elapsed ElapsedRaw Timelimit TimelimitRaw"
_COLUMNS = {name.lower(): name for name in (*_IDS, *_NODES, *_RESOURCES, *_OTHERS.split(), "submit", "start", "end")}
_BLANKS = frozenset({"unknown", "none", "invalid", "unlimited", "partition_limit", "partition+", "0?", "n/a"})
_TIME = re.compile(r"(?:([0-9]{1,9})-)?(?:([0-9]{1,9}):)?([0-9]{1,9}):([0-5][0-9](?:\.[0-9]+)?)")
_AMOUNT = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,9})?)([KMGTP]?)", re.IGNORECASE)


def _column(title: str) -> str:
    return _COLUMNS.get(title.strip().lower(), "")


def _lacks(columns: Set[str]) -> str:
    needs = {
        "Submit": columns & {"submit", "start"},
        "Elapsed": columns & {"Elapsed", "ElapsedRaw"} or {"start", "end"} <= columns,
        "AllocTRES": columns & _RESOURCES,
    }
    missing = " or ".join(name for name, given in needs.items() if not given)
    return f"has no column {missing}; run {_COMMAND}" if missing else ""


def _job(row: Row) -> Job:
    name = _first(row, _IDS, str) or ""
    # A step has no user, which tells it from a job where its ID is missing or cut off before the point.
    if "." in name or (name[-1:] in "+" and row.cells.get("User") == ""):
        raise Dropped("being a step of a job")
    if row.cells.get("State", "").startswith("PENDING"):
        raise Dropped(NEVER_STARTED)
    elapsed = _first(row, ("ElapsedRaw", "Elapsed"), _seconds)
    submit, duration = times_of(row, elapsed)
    if not duration:
        raise Dropped(NO_RUN_TIME)
    if row.cells.get("State", "").startswith("RUNNING"):
        row.note("Jobs that were still running run for as long as they had by then.")
    limit = 60 * (row.number("TimelimitRaw", cells.whole) or 0) or row.text("Timelimit", _limit)
    pods, requests = divided(*_allocation(row))
    return Job(
        name or row.text("JobName", str) or f"job-{row.line}",
        submit,
        duration,
        requests,
        pods=pods,
        user=_first(row, ("User", "UID"), str) or "",
        time_limit=limit or None,
        groups=tuple(word for column in ("Account", "Partition") for word in row.text(column, cells.words) or ()),
        qos=row.text("QOS", str) or "",
    )


def _allocation(row: Row) -> tuple[dict[str, Fraction], int]:
    """The resources of the whole job, and its number of nodes."""
    tres = _first(row, _TRES, _tres) or {}
    nodes = int(tres.get("node") or _first(row, _NODES, _count) or 1)
    cpus = tres.get("cpu") or _first(row, _CPUS, _count) or Fraction()
    memory = tres.get("mem") or row.text("ReqMem", lambda text: _requested_memory(text, cpus, nodes))
    typed = sum(count for name, count in tres.items() if name.startswith("gres/gpu:"))
    gpus = tres.get("gres/gpu") or typed or row.text("AllocGRES", _gpus) or nodes * (row.text("ReqGRES", _gpus) or 0)
    if not row.cells.keys() & {*_TRES, "AllocGRES", "ReqGRES"}:
        row.note("Without the column AllocTRES, the jobs request no GPUs.")
    return {"cpu": cpus, "memory": Fraction(memory or 0), GPU: Fraction(gpus)}, nodes


def _first(row: Row, columns: tuple[str, ...], parse: Callable[[str], T]) -> T | None:
    return next((row.text(column, parse) for column in columns if row.cells.get(column)), None)


def _uncut(text: str) -> str:
    if text.endswith("+"):
        raise ValueError(f"{quoted(text)} was cut off by sacct; run it with --parsable2")
    return text


def _seconds(text: str) -> float:
    """The seconds in `[days-][hours:]minutes:seconds`, or in a plain number."""
    if clock := _TIME.fullmatch(text):
        return sum(float(part) * unit for part, unit in zip(clock.groups("0"), (86400, 3600, 60, 1), strict=True))
    return cells.seconds(_uncut(text))


def _limit(text: str) -> int:
    """The seconds of a time limit, which Slurm gives in minutes if it is a plain number."""
    return math.ceil(_seconds(text) * (60 if cells.is_number(text) else 1))


def _count(text: str, default_unit: str = "") -> Fraction:
    """A number with one of Slurm's suffixes, which are powers of 1024."""
    if not (match := _AMOUNT.fullmatch(_uncut(text))):
        raise ValueError(f"{quoted(text)} is not an amount; write it like 4, 500M or 1.5G")
    return Fraction(match[1]) * (1 << 10 * ["", *"KMGTP"].index(match[2].upper() or default_unit))


def _tres(text: str) -> dict[str, Fraction]:
    pairs = [entry.partition("=") for entry in _uncut(text).split(",")]
    if not all(equals for _, equals, _ in pairs):
        raise ValueError(f"{quoted(text)} is not a list of TRES; write it like cpu=4,mem=8G,gres/gpu=1")
    return {
        name: _count(amount, "M" * (name == "mem"))
        for name, _, amount in pairs
        if name in ("cpu", "mem", "node", "gres/gpu") or name.startswith("gres/gpu:")
    }


def _requested_memory(text: str, cpus: Fraction, nodes: int) -> Fraction:
    """The bytes of the whole job. Before Slurm 21.08, a last letter says that the amount is for each CPU or node."""
    times = {"c": cpus, "n": Fraction(nodes)}.get(text[-1], Fraction(1))
    return _count(text.rstrip("cn"), "M") * times


def _gpus(text: str) -> Fraction:
    """The GPUs in a list like `gpu:2`, `gpu:v100:2` or `gpu`."""
    entries = [entry.replace("=", ":").split(":") for entry in re.sub(r"\(.*?\)", "", _uncut(text)).split(",")]
    return Fraction(sum(_count(entry[-1]) if entry[-1].isdigit() else 1 for entry in entries if "gpu" in entry[:2]))


FORMAT = Format(_column, _lacks, _job, _BLANKS)
