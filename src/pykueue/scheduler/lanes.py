"""The parts of a line: an entry for each waiting Workload, and lanes that keep them sorted by shape."""

from __future__ import annotations

import math
from bisect import bisect_left, insort
from collections.abc import Callable, Iterator, Mapping

from pykueue.scheduler.decisions import WaitReason
from pykueue.scheduler.records import Pending, Shape

Positions = dict[tuple[int, str], int]
"""Where the flavor scan goes on, per pod set and resource group."""


class Entry:
    """A waiting Workload, and what the scheduler remembers of its attempts."""

    __slots__ = ("displaced", "lane", "positions", "positions_at", "time_left", "told", "workload")

    def __init__(self, workload: Pending, *, displaced: bool) -> None:
        self.workload = workload
        self.displaced = displaced
        """It waits because a preemptor took its place."""
        self.lane: Lane | None = None
        """None while it is dormant, or its LocalQueue refuses it."""
        self.time_left = math.inf
        """For how long it may run."""
        self.positions: Positions | None = None
        self.positions_at = (0, 0)
        """The tree's cycle and the queue's revision when the positions were recorded."""
        self.told: tuple[WaitReason, object] | None = None
        """The last reason given, and what it depended on: the tree, and any lasting obstacle to placement."""


Place = tuple[int, float, str, str]


def place_of(workload: Pending) -> Place:
    return -workload.shape.priority, workload.queued_at, workload.uid, workload.key


class Lane:
    """One LocalQueue's part of a line or, without a name, that of all which need none of their own."""

    __slots__ = ("by_shape", "leaders", "name", "ready", "shortest")

    def __init__(self, name: str) -> None:
        self.name = name
        self.by_shape: dict[Shape, list[Place]] = {}
        self.leaders: list[Place] = []
        """The first of each shape."""
        self.ready: list[Place] = []
        """The leaders that are not parked. Like the other lists, it is sorted."""
        self.shortest: dict[Shape, float] = {}
        """No Workload of the shape has less time left. A shape in which none has a limit may be missing."""

    def add(self, workload: Pending, *, parked: bool) -> None:
        place, places = place_of(workload), self.by_shape.setdefault(workload.shape, [])
        if not places or place < places[0]:
            self._change_leader(places[0] if places else None, place, parked=parked)
        insort(places, place)

    def remove(self, workload: Pending, *, parked: bool) -> None:
        places = self.by_shape[workload.shape]
        index = bisect_left(places, place_of(workload))
        place = places.pop(index)
        if index == 0:
            self._change_leader(place, places[0] if places else None, parked=parked)
        if not places:
            del self.by_shape[workload.shape]
            self.shortest.pop(workload.shape, None)

    def front(self) -> Place | None:
        return self.ready[0] if self.ready else None

    def contenders(self, entries: Mapping[str, Entry], wanted: Callable[[Shape], bool]) -> Iterator[Entry]:
        """Those that only the ClusterQueue holds back, but for any that cannot start if an earlier one cannot."""
        for shape in filter(wanted, self.by_shape):
            yield from self._ever_shorter(shape, entries)

    def _ever_shorter(self, shape: Shape, entries: Mapping[str, Entry]) -> Iterator[Entry]:
        shortest, bound = None, self.shortest.get(shape, math.inf)
        for place in self.by_shape[shape]:
            entry = entries[place[3]]
            if (shortest is None or entry.time_left < shortest) and not entry.workload.vetoed:
                yield entry
                if (shortest := entry.time_left) <= bound:
                    return
        if shortest is not None:
            self.shortest[shape] = shortest

    def _change_leader(self, old: Place | None, new: Place | None, *, parked: bool) -> None:
        for places in (self.leaders,) if parked else (self.leaders, self.ready):
            if old is not None:
                del places[bisect_left(places, old)]
            if new is not None:
                insort(places, new)
