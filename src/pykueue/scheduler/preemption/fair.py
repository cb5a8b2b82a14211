"""Preemption under fair sharing: take from whoever has the highest share, as long as that evens shares out."""

from pykueue.scheduler.decisions import PreemptionReason
from pykueue.scheduler.journal import Journal, trial
from pykueue.scheduler.preemption.search import Rank, Search, Victim, take_out
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState
from pykueue.scheduler.quota import QuotaNode, Share, Usage
from pykueue.scheduler.records import Reserved


def find_victims(search: Search, strategies: tuple[str, ...]) -> list[Victim]:
    own, at_home = search.queue, search.candidates(search.queue)
    entitled = own.within_nominal({pair: search.request[pair] for pair in search.needs_preemption})
    sources = own.tree.queues if entitled or _could_be_fair(search, at_home) else [own]
    candidates = {
        queue: found
        for queue in sources
        if (found := at_home if queue is own else queue.borrows(search.needs_preemption) and search.candidates(queue))
    }
    if not candidates or not search.could_make_room(candidates.values()):
        return []
    set_aside: dict[ClusterQueueState, list[Reserved]] = {}
    with trial() as journal:
        contest = _Contest(search, journal, entitled=entitled)
        journal.book(own, search.request)  # every share is judged as if the preemptor ran
        found_room = contest.first_pass(_Pool(search, candidates), strategies[0], set_aside)
        if not (found_room or (len(strategies) > 1 and contest.second_pass(_Pool(search, set_aside)))):
            return []
        journal.book(own, search.request, -1)
        return search.fewest(journal, contest.removed)


def _could_be_fair(search: Search, at_home: list[Reserved]) -> bool:
    """Whether any sibling's share could match the preemptor's side, once that has evicted all it may at home."""
    own, net = search.queue, dict(search.request)
    for workload in at_home:
        for pair, amount in workload.usage.items():
            net[pair] = net.get(pair, 0) - amount
    with trial() as journal:
        journal.book(own, net)
        mine = [(node, node.share()) for node in own.path()]
    for node, share in mine:
        for sibling in node.parent.children if node.parent else ():
            if sibling is not node and sibling.share() >= share:
                return True
    return False


class _Pool:
    """The candidates that are left, and the branches of the tree that lead to them."""

    def __init__(self, search: Search, candidates: dict[ClusterQueueState, list[Reserved]]) -> None:
        self._search, self._unsorted = search, candidates
        self._sorted: dict[ClusterQueueState, list[tuple[Rank, Reserved]]] = {}
        self._own_path = list(search.queue.path())
        self._branches: dict[QuotaNode | None, dict[QuotaNode, Share | None]] = {}
        """Under each cohort, the eligible children with their shares. None marks a share that must be worked out."""
        for queue, workloads in candidates.items():
            if workloads:
                self.forget_shares(queue)

    def forget_shares(self, queue: ClusterQueueState) -> None:
        for node in queue.path():
            self._branches.setdefault(node.parent, {})[node] = None

    def next_target(self) -> ClusterQueueState | None:
        """Walk down from the root, always to the child with the highest share that still has something to give."""
        node = None
        while True:
            child = self._greediest_child(node)
            if isinstance(child, ClusterQueueState) or (child is None and node is None):
                return child
            if child is None and node is not None:
                self.drop(node)
            node = child

    def in_order(self, queue: ClusterQueueState) -> list[tuple[Rank, Reserved]]:
        """The candidates of a ClusterQueue, with the next victim last."""
        if queue not in self._sorted:
            self._sorted[queue] = sorted(self._search.ranked(self._unsorted[queue], queue), reverse=True)
        return self._sorted[queue]

    def drop(self, node: QuotaNode) -> None:
        del self._branches[node.parent][node]

    def _greediest_child(self, cohort: QuotaNode | None) -> QuotaNode | None:
        children = self._branches.get(cohort, {})
        shares: dict[QuotaNode, Share] = {}
        for child, known in list(children.items()):
            if known is None and not (child in self._own_path or child.borrows(child.accounts)):
                del children[child]
            else:
                shares[child] = children[child] = known or child.share()
        if len(shares) < 2:
            return next(iter(shares), None)
        highest = max(shares.values())
        tied = [child for child, share in shares.items() if share == highest]
        queues = [child for child in tied if isinstance(child, ClusterQueueState)]
        if len(tied) == 1 or len(queues) < len(tied):
            return min(tied, key=lambda child: isinstance(child, ClusterQueueState))
        return min(queues, key=self._rank_of_next)

    def _rank_of_next(self, queue: ClusterQueueState) -> tuple[bool, bool, int, float, str]:
        staying, own, _usage, priority, age, uid = self.in_order(queue)[-1][0]
        return staying, own, priority, age, uid  # usage ranks only within one ClusterQueue


class _Contest:
    """The passes of one search, and the victims that they have taken out so far."""

    def __init__(self, search: Search, journal: Journal, *, entitled: bool) -> None:
        self._search, self._journal, self._entitled = search, journal, entitled
        self._own_path = list(search.queue.path())
        self.removed: list[Victim] = []

    def first_pass(self, pool: _Pool, strategy: str, set_aside: dict[ClusterQueueState, list[Reserved]]) -> bool:
        while (queue := pool.next_target()) is not None:
            left, reason = pool.in_order(queue), self._reason(queue)
            if reason is PreemptionReason.FAIR_SHARING:
                self._pass_over_unfair(queue, left, strategy, set_aside.setdefault(queue, []))
            if left and self._remove(Victim(left.pop()[1], queue, reason), pool):
                return True
            if not left:
                pool.drop(queue)
        return False

    def _pass_over_unfair(
        self, queue: ClusterQueueState, left: list[tuple[Rank, Reserved]], strategy: str, set_aside: list[Reserved]
    ) -> None:
        unfair: list[Usage] = []  # the test depends on nothing else of a candidate, and most are alike
        while left:
            usage = left[-1][1].usage
            if usage not in unfair:
                if self._is_fair(queue, usage, strategy):
                    return
                unfair.append(usage)
            set_aside.append(left.pop()[1])

    def second_pass(self, pool: _Pool) -> bool:
        while (queue := pool.next_target()) is not None:
            victim = Victim(pool.in_order(queue)[-1][1], queue, PreemptionReason.FAIR_SHARING)
            if self._is_fair(queue, victim.workload.usage, "LessThanInitialShare") and self._remove(victim, pool):
                return True
            pool.drop(queue)
        return False

    def _reason(self, queue: ClusterQueueState) -> PreemptionReason:
        if queue is self._search.queue:
            return PreemptionReason.IN_CLUSTER_QUEUE
        return PreemptionReason.RECLAMATION if self._entitled else PreemptionReason.FAIR_SHARING

    def _remove(self, victim: Victim, pool: _Pool) -> bool:
        """Take the victim out, and say whether that made room."""
        take_out(self._journal, [victim])
        pool.forget_shares(victim.queue)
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
