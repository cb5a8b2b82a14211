"""The Workloads that are charged to one ClusterQueue, and its counts."""

from bisect import bisect_left, insort
from collections import Counter
from dataclasses import dataclass, field

from pykueue.scheduler.queue.limits import Scope, ScopeUsage
from pykueue.scheduler.quota import FlavorResource, Usage
from pykueue.scheduler.records import Reserved


@dataclass(slots=True)
class QueueCounts:
    """The figures of a ClusterQueue's or LocalQueue's status."""

    pending: int = 0
    reserving: int = 0
    admitted: int = 0
    reserved_usage: Counter[FlavorResource] = field(default_factory=Counter)
    admitted_usage: Counter[FlavorResource] = field(default_factory=Counter)

    def count(self, workload: Reserved, sign: int) -> None:
        self.reserving += sign
        self.admitted += sign * workload.admitted
        for pair, amount in workload.usage.items():
            self.reserved_usage[pair] += sign * amount
            if workload.admitted:
                self.admitted_usage[pair] += sign * amount


class Charges:
    """The Workloads that hold quota in one ClusterQueue. It owns the counts of that queue and of its LocalQueues."""

    def __init__(self) -> None:
        self.running: dict[str, Reserved] = {}
        self.by_priority: list[tuple[int, float, str]] = []
        """Their priorities, negated queue times and keys, sorted: who may preempt one may preempt all before it."""
        self.leaving = 0
        """How many of the running Workloads are evicted."""
        self.giving_way: set[str] = set()
        """The keys of those that have notice or are shrinking, and are not evicted."""
        self.counts = QueueCounts()
        self.local_counts: dict[str, QueueCounts] = {}
        self.user_counts: dict[tuple[str, str], QueueCounts] | None = None
        """By user and LocalQueue, and with "" for all LocalQueues. They are kept once they have been asked for."""

    def charge(self, workload: Reserved, sign: int) -> None:
        place = workload.priority, -workload.queued_at, workload.key
        if sign > 0:
            self.running[workload.key] = workload
            insort(self.by_priority, place)
            if workload.is_giving_way and not workload.evicted:
                self.giving_way.add(workload.key)
        else:
            self.giving_way.discard(workload.key)
            del self.running[workload.key], self.by_priority[bisect_left(self.by_priority, place)]
        self.leaving += sign * workload.evicted
        self.counts.count(workload, sign)
        self._local(workload.local_queue).count(workload, sign)
        self.count_pending(workload.local_queue, 0)
        if self.user_counts is not None:
            _count_for_user(self.user_counts, workload, sign)

    def mark_evicted(self, workload: Reserved) -> None:
        self.running[workload.key] = workload
        self.giving_way.discard(workload.key)
        self.leaving += 1

    def count_pending(self, local_queue: str, change: int) -> None:
        local = self._local(local_queue)
        self.counts.pending += change
        local.pending += change
        if not (local.pending or local.reserving):
            del self.local_counts[local_queue]

    def usage_in(self, scope: Scope, without: str = "", beside: Usage | None = None) -> ScopeUsage:
        """What a scope uses: less the Workload `without`, plus one that uses `beside`."""
        local_queue, left_out = scope.name if scope.kind == "LocalQueue" else "", self.running.get(without)
        if scope.user:
            counts = self.by_user().get((scope.user, local_queue))
        else:
            counts = self.local_counts.get(local_queue) if local_queue else self.counts
        less = left_out.usage if left_out and scope.covers(left_out) else None
        used: dict[str, int] = {}
        for usage, sign in ((counts and counts.reserved_usage, 1), (beside, 1), (less, -1)):
            for (_, resource), amount in usage.items() if usage else ():
                used[resource] = used.get(resource, 0) + sign * amount
        return ScopeUsage((counts.reserving if counts else 0) + (beside is not None), used)

    def by_user(self) -> dict[tuple[str, str], QueueCounts]:
        if self.user_counts is None:
            self.user_counts = {}
            for workload in self.running.values():
                _count_for_user(self.user_counts, workload, 1)
        return self.user_counts

    def _local(self, key: str) -> QueueCounts:
        return self.local_counts.get(key) or self.local_counts.setdefault(key, QueueCounts())


def _count_for_user(by_user: dict[tuple[str, str], QueueCounts], workload: Reserved, sign: int) -> None:
    for key in {(workload.user, ""), (workload.user, workload.local_queue)}:
        counts = by_user.get(key) or by_user.setdefault(key, QueueCounts())
        counts.count(workload, sign)
        if not counts.reserving:
            del by_user[key]
