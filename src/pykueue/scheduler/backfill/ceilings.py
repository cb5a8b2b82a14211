"""How much a Workload may take without delaying a reserved start, and who must respect which."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

from pykueue.scheduler.assignment.flavors import Nomination
from pykueue.scheduler.backfill import min_runtime
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState
from pykueue.scheduler.queue.limits import time_left
from pykueue.scheduler.queue.reservations import Reservation, Slack
from pykueue.scheduler.quota import Usage
from pykueue.scheduler.records import Pending


def ceiling_for(queue: ClusterQueueState, workload: Pending, now: float) -> Usage:
    """The most that it may take now, of each pair that is promised to another."""
    plan = queue.tree.plan
    if queue.pending.claimant == workload.key:  # victims have made way for it
        return {}
    left = time_left(workload, queue.local_limits.get(workload.local_queue))
    ceiling = _beside_heads(queue, workload, now // 1 + left) if plan.reservations else {}
    if plan.lapses:
        min_runtime.lower(ceiling, queue, workload, left, now)
    return ceiling


def _beside_heads(queue: ClusterQueueState, workload: Pending, ends_by: float) -> Usage:
    plan = queue.tree.plan
    own = plan.reservations.get(queue)
    if own is None or own.key == workload.key:
        slack = plan.slack_for_head.get(queue, plan.slack[queue])
        return lowest(_binding(slack, queue, workload.priority, None), ends_by)
    ceiling = lowest(_binding(plan.slack[queue], queue, workload.priority, own), ends_by)
    # With no start nothing is known to be spare, and spare quota says nothing of nodes.
    for pair, amount in own.usage.items():
        if amount and (own.start == math.inf or (own.start < ends_by and pair.flavor in queue.topology.levels)):
            ceiling[pair] = 0
    return ceiling


def lowest(slack: Iterable[Slack], ends_by: float) -> Usage:
    """Of the spares at the reserved starts that come before `ends_by`."""
    ceiling: Usage = {}
    for reservation, amounts in slack:
        if reservation.start < ends_by:
            for pair, amount in amounts.items():
                ceiling[pair] = min(amount, ceiling.get(pair, amount))
    return ceiling


def _binding(
    slack: Iterable[Slack], queue: ClusterQueueState, priority: int, own: Reservation | None
) -> Iterator[Slack]:
    """A Workload respects the head of its own ClusterQueue, and each other that it does not outrank."""
    for spare in slack:
        reservation = spare.reservation
        if reservation is own or reservation.rank <= (False, -priority):
            yield spare
        elif reservation.rank <= (True, -priority):
            yield Slack(reservation, {pair: max(n, queue.accounts[pair].unused) for pair, n in spare.amounts.items()})


def due_first(heads: list[Nomination], now: float) -> list[Nomination]:
    """The heads whose reserved start has come. They go before all others, unless one of those outranks them."""
    best = min(
        ((head.assignment.borrow_height > 0, -head.entry.workload.priority) for head in heads), default=(False, 0)
    )
    return [
        head
        for head in heads
        if (reservation := head.queue.tree.plan.of(head.queue, head.entry.workload.key))
        and reservation.start <= now
        and reservation.rank <= best
        and head.assignment.fits
    ]
