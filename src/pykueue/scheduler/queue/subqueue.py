"""The parts of a line: an entry for each waiting Workload, and lanes that keep them sorted by shape."""

from __future__ import annotations

import math
from bisect import bisect_left, insort
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from pykueue.scheduler.decisions import LimitReached, OutOfTurn, WaitReason
from pykueue.scheduler.queue.limits import LocalQueueLimits
from pykueue.scheduler.records import Pending, Shape

if TYPE_CHECKING:
    from pykueue.scheduler.queue.cluster_queue import ClusterQueueState


NextFlavors = dict[tuple[int, str], int]
"""Where the flavor scan goes on, per pod set and resource group."""


class PendingEntry:
    """A waiting Workload, and what the scheduler remembers of its attempts."""

    __slots__ = ("next_flavors", "next_flavors_at", "reported", "subqueue", "time_left", "was_preempted", "workload")

    def __init__(self, workload: Pending, *, was_preempted: bool) -> None:
        self.workload = workload
        self.was_preempted = was_preempted
        """It waits because a preemptor took its place."""
        self.subqueue: SubQueue | None = None
        """None while it is dormant, or its LocalQueue refuses it."""
        self.time_left = math.inf
        """For how long it may run."""
        self.next_flavors: NextFlavors | None = None
        self.next_flavors_at = (0, 0)
        """The tree's cycle and the queue's revision when the positions were recorded."""
        self.reported: tuple[WaitReason, object] | None = None
        """The last reason given, and what it depended on: the tree, and any lasting obstacle to placement."""


QueueKey = tuple[int, float, str, str]


def queue_key(workload: Pending) -> QueueKey:
    return -workload.shape.priority, workload.queued_at, workload.uid, workload.key


class SubQueue:
    """One LocalQueue's part of a line or, without a name, that of all which need none of their own."""

    __slots__ = ("by_shape", "leaders", "name", "ready", "shortest")

    def __init__(self, name: str) -> None:
        self.name = name
        self.by_shape: dict[Shape, list[QueueKey]] = {}
        self.leaders: list[QueueKey] = []
        """The first of each shape."""
        self.ready: list[QueueKey] = []
        """The leaders that are not parked. Like the other lists, it is sorted."""
        self.shortest: dict[Shape, float] = {}
        """No Workload of the shape has less time left. A shape in which none has a limit may be missing."""

    def add(self, workload: Pending, *, parked: bool) -> None:
        place, places = queue_key(workload), self.by_shape.setdefault(workload.shape, [])
        if not places or place < places[0]:
            self._change_leader(places[0] if places else None, place, parked=parked)
        insort(places, place)

    def remove(self, workload: Pending, *, parked: bool) -> None:
        places = self.by_shape[workload.shape]
        index = bisect_left(places, queue_key(workload))
        place = places.pop(index)
        if index == 0:
            self._change_leader(place, places[0] if places else None, parked=parked)
        if not places:
            del self.by_shape[workload.shape]
            self.shortest.pop(workload.shape, None)

    def front(self) -> QueueKey | None:
        return self.ready[0] if self.ready else None

    def contenders(
        self, entries: Mapping[str, PendingEntry], wanted: Callable[[Shape], bool]
    ) -> Iterator[PendingEntry]:
        """Those that only the ClusterQueue holds back, but for any that cannot start if an earlier one cannot."""
        for shape in filter(wanted, self.by_shape):
            yield from self._ever_shorter(shape, entries)

    def _ever_shorter(self, shape: Shape, entries: Mapping[str, PendingEntry]) -> Iterator[PendingEntry]:
        shortest, bound = None, self.shortest.get(shape, math.inf)
        for place in self.by_shape[shape]:
            entry = entries[place[3]]
            if (shortest is None or entry.time_left < shortest) and not entry.workload.check_failed:
                yield entry
                if (shortest := entry.time_left) <= bound:
                    return
        if shortest is not None:
            self.shortest[shape] = shortest

    def _change_leader(self, old: QueueKey | None, new: QueueKey | None, *, parked: bool) -> None:
        for places in (self.leaders,) if parked else (self.leaders, self.ready):
            if old is not None:
                del places[bisect_left(places, old)]
            if new is not None:
                insort(places, new)


