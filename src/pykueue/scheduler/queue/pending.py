"""The order of the Workloads that wait in one ClusterQueue."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from operator import attrgetter

from msgspec.structs import replace

from pykueue.api.reasons import WaitReason
from pykueue.scheduler.decisions import LimitReached, Wait, expiry_of
from pykueue.scheduler.queue.limits import LimitCheck, time_left
from pykueue.scheduler.queue.subqueue import KeysByShape, LimitedSubQueue, PendingEntry, Report, SubQueue
from pykueue.scheduler.records import Pending, QueueKey, Shape, queue_key, submission_key

_TRIED_AS = attrgetter("shape", "check_failed", "time_limit", "local_queue")


class PendingQueue:
    """The waiting Workloads of one ClusterQueue. It owns their order, which are parked, and what each was told.

    Workloads of one shape stand or fall together, so only the first of each shape competes to be the head. A shape that
    fails is parked until a wake-up, which costs as much as there are shapes, however long the backlog.
    """

    def __init__(
        self, name: str, limits: LimitCheck, past_usage: Callable[[str], float], on_limited: Callable[[str], None]
    ) -> None:
        """`past_usage` takes a LocalQueue's key, and `on_limited` that of a Workload that is found at a limit."""
        self._name, self._limits, self._past_usage, self._on_limited = name, limits, past_usage, on_limited
        self.entries: dict[str, PendingEntry] = {}
        self.subqueues: dict[str, SubQueue] = {}
        self.per_local_queue = False
        """Admission fair sharing: the LocalQueue that has used least goes first."""
        self._limited: dict[str, LimitedSubQueue] = {}
        self._parked: dict[Shape, Wait | None] = {}
        self._stale_reasons = KeysByShape()

    def add(self, entry: PendingEntry) -> Wait | None:
        """Queue an entry. Returns what to tell the Workload if its shape is parked, or a limit refuses it."""
        workload, limits = entry.workload, self._limits.of(entry.workload)
        self.entries[workload.key] = entry
        entry.time_left = time_left(workload, limits)
        if workload.ineligible:
            return None
        if limits and (refusal := limits.refusal(workload)):
            return self._report_limit(entry, refusal)
        name = workload.local_queue if self.per_local_queue or limits else ""
        if name not in self.subqueues and limits:
            limited = LimitedSubQueue(limits, self.entries, self._parked, self._limits)
            self.subqueues[name] = self._limited[name] = limited
        elif name not in self.subqueues:
            self.subqueues[name] = SubQueue(name, self.entries, self._parked)
        entry.subqueue = self.subqueues[name]
        entry.subqueue.add(workload, entry.time_left)
        if workload.stale_reason and entry.reported is None:
            if failure := self._parked.get(workload.shape):
                return _as_equivalent(failure, workload.key)
            self._stale_reasons.add(workload)
        return None

    def remove(self, key: str) -> PendingEntry:
        entry = self.entries.pop(key)
        subqueue, entry.subqueue = entry.subqueue, None
        if subqueue is not None:
            subqueue.remove(entry.workload)
            if not subqueue.by_shape:
                del self.subqueues[subqueue.name]
                self._limited.pop(subqueue.name, None)
            self._stale_reasons.discard(entry.workload)
        return entry

    def update(self, new: Pending) -> Wait | None:
        """Replace a Workload's record, and forget the attempts that no longer apply to it."""
        entry = self.remove(new.key)
        old, entry.workload = entry.workload, new
        if _TRIED_AS(old) != _TRIED_AS(new):
            entry.next_flavors = entry.reported = None
        elif new.stale_reason and not old.stale_reason:
            entry.reported = None
        return self.add(entry)

    def pass_over(self, entry: PendingEntry) -> None:
        """Set one Workload aside until its record changes."""
        self.update(replace(entry.workload, ineligible=True))

    def split_by_local_queue(self, wanted: bool) -> None:
        if wanted != self.per_local_queue:
            entries = [self.remove(key) for key in list(self.entries)]
            self.per_local_queue = wanted
            self._parked.clear()
            for entry in entries:
                self.add(entry)

    def requeue(self, local_queue: str) -> Iterator[Wait]:
        """Queue a LocalQueue's Workloads anew after its policy has changed. Yields what to tell them."""
        keys = [key for key, entry in self.entries.items() if entry.workload.local_queue == local_queue]
        for entry in [self.remove(key) for key in keys]:
            if outdated := entry.reported_a_limit:
                entry.reported = None
            if wait := self.add(entry) or (self._report_released(entry) if outdated else None):
                yield wait

    # The order

    def position(self, local_queue: str, key: QueueKey, sticky: str = "") -> tuple[float, bool, QueueKey]:
        """The one order of the queue: the LocalQueue that has used least, then the last preemptor, then the key."""
        return self._past_usage(local_queue) if self.per_local_queue else 0.0, key.key != sticky, key

    def head(self, sticky: str) -> PendingEntry | None:
        """The first Workload that is ready to be tried. `sticky` is the key of the last preemptor, if any."""
        preemptor = self.entries[sticky] if sticky and self.is_ready(self.entries[sticky]) else None
        if not (self.per_local_queue or self._limited):
            only = self.subqueues.get("")
            return preemptor or (self.entries[only.ready[0].key] if only is not None and only.ready else None)
        fronts = [self.position(name, key) for name, each in self.subqueues.items() if (key := each.front())]
        if preemptor is not None:
            fronts.append(self.position(preemptor.workload.local_queue, queue_key(preemptor.workload), sticky))
        return self.entries[min(fronts)[2].key] if fronts else None

    def in_order(self, sticky: str, joining: Pending | None = None) -> list[Pending]:
        """Every Workload, ready or not, in the order of `position`. `joining` need not be in the queue yet."""
        waiting = {key: entry.workload for key, entry in self.entries.items()}
        waiting |= {joining.key: joining} if joining else {}
        keys = {key: queue_key(each) for key, each in waiting.items()}
        by_submission = defaultdict(list)
        for each in waiting.values():
            if (limits := self._limits.of(each)) and limits.by_submission:
                by_submission[each.local_queue].append(each)
        for members in by_submission.values():  # such a LocalQueue keeps its places, but fills them in its own order
            places = sorted(map(queue_key, members))
            for each, place in zip(sorted(members, key=submission_key), places, strict=True):
                keys[each.key] = place._replace(key=each.key)
        return sorted(waiting.values(), key=lambda each: self.position(each.local_queue, keys[each.key], sticky))

    def contenders(self, wanted: Callable[[Shape], bool]) -> list[PendingEntry]:
        """The entries worth a try for backfill: of each wanted shape the first, and each shorter than all before it."""
        return [entry for each in self.subqueues.values() for entry in each.contenders(wanted)]

    def first_key(self) -> QueueKey:
        """The best key in the queue, ready or parked. It is all zeros if there is none."""
        return min((each.leaders[0] for each in self.subqueues.values()), default=QueueKey(0, 0.0, "", ""))

    # Parking

    @property
    def has_parked(self) -> bool:
        return bool(self._parked)

    def is_parked(self, shape: Shape) -> bool:
        return shape in self._parked

    def is_ready(self, entry: PendingEntry) -> bool:
        if entry.subqueue is None or entry.workload.shape in self._parked:
            return False
        return not (isinstance(entry.subqueue, LimitedSubQueue) and entry.subqueue.limit_on(entry.workload))

    def park(self, workload: Pending, why: Wait | None) -> list[Wait]:
        """Set a Workload's shape aside until the next wake-up. Returns what to tell the others of that shape."""
        self._parked[workload.shape] = why
        for each in self.subqueues.values():
            each.park(workload.shape)
        stale = self._stale_reasons.pop(workload.shape, ())
        return [_as_equivalent(why, key) for key in stale if key != workload.key] if why and stale else []

    def unpark(self, key: str) -> bool:
        """Make a Workload's shape ready. Returns whether it was parked."""
        if (shape := self.entries[key].workload.shape) not in self._parked:
            return False
        del self._parked[shape]
        for each in self.subqueues.values():
            each.unpark(shape)
        return True

    def unpark_all(self) -> None:
        if self._parked:
            self._parked.clear()
            for each in self.subqueues.values():
                each.unpark_all()

    # Limits and reports

    def limit_on(self, workload: Pending) -> LimitReached | None:
        """The limit that keeps a Workload from being tried. The Workload need not be in the queue."""
        if (limits := self._limits.of(workload)) is None:
            return None
        limited = self._limited.get(workload.local_queue)
        return limits.refusal(workload) or (limited.limit_on(workload) if limited else self._limits.reached(workload))

    def limit_expiry(self) -> float:
        """The earliest time at which a limit expires that stops the first Workload of a sub-queue."""
        reached = (each.limit_on(self.entries[each.leaders[0].key].workload) for each in self._limited.values())
        return min(map(expiry_of, filter(None, reached)), default=math.inf)

    def report_limits(self) -> Iterator[Wait]:
        """Tell the Workloads that have reached a limit, and those that are no longer at one."""
        for limited in self._limited.values():
            for entry, reached in limited.take_newly_limited():
                if wait := self._report_limit(entry, reached):
                    yield wait
            for workload in limited.within_limits():
                if (entry := self.entries[workload.key]).reported_a_limit:
                    limited.unreported.add(workload)
                    yield self._report_released(entry)

    def report(self, entry: PendingEntry, report: Report) -> bool:
        """Note the outcome of an attempt. Returns whether it is news to the Workload."""
        if entry.reported == report:
            return False
        entry.reported = report
        if isinstance(entry.subqueue, LimitedSubQueue):
            entry.subqueue.unreported.add(entry.workload)
        return True

    def _report_limit(self, entry: PendingEntry, reached: LimitReached) -> Wait | None:
        self._stale_reasons.discard(entry.workload)
        self._on_limited(entry.workload.key)
        before, entry.reported = entry.reported, Report(reached.reason, limit=type(reached))
        return None if before == entry.reported else Wait(entry.workload.key, self._name, reached.reason, (reached,))

    def _report_released(self, entry: PendingEntry) -> Wait:
        """What to tell a Workload that is no longer at a limit, but has not been tried."""
        entry.reported, key = None, entry.workload.key
        failure = self._parked.get(entry.workload.shape)
        return _as_equivalent(failure, key) if failure else Wait(key, self._name, WaitReason.VETOED, tried=False)


def _as_equivalent(failure: Wait, key: str) -> Wait:
    return Wait(key, failure.cluster_queue, failure.reason, failure.obstacles, tried=False)
