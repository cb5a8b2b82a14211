"""Preemption without fair sharing: owners reclaim what they lent, and priority decides the rest."""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from pykueue.scheduler.decisions import PreemptionReason
from pykueue.scheduler.nodes import Node, Queue
from pykueue.scheduler.preemption.search import Rank, Search, Victim
from pykueue.scheduler.records import Running


class _Ground(IntEnum):
    """Why a candidate may be evicted, in the order in which the grounds are used."""

    ENTITLEMENT = 0  # the preemptor's side of the tree stays within its own quota
    PRIORITY = 1
    OWN_QUEUE = 2


class _Candidate(NamedTuple):
    order: tuple[bool, _Ground, Rank]
    victim: Victim
    ancestor: Node
    """The lowest node above both it and the preemptor."""

    @property
    def ground(self) -> _Ground:
        return self.order[1]


def find_victims(search: Search) -> list[Victim]:
    candidates = sorted(_collect(search), key=lambda candidate: candidate.order)
    if not candidates:
        return []
    for borrowing in _attempts(search, {candidate.ground for candidate in candidates}):
        if victims := _attempt(search, candidates, borrowing=borrowing):
            return victims
    return []


def _collect(search: Search) -> Iterator[_Candidate]:
    def candidate(workload: Running, queue: Queue, ground: _Ground, ancestor: Node) -> _Candidate:
        victim = Victim(workload, queue, _reason(search, workload, ground))
        return _Candidate((not workload.evicted, ground, search.rank(workload, queue)), victim, ancestor)

    for workload in search.candidates(search.queue):
        yield candidate(workload, search.queue, _Ground.OWN_QUEUE, search.queue)
    if search.queue.spec.preemption.reclaim_within_cohort == "Never":
        return
    entitled, beyond = False, search.request
    for node in search.queue.path():
        if node.parent is None:
            return
        accounts = [(pair, node.account(pair), amount) for pair, amount in beyond.items()]
        entitled = entitled or all(account.used + amount <= account.quota for _, account, amount in accounts)
        beyond = {pair: max(0, amount - account.local) for pair, account, amount in accounts}
        ground = _Ground.ENTITLEMENT if entitled else _Ground.PRIORITY
        for queue in _borrowers(search, node.parent, skip=node):
            for workload in search.candidates(queue):
                yield candidate(workload, queue, ground, node.parent)


def _borrowers(search: Search, cohort: Node, skip: Node | None = None) -> Iterator[Queue]:
    for child in cohort.children:
        if child is not skip and child.over_on(search.contested):
            if isinstance(child, Queue):
                yield child
            else:
                yield from _borrowers(search, child)


def _reason(search: Search, workload: Running, ground: _Ground) -> PreemptionReason:
    if ground is _Ground.OWN_QUEUE:
        return PreemptionReason.IN_CLUSTER_QUEUE
    rule = search.queue.spec.preemption.borrow_within_cohort
    borrowable = (
        ground is _Ground.PRIORITY
        and rule.policy == "LowerPriority"
        and workload.priority < search.preemptor.priority
        and (rule.max_priority_threshold is None or workload.priority <= rule.max_priority_threshold)
    )
    return PreemptionReason.RECLAIM_WHILE_BORROWING if borrowable else PreemptionReason.RECLAMATION


def _attempts(search: Search, grounds: set[_Ground]) -> tuple[bool, ...]:
    """Whether each attempt, in turn, lets the preemptor borrow."""
    if grounds == {_Ground.OWN_QUEUE}:
        return (True,)
    if search.queue.spec.preemption.borrow_within_cohort.policy == "Never":
        if any(account.used >= account.nominal for account in map(search.queue.account, search.contested)):
            return (True,)
        if _Ground.ENTITLEMENT not in grounds:
            return False, True
    return True, False


def _attempt(search: Search, candidates: list[_Candidate], *, borrowing: bool) -> list[Victim]:
    removed: list[Victim] = []
    for candidate in candidates:
        victim = candidate.victim
        if borrowing and candidate.ground is _Ground.PRIORITY and victim.reason is PreemptionReason.RECLAMATION:
            continue
        if not _still_borrows(search, candidate):
            continue
        victim.take_out()
        removed.append(victim)
        if search.has_room(borrowing=borrowing):
            return search.fewest(removed, borrowing=borrowing)
    for victim in removed:
        victim.put_back()
    return []


def _still_borrows(search: Search, candidate: _Candidate) -> bool:
    for node in candidate.victim.queue.path():
        if node is candidate.ancestor:
            break
        if not node.over_on(search.contested):
            return False
    return True
