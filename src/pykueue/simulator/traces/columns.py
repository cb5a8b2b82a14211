"""The simulator's own table, whose columns are the fields of a `Job`."""

import re
from collections.abc import Callable, Set
from typing import Any

from pykueue.api.validation import is_qualified_name
from pykueue.simulator.jobs import Job
from pykueue.simulator.traces.cells import (
    is_number,
    labels,
    limit,
    moment,
    object_name,
    priority,
    seconds,
    whole,
    words,
)
from pykueue.simulator.traces.formats import Format, Row

_NUMERIC: dict[str, Callable[[str], Any]] = {
    "submit": moment,
    "duration": seconds,
    "time_limit": limit,
    "checkpoint": seconds,
    "pods": whole,
    "min_pods": whole,
    "min_parallelism": whole,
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
COLUMNS = (*_NUMERIC, *_TEXT, *_RESOURCES)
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
    re.sub(r"[-_]", "", spelling): column for column in COLUMNS for spelling in (column, *_ALIASES.get(column, ()))
}
_REQUIRED = ("submit", "duration")


def spelling(title: str) -> str:
    """A title without its case, its punctuation and a unit of seconds."""
    return re.sub(r"[-_\s]|(?:[_\s]s|seconds|\(s\)|\(seconds\))$", "", title.strip().lower())


def column_of(title: str) -> str:
    name = title.strip().lower()
    if known := _SPELLINGS.get(spelling(title)):
        return known
    if name.startswith("hugepages-"):
        return f"hugepages-{name.removeprefix('hugepages-').replace('mi', 'Mi').replace('gi', 'Gi')}"
    return name if "." in name.partition("/")[0] and "/" in name and is_qualified_name(name) else ""


def is_resource(column: str) -> bool:
    return column in _RESOURCES or "/" in column or column.startswith("hugepages-")


def lacks(columns: Set[str]) -> str:
    if missing := " or ".join(name for name in _REQUIRED if name not in columns):
        fix = "start with a header like name,submit,duration,cpu, where start and end can stand for duration"
        return f"has no column {missing}; {fix} (a log in the Standard Workload Format ends in .swf)"
    if not any(map(is_resource, columns)):
        return "has no column for a resource; add one like cpu, memory or nvidia.com/gpu"
    return ""


def fields_of(row: Row) -> dict[str, Any]:
    """The arguments of `Job` that a row fills in."""
    fields: dict[str, Any] = {"name": f"job-{row.line}", "requests": {}}
    for column in (column for column, text in row.cells.items() if text):
        if column in _TEXT:
            fields[column] = row.text(column, _TEXT[column])
        elif column in _NUMERIC:
            fields[column] = row.number(column, _NUMERIC[column])
        elif is_resource(column):
            fields["requests"][column] = _request(row, column)
    if (namespace := fields.pop("namespace", "")) and "/" not in fields.get("queue", ""):
        fields["queue"] = f"{namespace}/{fields.get('queue', '')}"
    return fields


def _request(row: Row, resource: str) -> str:
    text = row.number(resource, str) or ""
    if resource == "cpu" or "/" in resource:
        return text
    if is_number(text) and float(text):
        if resource == "memory" and row.memory_unit:
            return f"{float(text):f}".rstrip("0").rstrip(".") + row.memory_unit
        fix = "add it, as in 512Mi" + ", or give --memory-unit" * (resource == "memory")
        row.note(f"Numbers for {resource} that have no unit were taken for bytes. If they have another unit, {fix}.")
    elif text.endswith("m"):
        row.note(f"Numbers for {resource} that end in m were taken for thousandths of a byte. Mebibytes end in Mi.")
    return text


def _job(row: Row) -> Job:
    fields = fields_of(row)
    if missing := [name for name in _REQUIRED if name not in fields]:
        raise ValueError(f"{missing[0]}: is empty; fill it in")
    if not fields["requests"]:
        raise ValueError("requests nothing; fill in a resource")
    return Job(**fields)


FORMAT = Format(column_of, lacks, _job)
