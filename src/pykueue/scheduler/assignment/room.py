"""The most that an attempt could find for a Workload, worked out from the accounts alone."""

import math
from bisect import bisect_left

from pykueue.api.queues import ClusterQueueSpec
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState, Context, Tree
from pykueue.scheduler.quota import Account, FlavorResource, QuotaNode, Share, Usage

Standing = tuple[int, float]
"""The negated priority, then the queue time. A Workload of a lower standing may preempt all that a higher one may."""
_NEVER = ClusterQueueSpec().preemption


class Borrowers:
    """What the borrowers of one tree have to lose, as it stands between turns. Each figure is worked out once."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._lowest_priority: float | None = None
        self._borrowed: dict[QuotaNode, set[FlavorResource]] = {}

    @property
    def lowest_priority(self) -> float:
        if self._lowest_priority is None:
            borrowing = (queue for queue in self._tree.queues if queue.running and queue.borrows(queue.accounts))
            self._lowest_priority = min((each.charges.by_priority[0][0] for each in borrowing), default=math.inf)
        return self._lowest_priority

    def highest_share_beside(self, node: QuotaNode, parent: QuotaNode) -> Share:
        if self._tree.shares.changed:
            self._tree.shares.update(gone=())
        return self._tree.shares.highest_beside(node, parent)

    def borrow_only(self, pair: FlavorResource, parent: QuotaNode) -> bool:
        """Whether a cohort's children are ClusterQueues that borrow nothing else, so any victim lowers a share."""
        if parent not in self._borrowed:
            nodes = (each.node for each in self._tree.shares.under.get(parent, ()))
            self._borrowed[parent] = {p for node in nodes for p, a in node.accounts.items() if a.used > a.quota}
        return parent.height == 1 and self._borrowed[parent] <= {pair}


class Room:
    """For one ClusterQueue, an upper bound on each pair: what is free, and what preemption might add.

    A request above it surely fails. One below it may fail too, as protections and the rules on victims are left out.
    """

    def __init__(self, context: Context, queue: ClusterQueueState, borrowers: Borrowers, *, may_preempt: bool) -> None:
        self._queue, self._borrowers, self._is_fair = queue, borrowers, bool(context.policy.fair_strategies)
        self._rules = queue.spec.preemption if may_preempt else _NEVER
        self._at_home: list[Usage] = [{}]
        """What the first so many victims of its own ClusterQueue hold."""
        self._known: dict[tuple[int, bool, bool], Usage] = {}

    def of(self, standing: Standing) -> Usage:
        rules, priority = self._rules, -standing[0]
        within, reclaim, victims = rules.within_cluster_queue, rules.reclaim_within_cohort, 0
        if within != "Never":
            first_safe = (priority,) if within == "LowerPriority" else (priority, -standing[1])
            victims = bisect_left(self._queue.charges.by_priority, first_safe)
        reclaims = reclaim == "Any" or (reclaim != "Never" and self._borrowers.lowest_priority < priority)
        borrows = reclaims and rules.borrow_within_cohort.policy != "Never" and not self._is_fair
        key = victims, reclaims, borrows and self._borrowers.lowest_priority < priority
        if (room := self._known.get(key)) is None:
            room = self._known[key] = self._work_out(*key)
        return room

    def _work_out(self, victims: int, reclaims: bool, borrows: bool) -> Usage:
        queue, at_home, room = self._queue, self._held_by(victims) if victims else {}, {}
        for pair in queue.quotas:
            account, own = queue.accounts[pair], at_home.get(pair, 0)
            free = account.free()
            most = account.max_available if borrows else free + own
            if reclaims and not borrows:
                reclaimed = self._fair_limit(pair) if self._is_fair else _covered_below_root(account)
                most = most if most > reclaimed + own else reclaimed + own
            if own and most > account.nominal and self._preempts_only_within_nominal:
                most = min(most, max(free, account.nominal, _covered_below_root(account)))
            room[pair] = 0 if most < 0 else most if most < account.max_available else account.max_available
        return room

    @property
    def _preempts_only_within_nominal(self) -> bool:
        rules = self._rules
        by_share = self._is_fair and rules.reclaim_within_cohort != "Never"
        return rules.borrow_within_cohort.policy == "Never" and not by_share

    def _held_by(self, victims: int) -> Usage:
        sums, charges = self._at_home, self._queue.charges
        for *_, key in charges.by_priority[len(sums) - 1 : victims]:
            total = sums[-1].copy()
            for pair, amount in charges.running[key].usage.items():
                total[pair] = total.get(pair, 0) + amount
            sums.append(total)
        return sums[victims]

    def _fair_limit(self, pair: FlavorResource) -> int:
        """The most that it could add and still be within its quota, or have no higher share than some neighbour."""
        node: QuotaNode = self._queue
        most, kept = node.accounts[pair].unused, 0
        while (parent := node.parent) is not None:
            account = node.accounts[pair]
            weightless, share = self._borrowers.highest_share_beside(node, parent)
            lendable = sum([total for accounts, total in node.share_terms if account in accounts])
            if weightless or not lendable:
                return self._queue.accounts[pair].max_available
            as_theirs = share * node.weight * lendable / 1000
            if as_theirs < _EXACT_UP_TO and self._borrowers.borrow_only(pair, parent):  # an equal share will not do
                borrowed = max(0, math.ceil(as_theirs * (1 - _ROUNDING)) - 1)
            else:
                borrowed = int(as_theirs * (1 + _ROUNDING))
            most = max(most, kept + account.quota - account.used + borrowed)
            node, kept = parent, kept + account.local
        return most


_ROUNDING, _EXACT_UP_TO = 1e-14, 1e13
"""Shares are floating-point numbers."""


def _covered_below_root(account: Account) -> int:
    """The largest amount whose `covering_ancestor` is the account itself, or else not the root."""
    most, kept = account.quota - account.used, 0
    while (parent := account.parent) is not None and parent.parent is not None:
        account, kept = parent, kept + account.local
        most = max(most, kept + account.quota - account.used)
    return most
