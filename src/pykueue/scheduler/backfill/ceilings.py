"""How much a Workload may take without delaying a reserved start, and who must respect which."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

from pykueue.scheduler import lapses
from pykueue.scheduler.calendar import Reservation, Spare
from pykueue.scheduler.local_rules import time_left
from pykueue.scheduler.nodes import Queue
from pykueue.scheduler.records import Pending, Usage
from pykueue.scheduler.turns import Head


def ceiling_for(queue: Queue, workload: Pending, now: float) -> Usage:
    """The most that it may take now, of each pair that is promised to another."""
    calendar = queue.tree.calendar
    if queue.line.claimant == workload.key:  # victims have made way for it
        return {}
    left = time_left(workload, queue.local_rules.get(workload.local_queue))
    ceiling = _beside_heads(queue, workload, now // 1 + left) if calendar.reservations else {}
    if calendar.lapses:
        lapses.lower(ceiling, queue, workload, left, now)
    return ceiling


def _beside_heads(queue: Queue, workload: Pending, ends_by: float) -> Usage:
    calendar = queue.tree.calendar
    own = calendar.reservations.get(queue)
    if own is None or own.key == workload.key:
        spares = calendar.spares_for_head.get(queue, calendar.spares[queue])
        return lowest(_binding(spares, queue, workload.priority, None), ends_by)
    ceiling = lowest(_binding(calendar.spares[queue], queue, workload.priority, own), ends_by)
    # With no start nothing is known to be spare, and spare quota says nothing of nodes.
    for pair, amount in own.usage.items():
        if amount and (own.start == math.inf or (own.start < ends_by and pair.flavor in queue.siting.levels)):
            ceiling[pair] = 0
    return ceiling


def lowest(spares: Iterable[Spare], ends_by: float) -> Usage:
    """Of the spares at the reserved starts that come before `ends_by`."""
    ceiling: Usage = {}
    for reservation, amounts in spares:
        if reservation.start < ends_by:
            for pair, amount in amounts.items():
                ceiling[pair] = min(amount, ceiling.get(pair, amount))
    return ceiling


def _binding(spares: Iterable[Spare], queue: Queue, priority: int, own: Reservation | None) -> Iterator[Spare]:
    """A Workload respects the head of its own ClusterQueue, and each other that it does not outrank."""
    for spare in spares:
        reservation = spare.reservation
        if reservation is own or reservation.rank <= (False, -priority):
            yield spare
        elif reservation.rank <= (True, -priority):
            yield Spare(reservation, {pair: max(n, queue.accounts[pair].unused) for pair, n in spare.amounts.items()})


def due_first(heads: list[Head], now: float) -> list[Head]:
    """The heads whose reserved start has come. They go before all others, unless one of those outranks them."""
    best = min(((head.assignment.level > 0, -head.entry.workload.priority) for head in heads), default=(False, 0))
    return [
        head
        for head in heads
        if (reservation := head.queue.tree.calendar.of(head.queue, head.entry.workload.key))
        and reservation.start <= now
        and reservation.rank <= best
        and head.assignment.fits
    ]
