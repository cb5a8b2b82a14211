"""What both preemption algorithms share: who may be evicted, in which order, and how few will do."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from pykueue.scheduler.context import Context
from pykueue.scheduler.decisions import PreemptionReason
from pykueue.scheduler.nodes import Queue
from pykueue.scheduler.records import Pair, Running, Usage, Waiting
from pykueue.scheduler.tree import Eviction

Rank = tuple[bool, bool, float, int, float, str]


class Victim(NamedTuple):
    workload: Running
    queue: Queue
    reason: PreemptionReason

    def take_out(self) -> None:
        self.queue.book(self.workload.usage, -1)

    def put_back(self) -> None:
        self.queue.book(self.workload.usage)


def eviction(preemptor: Waiting, victim: Running) -> Eviction:
    return preemptor.uid, victim.uid, tuple(sorted(victim.usage))


@dataclass(slots=True)
class Search:
    context: Context
    preemptor: Waiting
    queue: Queue
    request: Usage
    contested: Collection[Pair]
    """The requested pairs that have no room."""
    gone: Collection[str] = ()
    """Workloads that are taken out of the accounts already."""

    def candidates(self, queue: Queue) -> list[Running]:
        """The Workloads of `queue` that the preemptor's policy lets it evict and that hold something it needs."""
        rules = self.queue.spec.preemption
        policy = rules.within_cluster_queue if queue is self.queue else rules.reclaim_within_cohort
        if policy == "Never" or not queue.active:
            return []
        priority, queued_at = self.preemptor.shape.priority, self.preemptor.queued_at
        outranked: Iterable[Running] = queue.running.values()
        if policy == "LowerPriority":
            outranked = [w for w in outranked if w.priority < priority]
        elif policy == "LowerOrNewerEqualPriority":
            outranked = [w for w in outranked if (w.priority, queued_at) < (priority, w.queued_at)]
        found = [w for w in outranked if not w.usage.keys().isdisjoint(self.contested) and w.key not in self.gone]
        if replaced := self.preemptor.shape.replaces:
            found = [w for w in found if w.key != replaced]
        if past := self.queue.tree.evictions:
            found = [w for w in found if w.evicted or eviction(self.preemptor, w) not in past]
        return found

    def rank(self, workload: Running, queue: Queue, *, by_usage: bool = True) -> Rank:
        """Earlier is evicted sooner: the least work is lost with whoever is leaving anyway or started last."""
        usage = self.context.history.usage(workload.local_queue) if by_usage and queue.line.per_local_queue else 0.0
        own = queue is self.queue
        return not workload.evicted, own, -usage, workload.priority, -workload.reserved_at, workload.uid

    def has_room(self, *, borrowing: bool = True) -> bool:
        return self.queue.has_room(self.request) and (borrowing or self.queue.within_nominal(self.request))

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
