"""All Budgets, applied to the Workloads of all queues."""

from __future__ import annotations

import math
from bisect import bisect_left, insort
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from pykueue.api import state
from pykueue.api.budgets import BudgetSpec
from pykueue.scheduler.budgets.account import BudgetAccount
from pykueue.scheduler.budgets.cover import Cover, cover_of
from pykueue.scheduler.decisions import Displace, Wait
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState
from pykueue.scheduler.queue.hierarchy import Hierarchy
from pykueue.scheduler.queue.min_tree import MinTree
from pykueue.scheduler.records import Pending, QueueKey, Reserved, queue_key

RELEASED_AT_ONCE = 16
"""Before each cycle. What a job gives back often covers only one more, and the others would be held again at once."""
_JUDGED_PER_PAUSE = 200


@dataclass(slots=True, eq=False)
class _Budget:
    """An account, and the waiting Workloads by the amount at which their cover changes."""

    account: BudgetAccount
    covered: list[tuple[float, str]] = field(default_factory=list)
    """Sorted by what each needs to stay as it is."""
    short: MinTree = field(default_factory=MinTree)
    """In queue order, each with what would get it further."""
    renews_at: float = math.inf
    """As it was at the last review."""
    review_at: float = -math.inf
    alarm: float = math.inf

    def file(self, place: QueueKey, cover: Cover) -> None:
        if cover.least > -math.inf:
            insort(self.covered, (cover.least, place.key))
        if cover.enough < math.inf:
            self.short.add(place, (place, cover.enough))

    def unfile(self, place: QueueKey, cover: Cover) -> None:
        if cover.least > -math.inf:
            del self.covered[bisect_left(self.covered, (cover.least, place.key))]
        if cover.enough < math.inf:
            self.short.remove(place)

    def outdated(self) -> list[str]:
        """All the Workloads that have lost their cover, and the first few that have gained some."""
        available = self.account.available
        if self.renews_at != self.account.renews_at:  # each is told the new date
            self.renews_at, gained = self.account.renews_at, iter(self.short)
        else:
            gained = islice(self.short.matching(lambda row, _: row[1] <= available), RELEASED_AT_ONCE)
        lost = self.covered[bisect_left(self.covered, True, key=lambda each: each[0] > available) :]
        return [*(key for _, key in lost), *(row[0].key for row in gained)]

    def set_times(self) -> None:
        """Work out when to review it, at the next cycle or by an alarm, if no Workload starts or ends before."""
        account = self.account
        least_short = self.short.root.least[1] if self.short else math.inf
        renews = least_short <= account.limit or (account.spec.when_spent == "Evict" and account.open_rate > 0)
        self.alarm = min(account.evicts_at, account.renews_at if renews else math.inf)
        self.alarm = account.at if least_short <= account.available else self.alarm
        uncovers_at = account.when_available_is(self.covered[-1][0]) if self.covered else math.inf
        self.review_at = min(self.alarm, account.renews_at, uncovers_at)