_Ticket = tuple[float, float, str, str]


def _ticket_of(workload: Pending) -> _Ticket:
    return workload.submitted_at, workload.queued_at, workload.uid, workload.key


class LimitedSubQueue(SubQueue):
    __slots__ = ("_entries", "_queue", "_rules", "_slices", "_tickets", "_untold")

    def __init__(self, name: str, rules: LocalQueueLimits, queue: ClusterQueueState) -> None:
        super().__init__(name)
        self._rules, self._queue, self._entries = rules, queue, queue.pending.entries
        self._tickets: list[_Ticket] = []
        """Sorted, and kept only where the order is by submission."""
        self._slices: dict[str, None] = {}
        """Those that resize a job which runs already. Only the caps can hold them."""
        self._untold: dict[Shape, dict[str, None]] = {}
        """Those that may not know when they are held."""

    def add(self, workload: Pending, *, parked: bool) -> None:
        super().add(workload, parked=parked)
        self.may_tell(workload)
        if workload.shape.replaces:
            self._slices[workload.key] = None
        elif self._rules.by_submission:
            insort(self._tickets, _ticket_of(workload))

    def remove(self, workload: Pending, *, parked: bool) -> None:
        super().remove(workload, parked=parked)
        self._told(workload)
        if workload.shape.replaces:
            del self._slices[workload.key]
        elif self._rules.by_submission:
            del self._tickets[bisect_left(self._tickets, _ticket_of(workload))]

    def limit_on(self, workload: Pending) -> LimitReached | None:
        rules, queue = self._rules, self._queue
        if (hold := rules.hold(workload, queue)) or workload.shape.replaces:
            return hold
        if rules.by_submission:
            behind = bool(self._tickets) and self._tickets[0] < _ticket_of(workload)
            behind = behind or queue.policies.awaited.get(self.name, math.inf) < workload.submitted_at
        else:
            leader = self.leaders[0]
            behind = queue.strict and leader < queue_key(workload) and bool(rules.hold(self._at(leader[3]), queue))
        return OutOfTurn(self.name) if behind else None

    def front(self) -> QueueKey | None:
        is_parked = self._queue.pending.is_parked
        return next((queue_key(each) for each in self.let_through() if not is_parked(each.shape)), None)

    def contenders(
        self, entries: Mapping[str, PendingEntry], wanted: Callable[[Shape], bool]
    ) -> Iterator[PendingEntry]:
        for each in self.let_through():
            if wanted(each.shape):
                yield from [entries[each.key]] if self._rules.by_submission else self._ever_shorter(each.shape, entries)

    def let_through(self) -> Iterator[Pending]:
        """The first of each shape that is not held, in the order of the line."""
        keys: Iterable[str] = (place[3] for place in self.leaders)
        if self._rules.by_submission or self._rules.is_full(self.name, self._queue):
            few = [*self._slices, *(ticket[3] for ticket in self._tickets[:1])]
            keys = sorted(few, key=lambda key: queue_key(self._at(key)))
        return (workload for workload in map(self._at, keys) if self.limit_on(workload) is None)

    def may_tell(self, workload: Pending) -> None:
        self._untold.setdefault(workload.shape, {})[workload.key] = None

    def newly_held(self) -> Iterator[tuple[PendingEntry, LimitReached]]:
        for keys in list(self._untold.values()):
            if self._rules.by_submission or self.limit_on(self._at(next(iter(keys)))):  # else one speaks for all
                for entry in [self._entries[key] for key in keys]:
                    if hold := self.limit_on(entry.workload):
                        self._told(entry.workload)
                        yield entry, hold

    def _told(self, workload: Pending) -> None:
        if (keys := self._untold.get(workload.shape)) is not None:
            keys.pop(workload.key, None)
            if not keys:
                del self._untold[workload.shape]

    def _at(self, key: str) -> Pending:
        return self._entries[key].workload
