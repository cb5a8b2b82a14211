"""Preemption under fair sharing: take from whoever has the highest share, as long as that evens shares out."""

from __future__ import annotations

from collections import deque

from pykueue.scheduler.decisions import PreemptionReason
from pykueue.scheduler.nodes import Node, Queue
from pykueue.scheduler.preemption.search import Search, Victim
from pykueue.scheduler.records import Running

Pool = dict[Queue, deque[Running]]
"""The candidates that are left in each ClusterQueue, in eviction order."""


def find_victims(search: Search, strategies: tuple[str, ...]) -> list[Victim]:
    pool: Pool = {}
    for queue in search.queue.tree.queues:
        if (queue is search.queue or queue.over_on(search.contested)) and (found := search.candidates(queue)):
            pool[queue] = deque(sorted(found, key=lambda workload: search.rank(workload, queue)))
    if not pool:
        return []
    contest = _Contest(search)
    search.queue.book(search.request)  # every share is judged as if the preemptor ran
    set_aside: Pool = {}
    found_room = contest.first_pass(pool, strategies[0], set_aside)
    found_room = found_room or (len(strategies) > 1 and contest.second_pass(set_aside))
    search.queue.book(search.request, -1)
    if found_room:
        return search.fewest(contest.removed)
    for victim in contest.removed:
        victim.put_back()
    return []


class _Contest:
    def __init__(self, search: Search) -> None:
        self._search = search
        self._own_path = list(search.queue.path())
        self._entitled = search.queue.within_nominal({pair: search.request[pair] for pair in search.contested})
        self.removed: list[Victim] = []

    def first_pass(self, pool: Pool, strategy: str, set_aside: Pool) -> bool:
        exhausted: set[Node] = set()
        while (queue := self._next_target(pool, exhausted)) is not None:
            if queue is self._search.queue:
                victim = Victim(pool[queue].popleft(), queue, PreemptionReason.IN_CLUSTER_QUEUE)
            elif self._entitled:
                victim = Victim(pool[queue].popleft(), queue, PreemptionReason.RECLAMATION)
            else:
                victim = Victim(pool[queue].popleft(), queue, PreemptionReason.FAIR_SHARING)
                if not self._is_fair(victim, strategy):
                    set_aside.setdefault(queue, deque()).append(victim.workload)
                    continue
            if self._remove(victim):
                return True
        return False

    def second_pass(self, pool: Pool) -> bool:
        exhausted: set[Node] = set()
        while (queue := self._next_target(pool, exhausted)) is not None:
            victim = Victim(pool.pop(queue)[0], queue, PreemptionReason.FAIR_SHARING)
            if self._is_fair(victim, "LessThanInitialShare") and self._remove(victim):
                return True
        return False

    def _remove(self, victim: Victim) -> bool:
        """Take the victim out, and say whether that made room."""
        victim.take_out()
        self.removed.append(victim)
        search = self._search
        search.queue.book(search.request, -1)
        room = search.has_room()
        search.queue.book(search.request)
        return room

    def _is_fair(self, victim: Victim, strategy: str) -> bool:
        theirs = next(node for node in victim.queue.path() if node.parent in self._own_path)
        mine = next(node for node in self._own_path if node.parent is theirs.parent)
        if strategy == "LessThanInitialShare":
            return mine.share() < theirs.share()
        victim.take_out()
        fair = mine.share() <= theirs.share()
        victim.put_back()
        return fair

    def _next_target(self, pool: Pool, exhausted: set[Node]) -> Queue | None:
        """Walk down from the root, always to the child with the highest share that still has something to give."""
        root = self._own_path[-1]
        if isinstance(root, Queue):
            return root if pool.get(root) else None
        node = root
        while root not in exhausted:
            child = self._greediest_child(node, pool, exhausted)
            if isinstance(child, Queue):
                return child
            if child is None:
                exhausted.add(node)
            node = child or root
        return None

    def _greediest_child(self, cohort: Node, pool: Pool, exhausted: set[Node]) -> Node | None:
        eligible = []
        for child in cohort.children:
            if child in exhausted:
                continue
            has_candidates = not isinstance(child, Queue) or pool.get(child)
            if has_candidates and (child in self._own_path or child.over_on(child.accounts)):
                eligible.append((child.share(), child))
            else:
                exhausted.add(child)
        if not eligible:
            return None
        highest = max(share for share, _ in eligible)
        tied = [child for share, child in eligible if share == highest]
        queues = [child for child in tied if isinstance(child, Queue)]
        if len(queues) < len(tied):
            return next(child for child in tied if not isinstance(child, Queue))
        return min(queues, key=lambda queue: self._search.rank(pool[queue][0], queue, by_usage=False))
