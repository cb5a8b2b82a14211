"""Whose turn it is among the heads of one tree."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from dataclasses import dataclass

from pykueue.scheduler.flavors import Assignment
from pykueue.scheduler.line import Entry
from pykueue.scheduler.nodes import Node, Queue, Share
from pykueue.scheduler.records import Usage


@dataclass(slots=True, eq=False)
class Head:
    queue: Queue
    entry: Entry
    assignment: Assignment
    ceiling: Usage | None = None
    """What reserved starts left to it when it was attempted."""


def by_borrowing(heads: list[Head]) -> Iterator[Head]:
    """Without fair sharing: whoever borrows least, then by priority, then by age."""

    def order(head: Head) -> tuple[int, int, float]:
        workload = head.entry.workload
        return head.assignment.level, -workload.shape.priority, workload.queued_at

    return iter(sorted(heads, key=order))


_Standing = tuple[bool, Share, int, float, bool, str]


def by_share(heads: list[Head]) -> Iterator[Head]:
    """A tournament up the tree, in which each cohort puts forward the head from its least-served child.

    The caller books usage between turns. That changes shares only on the last winner's path, so only that is replayed.
    """
    if len(heads) < 2:
        yield from heads
        return
    rounds: dict[Node, list[tuple[_Standing, Head]]] = {}

    def put_forward(child: Node, head: Head) -> None:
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


def _standing(child: Node, head: Head) -> _Standing:
    usage, workload = head.assignment.usage, head.entry.workload
    head.queue.book(usage)
    borrows = child.over_on([pair for pair, amount in usage.items() if amount])
    share = child.share()
    head.queue.book(usage, -1)
    return borrows, share, -workload.shape.priority, workload.queued_at, isinstance(child, Queue), child.name
