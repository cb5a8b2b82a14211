"""Preemption without fair sharing: owners reclaim what they lent, and priority decides the rest."""

import math
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from pykueue.scheduler.decisions import PreemptionReason
from pykueue.scheduler.journal import trial
from pykueue.scheduler.preemption.search import Search, Victim, take_out
from pykueue.scheduler.preemption.shrinking import shrink_instead
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState
from pykueue.scheduler.quota import QuotaNode
from pykueue.scheduler.records import Reserved


class _Ground(IntEnum):
    """Why a candidate may be evicted, in the order in which the grounds are used."""

    ENTITLEMENT = 0  # the preemptor's side of the tree stays within its own quota
    PRIORITY = 1
    OWN_QUEUE = 2


class _Source(NamedTuple):
    """The candidates of one ClusterQueue that would be evicted for one reason."""

    queue: ClusterQueueState
    workloads: list[Reserved]
    ground: _Ground
    reason: PreemptionReason
    ancestor: QuotaNode
    """The lowest node above both them and the preemptor."""


def find_victims(search: Search) -> list[Victim]:
    sources = [source for source in _collect(search) if source.workloads]
    if sources:
        for borrowing in _attempts(search, {source.ground for source in sources}):
            if victims := _attempt(search, sources, borrowing=borrowing):
                return victims
    return []


def _collect(search: Search) -> Iterator[_Source]:
    own, rules = search.queue, search.queue.spec.preemption
    at_home = search.candidates(own)
    if at_home:
        yield _Source(own, at_home, _Ground.OWN_QUEUE, PreemptionReason.IN_CLUSTER_QUEUE, own)
    if rules.reclaim_within_cohort == "Never":
        return
    # One that must borrow and may not preempt to do so gains nothing by priority, and most who wait are such.
    priority_counts = rules.borrow_within_cohort.policy != "Never" or search.could_stay_within_nominal(at_home)
    node: QuotaNode = own
    entitled, beyond = False, search.request
    while (ancestor := node.parent) is not None:
        accounts = [(pair, node.account(pair), amount) for pair, amount in beyond.items()]
        entitled = entitled or all(account.used + amount <= account.quota for _, account, amount in accounts)
        ground = _Ground.ENTITLEMENT if entitled else _Ground.PRIORITY
        for queue in _borrowers(search, ancestor, skip=node) if entitled or priority_counts else ():
            workloads = search.candidates(queue)
            if not entitled and rules.borrow_within_cohort.policy == "LowerPriority":
                threshold = rules.borrow_within_cohort.max_priority_threshold
                below = min(search.preemptor.priority, math.inf if threshold is None else threshold + 1)
                borrowable = [workload for workload in workloads if workload.priority < below]
                yield _Source(queue, borrowable, ground, PreemptionReason.RECLAIM_WHILE_BORROWING, ancestor)
                workloads = [workload for workload in workloads if workload.priority >= below]
            yield _Source(queue, workloads, ground, PreemptionReason.RECLAMATION, ancestor)
        if ancestor.parent is None:
            return
        node, beyond = ancestor, {pair: max(0, amount - account.local) for pair, account, amount in accounts}


def _borrowers(search: Search, cohort: QuotaNode, skip: QuotaNode | None = None) -> Iterator[ClusterQueueState]:
    for child in cohort.children:
        if child is not skip and child.borrows(search.needs_preemption):
            if isinstance(child, ClusterQueueState):
                yield child
            else:
                yield from _borrowers(search, child)


def _attempts(search: Search, grounds: set[_Ground]) -> tuple[bool, ...]:
    """Whether each attempt, in turn, lets the preemptor borrow."""
    if grounds == {_Ground.OWN_QUEUE}:
        return (True,)
    if search.queue.spec.preemption.borrow_within_cohort.policy == "Never":
        if any(account.used >= account.nominal for account in map(search.queue.account, search.needs_preemption)):
            return (True,)
        if _Ground.ENTITLEMENT not in grounds:
            return False, True
    return True, False


def _attempt(search: Search, sources: list[_Source], *, borrowing: bool) -> list[Victim]:
    if borrowing:
        sources = [
            s for s in sources if not (s.ground is _Ground.PRIORITY and s.reason is PreemptionReason.RECLAMATION)
        ]
    elif not search.could_stay_within_nominal(sources[0].workloads if sources[0].queue is search.queue else []):
        return []
    if not search.could_make_room([source.workloads for source in sources]):
        return []
    candidates = sorted(
        (rank[0], source.ground, rank, workload, source)
        for source in sources
        for rank, workload in search.ranked(source.workloads, source.queue)
    )
    removed: list[Victim] = []
    with trial() as journal:
        for *_, workload, source in candidates:
            if _still_borrows(search, source):
                removed.append(Victim(workload, source.queue, source.reason))
                take_out(journal, removed[-1:])
                if search.has_room(borrowing=borrowing):
                    needed = search.fewest(journal, removed, borrowing=borrowing)
                    return shrink_instead(search, journal, needed, borrowing=borrowing)
    return []


def _still_borrows(search: Search, source: _Source) -> bool:
    node: QuotaNode | None = source.queue
    while node is not None and node is not source.ancestor:
        if not node.borrows(search.needs_preemption):
            return False
        node = node.parent
    return True
