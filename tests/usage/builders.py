"""Runs, and the records and totals that the controller would make of them."""

from datetime import datetime

from pykueue.accounting import Ledger, Run, Step, records, totals
from pykueue.accounting.reports import Report
from pykueue.api.usage import UsageQuery

GPU = "nvidia.com/gpu"


def at(text):
    return int(datetime.fromisoformat(f"{text}+00:00").timestamp())


def run(start, seconds, gpus=1, *, flavor="a100", outcome="Succeeded", name="train", **fields):
    start = at(start) if isinstance(start, str) else start
    fields = {"workload_uid": f"{name}-{start}", "namespace": "lab", "user": "ada", "local_queue": "main"} | fields
    begun = Run(name=name, steps=(Step(start, {flavor: {GPU: float(gpus)}}),), **fields)
    return begun if seconds is None else begun.ended(start + seconds, outcome)


def recorded(runs, now=0):
    """The records that hold these runs."""
    size = records.RUNS_PER_RECORD
    return [
        records.appended(None, runs[first : first + size], now, first_number=first // size + 1)
        for first in range(0, len(runs), size)
    ]


def added_up(batches, now, cuts=(), found=None):
    """The totals by name, after the records of each batch were added."""
    found = dict(found or {})
    for batch in batches:
        found |= {each.metadata.name: each for each in totals.with_records(found.get, batch, cuts, now)}
    return found


def rows(ledger, now, prices=None, **query):
    return Report(UsageQuery(**query), ledger, now).rows(prices or {})


def both_ways(runs, now, cuts=()):
    """A ledger that has the runs in its records, and one that has only their totals."""
    return Ledger(recorded(runs)), Ledger((), added_up([recorded(runs)], now, cuts).values())
