"""The order of the Workloads that wait in one ClusterQueue.

Workloads of one shape stand or fall together, so only the first of each shape competes to be the head. Parking and
waking then cost as much as there are shapes, however long the backlog.
"""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Callable

from msgspec.structs import replace

from pykueue.scheduler.decisions import Wait, WaitReason
from pykueue.scheduler.records import Shape, Waiting

Positions = dict[tuple[int, str], int]
"""Where the flavor scan goes on, per pod set and resource group."""


class Entry:
    """A waiting Workload, and what the scheduler remembers of its attempts."""

    __slots__ = ("displaced", "positions", "positions_at", "told", "workload")

    def __init__(self, workload: Waiting, *, displaced: bool) -> None:
        self.workload = workload
        self.displaced = displaced
        """It waits because a preemptor took its place."""
        self.positions: Positions | None = None
        self.positions_at = (0, 0)
        """The tree's cycle and the queue's revision when the positions were recorded."""
        self.told: tuple[WaitReason, object] | None = None
        """The last reason given, and what it depended on: the tree, and any lasting obstacle to placement."""


Place = tuple[int, float, str, str]


def place_of(workload: Waiting) -> Place:
    return -workload.shape.priority, workload.queued_at, workload.uid, workload.key


class _Lane:
    """The whole line or, under admission fair sharing, one LocalQueue's part of it. Every list is sorted."""

    __slots__ = ("by_shape", "leaders", "ready")

    def __init__(self) -> None:
        self.by_shape: dict[Shape, list[Place]] = {}
        self.leaders: list[Place] = []
        self.ready: list[Place] = []

    def change_leader(self, old: Place | None, new: Place | None, *, parked: bool) -> None:
        for places in (self.leaders,) if parked else (self.leaders, self.ready):
            if old is not None:
                del places[bisect_left(places, old)]
            if new is not None:
                insort(places, new)


class Line:
    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self.sticky = ""
        """The Workload that last preempted. Under BestEffortFIFO it stays in front until it leaves."""
        self.claimant = ""
        """The Workload for which the quota that its victims free is held."""
        self.per_local_queue = False
        self._lanes: dict[str, _Lane] = {}
        self._failed: dict[Shape, Wait | None] = {}
        self._unexplained: dict[Shape, dict[str, None]] = {}

    def add(self, entry: Entry) -> Wait | None:
        """Returns what to tell the Workload if its shape has failed already."""
        workload, shape = entry.workload, entry.workload.shape
        self.entries[workload.key] = entry
        if workload.dormant:
            return None
        name, place = self._lane_name(workload), place_of(workload)
        lane = self._lanes.get(name) or self._lanes.setdefault(name, _Lane())
        places = lane.by_shape.setdefault(shape, [])
        if not places or place < places[0]:
            lane.change_leader(places[0] if places else None, place, parked=shape in self._failed)
        insort(places, place)
        if workload.unexplained and entry.told is None:
            if failure := self._failed.get(shape):
                return _as_equivalent(failure, workload.key)
            self._unexplained.setdefault(shape, {})[workload.key] = None
        return None

    def remove(self, key: str) -> Entry:
        entry = self.entries.pop(key)
        workload, shape = entry.workload, entry.workload.shape
        if workload.dormant:
            return entry
        name = self._lane_name(workload)
        lane = self._lanes[name]
        places = lane.by_shape[shape]
        index = bisect_left(places, place_of(workload))
        place = places.pop(index)
        if index == 0:
            lane.change_leader(place, places[0] if places else None, parked=shape in self._failed)
        if not places:
            del lane.by_shape[shape]
        if not lane.by_shape:
            del self._lanes[name]
        if (owed := self._unexplained.get(shape)) is not None:
            owed.pop(key, None)
            if not owed:
                del self._unexplained[shape]
        return entry

    def split_by_local_queue(self, wanted: bool) -> None:
        if wanted != self.per_local_queue:
            entries = [self.remove(key) for key in list(self.entries)]
            self.per_local_queue = wanted
            self._failed.clear()
            for entry in entries:
                self.add(entry)

    def head(self, usage_of: Callable[[str], float]) -> Entry | None:
        sticky = self.entries.get(self.sticky) if self.sticky else None
        if sticky is not None and not self.is_ready(sticky):
            sticky = None
        if not self.per_local_queue:
            lane = self._lanes.get("")
            return sticky or (self.entries[lane.ready[0][3]] if lane is not None and lane.ready else None)
        fronts = [(usage_of(name), 1, lane.ready[0]) for name, lane in self._lanes.items() if lane.ready]
        if sticky is not None:
            fronts.append((usage_of(sticky.workload.local_queue), 0, place_of(sticky.workload)))
        return self.entries[min(fronts)[2][3]] if fronts else None

    def foremost(self) -> Place:
        """The best place in the line, ready or parked. It is all zeros if nobody has one."""
        return min((lane.leaders[0] for lane in self._lanes.values()), default=(0, 0.0, "", ""))

    def is_ready(self, entry: Entry) -> bool:
        return not entry.workload.dormant and entry.workload.shape not in self._failed

    def park(self, workload: Waiting, why: Wait | None) -> list[Wait]:
        """Set this Workload's shape aside until the next wake-up. Returns what to tell its equivalents."""
        shape = workload.shape
        self._failed[shape] = why
        for lane in self._lanes.values():
            if places := lane.by_shape.get(shape):
                del lane.ready[bisect_left(lane.ready, places[0])]
        owed = self._unexplained.pop(shape, ())
        return [_as_equivalent(why, key) for key in owed if key != workload.key] if why else []

    def pass_over(self, entry: Entry) -> None:
        """Set this one Workload aside until its record changes."""
        self.remove(entry.workload.key)
        entry.workload = replace(entry.workload, dormant=True)
        self.add(entry)

    def unpark(self, key: str) -> bool:
        """Make this Workload's shape ready. Returns whether it was parked."""
        entry = self.entries.get(key)
        if entry is None or entry.workload.shape not in self._failed:
            return False
        del self._failed[entry.workload.shape]
        for lane in self._lanes.values():
            if places := lane.by_shape.get(entry.workload.shape):
                insort(lane.ready, places[0])
        return True

    def wake(self) -> None:
        if self._failed:
            self._failed.clear()
            for lane in self._lanes.values():
                lane.ready = lane.leaders.copy()

    def _lane_name(self, workload: Waiting) -> str:
        return workload.local_queue if self.per_local_queue else ""


def _as_equivalent(failure: Wait, key: str) -> Wait:
    return Wait(key, failure.cluster_queue, failure.reason, failure.obstacles, tried=False)