class Budgets:
    """The Budgets of the cluster. It owns their accounts, and the cover of each waiting Workload.

    It is told of each Workload as that changes, and acts in `review`, which comes before every cycle.
    """

    def __init__(self, hierarchy: Hierarchy) -> None:
        self._hierarchy = hierarchy
        self.now = 0.0
        self._budgets: dict[str, _Budget] = {}
        self._by_scope: dict[tuple[str, str], list[_Budget]] = {}
        self._charged: dict[str, list[_Budget]] = {}
        self._covers: dict[str, tuple[ClusterQueueState, QueueKey, dict[_Budget, Cover]]] = {}
        self._unjudged: dict[str, ClusterQueueState] = {}
        self._released: dict[str, ClusterQueueState] = {}
        """The Workloads that may still show a hold which is over."""
        self._is_filed = True

    def __bool__(self) -> bool:
        """False while there is nothing to do, and nothing to undo."""
        return bool(self._budgets or self._covers or self._unjudged or self._released or self._charged)

    def copy_from(self, other: Budgets) -> None:
        """Take over the accounts. Workloads that this scheduler is not given go on spending to their time limits."""
        other.file_all()
        self.now = other.now
        self._budgets = {name: _Budget(each.account.copy()) for name, each in other._budgets.items()}
        self.note_edit()

    def set(self, name: str, spec: BudgetSpec | None) -> None:
        """Set or remove a Budget. One that is new or changed has spent nothing, until `set_spent`."""
        old = self._budgets.get(name)
        if spec is None or spec.fault:
            self._budgets.pop(name, None)
        elif old is None or old.account.spec != spec:
            self._budgets[name] = _Budget(BudgetAccount(name, spec, self.now))
        if self._budgets.get(name) is not old:
            self.note_edit()

    def set_spent(self, name: str, seconds: float, as_of: float) -> None:
        self.file_all()
        if account := self.account(name):
            account.set_spent(seconds, as_of)
            self._budgets[name].review_at = -math.inf

    def set_limit(self, name: str, seconds: float) -> None:
        self._budgets[name].account.limit = seconds
        self.note_edit()

    def account(self, name: str) -> BudgetAccount | None:
        if (budget := self._budgets.get(name)) is not None:
            budget.account.advance(self.now)
        return budget.account if budget else None

    def accounts_for(self, cluster_queue: ClusterQueueState, local_queue: str, user: str) -> list[BudgetAccount]:
        self.file_all()
        return [each.account for each in self._matching(cluster_queue, local_queue, user)]

    @property
    def next_wake(self) -> float:
        return min((each.alarm for each in self._budgets.values()), default=math.inf)

    # What has changed

    def advance(self, now: float) -> None:
        self.now = max(self.now, now)

    def note_edit(self) -> None:
        """Take in that Budgets, queues or flavors have changed, so that every Workload must be matched anew."""
        self._is_filed = False

    def charge(self, queue: ClusterQueueState, workload: Reserved, sign: int) -> None:
        for budget in self._charged.pop(workload.key, ()):
            budget.account.advance(self.now)
            budget.account.discharge(workload.key)
            budget.review_at = -math.inf
        if sign > 0 and (budgets := self._matching(queue, workload.local_queue, workload.user)):
            self._charged[workload.key] = budgets
            for budget in budgets:
                budget.account.charge(workload)
                budget.review_at = -math.inf

    def note_queued(self, queue: ClusterQueueState, key: str) -> None:
        self._unjudged[key] = queue

    def forget(self, key: str) -> None:
        """Drop a Workload that no longer waits."""
        self._unfile(key)
        self._unjudged.pop(key, None)
        self._released.pop(key, None)

    def file_all(self) -> None:
        if self._is_filed:
            return
        self._is_filed, self._by_scope = True, {}
        for budget in self._budgets.values():
            self._by_scope.setdefault(budget.account.spec.scope.key, []).append(budget)
        for queue in self._hierarchy.queues.values() if self else ():
            self._unjudged |= dict.fromkeys(queue.pending.entries, queue)
            for workload in queue.running.values():
                self.charge(queue, workload, 1)

    # Acting on it

    def review(self, changed: Callable[[ClusterQueueState, Wait | None], None]) -> Iterator[Displace | None]:
        """Bring every hold up to date. Yields each eviction that is due, and None to pause.

        `changed` is given the ClusterQueue of each Workload whose hold has changed, and what to tell that one.
        """
        self.file_all()
        due = {each: None for each in self._budgets.values() if each.review_at <= self.now}
        for budget in due:
            budget.account.advance(self.now)
            self._unjudged |= {key: self._covers[key][0] for key in budget.outdated()}
            yield from (_eviction(key, budget.account) for key in budget.account.victims() if key in self._charged)
        for count, key in enumerate(list(self._unjudged), 1):
            queue = self._unjudged.pop(key)
            due |= dict.fromkeys(self._judge(queue, queue.pending.entries[key].workload, changed))
            if count % _JUDGED_PER_PAUSE == 0:
                yield None
        for budget in due:
            budget.set_times()

    def tell_released(self) -> list[Wait]:
        """What to tell those that are no longer held. Call it once no cycle is due, when they have had their chance."""
        released, self._released = self._released, {}
        return [wait for key, queue in released.items() if (wait := queue.pending.report_budget_over(key))]

    def _judge(
        self, queue: ClusterQueueState, workload: Pending, changed: Callable[[ClusterQueueState, Wait | None], None]
    ) -> dict[_Budget, Cover]:
        self._unfile(workload.key)
        budgets = self._matching(queue, workload.local_queue, workload.user)
        binding = (each for each in budgets if each.account.spec.when_spent != "Warn")
        flavors, place = self._hierarchy.context.flavors, queue_key(workload)
        covers = {each: cover for each in binding if (cover := cover_of(each.account, workload, queue, flavors))}
        for budget, cover in covers.items():
            budget.file(place, cover)
        if covers:
            self._covers[workload.key] = queue, place, covers
        holds = (each.hold for each in covers.values() if each.hold)
        hold = max(holds, key=lambda each: each.reason.traits.permanent, default=None)
        barred = tuple((name, each.account.name) for each, cover in covers.items() for name in cover.barred)
        entry = queue.pending.entries[workload.key]
        entry.budgets = frozenset(each.account.name for each in covers)
        if (hold, barred) != (entry.hold, entry.barred):
            if entry.hold and not hold:
                self._released[workload.key] = queue
            changed(queue, queue.pending.set_cover(workload.key, hold, barred))
        return covers

    def _unfile(self, key: str) -> None:
        if filed := self._covers.pop(key, None):
            for budget, cover in filed[2].items():
                budget.unfile(filed[1], cover)
                budget.review_at = min(budget.review_at, self.now) if cover.enough < math.inf else budget.review_at

    def _matching(self, queue: ClusterQueueState, local_queue: str, user: str) -> list[_Budget]:
        """The Budgets that a Workload of these queues and this user spends, with their clocks moved on."""
        cohorts = (("Cohort", node.name) for node in queue.path() if node is not queue)
        scopes = ("ClusterQueue", queue.name), ("LocalQueue", local_queue), ("User", user), *cohorts
        found = [budget for scope in scopes for budget in self._by_scope.get(scope, ())]
        for budget in found:
            budget.account.advance(self.now)
        return found


def _eviction(key: str, account: BudgetAccount) -> Displace:
    how = "spent" if account.is_spent else "spent, or promised to jobs with a time limit"
    hours, renewal = f"The {account.spec.resource} hours", account.spec.renewal(account.renews_at)
    return Displace(key, state.BUDGET_SPENT, f"{hours} of Budget {account.name} are {how}; {renewal}")
