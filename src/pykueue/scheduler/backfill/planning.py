"""Finding each blocked head the earliest start that delays no other reserved start."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping
from operator import itemgetter

from pykueue.api.schedule import Span
from pykueue.scheduler.assignment.attempt import attempt
from pykueue.scheduler.assignment.flavors import Assignment, FlavorAssigner
from pykueue.scheduler.calendar import NOBODY, HeldByReservation
from pykueue.scheduler.decisions import ReservedForBackfill, Shortage
from pykueue.scheduler.journal import Journal, Paused, trial
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState, Context, Tree
from pykueue.scheduler.queue.entry import PendingEntry
from pykueue.scheduler.queue.plan import BackfillPlan, ReservedStart, Slack
from pykueue.scheduler.quota import Account, FlavorResource, QuotaNode, Usage
from pykueue.scheduler.records import Pending, Reserved, Shape, as_running, least_needs, turn_order

MOST_ROUNDS = 3
"""One head's move can open an earlier start to a head that was planned before it."""
MOST_SLOTS = 16
"""A head that so many slots of Reservations would hold, one after another, gets no start until it is nearer."""
_BOOKINGS_PER_PAUSE = 500

_Change = tuple[float, QuotaNode, Usage, int, Reserved | None]
_Needs = list[tuple[int, dict[FlavorResource, Account]]]


class _Timeline:
    """A tree's accounts as they will be, if every Workload runs to its time limit and every reserved start is kept."""

    def __init__(self, context: Context, tree: Tree) -> None:
        self._context, self.now = context, context.now // 1
        self._tree, self._calendar = tree, tree.calendar
        self._stop_at = math.inf
        """A time that `_moments` is to give, although the accounts do not change then."""
        self._ends: list[_Change] = [
            (self.now if w.evicted else min(w.ends_by, w.notice_until), queue, w.usage, -1, w)
            for queue in tree.queues
            for w in queue.running.values()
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
                        found[queue].append(Slack(promise, amounts, promise.start))
                        found[queue] += self._beside_reservations(queue, promise, amounts) if self._calendar else ()
                    if len(queues) > 1:
                        yield ()
                if not ahead:
                    break
        return found

    def _beside_reservations(self, queue: QuotaNode, promise: ReservedStart, amounts: Usage) -> Iterator[Slack]:
        """The slack in the slots of the head's run in which Reservations leave less than there is at its start."""
        run = Span(promise.start, promise.end)
        for pair, amount in amounts.items():
            for low in self._calendar.lows(queue, NOBODY, pair, run, amount) if self._calendar and amount else ():
                yield Slack(promise, {pair: low.room}, max(promise.start, low.accounts.slot.start))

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
        too_tight = sorted(each.at for each in slack[queue] if not _could_fit_beside(needs, each.amounts))
        not_before, stops = -math.inf, set[float]()
        with trial() as journal:
            for at in self._moments(journal, others):
                if at is None:
                    yield ()
                    continue
                end = at + entry.time_left
                if (
                    at < not_before
                    or bisect_right(too_tight, at) < bisect_left(too_tight, end)
                    or not _could_fit(needs)
                ):
                    continue
                ceiling = least_slack((each for each in slack[queue] if each.at > at), end)
                for pair in () if may_borrow else queue.quotas:
                    own = queue.accounts[pair].unused
                    ceiling[pair] = min(own, ceiling.get(pair, own))
                assigner = FlavorAssigner(
                    context, workload, queue, ceiling=ceiling, may_preempt=False, needs_nodes=False, starts_at=at
                )
                if (fit := attempt(assigner, reported=False)).fits:
                    rank = fit.borrow_height > 0, workload.rank_at(self.now)
                    return ReservedStart(workload.key, queue, rank, at, end, fit.usage)
                if held := [each.slot for each in fit.obstacles if isinstance(each, HeldByReservation)]:
                    stops.add(min(slot.end for slot in held))
                    self._stop_at = min(stop for stop in stops if stop > at)
                    not_before = at if _lacks_more(fit) else min(slot.start for slot in held)
                    if len(stops) > MOST_SLOTS or self._is_beyond_timetable(self._stop_at + entry.time_left):
                        break
                yield ()
        return None

    def _is_beyond_timetable(self, end: float) -> bool:
        """Whether a run would reach repeats that are not listed, and would likely hold it like those before."""
        return self._calendar is not None and end > self._calendar.timetable.complete_until

    def _moments(self, journal: Journal, promises: list[ReservedStart]) -> Iterator[float | None]:
        """Each time at which the accounts change, with the accounts set to that time. None marks a pause."""
        changes, at, self._stop_at = self._ends, self.now, math.inf
        if promises:
            starts = [(each.start, each.node, each.usage, 1, self._as_running(each)) for each in promises]
            ends = [(each.end, each.node, each.usage, -1, self._as_running(each)) for each in promises]
            changes = sorted(changes + starts + ends, key=itemgetter(0))
        for time, node, usage, sign, workload in changes:
            while time > at:
                yield at
                at = min(time, self._stop_at) if self._stop_at > at else time
            journal.book(node, usage, sign)
            if self._calendar and workload:
                journal.book(self._calendar, workload, sign)
            if len(journal) % _BOOKINGS_PER_PAUSE == 0:
                yield None
        yield at
        while at < self._stop_at < math.inf:
            yield (at := self._stop_at)

    def _as_running(self, promise: ReservedStart) -> Reserved | None:
        """The head's record once it has started, if Reservations need it."""
        if self._calendar is None:
            return None
        head = self._tree.by_name[promise.node.name].pending.entries[promise.owner].workload
        return as_running(head, promise.usage, promise.start, promise.end)


def _lacks_more(attempt: Assignment) -> bool:
    """Whether something besides Reservations ruled out a flavor, which the end of any Workload might change."""
    return any(isinstance(each, Shortage | ReservedForBackfill) for each in attempt.obstacles)


def _is_held_up(context: Context, queue: ClusterQueueState, entry: PendingEntry) -> bool:
    """Whether Reservations keep a head from some pair, be it idle or in use by their owners."""
    calendar, head = queue.tree.calendar, entry.workload
    if calendar is None:
        return False
    holders, run = calendar.holders_of(queue, head), Span(context.now, context.now // 1 + entry.time_left)
    for pair in calendar.timetable.pairs.intersection(queue.quotas):
        needed, most = least_needs(head.shape).get(pair.resource, 0), queue.accounts[pair].max_available
        if 0 < needed <= most and (
            calendar.holds_more(holders, pair, run, most - needed)
            or ((low := calendar.first_low(queue, holders, pair, run, needed)) and low.unreserved >= needed)
        ):
            return True
    return False


def update_plan(context: Context, tree: Tree) -> Paused[bool]:
    """Bring the tree's plan up to date. Returns whether a Workload that was parked for its sake might start now."""
    plan, before, now = tree.plan, tree.plan.heads, context.now // 1
    heads = {queue: entry for queue in tree.backfilling if queue.active and (entry := queue.head())}
    heads = {q: entry for q, entry in heads.items() if q.policy.backfill or _is_held_up(context, q, entry)}
    basis = (
        [(entry.workload, entry.time_left) for entry in heads.values()],
        [(queue.revision, len(queue.running), queue.charges.leaving) for queue in tree.queues],
        tree.next_change,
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
    for _, amounts, at in slack:
        if at < ends_by:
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
