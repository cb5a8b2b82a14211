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

Rank = tuple[float, bool, float, int, float, str]
Workload = TypeVar("Workload", Pending, Reserved)


class Victim(NamedTuple):
    workload: Reserved
    queue: ClusterQueueState
    reason: PreemptionReason
    keeps: int | None = None
    """The pods that it keeps, if it only shrinks. Then `workload` has just the usage that it loses."""

    @property
    def is_owed_notice(self) -> bool:
        """Whether its job runs, is to be stopped whole, and has yet to get the notice that its ClusterQueue gives."""
        workload = self.workload
        runs = (workload.admitted or bool(workload.replaces)) and not workload.evicted
        untold = self.keeps is None and workload.notice_until == math.inf
        return runs and untold and self.queue.policy.preemption.notice_seconds > 0

    def has_news(self, now: float) -> bool:
        """Whether anything is to be done about it now."""
        workload = self.workload
        if self.keeps is not None and workload.elastic is not None:
            return self.keeps < (workload.elastic.shrinks_to or workload.elastic.pods)
        return not (workload.evicted or now < workload.notice_until < math.inf)


def take_out(journal: Journal, victims: Iterable[Victim], sign: int = -1) -> None:
    """Book the victims' quota and nodes as free or, with a `sign` of 1, as in use again."""
    for workload, queue, _, _ in victims:
        journal.book(queue, workload.usage, sign)
        if queue.tree.calendar:
            journal.book(queue.tree.calendar, workload, sign)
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
        if preemptor.shape.regrows:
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
        if not (queue.pending.per_local_queue or queue.charges.giving_way) and queue.policy is NO_POLICY:
            return [((0 if w.evicted else math.inf, own, 0.0, w.priority, -w.reserved_at, w.uid), w) for w in workloads]
        return [(self._rank(each, queue), each) for each in workloads]

    def _rank(self, workload: Reserved, queue: ClusterQueueState) -> Rank:
        is_leaving = workload.evicted or workload.shrunk() is not workload
        stays_until, saved_at = 0 if is_leaving else workload.notice_until, workload.reserved_at
        if queue.policy.preemption.victim_order == "LeastWorkLost" and workload.checkpointed_at <= self.context.now:
            saved_at = max(saved_at, workload.checkpointed_at)
        usage = self.context.fair_usage.usage(workload.local_queue) if queue.pending.per_local_queue else 0.0
        return stays_until, queue is self.queue, -usage, workload.priority, -saved_at, workload.uid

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
