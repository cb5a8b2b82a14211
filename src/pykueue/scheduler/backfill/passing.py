"""Who may pass a blocked head, and how much a Workload may take without delaying a reservation."""

import math
from collections.abc import Iterable, Iterator

from pykueue.api.reasons import WaitReason
from pykueue.scheduler.assignment.attempt import attempt
from pykueue.scheduler.assignment.flavors import FlavorAssigner, Nomination
from pykueue.scheduler.backfill import min_runtime
from pykueue.scheduler.backfill.planning import could_fit, least_slack, room_in
from pykueue.scheduler.queue.cluster_queue import ClusterQueueState, Context
from pykueue.scheduler.queue.limits import time_left
from pykueue.scheduler.queue.reservations import Reservation, Slack
from pykueue.scheduler.queue.subqueue import PendingEntry
from pykueue.scheduler.quota import Usage
from pykueue.scheduler.records import Pending, queue_key


def backfill_candidates(context: Context, head: Nomination) -> Iterator[Nomination]:
    """An attempt for each Workload behind the head that may have room, in the order in which they are to pass."""
    queue, blocked = head.queue, head.entry.workload
    # A head has no reservation if the quota is there, and it lacks nodes or has lost its turn.
    closed = {} if queue.tree.plan.of(queue, blocked.key) else head.assignment.usage
    for entry in _behind(head):
        workload, context.trying = entry.workload, entry.workload.key
        ceiling = ceiling_for(queue, workload, context.now) | {pair: 0 for pair, amount in closed.items() if amount}
        knows = entry.reported is not None and entry.reported.reason is WaitReason.WOULD_DELAY_RESERVED_START
        if knows and not could_fit(workload.shape, room_in(queue, ceiling)):
            continue
        trimmed = queue.limits.trimmed(workload)
        found = attempt(FlavorAssigner(context, trimmed, queue, ceiling=ceiling, may_preempt=False))
        if workload.local_queue != blocked.local_queue or not queue.limits.reached(blocked, beside=found.usage):
            yield Nomination(queue, entry, found)  # else it would use up what their LocalQueue allows


def _behind(head: Nomination) -> list[PendingEntry]:
    pending, room, backfill = head.queue.pending, room_in(head.queue), head.queue.policy.backfill
    shortest_first = backfill is not None and backfill.order == "ShortestFirst"
    found = pending.contenders(lambda shape: could_fit(shape, room) and not (shape.invalid or pending.is_parked(shape)))
    found = [entry for entry in found if entry is not head.entry and not entry.workload.check_failed]
    found.sort(key=lambda entry: pending.position(entry.workload.local_queue, queue_key(entry.workload)))
    return sorted(found, key=lambda entry: entry.time_left) if shortest_first else found


def ceiling_for(queue: ClusterQueueState, workload: Pending, now: float) -> Usage:
    """The most that a Workload may take now, of each pair that is promised to another."""
    plan = queue.tree.plan
    if queue.claimant == workload.key:  # victims have made way for it
        return {}
    left = time_left(workload, queue.limits.of(workload))
    ceiling = _beside_reservations(queue, workload, now // 1 + left) if plan.heads or plan.fixed else {}
    if plan.expiries:
        min_runtime.lower_ceiling(ceiling, queue, workload, left, now)
    return ceiling


def _beside_reservations(queue: ClusterQueueState, workload: Pending, ends_by: float) -> Usage:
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
    slack: Iterable[Slack], queue: ClusterQueueState, workload: Pending, heads: Reservation | None
) -> Iterator[Slack]:
    """The slack that a Workload must keep to: that of its own queue's head, and of each owner it does not outrank."""
    for reservation, amounts in (each for each in slack if each.reservation.owner != workload.key):
        if reservation is heads or reservation.rank <= (False, workload.rank):
            yield Slack(reservation, amounts)
        elif reservation.rank <= (True, workload.rank):
            yield Slack(reservation, {pair: max(n, queue.accounts[pair].unused) for pair, n in amounts.items()})


def due_first(heads: list[Nomination], now: float) -> list[Nomination]:
    """The heads whose reservation has begun. They go before all others, unless one of those outranks them."""
    best = min((head.assignment.borrow_height > 0, head.entry.workload.rank) for head in heads)
    reservations = ((head, head.queue.tree.plan.of(head.queue, head.entry.workload.key)) for head in heads)
    return [
        head for head, own in reservations if own and own.start <= now and own.rank <= best and head.assignment.fits
    ]
