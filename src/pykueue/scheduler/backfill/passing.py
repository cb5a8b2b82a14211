"""Who may pass a blocked head, and how much a Workload may take without delaying a reserved start."""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from heapq import merge

from pykueue.scheduler.assignment import screening
from pykueue.scheduler.assignment.attempt import attempt
from pykueue.scheduler.assignment.flavors import FlavorAssigner, Nomination
from pykueue.scheduler.backfill import min_runtime
from pykueue.scheduler.backfill.planning import least_slack
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState, Context
from pykueue.scheduler.queue.entry import RUNS_TOO_LONG, PendingEntry
from pykueue.scheduler.queue.index import ORDER, TIME_LEFT, KindTree, Lack, NeedsIndex, RuledOut
from pykueue.scheduler.queue.limits import time_left
from pykueue.scheduler.queue.min_tree import Row, search
from pykueue.scheduler.queue.plan import ReservedStart, Slack
from pykueue.scheduler.queue.subqueue import SubQueue
from pykueue.scheduler.queue.user_tree import Standing
from pykueue.scheduler.quota import Usage
from pykueue.scheduler.records import Pending


class Passing:
    """The search for a Workload that may pass one blocked head."""

    def __init__(self, context: Context, head: Nomination) -> None:
        self._context, self._head, self._queue = context, head, head.queue
        queue, backfill = head.queue, head.queue.policy.backfill
        self._by_time = backfill is not None and backfill.order == "ShortestFirst"
        # A head has no reserved start if the quota is there, and it lacks nodes or has lost its turn.
        promise = queue.tree.plan.of(queue, head.entry.workload.key)
        closed = {} if promise else head.assignment.usage
        self._gap = promise.start - context.now // 1 if promise and queue.tree.calendar else math.inf
        """The seconds until the reserved start, where Reservations may put that off for days. Else infinite."""
        self._closed = {pair: 0 for pair, amount in closed.items() if amount}
        self._free = {pair: max(0, queue.accounts[pair].free()) for pair in queue.quotas}
        self._misses, self._ruled_out = 0, RuledOut()

    def candidates(self) -> Iterator[Nomination | None]:
        """An attempt for each Workload that may pass or must be told why not, in order. None marks a pause."""
        queue, blocked, lines = self._queue, self._head.entry.workload, []
        for subqueue in queue.pending.subqueues.values():
            index = subqueue.index_passers()
            for _ in screening.file_all(self._context, queue, index, by_time=self._by_time):
                yield None
            left, narrowed = subqueue.left_beside(blocked)
            if left is not None:  # whoever passes must leave the head what their LocalQueue and their user are allowed
                lines.append(self._behind(subqueue, index, left, narrowed, math.inf))
            if self._gap < math.inf and (narrowed or left != subqueue.caps_left()):  # or else be gone by its start
                lines.append(self._behind(subqueue, index, subqueue.caps_left(), {}, self._gap))
        for entry in merge(*lines, key=partial(screening.position_of, queue, by_time=self._by_time)):
            if entry is None:
                yield None
            elif entry is not self._head.entry and not (entry.workload.check_failed or entry.workload.shape.invalid):
                workload, self._context.trying = entry.workload, entry.workload.key
                found = attempt(self._assigner(queue.limits.trimmed(workload)))
                self._misses += found.failure not in RUNS_TOO_LONG or entry.would_delay
                is_gone_in_time = entry.time_left <= self._gap < math.inf
                uses_up_limit = not is_gone_in_time and queue.limits.would_hold(blocked, workload, found.usage)
                yield None if uses_up_limit else Nomination(queue, entry, found)

    def _behind(
        self,
        subqueue: SubQueue,
        index: NeedsIndex,
        left: Mapping[str, int],
        narrowed: dict[str, Standing],
        longest: float,
    ) -> Iterator[PendingEntry | None]:
        """The Workloads of a sub-queue that are within these caps and this time limit, and might have room."""
        queue = self._queue
        found: Iterable[PendingEntry | None] | None = subqueue.in_turn()
        if found is None:
            trees = ((tree.narrowed(narrowed) if narrowed else tree, tree) for tree in index.trees.values())
            rows = search([(view, partial(self._passes, tree, left, longest)) for view, tree in trees])
            found = (queue.pending.entries[row[ORDER][-1]] if row else None for row in rows)
        for entry in found:
            if entry is not None and queue.pending.is_ready(entry):
                yield entry
            elif self._misses >= screening.MOST_MISSES:
                yield None

    def _passes(self, tree: KindTree, caps_left: Mapping[str, int], longest: float, row: Row, is_range: bool) -> bool:
        knows, free = tree.kind.lack is Lack.SLACK, self._free
        if row[TIME_LEFT] > longest or not (
            screening.is_within(tree, row, free) and screening.is_within_caps(tree, row, caps_left)
        ):
            return False
        if knows:
            ceiling = self._ceiling(screening.stand_in(tree, row))
            if not screening.is_within(tree, row, {p: max(0, min(n, ceiling.get(p, n))) for p, n in free.items()}):
                return False
            if not screening.is_clear_of_reservations(self._queue, tree, row, free, self._context.now):
                return False
        if self._misses < screening.MOST_MISSES or tree.kind.lack is Lack.UNKNOWN:
            return True
        if self._ruled_out.covers(tree, row):
            return False
        if is_range and not all(
            self._has_news(each, knows=knows) for each in screening.least_of(self._queue, tree, row)
        ):
            self._ruled_out.add(tree, row, may_preempt=False, has_ceiling=True)
            return False
        return True

    def _has_news(self, least: Pending, *, knows: bool) -> bool:
        return any(
            each.fits or (each.failure in RUNS_TOO_LONG and not knows)
            for each in screening.attempts(self._assigner(least))
        )

    def _ceiling(self, workload: Pending) -> Usage:
        return ceiling_for(self._queue, workload, self._context.now) | self._closed

    def _assigner(self, workload: Pending) -> FlavorAssigner:
        return FlavorAssigner(self._context, workload, self._queue, ceiling=self._ceiling(workload), may_preempt=False)


