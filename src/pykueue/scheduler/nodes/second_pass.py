"""Nodes for Workloads that hold quota already: once they are provisioned, or in place of one that failed."""

from __future__ import annotations

import math
from dataclasses import dataclass

from msgspec.structs import replace

from pykueue.scheduler.decisions import AssignNodes, PlacementFailed
from pykueue.scheduler.nodes.reservations import NodeReservations
from pykueue.scheduler.preemption import Search, Victim, evicted, find_victims
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState
from pykueue.scheduler.queue.context import Context
from pykueue.scheduler.records import Pending, PendingPlacement, Reserved, Shape
from pykueue.scheduler.topology import Unplaced, can_place, joined, place

FIRST_DELAY = 1.0
"""Seconds in which the news of other nodes, new or failed with this one, can arrive."""
LONGEST_DELAY = 30.0


@dataclass(slots=True)
class _Turn:
    at: float
    delay: float = FIRST_DELAY
    reported: Unplaced | None = None


class SecondPasses:
    def __init__(self, context: Context, node_reservations: NodeReservations) -> None:
        self._context, self._node_reservations, self._node_usage = context, node_reservations, context.capacity.actual
        self.turns: dict[str, _Turn] = {}

    @property
    def next_at(self) -> float:
        return min((turn.at for turn in self.turns.values()), default=math.inf)

    def follow(self, key: str, old: Reserved | None, new: Reserved | None, now: float) -> None:
        before, after = (each.pending_placement if each and not each.evicted else None for each in (old, new))
        if after is None or after != before:
            if self.turns.pop(key, None):
                self._node_reservations.drop_hold(key)
            if after is not None:
                self.turns[key] = _Turn(now + FIRST_DELAY)
        if old is not None and old.evicted and new is None:  # perhaps the last victim that one of them waits for
            for waiting in self.turns.keys() & self._node_reservations.holds.keys():
                self.turns[waiting].at = now

    def due(self, now: float) -> list[str]:
        return [key for key, turn in self.turns.items() if turn.at <= now]

    def run(
        self, queue: ClusterQueueState, workload: Reserved, now: float
    ) -> AssignNodes | PlacementFailed | list[Victim]:
        """What there is to tell, or else who must leave first, which may be nobody."""
        turn, pending_placement = self.turns[workload.key], workload.pending_placement
        assert pending_placement is not None
        turn.delay = min(2 * turn.delay, LONGEST_DELAY)
        turn.at = now + turn.delay
        self._node_reservations.drop_hold(workload.key)
        if queue.topology.dispatched or not all(
            self._context.capacity.levels(ask.flavor) for ask in pending_placement.requests
        ):
            return []
        outcome = (
            self._replace(workload, pending_placement)
            if pending_placement.failed
            else self._place_delayed(queue, workload, pending_placement)
        )
        if not isinstance(outcome, Unplaced):
            return outcome
        if pending_placement.failed:
            turn.at = math.inf
        reported, turn.reported = turn.reported, outcome.lasting
        return [] if reported == turn.reported else PlacementFailed(workload.key, outcome, pending_placement.failed)

    def _replace(self, workload: Reserved, pending_placement: PendingPlacement) -> AssignNodes | Unplaced:
        """Nobody is preempted for a replacement."""
        affected = {ask.pod_set for ask in pending_placement.requests}
        kept = {
            placed.pod_set: replace(
                placed, domains=tuple(d for d in placed.domains if d[0][-1] not in pending_placement.failed)
            )
            for placed in workload.placed
            if placed.pod_set in affected
        }
        outcome = place(self._node_usage, pending_placement.requests, kept, pending_placement.failed)
        if isinstance(outcome, Unplaced):
            return outcome
        mended = {new.pod_set: joined(self._node_usage, kept[new.pod_set], new) for new in outcome}
        return AssignNodes(workload.key, tuple(mended.get(placed.pod_set, placed) for placed in workload.placed))

    def _place_delayed(
        self, queue: ClusterQueueState, workload: Reserved, pending_placement: PendingPlacement
    ) -> AssignNodes | Unplaced | list[Victim]:
        outcome = place(self._node_usage, pending_placement.requests)
        if not isinstance(outcome, Unplaced):
            return AssignNodes(workload.key, workload.placed + outcome)
        if isinstance(hopeless := place(self._context.capacity.cleared, pending_placement.requests), Unplaced):
            return hopeless
        if not (victims := self._find_victims(queue, workload, pending_placement)):
            return outcome
        with evicted(victims):
            cleared = place(self._node_usage, pending_placement.requests)
        assert not isinstance(cleared, Unplaced)
        self._node_reservations.hold(workload.key, queue, cleared)
        return victims

    def _find_victims(
        self, queue: ClusterQueueState, workload: Reserved, pending_placement: PendingPlacement
    ) -> list[Victim]:
        flavors = {ask.flavor for ask in pending_placement.requests}
        needs_preemption = {pair for pair in workload.usage if pair.flavor in flavors}
        identity = workload.key, workload.uid, queue.name, workload.local_queue, workload.queued_at
        preemptor = Pending(*identity, Shape(workload.priority, ()))
        search = Search(
            self._context, preemptor, queue, dict.fromkeys(needs_preemption, 0), needs_preemption
        )  # it has its quota
        search.has_nodes = lambda: can_place(self._node_usage, pending_placement.requests)
        return find_victims(search)
