"""Recording usage exactly once, at about one write a second however many jobs start and end.

A Workload shows its own run, so whatever a crash keeps out of the records is read from it again. Only a write that
would erase a run from its Workload has to wait for the records: giving an admission back, and letting the Workload go.
"""

from __future__ import annotations

import asyncio
import contextlib
import logging
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

from pykueue.accounting import Charge, Ledger, Run, records, totals
from pykueue.accounting.ledger import Sums, by_charge, charges_of
from pykueue.accounting.periods import periods
from pykueue.accounting.tracking import Tracker
from pykueue.api import keys, state
from pykueue.api.clock import Clock
from pykueue.api.meta import Untyped
from pykueue.api.usage import Outcome, UsageRecord, UsageRecordSpec, UsageTotal
from pykueue.api.workload import Workload
from pykueue.controller.caches import Caches
from pykueue.controller.remaining_pods import RemainingPods
from pykueue.controller.signals import Signal
from pykueue.jobs import JobError
from pykueue.kube import Client, Conflict, Fenced, KubeError, Store
from pykueue.kube.errors import ProblemLog
from pykueue.queueing.convert import WorkloadConverter

log = logging.getLogger(__name__)

BATCH_SECONDS = 1.0
HEARTBEAT = 600.0
"""Seconds between two writes while jobs run. They tell for how long a Workload that vanishes was known to be there."""
PATIENCE = 30.0
"""Seconds for which the records may fail to be written before Workloads stop waiting for them."""
RETRY_PAUSE = 0.5
MAX_UNWRITTEN = 100_000


class _Absence(NamedTuple):
    """The time for which nobody may have led: from the last record until now."""

    since: float
    guess: float
    """The time by which the next record would have been written, had the last leader lived."""
    until: float

    def within(self, time: float | None) -> float:
        return min(self.guess if time is None else max(time, self.since), self.until)


