"""The parts of a pending queue: an entry for each Workload, and sub-queues that keep the entries sorted by shape."""

from __future__ import annotations

import math
from bisect import bisect_left, insort
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass

import msgspec

from pykueue.api.reasons import WaitReason
from pykueue.scheduler.decisions import LimitReached
from pykueue.scheduler.placement import Unplaced
from pykueue.scheduler.queue.limits import LimitCheck, LocalQueueLimits, OutOfTurn
from pykueue.scheduler.records import Pending, QueueKey, Shape, queue_key, submission_key

NextFlavors = dict[tuple[int, str], int]
"""By pod set and resource group, the position of the flavor with which the next attempt begins."""


class Report(msgspec.Struct, frozen=True):
    """The reason that a Workload was last given, and what it rested on. An equal one is not given again."""

    reason: WaitReason
    generation: int = 0
    """Of its ClusterQueue, after an attempt."""
    placement: tuple[Unplaced, ...] = ()
    limit: type[LimitReached] | None = None


@dataclass(slots=True, eq=False)
class PendingEntry:
    """A waiting Workload, and what the scheduler remembers of its attempts."""

    workload: Pending
    was_preempted: bool
    subqueue: SubQueue | None = None
    """None while the Workload is ineligible, or a limit refuses it for good."""
    time_left: float = math.inf
    next_flavors: NextFlavors | None = None
    next_flavors_at: tuple[int, int] = (0, 0)
    """The tree's cycle and the ClusterQueue's revision when `next_flavors` was set."""
    reported: Report | None = None

    @property
    def reported_a_limit(self) -> bool:
        return self.reported is not None and self.reported.limit is not None


class KeysByShape(dict[Shape, dict[str, None]]):
    """An ordered set of Workloads' keys for each shape."""

    def add(self, workload: Pending) -> None:
        self.setdefault(workload.shape, {})[workload.key] = None

    def discard(self, workload: Pending) -> None:
        if (keys := self.get(workload.shape)) is not None:
            keys.pop(workload.key, None)
            if not keys:
                del self[workload.shape]


class SubQueue:
    """One LocalQueue's part of a pending queue or, without a name, the part of all that need none of their own."""

    def __init__(self, name: str, entries: Mapping[str, PendingEntry], parked: Container[Shape]) -> None:
        """`entries` and `parked` are live views of the pending queue."""
        self.name, self._entries, self._parked = name, entries, parked
        self.by_shape: dict[Shape, list[QueueKey]] = {}
        self.leaders: list[QueueKey] = []
        """The first Workload of each shape."""
        self.ready: list[QueueKey] = []
        """The leaders that are not parked. Like the other lists, it is sorted."""
        self._shortest: dict[Shape, float] = {}
        """A lower bound on the time left in each shape. A shape in which none has a time limit may be missing."""

    def add(self, workload: Pending, time_left: float) -> None:
        key, keys = queue_key(workload), self.by_shape.setdefault(workload.shape, [])
        if not keys or key < keys[0]:
            self._change_leader(workload.shape, keys[0] if keys else None, key)
        insort(keys, key)
        if time_left < math.inf:
            self._shortest[workload.shape] = min(time_left, self._shortest.get(workload.shape, math.inf))

    def remove(self, workload: Pending) -> None:
        keys = self.by_shape[workload.shape]
        index = bisect_left(keys, queue_key(workload))
        key = keys.pop(index)
        if index == 0:
            self._change_leader(workload.shape, key, keys[0] if keys else None)
        if not keys:
            del self.by_shape[workload.shape]
            self._shortest.pop(workload.shape, None)

    def park(self, shape: Shape) -> None:
        if keys := self.by_shape.get(shape):
            del self.ready[bisect_left(self.ready, keys[0])]

    def unpark(self, shape: Shape) -> None:
        if keys := self.by_shape.get(shape):
            insort(self.ready, keys[0])

    def unpark_all(self) -> None:
        self.ready = self.leaders.copy()

    def front(self) -> QueueKey | None:
        return self.ready[0] if self.ready else None

    def contenders(self, wanted: Callable[[Shape], bool]) -> Iterator[PendingEntry]:
        for shape in filter(wanted, self.by_shape):
            yield from self._ever_shorter(shape)

    def _ever_shorter(self, shape: Shape) -> Iterator[PendingEntry]:
        """The first entry of a shape, and each later one with less time left than all before it."""
        shortest, bound = None, self._shortest.get(shape, math.inf)
        for each in self.by_shape[shape]:
            entry = self._entries[each.key]
            if (shortest is None or entry.time_left < shortest) and not entry.workload.check_failed:
                yield entry
                if (shortest := entry.time_left) <= bound:
                    return
        if shortest is not None:
            self._shortest[shape] = shortest

    def _change_leader(self, shape: Shape, old: QueueKey | None, new: QueueKey | None) -> None:
        for keys in (self.leaders,) if shape in self._parked else (self.leaders, self.ready):
            if old is not None:
                del keys[bisect_left(keys, old)]
            if new is not None:
                insort(keys, new)