def ceiling_for(queue: ClusterQueueState, workload: Pending, now: float) -> Usage:
    """The most that a Workload may take now, of each pair that is promised to another."""
    plan = queue.tree.plan
    left, is_claimant = time_left(workload, queue.limits.of(workload)), queue.claimant == workload.key
    is_bound = bool(plan.heads) and not is_claimant
    ceiling = _beside_heads(queue, workload, now // 1 + left) if is_bound else {}
    if plan.expiries:
        min_runtime.lower_ceiling(ceiling, queue, workload, left, now)
    if is_claimant:  # victims have made way for it. After a restart it is not known where
        cleared = queue.pending.entries[workload.key].cleared
        return {pair: most for pair, most in ceiling.items() if cleared and pair not in cleared}
    return ceiling


def _beside_heads(queue: ClusterQueueState, workload: Pending, ends_by: float) -> Usage:
    plan = queue.tree.plan
    heads = plan.heads.get(queue)
    if heads is None or heads.owner == workload.key:
        slack = plan.slack_for_head.get(queue, plan.slack[queue])
        return least_slack(_binding(slack, queue, workload, None), ends_by)
    ceiling = least_slack(_binding(plan.slack[queue], queue, workload, heads), ends_by)
    # With no start no slack is known, and slack in quota says nothing of nodes.
    for pair, amount in heads.usage.items():
        if amount and (heads.start == math.inf or (heads.start < ends_by and pair.flavor in queue.topology.levels)):
            ceiling[pair] = 0
    return ceiling


def _binding(
    slack: Iterable[Slack], queue: ClusterQueueState, workload: Pending, heads: ReservedStart | None
) -> Iterator[Slack]:
    """The slack that a Workload must keep to: that of its own queue's head, and of each owner it does not outrank."""
    rank = workload.rank_at(queue.tree.plan.made_at)
    for promise, amounts, at in (each for each in slack if each.promise.owner != workload.key):
        if promise is heads or promise.rank <= (False, rank):
            yield Slack(promise, amounts, at)
        elif promise.rank <= (True, rank):
            yield Slack(promise, {pair: max(n, queue.accounts[pair].unused) for pair, n in amounts.items()}, at)


def due_first(heads: list[Nomination], now: float) -> list[Nomination]:
    """The heads whose reserved start has begun. They go before all others, unless one of those outranks them."""
    made_at = heads[0].queue.tree.plan.made_at
    best = min((head.assignment.borrow_height > 0, head.entry.workload.rank_at(made_at)) for head in heads)
    promises = ((head, head.queue.tree.plan.of(head.queue, head.entry.workload.key)) for head in heads)
    return [head for head, own in promises if own and own.start <= now and own.rank <= best and head.assignment.fits]
