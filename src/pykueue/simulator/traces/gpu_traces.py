"""Tables that record past jobs, with the columns of the public GPU traces besides the simulator's own.

The traces are Helios, Acme, Alibaba's PAI and openb, and the tables that were derived from Philly.
"""

import math
import re
from collections.abc import Set
from dataclasses import replace
from fractions import Fraction

from pykueue.api import quantity
from pykueue.simulator.jobs import Job
from pykueue.simulator.traces import cells, columns
from pykueue.simulator.traces.formats import GPU, Format, Row, divided, times_of
from pykueue.simulator.traces.rows import NO_REQUESTS, Dropped

_TITLES = {
    "id": "id job_id",
    "user": "user_id user_name",
    "submit": "submitted_time submission_time submitted_at creation_time timestamp",
    "start": "start start_time started started_at scheduled_time",
    "end": "end end_time ended ended_at finish finish_time finished finished_at completion_time deletion_time",
    "duration": "elapsed",
    "pods": "inst_num num_inst worker_num",
    "nodes": "nodes node_num num_node num_nodes",
    "vc": "vc",
    "qos": "qos",
    "cpu": "cpu_num num_cpu num_cpus cpu_count cpu_request ncpus",
    "memory": "mem",
    GPU: "gpu_num num_gpu num_gpus gpu_count gpu_request ngpus",
}
_SPELLINGS = {columns.spelling(title): column for column, titles in _TITLES.items() for title in titles.split()}
_SCALED: dict[str, tuple[str, Fraction]] = {
    "plan_cpu": ("cpu", Fraction(1, 100)),
    "plan_gpu": (GPU, Fraction(1, 100)),
    "plan_mem": ("memory", Fraction(2**30)),
    "cpu_milli": ("cpu", Fraction(1, 1000)),
    "mem_per_pod_gb": ("memory", Fraction(2**30)),
    **{
        f"{name}_{unit}": ("memory", Fraction(1024**power))
        for name in ("mem", "memory")
        for power, letter in enumerate("kmgt", 1)
        for unit in (f"{letter}b", f"{letter}ib", f"{letter}i")
    },
}
"""The resource and the unit of each column whose title gives a unit. These traces mean GiB by GB."""
_SPELLINGS |= {columns.spelling(title): title for title in _SCALED}


def _column(title: str) -> str:
    return columns.column_of(title) or _SPELLINGS.get(re.sub(r"[][()]", "", columns.spelling(title)), "")


def meaning(title: str) -> str:
    """The column that a title stands for, whatever its unit, or "" if none."""
    column = _column(title)
    return _SCALED[column][0] if column in _SCALED else column


def _lacks(names: Set[str]) -> str:
    resources = [_SCALED[name][0] if name in _SCALED else name for name in names]
    if repeated := next((name for name in resources if resources.count(name) > 1), ""):
        return f"has several columns for {repeated}; keep one"
    implied = {"submit": "start" in names, "duration": {"start", "end"} <= names}
    return columns.lacks({*resources, *(name for name, given in implied.items() if given)})


def _job(row: Row) -> Job:
    if cells.is_number(row.cells.get("queue", "")):  # in Helios and Acme, the seconds that the job waited
        row = replace(row, cells={**row.cells, "queue": ""})
    fields = columns.fields_of(row)
    fields["submit"], fields["duration"] = times_of(row, fields.get("duration"))
    requests = {name: row.number(name, quantity.parse) or Fraction() for name in fields["requests"]}
    if "memory" in requests:
        requests["memory"] = quantity.parse(fields["requests"]["memory"])  # which has the unit that was given
    for column in (column for column in row.cells if column in _SCALED):
        resource, unit = _SCALED[column]
        requests[resource] = (row.number(column, _plain) or 0) * unit
    if requests.get(GPU, Fraction()) % 1:
        row.note("A share of a GPU counts as a whole one, as it does in Kubernetes.")
        requests[GPU] = Fraction(math.ceil(requests[GPU]))
    if "pods" in fields:
        if not fields["pods"]:
            raise Dropped(NO_REQUESTS)
        _, fields["requests"] = divided(requests, 1)
    else:
        nodes = row.number("nodes", cells.whole) or 1
        if "mem_per_pod_gb" in row.cells:
            requests["memory"] *= nodes
        fields["pods"], fields["requests"] = divided(requests, nodes)
    if not row.cells.get("name"):
        fields["name"] = row.text("id", str) or fields["name"]
    return Job(**fields, groups=row.text("vc", cells.words) or (), qos=row.text("qos", str) or "")


def _plain(text: str) -> Fraction:
    if not cells.is_number(text):
        raise ValueError("is not a plain number; leave out the unit, which the title gives")
    return Fraction(text)


FORMAT = Format(_column, _lacks, _job, frozenset({"nan", "nat", "none", "null", "na", "n/a"}))
