"""The order of the Workloads that wait in one ClusterQueue.

Workloads of one shape stand or fall together, so only the first of each shape competes to be the head. Parking and
waking then cost as much as there are shapes, however long the backlog.
"""

from __future__ import annotations

import math
from bisect import bisect_left, insort
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pykueue.scheduler.decisions import LOCAL_REASONS, LimitReached, Wait, WaitReason
from pykueue.scheduler.queue.limits import time_left
from pykueue.scheduler.queue.subqueue import LimitedSubQueue, PendingEntry, QueueKey, SubQueue, queue_key
from pykueue.scheduler.records import Pending, Shape

if TYPE_CHECKING:
    from pykueue.scheduler.queue.cluster_queue import ClusterQueueState


class PendingQueue:
    def __init__(self, queue: ClusterQueueState) -> None:
        self.entries: dict[str, PendingEntry] = {}
        self.sticky = ""
        """The Workload that last preempted. Under BestEffortFIFO it stays in front until it leaves."""
        self.claimant = ""
        """The Workload for which the quota that its victims free is held."""
        self.per_local_queue = False
        """Admission fair sharing: the LocalQueue that has used least goes first."""
        self.gates: dict[str, LimitedSubQueue] = {}
        self._queue = queue
        self._subqueues: dict[str, SubQueue] = {}
        self._failed: dict[Shape, Wait | None] = {}
        self._stale_reasons: dict[Shape, dict[str, None]] = {}

    def add(self, entry: PendingEntry) -> Wait | None:
        """Returns what to tell the Workload if its shape has failed already, or its LocalQueue refuses it."""
        workload, shape = entry.workload, entry.workload.shape
        self.entries[workload.key] = entry
        rules = self._queue.local_limits.get(workload.local_queue)
        entry.time_left = time_left(workload, rules)
        if workload.ineligible:
            return None
        if rules is not None and (refusal := rules.refusal(workload)):
            return self._tell(entry, WaitReason.EXCEEDS_LOCAL_QUEUE_LIMIT, refusal)
        name = workload.local_queue if self.per_local_queue or rules else ""
        if name not in self._subqueues:
            self._subqueues[name] = (
                self.gates.setdefault(name, LimitedSubQueue(name, rules, self._queue)) if rules else SubQueue(name)
            )
        entry.subqueue = self._subqueues[name]
        entry.subqueue.add(workload, parked=shape in self._failed)
        if entry.time_left < math.inf:
            entry.subqueue.shortest[shape] = min(entry.time_left, entry.subqueue.shortest.get(shape, math.inf))
        if workload.stale_reason and entry.reported is None:
            if failure := self._failed.get(shape):
                return _as_equivalent(failure, workload.key)
            self._stale_reasons.setdefault(shape, {})[workload.key] = None
        return None

    def remove(self, key: str) -> PendingEntry:
        entry = self.entries.pop(key)
        subqueue, entry.subqueue = entry.subqueue, None
        if subqueue is not None:
            subqueue.remove(entry.workload, parked=entry.workload.shape in self._failed)
            if not subqueue.by_shape:
                del self._subqueues[subqueue.name]
                self.gates.pop(subqueue.name, None)
            self._explained(entry.workload)
        return entry

    def split_by_local_queue(self, wanted: bool) -> None:
        if wanted != self.per_local_queue:
            entries = [self.remove(key) for key in list(self.entries)]
            self.per_local_queue = wanted
            self._failed.clear()
            for entry in entries:
                self.add(entry)

    def follow_rules(self, local_queue: str) -> list[Wait]:
        """Line a LocalQueue up anew after its policy has changed. Returns what to tell its Workloads."""
        keys = [key for key, entry in self.entries.items() if entry.workload.local_queue == local_queue]
        waits = []
        for entry in [self.remove(key) for key in keys]:
            outdated = entry.reported is not None and entry.reported[0] in LOCAL_REASONS
            entry.reported = None if outdated else entry.reported
            if wait := self.add(entry) or (self._released(entry) if outdated else None):
                waits.append(wait)
        return waits

    def head(self, usage_of: Callable[[str], float]) -> PendingEntry | None:
        sticky = self.entries.get(self.sticky) if self.sticky else None
        if sticky is not None and not self.is_ready(sticky):
            sticky = None
        if not (self.per_local_queue or self.gates):
            subqueue = self._subqueues.get("")
            return sticky or (self.entries[subqueue.ready[0][3]] if subqueue is not None and subqueue.ready else None)
        fronts = [(name, 1, front) for name, subqueue in self._subqueues.items() if (front := subqueue.front())]
        if sticky is not None:
            fronts.append((sticky.workload.local_queue, 0, queue_key(sticky.workload)))
        ranked = [(self.per_local_queue and usage_of(name), tier, place) for name, tier, place in fronts]
        return self.entries[min(ranked)[2][3]] if ranked else None

    def contenders(self, wanted: Callable[[Shape], bool]) -> list[PendingEntry]:
        """Of each wanted shape the first that is not held, and each with less time left than all before."""
        return [entry for subqueue in self._subqueues.values() for entry in subqueue.contenders(self.entries, wanted)]

    def foremost(self) -> QueueKey:
        """The best place in the line, ready or parked. It is all zeros if nobody has one."""
        return min((subqueue.leaders[0] for subqueue in self._subqueues.values()), default=(0, 0.0, "", ""))

    def is_ready(self, entry: PendingEntry) -> bool:
        if entry.subqueue is None or entry.workload.shape in self._failed:
            return False
        return not (isinstance(entry.subqueue, LimitedSubQueue) and entry.subqueue.limit_on(entry.workload))

    @property
    def has_parked(self) -> bool:
        return bool(self._failed)

    def is_parked(self, shape: Shape) -> bool:
        return shape in self._failed

    def limit_on(self, workload: Pending) -> LimitReached | None:
        """Why its LocalQueue keeps it from being tried. It need not be in the line."""
        if (rules := self._queue.local_limits.get(workload.local_queue)) is None:
            return None
        gate = self.gates.get(workload.local_queue)
        return rules.refusal(workload) or (gate.limit_on(workload) if gate else rules.hold(workload, self._queue))

    def tell_the_held(self) -> Iterator[Wait]:
        """Once nothing more can start, so that nobody is told of a hold that is over in a moment."""
        for gate in self.gates.values():
            for entry, hold in gate.newly_held():
                if wait := self._tell(entry, WaitReason.HELD_BY_LOCAL_QUEUE, hold):
                    yield wait
            for workload in gate.let_through():
                if (entry := self.entries[workload.key]).reported and entry.reported[0] in LOCAL_REASONS:
                    gate.may_tell(workload)
                    yield self._released(entry)

    def note_told(self, entry: PendingEntry, reported: tuple[WaitReason, object]) -> None:
        entry.reported = reported
        if isinstance(entry.subqueue, LimitedSubQueue):
            entry.subqueue.may_tell(entry.workload)

    def park(self, workload: Pending, why: Wait | None) -> list[Wait]:
        """Set this Workload's shape aside until the next wake-up. Returns what to tell its equivalents."""
        shape = workload.shape
        self._failed[shape] = why
        for subqueue in self._subqueues.values():
            if places := subqueue.by_shape.get(shape):
                del subqueue.ready[bisect_left(subqueue.ready, places[0])]
        pending_placement = self._stale_reasons.pop(shape, ())
        return [_as_equivalent(why, key) for key in pending_placement if key != workload.key] if why else []

    def pass_over(self, entry: PendingEntry) -> None:
        """Set this one Workload aside until its record changes."""
        self.remove(entry.workload.key)
        entry.workload = replace(entry.workload, ineligible=True)
        self.add(entry)

    def unpark(self, key: str) -> bool:
        """Make this Workload's shape ready. Returns whether it was parked."""
        entry = self.entries.get(key)
        if entry is None or entry.workload.shape not in self._failed:
            return False
        del self._failed[entry.workload.shape]
        for subqueue in self._subqueues.values():
            if places := subqueue.by_shape.get(entry.workload.shape):
                insort(subqueue.ready, places[0])
        return True

    def wake(self) -> None:
        if self._failed:
            self._failed.clear()
            for subqueue in self._subqueues.values():
                subqueue.ready = subqueue.leaders.copy()

    def _tell(self, entry: PendingEntry, reason: WaitReason, hold: LimitReached) -> Wait | None:
        key, reported = entry.workload.key, (reason, type(hold))
        self._explained(entry.workload)
        if self.claimant == key:
            self.claimant = ""
        if entry.reported == reported:
            return None
        entry.reported = reported
        return Wait(key, self._queue.name, reason, (hold,))

    def _released(self, entry: PendingEntry) -> Wait:
        """What to tell a Workload that its LocalQueue no longer holds, but that has not been tried."""
        entry.reported, key = None, entry.workload.key
        failure = self._failed.get(entry.workload.shape)
        return _as_equivalent(failure, key) if failure else Wait(key, self._queue.name, WaitReason.VETOED, tried=False)

    def _explained(self, workload: Pending) -> None:
        if (pending_placement := self._stale_reasons.get(workload.shape)) is not None:
            pending_placement.pop(workload.key, None)
            if not pending_placement:
                del self._stale_reasons[workload.shape]


def _as_equivalent(failure: Wait, key: str) -> Wait:
    return Wait(key, failure.cluster_queue, failure.reason, failure.obstacles, tried=False)
