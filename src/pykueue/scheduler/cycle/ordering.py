"""The order of turns among the heads of one tree."""

import heapq
from collections.abc import Callable, Iterator
from functools import partial

from pykueue.scheduler import backfill
from pykueue.scheduler.assignment.flavors import Nomination
from pykueue.scheduler.cycle.bookings import Bookings
from pykueue.scheduler.journal import trial
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState, Context, Tree
from pykueue.scheduler.quota import QuotaNode, Share
from pykueue.scheduler.records import Pending, turn_order

_Order = Callable[[Pending], tuple[float, float]]
_ShareKey = tuple[bool, Share, tuple[float, float], bool, str]


def in_turn(context: Context, tree: Tree, heads: list[Nomination], bookings: Bookings) -> Iterator[Nomination]:
    """The heads in order. Reserved starts that are due go first, and no preempted Workload goes before a claimant."""
    claims = tree.claims.claimants
    claimants = {head for head in heads if claims.get(head.queue.name) == head.entry.workload.key} if claims else set()
    if len(heads) > 1 and tree.backfilling and not claimants:
        yield from (due := backfill.due_first(heads, context.now))
        heads = [head for head in heads if head not in due]
    if claimants and context.policy.preemptors_first:
        yield from _ordered([head for head in heads if head in claimants], context, bookings)
        heads, claimants = [head for head in heads if head not in claimants], set()
    to_come, put_off = claimants.copy(), []
    for head in _ordered(heads, context, bookings):
        if to_come and head not in claimants and _gives_way(head, to_come):
            put_off.append(head)
            continue
        to_come.discard(head)
        yield head
        if put_off and not to_come:
            yield from put_off
            put_off.clear()


def _gives_way(head: Nomination, claimants: set[Nomination]) -> bool:
    """Whether a head was preempted, or is ahead of a claimant only by aging, and would be its next victim."""
    workload = head.entry.workload
    return head.entry.was_preempted or (
        workload.ranking is not None and any(workload.priority < each.entry.workload.priority for each in claimants)
    )


def _ordered(heads: list[Nomination], context: Context, bookings: Bookings) -> Iterator[Nomination]:
    if len(heads) < 2:
        return iter(heads)
    policy = context.policy
    order: _Order = partial(turn_order, now=context.now) if policy.priority_within_cohort else _by_age
    return _by_share(heads, order, bookings) if policy.fair_strategies else _by_height(heads, order)


def _by_age(workload: Pending) -> tuple[float, float]:
    return 0, workload.queued_at


def _by_height(heads: list[Nomination], order: _Order) -> Iterator[Nomination]:
    """The order without fair sharing: whoever borrows least, then the order of the queue."""
    return iter(sorted(heads, key=lambda head: (head.assignment.borrow_height, order(head.entry.workload))))


def _by_share(heads: list[Nomination], order: _Order, bookings: Bookings) -> Iterator[Nomination]:
    """The order of a tournament up the tree, in which each cohort puts forward the head of its least-served child.

    The caller books usage between turns. That changes shares only on the last winner's path, so only that is replayed.
    """
    rounds: dict[QuotaNode, list[tuple[_ShareKey, Nomination]]] = {}

    def put_forward(child: QuotaNode, head: Nomination) -> None:
        if child.parent is not None:
            with bookings.with_victims(head.queue):
                heapq.heappush(rounds.setdefault(child.parent, []), (_share_key(child, head, order), head))

    for head in heads:
        put_forward(head.queue, head)
    cohorts = {cohort: None for head in heads for cohort in list(head.queue.path())[1:]}
    for cohort in sorted(cohorts, key=lambda node: node.height):
        put_forward(cohort, rounds[cohort][0][1])

    final = rounds[heads[0].queue.tree.root]
    while final:
        winner = final[0][1]
        yield winner
        path = list(winner.queue.path())[1:]
        for cohort in path:
            heapq.heappop(rounds[cohort])
        for cohort in path:
            if rounds[cohort]:
                put_forward(cohort, rounds[cohort][0][1])


def _share_key(child: QuotaNode, head: Nomination, order: _Order) -> _ShareKey:
    usage = head.assignment.usage
    with trial() as journal:
        journal.book(head.queue, usage)
        borrows, share = child.borrows([pair for pair, amount in usage.items() if amount]), child.share()
    return borrows, share, order(head.entry.workload), isinstance(child, ClusterQueueState), child.name
