"""The hours that are recorded are those that the server saw: each run once, from its start to its end, at its size."""

import math
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from pykueue.accounting import Ledger
from pykueue.accounting.ledger import Sums
from pykueue.accounting.records import runs_in
from pykueue.api import keys
from pykueue.api.usage import UsageRecord, UsageTotal
from tests.faults.loop import EPOCH
from tests.faults.oracle import require
from tests.faults.workloads import admission, charge, holds, replaces

CONTINUED = "pykueue.dev/Continued"
LONGEST_BLINDNESS = 30
"""Seconds for which bad weather and crashes can keep a change that leaves no time on a Workload from being seen."""


@dataclass
class Stay:
    """One Workload's time with its admission, as the server saw it."""

    key: str
    job: object
    start: int
    process: object
    """The controller that admitted it. Any other has missed something."""
    busy_until: float
    """The last time at which its job was seen to have pods, before anybody deleted the Workload."""
    sizes: list = field(default_factory=list)
    end: float | None = None
    deleted: bool = False
    written_at: float = 0
    stamped: bool = False
    """Whether the Workload itself told the end."""

    def cpu_seconds(self, end, lag):
        """Up to `end`, if each change of size counted from `lag` seconds after it was written."""
        times = [self.start, *(min(max(at + lag, self.start), end) for at, _ in self.sizes[1:]), end]
        return sum(
            cpus * (until - since) for (_, cpus), since, until in zip(self.sizes, times, times[1:], strict=False)
        )


class UsageOracle:
    def __init__(self, site):
        self._site, self._stays, self._open = site, {}, {}
        self._records = {}
        """Every record that there has been, as it was last."""

    def observe(self, write):
        if write.plural == "usagerecords" and write.new:
            self._records[write.key] = write.new
        for stay in self._open.values():
            if stay.job and stay.job.active_pods and not stay.deleted:
                stay.busy_until = EPOCH + write.at
        if write.plural == "workloads":
            self._follow(write.key, (write.new or write.old)["metadata"]["uid"], write.old, write.new, EPOCH + write.at)

    def _follow(self, key, uid, before, workload, now):
        if (start := _start_on(workload)) is None:
            self._end(uid, _end_on(workload), now)
        elif start != _start_on(before):
            job = self._site.job_of(workload)
            self._open[uid] = self._stays[uid, start] = Stay(key, job, start, self._site.process, start)
            given = sum(each["count"] for each in admission(workload)["podSetAssignments"])
            self._open[uid].sizes = [(start, given), (start, charge(workload).total())]
            for other in [other for other, stay in self._open.items() if stay.key == replaces(workload)]:
                self._end(other, start, now)
        if stay := self._open.get(uid):
            stay.sizes.append((now, charge(workload).total()))
            stay.deleted = "deletionTimestamp" in workload["metadata"]
            had, has = (keys.RESOURCE_IN_USE in each["metadata"].get("finalizers", ()) for each in (before, workload))
            if stay.deleted and had and not has:
                self._end(uid, None, now)

    def _end(self, uid, stamp, now):
        if stay := self._open.pop(uid, None):
            stay.written_at = now
            stay.end, stay.stamped = (now, False) if stamp is None else (max(stamp, stay.start), True)

    def check_rest(self):
        now, objects = EPOCH + self._site.loop.now, self._site.server.objects
        ever = [run for each in self._records.values() for run in runs_in(msgspec.convert(each, UsageRecord))]
        twice = [id for id, count in Counter(run.id for run in ever if (run.end or 0) > run.start).items() if count > 1]
        require(not twice, f"usage is recorded twice: {twice}")
        runs = {(run.workload_uid, run.start): run for run in ever}
        require(runs.keys() == self._stays.keys(), f"usage is lost or invented: {runs.keys() ^ self._stays.keys()}")
        for key, run in runs.items():
            self._check(run, self._stays[key], now)
        ledger = Ledger(
            (msgspec.convert(each, UsageRecord) for each in objects["usagerecords"].values()),
            (msgspec.convert(each, UsageTotal) for each in objects["usagetotals"].values()),
        )
        sums = Sums((), (0, math.inf), "cpu")
        ledger.add_ended_to(sums, now)
        for run in ledger.running():
            sums.add_run(run, now)
        total, expected = sums.used[0, "cpu"][()], sum(_cpu_seconds(run, now) for run in runs.values())
        require(abs(total - expected) < 0.01, f"usage adds up to {total} CPU-seconds, and its runs to {expected}")

    def _check(self, run, stay, now):
        require((run.end is None) == (stay.end is None), f"usage of {stay.key} has the end {run.end}, not {stay.end}")
        calm = stay.start > EPOCH + self._site.weather.until and stay.process is self._site.process
        lag = 1 if calm else LONGEST_BLINDNESS
        if stay.end is not None:
            exact = stay.stamped and stay.process is self._site.process and not stay.deleted
            earliest = stay.end if exact else min(stay.busy_until, stay.end) - 1
            latest = stay.end if exact else stay.written_at + (0 if stay.stamped else lag)
            require(earliest <= run.end <= latest, f"usage of {stay.key} ends at {run.end}, not {earliest} to {latest}")
        least, most = sorted(stay.cpu_seconds(run.until(now), each) for each in (-1, lag))
        recorded = _cpu_seconds(run, now)
        require(least - 0.01 < recorded < most + 0.01, f"usage of {stay.key} is {recorded}, not {least} to {most}")


def _time(condition):
    return int(datetime.fromisoformat(condition["lastTransitionTime"]).timestamp())


def _start_on(workload):
    began = admission(workload) and holds(workload, "QuotaReserved" if holds(workload, CONTINUED) else "Admitted")
    return _time(began) if began else None


def _end_on(workload):
    """The time at which a Workload says that it finished or stopped being admitted."""
    conditions = (workload or {}).get("status", {}).get("conditions", ())
    stopped = "QuotaReserved" if workload and replaces(workload) else "Admitted"  # a slice may run before that
    ends = [each for each in conditions if (each["type"], each["status"]) in (("Finished", "True"), (stopped, "False"))]
    return min(map(_time, ends), default=None)


def _cpu_seconds(run, now):
    return sum(each["cpu"] * (end - start) for start, end, held in run.stretches(now) for each in held.values())
