"""What both preemption algorithms share: who may be evicted, in which order, and how few will do."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from pykueue.scheduler.decisions import PreemptionReason
from pykueue.scheduler.queue.cluster_queue import NO_POLICY, ClusterQueueState, eviction_of
from pykueue.scheduler.queue.context import Context
from pykueue.scheduler.quota import FlavorResource, Usage
from pykueue.scheduler.records import Pending, Reserved

Rank = tuple[bool, bool, float, int, float, str]


class Victim(NamedTuple):
    workload: Reserved
    queue: ClusterQueueState
    reason: PreemptionReason

    def take_out(self) -> None:
        self.queue.book(self.workload.usage, -1)
        if self.workload.placed:
            self.queue.node_usage.book(self.workload.placed, -1)

    def put_back(self) -> None:
        self.queue.book(self.workload.usage)
        if self.workload.placed:
            self.queue.node_usage.book(self.workload.placed)


@contextmanager
def evicted(victims: Collection[Victim]) -> Iterator[None]:
    for victim in victims:
        victim.take_out()
    yield
    for victim in victims:
        victim.put_back()


@dataclass(slots=True)
class Search:
    context: Context
    preemptor: Pending
    queue: ClusterQueueState
    request: Usage
    needs_preemption: set[FlavorResource]
    """The requested pairs that have no room."""
    gone: Collection[str] = ()
    """Workloads that are taken out of the accounts already."""
    has_nodes: Callable[[], bool] | None = None
    """Whether the preemptor's pods could be placed now, if they have to be."""
    protected_until: float = math.inf
    """When the first Workload that was passed over has had its minimum run time."""

    def candidates(self, queue: ClusterQueueState) -> list[Reserved]:
        """The Workloads of `queue` that the preemptor's policy lets it evict and that hold something it needs."""
        rules = self.queue.spec.preemption
        policy = rules.within_cluster_queue if queue is self.queue else rules.reclaim_within_cohort
        if policy == "Never" or not queue.active:
            return []
        preemptor, priority = self.preemptor, self.preemptor.shape.priority
        outranked: Collection[Reserved] = queue.running.values()
        if policy == "LowerPriority":
            outranked = [w for w in outranked if w.priority < priority]
        elif policy == "LowerOrNewerEqualPriority":
            outranked = [w for w in outranked if (w.priority, preemptor.queued_at) < (priority, w.queued_at)]
        if not outranked:
            return []
        found = [w for w in outranked if not self.needs_preemption.isdisjoint(w.usage)]
        if self.gone or preemptor.shape.replaces:
            found = [w for w in found if w.key not in self.gone and w.key != preemptor.shape.replaces]
        if past := self.queue.tree.evictions.get(preemptor.uid):
            found = [w for w in found if w.evicted or eviction_of(w) not in past]
        if (local := queue.local_limits.get(preemptor.local_queue)) and local.by_submission:
            found = [w for w in found if w.local_queue != preemptor.local_queue]  # it would be ahead in line again
        return found if queue.policy is NO_POLICY else self._unprotected(found, queue)

    def _unprotected(self, workloads: list[Reserved], queue: ClusterQueueState) -> list[Reserved]:
        least = queue.minimum_run_time(self.queue)
        found = []
        for workload in workloads:
            until = workload.since + least
            if until <= self.context.now or workload.evicted or not least:
                found.append(workload)
            else:
                self.protected_until = min(self.protected_until, until)
        return found

    def ranked(self, workloads: list[Reserved], queue: ClusterQueueState) -> list[tuple[Rank, Reserved]]:
        """A lower rank is evicted sooner: the least work is lost with whoever is leaving anyway or started last."""
        own = queue is self.queue
        if not queue.pending.per_local_queue:
            return [((not w.evicted, own, 0.0, w.priority, -w.reserved_at, w.uid), w) for w in workloads]
        usage = self.context.fair_usage.usage
        return [((not w.evicted, own, -usage(w.local_queue), w.priority, -w.reserved_at, w.uid), w) for w in workloads]

    def could_make_room(self, candidates: Collection[list[Reserved]]) -> bool:
        """False if even evicting them all would free too little. Most searches end here, before any sorting."""
        for pair in self.needs_preemption:
            lacking = self.request[pair] - self.queue.account(pair).free()
            if sum([w.usage.get(pair, 0) for workloads in candidates for w in workloads]) < lacking:
                return False
        return True

    def could_stay_within_nominal(self, own_candidates: list[Reserved]) -> bool:
        freed = {pair: sum([w.usage.get(pair, 0) for w in own_candidates]) for pair in self.request}
        return self.queue.within_nominal({pair: amount - freed[pair] for pair, amount in self.request.items()})

    def has_room(self, *, borrowing: bool = True) -> bool:
        return (
            self.queue.has_room(self.request)
            and (borrowing or self.queue.within_nominal(self.request))
            and (self.has_nodes is None or self.has_nodes())
        )

    def fewest(self, removed: list[Victim], *, borrowing: bool = True) -> list[Victim]:
        """Spare each of `removed` that room can be had without, latest first; then restore the accounts."""
        needed = removed[-1:]
        for victim in reversed(removed[:-1]):
            victim.put_back()
            if not self.has_room(borrowing=borrowing):
                victim.take_out()
                needed.append(victim)
        for victim in needed:
            victim.put_back()
        return needed[::-1]