class Accountant:
    """The only writer of UsageRecords and UsageTotals. It owns the runs that go on, and those not yet written."""

    def __init__(
        self, client: Client, caches: Caches, pods: RemainingPods, converter: WorkloadConverter, clock: Clock
    ) -> None:
        self._caches, self._pods, self._converter, self._clock = caches, pods, converter, clock
        self._kinds = {(kind.resource.group, kind.resource.kind): kind for kind in caches.jobs}
        self._records = Store.typed(client, UsageRecord, optional=True)
        self._totals = Store.typed(client, UsageTotal, optional=True)
        self._tracker = Tracker(converter, self._job_labels, self._note)
        self._unwritten: dict[str, dict[int, Run]] = {}
        """By the UID of the Workload, and the start."""
        self._leads_since = clock()
        self._stuck_since: float | None = self._leads_since
        """Since when the records have been waiting to be read or written."""
        self._recording = False
        self._due, self._urgent, self._progress = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._held: dict[str, str] = {}
        self._period_starts: Collection[float] = ()
        self._ended_since: dict[float, dict[Charge, float]] = {}
        self.loaded = asyncio.Event()
        self.changed = Signal[Run]()
        """A run has started, changed its size or ended."""
        self.released = Signal[Workload]()
        """A Workload for which `hold` was true, and no longer is."""
        self.stored_through: Callable[[], float] = lambda: math.inf
        """The number of the last record that the store of single runs has whole."""
        caches.workloads.subscribe(self._workload_changed)
        caches.workloads.before_release = self._before_release

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for store in (self._records, self._totals):
                tasks.create_task(store.run())
            tasks.create_task(self._watch_patience())
            for store in (self._records, self._totals):
                await store.synced.wait()
            tasks.create_task(self._keep_retiring())
            await self._keep_writing()

    def set_period_starts(self, starts: Collection[float]) -> None:
        """Name the times that `seconds` is asked about again and again. The totals are cut at each, to stay exact."""
        self._period_starts = starts
        self._ended_since = {start: sums for start, sums in self._ended_since.items() if start in starts}

    # Questions

    def running(self) -> list[Run]:
        return list(self._tracker.running.values())

    def recent(self) -> list[Run]:
        """The last few thousand runs that have ended, oldest first."""
        return [*Ledger(self._records.values()).ended(), *self._ended_unwritten()]

    def seconds(self, since: float, now: float) -> dict[Charge, float]:
        """The unit-seconds that were used from `since` on, running jobs included."""
        if (ended := self._ended_since.get(since)) is None:
            ended = by_charge(self._sum_ended((since, math.inf), now))[0]
            if since in self._period_starts:
                self._ended_since[since] = ended
        return _plus(dict(ended), charges_of(self.running(), since, now))

    def by_day(self, since: float, now: float) -> list[tuple[float, dict[Charge, float]]]:
        """The start of each day in UTC from that of `since` on, with its unit-seconds."""
        starts = [day.start for day in periods("day", since, now + 1)]
        sums = self._sum_ended((*starts, math.inf), now)
        for run in self.running():
            sums.add_run(run, now)
        return list(zip(starts, by_charge(sums), strict=True))

    def _sum_ended(self, edges: tuple[float, ...], now: float) -> Sums:
        sums = Sums(totals.COLUMNS, edges)
        Ledger(self._records.values(), self._totals.values()).add_ended_to(sums, now)
        for run in self._ended_unwritten():
            sums.add_run(run, now)
        return sums

    def _ended_unwritten(self) -> list[Run]:
        self._forget_written()
        return [run for runs in self._unwritten.values() for run in runs.values() if run.end is not None]

    # What Workloads wait for

    def hold(self, workload: Workload) -> bool:
        """Whether a finished Workload must keep its finalizer until the next batch. If so, `released` will tell."""
        meta = workload.metadata
        if held := keys.RESOURCE_IN_USE in meta.finalizers and state.is_finished(workload) and self._awaits(meta.uid):
            self._held[meta.uid] = meta.key
        return held

    async def written(self, workload: Workload) -> None:
        """Return once the records have all that is known of the Workload's runs. They nearly always do already."""
        while self._awaits(workload.metadata.uid):
            self._urgent.set()
            await self._progress.wait()

    def _awaits(self, uid: str) -> bool:
        lacking = (self._recording and uid in self._unwritten) or not self.loaded.is_set()
        return lacking and (self._stuck_since is None or self._clock() < self._stuck_since + PATIENCE)

    async def _before_release(self, workload: Workload, deletes: bool) -> None:
        meta = workload.metadata
        if not self.loaded.is_set():  # even without an admission, it may tell when a run ended
            await self.written(workload)
        if meta.deleting and not deletes:
            self._tracker.end(meta.uid, self._clock(), "Deleted")
        elif deletes and keys.RESOURCE_IN_USE not in meta.finalizers:
            self._tracker.note_deletion(meta.uid, self._clock())
        if meta.uid in self._unwritten:
            await self.written(workload)

    def _wake(self) -> None:
        self._progress.set()
        self._progress.clear()
        for uid in [uid for uid in self._held if not self._awaits(uid)]:
            if workload := self._caches.workloads.outline(self._held.pop(uid)):
                self.released.emit(workload)

    async def _watch_patience(self) -> None:
        while True:
            await asyncio.sleep(PATIENCE / 6)
            self._wake()

    # Following Workloads

    def _workload_changed(self, old: Workload | None, new: Workload | None) -> None:
        if self.loaded.is_set() and any(each and each.status.admission for each in (old, new)):
            self._tracker.observe(old, new, self._clock())
            if new and new.metadata.uid in self._unwritten and state.is_evicted(new) and state.is_reserved(new):
                self._urgent.set()  # while its job is being stopped, so that its quota need not wait

    def _note(self, run: Run) -> None:
        if run.workload_uid not in self._unwritten and len(self._unwritten) >= MAX_UNWRITTEN and self._is_stuck():
            del self._unwritten[next(iter(self._unwritten))]
        self._queue(run)
        if run.end is not None:
            for since, ended in self._ended_since.items():
                _plus(ended, charges_of([run], since, run.end))
        if self.loaded.is_set():
            self.changed.emit(run)

    def _is_stuck(self) -> bool:
        return self.loaded.is_set() and (not self._recording or self._stuck_since is not None)

    def _queue(self, run: Run) -> None:
        self._unwritten.setdefault(run.workload_uid, {})[run.start] = run
        self._due.set()

    def _load(self) -> None:
        """Start from the records, and from what the Workloads and their jobs say has happened since."""
        now, in_order, workloads = self._clock(), records.in_order(self._records.values()), self._caches.workloads
        # Totals without records mean that those were deleted, and so finished Workloads may have been counted.
        last = (
            in_order[-1].spec if in_order else UsageRecordSpec(complete_before=int(now) if self._totals.values() else 0)
        )
        absence = _Absence(last.written_at, last.written_at + HEARTBEAT if in_order else now, now)
        self.loaded.clear()
        self._unwritten, self._ended_since = {}, {}
        self._tracker = tracker = Tracker(self._converter, self._job_labels, self._note)
        for run in tracker.load(
            (run for record in in_order for run in records.runs_in(record)),
            last.complete_before,
            workloads.outlines(),
            lambda outline: workloads.get(outline.metadata.key) or outline,
            lambda run, workload: self._ended_unseen(workload, absence) if run.start < int(self._leads_since) else None,
            now,
        ):
            tracker.end(run.workload_uid, run.deleted_at or absence.within(None), "Deleted")
        self._stuck_since = None
        self.loaded.set()
        self._wake()

    def _ended_unseen(self, workload: Workload, absence: _Absence) -> tuple[float, Outcome] | None:
        meta, owner, finished = workload.metadata, workload.metadata.controller, state.holds(workload, state.FINISHED)
        if finished:
            if (noticed_at := finished.last_transition_time.timestamp()) < int(self._leads_since):
                return None
            absence = absence._replace(until=noticed_at)
        if not owner or not (kind := self._kinds.get((owner.group, owner.kind))) or self._pods.named_by(workload):
            return None
        job = self._caches.jobs[kind].get(f"{meta.namespace}/{owner.name}")
        if job is None or job.metadata.uid != owner.uid:
            return absence.within(meta.deletion_timestamp.timestamp() if meta.deletion_timestamp else None), "Deleted"
        with contextlib.suppress(JobError):
            if outcome := self._caches.view(kind, job).outcome:
                ended_at = absence.within(max(_times_in_status(job), default=None))
                return ended_at, "Succeeded" if outcome.succeeded else "Failed"
        return None

    def _job_labels(self, workload: Workload) -> Mapping[str, str]:
        owners = workload.metadata.owner_references
        if owners and (kind := self._kinds.get((owners[0].group, owners[0].kind))):
            job = self._caches.jobs[kind].outline(f"{workload.metadata.namespace}/{owners[0].name}")
            return job.metadata.labels if job else {}
        return {}

    # Writing

    def _last_record(self) -> UsageRecord | None:
        return max(self._records.values(), key=lambda each: each.spec.number, default=None)

    async def _keep_writing(self) -> None:
        problems = ProblemLog(log, "record usage")
        while True:
            served = self._records.served and self._totals.served
            try:
                if served != self._recording or not self.loaded.is_set():
                    self._load()  # without the CRDs, usage is known from this leader's start on
                    self._recording = served
                if await self._next_batch():
                    await self._write_batch()
                problems.clear()
            except (KubeError, records.Damaged) as error:
                if not isinstance(error, Conflict | Fenced):
                    problems.report(error if isinstance(error, KubeError) else KubeError(str(error)))
                await asyncio.sleep(RETRY_PAUSE)

    async def _next_batch(self) -> bool:
        """Wait for a reason to write. Returns False if there was none for a while."""
        if not self._recording:
            await asyncio.sleep(BATCH_SECONDS)
            return False
        if self._stuck_since is None:
            if not (self._unwritten or self._tracker.backlog):
                self._due.clear()
                self._urgent.clear()
                await _wait(self._due, HEARTBEAT)
            await _wait(self._urgent, BATCH_SECONDS)
        return bool(self._unwritten or self._tracker.backlog or self._tracker.running or self._stuck_since)

    async def _write_batch(self) -> None:
        self._urgent.clear()
        now = self._clock()
        self._stuck_since = self._stuck_since or now
        self._forget_written()
        # More than fit, or the record would claim to be complete.
        while self._tracker.backlog and len(self._unwritten) <= 2 * records.RUNS_PER_RECORD:
            self._tracker.observe(None, self._tracker.backlog.pop(), now)
        last = self._last_record()
        after_totals = 1 if last else 1 + max((each.spec.through for each in self._totals.values()), default=0)
        runs = (run for runs in self._unwritten.values() for run in runs.values())
        record = records.appended(last, runs, now, first_number=after_totals)
        if last and last.spec.number == record.spec.number:
            await self._records.patch(last, {"spec": record.spec})
        else:
            await self._records.create(record)
        self._stuck_since = None
        self._forget_written()
        if self._unwritten and record.spec.runs >= records.RUNS_PER_RECORD:
            self._urgent.set()
        self._wake()

    def _forget_written(self) -> None:
        """Go by what the last record holds, since a write that seemed to fail may have landed."""
        last = self._last_record()
        for run in records.runs_in(last) if last and self._unwritten else ():
            if (runs := self._unwritten.get(run.workload_uid)) and runs.get(run.start) == run:
                del runs[run.start]
                if not runs:
                    del self._unwritten[run.workload_uid]

    async def _keep_retiring(self) -> None:
        problems = ProblemLog(log, "add usage to the totals")
        while True:
            try:
                while self._recording and await self._retire():
                    problems.clear()
            except (KubeError, records.Damaged) as error:
                problems.report(error if isinstance(error, KubeError) else KubeError(str(error)))
            await asyncio.sleep(10 * BATCH_SECONDS)

    async def _retire(self) -> bool:
        """Move the oldest records into the totals. Returns whether there were any to move."""
        in_order = records.in_order(self._records.values())
        if not (old := records.to_retire(in_order, len(self._tracker.running), self.stored_through())):
            return False
        for total in totals.with_records(self._totals.get, old, self._period_starts, self._clock()):
            before = self._totals.get(total.metadata.name)
            await (self._totals.patch(before, {"spec": total.spec}) if before else self._totals.create(total))
        uids = {run.workload_uid for record in old for run in records.runs_in(record) if run.end is None}
        for uid in uids & self._tracker.running.keys():
            self._queue(self._tracker.running[uid])  # its entry moves to the end of the log
        while not uids.isdisjoint(self._unwritten):
            await self._progress.wait()
        for record in old:
            await self._records.delete(record)
        for total in totals.expired(self._totals.values(), self._clock()):
            await self._totals.delete(total)
        return True


def _plus(sums: dict[Charge, float], more: Mapping[Charge, float]) -> dict[Charge, float]:
    for charge, seconds in more.items():
        sums[charge] = sums.get(charge, 0.0) + seconds
    return sums


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


def _times_in_status(job: Untyped) -> Iterator[float]:
    """The times at which the job's status says that something ended or changed. The last is when the job ended."""
    status = job.body.get("status") or {}
    conditions = status.get("conditions")
    texts = [status.get(name) for name in ("completionTime", "endTime", "terminationTime")]
    for condition in conditions if isinstance(conditions, list) else ():
        texts.append(condition.get("lastTransitionTime") if isinstance(condition, dict) else None)
    for text in filter(None, texts):
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            yield datetime.fromisoformat(text).timestamp()
