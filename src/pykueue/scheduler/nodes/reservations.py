"""The nodes between cycles: what running Workloads occupy, what is held for preemptors, and whom a change wakes.

Trees share no quota, but they can share nodes. So nodes that a preemptor is clearing are held against the other trees,
and nodes that come free wake every tree that could use them.
"""

from __future__ import annotations

import math
from collections.abc import Iterable

from pykueue.scheduler.cycle.cycle import Cycle
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState, Tree
from pykueue.scheduler.queue.context import Context
from pykueue.scheduler.queue.topology import NO_TOPOLOGY, PlacementDelay, QueueTopology
from pykueue.scheduler.topology import Placed

NODE_WAKE_DELAY = 1.0
"""Seconds from a change of nodes or foreign pods to its wake-up. They come in crowds, which then cost one."""

NodeReservation = tuple[ClusterQueueState, tuple[Placed, ...]]


class NodeReservations:
    def __init__(self, context: Context) -> None:
        self._flavors, self._capacity = context.flavors, context.capacity
        self.delays: dict[str, PlacementDelay | None] = {}
        """By the name of the admission check."""
        self.holds: dict[str, NodeReservation] = {}
        self._freed: set[str] = set()
        self._wake_at: dict[str, float] = {}
        """By flavor."""

    @property
    def next_wake(self) -> float:
        return min(self._wake_at.values(), default=math.inf)

    def topology_of(self, queue: ClusterQueueState) -> QueueTopology:
        flavors = {pair.flavor for pair in queue.limits}
        sited = [name for name in flavors if name in self._flavors and self._flavors[name].topology_name]
        if not sited:
            return NO_TOPOLOGY
        strategy = queue.spec.admission_checks_strategy
        checks = (
            [(self.delays.get(rule.name), rule.on_flavors) for rule in strategy.admission_checks] if strategy else []
        )
        return QueueTopology(
            {name: self._capacity.levels(name) for name in sited},
            implied=len(sited) == len(flavors),
            provisioned=frozenset(
                name for delay, on in checks if delay is PlacementDelay.PROVISIONING for name in on or sited
            ),
            dispatched=any(delay is PlacementDelay.DISPATCH for delay, _ in checks),
        )

    def move(self, old: tuple[Placed, ...], new: tuple[Placed, ...]) -> None:
        """Book `new` in place of `old`."""
        self._capacity.actual.book(old, -1)
        self._capacity.actual.book(new)
        if old != new:
            self._freed |= self._capacity.flavors_at(old)

    def hold(self, key: str, queue: ClusterQueueState, placed: tuple[Placed, ...]) -> None:
        self._capacity.actual.book(placed)
        self.holds[key] = queue, placed

    def drop_hold(self, key: str) -> None:
        if key in self.holds:
            self.move(self.holds.pop(key)[1], ())

    def lift_holds(self, tree: Tree) -> list[Placed]:
        """Before a cycle of the tree, which decides anew what its waiting Workloads are promised."""
        keys = [key for key, (queue, _) in self.holds.items() if queue.tree is tree and key in queue.pending.entries]
        lifted = [placed for key in keys for placed in self.holds.pop(key)[1]]
        self._capacity.actual.book(lifted, -1)
        return lifted

    def renew_holds(self, lifted: list[Placed], cycle: Cycle) -> None:
        for head in cycle.awaiting_victims:
            if head.assignment.placed:
                self.hold(head.entry.workload.key, head.queue, head.assignment.placed)
        if lifted:  # no wake-up at once: it could move the hold again, and so on for ever
            taken = [
                placed for head in cycle.awaiting_victims + cycle.reservations for placed in head.assignment.placed
            ]
            self._capacity.improved |= self._capacity.flavors_at(each for each in lifted if each not in taken)

    def to_wake(self, queues: Iterable[ClusterQueueState], now: float) -> list[Tree]:
        """The trees that are owed a wake-up, that with the most urgent Workload first."""
        while self._capacity.improved:
            self._wake_at.setdefault(self._capacity.improved.pop(), now + NODE_WAKE_DELAY)
        if self._wake_at and now >= self.next_wake:
            self._freed.update(flavor for flavor, at in self._wake_at.items() if at <= now)
            self._wake_at = {flavor: at for flavor, at in self._wake_at.items() if at > now}
        if not self._freed:
            return []
        freed, self._freed = self._freed, set()
        waiting = [queue for queue in queues if queue.pending.entries and not freed.isdisjoint(queue.topology.levels)]
        return [queue.tree for queue in sorted(waiting, key=lambda queue: queue.pending.foremost())]
