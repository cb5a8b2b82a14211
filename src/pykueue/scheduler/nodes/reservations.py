"""The nodes between cycles: what Workloads occupy, what is reserved for preemptors, and whom a change wakes."""

from __future__ import annotations

import math
from collections.abc import Iterable

from pykueue.scheduler.assignment.flavors import Nomination
from pykueue.scheduler.placement import Placed
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState, Tree
from pykueue.scheduler.topology import Capacity

NODE_WAKE_DELAY = 1.0
"""Seconds from a change of nodes or foreign pods to its wake-up. Changes come in crowds, which then cost one."""


class NodeReservations:
    """The nodes that preemptors are clearing, and the flavors in which nodes have come free.

    Trees share no quota, but they can share nodes. So nodes that a preemptor is clearing are reserved against the other
    trees, and nodes that come free wake every tree that could use them.
    """

    def __init__(self, capacity: Capacity) -> None:
        self._capacity = capacity
        self.by_preemptor: dict[str, tuple[ClusterQueueState, tuple[Placed, ...]]] = {}
        self._freed: set[str] = set()
        self._wake_at: dict[str, float] = {}

    @property
    def next_wake(self) -> float:
        return min(self._wake_at.values(), default=math.inf)

    def copy_from(self, other: NodeReservations, tree: Tree) -> None:
        """Take over another's nodes with what other trees hold on them, if `tree` places anything on nodes."""
        if any(queue.topology.levels for queue in tree.queues):
            self._capacity.copy_from(other._capacity)
            running = [workload.placed for queue in tree.queues for workload in queue.running.values()]
            for placed in running + [placed for queue, placed in other.by_preemptor.values() if queue.tree is tree]:
                self._capacity.actual.book(placed, -1)

    def move(self, old: tuple[Placed, ...], new: tuple[Placed, ...]) -> None:
        """Book `new` in place of `old`."""
        self._capacity.actual.book(old, -1)
        self._capacity.actual.book(new)
        if old != new:
            self._freed |= self._capacity.flavors_at(old)

    def reserve(self, key: str, queue: ClusterQueueState, placed: tuple[Placed, ...]) -> None:
        self._capacity.actual.book(placed)
        self.by_preemptor[key] = queue, placed

    def release(self, key: str) -> None:
        if key in self.by_preemptor:
            self.move(self.by_preemptor.pop(key)[1], ())

    def lift(self, tree: Tree) -> list[Placed]:
        """Take back the reservations of a tree's waiting Workloads, which its next cycle decides anew."""
        keys = [key for key, (q, _) in self.by_preemptor.items() if q.tree is tree and key in q.pending.entries]
        lifted = [placed for key in keys for placed in self.by_preemptor.pop(key)[1]]
        self._capacity.actual.book(lifted, -1)
        return lifted

    def renew(self, lifted: list[Placed], awaiting_victims: list[Nomination], assumed: list[Nomination]) -> None:
        for head in awaiting_victims:
            if head.assignment.placed:
                self.reserve(head.entry.workload.key, head.queue, head.assignment.placed)
        if lifted:  # no wake-up at once: it could move the reservation again, and so on for ever
            taken = [placed for head in awaiting_victims + assumed for placed in head.assignment.placed]
            self._capacity.improved |= self._capacity.flavors_at(each for each in lifted if each not in taken)

    def take_trees_to_wake(self, queues: Iterable[ClusterQueueState], now: float) -> list[Tree]:
        """The trees that could use nodes that have come free, that with the most urgent Workload first."""
        while self._capacity.improved:
            self._wake_at.setdefault(self._capacity.improved.pop(), now + NODE_WAKE_DELAY)
        if self._wake_at and now >= self.next_wake:
            self._freed.update(flavor for flavor, at in self._wake_at.items() if at <= now)
            self._wake_at = {flavor: at for flavor, at in self._wake_at.items() if at > now}
        if not self._freed:
            return []
        freed, self._freed = self._freed, set()
        waiting = [queue for queue in queues if queue.pending.entries and not freed.isdisjoint(queue.topology.levels)]
        return [queue.tree for queue in sorted(waiting, key=lambda queue: queue.pending.first_turn(now))]
