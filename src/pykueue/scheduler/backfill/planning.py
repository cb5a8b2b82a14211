"""Finding each blocked head the earliest start that delays no other reserved start."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping
from operator import itemgetter

from pykueue.scheduler.assignment.attempt import attempt
from pykueue.scheduler.assignment.flavors import FlavorAssigner
from pykueue.scheduler.journal import Journal, Paused, trial
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState, Context, Tree
from pykueue.scheduler.queue.entry import PendingEntry
from pykueue.scheduler.queue.plan import BackfillPlan, ReservedStart, Slack
from pykueue.scheduler.quota import Account, FlavorResource, QuotaNode, Usage
from pykueue.scheduler.records import Pending, Shape, least_needs, turn_order

MOST_ROUNDS = 3
"""One head's move can open an earlier start to a head that was planned before it."""
_BOOKINGS_PER_PAUSE = 500

_Needs = list[tuple[int, dict[FlavorResource, Account]]]


class _Timeline:
    """A tree's accounts as they will be, if every Workload runs to its time limit and every reserved start is kept."""

    def __init__(self, context: Context, tree: Tree) -> None:
        self._context, self.now = context, context.now // 1
        self._ends: list[tuple[float, QuotaNode, Usage, int]] = [
            (self.now if workload.evicted else min(workload.ends_by, workload.notice_until), queue, workload.usage, -1)
            for queue in tree.queues
            for workload in queue.running.values()
        ]
        self._ends.sort(key=itemgetter(0))

    def slack(
        self, promises: list[ReservedStart], queues: Collection[QuotaNode]
    ) -> Paused[dict[QuotaNode, list[Slack]]]:
        found: dict[QuotaNode, list[Slack]] = {queue: [] for queue in queues}
        ahead = sorted((each for each in promises if each.start < math.inf), key=lambda each: -each.start)
        with trial() as journal:
            for at in self._moments(journal, promises) if ahead else ():
                if at is None:
                    yield ()
                    continue
                while ahead and ahead[-1].start <= at:
                    promise = ahead.pop()
                    pairs = [pair for pair, amount in promise.usage.items() if amount]
                    for queue in queues:
                        amounts = {pair: max(0, queue.accounts[pair].free()) for pair in pairs if pair in queue.quotas}
                        found[queue].append(Slack(promise, amounts))
                    if len(queues) > 1:
                        yield ()
                if not ahead:
                    break
        return found

    def earliest(
        self, queue: ClusterQueueState, entry: PendingEntry, others: list[ReservedStart]
    ) -> Paused[ReservedStart | None]:
        """The earliest start for a head. Within its own quota it has fewer to respect, so that is tried too."""
        if entry.workload.check_failed or entry.workload.shape.invalid:
            return None
        rank = entry.workload.rank_at(self.now)
        binding = [each for each in others if each.rank <= (True, rank)]
        found = yield from self._first_fit(queue, entry, binding, may_borrow=True)
        senior = [each for each in binding if each.rank <= (False, rank)]
        if found is not None and len(senior) < len(binding):
            entitled = yield from self._first_fit(queue, entry, senior, may_borrow=False)
            return entitled if entitled is not None and entitled.start < found.start else found
        return found

    def _first_fit(
        self, queue: ClusterQueueState, entry: PendingEntry, others: list[ReservedStart], *, may_borrow: bool
    ) -> Paused[ReservedStart | None]:
        context, workload = self._context, queue.limits.trimmed(entry.workload)
        slack = yield from self.slack(others, [queue])
        needs = _least_by_accounts(queue, workload.shape)
        too_tight = [each.promise.start for each in slack[queue] if not _could_fit_beside(needs, each.amounts)]
        with trial() as journal:
            for at in self._moments(journal, others):
                if at is None:
                    yield ()
                    continue
                end = at + entry.time_left
                if bisect_right(too_tight, at) < bisect_left(too_tight, end) or not _could_fit(needs):
                    continue
                ceiling = least_slack((each for each in slack[queue] if each.promise.start > at), end)
                for pair in () if may_borrow else queue.quotas:
                    own = queue.accounts[pair].unused
                    ceiling[pair] = min(own, ceiling.get(pair, own))
                assigner = FlavorAssigner(
                    context, workload, queue, ceiling=ceiling, may_preempt=False, needs_nodes=False
                )
                if (fit := attempt(assigner, reported=False)).fits:
                    rank = fit.borrow_height > 0, workload.rank_at(self.now)
                    return ReservedStart(workload.key, queue, rank, at, end, fit.usage)
                yield ()
        return None

    def _moments(self, journal: Journal, promises: list[ReservedStart]) -> Iterator[float | None]:
        """Each time at which the accounts change, with the accounts set to that time. None marks a pause."""
        changes, at = self._ends, self.now
        if promises:
            starts = [(each.start, each.node, each.usage, 1) for each in promises]
            ends = [(each.end, each.node, each.usage, -1) for each in promises]
            changes = sorted(changes + starts + ends, key=itemgetter(0))
        for time, node, usage, sign in changes:
            if time > at:
                yield at
                at = time
            journal.book(node, usage, sign)
            if len(journal) % _BOOKINGS_PER_PAUSE == 0:
                yield None
        yield at


