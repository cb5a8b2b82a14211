"""Nodes for Workloads that hold quota already: once they are provisioned, or in place of one that failed."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from pykueue.scheduler.decisions import AssignNodes, PlacementFailed
from pykueue.scheduler.journal import trial
from pykueue.scheduler.nodes.reservations import NodeReservations
from pykueue.scheduler.placement import Placed
from pykueue.scheduler.preemption import Search, Victim, find_victims, take_out
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState, Context
from pykueue.scheduler.records import Pending, PendingPlacement, Reserved, Shape
from pykueue.scheduler.topology import Unplaced, can_place, joined, place

FIRST_DELAY = 1.0
"""Seconds in which the news of other nodes, new or failed with this one, can arrive."""
LONGEST_DELAY = 30.0


@dataclass(slots=True)
class _Retry:
    at: float
    delay: float = FIRST_DELAY
    reported: Unplaced | None = None


class SecondPasses:
    """The Workloads that hold quota but lack nodes, and when each is tried again."""

    def __init__(self, context: Context, reservations: NodeReservations) -> None:
        self._context, self._reservations, self._node_usage = context, reservations, context.capacity.actual
        self.retries: dict[str, _Retry] = {}

    @property
    def next_at(self) -> float:
        return min((retry.at for retry in self.retries.values()), default=math.inf)

    def follow(self, key: str, old: Reserved | None, new: Reserved | None, now: float) -> None:
        before, after = (each.pending_placement if each and not each.evicted else None for each in (old, new))
        if after is None or after != before:
            if self.retries.pop(key, None):
                self._reservations.release(key)
            if after is not None:
                self.retries[key] = _Retry(now + FIRST_DELAY)
        if old is not None and old.evicted and new is None:  # perhaps the last victim that one of them waits for
            for waiting in self.retries.keys() & self._reservations.by_preemptor.keys():
                self.retries[waiting].at = now

    def due(self, now: float) -> list[str]:
        return [key for key, retry in self.retries.items() if retry.at <= now]

    def run(
        self, queue: ClusterQueueState, workload: Reserved, now: float
    ) -> AssignNodes | PlacementFailed | list[Victim]:
        """Try one Workload. Returns a decision, or else the victims that must leave first, which may be none."""
        retry, needed = self.retries[workload.key], workload.pending_placement
        assert needed is not None
        retry.delay = min(2 * retry.delay, LONGEST_DELAY)
        retry.at = now + retry.delay
        self._reservations.release(workload.key)
        if queue.topology.dispatched or not all(self._context.capacity.levels(req.flavor) for req in needed.requests):
            return []
        outcome = self._replace(workload, needed) if needed.failed else self._place_delayed(queue, workload, needed)
        if not isinstance(outcome, Unplaced):
            return outcome
        if evicts := bool(needed.failed) and self._context.policy.replacement_fails_fast:
            retry.at = math.inf
        reported, retry.reported = retry.reported, outcome.lasting
        return [] if reported == retry.reported else PlacementFailed(workload.key, outcome, needed.failed, evicts)

    def _replace(self, workload: Reserved, needed: PendingPlacement) -> AssignNodes | Unplaced:
        """Place the pods of failed nodes elsewhere. Nobody is preempted for that."""
        affected = {req.pod_set for req in needed.requests}
        kept = {
            placed.pod_set: replace(placed, domains=tuple(d for d in placed.domains if d[0][-1] not in needed.failed))
            for placed in workload.placed
            if placed.pod_set in affected
        }
        outcome = place(self._node_usage, needed.requests, kept, needed.failed)
        if isinstance(outcome, Unplaced):
            return outcome
        return self._added(workload, kept, outcome)

    def _added(self, workload: Reserved, kept: Mapping[str, Placed], outcome: Iterable[Placed]) -> AssignNodes:
        placements = {placed.pod_set: placed for placed in workload.placed}
        for new in outcome:
            placements[new.pod_set] = joined(self._node_usage, kept[new.pod_set], new) if new.pod_set in kept else new
        return AssignNodes(workload.key, tuple(placements.values()))

    def _place_delayed(
        self, queue: ClusterQueueState, workload: Reserved, needed: PendingPlacement
    ) -> AssignNodes | Unplaced | list[Victim]:
        """Place pods whose nodes have been provisioned. A slice adds them to those that it has taken over."""
        asked = {req.pod_set for req in needed.requests}
        kept = {placed.pod_set: placed for placed in workload.placed if placed.pod_set in asked}
        outcome = place(self._node_usage, needed.requests, kept)
        if not isinstance(outcome, Unplaced):
            return self._added(workload, kept, outcome)
        if isinstance(hopeless := place(self._context.capacity.cleared, needed.requests, kept), Unplaced):
            return hopeless
        if not (victims := self._find_victims(queue, workload, needed)):
            return outcome
        with trial() as journal:
            take_out(journal, victims)
            cleared = place(self._node_usage, needed.requests)
        assert not isinstance(cleared, Unplaced)
        self._reservations.reserve(workload.key, queue, cleared)
        return victims

    def _find_victims(self, queue: ClusterQueueState, workload: Reserved, needed: PendingPlacement) -> list[Victim]:
        flavors = {req.flavor for req in needed.requests}
        needs_preemption = {pair for pair in workload.usage if pair.flavor in flavors}
        identity = workload.key, workload.uid, queue.name, workload.local_queue, workload.queued_at
        preemptor = Pending(*identity, Shape(workload.priority, ()))
        request = dict.fromkeys(needs_preemption, 0)  # it has its quota
        search = Search(self._context, preemptor, queue, request, needs_preemption)
        search.has_nodes = lambda: can_place(self._node_usage, needed.requests)
        return find_victims(search)
