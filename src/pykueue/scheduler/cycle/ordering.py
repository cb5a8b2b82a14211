"""Whose turn it is among the heads of one tree."""

from __future__ import annotations

import heapq
from collections.abc import Iterator

from pykueue.scheduler import backfill
from pykueue.scheduler.assignment.flavors import Nomination
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState, Tree
from pykueue.scheduler.queue.context import Context
from pykueue.scheduler.quota import QuotaNode, Share


def by_borrowing(heads: list[Nomination]) -> Iterator[Nomination]:
    """Without fair sharing: whoever borrows least, then by priority, then by age."""

    def order(head: Nomination) -> tuple[int, int, float]:
        workload = head.entry.workload
        return head.assignment.borrow_height, -workload.shape.priority, workload.queued_at

    return iter(sorted(heads, key=order))


_Standing = tuple[bool, Share, int, float, bool, str]


def by_share(heads: list[Nomination]) -> Iterator[Nomination]:
    """A tournament up the tree, in which each cohort puts forward the head from its least-served child.

    The caller books usage between turns. That changes shares only on the last winner's path, so only that is replayed.
    """
    if len(heads) < 2:
        yield from heads
        return
    rounds: dict[QuotaNode, list[tuple[_Standing, Nomination]]] = {}

    def put_forward(child: QuotaNode, head: Nomination) -> None:
        if child.parent is not None:
            heapq.heappush(rounds.setdefault(child.parent, []), (_standing(child, head), head))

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


def _standing(child: QuotaNode, head: Nomination) -> _Standing:
    usage, workload = head.assignment.usage, head.entry.workload
    head.queue.book(usage)
    borrows = child.over_on([pair for pair, amount in usage.items() if amount])
    share = child.share()
    head.queue.book(usage, -1)
    return (
        borrows,
        share,
        -workload.shape.priority,
        workload.queued_at,
        isinstance(child, ClusterQueueState),
        child.name,
    )


def in_turn(context: Context, tree: Tree, heads: list[Nomination]) -> Iterator[Nomination]:
    """No preempted Workload gets back in ahead of a preemptor that still waits."""
    claimants = {head: None for head in heads if head.queue.pending.claimant == head.entry.workload.key}
    if len(heads) > 1 and tree.backfilling and not claimants:
        yield from (due := backfill.due_first(heads, context.now))
        heads = [head for head in heads if head not in due]
    order = by_share(heads) if context.policy.fair_strategies else by_borrowing(heads)
    if not claimants:
        yield from order
        return
    everyone = set(claimants)
    put_off: list[Nomination] = []
    for head in order:
        if claimants and head.entry.was_preempted and head not in everyone:
            put_off.append(head)
            continue
        claimants.pop(head, None)
        yield head
        if not claimants:
            yield from put_off
            put_off.clear()
