"""What both preemption algorithms share: who may be evicted, in which order, and how few will do."""

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from pykueue.scheduler.decisions import PreemptionReason
from pykueue.scheduler.journal import Journal
from pykueue.scheduler.queue.cluster_queue import NO_POLICY, ClusterQueueState, Context
from pykueue.scheduler.quota import FlavorResource, Usage
from pykueue.scheduler.records import Pending, Reserved

Rank = tuple[bool, bool, float, int, float, str]
Workload = TypeVar("Workload", Pending, Reserved)


class Victim(NamedTuple):
    workload: Reserved
    queue: ClusterQueueState
    reason: PreemptionReason


def take_out(journal: Journal, victims: Iterable[Victim], sign: int = -1) -> None:
    """Book the victims' quota and nodes as free or, with a `sign` of 1, as in use again."""
    for workload, queue, _ in victims:
        journal.book(queue, workload.usage, sign)
        if workload.placed:
            journal.book(queue.node_usage, workload.placed, sign)


def outranked(
    preemptor: Pending, own: ClusterQueueState, workloads: Collection[Workload], queue: ClusterQueueState
) -> Collection[Workload]:
    """The `workloads` of `queue` that the policy of the preemptor's `own` ClusterQueue lets it evict."""
    rules, priority = own.spec.preemption, preemptor.shape.priority
    policy = rules.within_cluster_queue if queue is own else rules.reclaim_within_cohort
    if policy == "LowerPriority":
        return [w for w in workloads if w.priority < priority]
    if policy == "LowerOrNewerEqualPriority":
        return [w for w in workloads if (w.priority, preemptor.queued_at) < (priority, w.queued_at)]
    return () if policy == "Never" else workloads


@dataclass(slots=True)
class Search:
    """One search for victims: the preemptor, what it requests, and the questions that both algorithms ask."""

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
        preemptor = self.preemptor
        if not (queue.active and (evictable := outranked(preemptor, self.queue, queue.running.values(), queue))):
            return []
        found = [w for w in evictable if not self.needs_preemption.isdisjoint(w.usage)]
        if self.gone or preemptor.shape.replaces:
            found = [w for w in found if w.key not in self.gone and w.key != preemptor.shape.replaces]
        found = self.queue.tree.claims.without_repeats(preemptor.uid, found)
        if (local := queue.local_limits.get(preemptor.local_queue)) and local.by_submission:
            found = [w for w in found if w.local_queue != preemptor.local_queue]  # it would be ahead in the queue again
        return found if queue.policy is NO_POLICY else self._unprotected(found, queue)

    def _unprotected(self, workloads: list[Reserved], queue: ClusterQueueState) -> list[Reserved]:
        least = queue.minimum_run_time(self.preemptor)
        found = []
        for workload in workloads:
            until = workload.since + least
            if until <= self.context.now or workload.evicted or not least:
                found.append(workload)
            else:
                self.protected_until = min(self.protected_until, until)
        return found

    def ranked(self, workloads: list[Reserved], queue: ClusterQueueState) -> list[tuple[Rank, Reserved]]:
        """Each Workload with its rank. A lower one is evicted sooner: it is leaving anyway, or loses the least work."""
        own = queue is self.queue
        if not queue.pending.per_local_queue:
            return [((not w.evicted, own, 0.0, w.priority, -w.reserved_at, w.uid), w) for w in workloads]
        usage = self.context.fair_usage.usage
        return [((not w.evicted, own, -usage(w.local_queue), w.priority, -w.reserved_at, w.uid), w) for w in workloads]

    def could_make_room(self, candidates: Iterable[list[Reserved]]) -> bool:
        """Whether evicting all the candidates could free enough. Most searches end here, before any sorting."""
        lacking = {pair: self.request[pair] - self.queue.account(pair).free() for pair in self.needs_preemption}
        for workloads in filter(None, candidates):
            for pair in lacking:
                lacking[pair] -= sum([w.usage.get(pair, 0) for w in workloads])
            if max(lacking.values(), default=0) <= 0:
                return True
        return False

    def could_stay_within_nominal(self, own_candidates: list[Reserved]) -> bool:
        """Whether the preemptor would not have to borrow, once these Workloads of its own queue were gone."""
        net = self.request
        if own_candidates:
            net = {pair: amount - sum([w.usage.get(pair, 0) for w in own_candidates]) for pair, amount in net.items()}
        return self.queue.within_nominal(net)

    def has_room(self, *, borrowing: bool = True) -> bool:
        return (
            self.queue.has_room(self.request)
            and (borrowing or self.queue.within_nominal(self.request))
            and (self.has_nodes is None or self.has_nodes())
        )

    def fewest(self, journal: Journal, removed: list[Victim], *, borrowing: bool = True) -> list[Victim]:
        """The victims among `removed` that are needed. Each that room can be had without is spared, latest first."""
        needed = removed[-1:]
        for victim in reversed(removed[:-1]):
            take_out(journal, [victim], 1)
            if not self.has_room(borrowing=borrowing):
                take_out(journal, [victim])
                needed.append(victim)
        return needed[::-1]