class LimitedSubQueue(SubQueue):
    """The sub-queue of a LocalQueue with a policy. A Workload at a limit is never a head, so it blocks nobody."""

    def __init__(
        self, limits: LocalQueueLimits, entries: Mapping[str, PendingEntry], parked: Container[Shape], check: LimitCheck
    ) -> None:
        super().__init__(limits.scope.name, entries, parked)
        self._limits, self._check = limits, check
        self._submitted: list[tuple[float, float, str, str]] = []
        """Sorted, and kept only where the order is by submission."""
        self._slices: dict[str, None] = {}
        """The Workloads that resize a running job. Only the caps apply to them."""
        self.unreported = KeysByShape()
        """The Workloads whose last report names no limit."""

    def add(self, workload: Pending, time_left: float) -> None:
        super().add(workload, time_left)
        self.unreported.add(workload)
        if workload.shape.replaces:
            self._slices[workload.key] = None
        elif self._limits.by_submission:
            insort(self._submitted, submission_key(workload))

    def remove(self, workload: Pending) -> None:
        super().remove(workload)
        self.unreported.discard(workload)
        if workload.shape.replaces:
            del self._slices[workload.key]
        elif self._limits.by_submission:
            del self._submitted[bisect_left(self._submitted, submission_key(workload))]

    def limit_on(self, workload: Pending) -> LimitReached | None:
        """The limit that keeps a Workload from being tried, or the earlier Workload that must start first."""
        check = self._check
        if (reached := check.reached(workload)) or workload.shape.replaces:
            return reached
        if self._limits.by_submission:
            behind = bool(self._submitted) and self._submitted[0] < submission_key(workload)
            behind = behind or check.awaits_earlier(workload)
        else:
            first = self.leaders[0]
            behind = check.strict and first < queue_key(workload) and bool(check.reached(self._at(first.key)))
        return OutOfTurn(self._limits.scope) if behind else None

    def front(self) -> QueueKey | None:
        return next((queue_key(each) for each in self.within_limits() if each.shape not in self._parked), None)

    def contenders(self, wanted: Callable[[Shape], bool]) -> Iterator[PendingEntry]:
        for each in self.within_limits():
            if wanted(each.shape):
                yield from [self._entries[each.key]] if self._limits.by_submission else self._ever_shorter(each.shape)

    def within_limits(self) -> Iterator[Pending]:
        """The first Workload of each shape that no limit stops, in queue order."""
        workloads: Iterable[Pending] = (self._at(each.key) for each in self.leaders)
        if self._limits.by_submission or self._check.is_full(self._limits):
            workloads = sorted(map(self._at, [*self._slices, *(key for *_, key in self._submitted[:1])]), key=queue_key)
        return (workload for workload in workloads if self.limit_on(workload) is None)

    def take_newly_limited(self) -> Iterator[tuple[PendingEntry, LimitReached]]:
        """The entries that are at a limit and have not been told so, each with that limit."""
        for keys in list(self.unreported.values()):
            if self._limits.by_submission or self.limit_on(self._at(next(iter(keys)))):  # else one speaks for all
                for entry in [self._entries[key] for key in keys]:
                    if reached := self.limit_on(entry.workload):
                        self.unreported.discard(entry.workload)
                        yield entry, reached

    def _at(self, key: str) -> Pending:
        return self._entries[key].workload
