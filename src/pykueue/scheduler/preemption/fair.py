"""Preemption under fair sharing: take from whoever has the highest share, as long as that evens shares out."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from heapq import heappop, heappush
from itertools import chain

from pykueue.scheduler.decisions import PreemptionReason
from pykueue.scheduler.journal import Journal, trial
from pykueue.scheduler.preemption.search import Rank, Search, Victim, take_out
from pykueue.scheduler.preemption.shrinking import shrink_instead
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState
from pykueue.scheduler.queue.shares import Borrower
from pykueue.scheduler.quota import QuotaNode, Usage
from pykueue.scheduler.records import Reserved

SetAside = dict[ClusterQueueState, list[Reserved]]
Candidates = Callable[[ClusterQueueState], list[Reserved]]


def find_victims(search: Search, strategies: tuple[str, ...]) -> list[Victim]:
    own, ranking, at_home = search.queue, search.queue.tree.shares, search.candidates(search.queue)
    ranking.update(search.gone)
    entitled = own.within_nominal({pair: search.request[pair] for pair in search.needs_preemption})
    borrowers = ranking.under if entitled or _could_be_fair(search, at_home) else {}
    found = {own: at_home}

    def candidates(queue: ClusterQueueState) -> list[Reserved]:
        if queue not in found:
            found[queue] = search.candidates(queue) if queue.borrows(search.needs_preemption) else []
        return found[queue]

    others = (each.node for children in borrowers.values() for each in children if each.node is not own)
    lists = chain([at_home], (candidates(queue) for queue in others if isinstance(queue, ClusterQueueState)))
    if not search.could_make_room(lists):
        return []
    set_aside: SetAside = {}
    with trial() as journal:
        contest = _Contest(search, journal, entitled=entitled)
        journal.book(own, search.request)  # every share is judged as if the preemptor ran
        if not contest.first_pass(_Pool(search, borrowers, candidates), strategies[0], set_aside):
            if len(strategies) == 1 or not set_aside:
                return []
            ranking.update(search.gone)
            if not contest.second_pass(_Pool(search, borrowers, lambda queue: set_aside.get(queue, []))):
                return []
        journal.book(own, search.request, -1)
        return shrink_instead(search, journal, search.fewest(journal, contest.removed))


def _could_be_fair(search: Search, at_home: list[Reserved]) -> bool:
    """Whether any sibling's share could match the preemptor's side, once that has evicted all it may at home."""
    own, net = search.queue, dict(search.request)
    for workload in at_home:
        for pair, amount in workload.usage.items():
            net[pair] = net.get(pair, 0) - amount
    with trial() as journal:
        journal.book(own, net)
        return any(
            node.share() <= own.tree.shares.highest_beside(node, node.parent) for node in own.path() if node.parent
        )


class _Pool:
    """The candidates that are left, and the branches of the tree that lead to them.

    Under each cohort, a heap has the children that have been looked at. The others are taken from the tree's ranking
    only when they could be next, so a search costs as much as it visits, however many borrow.
    """

    def __init__(self, search: Search, borrowers: Mapping[QuotaNode, list[Borrower]], candidates: Candidates) -> None:
        self._search, self._borrowers, self._candidates = search, borrowers, candidates
        self._sorted: dict[ClusterQueueState, list[tuple[Rank, Reserved]]] = {}
        self._own_path = list(search.queue.path())
        self._heaps: defaultdict[QuotaNode | None, list[Borrower]] = defaultdict(list)
        self._taken: dict[QuotaNode, int] = {}
        for node in self._own_path:
            self._push(node)

    def next_target(self) -> ClusterQueueState | None:
        """Walk down from the root, always to the child with the highest share that still has something to give."""
        while top := self._heaps[None]:
            node = top[0].node
            while not isinstance(node, ClusterQueueState) and (heap := self._children(node)):
                node = heap[0].node
            if isinstance(node, ClusterQueueState):
                return node
            heappop(self._heaps[node.parent])
        return None

    def in_order(self, queue: ClusterQueueState) -> list[tuple[Rank, Reserved]]:
        """The candidates of a ClusterQueue, with the next victim last."""
        if queue not in self._sorted:
            self._sorted[queue] = sorted(self._search.ranked(self._candidates(queue), queue), reverse=True)
        return self._sorted[queue]

    def update(self, target: ClusterQueueState) -> None:
        """Take in that the last target has fewer candidates, and perhaps a lower share."""
        for node in target.path():
            heappop(self._heaps[node.parent])
            self._push(node)

    def drop_children(self, cohort: QuotaNode) -> None:
        self._heaps[cohort].clear()
        self._taken[cohort] = len(self._borrowers.get(cohort, ()))

    def _children(self, cohort: QuotaNode) -> list[Borrower]:
        heap, ranked, taken = self._heaps[cohort], self._borrowers.get(cohort, ()), self._taken.get(cohort, 0)
        while taken < len(ranked) and not (heap and heap[0] <= ranked[taken]):
            if ranked[taken].node not in self._own_path:
                self._push(ranked[taken].node)
            taken += 1
        self._taken[cohort] = taken
        return heap

    def _push(self, node: QuotaNode) -> None:
        if not (node in self._own_path or node.borrows(node.accounts)):
            return
        if not isinstance(node, ClusterQueueState):
            heappush(self._heaps[node.parent], Borrower.of(node))
        elif left := self.in_order(node):
            staying, own, _usage, priority, age, uid = left[-1][0]  # usage ranks only within one ClusterQueue
            heappush(self._heaps[node.parent], Borrower.of(node, (staying, own, priority, age, uid)))


class _Contest:
    """The passes of one search, and the victims that they have taken out so far."""

    def __init__(self, search: Search, journal: Journal, *, entitled: bool) -> None:
        self._search, self._journal, self._entitled = search, journal, entitled
        self._own_path = list(search.queue.path())
        self.removed: list[Victim] = []

    def first_pass(self, pool: _Pool, strategy: str, set_aside: SetAside) -> bool:
        while (queue := pool.next_target()) is not None:
            left, reason = pool.in_order(queue), self._reason(queue)
            if reason is PreemptionReason.FAIR_SHARING:
                own = self._search.queue
                if queue.parent is not None and queue.parent is own.parent and own.share() > queue.share():
                    pool.drop_children(queue.parent)  # the rest have no higher share, and its own can fall no further
                    continue
                self._pass_over_unfair(queue, left, strategy, set_aside)
            if left and self._remove(Victim(left.pop()[1], queue, reason)):
                return True
            pool.update(queue)
        return False

    def _pass_over_unfair(
        self, queue: ClusterQueueState, left: list[tuple[Rank, Reserved]], strategy: str, set_aside: SetAside
    ) -> None:
        unfair: list[Usage] = []  # the test depends on nothing else of a candidate, and most are alike
        while left:
            usage = left[-1][1].usage
            if usage not in unfair:
                if self._is_fair(queue, usage, strategy):
                    return
                unfair.append(usage)
            set_aside.setdefault(queue, []).append(left.pop()[1])

    def second_pass(self, pool: _Pool) -> bool:
        while (queue := pool.next_target()) is not None:
            victim = Victim(pool.in_order(queue)[-1][1], queue, PreemptionReason.FAIR_SHARING)
            if self._is_fair(queue, victim.workload.usage, "LessThanInitialShare") and self._remove(victim):
                return True
            pool.in_order(queue).clear()
            pool.update(queue)
        return False

    def _reason(self, queue: ClusterQueueState) -> PreemptionReason:
        if queue is self._search.queue:
            return PreemptionReason.IN_CLUSTER_QUEUE
        return PreemptionReason.RECLAMATION if self._entitled else PreemptionReason.FAIR_SHARING

    def _remove(self, victim: Victim) -> bool:
        """Take the victim out, and say whether that made room."""
        take_out(self._journal, [victim])
        self.removed.append(victim)
        with trial() as journal:
            journal.book(self._search.queue, self._search.request, -1)
            return self._search.has_room()

    def _is_fair(self, queue: ClusterQueueState, usage: Usage, strategy: str) -> bool:
        theirs: QuotaNode = queue
        while theirs.parent is not None and theirs.parent not in self._own_path:
            theirs = theirs.parent
        mine = self._own_path[self._own_path.index(theirs.parent or theirs) - 1].share()
        if strategy == "LessThanInitialShare":
            return mine < theirs.share()
        if mine > theirs.share():  # it could only fall further
            return False
        with trial() as journal:
            journal.book(queue, usage, -1)
            return mine <= theirs.share()