def update_plan(context: Context, tree: Tree) -> Paused[bool]:
    """Bring the tree's plan up to date. Returns whether a Workload that was parked for its sake might start now."""
    plan, before, now = tree.plan, tree.plan.heads, context.now // 1
    heads = {queue: entry for queue in tree.backfilling if queue.active and (entry := queue.head())}
    basis = (
        [(entry.workload, entry.time_left) for entry in heads.values()],
        [(queue.revision, len(queue.running), queue.charges.leaving) for queue in tree.queues],
    )
    if basis == plan.basis and all(each.start >= now for each in before.values()):
        return False
    plan.basis, plan.hopeless, plan.slack, plan.slack_for_head = None, set(), {}, {}
    plan.made_at = now
    plan.heads = {q: before[q] for q in heads if q in before and before[q].owner in q.pending.entries}
    if heads:
        yield from _plan_heads(context, tree, heads)
    plan.basis = basis
    if before and tree.ranking:
        return True  # one of another ClusterQueue may have aged past the owner
    return any(_has_loosened(old, plan.heads.get(queue), now) for queue, old in before.items())


def _plan_heads(context: Context, tree: Tree, heads: Mapping[ClusterQueueState, PendingEntry]) -> Iterator[tuple[()]]:
    plan, timeline = tree.plan, _Timeline(context, tree)
    for _ in range(MOST_ROUNDS):
        before = plan.heads.copy()
        for queue, entry in sorted(heads.items(), key=lambda item: _seniority(item[1].workload, timeline.now)):
            context.trying = entry.workload.key
            found = yield from timeline.earliest(queue, entry, _others(plan, queue))
            if found is None:
                plan.hopeless.add(entry.workload.key)  # it will be parked, and the next keeps what it had
            elif found.start > timeline.now or plan.of(queue, found.owner) or not queue.has_room(found.usage):
                plan.heads[queue] = found
            else:  # it is not blocked, so it takes its turn like any other
                plan.heads.pop(queue, None)
            yield ()
        if len(heads) == 1 or plan.heads == before:
            break
    plan.slack = yield from timeline.slack(list(plan.heads.values()), tree.queues)
    for node in plan.heads:
        yield ()
        plan.slack_for_head |= yield from timeline.slack(_others(plan, node), [node])


def _seniority(head: Pending, now: float) -> tuple[object, ...]:
    return turn_order(head, now), head.uid, head.key


def _others(plan: BackfillPlan, queue: QuotaNode) -> list[ReservedStart]:
    """The reserved starts that have a start, without that of this ClusterQueue's head."""
    return [each for each in plan.heads.values() if each is not plan.heads.get(queue) and each.start < math.inf]


def _has_loosened(old: ReservedStart, new: ReservedStart | None, now: float) -> bool:
    if new is None:
        return True
    return (new.owner, new.rank, new.usage) != (old.owner, old.rank, old.usage) or new.start > max(old.start, now)


def least_slack(slack: Iterable[Slack], ends_by: float) -> Usage:
    """The least slack in each pair, over the reserved starts that start before `ends_by`."""
    least: Usage = {}
    for promise, amounts in slack:
        if promise.start < ends_by:
            for pair, amount in amounts.items():
                least[pair] = min(amount, least.get(pair, amount))
    return least


def _least_by_accounts(queue: QuotaNode, shape: Shape) -> _Needs:
    """The least that a shape needs of each resource, with the accounts of all flavors that have it."""
    needs = {} if shape.replaces else least_needs(shape)
    found = [(n, {p: queue.accounts[p] for p in queue.quotas if p.resource == name}) for name, n in needs.items()]
    return [(amount, accounts) for amount, accounts in found if accounts]


def _could_fit(needs: _Needs) -> bool:
    """Whether all flavors together have enough. False rules a head out, for a fraction of the cost of an attempt."""
    return all(amount <= sum([max(0, each.free()) for each in accounts.values()]) for amount, accounts in needs)


def _could_fit_beside(needs: _Needs, slack: Usage) -> bool:
    return all(amount <= sum([slack.get(pair, amount) for pair in accounts]) for amount, accounts in needs)
